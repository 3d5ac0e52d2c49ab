//! A short hidden turn with a schema and no tools, on a cheap model of a thread's own vendor and account.

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use tieline_agents::Context;
use tieline_protocol::{Error, Fields, Item, ItemBody, Settings, Thread, Turn, TurnStatus, UserInput};

use crate::{
    Result,
    hub::Hub,
    local::{Heard, LocalClient},
    thread::field,
};

pub const SOURCE: &str = "tieline_side_turn";
const LIMIT: Duration = Duration::from_secs(180);

/// `settings` are those of the thread that the answer is for.
pub async fn run<T: DeserializeOwned>(
    hub: &Arc<Hub>,
    context: Arc<Context>,
    settings: &Settings,
    prompt: &str,
    schema: serde_json::Value,
) -> Result<T> {
    let mut client = LocalClient::new(hub, context);
    let start =
        field("model", &settings.model).with("cwd", &settings.cwd).with("ephemeral", true).with("threadSource", SOURCE);
    let started =
        client.call("thread/start", start.with("sandbox", "read-only").with("approvalPolicy", "never")).await?;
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
