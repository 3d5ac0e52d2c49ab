//! The items of one thread's turn: the session's own, or a subagent's.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;
use tieline_protocol::{Item, ItemBody, ItemId, ItemStatus, Thread, ThreadId, TurnId};
use tieline_transcripts::claude_tools::{ToolCall, ToolEnd};

use super::{Batch, blocks, todos::Todos};
use crate::{Event, claude::inspection::Versions};

const MAX_SUBAGENT_ITEMS: usize = 256;
const MAX_SUBAGENT_BYTES: usize = 2 << 20;
const MAX_SUBAGENT_TEXT_BYTES: usize = 30_000;

#[derive(Default)]
pub struct Lane {
    pub thread: ThreadId,
    /// The running turn, or else the last.
    pub turn: TurnId,
    pub events: Vec<Event>,
    pub spawned: Vec<Thread>,
    pub calls: Vec<OpenCall>,
    pub todos: Todos,
    closed: HashSet<ItemId>,
    /// Only a subagent's work is limited.
    room: Option<Room>,
}

struct Room {
    items: usize,
    bytes: usize,
    has_run_out: bool,
}

pub struct OpenCall {
    pub call: ToolCall,
    pub is_shown: bool,
    /// It is a subagent's, and shows here too because the user is asked about it here.
    pub is_copy: bool,
    pub versions: Option<Versions>,
    /// We declined it, and the item gives this reason.
    pub refusal: Option<String>,
    /// What a command has printed so far.
    pub output: String,
    pub started_ms: i64,
}

impl Lane {
    pub fn main(thread: ThreadId) -> Self {
        Self { thread, ..Self::default() }
    }

    pub fn of_subagent(thread: ThreadId) -> Self {
        let room = Room { items: MAX_SUBAGENT_ITEMS, bytes: MAX_SUBAGENT_BYTES, has_run_out: false };
        Self { thread, turn: TurnId::generate(), room: Some(room), ..Self::default() }
    }

    pub fn take_batch(&mut self, is_last: bool) -> Option<Batch> {
        let (events, spawned) = (std::mem::take(&mut self.events), std::mem::take(&mut self.spawned));
        (is_last || !events.is_empty() || !spawned.is_empty()).then(|| Batch {
            thread: self.thread.clone(),
            spawned,
            events,
            is_last,
        })
    }

    pub fn start(&mut self, item: Item) {
        self.events.push(Event::item_started(&self.turn, item));
    }

    pub fn complete(&mut self, item: Item) {
        if let Some(room) = &mut self.room {
            room.bytes = room.bytes.saturating_sub(item.json().len());
        }
        self.events.push(Event::item_completed(&self.turn, item));
    }

    pub fn add(&mut self, body: &ItemBody) {
        self.complete(Item::new(ItemId::generate(), body));
    }

    pub fn notify(&mut self, method: &str, params: &impl Serialize) {
        self.events.push(Event::notify(method, Some(&self.turn), params));
    }

    /// Takes the room for one more piece of work, if there is any.
    pub fn admit(&mut self) -> bool {
        let Some(room) = &mut self.room else { return true };
        let has_room = room.items > 0 && room.bytes > 0;
        room.items = room.items.saturating_sub(1);
        if !has_room && !std::mem::replace(&mut room.has_run_out, true) {
            self.add(&blocks::message("The rest of this subagent's work is too much to show.".to_owned()));
        }
        has_room
    }

    pub fn call(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.calls.iter_mut().find(|open| open.call.id.as_str() == id)
    }

    /// Opens a call, or brings an open one up to date. One that has ended stays so.
    pub fn note(&mut self, mut call: ToolCall, now_ms: i64) -> Option<&mut OpenCall> {
        if self.closed.contains(&call.id) {
            return None;
        }
        if self.room.is_some() {
            call.max_text_bytes = MAX_SUBAGENT_TEXT_BYTES;
        }
        let Some(index) = self.calls.iter().position(|open| open.call.id == call.id) else {
            let (versions, refusal, output) = (None, None, String::new());
            return Some(self.calls.push_mut(OpenCall {
                call,
                is_shown: false,
                is_copy: false,
                versions,
                refusal,
                output,
                started_ms: now_ms,
            }));
        };
        let open = &mut self.calls[index];
        call.change = call.change.or(open.call.change.take());
        // An item that has started must end, also if a hook has made its call one that is not shown.
        if !open.is_shown || call.started().is_some() {
            open.call = call;
        }
        Some(open)
    }

    /// Sends an edit's diff so far. As in Codex, that comes before the item starts: the terminal UI draws a diff once.
    pub fn preview(&mut self, id: &str) {
        if let Some(changes) = self.call(id).map(|open| open.call.changes(None)).filter(|changes| !changes.is_empty()) {
            self.notify("item/fileChange/patchUpdated", &json!({"itemId": id, "changes": changes}));
        }
    }

    /// Starts a call's item, unless it has started.
    pub fn show(&mut self, id: &str) {
        if let Some(item) = self.call(id).filter(|open| !open.is_shown).and_then(|open| open.call.started())
            && self.admit()
        {
            self.call(id).into_iter().for_each(|open| open.is_shown = true);
            self.start(item);
        }
    }

    /// Takes a call out of the open ones, and leaves its item to the caller.
    pub fn remove(&mut self, id: &str) -> Option<OpenCall> {
        let open = self.calls.remove(self.calls.iter().position(|open| open.call.id.as_str() == id)?);
        self.closed.insert(open.call.id.clone());
        Some(open)
    }

    pub fn close(&mut self, id: &str, end: &ToolEnd) -> Option<OpenCall> {
        let open = self.remove(id)?;
        let refused = open.refusal.as_ref().filter(|_| end.status != ItemStatus::Completed);
        let refused = refused.map(|reason| ToolEnd::saying(ItemStatus::Declined, reason));
        match open.call.ended(refused.as_ref().unwrap_or(end)) {
            Some(item) if open.is_shown => self.complete(item),
            Some(item) if self.admit() => {
                open.call.started().into_iter().for_each(|started| self.start(started));
                self.complete(item);
            }
            _ => {}
        }
        Some(open)
    }

    /// Fails a call that will have no result.
    pub fn abandon(&mut self, id: &str) {
        if let Some(end) = self.call(id).map(|open| ToolEnd::saying(ItemStatus::Failed, &open.output)) {
            self.close(id, &end);
        }
    }

    pub fn abandon_all(&mut self) {
        while let Some(id) = self.calls.first().map(|open| open.call.id.clone()) {
            self.abandon(id.as_str());
        }
        self.closed.clear();
    }
}
