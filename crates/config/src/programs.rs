//! What set-up reads and writes of Claude Code's and Codex's own settings.

use std::{collections::BTreeMap, io::ErrorKind, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml_edit::{Array, value};

use crate::{Environment, Error, Program, file};

/// Codex gives up on a tool after a minute, and a job takes longer.
const TOOL_TIMEOUT_SECONDS: i64 = 2 * 60 * 60;

/// Codex gives a server only the variables that its entry names. These choose the homes, and how Claude Code connects.
/// Without those of a cloud provider, Claude Code would go to whichever other account it finds.
const VARIABLES: &str = "TIELINE_HOME TIELINE_CLAUDE TIELINE_CODEX CODEX_HOME CLAUDE_CONFIG_DIR CLAUDE_CODE_TMPDIR \
    ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_OAUTH_TOKEN \
    ANTHROPIC_DEFAULT_HAIKU_MODEL ANTHROPIC_DEFAULT_SONNET_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL \
    CLAUDE_CODE_USE_BEDROCK ANTHROPIC_BEDROCK_BASE_URL AWS_REGION AWS_PROFILE AWS_BEARER_TOKEN_BEDROCK \
    CLAUDE_CODE_USE_VERTEX ANTHROPIC_VERTEX_BASE_URL ANTHROPIC_VERTEX_PROJECT_ID CLOUD_ML_REGION \
    GOOGLE_APPLICATION_CREDENTIALS \
    CLAUDE_CODE_USE_FOUNDRY ANTHROPIC_FOUNDRY_BASE_URL ANTHROPIC_FOUNDRY_RESOURCE ANTHROPIC_FOUNDRY_API_KEY \
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_AUTOUPDATER DISABLE_TELEMETRY DISABLE_ERROR_REPORTING \
    HTTPS_PROXY HTTP_PROXY NO_PROXY https_proxy http_proxy no_proxy NODE_EXTRA_CA_CERTS";

/// An MCP server in a program's settings for the user.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpEntry {
    pub command: String,
    pub args: Vec<String>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    #[serde(alias = "mcpServers")]
    mcp_servers: BTreeMap<String, McpEntry>,
    model_provider: Option<String>,
}

impl McpEntry {
    pub fn file(environment: &Environment, program: Program) -> PathBuf {
        match program {
            Program::Claude => environment.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Program::Codex => environment.codex_home().join("config.toml"),
        }
    }

    pub fn read(environment: &Environment, program: Program, name: &str) -> Result<Option<Self>, Error> {
        Ok(settings(environment, program)?.mcp_servers.remove(name))
    }

    pub fn has_codex_options(&self) -> bool {
        ["tool_timeout_sec", "env_vars"].iter().all(|key| self.rest.contains_key(*key))
    }

    /// Sets the command, and the options for which `codex mcp add` has no flag, unless the user has set them.
    pub fn complete_for_codex(environment: &Environment, name: &str, command: &str) -> Result<(), Error> {
        file::edit(&Self::file(environment, Program::Codex), |document| {
            let entry = document.get_mut("mcp_servers").and_then(|servers| servers.get_mut(name)?.as_table_like_mut());
            let entry = entry.ok_or_else(|| format!("it has no server `{name}`"))?;
            *entry.entry("command").or_insert(value("")) = value(command);
            entry.entry("tool_timeout_sec").or_insert(value(TOOL_TIMEOUT_SECONDS));
            entry.entry("env_vars").or_insert(value(Array::from_iter(VARIABLES.split_whitespace())));
            Ok(())
        })
    }
}

/// The model provider that Codex's settings name.
pub fn codex_provider(environment: &Environment) -> Result<Option<String>, Error> {
    Ok(settings(environment, Program::Codex)?.model_provider)
}

fn settings(environment: &Environment, program: Program) -> Result<Settings, Error> {
    let path = McpEntry::file(environment, program);
    if program == Program::Codex {
        return file::read(&path);
    }
    let text = match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Settings::default()),
        text => text.map_err(|cause| Error::new(&path, cause))?,
    };
    // The parser's own report can quote a value, which may be a secret.
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::new(&path, format_args!("line {} does not parse; correct it", cause.line())))
}
