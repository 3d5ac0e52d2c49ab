//! Each thread's queue of messages.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use tieline_protocol::{ItemKind, ThreadId, methods::QueuedSubmission};

use crate::{
    Reader, Result,
    columns::{AsJson, kind_code},
    write::run,
};

#[derive(Clone, Debug)]
pub struct InboxEntry {
    pub submission: QueuedSubmission,
    /// Entries go out from the lowest rank up.
    pub rank: i64,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Waiting,
    /// It was put to the agent when the thread ended at this position.
    Sent(i64),
    /// It is kept only so that a repeat is known as one.
    Delivered,
}

/// How far a message that was sent has come, by the thread's history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Absent,
    Unanswered,
    Answered,
}

pub(crate) fn put(connection: &Connection, thread: i64, entry: &InboxEntry) -> Result<()> {
    let InboxEntry { submission, rank, stage } = entry;
    run(
        connection,
        "INSERT OR REPLACE INTO inbox VALUES (?, ?, ?, ?, ?, ?)",
        params![
            thread,
            submission.client_user_message_id,
            *stage != Stage::Delivered,
            rank,
            AsJson(stage),
            AsJson(submission)
        ],
    )
}

impl Reader<'_> {
    /// The entries that are not yet delivered, in order.
    pub fn inbox(self, thread: &ThreadId) -> Result<Vec<InboxEntry>> {
        let sql = "SELECT submission, rank, stage FROM inbox WHERE thread = ? AND pending ORDER BY rank";
        self.all(sql, [self.key(thread)?], |row| {
            let (AsJson(submission), rank, AsJson(stage)) = row.try_into()?;
            Ok(InboxEntry { submission, rank, stage })
        })
    }

    /// The submission that a client gave this id, whatever has become of it.
    pub fn submission(self, thread: &ThreadId, client_id: &str) -> Result<Option<QueuedSubmission>> {
        let sql = "SELECT submission FROM inbox WHERE thread = ? AND client_id = ?";
        Ok(self.first(sql, params![self.key(thread)?, client_id])?.map(|AsJson(submission)| submission))
    }

    /// `None` if the inbox has no entry that a client gave this id.
    pub fn is_pending(self, thread: &ThreadId, client_id: &str) -> Result<Option<bool>> {
        self.first(
            "SELECT pending FROM inbox WHERE thread = ? AND client_id = ?",
            params![self.key(thread)?, client_id],
        )
    }

    pub fn fate(self, thread: &ThreadId, client_id: &str, sent_after: i64) -> Result<Fate> {
        let sql = "SELECT position FROM items WHERE thread = ? AND turn > ? AND kind = ? AND item ->> 'clientId' = ?";
        let values = params![self.key(thread)?, sent_after, kind_code(ItemKind::UserMessage), client_id];
        Ok(match self.first::<i64>(sql, values)? {
            None => Fate::Absent,
            Some(position) if position == self.last_position(thread)? => Fate::Unanswered,
            Some(_) => Fate::Answered,
        })
    }

    /// The threads with entries to deliver that last ran in this environment.
    pub fn threads_with_mail(self, environment: &str) -> Result<Vec<ThreadId>> {
        self.thread_ids(
            "SELECT id FROM threads WHERE key IN (SELECT thread FROM inbox WHERE pending)
             AND NOT archived AND state ->> 'environment' = ? AND NOT state ->> 'inboxPaused'",
            [environment],
        )
    }
}
