//! Lending a thread to work that writes its history straight to the store, such as an import.

use std::sync::Arc;

use tieline_protocol::{Error, Fields, ThreadId};
use tokio::sync::oneshot;

use super::{LiveThread, Message};
use crate::{Result, hub::Hub};

/// Until it is dropped, the thread's task takes no message.
pub struct Hold {
    _release: oneshot::Sender<()>,
}

pub struct HoldRequest(oneshot::Sender<Hold>);

/// It is refused while the thread is at work. The thread need not exist.
pub async fn hold(hub: &Arc<Hub>, id: &ThreadId) -> Result<Hold> {
    let (request, granted) = oneshot::channel();
    hub.threads.send(hub, id, Message::Hold(HoldRequest(request)));
    granted.await.map_err(|_| at_work(id))
}

pub fn at_work(id: &ThreadId) -> Error {
    Error::invalid(format_args!("thread {id} is at work; wait for its turn to end, or interrupt it"))
}

impl HoldRequest {
    /// Returns once the hold is over.
    pub(super) async fn grant(self) {
        let (_release, released) = oneshot::channel();
        self.0.send(Hold { _release }).ok();
        released.await.ok();
    }
}

impl LiveThread {
    pub(super) async fn submit(&mut self, request: HoldRequest) {
        self.conversation.save();
        if self.is_working() || self.commit().await.is_err() {
            return;
        }
        request.grant().await;
        let stored =
            self.query(|reader, id| Ok((reader.record(id)?, reader.last_position(id)?, reader.last_turn(id)?))).await;
        let Ok((Some(record), position, last_turn)) = stored else { return };
        let conversation = &mut self.conversation;
        let has_changed = record.read_state != conversation.record.read_state || last_turn != conversation.last_turn;
        conversation.record = record;
        if has_changed {
            (conversation.position, conversation.last_turn) = (position, last_turn);
            // It is the protocol's one way to make a client read the history again.
            conversation.notify("thread/reverted", Fields::default());
            self.close_link();
            self.start_ahead();
        }
    }
}
