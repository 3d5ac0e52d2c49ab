use serde::Deserialize;
use serde_json::Value;

use super::text_at;

/// The status of a turn or an item.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    InProgress,
    Completed,
    Interrupted,
    Failed,
    Declined,
}

/// What a turn came to, as a client watched it or read it from history.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub id: String,
    pub status: Status,
    /// The message of the turn's error.
    pub error: Option<String>,
    /// The completed items, in order.
    pub items: Vec<Value>,
    /// The turn object as the server sent it.
    pub turn: Value,
    /// Every notification and request about the turn. History has none.
    pub messages: Vec<Value>,
}

impl Outcome {
    pub(super) fn stored(turn: Value) -> Self {
        Self {
            id: text_at(&turn, "/id"),
            status: status_of(&turn),
            error: turn["error"]["message"].as_str().map(str::to_owned),
            items: turn["items"].as_array().cloned().unwrap_or_default(),
            turn,
            messages: Vec::new(),
        }
    }

    pub(super) fn live(turn: Value, messages: Vec<Value>) -> Self {
        let mut outcome = Self { messages, ..Self::stored(turn) };
        outcome.items = outcome.seen("item/completed").iter().map(|params| params["item"].clone()).collect();
        outcome
    }

    /// The text of the last agent message, or nothing.
    pub fn answer(&self) -> &str {
        self.items_of("agentMessage").last().and_then(|item| item["text"].as_str()).unwrap_or_default()
    }

    /// The text of each user message: the prompt, then what was steered in.
    pub fn prompts(&self) -> Vec<String> {
        let parts = self.items_of("userMessage").into_iter().filter_map(|item| item["content"].as_array());
        parts.map(|parts| parts.iter().filter_map(|part| part["text"].as_str()).collect()).collect()
    }

    pub fn item_types(&self) -> Vec<&str> {
        self.items.iter().filter_map(|item| item["type"].as_str()).collect()
    }

    pub fn items_of(&self, kind: &str) -> Vec<&Value> {
        self.items.iter().filter(|item| item["type"] == kind).collect()
    }

    /// The one item of this type.
    pub fn item(&self, kind: &str) -> &Value {
        match self.items_of(kind)[..] {
            [item] => item,
            _ => panic!("expected one {kind} among {:?}", self.item_types()),
        }
    }

    pub fn statuses_of(&self, kind: &str) -> Vec<Status> {
        self.items_of(kind).into_iter().map(status_of).collect()
    }

    pub fn command_statuses(&self) -> Vec<Status> {
        self.statuses_of("commandExecution")
    }

    /// The `params` of each of the turn's `method` notifications or requests.
    pub fn seen(&self, method: &str) -> Vec<&Value> {
        self.messages.iter().filter(|message| message["method"] == method).map(|message| &message["params"]).collect()
    }

    /// The deltas of one method, joined.
    pub fn deltas(&self, method: &str) -> String {
        self.seen(method).into_iter().filter_map(|params| params["delta"].as_str()).collect()
    }

    /// The deltas of the agent's messages, joined.
    pub fn streamed(&self) -> String {
        self.deltas("item/agentMessage/delta")
    }
}

fn status_of(value: &Value) -> Status {
    Status::deserialize(&value["status"]).unwrap_or_else(|_| panic!("no status in {value}"))
}
