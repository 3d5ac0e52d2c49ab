use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use tieline_protocol::{AgentId, SessionId, ThreadId, TurnFacts, TurnId, methods::Explanation};

use crate::{Error, Record, Result, columns::AsJson};

/// After a crash an agent's session can lack its last few records, but never this many.
const MAX_MARKS: i64 = 256;

/// The ids that start or end with `?1`. Only an ending of under four characters is looked for in every id.
pub(crate) const IDS_BY_PART: &str = "SELECT id FROM threads WHERE id BETWEEN lower(?1) AND lower(?1) || '~'
    UNION ALL SELECT id FROM threads WHERE substr(id, -4) = lower(substr(?1, -4)) AND substr(id, -length(?1)) = lower(?1)
    UNION ALL SELECT id FROM threads WHERE length(?1) < 4 AND substr(id, -length(?1)) = lower(?1)";

/// One snapshot of the store.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub(crate) &'a Connection);

/// `session`, cut at `anchor`, holds all that the thread shows up to `position`.
#[derive(Clone, Debug)]
pub struct StoredMark {
    pub position: i64,
    pub session: SessionId,
    pub anchor: String,
}

/// What one turn spent on one model.
#[derive(Clone, Debug)]
pub struct Spending {
    pub at_ms: i64,
    pub cwd: PathBuf,
    pub facts: TurnFacts,
}

