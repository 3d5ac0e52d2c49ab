//! A rollout's records as turns.
//!
//! A paginated rollout records each item as Codex showed it. An older one has what the model was sent and said
//! (response items) and some events, and the oldest have no events, so their prompts must be told from context.

use std::{collections::HashSet, io, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::{Item, ItemBody, ItemId, SessionId, Thread, ThreadId, TurnError, TurnId, TurnStatus, UserInput};

use super::{
    AGENT, Record,
    calls::Call,
    items::{self, Part, Shown},
};
use crate::{
    Entry, Sink,
    entry::{Turns, time_ms, user_message},
};

/// How the messages start that Codex sends in the user's name.
const CONTEXT: [&str; 7] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<user_shell_command>",
    "<turn_aborted>",
    "<skill>",
    "<past-",
];

pub(super) struct Conversation<'a> {
    turns: Turns<'a>,
    thread: ThreadId,
    cwd: PathBuf,
    is_paginated: bool,
    /// Turns have events that open them. Without those, each prompt opens one.
    has_turn_events: bool,
    has_prompt_events: bool,
    /// A response item that is the prompt, unless an event says what is.
    likely_prompt: Option<Vec<UserInput>>,
    calls: Vec<Call>,
    /// The summary of the compaction that is about to be shown.
    summary: Option<String>,
    /// Numbers the turns and items that have no id, alike in each reading.
    count: usize,
    live: Vec<TurnId>,
    dead: HashSet<TurnId>,
}

/// The fields of all the payloads that matter here.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Payload {
    pub r#type: String,
    pub id: Option<String>,
    turn_id: Option<TurnId>,
    model: Option<String>,
    cwd: Option<PathBuf>,
    pub item: Option<Shown>,
    error: Option<Failure>,
    num_turns: usize,
    message: Option<String>,
    images: Option<Vec<String>>,
    local_images: Option<Vec<PathBuf>>,
    pub role: String,
    phase: Option<String>,
    pub content: Option<Vec<Part>>,
    pub call_id: Option<String>,
    pub name: String,
    pub namespace: Option<String>,
    #[serde(alias = "input")]
    pub arguments: String,
    pub action: Value,
    pub output: Value,
    pub changes: Value,
    pub success: Option<bool>,
    summary: Value,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

impl<'a> Conversation<'a> {
    pub fn new(sink: Sink<'a>, thread: &Thread, session: Option<SessionId>, is_paginated: bool) -> Self {
        Self {
            turns: Turns::new(sink, AGENT.into(), session),
            thread: thread.id.clone(),
            cwd: thread.cwd.clone(),
            is_paginated,
            has_turn_events: false,
            has_prompt_events: false,
            likely_prompt: None,
            calls: Vec::new(),
            summary: None,
            count: 0,
            live: Vec::new(),
            dead: HashSet::new(),
        }
    }

