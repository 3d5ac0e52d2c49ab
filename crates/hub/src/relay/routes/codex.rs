//! To a plain Codex session, through the queue that all the processes of one Codex home share.
//!
//! The session looks at that queue every few seconds while it is idle, and when it is resumed.

use std::sync::Arc;

use serde::Deserialize;
use tieline_agents::{Agent, Context};
use tieline_config::Program;
use tieline_protocol::{Error, UserInput, methods::QueuedSubmission, parse_params};

use crate::{
    Result,
    hub::Hub,
    relay::{
        envelope,
        letter::{Letter, Party, Stage},
    },
    thread::field,
};

pub async fn hand_over(hub: &Hub, context: &Arc<Context>, letter: &Letter) -> Stage {
    if let Err(missing) = context.environment.program(Program::Codex) {
        return Stage::Failed(missing);
    }
    let input = [UserInput::text(envelope::text(letter))];
    let message = field("threadId", &letter.to.id).with("clientUserMessageId", letter.client_id()).with("input", input);
    match hub.agents.codex.call(context, "thread/queue/add", message).await {
        Ok(_) => Stage::Accepted,
        // The error is ours and not Codex's, which may have stored the message before it went.
        Err(error) if error.code == Error::FAILED => Stage::Attempted,
        Err(refusal) if refusal.message.contains("no rollout found") => Stage::Failed(
            "Codex queues nothing for a session before its first prompt; give it one, or use `--via tmux`".to_owned(),
        ),
        Err(refusal) => Stage::Failed(format!("Codex refused it: {}", refusal.message)),
    }
}

pub async fn queue(hub: &Hub, context: &Arc<Context>, party: &Party) -> Result<Vec<QueuedSubmission>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        data: Vec<QueuedSubmission>,
        next_cursor: Option<String>,
    }
    let (mut queue, mut cursor) = (Vec::new(), None);
    loop {
        let params = field("threadId", &party.id).with("cursor", cursor);
        let page: Page = parse_params(&hub.agents.codex.call(context, "thread/queue/list", params).await?)?;
        queue.extend(page.data);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(queue);
        }
    }
}

pub async fn is_queued(hub: &Hub, context: &Arc<Context>, letter: &Letter) -> bool {
    let queue = queue(hub, context, &letter.to).await.unwrap_or_default();
    queue.iter().any(|entry| entry.client_user_message_id == letter.client_id())
}
