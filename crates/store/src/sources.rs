//! Where history came from: the native sessions behind each thread, and the files that have been read.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, params};
use tieline_protocol::{SessionId, ThreadId};

use crate::{Reader, Result, columns::AsJson, write::run};

/// How far a thread has had a native session. It outlasts a rewind, so that the turns do not come back.
#[derive(Clone, Debug)]
pub struct Tip {
    pub session: SessionId,
    pub anchor: Option<String>,
    /// The session, cut at `anchor`, holds all that the thread shows up to here.
    pub position: Option<i64>,
}

/// A file as it was when it was last looked at.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    /// Its size and the time of its last change.
    pub stamp: (i64, i64),
    /// The folder that its session worked in.
    pub cwd: PathBuf,
    /// If not, only `cwd` was read.
    pub is_copied: bool,
}

/// A session stays with its first thread for as long as that exists. A hidden thread has none.
pub(crate) fn put_tip(
    connection: &Connection,
    thread: &ThreadId,
    session: &SessionId,
    anchor: Option<&str>,
    position: Option<i64>,
) -> Result<()> {
    let sql = "INSERT INTO sessions SELECT ?1, id, ?3, ?4 FROM threads WHERE id = ?2 AND NOT temporary
        ON CONFLICT DO UPDATE SET thread = ?2, anchor = ?3, position = ?4
        WHERE thread = ?2 OR NOT EXISTS (SELECT 1 FROM threads WHERE threads.id = sessions.thread)";
    run(connection, sql, params![session.as_str(), thread.as_str(), anchor, position])
}

pub(crate) fn put_source(
    connection: &Connection,
    name: &str,
    Source { path, stamp, cwd, is_copied }: &Source,
) -> Result<()> {
    let values = params![name, stamp.0, stamp.1, is_copied, cwd.to_string_lossy(), path.to_string_lossy()];
    run(connection, "INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?)", values)
}

impl Reader<'_> {
    /// The thread that a session is behind, which may have been deleted since.
    pub fn owner(self, session: &SessionId) -> Result<Option<ThreadId>> {
        let sql = "SELECT thread FROM sessions WHERE id = ?1 UNION ALL SELECT id FROM threads WHERE id = ?1";
        Ok(self.first::<String>(sql, [session.as_str()])?.map(ThreadId::from))
    }

    /// The sessions behind a thread. The one that holds most of it is first.
    pub fn tips(self, thread: &ThreadId) -> Result<Vec<Tip>> {
        let sql = "SELECT id, anchor, position FROM sessions WHERE thread = ? ORDER BY position DESC, id";
        self.all(sql, [thread.as_str()], |row| {
            let (session, anchor, position) = <(String, _, _)>::try_from(row)?;
            Ok(Tip { session: session.into(), anchor, position })
        })
    }

    pub fn source(self, name: &str) -> Result<Option<Source>> {
        Ok(self.sources_where("name = ?", [name])?.into_values().next())
    }

    pub fn sources(self) -> Result<HashMap<String, Source>> {
        self.sources_where("TRUE", [])
    }

    fn sources_where(self, condition: &str, values: impl rusqlite::Params) -> Result<HashMap<String, Source>> {
        let rows = self.all(&format!("SELECT * FROM sources WHERE {condition}"), values, |row| {
            let (name, size, changed, is_copied, cwd, path) = <(_, _, _, _, String, String)>::try_from(row)?;
            Ok((name, Source { path: path.into(), stamp: (size, changed), cwd: cwd.into(), is_copied }))
        });
        Ok(HashMap::from_iter(rows?))
    }

    /// The listed threads in or below a folder that are nobody's child, oldest first.
    pub fn roots(self, folder: Option<&Path>) -> Result<Vec<ThreadId>> {
        let sql = "SELECT id, cwd FROM threads
            WHERE listed AND (parent IS NULL OR parent NOT IN (SELECT id FROM threads)) ORDER BY created_ms, id";
        let rows = self.all(sql, [], |row| <(String, String)>::try_from(row))?.into_iter();
        let within = rows.filter(|(_, cwd)| folder.is_none_or(|folder| Path::new(cwd).starts_with(folder)));
        Ok(within.map(|(id, _)| id.into()).collect())
    }

    /// Those of these threads and their descendants that are known only from their agent's list.
    pub fn uncopied_among(self, threads: &[ThreadId]) -> Result<Vec<ThreadId>> {
        let sql = "WITH RECURSIVE family (id) AS (
                SELECT value FROM json_each(?) UNION SELECT threads.id FROM threads JOIN family ON parent = family.id
            ) SELECT id FROM threads WHERE id IN family AND NOT +copied";
        self.thread_ids(sql, [AsJson(threads)])
    }

    /// Whether any thread is known only from its agent's list.
    pub fn has_uncopied(self) -> Result<bool> {
        Ok(self.first::<i64>("SELECT key FROM threads WHERE NOT copied", [])?.is_some())
    }
}