    /// Returns whether the record could be read.
    pub fn take(&mut self, record: &Record<'_>, payload: &[u8]) -> io::Result<bool> {
        let matters = match record.r#type {
            "event_msg" | "turn_context" | "compacted" => true,
            kind => kind == "response_item" && !self.is_paginated,
        };
        if !matters {
            return Ok(true);
        }
        let Ok(payload) = serde_json::from_slice::<Payload>(payload) else { return Ok(!is_needed(payload)) };
        self.turns.now_ms = record.timestamp.and_then(time_ms).or(self.turns.now_ms);
        match record.r#type {
            "turn_context" => {
                self.turns.facts.model = payload.model.unwrap_or_default();
                self.cwd = payload.cwd.unwrap_or(std::mem::take(&mut self.cwd));
            }
            "compacted" if self.is_paginated => self.summary = payload.message,
            "compacted" => self.add(|id| Item::compaction(id, payload.message.as_deref()))?,
            "event_msg" => self.take_event(payload)?,
            _ => self.take_response(payload)?,
        }
        Ok(true)
    }

    fn take_event(&mut self, event: Payload) -> io::Result<()> {
        match &*event.r#type {
            "task_started" | "turn_started" if event.turn_id.is_some() => {
                self.has_turn_events = true;
                self.begin(event.turn_id)?;
            }
            "task_complete" | "turn_complete" => {
                self.show_likely_prompt()?;
                self.turns.set_status(if event.error.is_some() { TurnStatus::Failed } else { TurnStatus::Completed });
                let error = event.error.map(|failure| TurnError::other(failure.message));
                self.turns.open.iter_mut().for_each(|turn| turn.error.clone_from(&error));
            }
            "turn_aborted" => self.turns.set_status(TurnStatus::Interrupted),
            "thread_rolled_back" => {
                self.end()?;
                self.dead.extend(self.live.drain(self.live.len().saturating_sub(event.num_turns)..));
            }
            "item_completed" if self.is_paginated => {
                if let Some(shown) = event.item {
                    self.turns.add(shown.into_item(&self.cwd, &mut self.summary))?;
                }
            }
            "user_message" => {
                (self.has_prompt_events, self.likely_prompt) = (true, None);
                let text = event.message.filter(|text| !text.is_empty()).map(UserInput::text);
                let images = event.images.into_iter().flatten().map(|url| UserInput::Image { url: Some(url) });
                let files = event.local_images.into_iter().flatten().map(|path| UserInput::LocalImage { path });
                self.prompt(text.into_iter().chain(images).chain(files).collect())?;
            }
            "patch_apply_end" => {
                self.calls.retain(|call| Some(&call.id) != event.call_id.as_ref());
                let status = items::status_of(event.success != Some(false));
                self.add(|id| {
                    Item::new(event.call_id.map_or(id, ItemId::from), &items::file_change(&event.changes, status))
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    fn take_response(&mut self, item: Payload) -> io::Result<()> {
        match (&*item.r#type, &*item.role) {
            ("message", "user") => {
                let parts = item.content.into_iter().flatten().filter_map(Part::into_input);
                let is_context = |text: &str| CONTEXT.iter().any(|start| text.trim_start().starts_with(start));
                let input = Vec::from_iter(
                    parts.filter(|part| !matches!(part, UserInput::Text { text, .. } if is_context(text))),
                );
                if !self.has_prompt_events && !input.is_empty() {
                    self.show_likely_prompt()?;
                    self.likely_prompt = Some(input);
                }
            }
            ("message", "assistant") => {
                let (text, phase) = (Part::text_of(item.content.unwrap_or_default()), item.phase);
                self.add(|id| Item::new(id, &ItemBody::AgentMessage { text, phase }))?;
                if !self.has_turn_events {
                    self.turns.set_status(TurnStatus::Completed);
                }
            }
            ("reasoning", _) => {
                let parts = Vec::<Part>::deserialize(item.summary).unwrap_or_default();
                let summary = Vec::from_iter(parts.into_iter().filter_map(|part| part.text));
                if !summary.is_empty() {
                    self.add(|id| Item::new(id, &ItemBody::Reasoning { summary, content: Vec::new() }))?;
                }
            }
            ("web_search_call", _) => {
                let query = item.action.get("query").and_then(Value::as_str).unwrap_or_default().to_owned();
                self.add(|id| Item::new(id, &ItemBody::WebSearch { query, action: None }))?;
            }
            ("function_call" | "custom_tool_call" | "local_shell_call", _) => self.calls.push(Call::new(item)),
            ("function_call_output" | "custom_tool_call_output", _) => {
                if let Some(index) = self.calls.iter().position(|call| Some(&call.id) == item.call_id.as_ref()) {
                    let done = self.calls.remove(index).into_item(&self.cwd, Some(item.output));
                    self.add(|_| done)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn next_id(&mut self) -> String {
        self.count += 1;
        format!("{}-{}", self.thread, self.count)
    }

    fn show_likely_prompt(&mut self) -> io::Result<()> {
        self.likely_prompt.take().map_or(Ok(()), |input| self.prompt(input))
    }

    fn prompt(&mut self, input: Vec<UserInput>) -> io::Result<()> {
        if !self.has_turn_events {
            self.begin(None)?;
        }
        self.add(|id| user_message(id, input))
    }

    fn add(&mut self, item: impl FnOnce(ItemId) -> Item) -> io::Result<()> {
        self.show_likely_prompt()?;
        if self.turns.open.is_none() {
            self.begin(None)?;
        }
        let id = self.next_id().into();
        self.turns.add(item(id))
    }

    fn begin(&mut self, id: Option<TurnId>) -> io::Result<()> {
        self.end()?;
        let id = id.unwrap_or_else(|| self.next_id().into());
        self.live.push(id.clone());
        self.turns.begin(id)
    }

    fn end(&mut self) -> io::Result<()> {
        for call in std::mem::take(&mut self.calls) {
            self.turns.add(call.into_item(&self.cwd, None))?;
        }
        let anchor = self.turns.open.as_ref().filter(|_| self.has_turn_events).map(|turn| turn.id.to_string());
        self.turns.end()?;
        anchor.map_or(Ok(()), |anchor| (self.turns.sink)(Entry::Anchor(anchor)))
    }

    /// Returns the turns that were rolled back.
    pub fn finish(mut self) -> io::Result<HashSet<TurnId>> {
        self.show_likely_prompt()?;
        self.end()?;
        if !self.has_turn_events {
            // Codex can go on only from the end of such a rollout, which the empty anchor names.
            (self.turns.sink)(Entry::Anchor(String::new()))?;
        }
        Ok(self.dead)
    }
}

/// Whether a payload is of a type that the conversation is made from. Others use the same field names in other ways.
fn is_needed(payload: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Typed<'a> {
        r#type: &'a str,
    }
    let needed = ["item_completed", "user_message", "message", "function_call", "custom_tool_call"];
    serde_json::from_slice(payload).is_ok_and(|typed: Typed<'_>| needed.contains(&typed.r#type))
}
