use std::{ops::Range, path::PathBuf};

use rusqlite::{Connection, OptionalExtension, Params, params};
use serde_json::Value;
use tieline_protocol::{
    AgentId, Delta, Item, JobResult, Json, SessionId, ThreadId, Turn, TurnFacts, TurnId, TurnStatus, now_ms,
};

use crate::{
    InboxEntry, Reader, Record, Result, Source, StoredMark, Tip, chunks,
    columns::{AsJson, kind_code},
    inbox, search,
    sources::{put_source, put_tip},
};

/// One change to a thread.
#[derive(Clone, Debug)]
pub enum Write {
    Record(Box<Record>),
    /// A thread from an agent's own list, named by its session. It changes no thread that has a history here.
    Indexed(Box<Record>),
    /// Forgets the threads that are known only from the list of the agent whose files are `below`, but for `kept`.
    Unindexed {
        below: PathBuf,
        kept: Vec<ThreadId>,
    },
    /// `waiting` is accepted input that is not yet an item. After a crash it becomes one.
    Turn {
        position: i64,
        turn: Box<Turn>,
        waiting: Vec<Item>,
    },
    /// Adds the item, or replaces the one of that id, which keeps its position and its start.
    Item {
        turn: TurnId,
        position: i64,
        item: Item,
        started_ms: Option<i64>,
        completed_ms: Option<i64>,
    },
    Chunk(Delta),
    Attach(crate::Attachment),
    /// Removes the attachment that has this id.
    Detach(String),
    Led(crate::Led),
    /// `plan` is all that the hub needs beside the result.
    Job {
        result: Box<JobResult>,
        plan: Json,
    },
    Mark(AgentId, StoredMark),
    Checkpoint(TurnId, Json),
    ForgetCheckpoints,
    Explanation(TurnId, Json),
    Inbox(InboxEntry),
    /// Removes the inbox entry that a client gave this id.
    Withdraw(String),
    /// Belongs to no thread.
    Message(crate::MessageRow),
    /// A native session that is behind the thread.
    Session(SessionId),
    Tip(Tip),
    /// Belongs to no thread. Its name is its session's id, or else its path.
    Source(String, Source),
    /// A hidden thread takes this thread's id, in place of any that has it. Its new record follows.
    Publish {
        draft: ThreadId,
    },
    /// Adds some of what waits to the search index. Belongs to no thread.
    Index,
    /// All that the turn has spent so far on one model.
    Usage {
        turn: TurnId,
        cwd: PathBuf,
        facts: TurnFacts,
    },
    /// Copies another thread's turns at these positions.
    Copy {
        from: ThreadId,
        positions: Range<i64>,
    },
    /// Removes the turns from this position on.
    Truncate(i64),
    Delete,
    /// Belongs to no thread.
    Note {
        name: String,
        value: String,
    },
}

