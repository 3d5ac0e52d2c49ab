use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{ItemId, ThreadId, TurnId, to_json};

/// The part of an item that a delta extends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Message,
    Plan,
    /// One part of a reasoning item's summary.
    Summary(u16),
    /// One part of a reasoning item's raw content.
    Reasoning(u16),
    Output,
}

impl Stream {
    pub fn method(self) -> &'static str {
        match self {
            Self::Message => "item/agentMessage/delta",
            Self::Plan => "item/plan/delta",
            Self::Summary(_) => "item/reasoning/summaryTextDelta",
            Self::Reasoning(_) => "item/reasoning/textDelta",
            Self::Output => "item/commandExecution/outputDelta",
        }
    }
}

/// More text for an item.
#[derive(Clone, Debug, PartialEq)]
pub struct Delta {
    pub turn: TurnId,
    pub item: ItemId,
    pub stream: Stream,
    pub text: String,
}

impl Delta {
    /// Reads a delta notification. One with a field that we do not know is not read, so that it passes on whole.
    pub fn parse(method: &str, params: &RawValue) -> Option<(ThreadId, Self)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Params {
            thread_id: ThreadId,
            turn_id: TurnId,
            item_id: ItemId,
            delta: String,
            #[serde(default, alias = "contentIndex")]
            summary_index: u16,
        }
        let streams =
            |part| [Stream::Message, Stream::Plan, Stream::Summary(part), Stream::Reasoning(part), Stream::Output];
        let index = streams(0).iter().position(|stream| stream.method() == method)?;
        let params: Params = serde_json::from_str(params.get()).ok()?;
        let stream = streams(params.summary_index)[index];
        Some((params.thread_id, Self { turn: params.turn_id, item: params.item_id, stream, text: params.delta }))
    }

    /// Whether the two can travel as one.
    pub fn continues(&self, earlier: &Self) -> bool {
        (self.stream, &self.item, &self.turn) == (earlier.stream, &earlier.item, &earlier.turn)
    }

    /// The notification's line up to the opening quote of its text. Deltas with the same opening can be merged.
    pub fn opening(&self, thread: &ThreadId) -> String {
        let part = match self.stream {
            Stream::Summary(index) => format!(r#""summaryIndex":{index},"#),
            Stream::Reasoning(index) => format!(r#""contentIndex":{index},"#),
            Stream::Message | Stream::Plan | Stream::Output => String::new(),
        };
        let (method, thread, turn, item) =
            (self.stream.method(), to_json(thread), to_json(&self.turn), to_json(&self.item));
        format!(
            r#"{{"method":"{method}","params":{{"threadId":{thread},"turnId":{turn},"itemId":{item},{part}"delta":""#
        )
    }
}
