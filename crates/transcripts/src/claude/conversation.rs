//! The live records of a transcript as turns.

use std::{io, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::{
    CommandAction, Item, ItemBody, ItemId, ItemStatus, SessionId, Thread, ThreadId, TurnError, TurnId, TurnStatus,
    UserInput,
};

use super::AGENT;
use crate::{
    Entry, Sink,
    claude_tools::{AgentCall, AgentState, Block, Content, Tool, ToolCall, ToolEnd, read, subagent_name},
    entry::{Turns, thread_id_for, time_ms, user_message},
};

/// How the blocks start that Claude Code and its editor extensions add to a prompt.
const CONTEXT: [&str; 3] = ["<system-reminder>", "<ide_opened_file>", "<ide_selection>"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Record {
    r#type: String,
    uuid: String,
    timestamp: Option<String>,
    cwd: Option<PathBuf>,
    message: Option<Message>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_api_error_message: Option<bool>,
    compact_metadata: Option<Compaction>,
    tool_use_result: Value,
    attachment: Option<Attachment>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    model: Option<String>,
    stop_reason: Option<String>,
    content: Option<Content>,
}

#[derive(Deserialize)]
struct Compaction {
    trigger: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attachment {
    r#type: String,
    prompt: Value,
}

impl Record {
    fn take_blocks(&mut self) -> Vec<Block> {
        self.message.as_mut().and_then(|message| message.content.take()).unwrap_or_default().into_blocks()
    }

    pub fn text(mut self) -> String {
        Block::text_of(&self.take_blocks())
    }
}

/// A call that started a subagent.
pub(super) struct Spawn {
    pub thread: ThreadId,
    pub turn: TurnId,
    /// Claude Code's id for it. Its first versions gave none.
    pub agent: Option<String>,
    pub prompt: String,
    pub name: String,
    pub role: Option<String>,
    pub at_ms: Option<i64>,
}

pub(super) struct Conversation<'a> {
    turns: Turns<'a>,
    thread: ThreadId,
    cwd: PathBuf,
    /// Whether a subagent's records are there.
    has_records: &'a dyn Fn(&Spawn) -> bool,
    /// Those that await their result, and when each was made.
    calls: Vec<(ToolCall, Option<i64>)>,
    spawns: Vec<Spawn>,
    /// What opens a turn only if the model answers it: a slash command, or a notice from background work.
    cue: Option<(TurnId, Option<String>)>,
    shell_command: Option<String>,
    anchor: Option<String>,
}

fn between<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0)
}

fn input_of(blocks: Vec<Block>) -> Vec<UserInput> {
    let parts = blocks.into_iter().filter_map(|block| match block {
        Block::Text { text }
            if CONTEXT.iter().any(|start| text.trim_start().starts_with(start)) && text.trim_end().ends_with('>') =>
        {
            None
        }
        Block::Text { text } => Some(UserInput::text(text)),
        Block::Image { source } if !source.data.is_empty() => {
            Some(UserInput::Image { url: Some(format!("data:{};base64,{}", source.media_type, source.data)) })
        }
        Block::ToolResult { .. } => None,
        _ => Some(UserInput::text("[attachment]")),
    });
    parts.collect()
}

impl<'a> Conversation<'a> {
    pub fn new(
        sink: Sink<'a>,
        thread: &Thread,
        session: Option<SessionId>,
        has_records: &'a dyn Fn(&Spawn) -> bool,
    ) -> Self {
        Self {
            turns: Turns::new(sink, AGENT.into(), session),
            thread: thread.id.clone(),
            cwd: thread.cwd.clone(),
            has_records,
            calls: Vec::new(),
            spawns: Vec::new(),
            cue: None,
            shell_command: None,
            anchor: None,
        }
    }

