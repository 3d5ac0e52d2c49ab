//! What a job's turns add up to. It takes the same items live and, after a crash, from the store.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use tieline_agents::McpServer;
use tieline_protocol::{
    Blocked, ChangeKind, FileChange, Item, ItemBody, ItemId, ItemStatus, Policy, Stats, Turn, TurnId, TurnStatus,
    one_line,
};
use tieline_workspace::Change;

use super::blocked;

const MAX_BLOCKED: usize = 20;
const LINE_CHARS: usize = 300;

#[derive(Default)]
pub struct Tally {
    pub stats: Stats,
    /// The last message of the latest turn.
    pub answer: String,
    /// How many turns have completed with one.
    pub answers: u32,
    pub running: Option<TurnId>,
    pub last_ended: Option<Turn>,
    /// The ids of the messages that the thread shows.
    pub messages: HashSet<String>,
    /// A command or a file change has failed.
    pub has_failed_step: bool,
    /// It has used a tool that could have changed a file.
    pub may_have_written: bool,
    /// What the agent says that it has edited.
    pub edits: BTreeMap<PathBuf, Change>,
    pub blocked: Vec<Blocked>,
    /// The work that has begun and not ended, with a line on each, and whether it may rightly be silent for long.
    open: BTreeMap<ItemId, (String, bool)>,
}

impl Tally {
    /// A turn can be heard to end before the request that started it is answered.
    pub fn start_turn(&mut self, turn: TurnId) {
        if self.last_ended.as_ref().is_none_or(|ended| ended.id != turn) && self.running.as_ref() != Some(&turn) {
            self.answer.clear();
            self.running = Some(turn);
        }
    }

    pub fn end_turn(&mut self, turn: Turn) {
        let (usage, tokens) = (&mut self.stats.usage, turn.tieline.tokens);
        usage.input_tokens += tokens.input_tokens;
        usage.cached_input_tokens += tokens.cached_input_tokens;
        usage.output_tokens += tokens.output_tokens;
        usage.reasoning_output_tokens += tokens.reasoning_output_tokens;
        self.answers += u32::from(turn.status == TurnStatus::Completed && !self.answer.is_empty());
        self.open.clear();
        (self.running, self.last_ended) = (None, Some(turn));
    }

    /// Gives a line on what the job is now doing.
    pub fn start_item(&mut self, item: &Item) -> Option<String> {
        let body = item.body();
        let is_slow = match &body {
            ItemBody::AgentMessage { .. } => return Some("writing".to_owned()),
            ItemBody::Reasoning { .. } => return Some("thinking".to_owned()),
            ItemBody::CommandExecution { .. } => true,
            ItemBody::McpToolCall { server, .. } => server == McpServer::NAME,
            _ => false,
        };
        self.may_have_written |= may_write(&body);
        let line = describe(&body)?;
        self.open.insert(item.id.clone(), (line.clone(), is_slow));
        Some(line)
    }

    /// Gives a line for the log. An item that is not the job's `own` is a subagent's.
    pub fn complete_item(&mut self, item: &Item, is_own: bool, policy: &Policy) -> Option<String> {
        let body = item.body();
        self.open.remove(&item.id);
        self.may_have_written |= may_write(&body);
        let line = describe(&body);
        if let Some((action, allowed_by)) = line.clone().zip(blocked::remedy(&body, policy)) {
            self.block(action, allowed_by);
        }
        let (count, status, exit_code) = match body {
            ItemBody::UserMessage { client_id, .. } => {
                self.messages.extend(client_id);
                return None;
            }
            ItemBody::AgentMessage { text, .. } | ItemBody::Plan { text } if is_own && !text.trim().is_empty() => {
                self.answer = text;
                (None, ItemStatus::Completed, None)
            }
            ItemBody::CommandExecution { status, exit_code, .. } => {
                self.has_failed_step |= status != ItemStatus::Completed;
                (Some(&mut self.stats.commands), status, exit_code)
            }
            ItemBody::FileChange { changes, status } => {
                self.has_failed_step |= status != ItemStatus::Completed;
                let is_made_here = status == ItemStatus::Completed && !item.is_done_elsewhere();
                changes.into_iter().filter(|_| is_made_here).for_each(|change| self.edit(change));
                (Some(&mut self.stats.file_changes), status, None)
            }
            ItemBody::McpToolCall { status, .. } => (Some(&mut self.stats.mcp_calls), status, None),
            _ => (None, ItemStatus::Completed, None),
        };
        count.into_iter().for_each(|count| *count += 1);
        self.stats.total_items += 1;
        match (status, exit_code) {
            (ItemStatus::Completed, _) => line.filter(|_| item.kind == tieline_protocol::ItemKind::AgentMessage),
            (ItemStatus::Declined, _) => Some(format!("declined: {}", line?)),
            (_, Some(code)) => Some(format!("exit {code}: {}", line?)),
            (_, None) => Some(format!("failed: {}", line?)),
        }
    }

    pub fn block(&mut self, action: String, allowed_by: &str) {
        let blocked = Blocked { action, allowed_by: allowed_by.to_owned() };
        if self.blocked.len() < MAX_BLOCKED && !self.blocked.contains(&blocked) {
            self.blocked.push(blocked);
        }
    }

    /// Whether it is waiting for a command or for another job.
    pub fn is_busy(&self) -> bool {
        self.open.values().any(|(_, is_slow)| *is_slow)
    }

    pub fn open_item(&self, id: &ItemId) -> Option<&str> {
        self.open.get(id).map(|(line, _)| line.as_str())
    }

    fn edit(&mut self, FileChange { path, kind, .. }: FileChange) {
        let mut record = |path, change| match (self.edits.remove(&path), change) {
            (Some(Change::Create), Change::Delete) => None,
            (Some(Change::Create), _) => self.edits.insert(path, Change::Create),
            (Some(_), Change::Create) => self.edits.insert(path, Change::Modify),
            _ => self.edits.insert(path, change),
        };
        match kind {
            ChangeKind::Add => record(path, Change::Create),
            ChangeKind::Delete => record(path, Change::Delete),
            ChangeKind::Update { move_path: None } => record(path, Change::Modify),
            ChangeKind::Update { move_path: Some(to) } => record(path, Change::Delete).or(record(to, Change::Create)),
        };
    }
}

fn may_write(body: &ItemBody) -> bool {
    use ItemBody::{CommandExecution, FileChange, McpToolCall, Unknown};
    matches!(body, CommandExecution { .. } | FileChange { .. } | McpToolCall { .. } | Unknown)
}

fn describe(body: &ItemBody) -> Option<String> {
    let line = match body {
        ItemBody::AgentMessage { text, .. } => format!("said: {}", one_line(text, LINE_CHARS)),
        ItemBody::CommandExecution { command, .. } => format!("$ {command}"),
        ItemBody::FileChange { changes, .. } => {
            format!("edit {}", Vec::from_iter(changes.iter().map(|change| change.path.to_string_lossy())).join(", "))
        }
        ItemBody::McpToolCall { server, tool, .. } => format!("call {server}/{tool}"),
        ItemBody::WebSearch { query, .. } => format!("search the web: {query}"),
        _ => return None,
    };
    Some(one_line(&line, LINE_CHARS))
}
