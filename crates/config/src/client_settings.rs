//! The settings that Codex clients read and write, in the form of Codex's own `config.toml`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tieline_protocol::{Approval, Reviewer, Sandbox, SandboxMode, SettingsChange};
use toml_edit::{Item, Key};

use crate::{Environment, Error, Home, Program, file};

/// The user's Codex settings, with overrides laid over them. A project's own are never read here.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct ClientSettings(Map<String, Value>);

/// One change from `config/batchWrite` or `config/value/write`. A null value removes the key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    pub key_path: String,
    pub value: Value,
    pub merge_strategy: MergeStrategy,
}

impl Edit {
    pub fn keys(&self) -> Vec<String> {
        keys(&self.key_path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MergeStrategy {
    Replace,
    Upsert,
}

#[derive(Deserialize)]
struct ThreadDefaults {
    model: Option<String>,
    model_reasoning_effort: Option<String>,
    model_reasoning_summary: Option<String>,
    approval_policy: Option<Approval>,
    approvals_reviewer: Option<Reviewer>,
    sandbox_mode: Option<SandboxMode>,
    sandbox_workspace_write: Option<WorkspaceWrite>,
    default_permissions: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkspaceWrite {
    writable_roots: Vec<PathBuf>,
    network_access: bool,
    exclude_tmpdir_env_var: bool,
    exclude_slash_tmp: bool,
}

impl ClientSettings {
    /// Codex's own file, or one in our home when Codex is not installed.
    pub fn path(home: &Home, environment: &Environment) -> PathBuf {
        match environment.program(Program::Codex) {
            Ok(_) => environment.codex_home().join("config.toml"),
            Err(_) => home.path().join("client.toml"),
        }
    }

    pub fn load(home: &Home, environment: &Environment) -> Result<Self, Error> {
        file::read(&Self::path(home, environment)).map(Self)
    }

    /// The value at a dotted key, if it is there and is a `T`.
    pub fn get<T: serde::de::DeserializeOwned>(&self, key_path: &str) -> Option<T> {
        let keys = keys(key_path);
        let (first, rest) = keys.split_first()?;
        T::deserialize(rest.iter().try_fold(self.0.get(first)?, |value, key| value.get(key))?).ok()
    }

    /// Lays a value over a dotted key.
    pub fn set(&mut self, key_path: &str, value: Value) {
        let keys = keys(key_path);
        let nested = keys.into_iter().rev().fold(value, |value, key| Map::from_iter([(key, value)]).into());
        let mut all = Value::Object(std::mem::take(&mut self.0));
        merge(&mut all, nested);
        self.0 = serde_json::from_value(all).unwrap_or_default();
    }

    /// Applies one `-c key=value`. As in Codex, a value that is not TOML is a string.
    pub fn set_override(&mut self, pair: &str) -> Result<(), String> {
        let (key, text) = pair.split_once('=').ok_or_else(|| format!("`-c {pair}` has no value; write key=value"))?;
        let parsed = text.trim().parse::<toml_edit::de::ValueDeserializer>().ok();
        let value = parsed.and_then(|toml| Value::deserialize(toml).ok());
        self.set(key.trim(), value.unwrap_or_else(|| text.trim().into()));
        Ok(())
    }

    /// What these settings choose for a new thread.
    pub fn thread_defaults(&self) -> Result<SettingsChange, String> {
        let defaults: ThreadDefaults = serde_path_to_error::deserialize(&Value::Object(self.0.clone()))
            .map_err(|cause| format!("invalid setting {cause}"))?;
        let workspace = defaults.sandbox_workspace_write.map(|table| Sandbox::WorkspaceWrite {
            writable_roots: table.writable_roots,
            network_access: table.network_access,
            exclude_tmpdir_env_var: table.exclude_tmpdir_env_var,
            exclude_slash_tmp: table.exclude_slash_tmp,
        });
        Ok(SettingsChange {
            model: defaults.model,
            effort: defaults.model_reasoning_effort,
            summary: defaults.model_reasoning_summary,
            approval_policy: defaults.approval_policy,
            approvals_reviewer: defaults.approvals_reviewer,
            sandbox: defaults.sandbox_mode,
            sandbox_policy: workspace
                .filter(|_| matches!(defaults.sandbox_mode, None | Some(SandboxMode::WorkspaceWrite))),
            permissions: defaults.default_permissions.filter(|_| defaults.sandbox_mode.is_none()),
            ..SettingsChange::default()
        })
    }

    /// Saves all of `edits` or none. With Codex installed, they go to Codex instead.
    pub fn save(home: &Home, environment: &Environment, edits: &[Edit]) -> Result<(), Error> {
        file::edit(&Self::path(home, environment), |document| {
            for edit in edits {
                write(document, &keys(&edit.key_path), &edit.value, edit.merge_strategy)?;
            }
            let saved = toml_edit::de::from_document(document.clone()).map_err(|cause| cause.to_string())?;
            let saved = Self(saved);
            let mut servers = saved.get::<Map<String, Value>>("mcp_servers").into_iter().flatten();
            let is_reachable = |server: &Value| ["command", "url"].iter().any(|key| server[key].is_string());
            match servers.find(|(_, server)| !is_reachable(server)) {
                Some((name, _)) => Err(format!("the MCP server `{name}` has no command and no URL; give it one")),
                None => saved.thread_defaults().map(drop),
            }
        })
    }
}

/// Splits a dotted key, whose parts may be quoted. Codex also takes bare parts that TOML would not.
fn keys(key_path: &str) -> Vec<String> {
    match Key::parse(key_path) {
        Ok(keys) => keys.iter().map(|key| key.get().to_owned()).collect(),
        Err(_) => key_path.split('.').map(str::to_owned).collect(),
    }
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

fn write(
    document: &mut toml_edit::DocumentMut,
    keys: &[String],
    value: &Value,
    how: MergeStrategy,
) -> Result<(), String> {
    let item = match value {
        Value::Object(table) if how == MergeStrategy::Upsert => {
            let below = |key: &String| [keys, std::slice::from_ref(key)].concat();
            return table.iter().try_for_each(|(key, value)| write(document, &below(key), value, how));
        }
        Value::Null => Item::None,
        value => {
            // TOML has no null, which clients send for a field that is not set.
            let mut value = value.clone();
            value.as_object_mut().into_iter().for_each(|table| table.retain(|_, value| !value.is_null()));
            Item::Value(value.serialize(toml_edit::ser::ValueSerializer::new()).map_err(|cause| cause.to_string())?)
        }
    };
    file::set(document, &keys.iter().map(String::as_str).collect::<Vec<_>>(), item)
}
