//! Pages of a thread's turns and items.

use std::collections::HashSet;

use rusqlite::{Params, params};
use serde::de::DeserializeOwned;
use tieline_protocol::{
    Item, ItemId, ItemKind, ItemsView, ThreadId, Turn, TurnId,
    methods::{Direction, ItemEntry, ItemsCursor, ItemsListParams, Page, TurnsListParams},
    to_json,
};

use crate::{
    Error, Reader, Result,
    columns::{AsJson, kind_code},
};

/// A page ends once it is this large.
pub(crate) const PAGE_BYTES: usize = 4 << 20;
/// The most that one answer holds when it cannot be split, which is below what gets a client disconnected.
pub(crate) const WHOLE_BYTES: usize = 24 << 20;

#[derive(Clone, Debug)]
pub struct StoredItem {
    pub turn: TurnId,
    pub turn_position: i64,
    pub position: i64,
    pub item: Item,
    pub started_ms: Option<i64>,
    pub completed_ms: Option<i64>,
}

impl From<StoredItem> for ItemEntry {
    fn from(StoredItem { turn, item, started_ms, completed_ms, .. }: StoredItem) -> Self {
        Self { turn_id: turn, item, started_at_ms: started_ms, completed_at_ms: completed_ms }
    }
}

pub(crate) fn page_size(limit: Option<u32>) -> usize {
    limit.unwrap_or(25).clamp(1, 1000) as usize
}

pub(crate) fn parse_cursor<T: DeserializeOwned>(cursor: &str) -> Result<T> {
    let invalid = |_| Error::Invalid("cursor: it is not one that this method gave; start again without it".to_owned());
    serde_json::from_str(cursor).map_err(invalid)
}

/// The order and the comparison that reach from a cursor onwards. A cursor names the first entry of its page.
pub(crate) fn sql_order(direction: Direction) -> (&'static str, &'static str, i64) {
    match direction {
        Direction::Asc => ("ASC", ">=", i64::MIN),
        Direction::Desc => ("DESC", "<=", i64::MAX),
    }
}

fn too_large(what: &str) -> Error {
    let limit = WHOLE_BYTES >> 20;
    Error::Invalid(format!("{what} is over {limit} MiB; leave its items out, and page them with thread/items/list"))
}

