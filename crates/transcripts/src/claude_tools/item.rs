//! The item that shows a call, when it starts and when it has ended.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tieline_protocol::{
    ChangeKind, CommandAction, FileChange, Item, ItemBody, ItemId, ItemStatus, MAX_OUTPUT_BYTES, ToolError, ToolResult,
    head_and_tail,
};

use super::{Block, Tool, ToolEnd};

/// The server under which Claude Code's remaining tools show.
const OWN_SERVER: &str = "claude-code";
/// The server of a client's tools that have no namespace.
pub const NO_NAMESPACE: &str = "dynamic_tools";
/// How much of a file or a search result is kept. Claude gets all of it.
const MAX_EXPLORED_CHARS: usize = 30_000;

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: ItemId,
    pub name: String,
    pub input: Value,
    pub tool: Tool,
    pub cwd: PathBuf,
    /// An edit's diff against the file itself, where the caller could read that.
    pub change: Option<FileChange>,
    /// Each text of the item is cut to this.
    pub max_text_bytes: usize,
    /// It is an MCP tool to Claude, and the client runs it.
    pub is_clients: bool,
}

impl ToolCall {
    /// `servers` are the MCP servers' names, as far as they are known.
    pub fn new(id: &str, name: &str, input: Value, cwd: &Path, servers: &[String]) -> Self {
        let tool = Tool::of(name, &input, cwd, servers);
        Self {
            id: id.into(),
            name: name.to_owned(),
            input,
            tool,
            cwd: cwd.to_owned(),
            change: None,
            max_text_bytes: usize::MAX,
            is_clients: false,
        }
    }

    /// The item while the call runs. Some calls show only once they have ended.
    pub fn started(&self) -> Option<Item> {
        let waits = matches!(self.tool, Tool::Plan { .. } | Tool::Subagent);
        self.ended(&ToolEnd::saying(ItemStatus::InProgress, "")).filter(|_| !waits)
    }

    /// A subagent's call shows as a plain tool call here. With a thread for the subagent, show an `AgentCall` instead.
    pub fn ended(&self, end: &ToolEnd) -> Option<Item> {
        let went_well = matches!(end.status, ItemStatus::InProgress | ItemStatus::Completed);
        let body = match &self.tool {
            Tool::Shell(shell) => {
                let actions = shell
                    .reads
                    .clone()
                    .unwrap_or_else(|| vec![CommandAction::Unknown { command: self.cut(&shell.command) }]);
                let (output, exit_code) = shell_output(end);
                self.command(&shell.command, actions, output, exit_code, end)
            }
            Tool::Explore { image: Some(path), .. } if went_well => ItemBody::ImageView { path: path.clone() },
            Tool::Explore { title, action, .. } => {
                let exit_code =
                    [ItemStatus::Completed, ItemStatus::Failed].iter().position(|status| *status == end.status);
                let output = end.text().chars().take(MAX_EXPLORED_CHARS).collect();
                self.command(title, vec![action.clone()], output, exit_code.map(|code| code as i32), end)
            }
            Tool::Edit(_) => ItemBody::FileChange { changes: self.changes(end.details.patch()), status: end.status },
            Tool::WebSearch { query } if went_well => ItemBody::WebSearch {
                query: query.clone(),
                action: Some(json!({"type": "search", "query": query, "queries": null})),
            },
            Tool::WebFetch { url } if went_well => {
                ItemBody::WebSearch { query: url.clone(), action: Some(json!({"type": "openPage", "url": url})) }
            }
            Tool::Mcp { server, tool } if self.is_clients => return self.client_call(server, tool, end),
            Tool::Mcp { server, tool } => self.tool_call(server, tool, end),
            Tool::Plan { text } => {
                let text = end.details.plan.as_ref().unwrap_or(text);
                (!text.trim().is_empty()).then(|| ItemBody::Plan { text: text.clone() })?
            }
            Tool::Hidden => return None,
            // A web search has no status, so one that went wrong shows as a tool call.
            Tool::WebSearch { .. } | Tool::WebFetch { .. } | Tool::Subagent | Tool::Other => {
                self.tool_call(OWN_SERVER, &self.name, end)
            }
        };
        Some(Item::new(self.id.clone(), &body))
    }

