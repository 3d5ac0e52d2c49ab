//! A short hidden turn with a schema and no tools, on a cheap model of a thread's own vendor and account.

use std::{path::Path, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tieline_agents::Context;
use tieline_protocol::{Error, Fields, Item, ItemBody, Thread, Turn, TurnStatus, UserInput};

use crate::{
    Result,
    hub::Hub,
    local::{Heard, LocalClient},
    thread::field,
};

pub const SOURCE: &str = "tieline_side_turn";
const LIMIT: Duration = Duration::from_secs(180);

/// A schema whose fields are all required, as OpenAI's strict mode wants.
pub fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let names = Vec::from_iter(fields.iter().map(|(name, _)| *name));
    let properties = Map::from_iter(fields.map(|(name, schema)| (name.to_owned(), schema)));
    json!({"type": "object", "properties": properties, "required": names, "additionalProperties": false})
}

pub fn string() -> Value {
    json!({"type": "string"})
}

pub fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

/// The parameters of `thread/start` for a thread that no client sees, and that can change nothing.
pub fn hidden_thread(model: Option<&str>, cwd: &Path) -> Fields {
    let start = field("model", model).with("cwd", cwd).with("ephemeral", true).with("threadSource", SOURCE);
    start.with("sandbox", "read-only").with("approvalPolicy", "never")
}

/// `model` and `cwd` are those of the thread that the answer is for. With no model, it is a new thread's.
pub async fn run<T: DeserializeOwned>(
    hub: &Arc<Hub>,
    context: Arc<Context>,
    model: Option<&str>,
    cwd: &Path,
    prompt: &str,
    schema: Value,
) -> Result<T> {
    let mut client = LocalClient::new(hub, context);
    let started = client.call("thread/start", hidden_thread(model, cwd)).await?;
    let thread = Fields::split(&started).get::<Thread>("thread").unwrap_or_default().id;
    client
        .call(
            "turn/start",
            field("threadId", thread).with("input", [UserInput::text(prompt)]).with("outputSchema", schema),
        )
        .await?;

    let answer = async {
        let mut answer = String::new();
        while let Some(Heard { method, params, .. }) = client.next().await {
            if let Some(ItemBody::AgentMessage { text, .. }) = params.get::<Item>("item").map(|item| item.body()) {
                answer = text;
            }
            match params.get::<Turn>("turn").filter(|_| method == "turn/completed") {
                Some(Turn { status: TurnStatus::Completed, .. }) => return Ok(answer),
                Some(Turn { error: Some(error), .. }) => return Err(Error::failed(error.message)),
                Some(_) => break,
                None => {}
            }
        }
        Err(Error::failed("the side turn was interrupted; try again"))
    };
    let answer = tokio::time::timeout(LIMIT, answer)
        .await
        .map_err(|_| Error::failed("the model took too long; try again"))??;
    serde_json::from_str(&answer)
        .map_err(|cause| Error::failed(format_args!("the model's answer does not fit its schema: {cause}")))
}
