//! The records of a new rollout.

use std::path::PathBuf;

use serde_json::{Value, json};
use tieline_protocol::{CODEX_VERSION, TurnId};

use crate::{NewSession, vendor::Said};

/// Codex's own are of version 7.
fn turn_id() -> TurnId {
    uuid::Builder::from_custom_bytes(uuid::Uuid::now_v7().into_bytes()).into_uuid().to_string().into()
}

/// The file's place in Codex's home, its records, and the last anchor.
/// The model gets the response items, and Codex shows the events, so a message is written as both.
pub(crate) fn compose(new: &NewSession, messages: &[Said]) -> (PathBuf, Vec<Value>, String) {
    let session = &new.session;
    let timestamp = format!("{:.3}", new.now);
    let record = |kind: &str, payload: Value| json!({"timestamp": timestamp, "type": kind, "payload": payload});
    let event = |kind: &str, name: &str, value: &str| record("event_msg", json!({"type": kind, name: value}));
    let meta = json!({
        "id": session, "timestamp": timestamp, "cwd": new.cwd, "originator": "tieline", "cli_version": CODEX_VERSION,
        "source": "cli", "model_provider": new.codex_provider,
    });
    let (mut turn, mut has_prompt) = (turn_id(), false);
    let mut records = vec![record("session_meta", meta), event("task_started", "turn_id", turn.as_str())];
    for said in messages {
        let (role, part, shown_as, text) = match said {
            Said::User(text) => ("user", "input_text", Some("user_message"), text),
            Said::Assistant(text) => ("assistant", "output_text", Some("agent_message"), text),
            Said::Aside(text) => ("user", "input_text", None, text),
        };
        if matches!(said, Said::User(_)) && std::mem::replace(&mut has_prompt, true) {
            records.push(event("task_complete", "turn_id", turn.as_str()));
            turn = turn_id();
            records.push(event("task_started", "turn_id", turn.as_str()));
        }
        records.push(record(
            "response_item",
            json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]}),
        ));
        records.extend(shown_as.map(|kind| event(kind, "message", text)));
    }
    records.push(event("task_complete", "turn_id", turn.as_str()));
    let place = format!("sessions/{}-{session}.jsonl", new.now.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"));
    (place.into(), records, turn.to_string())
}
