//! The stream that every format is read into and written from, so that no thread has to fit in memory.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};
use tieline_protocol::{
    AgentId, Item, ItemBody, ItemId, SessionId, Thread, ThreadId, Turn, TurnFacts, TurnId, TurnStatus, UserInput,
    methods::ItemEntry,
};

#[derive(Clone, Debug)]
pub enum Entry {
    /// Opens a thread. All up to the next one belongs to it.
    Thread(Box<Head>),
    /// Opens a turn, without its items. One with the id of the last takes its place.
    Turn(Box<Turn>),
    /// One with the id of an earlier item of the turn takes its place.
    Item(ItemEntry),
    /// The next piece of all that the last item printed, when that is more than the item carries.
    Output(String),
    /// The native session, cut here, holds all that came before.
    Anchor(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    pub thread: Thread,
    pub archived: bool,
    /// The native sessions whose turns the thread already has, so that they are not found again as new.
    pub sessions: Vec<SessionTip>,
    /// For a subagent, the parent's turn that started it.
    #[serde(skip)]
    pub spawned_in: Option<TurnId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionTip {
    pub id: SessionId,
    /// The last anchor of it that the thread has had.
    pub anchor: Option<String>,
}

/// What a reader passed over.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Losses {
    pub skipped_lines: usize,
    pub warning: Option<String>,
}

pub type Sink<'a> = &'a mut dyn FnMut(Entry) -> io::Result<()>;

pub(crate) fn refusal(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// The id of a thread that is made from something named `name`, which is the same each time. A UUID stands for itself.
/// Ids become file names, so nothing else from a file is ever used as one.
pub fn thread_id_for(name: &str) -> ThreadId {
    use sha2::{Digest, Sha256};
    let hashed = || uuid::Builder::from_random_bytes(std::array::from_fn(|at| Sha256::digest(name)[at])).into_uuid();
    uuid::Uuid::try_parse(name).unwrap_or_else(|_| hashed()).to_string().into()
}

/// A session's id, if `name` is one.
pub fn session_id(name: &str) -> Option<SessionId> {
    (name.len() == 36 && uuid::Uuid::try_parse(name).is_ok()).then(|| name.to_lowercase().into())
}

pub(crate) fn new_thread(id: ThreadId, cwd: Option<&Path>, created_ms: Option<i64>, agent: &str) -> Thread {
    let mut thread = Thread::new(cwd.map(Path::to_owned).unwrap_or_default(), created_ms.unwrap_or_default());
    (thread.session_id, thread.id, thread.tieline.agent) = (id.to_string(), id, agent.into());
    thread
}

pub(crate) fn user_message(id: ItemId, content: Vec<UserInput>) -> Item {
    Item::new(id, &ItemBody::UserMessage { client_id: None, content })
}

pub(crate) fn time_ms(text: &str) -> Option<i64> {
    text.parse().ok().map(jiff::Timestamp::as_millisecond)
}

/// Gathers the items of a native session into turns.
pub(crate) struct Turns<'a> {
    pub sink: Sink<'a>,
    /// Who runs the next turn.
    pub facts: TurnFacts,
    /// The time of the record that is being read.
    pub now_ms: Option<i64>,
    pub open: Option<Turn>,
    started_ms: Option<i64>,
    last_ms: Option<i64>,
}

impl<'a> Turns<'a> {
    pub fn new(sink: Sink<'a>, agent: AgentId, session: Option<SessionId>) -> Self {
        let facts = TurnFacts { agent, copied_from: session, ..TurnFacts::default() };
        Self { sink, facts, now_ms: None, open: None, started_ms: None, last_ms: None }
    }

    /// Until it is told otherwise, a turn reads as cut off.
    pub fn begin(&mut self, id: TurnId) -> io::Result<()> {
        self.end()?;
        (self.started_ms, self.last_ms) = (self.now_ms, self.now_ms);
        let started_at = self.now_ms.map(|ms| ms / 1000);
        let turn = Turn { started_at, tieline: self.facts.clone(), ..Turn::ended(id, TurnStatus::Interrupted, None) };
        (self.sink)(Entry::Turn(Box::new(self.open.insert(turn).clone())))
    }

    pub fn set_status(&mut self, status: TurnStatus) {
        self.open.iter_mut().for_each(|turn| (turn.status, turn.error) = (status, None));
    }

    /// An item that comes outside a turn opens one.
    pub fn add(&mut self, item: Item) -> io::Result<()> {
        if self.open.is_none() {
            self.begin(item.id.as_str().into())?;
        }
        let turn_id = self.open.as_ref().map(|turn| turn.id.clone()).unwrap_or_default();
        self.last_ms = self.now_ms;
        (self.sink)(Entry::Item(ItemEntry { turn_id, item, started_at_ms: self.now_ms, completed_at_ms: self.now_ms }))
    }

    pub fn end(&mut self) -> io::Result<()> {
        let Some(mut turn) = self.open.take() else { return Ok(()) };
        turn.completed_at = self.last_ms.map(|ms| ms / 1000);
        turn.duration_ms = self.last_ms.zip(self.started_ms).map(|(last, first)| (last - first).max(0));
        turn.tieline.clone_from(&self.facts);
        (self.sink)(Entry::Turn(Box::new(turn)))
    }
}
