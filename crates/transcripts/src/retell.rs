//! Items as text for a model that did not see them happen.

use std::fmt::Write;

use serde_json::Value;
use tieline_protocol::{ChangeKind, FileChange, Item, ItemBody, ItemStatus, UserInput, one_line, to_json};

use crate::{Passage, Role};

const BRIEF_CHARS: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// Messages are whole, and each tool call is one line.
    Brief,
}

/// Thinking, binary payloads and items that say nothing about the work give no passage.
pub fn retell(item: &Item, detail: Detail) -> Option<Passage> {
    let tool = |call: String, status: ItemStatus, output: &str| {
        let outcome = match status {
            ItemStatus::Completed => "",
            ItemStatus::Declined => " (declined, so it did not happen)",
            ItemStatus::Failed | ItemStatus::InProgress => " (failed or was cut off)",
        };
        match (detail, output.trim_end()) {
            (Detail::Whole, "") => format!("[{call}{outcome}]"),
            (Detail::Whole, output) => format!("[{call}{outcome}]\n{output}"),
            (Detail::Brief, output) => {
                format!("[{}{outcome}] {}", one_line(&call, BRIEF_CHARS), one_line(output, BRIEF_CHARS))
                    .trim_end()
                    .to_owned()
            }
        }
    };
    let (role, text) = match item.body() {
        ItemBody::UserMessage { content, .. } => (Role::User, UserInput::describe(&content)),
        ItemBody::AgentMessage { text, .. } | ItemBody::Plan { text } => (Role::Assistant, text),
        ItemBody::CommandExecution { command, source, status, aggregated_output, exit_code, .. } => {
            let who = if source == "userShell" { "the user ran" } else { "ran" };
            let exit =
                exit_code.filter(|&code| code != 0).map(|code| format!(", exit code {code}")).unwrap_or_default();
            (Role::Tool, tool(format!("{who} `{command}`{exit}"), status, &aggregated_output.unwrap_or_default()))
        }
        ItemBody::FileChange { changes, status } => {
            let diffs: Vec<&str> =
                changes.iter().filter(|_| detail == Detail::Whole).map(|change| &*change.diff).collect();
            (
                Role::Tool,
                tool(changes.iter().map(describe_change).collect::<Vec<_>>().join(", "), status, &diffs.join("\n")),
            )
        }
        ItemBody::McpToolCall { server, tool: name, status, arguments, result, error, .. } => {
            let mut output = error.map(|error| error.message).unwrap_or_default();
            for block in result.iter().flat_map(|result| &result.content) {
                writeln!(output, "{}", block.get("text").and_then(Value::as_str).unwrap_or("[attachment]")).ok();
            }
            (Role::Tool, tool(format!("called {server}.{name} with {}", to_json(&arguments)), status, &output))
        }
        ItemBody::WebSearch { query, .. } => {
            (Role::Tool, tool(format!("searched the web: {query}"), ItemStatus::Completed, ""))
        }
        ItemBody::ImageView { path } => {
            (Role::Tool, tool(format!("looked at {}", path.display()), ItemStatus::Completed, ""))
        }
        ItemBody::Reasoning { .. } | ItemBody::ContextCompaction => return None,
        ItemBody::Unknown => {
            let mut value: Value = serde_json::from_str(item.json()).ok()?;
            strip(&mut value);
            (Role::Tool, tool("step".to_owned(), ItemStatus::Completed, &value.to_string()))
        }
    };
    (!text.trim().is_empty()).then_some(Passage { role, text })
}

fn describe_change(change: &FileChange) -> String {
    let path = change.path.display();
    match &change.kind {
        ChangeKind::Add => format!("created {path}"),
        ChangeKind::Delete => format!("deleted {path}"),
        ChangeKind::Update { move_path: None } => format!("edited {path}"),
        ChangeKind::Update { move_path: Some(to) } => format!("moved {path} to {}", to.display()),
    }
}

/// Takes bookkeeping and encoded binary data out of an item whose type we do not know.
fn strip(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, value| !(value.is_null() || name == "id" || name.ends_with("Ms")));
            fields.values_mut().for_each(strip);
        }
        Value::Array(values) => values.iter_mut().for_each(strip),
        Value::String(text) if text.starts_with("data:") || (text.len() > 1024 && !text.contains([' ', '\n'])) => {
            *text = "[attachment]".to_owned();
        }
        _ => {}
    }
}