impl Reader<'_> {
    /// The items that `condition` picks, for as long as `wanted` is true of them.
    pub(crate) fn items_where(
        self,
        condition: &str,
        values: impl Params,
        mut wanted: impl FnMut(&StoredItem) -> bool,
    ) -> Result<Vec<StoredItem>> {
        let mut items = Vec::new();
        self.each_item(condition, values, |stored| Ok(wanted(&stored).then(|| items.push(stored)).is_some()))?;
        Ok(items)
    }

    /// Calls `visit` with the items that `condition` picks, for as long as it returns true.
    pub(crate) fn each_item(
        self,
        condition: &str,
        values: impl Params,
        mut visit: impl FnMut(StoredItem) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.0.prepare_cached(&format!(
            "SELECT (SELECT id FROM turns WHERE turns.thread = items.thread AND turns.position = items.turn),
                 turn, position, started_ms, completed_ms, key, chunks, chunks_merged, item
             FROM items INDEXED BY items_in_order WHERE {condition}"
        ))?;
        let mut rows = statement.query(values)?;
        while let Some(row) = rows.next()? {
            let (turn, turn_position, position, started_ms, completed_ms, key, chunks, merged, AsJson(item)) =
                <(String, _, _, _, _, i64, i64, i64, _)>::try_from(row)?;
            let item = if chunks > merged { self.with_chunks(item, key, merged)? } else { item };
            let stored = StoredItem { turn: turn.into(), turn_position, position, item, started_ms, completed_ms };
            if !visit(stored)? {
                break;
            }
        }
        Ok(())
    }

    pub fn item_ids(self, thread: &ThreadId, turn: &TurnId) -> Result<HashSet<ItemId>> {
        let values = [self.key(thread)?, self.turn_position(thread, turn)?];
        let ids =
            self.all("SELECT id FROM items WHERE thread = ? AND turn = ?", values, |row| row.get::<_, String>(0))?;
        Ok(ids.into_iter().map(ItemId::from).collect())
    }

    /// The position of the last turn that has an answer before `position`.
    pub fn answered_before(self, thread: &ThreadId, position: i64) -> Result<Option<i64>> {
        let sql = "SELECT turn FROM items WHERE thread = ? AND position < ? AND kind = ? ORDER BY turn DESC LIMIT 1";
        self.first(sql, [self.key(thread)?, position, kind_code(ItemKind::AgentMessage)])
    }

    /// Whether the turn that `position` is in has a prompt after it.
    pub fn has_later_prompt(self, thread: &ThreadId, position: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM items WHERE thread = ?1 AND position > ?2 AND kind = ?3
            AND turn = (SELECT max(position) FROM turns WHERE thread = ?1 AND position <= ?2)";
        Ok(self.first::<i64>(sql, [self.key(thread)?, position, kind_code(ItemKind::UserMessage)])?.is_some())
    }

    /// The latest summary that stands for all before it, if that is after `position`, and its own position.
    pub fn summary_after(self, thread: &ThreadId, position: i64) -> Result<Option<(i64, String)>> {
        let (mut found, kind) = (None, kind_code(ItemKind::ContextCompaction));
        let condition = "thread = ? AND position > ? AND kind = ? ORDER BY turn DESC, position DESC";
        self.each_item(condition, [self.key(thread)?, position, kind], |stored| {
            found = stored.item.summary().map(|summary| (stored.position, summary));
            Ok(found.is_none())
        })?;
        Ok(found)
    }

    fn turn_items(self, thread: i64, turn: i64, view: ItemsView, bytes: &mut usize) -> Result<Vec<Item>> {
        let mut count = |stored: &StoredItem| {
            *bytes += stored.item.json().len();
            *bytes <= WHOLE_BYTES
        };
        let stored = match view {
            ItemsView::NotLoaded => Vec::new(),
            ItemsView::Full => self.items_where("thread = ? AND turn = ? ORDER BY position", [thread, turn], count)?,
            ItemsView::Summary => {
                let mut one = |kind, order| {
                    let condition = format!("thread = ? AND turn = ? AND kind = ? ORDER BY position {order} LIMIT 1");
                    self.items_where(&condition, [thread, turn, kind_code(kind)], &mut count)
                };
                [one(ItemKind::UserMessage, "ASC")?, one(ItemKind::AgentMessage, "DESC")?].concat()
            }
        };
        Ok(stored.into_iter().map(|stored| stored.item).collect())
    }

    pub fn turns(self, params: &TurnsListParams) -> Result<Page<Turn>> {
        self.turns_within(params, page_size(params.limit), PAGE_BYTES)
    }

    /// Every turn with all its items, for clients that do not page.
    pub fn whole_history(self, thread: &ThreadId) -> Result<Vec<Turn>> {
        let (sort_direction, items_view) = (Some(Direction::Asc), Some(ItemsView::Full));
        let params = TurnsListParams { thread_id: thread.clone(), sort_direction, items_view, ..Default::default() };
        let page = self.turns_within(&params, usize::MAX, WHOLE_BYTES)?;
        if page.next_cursor.is_some() { Err(too_large("the thread")) } else { Ok(page.data) }
    }

    fn turns_within(self, params: &TurnsListParams, limit: usize, enough_bytes: usize) -> Result<Page<Turn>> {
        let (thread, view) = (self.key(&params.thread_id)?, params.items_view.unwrap_or(ItemsView::Summary));
        let (order, onwards, start) = sql_order(params.sort_direction.unwrap_or(Direction::Desc));
        let start = params.cursor.as_deref().map(parse_cursor).transpose()?.unwrap_or(start);
        let sql = format!(
            "SELECT position, turn FROM turns WHERE thread = ? AND position {onwards} ? ORDER BY position {order}"
        );
        let mut statement = self.0.prepare_cached(&sql)?;
        let mut rows = statement.query([thread, start])?;
        let (mut page, mut bytes) = (Page { data: Vec::new(), next_cursor: None, backwards_cursor: None }, 0);
        while let Some(row) = rows.next()? {
            let (position, AsJson(turn)) = <(i64, AsJson<Turn>)>::try_from(row)?;
            let has_room = page.data.len() < limit && bytes < enough_bytes;
            let items = if has_room { self.turn_items(thread, position, view, &mut bytes)? } else { Vec::new() };
            if bytes > WHOLE_BYTES && page.data.is_empty() {
                return Err(too_large("one turn"));
            }
            if !has_room || bytes > WHOLE_BYTES {
                page.next_cursor = Some(position.to_string());
                break;
            }
            page.backwards_cursor.get_or_insert_with(|| position.to_string());
            page.data.push(Turn { items, items_view: view, ..turn });
        }
        Ok(page)
    }

    pub fn items(self, params: &ItemsListParams) -> Result<Page<ItemEntry>> {
        let (thread, limit) = (self.key(&params.thread_id)?, page_size(params.limit));
        let direction = params.sort_direction.unwrap_or(Direction::Asc);
        let (order, onwards, start) = sql_order(direction);
        let turn = params.turn_id.as_ref().map(|turn| self.turn_position(&params.thread_id, turn)).transpose()?;
        let start: (i64, i64) = match &params.cursor {
            None => (turn.unwrap_or(start), start),
            Some(ItemsCursor::Page(cursor)) => parse_cursor(cursor)?,
            Some(ItemsCursor::Item { item_id }) => {
                let sql =
                    "SELECT turn, position FROM items WHERE thread = ?1 AND id = ?2 AND turn = coalesce(?3, turn)";
                let found =
                    self.all(sql, params![thread, item_id.as_str(), turn], |row| <(i64, i64)>::try_from(row))?.pop();
                let (turn, position) =
                    found.ok_or_else(|| Error::Invalid(format!("cursor: item not found: {item_id}")))?;
                (turn, if direction == Direction::Asc { position + 1 } else { position - 1 })
            }
        };
        // A cursor from beyond the turn must not end the page before it reaches the turn.
        let start = match (turn, direction) {
            (None, _) => start,
            (Some(turn), Direction::Asc) => start.max((turn, i64::MIN)),
            (Some(turn), Direction::Desc) => start.min((turn, i64::MAX)),
        };
        let cursor_at = |stored: &StoredItem| to_json(&(stored.turn_position, stored.position)).to_string();
        let (mut count, mut bytes, mut next_cursor) = (0, 0, None);
        let condition =
            format!("thread = ? AND (turn, position) {onwards} (?, ?) ORDER BY turn {order}, position {order}");
        let stored = self.items_where(&condition, [thread, start.0, start.1], |stored| {
            if turn.is_some_and(|turn| turn != stored.turn_position) {
                return false;
            }
            next_cursor = (count >= limit || bytes >= PAGE_BYTES).then(|| cursor_at(stored));
            (count, bytes) = (count + 1, bytes + stored.item.json().len());
            next_cursor.is_none()
        })?;
        let backwards_cursor = stored.first().map(cursor_at);
        Ok(Page { data: stored.into_iter().map(ItemEntry::from).collect(), next_cursor, backwards_cursor })
    }

    /// The cursors from which `turns` and `items` page back through the history as it is now.
    pub fn end_cursors(self, thread: &ThreadId) -> Result<(Option<String>, Option<String>)> {
        let key = self.key(thread)?;
        let turn: Option<i64> =
            self.first("SELECT position FROM turns WHERE thread = ? ORDER BY position DESC LIMIT 1", [key])?;
        let sql =
            "SELECT json_array(turn, position) FROM items WHERE thread = ? ORDER BY turn DESC, position DESC LIMIT 1";
        Ok((turn.map(|position| position.to_string()), self.first(sql, [key])?))
    }

    /// Calls `visit` with each turn that has items after `position`, newest first, until it returns false.
    /// It gets the turn's number from 1, and a turn that is too large to hold comes as its newest items.
    pub fn turns_after(
        self,
        thread: &ThreadId,
        position: i64,
        mut visit: impl FnMut(usize, Turn) -> bool,
    ) -> Result<()> {
        let (key, count) = (self.key(thread)?, self.turns_up_to(thread, i64::MAX)?);
        let mut statement =
            self.0.prepare_cached("SELECT position, turn FROM turns WHERE thread = ? ORDER BY position DESC")?;
        let rows = statement.query_map([key], |row| <(i64, AsJson<Turn>)>::try_from(row))?;
        for (number, row) in (1..=count).rev().zip(rows) {
            let ((turn_position, AsJson(turn)), mut bytes) = (row?, 0);
            let condition = "thread = ? AND turn = ? AND position > ? ORDER BY position DESC";
            let newest = self.items_where(condition, [key, turn_position, position], |stored| {
                let has_room = bytes < WHOLE_BYTES;
                bytes += stored.item.json().len();
                has_room
            })?;
            let items: Vec<Item> = newest.into_iter().rev().map(|stored| stored.item).collect();
            if (!items.is_empty() && !visit(number, Turn { items, ..turn })) || turn_position <= position {
                break;
            }
        }
        Ok(())
    }
}