    pub fn take(&mut self, mut record: Record) -> io::Result<()> {
        self.turns.now_ms = record.timestamp.as_deref().and_then(time_ms).or(self.turns.now_ms);
        self.cwd = record.cwd.take().unwrap_or(std::mem::take(&mut self.cwd));
        let (id, blocks) = (std::mem::take(&mut record.uuid), record.take_blocks());
        match &*record.r#type {
            "assistant" => self.take_answer(&id, blocks, record)?,
            "user" if record.is_compact_summary == Some(true) => {
                self.turns.add(Item::compaction(id.as_str().into(), Some(&Block::text_of(&blocks))))?;
            }
            "user" if blocks.iter().any(|block| matches!(block, Block::ToolResult { .. })) => {
                self.take_results(blocks, &record.tool_use_result)?
            }
            "user" if record.is_meta != Some(true) => self.take_prompt(&id, blocks)?,
            "system"
                if record
                    .compact_metadata
                    .as_ref()
                    .is_some_and(|compaction| compaction.trigger.as_deref() == Some("manual")) =>
            {
                self.begin(id.as_str().into())?;
                self.turns.set_status(TurnStatus::Completed);
            }
            // What the user typed while the turn ran.
            "attachment" => {
                let blocks = record
                    .attachment
                    .filter(|added| added.r#type == "queued_command")
                    .map(|added| read::<Content>(&added.prompt).into_blocks());
                if let Some(blocks) = blocks
                    .filter(|blocks| !blocks.is_empty() && !Block::text_of(blocks).starts_with("<task-notification>"))
                {
                    self.turns.add(user_message(id.as_str().into(), input_of(blocks)))?;
                }
            }
            _ => {}
        }
        self.anchor = Some(id.clone());
        (self.turns.sink)(Entry::Anchor(id))
    }

    fn take_prompt(&mut self, id: &str, blocks: Vec<Block>) -> io::Result<()> {
        let input = input_of(blocks);
        let text = match input.first() {
            Some(UserInput::Text { text, .. }) => text.trim_start(),
            Some(_) => "",
            None => return Ok(()),
        };
        let tag = text.strip_prefix('<').and_then(|rest| rest.split_once('>')).map_or("", |(tag, _)| tag);
        match tag {
            _ if text.starts_with("[Request interrupted by user") => self.turns.set_status(TurnStatus::Interrupted),
            "command-name" | "command-message" => {
                let words = ["command-name", "command-args"].map(|tag| between(text, tag).unwrap_or_default());
                self.cue = Some((id.into(), Some(words.join(" ").trim().to_owned())));
            }
            "task-notification" => self.cue = Some((id.into(), None)),
            "local-command-stdout" | "local-command-stderr" | "local-command-caveat" => self.cue = None,
            "bash-input" => self.shell_command = between(text, tag).map(str::to_owned),
            "bash-stdout" | "bash-stderr" => self.take_shell_output(id, text)?,
            _ => {
                self.begin(id.into())?;
                self.turns.add(user_message(id.into(), input))?;
            }
        }
        Ok(())
    }

    fn take_shell_output(&mut self, id: &str, text: &str) -> io::Result<()> {
        let Some(command) = self.shell_command.take() else { return Ok(()) };
        self.begin(id.into())?;
        self.turns.set_status(TurnStatus::Completed);
        let body = ItemBody::CommandExecution {
            command_actions: vec![CommandAction::Unknown { command: command.clone() }],
            command,
            cwd: self.cwd.clone(),
            process_id: None,
            source: "userShell".to_owned(),
            status: ItemStatus::Completed,
            aggregated_output: Some(
                ["bash-stdout", "bash-stderr"].into_iter().filter_map(|tag| between(text, tag)).collect(),
            ),
            exit_code: None,
            duration_ms: None,
        };
        self.turns.add(Item::new(id.into(), &body))
    }

