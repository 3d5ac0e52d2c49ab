use tieline_protocol::{Delta, Error, Fields, Json, Turn, TurnError, TurnStatus};
use tieline_store::Write;

use crate::{
    Result,
    client::{ClientId, Request},
};

/// Streamed text is stored at once when this much of it waits.
const MAX_UNSTORED_BYTES: usize = 256 << 10;

/// What should happen. The shell commits the writes before it sends the outputs, so what a client is told is stored.
#[derive(Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    /// When false, the writes can wait a moment for more, and the outputs need not wait for them.
    pub urgent: bool,
    pub outputs: Vec<Output>,
    unstored_bytes: usize,
}

pub enum Output {
    Notification { audience: Audience, method: String, params: Fields },
    Delta(Delta),
    Ask { audience: Audience, id: i64, method: String, params: Fields },
    Reply(Request, Result<Json>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    Followers,
    /// The followers that draw a notice as a row.
    NoticeRows,
    /// The followers that are the Codex App.
    App,
    /// The followers that are the Codex terminal UI.
    TerminalUi,
    One(ClientId),
    /// One follower of the kind that gave the thread its tools: the turn's starter, if that is one.
    ToolHost,
    /// Every client that is not a follower.
    Others,
    Everyone,
}

impl Effects {
    pub fn store(&mut self, write: Write) {
        self.urgent = true;
        self.store_soon(write);
    }

    pub fn store_soon(&mut self, write: Write) {
        if matches!(write, Write::Record(_)) {
            // The row must be there before the writes that follow the first record, so the newest takes its place.
            if let Some(earlier) = self.writes.iter_mut().find(|earlier| matches!(earlier, Write::Record(_))) {
                *earlier = write;
                return;
            }
        }
        self.writes.push(write);
    }

    pub(super) fn stream(&mut self, delta: Delta) {
        self.unstored_bytes += delta.text.len();
        self.urgent |= self.unstored_bytes > MAX_UNSTORED_BYTES;
        match self.writes.last_mut() {
            Some(Write::Chunk(earlier)) if delta.continues(earlier) => earlier.text += &delta.text,
            _ => self.writes.push(Write::Chunk(delta.clone())),
        }
        self.outputs.push(Output::Delta(delta));
    }

    /// For writes that the store has refused: each answer becomes `error`, and so does the end of a turn.
    pub fn take_back_success(&mut self, error: &Error) {
        let fail = |turn: &mut Turn| (turn.status, turn.error) = (TurnStatus::Failed, Some(TurnError::other(error)));
        for output in &mut self.outputs {
            match output {
                Output::Reply(_, result @ Ok(_)) => *result = Err(error.clone()),
                Output::Notification { method, params, .. } if method == "turn/completed" => {
                    let ended = params.get::<Turn>("turn").filter(|turn| turn.status != TurnStatus::Interrupted);
                    let Some(mut ended) = ended else { continue };
                    let unstored = self.writes.iter_mut().rev().find_map(|write| match write {
                        Write::Turn { turn, .. } if turn.id == ended.id => Some(&mut **turn),
                        _ => None,
                    });
                    let Some(unstored) = unstored else { continue };
                    [unstored, &mut ended].into_iter().for_each(fail);
                    params.set("turn", ended);
                }
                _ => {}
            }
        }
    }

    pub fn take_writes(&mut self) -> Vec<Write> {
        (self.urgent, self.unstored_bytes) = (false, 0);
        std::mem::take(&mut self.writes)
    }
}
