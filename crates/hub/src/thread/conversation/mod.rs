//! A thread's state machine. It has no socket, clock or process: the time comes in as `now`, and [`Effects`] come out.
//!
//! Whatever events it is given, each turn and each item ends once.

mod asks;
mod effects;
mod items;
mod notices;
mod turns;

use std::collections::BTreeMap;

pub use effects::{Audience, Effects, Output};
use serde::Serialize;
use tieline_agents::{CallId, Prompt};
use tieline_protocol::{
    Fields, Item, Notice, ReadState, Settings, ThreadId, ThreadStatus, TokenUsage, Tokens, TurnFacts, TurnId,
    UnreadPosition,
};
use tieline_store::{Record, Write};
pub use turns::{ActiveTurn, Ender, Outcome, Purpose};

use crate::client::ClientId;

pub struct Conversation {
    pub record: Record,
    /// The position of the last turn or item.
    pub position: i64,
    pub status: ThreadStatus,
    pub active: Option<ActiveTurn>,
    pub last_turn: Option<TurnId>,
    pub waiting: Vec<Waiting>,
    /// The turns that have ended since the shell last took these.
    pub outcomes: Vec<Outcome>,
    pub effects: Effects,
    /// Unix milliseconds. The shell sets it before each step.
    pub now: i64,
    /// Those that came while no turn ran. The next turn keeps them.
    pub early_notices: Vec<Notice>,
    asks: BTreeMap<i64, asks::Ask>,
    last_ask: i64,
    /// Those of the running turn, or else those that wait for a turn to be shown under.
    notices: Vec<String>,
}

/// A message that is on its way to the model, and becomes an item when the agent says that it has arrived.
pub struct Waiting {
    pub item: Item,
    pub prompt: Prompt,
    /// The call to a native agent that carries it, until that is answered.
    pub call: Option<CallId>,
    /// Its client sent it as a steer, and so takes it back if the turn is interrupted.
    pub is_steer: bool,
}

impl Conversation {
    /// The ids of its requests to clients count up from `first_ask`.
    pub fn new(record: Record, position: i64, first_ask: i64, now: i64) -> Self {
        Self {
            record,
            position,
            status: ThreadStatus::NotLoaded,
            active: None,
            last_turn: None,
            waiting: Vec::new(),
            outcomes: Vec::new(),
            effects: Effects::default(),
            now,
            early_notices: Vec::new(),
            asks: BTreeMap::new(),
            last_ask: first_ask,
            notices: Vec::new(),
        }
    }

    pub fn id(&self) -> &ThreadId {
        &self.record.thread.id
    }

    pub fn settings(&self) -> &Settings {
        &self.record.state.settings
    }

    /// The thread as clients see it, without its turns.
    pub fn thread(&self) -> tieline_protocol::Thread {
        tieline_protocol::Thread { status: self.status.clone(), ..self.record.thread.clone() }
    }

    pub fn save(&mut self) {
        self.effects.store(Write::Record(Box::new(self.record.clone())));
    }

    /// Notifies the thread's followers, adding its id to `params`.
    pub fn notify(&mut self, method: &str, params: Fields) {
        self.notify_to(Audience::Followers, method, params);
    }

    pub fn notify_to(&mut self, audience: Audience, method: &str, params: Fields) {
        let params = params.with("threadId", self.id());
        self.effects.outputs.push(Output::Notification { audience, method: method.to_owned(), params });
    }

    /// Those who may have the thread in a list, and so want to hear of changes to it.
    pub fn onlookers(&self) -> Audience {
        if self.record.state.begun && !self.record.thread.ephemeral { Audience::Everyone } else { Audience::Followers }
    }

    pub fn announce(&mut self, audience: Audience) {
        let params = field("thread", self.thread());
        self.effects.outputs.push(Output::Notification { audience, method: "thread/started".to_owned(), params });
    }

    pub fn set_status(&mut self, status: ThreadStatus) {
        if self.status != status {
            self.notify_to(self.onlookers(), "thread/status/changed", field("status", &status));
            self.status = status;
        }
    }

    /// Changes the settings without telling anyone.
    pub fn adopt_settings(&mut self, settings: Settings) {
        let thread = &mut self.record.thread;
        thread.cwd.clone_from(&settings.cwd);
        thread.model_provider.clone_from(&settings.model_provider);
        thread.model = Some(settings.model.clone());
        thread.reasoning_effort.clone_from(&settings.effort);
        self.record.state.settings = settings;
        self.save();
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.notify("thread/settings/updated", field("threadSettings", &settings));
        self.adopt_settings(settings);
    }

    pub fn set_read_state(&mut self, read_state: ReadState) {
        self.notify_to(self.onlookers(), "thread/readState/changed", field("readState", &read_state));
        self.record.read_state = read_state;
        self.save();
    }

    /// A native agent does not hear what clients have read, so the place of its first unread turn is ours to say.
    pub fn take_agents_read_state(&mut self, mut state: ReadState) {
        let running = self.active.as_ref().map(|active| UnreadPosition::Turn { turn_id: active.turn.id.clone() });
        if state.first_unread.is_some() {
            state.first_unread = self.record.read_state.first_unread.clone().or(running).or(state.first_unread);
        }
        self.set_read_state(state);
    }

    /// Counts what a request cost. With no `total` from the agent, the thread's own goes up by `spent`.
    pub fn count_usage(&mut self, turn: &TurnId, spent: Tokens, mut usage: TokenUsage) {
        let earlier = self.record.state.usage.as_ref();
        if usage.total == Tokens::default() {
            usage.total = earlier.map(|earlier| earlier.total).unwrap_or_default();
            usage.total += spent;
        }
        // A native agent repeats its last figures on resuming, and clients have had ours.
        if self.active.is_none() && earlier == Some(&usage) {
            return;
        }
        let turn = self.resolve(turn);
        if let Some(active) = self.active.as_mut().filter(|_| spent != Tokens::default()) {
            active.turn.tieline.tokens += spent;
            let (turn, cwd) = (active.turn.id.clone(), self.record.thread.cwd.clone());
            // Usage outlives its thread, so it keeps none of the thread's words.
            let facts = TurnFacts { notices: Vec::new(), checklist: Vec::new(), ..active.turn.tieline.clone() };
            self.effects.store_soon(Write::Usage { turn, cwd, facts });
        }
        self.notify("thread/tokenUsage/updated", field("turnId", turn).with("tokenUsage", &usage));
        self.record.state.usage = Some(usage);
    }

    /// Tells a client that has just opened the thread what it could not read from the history.
    pub fn brief(&mut self, client: ClientId) {
        if let (Some(usage), Some(turn)) = (&self.record.state.usage, &self.last_turn) {
            let params = field("turnId", turn).with("tokenUsage", usage);
            self.notify_to(Audience::One(client), "thread/tokenUsage/updated", params);
        }
        self.repeat_asks(client);
    }

    /// Passes on a notification that the hub does not act on.
    pub fn pass_on(&mut self, method: &str, turn: Option<&TurnId>, mut params: Fields) {
        if let Some(turn) = turn {
            params.set("turnId", self.resolve(turn));
        }
        if let Some(active) = self.active.as_mut().filter(|_| method == "error") {
            active.error_shown |= params.get("willRetry") == Some(false);
        }
        self.keep_from(method, &params);
        self.notify(method, params);
    }
}

pub fn field(name: &str, value: impl Serialize) -> Fields {
    Fields::default().with(name, value)
}
