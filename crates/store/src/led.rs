//! Which chat leads which.

use tieline_protocol::{ThreadId, TurnId};

use crate::{Reader, Result};

#[derive(Clone, Debug)]
pub struct Led {
    pub thread: ThreadId,
    pub leader: ThreadId,
    /// The last turn whose end the leader has been told.
    pub read: Option<TurnId>,
}

impl Reader<'_> {
    /// Oldest first, without those that are archived.
    pub fn led_by(self, leader: &ThreadId) -> Result<Vec<Led>> {
        let sql = "SELECT id, read FROM led JOIN threads ON led.thread = threads.key
            WHERE leader = ? AND NOT archived ORDER BY threads.key";
        self.all(sql, [leader.as_str()], |row| {
            let (thread, read) = <(String, Option<String>)>::try_from(row)?;
            Ok(Led { thread: thread.into(), leader: leader.clone(), read: read.map(TurnId::from) })
        })
    }
}
