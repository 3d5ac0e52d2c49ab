//! A turn's commands, edits and other tools as ACP's tool calls.

use std::path::Path;

use agent_client_protocol::v1::schema::{self as acp, ToolCall, ToolCallContent, ToolCallStatus, ToolKind};
use serde::Deserialize;
use serde_json::{Value, json};
use tieline_protocol::{
    ChangeKind, CommandAction, FileChange, Item, ItemBody, ItemId, ItemStatus, TurnId, head_and_tail, one_line,
};
use tieline_transcripts::fenced;

pub const TITLE_CHARS: usize = 200;
const OUTPUT_BYTES: usize = 64 << 10;

/// The items that pass through from Codex with no type of ours.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum PassedOn {
    DynamicToolCall { tool: String, status: ItemStatus, arguments: Value },
    CollabAgentToolCall { tool: String, status: ItemStatus, prompt: Option<String> },
    ImageGeneration { saved_path: Option<String> },
}

/// An item's id is unique only within its turn.
pub fn id_of(turn: &TurnId, item: &ItemId) -> acp::ToolCallId {
    acp::ToolCallId::new(format!("{turn}/{item}"))
}

/// `None` for an item that is no tool's.
pub fn tool_call(turn: &TurnId, item: &Item, is_over: bool) -> Option<ToolCall> {
    let call = |title: &str, kind, status: Option<ItemStatus>| {
        let status = match status {
            Some(ItemStatus::Failed | ItemStatus::Declined) => ToolCallStatus::Failed,
            Some(ItemStatus::InProgress) => ToolCallStatus::InProgress,
            None if !is_over => ToolCallStatus::InProgress,
            Some(ItemStatus::Completed) | None => ToolCallStatus::Completed,
        };
        ToolCall::new(id_of(turn, &item.id), one_line(title, TITLE_CHARS)).kind(kind).status(status)
    };
    Some(match item.body() {
        ItemBody::CommandExecution { command, cwd, status, command_actions, aggregated_output, exit_code, .. } => {
            let (title, kind, files) = match &command_actions[..] {
                [CommandAction::Read { name, path, .. }] => {
                    (format!("Read {name}"), ToolKind::Read, vec![location(&cwd.join(path))])
                }
                [CommandAction::Search { .. } | CommandAction::ListFiles { .. }] => {
                    (bare(&command), ToolKind::Search, Vec::new())
                }
                _ => (bare(&command), ToolKind::Execute, Vec::new()),
            };
            call(&title, kind, Some(status))
                .locations(files)
                .content(Vec::from_iter(aggregated_output.as_deref().and_then(output)))
                .raw_input(json!({"command": command, "cwd": cwd}))
                .raw_output(exit_code.map(|code| json!({"exitCode": code})))
        }
        ItemBody::FileChange { changes, status } => {
            let (verb, kind) = match &changes[..] {
                [FileChange { kind: ChangeKind::Add, .. }] => ("Create", ToolKind::Edit),
                [FileChange { kind: ChangeKind::Delete, .. }] => ("Delete", ToolKind::Delete),
                [FileChange { kind: ChangeKind::Update { move_path: Some(_) }, .. }] => ("Move", ToolKind::Move),
                _ => ("Edit", ToolKind::Edit),
            };
            let names = changes.iter().map(|change| change.path.file_name().unwrap_or_default().to_string_lossy());
            let (content, locations): (Vec<_>, Vec<_>) = changes.iter().map(diffs).unzip();
            call(&format!("{verb} {}", Vec::from_iter(names).join(", ")), kind, Some(status))
                .content(content.concat())
                .locations(locations)
        }
        ItemBody::McpToolCall { server, tool, status, arguments, result, error, .. } => {
            let blocks = result.into_iter().flat_map(|result| result.content);
            let blocks = blocks.filter_map(|block| serde_json::from_value::<acp::ContentBlock>(block).ok());
            let content = blocks.chain(error.map(|error| error.message.into())).map(ToolCallContent::from);
            call(&format!("{server}: {tool}"), ToolKind::Other, Some(status))
                .content(content.collect())
                .raw_input(arguments)
        }
        ItemBody::WebSearch { query, .. } => call(&format!("Search the web: {query}"), ToolKind::Fetch, None),
        ItemBody::ImageView { path } => {
            call(&format!("View {}", path.display()), ToolKind::Read, None).locations(vec![location(&path)])
        }
        ItemBody::ContextCompaction => call("Compact the context", ToolKind::Think, None),
        ItemBody::Unknown => match serde_json::from_str(item.json()).ok()? {
            PassedOn::DynamicToolCall { tool, status, arguments } => {
                call(&tool, ToolKind::Other, Some(status)).raw_input(arguments)
            }
            PassedOn::CollabAgentToolCall { tool, status, prompt } => {
                call(&format!("Subagent: {}", prompt.unwrap_or(tool)), ToolKind::Other, Some(status))
            }
            PassedOn::ImageGeneration { saved_path } => call("Make an image", ToolKind::Other, None)
                .locations(Vec::from_iter(saved_path.map(|path| location(path.as_ref())))),
        },
        _ => return None,
    })
}

