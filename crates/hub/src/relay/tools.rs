//! The relay as tools for a model. They are how a sandboxed session takes part.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tieline_protocol::{
    Fields,
    methods::{Delivery, MessageSendParams, Receipt, ToolCallResponse, Want},
    now_ms,
};
use tieline_transcripts::as_data;

use super::{Sender, receipt, send};
use crate::{
    Result,
    client::Client,
    hub::Hub,
    jobs::{Caller, schema, tools::respond},
    thread::field,
};

pub const NAMES: [&str; 3] = ["peers", "send", "receipt"];
/// Codex gives a tool a minute.
const MAX_WAIT_SECONDS: f64 = 45.0;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Send {
    /// An address, a name or an agent from `peers`, or the `from` of a message
    to: String,
    /// For anything long, write a file and send its path
    text: String,
    /// What you want back. Default: none
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["none", "ack", "reply"]))]
    want: Want,
    /// The id of the message that this answers
    reply_to: Option<String>,
    /// Put it into the running turn, and do not wait for that to end
    steer: Option<bool>,
    /// A key of your own, which makes a repeat of this call harmless
    id: Option<String>,
    /// Wait up to this long, at most 45, for the delivery or for the answer that you want
    wait_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Read {
    /// The message's id
    id: String,
    /// Wait up to this long, at most 45, for the delivery or for the answer that you wanted
    wait_seconds: Option<f64>,
}

pub fn definitions() -> [Value; 3] {
    let reads = json!({"readOnlyHint": true, "openWorldHint": false});
    [
        json!({
            "name": "peers",
            "description": "List the live Claude Code and Codex sessions on this machine, which `send` can reach.",
            "inputSchema": {"type": "object", "properties": {}},
            "annotations": reads,
        }),
        json!({
            "name": "send",
            "description": "Send a message to another live session, or answer one that begins `[relay/1`. An idle \
                session wakes up, and a busy one gets it after its turn. For new work that stands alone, use `run`.",
            "inputSchema": schema::<Send>(),
            "annotations": {"readOnlyHint": false, "destructiveHint": false, "openWorldHint": true},
        }),
        json!({
            "name": "receipt",
            "description": "Learn whether a message is queued, delivered, answered or failed, and get its answer. \
                Never send a message again because it is still queued or unknown.",
            "inputSchema": schema::<Read>(),
            "annotations": reads,
        }),
    ]
}

pub async fn call(
    hub: &Arc<Hub>,
    caller: Caller,
    connection: &Client,
    name: &str,
    arguments: &Fields,
) -> Result<ToolCallResponse> {
    let sender = Sender::find(hub, caller, connection).await?;
    let until =
        |seconds: Option<f64>| seconds.map(|seconds| now_ms() + (seconds.clamp(0.0, MAX_WAIT_SECONDS) * 1000.0) as i64);
    let receipt = match name {
        "send" => {
            let Send { to, text, want, reply_to, steer, id, wait_seconds } = arguments.parse()?;
            let (steer, until_ms) = (steer == Some(true), until(wait_seconds));
            send::send(
                hub,
                &sender,
                MessageSendParams { to, text, want, steer, tmux: false, agents_hop: None, reply_to, id, until_ms },
            )
            .await?
        }
        "receipt" => {
            let Read { id, wait_seconds } = arguments.parse()?;
            receipt::wait(hub, &sender, &id, until(wait_seconds)).await?
        }
        _ => return Ok(respond(&field("peers", super::list(hub, &sender).await?.peers), None, false)),
    };
    let next = receipt.held.as_ref().map(|_| "Only the user can allow it. Tell them so, with that command.");
    let answer = receipt.answer.as_ref().map(|answer| as_data(&format!("{}, another agent", receipt.to), answer));
    let has_failed = receipt.state == Delivery::Failed;
    Ok(respond(&Receipt { answer, held: None, ..receipt }, next, has_failed))
}
