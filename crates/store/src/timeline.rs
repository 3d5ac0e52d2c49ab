//! A thread's items and the starts and ends of its turns, as one list.

use rusqlite::params;
use serde::Deserialize;
use tieline_protocol::{Fields, ItemId, ThreadId, Turn, TurnId, TurnStatus, methods::ItemEntry, to_json};

use crate::{
    Error, Reader, Result,
    columns::AsJson,
    history::{PAGE_BYTES, WHOLE_BYTES, page_size, parse_cursor},
};

const MAX_NAMED_ITEMS: usize = 100;
/// Where a turn's end is among its items.
const END: i64 = i64::MAX;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimelineParams {
    thread_id: ThreadId,
    cursor: Option<String>,
    limit: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedItemsParams {
    thread_id: ThreadId,
    turn_id: TurnId,
    item_ids: Vec<ItemId>,
}

/// Filled from its newest entry back.
struct Page {
    entries: Vec<Fields>,
    limit: usize,
    bytes: usize,
    /// The turn and the place in it of the newest entry that did not fit.
    next: Option<(i64, i64)>,
}

impl Page {
    fn add(&mut self, place: (i64, i64), entry: Fields) -> bool {
        if self.entries.len() < self.limit && self.bytes < PAGE_BYTES {
            self.entries.push(entry);
        } else {
            self.next.get_or_insert(place);
        }
        self.next.is_none()
    }
}

/// Codex's schema spells these fields in snake case, and Codex itself in camel case.
fn boundary(kind: &str, position: i64, turn: &Turn) -> Fields {
    let Turn { id, started_at, completed_at, duration_ms, status, error, .. } = turn;
    let entry = Fields::default().with("type", kind).with("position", position);
    let entry = entry.with("turnId", id).with("turn_id", id).with("startedAt", started_at);
    match kind {
        "turnStarted" => entry,
        _ => entry
            .with("completedAt", completed_at)
            .with("durationMs", duration_ms)
            .with("status", status)
            .with("error", error),
    }
}

impl Reader<'_> {
    /// The newest page comes first, and each is in order. Positions are doubled, which leaves room for a turn's end.
    pub fn timeline(self, params: &TimelineParams) -> Result<Fields> {
        let thread = self.key(&params.thread_id)?;
        let start: (i64, i64) = params.cursor.as_deref().map(parse_cursor).transpose()?.unwrap_or((END, END));
        let mut page = Page { entries: Vec::new(), limit: page_size(params.limit.or(Some(100))), bytes: 0, next: None };
        let mut turns = self.0.prepare_cached(
            "SELECT position, coalesce((SELECT max(position) FROM items WHERE thread = ?1 AND turn = turns.position), position), turn
             FROM turns WHERE thread = ?1 AND position <= ?2 ORDER BY position DESC",
        )?;
        for row in turns.query_map([thread, start.0], |row| <(i64, i64, AsJson<Turn>)>::try_from(row))? {
            let (position, last, AsJson(turn)) = row?;
            let from = if position == start.0 { start.1 } else { END };
            if from == END && turn.status != TurnStatus::InProgress {
                page.add((position, END), boundary("turnCompleted", 2 * last + 1, &turn));
            }
            let condition = "thread = ? AND turn = ? AND position <= ? ORDER BY position DESC";
            self.each_item(condition, [thread, position, from], |stored| {
                let entry = Fields::default().with("type", "item").with("position", 2 * stored.position);
                let fits =
                    page.add((position, stored.position), entry.with("turnId", &turn.id).with("item", &stored.item));
                page.bytes += stored.item.json().len();
                Ok(fits)
            })?;
            if !page.add((position, position), boundary("turnStarted", 2 * position, &turn)) {
                break;
            }
        }
        page.entries.reverse();
        let next = page.next.map(|place| to_json(&place).to_string());
        Ok(Fields::default().with("data", page.entries).with("nextCursor", next))
    }

    pub fn named_items(self, params: &NamedItemsParams) -> Result<Fields> {
        if !(1..=MAX_NAMED_ITEMS).contains(&params.item_ids.len()) {
            return Err(Error::Invalid(format!("itemIds: name from 1 to {MAX_NAMED_ITEMS} items")));
        }
        let (thread, turn) = (self.key(&params.thread_id)?, self.turn_position(&params.thread_id, &params.turn_id)?);
        let condition = "thread = ? AND turn = ? AND id IN (SELECT value FROM json_each(?)) ORDER BY position";
        let (mut entries, mut bytes) = (Vec::new(), 0);
        self.each_item(condition, params![thread, turn, AsJson(&params.item_ids)], |stored| {
            bytes += stored.item.json().len();
            entries.push(ItemEntry::from(stored));
            let too_large = || Error::Invalid("itemIds: those are too large for one answer; name fewer".to_owned());
            (bytes <= WHOLE_BYTES).then_some(true).ok_or_else(too_large)
        })?;
        Ok(Fields::default().with("data", entries))
    }
}
