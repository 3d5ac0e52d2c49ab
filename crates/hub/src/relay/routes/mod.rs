//! The ways to a recipient, one file each. Each can hand a letter over, and say what has become of it.

mod claude;
mod codex;
mod inbox;
pub mod tmux;

use std::sync::Arc;

use tieline_agents::Context;
use tieline_protocol::methods::{Delivery, Route, Vendor};
use tieline_transcripts::Trace;

use super::{
    envelope,
    letter::{Letter, Party, Place, Stage, Timing},
    plain,
};
use crate::{
    Result,
    hub::{Hub, blocking},
};

pub enum Readiness {
    Ready(Way),
    Later { reason: &'static str, is_running: bool },
    Never(String),
}

pub enum Way {
    Inbox,
    CodexQueue,
    ClaudeSocket(claude::Socket),
    Tmux(tmux::Pane),
    Receipt,
}

/// A state, and what more there is to say of it.
pub type Finding = (Delivery, Option<String>);

pub fn found(state: Delivery, detail: impl ToString) -> Finding {
    (state, Some(detail.to_string()))
}

/// Does all that comes before an attempt and can be repeated, and notes where the recipient's history ends.
pub async fn prepare(hub: &Hub, context: &Context, letter: &mut Letter) -> Result<Readiness> {
    match letter.route {
        Route::Receipt => return Ok(Readiness::Ready(Way::Receipt)),
        // If the wait ends without it, it goes the usual way.
        _ if hub.relay.askers.wait_for(letter) => {
            return Ok(Readiness::Later { reason: "its asker is about to read it in a receipt", is_running: true });
        }
        Route::Inbox => return inbox::prepare(hub, letter).await,
        Route::CodexQueue | Route::ClaudeSocket | Route::Tmux => {}
    }
    let to = letter.to.clone();
    let session = blocking(move || plain::find(&to)).await?;
    let must_be_idle = letter.timing == Timing::WhenIdle || letter.route == Route::Tmux;
    if let Some(session) = session.clone().filter(|_| must_be_idle)
        && session.described().await?.busy
    {
        return Ok(Readiness::Later { reason: "the session is busy, or shows a dialog", is_running: true });
    }
    let readiness = match (letter.route, session) {
        (Route::CodexQueue, _) => Readiness::Ready(Way::CodexQueue),
        (Route::Tmux, Some(session)) => tmux::prepare(context, &session).await,
        (Route::Tmux, None) => Readiness::Never("the session has ended".to_owned()),
        (_, Some(session)) => claude::prepare(&session).await,
        (_, None) => Readiness::Later { reason: claude::STOPPED, is_running: false },
    };
    // Finding the file lists all of the vendor's sessions, and a letter that waits comes here twice a second.
    if let (Readiness::Ready(_), to) = (&readiness, letter.to.clone()) {
        letter.since = blocking(move || plain::file(&to)).await?.map_or(0, |file| file.stamp.0);
    }
    Ok(readiness)
}

/// Gives the letter's next stage, which is `Attempted` where nobody can tell.
pub async fn hand_over(hub: &Arc<Hub>, context: &Arc<Context>, letter: &Letter, way: Way) -> Stage {
    match way {
        Way::Inbox => inbox::hand_over(hub, context, letter).await,
        Way::CodexQueue => codex::hand_over(hub, context, letter).await,
        Way::ClaudeSocket(socket) => claude::hand_over(socket, letter).await,
        Way::Tmux(pane) => pane.type_in(context, letter).await,
        Way::Receipt => Stage::Accepted,
    }
}

/// Looks at the recipient for a letter whose attempt has been made.
pub async fn look_for(hub: &Hub, context: &Arc<Context>, letter: &Letter) -> Result<Finding> {
    match letter.route {
        Route::Receipt => return Ok(found(Delivery::Queued, "it is in the receipt of the message that it answers")),
        Route::Inbox => return inbox::look_for(hub, letter).await,
        Route::CodexQueue | Route::ClaudeSocket | Route::Tmux => {}
    }
    let (to, since, header) = (letter.to.clone(), letter.since.cast_unsigned(), envelope::header(letter));
    let look = move || (plain::file(&to).and_then(|file| file.trace(since, &header).ok()), plain::find(&to).is_some());
    let (trace, is_running) = blocking(look).await?;
    Ok(match (trace.unwrap_or(Trace::Absent), is_running) {
        (Trace::Given, _) => (Delivery::Delivered, None),
        (Trace::Prompted, true) => found(Delivery::Queued, "the session has it, and its model has yet to respond"),
        (Trace::Enqueued, true) => found(Delivery::Queued, "it waits for the session's turn to end"),
        (Trace::Held, true) => claude::held(letter),
        (Trace::Held | Trace::Enqueued | Trace::Prompted, false) => {
            found(Delivery::Unknown, "the session got it, and ended before its model responded")
        }
        (Trace::Absent, _) if letter.route == Route::CodexQueue && codex::is_queued(hub, context, letter).await => {
            let reason = if is_running { "it is in Codex's queue" } else { "it waits for the session to be resumed" };
            found(Delivery::Queued, reason)
        }
        (Trace::Absent, _) if letter.stage == Stage::Attempted => {
            found(Delivery::Unknown, "the attempt was cut short, and the session shows no sign of it so far")
        }
        (Trace::Absent, _) => {
            found(Delivery::Unknown, "the session shows no sign of it so far, and may have refused or removed it")
        }
    })
}

/// How many messages are in a session's own queue. Claude Code does not say.
pub async fn queue_depth(hub: &Hub, context: &Arc<Context>, party: &Party) -> Option<usize> {
    match party.place {
        Place::Hub => inbox::depth(hub, party).await,
        Place::Plain(Vendor::Codex, _) => codex::queue(hub, context, party).await.ok().map(|queue| queue.len()),
        Place::Plain(Vendor::Claude, _) | Place::Outside => None,
    }
}