impl Write {
    pub(crate) fn apply(&self, connection: &Connection, thread: &ThreadId) -> Result<()> {
        let key = || Reader(connection).key(thread);
        match self {
            Self::Record(record) => put_record(connection, record),
            Self::Message(row) => crate::messages::put(connection, row),
            Self::Indexed(record) => put_indexed(connection, record),
            Self::Unindexed { below, kept } => {
                let gone = "SELECT id FROM threads WHERE NOT copied AND instr(thread ->> 'path', ?1 || '/') = 1
                    AND id NOT IN (SELECT value FROM json_each(?2)) AND key NOT IN (SELECT thread FROM turns)";
                let values = params![below.to_string_lossy(), AsJson(kept)];
                run(connection, &format!("DELETE FROM sessions WHERE id IN ({gone})"), values)?;
                run(connection, &format!("DELETE FROM threads WHERE id IN ({gone})"), values)
            }
            Self::Turn { position, turn, waiting } => run(
                connection,
                "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT (thread, id) DO UPDATE SET running = ?4, turn = ?5, waiting = ?6",
                params![
                    key()?,
                    position,
                    turn.id.as_str(),
                    turn.status == TurnStatus::InProgress,
                    AsJson(turn),
                    AsJson(waiting)
                ],
            ),
            Self::Item { turn, position, item, started_ms, completed_ms } => {
                let mut upsert = connection.prepare_cached(
                    "INSERT INTO items (thread, turn, position, id, kind, started_ms, completed_ms, item)
                     SELECT thread, position, ?3, ?4, ?5, ?6, ?7, ?8 FROM turns WHERE thread = ?1 AND id = ?2
                     ON CONFLICT DO UPDATE SET kind = ?5, completed_ms = ?7, item = ?8, chunks_merged = chunks
                     RETURNING key, chunks",
                )?;
                let kind = kind_code(item.kind);
                let values = params![
                    key()?,
                    turn.as_str(),
                    position,
                    item.id.as_str(),
                    kind,
                    started_ms,
                    completed_ms,
                    item.json()
                ];
                match upsert.query_row(values, |row| <(i64, i64)>::try_from(row)).optional()? {
                    Some((item_key, 1..)) => chunks::drop_merged(connection, item_key, item.kind),
                    _ => Ok(()),
                }
            }
            Self::Job { result, plan } => crate::jobs::put(connection, result, plan),
            Self::Chunk(delta) => chunks::append(connection, key()?, delta),
            Self::Attach(attachment) => crate::attachments::put(connection, key()?, attachment),
            Self::Detach(id) => {
                run(connection, "DELETE FROM attachments WHERE thread = ? AND id = ?", params![key()?, id])
            }
            Self::Led(led) => {
                let values = params![key()?, led.leader.as_str(), led.read.as_ref().map(TurnId::as_str)];
                run(connection, "INSERT OR REPLACE INTO led VALUES (?, ?, ?)", values)
            }
            Self::Mark(agent, mark) => {
                let values = params![key()?, agent.as_str(), mark.position, mark.session.as_str(), mark.anchor];
                run(connection, "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", values)?;
                put_tip(connection, thread, &mark.session, Some(&mark.anchor), Some(mark.position))
            }
            Self::Tip(tip) => put_tip(connection, thread, &tip.session, tip.anchor.as_deref(), tip.position),
            Self::Source(name, source) => put_source(connection, name, source),
            Self::Publish { draft } => {
                Self::Delete.apply(connection, thread)?;
                run(connection, "UPDATE sessions SET position = NULL WHERE thread = ?", [thread.as_str()])?;
                run(connection, "UPDATE threads SET id = ? WHERE id = ?", [thread.as_str(), draft.as_str()])?;
                // An agent that lists a session of this id must not take it for a new one.
                run(connection, "INSERT OR IGNORE INTO sessions (id, thread) VALUES (?1, ?1)", [thread.as_str()])
            }
            Self::Index => search::index::step(connection).map(drop),
            Self::Checkpoint(turn, checkpoint) => run(
                connection,
                "INSERT INTO checkpoints VALUES (?, ?, ?)",
                params![key()?, turn.as_str(), checkpoint.get()],
            ),
            Self::ForgetCheckpoints => run(
                connection,
                "DELETE FROM checkpoints WHERE thread = (SELECT key FROM threads WHERE id = ?)",
                [thread.as_str()],
            ),
            Self::Explanation(turn, explanation) => run(
                connection,
                "INSERT OR REPLACE INTO explanations VALUES (?, ?, ?)",
                params![key()?, turn.as_str(), explanation.get()],
            ),
            Self::Inbox(entry) => inbox::put(connection, key()?, entry),
            Self::Withdraw(client_id) => {
                run(connection, "DELETE FROM inbox WHERE thread = ? AND client_id = ?", params![key()?, client_id])
            }
            Self::Session(session) => {
                let claim = "INSERT INTO sessions (id, thread) VALUES (?1, ?2)
                    ON CONFLICT DO UPDATE SET thread = ?2, anchor = NULL, position = NULL WHERE thread != ?2";
                run(connection, claim, [session.as_str(), thread.as_str()])?;
                // The agent's list may have been read between its making the session and our learning of it.
                let twin = "DELETE FROM threads WHERE id = ?1 AND id != ?2 AND NOT copied";
                run(connection, twin, [session.as_str(), thread.as_str()])
            }
            Self::Usage { turn, cwd, facts } => run(
                connection,
                "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET facts = ?5",
                params![turn.as_str(), facts.model, now_ms(), cwd.to_string_lossy(), AsJson(facts)],
            ),
            Self::Copy { from, positions } => copy(connection, Reader(connection).key(from)?, key()?, positions),
            Self::Truncate(position) => {
                let outrun = "UPDATE sessions SET position = NULL WHERE thread = ? AND position >= ?";
                run(connection, outrun, params![thread.as_str(), position])?;
                run(connection, "DELETE FROM turns WHERE thread = ? AND position >= ?", [key()?, *position])?;
                run(connection, "DELETE FROM marks WHERE thread = ? AND position >= ?", [key()?, *position])
            }
            Self::Delete => run(connection, "DELETE FROM threads WHERE id = ?", [thread.as_str()]),
            Self::Note { name, value } => run(connection, "INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, value]),
        }
    }
}

pub(crate) fn run(connection: &Connection, sql: &str, values: impl Params) -> Result<()> {
    connection.prepare_cached(sql)?.execute(values)?;
    Ok(())
}

fn put_record(connection: &Connection, record: &Record) -> Result<()> {
    let Record { thread, state, .. } = record;
    let section = thread.rest.get("section").and_then(|section| section.get("id")).and_then(Value::as_str);
    run(
        connection,
        "INSERT INTO threads VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19)
         ON CONFLICT (id) DO UPDATE SET listed = ?2, temporary = ?3, archived = ?4, copied = ?5, updated_ms = ?7,
             recency_ms = ?8, cwd = ?9, source = ?10, provider = ?11, section = ?12, project = ?13, parent = ?14,
             name = ?15, searchable = ?16, read_state = ?17, thread = ?18, state = ?19",
        params![
            thread.id.as_str(),
            state.begun && !record.is_temporary(),
            record.is_temporary(),
            record.archived,
            !state.indexed_only,
            thread.created_at * 1000,
            record.updated_ms,
            record.recency_ms,
            thread.cwd.to_string_lossy(),
            thread.source.kind(),
            thread.model_provider,
            section,
            thread.project_id,
            thread.parent_thread_id.as_ref().map(ThreadId::as_str),
            thread.name,
            format!("{}\n{}", thread.name.as_deref().unwrap_or_default(), thread.preview).to_lowercase(),
            AsJson(&record.read_state),
            AsJson(thread),
            AsJson(state),
        ],
    )
}

fn put_indexed(connection: &Connection, record: &Record) -> Result<()> {
    let session = record.thread.id.as_str();
    let owner = connection
        .prepare_cached(
            "SELECT key, copied FROM sessions LEFT JOIN threads ON threads.id = sessions.thread WHERE sessions.id = ?",
        )?
        .query_row([session], |row| <(Option<i64>, Option<bool>)>::try_from(row))
        .optional()?;
    match owner {
        None | Some((_, Some(false))) => {
            run(connection, "INSERT OR IGNORE INTO sessions (id, thread) VALUES (?1, ?1)", [session])?;
            put_record(connection, record)
        }
        // Work in the agent's own program moves the thread up the list; its turns are copied when it is opened.
        Some((key, _)) => run(
            connection,
            "UPDATE threads SET recency_ms = ?2, updated_ms = max(updated_ms, ?2),
                 thread = json_set(thread, '$.recencyAt', ?2 / 1000, '$.updatedAt', max(updated_ms, ?2) / 1000)
             WHERE key = ?1 AND updated_ms < ?2",
            params![key, record.recency_ms],
        ),
    }
}

fn copy(connection: &Connection, from: i64, to: i64, positions: &Range<i64>) -> Result<()> {
    let statements = [
        "INSERT INTO turns SELECT ?2, position, id, running, turn, waiting
         FROM turns WHERE thread = ?1 AND position >= ?3 AND position < ?4",
        "INSERT INTO items SELECT NULL, ?2, turn, position, id, kind, started_ms, completed_ms, chunks, chunks_merged, item
         FROM items WHERE thread = ?1 AND turn >= ?3 AND turn < ?4",
        "INSERT INTO chunks SELECT copy.key, number, stream, text
         FROM items JOIN chunks ON chunks.item = items.key
         JOIN items AS copy ON copy.thread = ?2 AND copy.turn = items.turn AND copy.id = items.id
         WHERE items.thread = ?1 AND items.turn >= ?3 AND items.turn < ?4 AND items.chunks > 0",
        "INSERT INTO marks SELECT ?2, agent, position, session, anchor
         FROM marks WHERE thread = ?1 AND position >= ?3 AND position < ?4",
    ];
    statements.iter().try_for_each(|sql| run(connection, sql, [from, to, positions.start, positions.end]))
}
