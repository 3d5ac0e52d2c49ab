//! The leader's tools, as a model reads them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::jobs::schema;

pub const TOOLS: &[&str] = &["thread_start", "thread_prompt", "thread_list", "thread_wait", "thread_read"];
/// Those that set a chat to work, and so need approval as any other server's tools do.
pub const GUARDED: &[&str] = TOOLS.split_at(2).0;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// All that the chat needs to know. It does not see this conversation
    pub prompt: String,
    /// Its title in the sidebar
    pub name: Option<String>,
    /// Default: your folder
    pub cwd: Option<String>,
    /// A model of Claude's or Codex's. Default: yours
    pub model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Prompt {
    pub thread_id: String,
    pub prompt: String,
    /// Also wait for the turn's end
    pub wait: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// `all` adds the user's other recent chats
    pub scope: Option<Scope>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub enum Scope {
    Led,
    All,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Wait {
    /// Default: each of your chats that is not idle
    pub thread_ids: Option<Vec<String>>,
    /// Default: any
    pub until: Option<Until>,
    /// Default: 600
    pub timeout_seconds: Option<u64>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub enum Until {
    Any,
    All,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Read {
    pub thread_id: String,
    /// From an earlier answer, to read only what follows it
    pub cursor: Option<String>,
}

pub fn definitions() -> Vec<Value> {
    let described = [
        (
            "Start a separate chat in the user's sidebar, and return at once. Use it only when the user wants separate \
             chats: a subagent or `run` is faster and cheaper for research, review or splitting up one task.",
            schema::<Start>(),
        ),
        ("Send a message to a chat that you started: into its running turn, or else as a new one.", schema::<Prompt>()),
        (
            "List the chats that you started, each working, blocked (on the user), done-unread or idle.",
            schema::<List>(),
        ),
        (
            "Wait until chats that you started end their turn or are blocked, and get their last messages.",
            schema::<Wait>(),
        ),
        ("Read a chat's messages and tool calls, a page at a time.", schema::<Read>()),
    ];
    let tools = TOOLS.iter().zip(described).map(|(name, (description, input))| {
        let acts = GUARDED.contains(name);
        let annotations = json!({"readOnlyHint": !acts, "destructiveHint": acts, "openWorldHint": acts});
        json!({"name": name, "description": description, "inputSchema": input, "annotations": annotations})
    });
    tools.collect()
}