pub fn output(text: &str) -> Option<ToolCallContent> {
    let text = text.trim_end();
    (!text.is_empty()).then(|| fenced(&head_and_tail(text, OUTPUT_BYTES)).into())
}

/// A command without the `bash -lc '…'` that Codex wraps it in.
pub fn bare(command: &str) -> String {
    let is_shell = |program: &str| {
        ["sh", "bash", "zsh"].contains(&program.trim_start_matches("/usr/bin/").trim_start_matches("/bin/"))
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && (flag == "-c" || flag == "-lc") => script.clone(),
        _ => command.to_owned(),
    }
}

fn location(path: &Path) -> acp::ToolCallLocation {
    acp::ToolCallLocation::new(path)
}

/// One diff for each hunk, and the place of the first.
fn diffs(FileChange { path, kind, diff }: &FileChange) -> (Vec<ToolCallContent>, acp::ToolCallLocation) {
    let (path, hunks) = match kind {
        ChangeKind::Add => return (vec![acp::Diff::new(path, diff).into()], location(path)),
        ChangeKind::Delete => return (vec![acp::Diff::new(path, "").old_text(diff.clone()).into()], location(path)),
        ChangeKind::Update { move_path } => (move_path.as_ref().unwrap_or(path), hunks(diff)),
    };
    let place = location(path).line(hunks.first().and_then(|hunk| hunk.line));
    (hunks.into_iter().map(|hunk| acp::Diff::new(path, hunk.new).old_text(hunk.old).into()).collect(), place)
}

#[derive(Default)]
struct Hunk {
    line: Option<u32>,
    old: String,
    new: String,
}

fn hunks(diff: &str) -> Vec<Hunk> {
    let mut hunks = Vec::<Hunk>::new();
    let mut last_sign = "";
    for line in diff.split_inclusive('\n') {
        if let Some(ranges) = line.strip_prefix("@@ ") {
            let start = ranges.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            hunks.push(Hunk { line: start, ..Hunk::default() });
        } else if let (Some(Hunk { old, new, .. }), Some((sign, text))) = (hunks.last_mut(), line.split_at_checked(1)) {
            for (side, own) in [(old, "-"), (new, "+")] {
                match sign {
                    // "\ No newline at end of file" is about the line before it.
                    "\\" if last_sign == own || last_sign == " " => drop(side.pop()),
                    _ if sign == own || sign == " " => side.push_str(text),
                    _ => {}
                }
            }
            last_sign = sign;
        }
    }
    hunks
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_hunk_gives_back_both_texts(old in "([-+@ \\\\aé]{0,3}\n){0,4}[a-]{0,2}", new in "([-+@ \\\\aé]{0,3}\n){0,4}[a+]{0,2}") {
            let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(9).header("a", "b").to_string();
            let sides = Vec::from_iter(hunks(&diff).into_iter().map(|hunk| (hunk.old, hunk.new)));
            prop_assert_eq!(sides, Vec::from_iter((old != new).then_some((old, new))));
        }
    }
}
