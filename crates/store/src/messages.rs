//! Messages between sessions, and how far each has come in a thread's history.

use rusqlite::{Connection, params};
use serde::de::DeserializeOwned;
use tieline_protocol::{ItemKind, Json, ThreadId, Turn};

use crate::{
    Reader, Result,
    columns::{AsJson, kind_code},
    write::run,
};

const KEPT_MS: i64 = 30 * 24 * 60 * 60 * 1000;

#[derive(Clone, Debug)]
pub struct MessageRow {
    pub id: String,
    /// The id of the message that it answers.
    pub answers: Option<String>,
    pub at_ms: i64,
    /// It has not been handed to a transport yet.
    pub is_unsent: bool,
    pub letter: Json,
}

/// A message as a thread's history shows it.
pub struct Arrival {
    pub turn: Turn,
    /// A model has said or done something since.
    pub was_given: bool,
}

pub(crate) fn put(connection: &Connection, row: &MessageRow) -> Result<()> {
    let oldest = "DELETE FROM messages WHERE key IN (SELECT key FROM messages ORDER BY key LIMIT 2) AND at_ms < ?";
    run(connection, oldest, [row.at_ms - KEPT_MS])?;
    run(
        connection,
        "INSERT INTO messages VALUES (NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE SET unsent = ?4, letter = ?5",
        params![row.id, row.answers, row.at_ms, row.is_unsent, row.letter.get()],
    )
}

impl Reader<'_> {
    pub fn message<Letter: DeserializeOwned>(self, id: &str) -> Result<Option<Letter>> {
        Ok(self.first("SELECT letter FROM messages WHERE id = ?", [id])?.map(|AsJson(letter)| letter))
    }

    /// The latest, so that an answer which follows an acknowledgement takes its place.
    pub fn answer_to<Letter: DeserializeOwned>(self, id: &str) -> Result<Option<Letter>> {
        let sql = "SELECT letter FROM messages WHERE answers = ? ORDER BY key DESC LIMIT 1";
        Ok(self.first(sql, [id])?.map(|AsJson(letter)| letter))
    }

    /// Oldest first.
    pub fn unsent_messages<Letter: DeserializeOwned>(self) -> Result<Vec<Letter>> {
        self.all("SELECT letter FROM messages WHERE unsent ORDER BY key", [], |row| {
            row.get(0).map(|AsJson(letter)| letter)
        })
    }

    /// The start of the thread's latest prompt, other than those whose client id begins with `passed_over`.
    pub fn last_prompt(self, thread: &ThreadId, passed_over: &str) -> Result<Option<String>> {
        let sql = "SELECT substr(coalesce(item ->> '$.content[0].text', ''), 1, 2000) FROM items
            WHERE thread = ? AND kind = ? AND instr(coalesce(item ->> 'clientId', ''), ?) != 1
            ORDER BY turn DESC, position DESC LIMIT 1";
        self.first(sql, params![self.key(thread)?, kind_code(ItemKind::UserMessage), passed_over])
    }

    /// The native session that the thread's last turn was copied from, if that turn ran outside tieline.
    pub fn last_turn_source(self, thread: &ThreadId) -> Result<Option<String>> {
        let sql = "SELECT turn ->> '$.tieline.copiedFrom' FROM turns WHERE thread = ? ORDER BY position DESC LIMIT 1";
        Ok(self.first::<Option<String>>(sql, [self.key(thread)?])?.flatten())
    }

    /// Looks in the turns from the one at position `since` on.
    pub fn arrival(self, thread: &ThreadId, client_id: &str, since: i64) -> Result<Option<Arrival>> {
        let sql = "SELECT turns.turn, EXISTS (
                SELECT 1 FROM items later WHERE later.thread = ?1 AND later.turn >= own.turn AND later.position > own.position
                AND later.item ->> 'type' IN ('agentMessage', 'reasoning', 'plan', 'commandExecution', 'fileChange',
                    'mcpToolCall', 'dynamicToolCall', 'collabAgentToolCall', 'webSearch')
                AND later.item ->> 'source' IS NOT 'userShell')
            FROM items own JOIN turns ON turns.thread = ?1 AND turns.position = own.turn
            WHERE own.thread = ?1 AND own.turn >= ?2 AND own.kind = ?3 AND own.item ->> 'clientId' = ?4 LIMIT 1";
        let values = params![self.key(thread)?, since, kind_code(ItemKind::UserMessage), client_id];
        let arrivals = self.all(sql, values, |row| {
            let (AsJson(turn), was_given) = row.try_into()?;
            Ok(Arrival { turn, was_given })
        });
        Ok(arrivals?.pop())
    }
}
