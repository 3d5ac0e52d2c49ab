//! One thread's entries as writes, in batches that keep each transaction short. It runs off the runtime.

use std::{collections::HashSet, pin::Pin};

use tieline_protocol::{
    AgentId, Delta, Fields, ItemId, ItemsView, SessionId, Settings, Stream, Thread, ThreadId, Turn, TurnId, TurnStatus,
    methods::{ItemEntry, Vendor},
    now_ms,
};
use tieline_store::{Record, Result, Store, StoredMark, Tip, Write};
use tieline_transcripts::{Entry, Head};
use tokio::runtime::Handle;

const BATCH_BYTES: usize = 1 << 20;
/// What a row costs to write, whatever it holds.
const ROW_BYTES: usize = 512;

/// The native session that entries come from.
#[derive(Clone)]
pub struct Origin {
    pub vendor: Vendor,
    pub agent: AgentId,
    pub session: SessionId,
    /// Its agent can resume it, and it holds all that the thread had before.
    pub holds_all: bool,
}

pub struct Filling {
    pub head: Head,
    /// The hidden thread that is filled, or else the thread itself.
    pub into: ThreadId,
    pub origin: Option<Origin>,
    pub position: i64,
    /// Whether a turn or an item was added.
    pub has_grown: bool,
    /// Every turn that it was given, and how many of those were new.
    pub turns: HashSet<TurnId>,
    pub new_turns: usize,
    pub last_turn: Option<Turn>,
    pub last_ms: Option<i64>,
    pub tip: Option<Tip>,
    /// Those of the latest turn.
    items: HashSet<ItemId>,
    last_item: Option<(Write, ItemEntry)>,
    has_output: bool,
    anchor: Option<(String, i64)>,
    batches: Batches,
}

impl Filling {
    /// Fills a new, hidden thread.
    pub fn draft(store: &Store, head: Head, origin: Option<Origin>) -> Self {
        let mut record = Record::new(
            Thread { created_at: head.thread.created_at, ..Thread::new(Default::default(), now_ms()) },
            Settings::default(),
        );
        record.state.draft = true;
        let mut filling = Self::new(store, head, origin, record.thread.id.clone());
        filling.batches.writes.push(Write::Record(Box::new(record)));
        filling
    }

    /// Adds to the thread itself. `open` is its last turn and that turn's items, if more of it may come.
    pub fn onwards(
        store: &Store,
        head: Head,
        origin: Option<Origin>,
        position: i64,
        open: Option<(TurnId, HashSet<ItemId>)>,
    ) -> Self {
        let (into, (turn, items)) = (head.thread.id.clone(), open.unzip());
        Self {
            position,
            turns: HashSet::from_iter(turn),
            items: items.unwrap_or_default(),
            ..Self::new(store, head, origin, into)
        }
    }

    fn new(store: &Store, head: Head, origin: Option<Origin>, into: ThreadId) -> Self {
        Self {
            batches: Batches {
                store: store.clone(),
                thread: into.clone(),
                writes: Vec::new(),
                bytes: 0,
                storing: None,
            },
            head,
            into,
            origin,
            position: 0,
            has_grown: false,
            turns: HashSet::new(),
            new_turns: 0,
            last_turn: None,
            last_ms: None,
            tip: None,
            items: HashSet::new(),
            last_item: None,
            has_output: false,
            anchor: None,
        }
    }

    pub fn is_draft(&self) -> bool {
        self.into != self.head.thread.id
    }

    pub fn take(&mut self, entry: Entry) -> Result<()> {
        if !matches!(entry, Entry::Output(_)) {
            self.close_output();
        }
        match entry {
            Entry::Thread(_) => {}
            Entry::Turn(turn) => self.put_turn(*turn),
            Entry::Item(entry) => self.put_item(entry),
            Entry::Output(text) => self.put_output(text),
            Entry::Anchor(anchor) => self.anchor = Some((anchor, self.position)),
        }
        if self.batches.bytes > BATCH_BYTES { self.batches.send() } else { Ok(()) }
    }

