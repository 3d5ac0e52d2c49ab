//! The items through which a thread shows its subagents.

use serde::Serialize;
use serde_json::{json, value::to_raw_value};
use tieline_protocol::{Item, ItemId, ItemStatus, ThreadId, one_line};

const MAX_NAME_CHARS: usize = 120;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "status", content = "message", rename_all = "camelCase")]
pub enum AgentState {
    Running,
    Completed(String),
    Interrupted(String),
    Errored(String),
}

/// One thread's dealings with one of its subagents.
#[derive(Clone, Debug)]
pub struct AgentCall {
    pub sender: ThreadId,
    pub receiver: ThreadId,
    pub state: AgentState,
}

impl AgentCall {
    pub fn spawned(&self, id: ItemId, prompt: &str) -> Item {
        self.item(id, "spawnAgent", ItemStatus::Completed, Some(prompt))
    }

    pub fn messaged(&self, id: ItemId, prompt: &str) -> Item {
        self.item(id, "sendInput", ItemStatus::Completed, Some(prompt))
    }

    pub fn waited(&self, id: ItemId, status: ItemStatus) -> Item {
        self.item(id, "wait", status, None)
    }

    fn item(&self, id: ItemId, tool: &str, status: ItemStatus, prompt: Option<&str>) -> Item {
        let item = json!({
            "type": "collabAgentToolCall", "id": id, "tool": tool, "status": status, "prompt": prompt,
            "senderThreadId": self.sender, "receiverThreadIds": [self.receiver],
            "agentsStates": {self.receiver.as_str(): self.state}, "model": null, "reasoningEffort": null,
        });
        to_raw_value(&item).and_then(Item::from_json).expect("it has an id and a type")
    }
}

/// The name of a subagent's thread: one line, with no terminal escapes.
pub fn subagent_name(description: &str, kind: Option<&str>, prompt: &str) -> String {
    let plain = |text: &str| {
        let mut pieces = text.split("\x1b[");
        let first = pieces.next().into_iter();
        let rest = pieces.map(|piece| piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest));
        one_line(&first.chain(rest).collect::<String>(), MAX_NAME_CHARS)
    };
    let first_line = prompt.trim_start().lines().next().unwrap_or_default();
    Some(plain(description))
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| plain(&format!("{}: {first_line}", kind.unwrap_or("Agent"))))
}