    /// What an edit changes, by the best account that there is. `patch` is Claude Code's own.
    pub fn changes(&self, patch: Option<String>) -> Vec<FileChange> {
        let Tool::Edit(edit) = &self.tool else { return Vec::new() };
        let (path, kind) = (self.cwd.join(&edit.file_path), ChangeKind::Update { move_path: None });
        let reported = patch.map(|diff| FileChange { path, kind, diff });
        let mut change = self.change.clone().or(reported).unwrap_or_else(|| edit.preview(&self.cwd));
        if change.diff.len() > self.max_text_bytes {
            let room = &change.diff[..change.diff.floor_char_boundary(self.max_text_bytes)];
            let rest = change.diff.split_off(room.rfind('\n').map_or(0, |end| end + 1));
            let changed =
                rest.lines().filter(|line| change.kind == ChangeKind::Add || line.starts_with(['+', '-'])).count();
            change.diff += &format!("\\ {changed} more changed lines are left out\n");
        }
        vec![change]
    }

    fn command(
        &self,
        line: &str,
        actions: Vec<CommandAction>,
        output: String,
        exit_code: Option<i32>,
        end: &ToolEnd,
    ) -> ItemBody {
        ItemBody::CommandExecution {
            command: self.cut(line),
            cwd: self.cwd.clone(),
            // Some clients take a command with none for a background terminal, and hide its output.
            process_id: Some(self.id.to_string()),
            source: "agent".to_owned(),
            status: end.status,
            command_actions: actions,
            aggregated_output: (!output.is_empty() || end.status == ItemStatus::Completed).then(|| self.cut(&output)),
            exit_code,
            duration_ms: end.duration_ms,
        }
    }

    fn tool_call(&self, server: &str, tool: &str, end: &ToolEnd) -> ItemBody {
        let content = end.content.iter().filter_map(|block| match block {
            Block::Text { text } => {
                Some(json!({"type": "text", "text": self.cut(&head_and_tail(text, MAX_OUTPUT_BYTES))}))
            }
            Block::Image { source } if source.data.len() <= self.max_text_bytes => {
                Some(json!({"type": "image", "data": source.data, "mimeType": source.media_type}))
            }
            _ => None,
        });
        let (status, result, error) = match end.status {
            ItemStatus::InProgress => (end.status, None, None),
            ItemStatus::Completed => {
                let structured_content = end.details.structured_content.as_ref().map(|value| self.cut_json(value));
                (end.status, Some(ToolResult { content: content.collect(), structured_content }), None)
            }
            ItemStatus::Failed | ItemStatus::Declined => {
                let unsaid = if end.status == ItemStatus::Declined {
                    "The call was declined."
                } else {
                    "The call did not finish."
                };
                let message =
                    Some(self.cut(&end.text())).filter(|text| !text.is_empty()).unwrap_or_else(|| unsaid.to_owned());
                (ItemStatus::Failed, None, Some(ToolError { message }))
            }
        };
        let (server, tool, arguments) = (server.to_owned(), tool.to_owned(), self.cut_json(&self.input));
        ItemBody::McpToolCall { server, tool, status, arguments, result, error, duration_ms: end.duration_ms }
    }

