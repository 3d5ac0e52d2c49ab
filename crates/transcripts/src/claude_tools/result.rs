//! How a tool call ended.

use std::fmt::Write;

use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::ItemStatus;

use super::{Block, Content, read};

/// How Claude Code words a call that was refused. Its session files have no other sign of one.
const REFUSALS: [&str; 3] = ["The user doesn't want to", "Permission to use ", "Permission for this "];
const STOPPED_WHILE_RUNNING: &str = "stopped while running";

#[derive(Debug)]
pub struct ToolEnd {
    pub status: ItemStatus,
    pub content: Vec<Block>,
    pub duration_ms: Option<i64>,
    pub(super) details: Details,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Details {
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub background_task_id: Option<String>,
    pub plan: Option<String>,
    pub structured_content: Option<Value>,
    structured_patch: Vec<Hunk>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hunk {
    old_start: u64,
    old_lines: u64,
    new_start: u64,
    new_lines: u64,
    lines: Vec<String>,
}

impl ToolEnd {
    /// `details` is `tool_use_result` in a stream, and `toolUseResult` in a session file.
    pub fn new(content: Content, is_error: bool, details: &Value) -> Self {
        let mut end =
            Self { content: content.into_blocks(), details: read(details), ..Self::saying(ItemStatus::Completed, "") };
        if is_error {
            let text = end.text();
            let is_refusal =
                REFUSALS.iter().any(|start| text.starts_with(start)) && !text.contains(STOPPED_WHILE_RUNNING);
            end.status = if is_refusal { ItemStatus::Declined } else { ItemStatus::Failed };
        }
        end
    }

    /// An end in our own words, such as that of a call with no result.
    pub fn saying(status: ItemStatus, text: &str) -> Self {
        let content = Vec::from_iter((!text.is_empty()).then(|| Block::Text { text: text.to_owned() }));
        Self { status, content, duration_ms: None, details: Details::default() }
    }

    pub fn text(&self) -> String {
        let text = Block::text_of(&self.content);
        let inner = text.strip_prefix("<tool_use_error>").and_then(|rest| rest.strip_suffix("</tool_use_error>"));
        inner.map(str::to_owned).unwrap_or(text)
    }
}

impl Details {
    /// The hunks of an edit to a file that was there.
    pub fn patch(&self) -> Option<String> {
        let mut diff = String::new();
        for Hunk { old_start, old_lines, new_start, new_lines, lines } in &self.structured_patch {
            writeln!(diff, "@@ -{old_start},{old_lines} +{new_start},{new_lines} @@\n{}", lines.join("\n")).ok()?;
        }
        Some(diff).filter(|diff| !diff.is_empty())
    }
}
