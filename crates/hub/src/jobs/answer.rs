//! Holding an answer to a JSON Schema. Both of these can take long, so call them off the runtime.

use serde_json::Value;
use tieline_protocol::{Error, one_line};

use crate::Result;

const MAX_FAULTS: usize = 5;
const FAULT_CHARS: usize = 300;

pub fn check_schema(schema: &Value) -> Result<()> {
    let cause = match jsonschema::validator_for(schema) {
        Ok(_) if schema.is_object() => return Ok(()),
        Ok(_) => "it is not an object".to_owned(),
        Err(cause) => one_line(&cause.to_string(), FAULT_CHARS),
    };
    Err(Error::invalid(format_args!(
        "the schema cannot be used: {cause}; give a JSON Schema that refers to no other file"
    )))
}

/// The answer's JSON alone, or what is wrong with it.
pub fn fit(schema: &Value, answer: &str) -> std::result::Result<String, String> {
    let answer = answer.trim();
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let text = fenced.map_or(answer, |inner| inner.strip_prefix("json").unwrap_or(inner).trim());
    let value: Value = serde_json::from_str(text).map_err(|cause| format!("it is not JSON ({cause})"))?;
    let validator = jsonschema::validator_for(schema).map_err(|cause| cause.to_string())?;
    let faults = validator.iter_errors(&value).take(MAX_FAULTS).map(|fault| match fault.instance_path().to_string() {
        path if path.is_empty() => one_line(&fault.to_string(), FAULT_CHARS),
        path => one_line(&format!("at {path}, {fault}"), FAULT_CHARS),
    });
    match Vec::from_iter(faults) {
        faults if faults.is_empty() => Ok(text.to_owned()),
        faults => Err(faults.join(", and ")),
    }
}
