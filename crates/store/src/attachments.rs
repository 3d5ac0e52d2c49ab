//! What clients attach to a thread, such as the worktree that it works in.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use tieline_protocol::{Json, ThreadId};

use crate::{Reader, Result, columns::AsJson, write::run};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub id: String,
    pub attachment_type: String,
    pub identity_key: String,
    pub payload: Json,
    pub created_at: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttachmentOwner {
    pub thread_id: ThreadId,
    pub archived: bool,
}

pub(crate) fn put(connection: &Connection, thread: i64, attachment: &Attachment) -> Result<()> {
    let Attachment { id, attachment_type, identity_key, .. } = attachment;
    let values = params![thread, attachment_type, identity_key, id, AsJson(attachment)];
    run(connection, "INSERT INTO attachments VALUES (?, ?, ?, ?, ?)", values)
}

impl Reader<'_> {
    /// Oldest first.
    pub fn attachments(self, thread: &ThreadId) -> Result<Vec<Attachment>> {
        let sql = "SELECT attachment FROM attachments WHERE thread = ? ORDER BY rowid";
        self.all(sql, [self.key(thread)?], |row| row.get(0).map(|AsJson(attachment)| attachment))
    }

    pub fn attachment_owners(self, kind: &str, identity: &str) -> Result<Vec<AttachmentOwner>> {
        let sql = "SELECT threads.id, archived FROM attachments JOIN threads ON attachments.thread = threads.key
            WHERE kind = ? AND identity = ? AND NOT temporary ORDER BY threads.key";
        self.all(sql, [kind, identity], |row| {
            Ok(AttachmentOwner { thread_id: row.get::<_, String>(0)?.into(), archived: row.get(1)? })
        })
    }
}
