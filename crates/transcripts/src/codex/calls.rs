//! Tool calls as the model made them, which is all that an older rollout has of them.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::{ChangeKind, CommandAction, FileChange, Item, ItemBody, ItemStatus};

use super::{
    conversation::Payload,
    items::{Part, shell_words, status_of, tool_call},
};

pub(super) struct Call {
    pub id: String,
    namespace: Option<String>,
    name: String,
    arguments: Value,
}

/// The arguments of each shell tool that Codex has had.
#[derive(Deserialize)]
struct Shell {
    #[serde(alias = "cmd")]
    command: Command,
    #[serde(alias = "working_directory")]
    workdir: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Command {
    Line(String),
    Words(Vec<String>),
}

impl Call {
    pub fn new(call: Payload) -> Self {
        let (name, arguments) = match &*call.r#type {
            "local_shell_call" => ("shell".to_owned(), call.action),
            _ => (call.name, serde_json::from_str(&call.arguments).unwrap_or(Value::String(call.arguments))),
        };
        Self { id: call.call_id.or(call.id).unwrap_or_default(), namespace: call.namespace, name, arguments }
    }

    /// Its item, if it is a command that failed, or a command or a patch that was refused before it ran.
    pub fn into_failure(self, cwd: &Path, output: &str) -> Option<Item> {
        let (item, has_run) = (self.into_item(cwd, Some(output.into())), output.contains("\nOutput:\n"));
        let is_refusal = !has_run && ["reject", "approval policy"].iter().any(|sign| output.contains(sign));
        let declined = ItemStatus::Declined;
        match item.body() {
            // A patch can come as a command's here-document.
            ItemBody::CommandExecution { command, .. } if output.starts_with("patch rejected") => {
                Some(Item::new(item.id, &ItemBody::FileChange { changes: changes_of(&command, cwd), status: declined }))
            }
            ItemBody::CommandExecution { .. } | ItemBody::FileChange { .. } if is_refusal => {
                Some(item.edited(|fields| fields.set("status", declined)))
            }
            ItemBody::CommandExecution { status: ItemStatus::Failed, .. } => Some(item),
            _ => None,
        }
    }

    pub fn into_item(self, cwd: &Path, output: Option<Value>) -> Item {
        let output = output.map(|output| match output {
            Value::String(text) => text,
            other => Vec::<Part>::deserialize(other).map(Part::text_of).unwrap_or_default(),
        });
        let is_shell = ["shell", "shell_command", "exec_command", "container.exec"].contains(&&*self.name);
        let patch = self.arguments.as_str().or(self.arguments.get("input").and_then(Value::as_str));
        let body = match (Shell::deserialize(&self.arguments), patch) {
            (Ok(Shell { command, workdir }), _) if is_shell => {
                let command = match command {
                    Command::Line(line) => line,
                    Command::Words(words) => shell_words(&words),
                };
                let (has_ended, (aggregated_output, exit_code)) = (output.is_some(), output.map(unwrap_output).unzip());
                ItemBody::CommandExecution {
                    command_actions: vec![CommandAction::Unknown { command: command.clone() }],
                    command,
                    cwd: workdir.map_or_else(|| cwd.to_owned(), |workdir| cwd.join(workdir)),
                    process_id: None,
                    source: "agent".to_owned(),
                    status: status_of(has_ended && exit_code.flatten().unwrap_or(0) == 0),
                    aggregated_output,
                    exit_code: exit_code.flatten(),
                    duration_ms: None,
                }
            }
            (_, Some(patch)) if self.name == "apply_patch" => {
                let succeeded = output.map(unwrap_output).is_some_and(|(text, _)| text.starts_with("Success"));
                ItemBody::FileChange { changes: changes_of(patch, cwd), status: status_of(succeeded) }
            }
            _ => {
                let server = self.namespace.as_deref().map_or("codex", |name| name.trim_start_matches("mcp__"));
                tool_call(server, &self.name, self.arguments, output)
            }
        };
        Item::new(self.id.into(), &body)
    }
}

/// What a command printed and its exit code, out of the JSON or the heading that Codex puts around them.
fn unwrap_output(output: String) -> (String, Option<i32>) {
    #[derive(Deserialize)]
    struct Wrapped {
        output: String,
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        exit_code: i32,
    }
    if let Ok(Wrapped { output, metadata }) = serde_json::from_str(&output) {
        return (output, Some(metadata.exit_code));
    }
    let Some((heading, printed)) = output.split_once("\nOutput:\n") else { return (output, None) };
    let code =
        |line: &str| line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code "))?.parse().ok();
    (printed.to_owned(), heading.lines().find_map(code))
}

fn changes_of(patch: &str, cwd: &Path) -> Vec<FileChange> {
    let mut changes: Vec<FileChange> = Vec::new();
    for line in patch.lines() {
        let change = |path, kind| FileChange { path: cwd.join(path), kind, diff: String::new() };
        match (line.strip_prefix("*** ").map(|rest| rest.split_once(": ")), changes.last_mut()) {
            (Some(Some(("Add File", path))), _) => changes.push(change(path, ChangeKind::Add)),
            (Some(Some(("Delete File", path))), _) => changes.push(change(path, ChangeKind::Delete)),
            (Some(Some(("Update File", path))), _) => {
                changes.push(change(path, ChangeKind::Update { move_path: None }))
            }
            (Some(Some(("Move to", path))), Some(last)) => {
                last.kind = ChangeKind::Update { move_path: Some(cwd.join(path)) }
            }
            (None, Some(last)) if last.kind == ChangeKind::Add => {
                last.diff.extend([line.strip_prefix('+').unwrap_or(line), "\n"])
            }
            (None, Some(last)) => last.diff.extend([line, "\n"]),
            _ => {}
        }
    }
    changes
}
