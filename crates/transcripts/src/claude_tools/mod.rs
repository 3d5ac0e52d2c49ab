//! Claude Code's tool calls as the items that Codex uses for its own. A live stream and a session file hold the same
//! calls, so both are read through [`ToolCall`]. Nothing here does I/O.

mod content;
mod edit;
mod explore;
mod item;
mod result;
mod subagent;
mod tool;

pub use content::{Block, Content, ImageSource};
pub use edit::{Edit, hunks};
pub use item::{NO_NAMESPACE, ToolCall};
pub use result::ToolEnd;
use serde::de::DeserializeOwned;
pub use subagent::{AgentCall, AgentState, subagent_name};
pub use tool::{Shell, Tool, normalized};

/// Reads a part of a message whose type depends on what was asked or called. A part that has drifted reads as empty.
pub fn read<T: DeserializeOwned + Default>(value: &serde_json::Value) -> T {
    T::deserialize(value).unwrap_or_default()
}
