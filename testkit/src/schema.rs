//! Checks what a server sends against the schema that the pinned Codex generates.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex},
};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use serde_json::{Value, json};

use crate::{pinned, wait::abridged};

/// Methods that clients call although the schema does not list them.
const UNLISTED: [&str; 4] = ["thread/rollback", "getAuthStatus", "getConversationSummary", "gitDiffToRemote"];

/// The schema does not say which response answers which method. These break the naming rule in [`response_of`].
const IRREGULAR_RESPONSES: [(&str, &str); 10] = [
    ("account/gatewayOAuth/cancel", "GatewayOAuthCancel"),
    ("account/logout", "LogoutAccount"),
    ("account/securitySetup/read", "GetAccountSecuritySetup"),
    ("account/workspaceMessages/read", "GetWorkspaceMessages"),
    ("accountSession/list", "AccountSessions"),
    ("config/batchWrite", "ConfigWrite"),
    ("config/mcpServer/reload", "McpServerRefresh"),
    ("config/value/write", "ConfigWrite"),
    ("externalAgentConfig/import/readHistories", "ExternalAgentConfigImportHistoriesRead"),
    ("modelProvider/default/set", "ModelProviderConfigWrite"),
];

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_slice(&std::fs::read(pinned::schema()).unwrap()).expect("the schema is JSON"));

/// Compiled on first use, because each test is a process of its own and meets few of the methods.
static VALIDATORS: LazyLock<Mutex<HashMap<String, Validator>>> = LazyLock::new(Mutex::default);

pub(crate) fn is_exempt(method: &str) -> bool {
    method.starts_with("tieline/") || UNLISTED.contains(&method)
}

/// Checks a notification, or a request from the server.
pub(crate) fn check_call(method: &str, message: &Value) -> Result<(), String> {
    let family = if message.get("id").is_some() { "ServerRequest" } else { "ServerNotification" };
    let schema = variant(family, method).ok_or_else(|| format!("the schema has no {family} `{method}`"))?;
    check(schema, message)
}

pub(crate) fn check_result(method: &str, result: &Value) -> Result<(), String> {
    check(&response_of(method)?, result)
}

pub(crate) fn check_error(error: &Value) -> Result<(), String> {
    check(&json!({"$ref": "#/definitions/JSONRPCErrorError"}), error)
}

/// Every request that a client can make, with the least parameters that the schema asks for. Each text is empty.
pub fn sample_requests() -> Vec<(String, Value)> {
    let requests = variants("ClientRequest").iter();
    requests.map(|request| (method_of(request).to_owned(), sample(&request["properties"]["params"]))).collect()
}

fn sample(schema: &Value) -> Value {
    let referred = schema["$ref"].as_str().and_then(|reference| SCHEMA.pointer(&reference[1..]));
    let inner = referred.or(["allOf", "oneOf", "anyOf"].iter().find_map(|choice| schema[choice].get(0)));
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match (schema["enum"].get(0), inner, schema["type"].as_str().or(schema["type"][0].as_str())) {
        (Some(first), ..) => first.clone(),
        (_, Some(inner), None) => sample(inner),
        (.., Some("object")) => required.map(|name| (name, sample(&schema["properties"][name]))).collect(),
        (.., Some("array")) => json!([]),
        (.., Some("string")) => json!(""),
        (.., Some("integer" | "number")) => json!(1),
        (.., Some("boolean")) => json!(false),
        _ => Value::Null,
    }
}

fn variants(family: &str) -> &'static [Value] {
    SCHEMA["definitions"][family]["oneOf"].as_array().expect("the schema lists this family's messages")
}

fn method_of(variant: &Value) -> &str {
    variant["properties"]["method"]["enum"][0].as_str().expect("a message has one method")
}

fn variant(family: &str, method: &str) -> Option<&'static Value> {
    variants(family).iter().find(|variant| method_of(variant) == method)
}