    fn client_call(&self, server: &str, tool: &str, end: &ToolEnd) -> Option<Item> {
        let parts = end.content.iter().filter_map(|block| match block {
            Block::Text { text } => {
                Some(json!({"type": "inputText", "text": self.cut(&head_and_tail(text, MAX_OUTPUT_BYTES))}))
            }
            Block::Image { source } if source.data.len() <= self.max_text_bytes => Some(
                json!({"type": "inputImage", "imageUrl": format!("data:{};base64,{}", source.media_type, source.data)}),
            ),
            _ => None,
        });
        let status = if end.status == ItemStatus::Declined { ItemStatus::Failed } else { end.status };
        let success = (status != ItemStatus::InProgress).then_some(status == ItemStatus::Completed);
        let item = json!({
            "type": "dynamicToolCall", "id": self.id, "namespace": (server != NO_NAMESPACE).then_some(server), "tool": tool,
            "arguments": self.cut_json(&self.input), "status": status, "success": success,
            "contentItems": success.map(|_| Vec::from_iter(parts)), "durationMs": end.duration_ms,
        });
        Item::from_json(serde_json::value::to_raw_value(&item).ok()?).ok()
    }

    fn cut(&self, text: &str) -> String {
        head_and_tail(text, self.max_text_bytes).into_owned()
    }

    fn cut_json(&self, value: &Value) -> Value {
        let text = value.to_string();
        if text.len() > self.max_text_bytes { self.cut(&text).into() } else { value.clone() }
    }
}

/// What the command printed, without Claude Code's words to the model, and its exit code.
fn shell_output(end: &ToolEnd) -> (String, Option<i32>) {
    let (details, text) = (&end.details, end.text());
    if end.status != ItemStatus::Completed {
        let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let code = first.strip_prefix("Exit code ").and_then(|code| code.parse().ok());
        return (if code.is_some() { rest.to_owned() } else { text.clone() }, code);
    }
    let exit_code = details.background_task_id.is_none().then_some(0);
    let Some(stdout) = &details.stdout else { return (text, exit_code) };
    let streams = [Some(stdout), details.stderr.as_ref()].into_iter().flatten().filter(|stream| !stream.is_empty());
    (streams.flat_map(|stream| [stream.as_str(), if stream.ends_with('\n') { "" } else { "\n" }]).collect(), exit_code)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claude_tools::Content;

    fn item(call: &ToolCall, details: Value) -> Value {
        json!(call.ended(&ToolEnd::new(Content::Text("ok".to_owned()), false, &details)))
    }

    fn call(name: &str, input: Value) -> ToolCall {
        ToolCall::new("id", name, input, Path::new("/p"), &[])
    }

    #[test]
    fn search_tools_fold_into_explored_rows_and_a_fetch_opens_a_page() {
        let grep = item(&call("Grep", json!({"pattern": "TODO", "path": "/p/src"})), Value::Null);
        let search = json!({"type": "search", "command": "Grep TODO in src", "query": "TODO", "path": "src"});
        assert_eq!(grep["commandActions"], json!([search]));
        assert_eq!(item(&call("LS", json!({"path": "/p"})), Value::Null)["commandActions"][0]["type"], "listFiles");
        let fetch = item(&call("WebFetch", json!({"url": "https://example.com"})), Value::Null);
        assert_eq!(fetch["action"], json!({"type": "openPage", "url": "https://example.com"}));
    }

    #[test]
    fn an_edit_whose_file_was_not_read_has_claude_codes_patch_and_a_long_one_is_cut_at_a_line() {
        let mut edit = call("Edit", json!({"file_path": "a", "old_string": "x", "new_string": "y"}));
        let hunk = json!({"oldStart": 7, "oldLines": 2, "newStart": 7, "newLines": 2, "lines": [" w", "-x", "+y"]});
        let diff = |edit: &ToolCall| item(edit, json!({"structuredPatch": [hunk]}))["changes"][0]["diff"].clone();
        assert_eq!(diff(&edit), "@@ -7,2 +7,2 @@\n w\n-x\n+y\n");
        edit.max_text_bytes = 20;
        assert_eq!(diff(&edit), "@@ -7,2 +7,2 @@\n w\n\\ 2 more changed lines are left out\n");
    }
}
