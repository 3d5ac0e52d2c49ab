//! Opening the file: checking its format, migrating it, and settling what a crash left.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, params};
use rusqlite_migration::{M, Migrations};
use tieline_protocol::{Item, ThreadId, Turn, TurnStatus, now_ms};

use crate::{Error, Reader, Result, Write, columns::AsJson};

/// Append only: a released migration never changes.
const MIGRATIONS: &[M<'static>] =
    &[M::up(include_str!("migrations/001_threads.sql")), M::up(include_str!("migrations/002_lookups.sql"))];

/// Clients start a thread before the user types, and may never use or delete it.
const UNUSED_THREAD_LIFE_MS: i64 = 7 * 24 * 60 * 60 * 1000;

pub(crate) fn reading(path: &Path) -> Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

pub(crate) fn writing(path: &Path) -> Result<Connection> {
    // A read-only connection cannot checkpoint, so a newer store is left as it is.
    let found = match path.exists() {
        true => reading(path)?.pragma_query_value(None, "user_version", |row| row.get(0))?,
        false => 0,
    };
    let known = MIGRATIONS.len() as i64;
    if found > known {
        return Err(Error::Newer { path: path.to_owned(), found, known });
    }
    let mut connection = Connection::open(path)?;
    connection.set_prepared_statement_cache_capacity(64);
    if found == 0 {
        // An empty store has nothing to lose, and the first client is waiting.
        connection.pragma_update(None, "synchronous", "OFF")?;
        connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection).map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
        other => Error::Failed(other.to_string()),
    })?;
    connection
        .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16777216")?;

    let transaction = connection.transaction()?;
    transaction.execute("DELETE FROM threads WHERE temporary", [])?;
    transaction
        .execute("DELETE FROM threads WHERE NOT listed AND updated_ms < ?", [now_ms() - UNUSED_THREAD_LIFE_MS])?;
    interrupt_running_turns(&transaction)?;
    transaction.commit()?;
    Ok(connection)
}

/// Works in short steps, which the writer can wait for.
pub(crate) fn shrink(path: &Path) -> Result<()> {
    let connection = Connection::open(path)?;
    // The search index keeps the words of what was deleted until its parts are merged. A step is a short transaction.
    let merge = |pages: i64| -> Result<bool> {
        let before = connection.total_changes();
        then_rest(|| connection.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", [pages]))?;
        Ok(connection.total_changes() - before > 1)
    };
    let mut has_merged = merge(-100)?;
    while has_merged {
        has_merged = merge(100)?;
    }
    let free_pages = connection.pragma_query_value(None, "freelist_count", |row| row.get::<_, i64>(0))?;
    for _ in (0..free_pages).step_by(1000) {
        then_rest(|| connection.pragma(None, "incremental_vacuum", 1000, |_| Ok(())))?;
    }
    empty_log(path)
}

/// The writer polls for the lock, and would never find it free between steps that follow at once.
fn then_rest<T>(step: impl FnOnce() -> T) -> T {
    let began = std::time::Instant::now();
    let result = step();
    std::thread::sleep(began.elapsed());
    result
}

/// Moves the write-ahead log into the file.
pub(crate) fn empty_log(path: &Path) -> Result<()> {
    let connection = Connection::open(path)?;
    // Writers wait while this does.
    connection.busy_timeout(std::time::Duration::from_millis(100))?;
    Ok(connection.pragma(None, "wal_checkpoint", "TRUNCATE", |_| Ok(()))?)
}

/// No turn runs without the hub, so one that reads as running was cut off.
fn interrupt_running_turns(connection: &Connection) -> Result<()> {
    let mut running = connection.prepare(
        "SELECT threads.id, position, turn, waiting FROM turns JOIN threads ON key = turns.thread WHERE running",
    )?;
    let rows = running.query_map([], |row| <(String, i64, AsJson<Turn>, AsJson<Vec<Item>>)>::try_from(row))?;
    for (thread, position, AsJson(mut turn), AsJson(waiting)) in rows.collect::<rusqlite::Result<Vec<_>>>()? {
        let (thread, reader) = (ThreadId::from(thread), Reader(connection));
        let key = reader.key(&thread)?;
        let open =
            reader.items_where("thread = ? AND turn = ? AND completed_ms IS NULL", params![key, position], |_| true)?;
        let open = open.into_iter().map(|stored| (stored.position, stored.item.abandoned()));
        for (position, item) in open.chain((reader.last_position(&thread)? + 1..).zip(waiting)) {
            let now = Some(now_ms());
            Write::Item { turn: turn.id.clone(), position, item, started_ms: now, completed_ms: now }
                .apply(connection, &thread)?;
        }
        turn.status = TurnStatus::Interrupted;
        Write::Turn { position, turn: Box::new(turn), waiting: Vec::new() }.apply(connection, &thread)?;
    }
    Ok(())
}
