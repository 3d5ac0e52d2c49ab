//! Keeping the index up. Triggers queue each change, and the writer works the queue off when it has nothing else to do.

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;
use tieline_protocol::{Item, ItemBody, UserInput, head_and_tail};

use super::words;
use crate::{Reader, Result, columns::AsJson, write::run};

/// How much is searched of each thing that a tool was given or gave back.
const TOOL_TEXT_BYTES: usize = 16 << 10;
const ITEM_BYTES: usize = 1 << 20;
/// One step holds up the writes that come meanwhile by a few milliseconds.
const STEP_BYTES: usize = 256 << 10;

/// An id in the index: the thread's key, the item's key or 0 for the thread's name, and whether the item is a message.
/// The triggers make the same. With these, threads are ranked before any row is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(pub i64);

impl Entry {
    pub fn thread(self) -> i64 {
        self.0 >> 36
    }

    pub fn item(self) -> Option<i64> {
        Some((self.0 & ((1 << 36) - 1)) >> 1).filter(|&key| key > 0)
    }

    pub fn is_message(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The text of an item that is indexed.
pub fn text_of(item: &Item) -> String {
    text_within(item, TOOL_TEXT_BYTES)
}

/// The text of an item, with at most `tool_bytes` of each thing that a tool was given or gave back.
pub fn text_within(item: &Item, tool_bytes: usize) -> String {
    let mut texts = Vec::new();
    match item.body() {
        ItemBody::UserMessage { content, .. } => return UserInput::describe(&content),
        ItemBody::AgentMessage { text, .. } | ItemBody::Plan { text } | ItemBody::WebSearch { query: text, .. } => {
            return text;
        }
        ItemBody::ContextCompaction => return item.summary().unwrap_or_default(),
        ItemBody::Reasoning { summary, content } => texts.extend(summary.into_iter().chain(content)),
        ItemBody::CommandExecution { command, aggregated_output, .. } => {
            texts.extend([command].into_iter().chain(aggregated_output))
        }
        ItemBody::FileChange { changes, .. } => {
            texts.extend(changes.into_iter().flat_map(|change| [change.path.display().to_string(), change.diff]));
        }
        ItemBody::McpToolCall { tool, arguments, result, .. } => {
            let blocks = result.iter().flat_map(|result| &result.content).filter_map(|block| block.get("text"));
            texts.push(tool);
            [&arguments].into_iter().chain(blocks).for_each(|value| strings_of(value, &mut texts));
        }
        ItemBody::ImageView { path } => texts.push(path.display().to_string()),
        ItemBody::Unknown => {}
    }
    Vec::from_iter(texts.iter().map(|text| head_and_tail(text, tool_bytes))).join("\n")
}

fn strings_of(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text.clone()),
        Value::Array(values) => values.iter().for_each(|value| strings_of(value, texts)),
        Value::Object(fields) => fields.values().for_each(|value| strings_of(value, texts)),
        _ => {}
    }
}

impl Reader<'_> {
    /// A hidden thread's entries wait until it is published.
    fn unindexed(self, limit: i64) -> Result<Vec<Entry>> {
        let sql =
            "SELECT entry FROM unindexed WHERE entry >> 36 NOT IN (SELECT key FROM threads WHERE temporary) LIMIT ?";
        self.all(sql, [limit], |row| row.get(0).map(Entry))
    }

    pub(crate) fn is_indexed(self) -> Result<bool> {
        Ok(self.unindexed(1)?.is_empty())
    }

    pub(super) fn text_at(self, entry: Entry) -> Result<String> {
        let Some(item) = entry.item() else {
            return Ok(self
                .first("SELECT coalesce(name, '') FROM threads WHERE key = ?", [entry.thread()])?
                .unwrap_or_default());
        };
        let mut statement =
            self.0.prepare_cached("SELECT item, chunks > chunks_merged, chunks_merged FROM items WHERE key = ?")?;
        Ok(match statement.query_row([item], |row| <(AsJson<Item>, bool, i64)>::try_from(row)).optional()? {
            Some((AsJson(stored), true, merged)) => text_of(&self.with_chunks(stored, item, merged)?),
            Some((AsJson(stored), false, _)) => text_of(&stored),
            None => String::new(),
        })
    }
}

/// Indexes some of the queue. Returns whether there was any.
pub(crate) fn step(connection: &Connection) -> Result<bool> {
    let (reader, mut bytes, mut done) = (Reader(connection), 0, Vec::new());
    for entry in reader.unindexed(1000)? {
        let words = words::indexed(&head_and_tail(&reader.text_at(entry)?, ITEM_BYTES));
        bytes += words.len();
        done.push((entry, words));
        if bytes > STEP_BYTES {
            break;
        }
    }
    // FTS5 writes a segment whenever another statement opens a savepoint, so its inserts come in one run.
    done.iter().try_for_each(|(entry, _)| run(connection, "DELETE FROM unindexed WHERE entry = ?", [entry.0]))?;
    for (entry, words) in &done {
        run(connection, "INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)", params![entry.0, words])?;
    }
    Ok(!done.is_empty())
}
