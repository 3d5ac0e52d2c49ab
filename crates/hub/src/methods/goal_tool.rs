//! The tool by which a model ends its thread's goal. Starting or resuming one is the user's to do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tieline_protocol::{Error, Fields, ThreadId, methods::ToolCallResponse};

use crate::{Result, client::Client, hub::Hub, local::LocalClient, thread::GOAL_TOOL};

#[derive(Serialize, Deserialize)]
pub struct Arguments {
    status: Ending,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Ending {
    Complete,
    Blocked,
}

pub fn definition() -> Value {
    json!({
        "name": GOAL_TOOL,
        "description": "End the goal that the user set for this conversation. Use it only when you have been told of one.",
        "inputSchema": {"type": "object", "required": ["status"], "properties": {
            "status": {"type": "string", "enum": ["complete", "blocked"], "description": "`blocked`: only the user can help"},
        }},
        "annotations": {"destructiveHint": false, "openWorldHint": false},
    })
}

pub async fn call(
    hub: &Arc<Hub>,
    client: &Client,
    caller: Option<ThreadId>,
    arguments: Arguments,
) -> Result<ToolCallResponse> {
    let caller = caller.ok_or_else(|| Error::invalid("only a thread that tieline runs has a goal"))?;
    LocalClient::new(hub, client.context.clone())
        .call("thread/goal/set", Fields::of(&arguments).with("threadId", caller))
        .await?;
    Ok(ToolCallResponse::text("The goal has ended. Tell the user where it stands."))
}