    fn take_answer(&mut self, id: &str, blocks: Vec<Block>, record: Record) -> io::Result<()> {
        let Message { model, stop_reason, .. } = record.message.unwrap_or_default();
        let (is_error, is_synthetic) =
            (record.is_api_error_message == Some(true), model.as_deref() == Some("<synthetic>"));
        if is_synthetic && !is_error {
            return Ok(());
        }
        if let Some((turn, command)) = self.cue.take().or_else(|| self.turns.open.is_none().then(|| (id.into(), None)))
        {
            self.begin(turn.clone())?;
            command
                .into_iter()
                .try_for_each(|text| self.turns.add(user_message(turn.as_str().into(), vec![UserInput::text(text)])))?;
        }
        if is_error {
            let error = TurnError::other(Block::text_of(&blocks));
            self.turns
                .open
                .iter_mut()
                .for_each(|turn| (turn.status, turn.error) = (TurnStatus::Failed, Some(error.clone())));
            return Ok(());
        }
        self.turns.facts.model = model.unwrap_or(std::mem::take(&mut self.turns.facts.model));
        for (index, block) in blocks.into_iter().enumerate() {
            let item_id = ItemId::from(format!("{id}-{index}"));
            let is_last_word = matches!(block, Block::Text { .. }) && stop_reason.as_deref() != Some("tool_use");
            self.turns.set_status(if is_last_word { TurnStatus::Completed } else { TurnStatus::Interrupted });
            match block {
                Block::Text { text } if !text.is_empty() => {
                    self.turns.add(Item::new(item_id, &ItemBody::AgentMessage { text, phase: None }))?
                }
                Block::Thinking { thinking } if !thinking.is_empty() => {
                    self.turns.add(Item::new(
                        item_id,
                        &ItemBody::Reasoning { summary: vec![thinking], content: Vec::new() },
                    ))?;
                }
                Block::ToolUse { id, name, input } => {
                    self.calls.push((ToolCall::new(&id, &name, input, &self.cwd, &[]), self.turns.now_ms))
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn take_results(&mut self, blocks: Vec<Block>, details: &Value) -> io::Result<()> {
        for block in blocks {
            if let Block::ToolResult { tool_use_id, content, is_error } = block
                && let Some(index) = self.calls.iter().position(|(call, _)| call.id.as_str() == tool_use_id)
            {
                let (call, at_ms) = self.calls.remove(index);
                self.end_call(&call, at_ms, &ToolEnd::new(content, is_error, details), details)?;
            }
        }
        Ok(())
    }

    fn end_call(&mut self, call: &ToolCall, at_ms: Option<i64>, end: &ToolEnd, details: &Value) -> io::Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Job {
            description: String,
            prompt: String,
            subagent_type: Option<String>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Started {
            agent_id: Option<String>,
            is_async: bool,
        }
        if matches!(call.tool, Tool::Subagent) {
            let (Job { description, prompt, subagent_type: role }, Started { agent_id: agent, is_async }) =
                (read(&call.input), read(details));
            let (thread, name) = (
                thread_id_for(&format!("{} {}", self.thread, agent.as_deref().unwrap_or(call.id.as_str()))),
                subagent_name(&description, role.as_deref(), &prompt),
            );
            let turn = self.turns.open.as_ref().map(|turn| turn.id.clone()).unwrap_or_default();
            let spawn = Spawn { thread, turn, agent, prompt, name, role, at_ms };
            if (self.has_records)(&spawn) {
                let state = match end.status {
                    ItemStatus::Completed => AgentState::Completed(if is_async { String::new() } else { end.text() }),
                    _ => AgentState::Errored(end.text()),
                };
                let item = AgentCall { sender: self.thread.clone(), receiver: spawn.thread.clone(), state }
                    .spawned(call.id.clone(), &spawn.prompt);
                self.spawns.push(spawn);
                return self.turns.add(item);
            }
        }
        call.ended(end).map_or(Ok(()), |item| self.turns.add(item))
    }

    fn begin(&mut self, id: TurnId) -> io::Result<()> {
        self.end()?;
        self.cue = None;
        self.turns.begin(id)
    }

    fn end(&mut self) -> io::Result<()> {
        let unanswered = std::mem::take(&mut self.calls);
        for (call, at_ms) in &unanswered {
            self.end_call(call, *at_ms, &ToolEnd::saying(ItemStatus::Failed, ""), &Value::Null)?;
        }
        // The session holds those calls too.
        self.anchor
            .take()
            .filter(|_| !unanswered.is_empty())
            .map_or(Ok(()), |anchor| (self.turns.sink)(Entry::Anchor(anchor)))?;
        self.turns.end()
    }

    pub fn finish(mut self) -> io::Result<Vec<Spawn>> {
        self.end()?;
        Ok(self.spawns)
    }
}