impl Reader<'_> {
    pub(crate) fn all<T>(
        self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(values, read)?.collect::<rusqlite::Result<_>>()?)
    }

    pub(crate) fn first<T: rusqlite::types::FromSql>(self, sql: &str, values: impl Params) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?)
    }

    pub(crate) fn thread_ids(self, sql: &str, values: impl Params) -> Result<Vec<ThreadId>> {
        self.all(sql, values, |row| row.get::<_, String>(0).map(ThreadId::from))
    }

    pub(crate) fn key(self, thread: &ThreadId) -> Result<i64> {
        let key = self.first("SELECT key FROM threads WHERE id = ?", [thread.as_str()])?;
        key.ok_or_else(|| Error::Invalid(format!("threadId: thread not found: {thread}")))
    }

    pub fn record(self, thread: &ThreadId) -> Result<Option<Record>> {
        let sql = "SELECT thread, read_state, updated_ms, recency_ms, archived, state FROM threads WHERE id = ?";
        let records = self.all(sql, [thread.as_str()], |row| {
            let (AsJson(thread), AsJson(read_state), updated_ms, recency_ms, archived, AsJson(state)) =
                row.try_into()?;
            Ok(Record { thread, read_state, updated_ms, recency_ms, archived, state })
        });
        Ok(records?.pop())
    }

    /// The threads that `reference` names: by id or session, or else by name, or else by the start or end of an id.
    pub fn find(self, reference: &str) -> Result<Vec<ThreadId>> {
        let searches: [&str; 3] = [
            "SELECT id FROM threads WHERE id = lower(?1) OR id = (SELECT thread FROM sessions WHERE id = lower(?1))",
            "SELECT id FROM threads WHERE listed AND name = ?1 COLLATE NOCASE LIMIT 10",
            &format!("SELECT id FROM threads WHERE listed AND id IN ({IDS_BY_PART}) LIMIT 10"),
        ];
        self.first_found(reference, searches)
    }

    pub(crate) fn first_found(self, reference: &str, searches: [&str; 3]) -> Result<Vec<ThreadId>> {
        let mut results = searches.iter().map(|sql| self.thread_ids(sql, [reference]));
        results.find(|found| !found.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
    }

    pub fn children(self, thread: &ThreadId) -> Result<Vec<ThreadId>> {
        self.thread_ids("SELECT id FROM threads WHERE parent = ?", [thread.as_str()])
    }

    /// The position of the last turn or item, or 0.
    pub fn last_position(self, thread: &ThreadId) -> Result<i64> {
        let sql = "SELECT max(
            coalesce((SELECT max(position) FROM turns WHERE thread = ?1), 0),
            coalesce((SELECT position FROM items WHERE thread = ?1 ORDER BY turn DESC, position DESC LIMIT 1), 0),
            coalesce((SELECT max(position) FROM marks WHERE thread = ?1), 0))";
        Ok(self.first(sql, [self.key(thread)?])?.unwrap_or(0))
    }

    pub fn last_turn(self, thread: &ThreadId) -> Result<Option<TurnId>> {
        let sql = "SELECT id FROM turns WHERE thread = ? ORDER BY position DESC LIMIT 1";
        Ok(self.first::<String>(sql, [self.key(thread)?])?.map(TurnId::from))
    }

    pub fn turn_position(self, thread: &ThreadId, turn: &TurnId) -> Result<i64> {
        let position = self.first(
            "SELECT position FROM turns WHERE thread = ? AND id = ?",
            params![self.key(thread)?, turn.as_str()],
        )?;
        position.ok_or_else(|| Error::Invalid(format!("turn not found: {turn}")))
    }

    /// How many turns there are up to a position, which is the number of a turn that is there.
    pub fn turns_up_to(self, thread: &ThreadId, position: i64) -> Result<usize> {
        let sql = "SELECT count(*) FROM turns WHERE thread = ? AND position <= ?";
        Ok(self.first::<i64>(sql, [self.key(thread)?, position])?.unwrap_or(0) as usize)
    }

    /// The turn that has this number, from 1.
    pub fn numbered_turn(self, thread: &ThreadId, number: usize) -> Result<Option<TurnId>> {
        let Some(skipped) = number.checked_sub(1).and_then(|index| i64::try_from(index).ok()) else { return Ok(None) };
        let sql = "SELECT id FROM turns WHERE thread = ? ORDER BY position LIMIT 1 OFFSET ?";
        Ok(self.first::<String>(sql, [self.key(thread)?, skipped])?.map(TurnId::from))
    }

    /// The id and position of each turn, oldest first.
    pub fn turn_positions(self, thread: &ThreadId) -> Result<Vec<(TurnId, i64)>> {
        let sql = "SELECT id, position FROM turns WHERE thread = ? ORDER BY position";
        self.all(sql, [self.key(thread)?], |row| Ok((row.get::<_, String>(0)?.into(), row.get(1)?)))
    }

    /// The latest places in one agent's sessions that are before a position, newest first.
    pub fn marks(self, thread: &ThreadId, agent: &AgentId, before: i64) -> Result<Vec<StoredMark>> {
        let sql = "SELECT position, session, anchor FROM marks
            WHERE thread = ? AND agent = ? AND position < ? ORDER BY position DESC LIMIT ?";
        self.all(sql, params![self.key(thread)?, agent.as_str(), before, MAX_MARKS], |row| {
            Ok(StoredMark { position: row.get(0)?, session: row.get::<_, String>(1)?.into(), anchor: row.get(2)? })
        })
    }

    /// Calls `visit` for all that was spent since a time.
    pub fn spending(self, since_ms: i64, mut visit: impl FnMut(Spending)) -> Result<()> {
        let visited = self.all("SELECT at_ms, cwd, facts FROM usage WHERE at_ms >= ?", [since_ms], |row| {
            let (at_ms, cwd, AsJson(facts)) = <(i64, String, _)>::try_from(row)?;
            visit(Spending { at_ms, cwd: cwd.into(), facts });
            Ok(())
        });
        visited.map(drop)
    }

    pub fn explanation(self, thread: &ThreadId, turn: &TurnId) -> Result<Option<Explanation>> {
        let sql = "SELECT explanation FROM explanations WHERE thread = ? AND turn = ?";
        Ok(self.first(sql, params![self.key(thread)?, turn.as_str()])?.map(|AsJson(explanation)| explanation))
    }

    pub fn note(self, name: &str) -> Result<Option<String>> {
        self.first("SELECT value FROM notes WHERE name = ?", [name])
    }
}
