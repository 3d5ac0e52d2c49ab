//! The lines of Claude Code's stream-json protocol, as far as tieline acts on them.
//!
//! The format drifts between versions, so a null reads as an absent field, and an absent field as its default.

mod control;
mod conversation;
mod system;

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

pub use self::{control::*, conversation::*, system::*};

pub enum Line<'a> {
    /// More text, thinking or tool input for the open block. Nearly every line is one, so these are read in place.
    Piece(Cow<'a, str>),
    Message(Box<Message>),
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow)]
            event: Inner<'a>,
            parent_tool_use_id: (),
        }
        #[derive(Deserialize)]
        struct Inner<'a> {
            #[serde(borrow)]
            delta: Piece<'a>,
        }
        if line.starts_with(br#"{"type":"stream_event""#)
            && let Ok(Envelope { event, parent_tool_use_id: () }) = serde_json::from_slice(line)
            && !event.delta.text.is_empty()
        {
            return Some(Self::Piece(event.delta.text));
        }
        Some(Self::Message(Box::new(Message::read(tieline_transcripts::parse_js_line(line)?))))
    }
}

fn drop_nulls(value: &mut Value) {
    const VERBATIM: [&str; 6] =
        ["arguments", "input", "tool_input", "structured_output", "requested_schema", "structuredContent"];
    match value {
        Value::Array(values) => values.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.iter_mut().filter(|(name, _)| !VERBATIM.contains(&name.as_str())).for_each(|(_, v)| drop_nulls(v));
        }
        _ => {}
    }
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    StreamEvent {
        event: StreamEvent,
        parent_tool_use_id: Option<String>,
    },
    Assistant(Said),
    User(Said),
    Result(Outcome),
    System(System),
    CommandLifecycle {
        command_uuid: String,
        state: String,
    },
    ControlRequest {
        request_id: String,
        request: Request,
    },
    ControlResponse {
        response: Response,
    },
    ControlCancelRequest {
        request_id: String,
    },
    ToolProgress {
        subagent_retry: Option<Retry>,
    },
    RateLimitEvent {
        rate_limit_info: RateLimit,
    },
    ConversationReset,
    #[serde(other)]
    Unknown,
}

impl Message {
    /// The call that a request is about.
    pub fn tool_use(&mut self) -> Option<&mut ToolUse> {
        match self {
            Self::ControlRequest { request: Request::HookCallback { input }, .. } => Some(input),
            Self::ControlRequest { request: Request::CanUseTool(permission), .. } => Some(&mut permission.call),
            _ => None,
        }
    }

    fn read(mut value: Value) -> Self {
        drop_nulls(&mut value);
        // However their fields have changed, a result must end its turn and a request must be answered.
        Self::deserialize(&value).unwrap_or_else(|_| match (value["type"].as_str(), value["request_id"].as_str()) {
            (Some("result"), _) => Self::Result(Outcome { is_error: value["is_error"] == true, ..Outcome::default() }),
            (Some("control_request"), Some(id)) => {
                Self::ControlRequest { request_id: id.to_owned(), request: Request::Unknown }
            }
            _ => Self::Unknown,
        })
    }
}

#[derive(Deserialize)]
struct Piece<'a> {
    #[serde(default, borrow, alias = "thinking", alias = "partial_json")]
    text: Cow<'a, str>,
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_line_with_half_a_character_is_still_read() {
        let line = br#"{"type":"result","result":"a\ud83d \\ud83d \ud83d\ude00"}"#;
        let Some(Line::Message(message)) = Line::parse(line) else { panic!("the line was dropped") };
        assert!(matches!(*message, Message::Result(outcome) if outcome.result == "a\u{fffd} \\ud83d 😀"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_result_reads_as_one_whatever_its_fields_hold(
            name in "result|errors|modelUsage|api_error_status|new",
            value in r#"null|7|-1\.5|\[null\]|\{"a":\[\]\}|"(é|\\\\|\\ud83d|\\ude00|\\u0041){0,5}""#,
        ) {
            let line = format!(r#"{{"type":"result","is_error":true,"{name}":{value}}}"#);
            let Some(Line::Message(message)) = Line::parse(line.as_bytes()) else { panic!("the line was dropped") };
            prop_assert!(matches!(*message, Message::Result(outcome) if outcome.is_error));
        }
    }
}
