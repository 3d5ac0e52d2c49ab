//! A reply as OpenAI's Responses API sends it.

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{
    Request,
    reply::{Content, Ending, Message},
    sse::{Events, PIECE},
};

/// One output item: as it is announced, its text, the event for a delta of that, and as it is completed.
struct Item {
    added: Value,
    text: String,
    delta: Value,
    done: Value,
}

pub(super) fn render(message: &Message, request: &Request) -> Response {
    let mut response = json!({
        "id": request.id("resp", 0), "object": "response", "model": request.model(), "status": "in_progress",
    });
    let mut output = Vec::new();
    let mut events = Events::default();
    events.push(json!({"type": "response.created", "response": response}));
    events.wait(message.gate.as_ref());
    for (index, block) in message.blocks.iter().enumerate() {
        let Item { added, text, mut delta, done } = item(&block.content, request, index);
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
        if let Content::Thinking(_) = block.content {
            events.push(json!({
                "type": "response.reasoning_summary_part.added", "item_id": added["id"], "output_index": index,
                "summary_index": 0, "part": {"type": "summary_text", "text": ""},
            }));
        }
        (delta["item_id"], delta["output_index"]) = (added["id"].clone(), index.into());
        events.deltas(block, &text, delta);
        if !message.breaks_in(index) {
            events.push(json!({"type": "response.output_item.done", "output_index": index, "item": done}));
            output.push(done);
        }
    }
    let status = match &message.ending {
        Ending::Cut => return events.into_response(),
        Ending::Complete => "completed",
        Ending::Incomplete => {
            response["incomplete_details"] = json!({"reason": "max_output_tokens"});
            "incomplete"
        }
        Ending::Failed { code, message } => {
            response["error"] = json!({"code": code, "message": message});
            "failed"
        }
    };
    response["status"] = status.into();
    response["output"] = output.into();
    response["usage"] = json!({
        "input_tokens": message.input_tokens, "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": message.output_tokens, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": message.input_tokens + message.output_tokens,
    });
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events.into_response()
}

fn item(content: &Content, request: &Request, index: usize) -> Item {
    match content {
        Content::Text(pieces) => {
            let text = pieces.concat();
            let with = |content| json!({"type": "message", "id": request.id("msg", index), "role": "assistant", "content": content});
            Item {
                added: with(json!([])),
                delta: json!({"type": "response.output_text.delta", "content_index": 0, "delta": PIECE}),
                done: with(json!([{"type": "output_text", "text": text, "annotations": []}])),
                text,
            }
        }
        Content::Thinking(text) => {
            let with = |summary| json!({"type": "reasoning", "id": request.id("rs", index), "summary": summary});
            Item {
                added: with(json!([])),
                delta: json!({"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": PIECE}),
                done: with(json!([{"type": "summary_text", "text": text}])),
                text: text.clone(),
            }
        }
        Content::Tool { codex, .. } => {
            let text = codex.input.to_string();
            let with = |arguments: &str| {
                json!({
                    "type": "function_call", "id": request.id("fc", index), "call_id": request.id("call", index),
                    "namespace": codex.namespace, "name": codex.name, "arguments": arguments,
                })
            };
            Item {
                added: with(""),
                delta: json!({"type": "response.function_call_arguments.delta", "delta": PIECE}),
                done: with(&text),
                text,
            }
        }
    }
}