    fn advance(&mut self) {
        (self.position, self.has_grown) = (self.position + 1, true);
    }

    fn put_turn(&mut self, mut turn: Turn) {
        if self.turns.insert(turn.id.clone()) {
            self.put_anchor();
            self.advance();
            self.new_turns += 1;
            self.items.clear();
        }
        if turn.status == TurnStatus::InProgress {
            turn.status = TurnStatus::Interrupted;
        }
        (turn.items, turn.items_view) = (Vec::new(), ItemsView::NotLoaded);
        self.last_turn = Some(turn.clone());
        self.batches.push(Write::Turn { position: self.position, turn: Box::new(turn), waiting: Vec::new() }, 0);
    }

    fn put_item(&mut self, mut entry: ItemEntry) {
        if self.items.insert(entry.item.id.clone()) {
            self.advance();
        }
        if entry.completed_at_ms.is_none() {
            entry.item = entry.item.abandoned();
        }
        let thread = &mut self.head.thread;
        if thread.preview.is_empty() {
            thread.preview = entry.item.preview().unwrap_or_default();
        }
        self.last_ms = self.last_ms.max(entry.completed_at_ms);
        let (turn, item, position) = (entry.turn_id.clone(), entry.item.clone().bounded(), self.position);
        let (bytes, is_cut) = (item.json().len(), item.json().len() != entry.item.json().len());
        let write =
            Write::Item { turn, position, item, started_ms: entry.started_at_ms, completed_ms: entry.completed_at_ms };
        let whole_output = is_cut.then(|| Fields::of(&entry.item).get("aggregatedOutput")).flatten();
        self.batches.push(write.clone(), bytes);
        self.last_item = Some((write, entry));
        whole_output.into_iter().for_each(|text| self.put_output(text));
    }

    fn put_output(&mut self, text: String) {
        let Some((_, ItemEntry { turn_id, item, .. })) = &self.last_item else { return };
        let mut rest = &*text;
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(BATCH_BYTES));
            let delta =
                Delta { turn: turn_id.clone(), item: item.id.clone(), stream: Stream::Output, text: piece.to_owned() };
            self.batches.push(Write::Chunk(delta), piece.len());
        }
        self.has_output = true;
    }

    /// The store adds chunks to their item until that is written again.
    fn close_output(&mut self) {
        if let Some((write, _)) = self.last_item.take().filter(|_| std::mem::take(&mut self.has_output)) {
            self.batches.push(write, 0);
        }
    }

    /// A thread is cut only between turns, so a turn's last anchor is the one that is kept.
    fn put_anchor(&mut self) {
        let (Some((anchor, position)), Some(origin), true) = (self.anchor.take(), self.origin.clone(), self.has_grown)
        else {
            return;
        };
        let tip = Tip {
            session: origin.session.clone(),
            anchor: Some(anchor.clone()),
            position: origin.holds_all.then_some(position),
        };
        let mark = Write::Mark(origin.agent, StoredMark { position, session: origin.session, anchor });
        self.batches.push(if origin.holds_all { mark } else { Write::Tip(tip.clone()) }, 0);
        self.tip = Some(tip);
    }

    /// Returns once all is stored.
    pub fn finish(&mut self) -> Result<()> {
        self.close_output();
        self.put_anchor();
        self.batches.send()?;
        self.batches.wait()
    }
}

/// The store writes one batch while the next is made.
struct Batches {
    store: Store,
    thread: ThreadId,
    writes: Vec<Write>,
    bytes: usize,
    storing: Option<Pin<Box<dyn Future<Output = Result<()>> + Send + Sync>>>,
}

impl Batches {
    fn push(&mut self, write: Write, bytes: usize) {
        self.bytes += bytes + ROW_BYTES;
        self.writes.push(write);
    }

    fn send(&mut self) -> Result<()> {
        self.wait()?;
        self.bytes = 0;
        self.storing = Some(Box::pin(self.store.write(&self.thread, std::mem::take(&mut self.writes).into())));
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        self.storing.take().map_or(Ok(()), |storing| Handle::current().block_on(storing))
    }
}
