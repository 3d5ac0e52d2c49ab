//! A thread's notifications as ACP's session updates. It does no I/O.

use std::collections::{HashMap, HashSet};

use agent_client_protocol::v1::schema::{self as acp, ContentChunk, SessionUpdate, ToolCallUpdateFields};
use serde::Deserialize;
use serde_json::value::RawValue;
use tieline_protocol::{Delta, Item, ItemBody, ItemId, Stream, TokenUsage, Turn, TurnError, TurnId, TurnStatus};

use super::{input, tool_calls};

/// An update replaces all of a call's output, so while it runs only this much of the end is sent.
const LIVE_OUTPUT_BYTES: usize = 2000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemNotice {
    pub turn_id: TurnId,
    pub item: Item,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fact {
    plan: Option<Vec<Step>>,
    token_usage: Option<TokenUsage>,
    thread_name: Option<String>,
    message: Option<String>,
    error: Option<TurnError>,
    #[serde(default)]
    will_retry: bool,
}

#[derive(Deserialize)]
struct Step {
    step: String,
    status: String,
}

/// How much of an item's text has been shown.
struct Streamed {
    stream: Stream,
    bytes: usize,
}

struct OpenCall {
    call: acp::ToolCall,
    output: String,
}

#[derive(Default)]
pub struct Translator {
    streamed: HashMap<ItemId, Streamed>,
    open_calls: HashMap<acp::ToolCallId, OpenCall>,
    /// The turn's calls that have ended, and its prompts. Catching up on the turn passes over them.
    settled: HashSet<ItemId>,
}

impl Translator {
    pub fn open_call(&self, id: &acp::ToolCallId) -> Option<&acp::ToolCall> {
        self.open_calls.get(id).map(|open| &open.call)
    }

    /// A stored turn. If it is still running, its notifications go on from here.
    pub fn replay(&mut self, turn: &Turn) -> Vec<SessionUpdate> {
        let mut updates = Vec::from_iter(turn.items.iter().flat_map(|item| self.item(&turn.id, item, true)));
        if turn.status != TurnStatus::InProgress {
            updates.extend(self.end_turn());
            updates.extend(turn.error.iter().map(|error| quoted(&error.message)));
        }
        updates
    }

    pub fn is_settled(&self, item: &Item) -> bool {
        self.settled.contains(&item.id)
    }

    pub fn delta(&mut self, Delta { turn, item, stream, text }: Delta) -> Option<SessionUpdate> {
        if stream == Stream::Output {
            let id = tool_calls::id_of(&turn, &item);
            let output = &mut self.open_calls.get_mut(&id)?.output;
            output.push_str(&text);
            output.drain(..output.ceil_char_boundary(output.len().saturating_sub(LIVE_OUTPUT_BYTES)));
            return Some(update(id, ToolCallUpdateFields::new().content(vec![tool_calls::output(output)?])));
        }
        let streamed = self.streamed.entry(item.clone()).or_insert(Streamed { stream, bytes: 0 });
        streamed.bytes += text.len();
        let is_new_part = std::mem::replace(&mut streamed.stream, stream) != stream;
        Some(match stream {
            Stream::Message | Stream::Plan => SessionUpdate::AgentMessageChunk(chunk(&turn, &item, text)),
            _ if is_new_part => SessionUpdate::AgentThoughtChunk(chunk(&turn, &item, format!("\n\n{text}"))),
            _ => SessionUpdate::AgentThoughtChunk(chunk(&turn, &item, text)),
        })
    }

    pub fn item(&mut self, turn: &TurnId, item: &Item, is_over: bool) -> Vec<SessionUpdate> {
        if let Some(call) = tool_calls::tool_call(turn, item, is_over) {
            if call.status != acp::ToolCallStatus::InProgress {
                self.settled.insert(item.id.clone());
            }
            return vec![self.call(call)];
        }
        if !is_over {
            return Vec::new();
        }
        let shown = self.streamed.get(&item.id).map(|streamed| streamed.bytes);
        let (stream, text) = match item.body() {
            ItemBody::UserMessage { content, .. } => {
                self.settled.insert(item.id.clone());
                let chunks = content.iter().map(|part| chunk(turn, &item.id, input::block_of(part)));
                return chunks.map(SessionUpdate::UserMessageChunk).collect();
            }
            ItemBody::AgentMessage { text, .. } | ItemBody::Plan { text } => (Stream::Message, text),
            ItemBody::Reasoning { summary, content } if shown.is_none() => {
                (Stream::Summary(0), if summary.is_empty() { content } else { summary }.join("\n\n"))
            }
            _ => return Vec::new(),
        };
        let rest = text.get(shown.unwrap_or(0)..).filter(|rest| !rest.is_empty());
        let delta = rest.map(|rest| Delta { turn: turn.clone(), item: item.id.clone(), stream, text: rest.to_owned() });
        Vec::from_iter(delta.and_then(|delta| self.delta(delta)))
    }

    /// Closes the calls that the turn has left open.
    pub fn end_turn(&mut self) -> Vec<SessionUpdate> {
        self.streamed.clear();
        self.settled.clear();
        let failed = ToolCallUpdateFields::new().status(acp::ToolCallStatus::Failed);
        self.open_calls.drain().map(|(id, _)| update(id, failed.clone())).collect()
    }

    fn call(&mut self, call: acp::ToolCall) -> SessionUpdate {
        let is_known = self.open_calls.remove(&call.tool_call_id).is_some();
        if call.status == acp::ToolCallStatus::InProgress {
            self.open_calls.insert(call.tool_call_id.clone(), OpenCall { call: call.clone(), output: String::new() });
        }
        if is_known { SessionUpdate::ToolCallUpdate(call.into()) } else { SessionUpdate::ToolCall(call) }
    }
}

/// Any notification that is not about an item.
pub fn fact(shows_notices: bool, method: &str, params: &RawValue) -> Option<SessionUpdate> {
    let fact = || serde_json::from_str::<Fact>(params.get()).ok();
    Some(match method {
        "turn/plan/updated" => SessionUpdate::Plan(acp::Plan::new(fact()?.plan?.into_iter().map(entry).collect())),
        "thread/tokenUsage/updated" => {
            let usage = fact()?.token_usage?;
            SessionUpdate::UsageUpdate(acp::UsageUpdate::new(usage.last.total_tokens, usage.model_context_window?))
        }
        "thread/name/updated" => {
            SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(fact()?.thread_name?))
        }
        // ACP cannot take back what it has shown.
        "thread/reverted" => {
            notice(shows_notices, "This thread was rewound elsewhere. Load it again to see what is left.")
        }
        "warning" => notice(shows_notices, &fact()?.message?),
        // The last error ends the turn, and is reported with that.
        "error" => notice(shows_notices, &fact().filter(|fact| fact.will_retry)?.error?.message),
        _ => return None,
    })
}

pub fn notice(shows_notices: bool, message: &str) -> SessionUpdate {
    match shows_notices {
        true => SessionUpdate::Notice(acp::Notice::new(acp::NoticeSeverity::Warning, message)),
        false => quoted(message),
    }
}

pub fn update(id: acp::ToolCallId, fields: ToolCallUpdateFields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields))
}

fn chunk(turn: &TurnId, item: &ItemId, content: impl Into<acp::ContentBlock>) -> ContentChunk {
    ContentChunk::new(content.into()).message_id(acp::MessageId::new(format!("{turn}/{item}")))
}

/// tieline's own words, set apart from the model's.
fn quoted(message: &str) -> SessionUpdate {
    SessionUpdate::AgentMessageChunk(ContentChunk::new(format!("\n\n> {}\n\n", message.replace('\n', "\n> ")).into()))
}

fn entry(Step { step, status }: Step) -> acp::PlanEntry {
    let status = match &*status {
        "inProgress" => acp::PlanEntryStatus::InProgress,
        "completed" => acp::PlanEntryStatus::Completed,
        _ => acp::PlanEntryStatus::Pending,
    };
    acp::PlanEntry::new(step, acp::PlanEntryPriority::Medium, status)
}
