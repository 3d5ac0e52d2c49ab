//! The tools that tieline offers to models. The hub defines them; `tieline mcp` only carries them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::method;
use crate::ThreadId;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolListParams {
    /// The thread whose model is asking, if it is one of ours. It is empty where several threads share the list.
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
    pub caller: ToolCaller,
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}
method!("tieline/tool/call": ToolCallParams => ToolCallResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCaller {
    /// The thread whose model is asking, if it is one of ours.
    pub thread: Option<ThreadId>,
    /// What its MCP client calls itself.
    pub client: String,
    /// The session that the client says is calling, as Codex does.
    pub session: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCallResponse {
    pub text: String,
    pub structured: Option<Value>,
    pub is_error: bool,
    /// The call is not answered yet. [`ToolWaitParams`] gets its answer.
    pub wait: Option<ToolWait>,
}

impl ToolCallResponse {
    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolWait {
    pub jobs: Vec<String>,
    pub any: bool,
    pub until_ms: Option<i64>,
    /// The answer is one result, and not a list.
    pub is_one: bool,
    /// The call started them, so cancelling it cancels them.
    pub owns_jobs: bool,
}

/// Like [`JobWaitParams`](super::JobWaitParams), it is safe to repeat and sends progress.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolWaitParams {
    pub caller: ToolCaller,
    pub wait: ToolWait,
    pub asks: bool,
}
method!("tieline/tool/wait": ToolWaitParams => ToolCallResponse);