/// `XParams` is answered by `XResponse`. A method with no parameters is answered by its own name in Pascal case.
fn response_of(method: &str) -> Result<Value, String> {
    let request = variant("ClientRequest", method).ok_or_else(|| format!("the schema has no request `{method}`"))?;
    let irregular = IRREGULAR_RESPONSES.iter().find(|(irregular, _)| *irregular == method).map(|(_, stem)| *stem);
    let params = references(&request["properties"]["params"]).pop();
    let by_params = params.and_then(|params| params.rsplit('/').next()?.strip_suffix("Params"));
    let by_method: String = method.split('/').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    let stem = irregular.or(by_params).unwrap_or(&by_method);
    [format!("/definitions/v2/{stem}Response"), format!("/definitions/{stem}Response")]
        .iter()
        .find(|pointer| SCHEMA.pointer(pointer).is_some())
        .map(|pointer| json!({"$ref": format!("#{pointer}")}))
        .ok_or_else(|| format!("no response type is known for `{method}`: add it to IRREGULAR_RESPONSES"))
}

fn check(schema: &Value, instance: &Value) -> Result<(), String> {
    let mut instance = instance.clone();
    remove_our_fields(&mut instance);
    let mut validators = VALIDATORS.lock().unwrap();
    let validator = validators.entry(schema.to_string()).or_insert_with(|| compile(schema));
    validator.validate(&instance).map_err(|error| explain(&error))
}

fn remove_our_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.remove("tieline");
            fields.values_mut().for_each(remove_our_fields);
        }
        Value::Array(values) => values.iter_mut().for_each(remove_our_fields),
        _ => {}
    }
}

/// Compiles `schema` with only the definitions that it reaches: all of them take seconds in a debug build.
fn compile(schema: &Value) -> Validator {
    let mut document = json!({"allOf": [schema]});
    let mut wanted = references(schema);
    while let Some(reference) = wanted.pop() {
        let slot = reference.split('/').skip(1).fold(&mut document, |value, key| &mut value[key]);
        if slot.is_null() {
            let definition = SCHEMA.pointer(&reference[1..]).expect("the schema's references resolve");
            *slot = definition.clone();
            wanted.extend(references(definition));
        }
    }
    jsonschema::draft7::new(&document).expect("the schema compiles")
}

fn references(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Object(fields) => {
            fields.values().flat_map(references).chain(fields.get("$ref").and_then(Value::as_str)).collect()
        }
        Value::Array(schemas) => schemas.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

/// "Matches no variant" says little, so follow the variant that was meant: the one whose tag and kind fit.
fn explain(error: &ValidationError<'_>) -> String {
    let path = error.instance_path().to_string();
    if let ValidationErrorKind::OneOfNotValid { context } | ValidationErrorKind::AnyOf { context } = error.kind() {
        let rules_out = |error: &ValidationError<'_>| match error.kind() {
            ValidationErrorKind::Enum { .. } => error.instance_path().to_string() == format!("{path}/type"),
            ValidationErrorKind::Type { .. } => error.instance_path().to_string() == path,
            _ => false,
        };
        let meant = context.iter().filter(|errors| !errors.iter().any(rules_out)).min_by_key(|errors| errors.len());
        if let Some([cause, ..]) = meant.map(Vec::as_slice) {
            return explain(cause);
        }
    }
    format!("at `{path}`: {}", abridged(&error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_has_a_response_type() {
        let requests = variants("ClientRequest").iter();
        let unmapped = Vec::from_iter(requests.filter_map(|request| response_of(method_of(request)).err()));
        assert_eq!(unmapped, [""; 0]);
    }

    #[test]
    fn a_violation_names_the_field_inside_a_tagged_variant() {
        let item = json!({"type": "agentMessage", "id": "i", "text": 7});
        let error = check_result("turn/start", &json!({"turn": {"id": "t", "status": "completed", "items": [item]}}));
        assert_eq!(error.unwrap_err(), r#"at `/turn/items/0/text`: 7 is not of type "string""#);
    }

    #[test]
    fn only_our_own_key_may_join_a_closed_object() {
        let closed = json!({"type": "object", "additionalProperties": false});
        assert!(check(&closed, &json!({"tieline": {"agent": "claude"}})).is_ok());
        assert!(check(&closed, &json!({"other": 1})).is_err());
    }
}
