//! Streamed text: appended while an item is open, merged into it when it is read.

use rusqlite::{Connection, OptionalExtension, params};
use tieline_protocol::{
    Delta, Item, ItemKind, MAX_OUTPUT_BYTES, Stream,
    methods::{OutputListParams, Page},
};

use crate::{Error, Reader, Result, columns::AsJson, history::parse_cursor, write::run};

pub(crate) fn append(connection: &Connection, thread: i64, delta: &Delta) -> Result<()> {
    let counted = connection
        .prepare_cached(
            "UPDATE items SET chunks = chunks + 1
             WHERE thread = ?1 AND turn = (SELECT position FROM turns WHERE thread = ?1 AND id = ?2) AND id = ?3
             RETURNING key, chunks",
        )?
        .query_row(params![thread, delta.turn.as_str(), delta.item.as_str()], |row| <(i64, i64)>::try_from(row))
        .optional()?;
    let Some((item, number)) = counted else { return Ok(()) };
    run(connection, "INSERT INTO chunks VALUES (?, ?, ?, ?)", params![item, number, AsJson(delta.stream), delta.text])
}

/// Drops the chunks of an item that now holds their text. Output that is too long for it stays, to be paged.
pub(crate) fn drop_merged(connection: &Connection, item: i64, kind: ItemKind) -> Result<()> {
    let limit = if kind == ItemKind::CommandExecution { MAX_OUTPUT_BYTES as i64 } else { i64::MAX };
    let sql =
        "DELETE FROM chunks WHERE item = ?1 AND (SELECT sum(octet_length(text)) FROM chunks WHERE item = ?1) <= ?2";
    run(connection, sql, [item, limit])
}

impl Reader<'_> {
    /// `item` with its chunks after `merged` added. Of a long output, only the two ends are read.
    pub(crate) fn with_chunks(self, mut item: Item, key: i64, merged: i64) -> Result<Item> {
        let limit = if item.kind == ItemKind::CommandExecution { MAX_OUTPUT_BYTES / 2 - 64 } else { usize::MAX };
        let head = self.chunks(key, merged, "ASC", limit)?;
        let head_end = head.last().map_or(merged, |chunk| chunk.number);
        let mut tail = self.chunks(key, head_end, "DESC", limit)?;
        if let Some(first) = tail.last_mut().filter(|first| first.number > head_end + 1) {
            first.text.insert_str(0, "\n[… left out …]\n");
        }
        let mut streams: Vec<(Stream, String)> = Vec::new();
        for chunk in head.into_iter().chain(tail.into_iter().rev()) {
            match streams.iter_mut().find(|(stream, _)| *stream == chunk.stream) {
                Some((_, text)) => text.push_str(&chunk.text),
                None => streams.push((chunk.stream, chunk.text)),
            }
        }
        for (stream, text) in streams {
            item = item.extended(stream, &text);
        }
        Ok(item.bounded())
    }

    fn chunks(self, item: i64, after: i64, order: &str, enough_bytes: usize) -> Result<Vec<Chunk>> {
        let sql =
            format!("SELECT number, stream, text FROM chunks WHERE item = ? AND number > ? ORDER BY number {order}");
        let mut statement = self.0.prepare_cached(&sql)?;
        let (mut rows, mut chunks, mut bytes) = (statement.query([item, after])?, Vec::new(), 0);
        while bytes < enough_bytes
            && let Some(row) = rows.next()?
        {
            let (number, AsJson(stream), text) = <(i64, AsJson<Stream>, String)>::try_from(row)?;
            bytes += text.len();
            chunks.push(Chunk { number, stream, text });
        }
        Ok(chunks)
    }

    /// A page of what a command printed. It is empty when the item itself carries all of it.
    pub fn output(self, params: &OutputListParams) -> Result<Page<String>> {
        let (thread, turn) = (self.key(&params.thread_id)?, self.turn_position(&params.thread_id, &params.turn_id)?);
        let (item, count) = self
            .0
            .prepare_cached("SELECT key, chunks FROM items WHERE thread = ? AND turn = ? AND id = ?")?
            .query_row(params![thread, turn, params.item_id.as_str()], |row| <(i64, i64)>::try_from(row))
            .optional()?
            .ok_or_else(|| Error::Invalid(format!("itemId: the turn has no item {}", params.item_id)))?;
        let after = params.cursor.as_deref().map(parse_cursor).transpose()?.unwrap_or(0);
        let chunks = self.chunks(item, after, "ASC", MAX_OUTPUT_BYTES)?;
        let next_cursor = chunks.last().filter(|last| last.number < count).map(|last| last.number.to_string());
        Ok(Page { data: chunks.into_iter().map(|chunk| chunk.text).collect(), next_cursor, backwards_cursor: None })
    }
}

struct Chunk {
    number: i64,
    stream: Stream,
    text: String,
}
