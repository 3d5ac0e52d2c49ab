//! To a thread of ours, through its inbox.

use std::sync::Arc;

use tieline_agents::Context;
use tieline_protocol::{Error, TurnStatus, UserInput, methods::Delivery};
use tieline_store::{Arrival, Reader};

use super::{Finding, Readiness, Way, found};
use crate::{
    Result,
    hub::Hub,
    local::LocalClient,
    relay::{
        envelope,
        letter::{Letter, Party, Stage, Timing},
    },
    thread::field,
};

pub async fn prepare(hub: &Hub, letter: &mut Letter) -> Result<Readiness> {
    let thread = letter.to.thread();
    let last_turn =
        move |reader: Reader<'_>| reader.last_turn(&thread)?.map_or(Ok(0), |turn| reader.turn_position(&thread, &turn));
    match hub.store.read(last_turn).await {
        // On a repeat, the message may already be in an earlier turn.
        Ok(position) => letter.since = if letter.since == 0 { position.max(1) } else { letter.since },
        Err(tieline_store::Error::Invalid(_)) => return Ok(Readiness::Never("the thread was deleted".to_owned())),
        Err(error) => return Err(error.into()),
    }
    Ok(Readiness::Ready(Way::Inbox))
}

pub async fn hand_over(hub: &Arc<Hub>, context: &Arc<Context>, letter: &Letter) -> Stage {
    let thread = letter.to.thread();
    let client = LocalClient::new(hub, hub.threads.context(&thread).unwrap_or_else(|| context.clone()));
    let input = [UserInput::text(envelope::text(letter))];
    let message = field("threadId", &thread).with("clientUserMessageId", letter.client_id()).with("input", input);
    if letter.timing == Timing::Steer
        && let Ok(Some(turn)) = hub.store.read(move |reader| reader.last_turn(&thread)).await
    {
        match client.call("turn/steer", message.clone().with("expectedTurnId", turn)).await {
            Ok(_) => return Stage::Accepted,
            // No turn is running, or none that can be steered.
            Err(refusal) if refusal.code == Error::INVALID => {}
            Err(_) => return Stage::Attempted,
        }
    }
    match client.call("thread/queue/add", message).await {
        Ok(_) => Stage::Accepted,
        Err(refusal) if refusal.code == Error::INVALID => Stage::Failed(refusal.message.replace("threadId: ", "")),
        Err(_) => Stage::Attempted,
    }
}

pub async fn look_for(hub: &Hub, letter: &Letter) -> Result<Finding> {
    let (thread, id, since) = (letter.to.thread(), letter.client_id(), letter.since);
    let (was_working, was_steered) = (hub.threads.is_working(&thread), letter.timing == Timing::Steer);
    let was_cut_short = letter.stage == Stage::Attempted;
    let look = move |reader: Reader<'_>| {
        let Some(record) = reader.record(&thread)? else {
            return Ok(found(Delivery::Unknown, "the thread was deleted"));
        };
        let is_pending = reader.is_pending(&thread, &id)?;
        Ok(match (reader.arrival(&thread, &id, since)?, is_pending) {
            (Some(Arrival { was_given: true, .. }), _) => (Delivery::Delivered, None),
            (Some(Arrival { turn, .. }), _) => match turn.status {
                TurnStatus::Completed => (Delivery::Delivered, None),
                TurnStatus::Failed => {
                    let cause = turn.error.map(|error| error.message).unwrap_or_default();
                    found(
                        Delivery::Failed,
                        format!("its turn failed, though the thread keeps it for the next: {cause}"),
                    )
                }
                TurnStatus::Interrupted if is_pending != Some(true) => {
                    found(Delivery::Unknown, "its turn was interrupted before the model responded")
                }
                _ => found(Delivery::Queued, "its turn has begun, and the model has yet to respond"),
            },
            (None, Some(true)) if record.archived => found(Delivery::Queued, "the thread is archived"),
            (None, Some(true)) if record.state.inbox_paused => {
                found(Delivery::Queued, "the thread's queue is paused until a person starts a turn")
            }
            (None, Some(true)) => found(Delivery::Queued, "it is in the thread's queue"),
            (None, Some(false)) => found(Delivery::Unknown, "the thread no longer shows it, as after a rewind"),
            (None, None) if was_steered && was_working => found(Delivery::Queued, "it waits for the turn's next step"),
            (None, None) if was_steered => found(Delivery::Unknown, "the thread does not show it"),
            (None, None) if was_cut_short => {
                found(Delivery::Failed, "the hub could not queue it; send it again with the same id")
            }
            (None, None) => found(Delivery::Failed, "someone removed it from the thread's queue"),
        })
    };
    Ok(hub.store.read(look).await?)
}

pub async fn depth(hub: &Hub, party: &Party) -> Option<usize> {
    let thread = party.thread();
    let entries = hub.store.read(move |reader| reader.inbox(&thread)).await.ok()?;
    Some(entries.iter().filter(|entry| entry.stage == tieline_store::Stage::Waiting).count())
}
