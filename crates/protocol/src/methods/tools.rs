//! The tools that tieline offers to models. The hub defines them; `tieline mcp` only carries them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::method;
use crate::ThreadId;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolListParams {
    /// The thread whose model is asking, if it is one of ours.
    pub caller: Option<ThreadId>,
}
method!("tieline/tool/list": ToolListParams => ToolListResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolListResponse {
    /// Each in the form of an MCP `Tool`.
    pub tools: Vec<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallParams {
    pub caller: Option<ThreadId>,
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}
method!("tieline/tool/call": ToolCallParams => ToolCallResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCallResponse {
    pub text: String,
    pub structured: Option<Value>,
}
