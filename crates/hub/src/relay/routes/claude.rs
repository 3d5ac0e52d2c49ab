//! To a plain Claude Code session, through the socket on which it takes messages from its peers.
//!
//! The socket acknowledges nothing. We claim no permission mode and no parentage on it, so the user's own rules for
//! holding and refusing messages apply in full.

use serde_json::json;
use tieline_protocol::{methods::Delivery, now_ms};
use tokio::{io::AsyncWriteExt, net::UnixStream};

use super::{Finding, Readiness, Way, found};
use crate::relay::{
    envelope,
    letter::{Letter, Stage, Timing},
    sessions::Session,
};

pub const STOPPED: &str = "the session has stopped, and gets it once both it and the hub are running";
/// Claude Code may drop a held message after this long, and records nothing when it does.
const HOLD_MS: i64 = 5 * 60 * 1000;

pub struct Socket(UnixStream);

pub async fn prepare(session: &Session) -> Readiness {
    let Some(path) = &session.socket else {
        return Readiness::Never("that session takes no messages from its peers; `--via tmux` can type one".to_owned());
    };
    let listener = |socket: &UnixStream| socket.peer_cred().ok()?.pid().map(i32::cast_unsigned);
    match UnixStream::connect(path).await {
        Ok(socket) if listener(&socket) == session.process => Readiness::Ready(Way::ClaudeSocket(Socket(socket))),
        Ok(_) => Readiness::Never(format!("another process listens on {}", path.display())),
        Err(_) => Readiness::Later { reason: "the session is not listening for messages yet", is_running: false },
    }
}

pub async fn hand_over(Socket(mut socket): Socket, letter: &Letter) -> Stage {
    let priority = if letter.timing == Timing::Steer { "next" } else { "later" };
    let message =
        json!({"type": "user", "priority": priority, "message": {"role": "user", "content": envelope::text(letter)}});
    match socket.write_all(format!("{message}\n").as_bytes()).await {
        Ok(()) => Stage::Accepted,
        Err(_) => Stage::Attempted,
    }
}

pub fn held(letter: &Letter) -> Finding {
    match now_ms() - letter.at_ms < HOLD_MS {
        true => found(Delivery::Queued, "Claude Code holds it for its user's approval"),
        false => found(Delivery::Unknown, "Claude Code held it for its user's approval, and may have dropped it since"),
    }
}
