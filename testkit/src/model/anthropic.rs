//! A reply as Anthropic's Messages API sends it.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Request,
    reply::{Content, Ending, Message},
    sse::{Events, PIECE},
};

const SIGNATURE: &str = "c2NyaXB0ZWQ=";

pub(super) fn render(message: &Message, request: &Request) -> Response {
    if request.body["stream"] == true { streamed(message, request).into_response() } else { whole(message, request) }
}

fn streamed(message: &Message, request: &Request) -> Events {
    let mut events = Events::default();
    events.push(json!({"type": "message_start", "message": envelope(message, request)}));
    events.wait(message.gate.as_ref());
    for (index, block) in message.blocks.iter().enumerate() {
        let (start, text, delta) = match &block.content {
            Content::Text(pieces) => {
                (json!({"type": "text", "text": ""}), pieces.concat(), json!({"type": "text_delta", "text": PIECE}))
            }
            Content::Thinking(text) => (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                text.clone(),
                json!({"type": "thinking_delta", "thinking": PIECE}),
            ),
            Content::Tool { claude, .. } => (
                json!({"type": "tool_use", "id": request.id("toolu", index), "name": claude.name, "input": {}}),
                spelled(&claude.input),
                json!({"type": "input_json_delta", "partial_json": PIECE}),
            ),
        };
        let delta_event = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.deltas(block, &text, delta_event(delta));
        if message.breaks_in(index) {
            break;
        }
        if let Content::Thinking(_) = block.content {
            events.push(delta_event(json!({"type": "signature_delta", "signature": SIGNATURE})));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    match &message.ending {
        Ending::Cut => {}
        Ending::Failed { code, message } => events.push(error(code, message)),
        Ending::Complete | Ending::Incomplete => {
            let delta = json!({"stop_reason": stop_reason(message), "stop_sequence": null});
            let usage = json!({"output_tokens": message.output_tokens});
            events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
            events.push(json!({"type": "message_stop"}));
        }
    }
    events
}

/// Claude names a file before it writes the rest of the call.
fn spelled(input: &Value) -> String {
    let Some(fields) = input.as_object() else { return input.to_string() };
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(name, _)| *name != "file_path");
    format!("{{{}}}", Vec::from_iter(fields.iter().map(|(name, value)| format!("{}:{value}", json!(name)))).join(","))
}

/// Claude Code asks without streaming for side questions, and after a stream broke.
fn whole(message: &Message, request: &Request) -> Response {
    match &message.ending {
        Ending::Cut => return StatusCode::BAD_GATEWAY.into_response(),
        Ending::Failed { code, message } => {
            return (StatusCode::BAD_REQUEST, Json(error(code, message))).into_response();
        }
        Ending::Complete | Ending::Incomplete => {}
    }
    let content = message.blocks.iter().enumerate().map(|(index, block)| match &block.content {
        Content::Text(pieces) => json!({"type": "text", "text": pieces.concat()}),
        Content::Thinking(text) => json!({"type": "thinking", "thinking": text, "signature": SIGNATURE}),
        Content::Tool { claude, .. } => {
            json!({"type": "tool_use", "id": request.id("toolu", index), "name": claude.name, "input": claude.input})
        }
    });
    let mut body = envelope(message, request);
    body["content"] = content.collect();
    body["stop_reason"] = stop_reason(message).into();
    body["usage"]["output_tokens"] = message.output_tokens.into();
    Json(body).into_response()
}

fn envelope(message: &Message, request: &Request) -> Value {
    json!({
        "id": request.id("msg", 0), "type": "message", "role": "assistant", "model": request.model(), "content": [],
        "stop_reason": null, "stop_sequence": null, "usage": {"input_tokens": message.input_tokens, "output_tokens": 1},
    })
}

fn stop_reason(message: &Message) -> &'static str {
    match message.ending {
        Ending::Incomplete => "max_tokens",
        _ if message.blocks.iter().any(|block| matches!(block.content, Content::Tool { .. })) => "tool_use",
        _ => "end_turn",
    }
}

fn error(code: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": code, "message": message}})
}
