//! Requests and responses, which go both ways.

use std::path::PathBuf;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::claude::inspection::Inspection;

pub fn encode(message: &Value) -> Bytes {
    format!("{message}\n").into()
}

pub fn request(id: &str, request: Value) -> Bytes {
    encode(&json!({"type": "control_request", "request_id": id, "request": request}))
}

pub fn response(id: &str, result: Result<Value, &str>) -> Bytes {
    let response = match result {
        Ok(response) => json!({"subtype": "success", "request_id": id, "response": response}),
        Err(error) => json!({"subtype": "error", "request_id": id, "error": error}),
    };
    encode(&json!({"type": "control_response", "response": response}))
}

#[derive(Debug, Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum Request {
    HookCallback {
        input: Box<ToolUse>,
    },
    CanUseTool(Box<Permission>),
    Elicitation(Elicitation),
    McpMessage {
        server_name: String,
        message: Box<McpMessage>,
    },
    #[serde(other)]
    Unknown,
}

/// For a server that lives in the hub.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct McpMessage {
    pub id: Value,
    pub method: String,
    pub params: McpParams,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpParams {
    pub protocol_version: String,
    pub name: String,
    pub arguments: Option<Value>,
    #[serde(rename = "_meta")]
    pub meta: McpCallMeta,
    /// The request that a cancellation is for.
    pub request_id: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct McpCallMeta {
    #[serde(rename = "claudecode/toolUseId")]
    pub tool_use_id: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolUse {
    pub tool_use_id: String,
    pub tool_name: String,
    #[serde(alias = "tool_input")]
    pub input: Value,
    pub agent_id: Option<String>,
    pub mcp_server: Option<McpServer>,
    /// Where Claude's shell is now. Only a hook is told.
    pub cwd: Option<PathBuf>,
    pub hook_event_name: String,
    /// For the hook that follows a message's calls, those calls.
    pub tool_calls: Vec<EndedCall>,
    /// The session's task adds this to an edit.
    #[serde(skip)]
    pub inspection: Inspection,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Permission {
    #[serde(flatten)]
    pub call: ToolUse,
    pub permission_suggestions: Vec<Suggestion>,
    pub decision_reason: Option<String>,
    pub decision_reason_type: String,
    pub classifier_approvable: Option<bool>,
    pub suppress_always_allow_rule: bool,
    pub requires_user_interaction: bool,
    pub matched_ask_rule: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Suggestion {
    pub r#type: String,
    pub behavior: String,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Default, Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub tool_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_content: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Elicitation {
    pub mcp_server_name: String,
    pub message: String,
    pub url: Option<String>,
    pub elicitation_id: String,
    pub requested_schema: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Response {
    pub request_id: String,
    pub response: Value,
    pub error: Option<String>,
}

impl Response {
    pub fn into_result(self) -> Result<Value, String> {
        self.error.map_or(Ok(self.response), Err)
    }
}

/// The answer to `initialize`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Greeting {
    pub commands: Vec<SlashCommand>,
    pub models: Vec<ModelInfo>,
    pub account: Account,
    pub claude_code_version: Option<String>,
    pub sandbox_enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct SlashCommand {
    pub name: String,
    pub description: String,
    pub builtin: bool,
    pub source: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelInfo {
    pub value: String,
    pub resolved_model: String,
    pub display_name: String,
    pub description: String,
    pub supported_effort_levels: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    pub subscription_type: Option<String>,
    pub token_source: String,
    pub api_key_source: Option<String>,
    pub api_provider: Option<String>,
}

/// The answer to `get_context_usage`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContextUsage {
    pub max_tokens: Option<u64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpServer {
    pub name: String,
    pub status: String,
    /// Where it is defined. `sdk` is the hub.
    pub source: String,
    pub server_info: Option<Value>,
    pub error: Option<String>,
    pub tools: Vec<McpTool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct McpTool {
    #[serde(rename = "_meta")]
    pub meta: Option<Value>,
    pub name: String,
    pub description: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct EndedCall {
    pub tool_use_id: String,
}
