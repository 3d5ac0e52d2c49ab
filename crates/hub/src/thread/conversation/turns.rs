//! Turns: begun, announced, ended.

use std::collections::HashSet;

use tieline_protocol::{
    AccountKind, Fields, Item, ItemId, ItemsView, ReadState, ThreadStatus, Turn, TurnFacts, TurnId, TurnStatus,
    UnreadPosition,
};
use tieline_store::Write;

use super::{Audience, Conversation, Waiting, field, items::OpenItem};

pub struct ActiveTurn {
    pub turn: Turn,
    pub position: i64,
    pub purpose: Purpose,
    /// The agent's own id for the turn, where that is another.
    pub alias: Option<TurnId>,
    /// The agent is about to repeat a prompt that the turn already shows.
    pub expects_echo: bool,
    /// Its last compaction, if that came without a summary.
    pub compaction: Option<Item>,
    pub(super) announced: bool,
    pub(super) error_shown: bool,

    pub(super) used_tools: bool,
    pub(super) last_message: Option<tieline_protocol::Item>,
    pub(super) open: Vec<OpenItem>,
    pub(super) completed: HashSet<ItemId>,
    started_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Chat,
    Compaction,
    /// The user's own command, which no agent has a part in.
    Shell,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ender {
    /// It has told clients all that they should hear. A command that it leaves open may run on and complete later.
    NativeAgent,
    Other,
}

pub struct Ended {
    /// The hub added items that the agent's session does not have.
    pub added_items: bool,
    /// Messages that came too late for the turn, and still want an answer.
    pub unanswered: Vec<Waiting>,
}

pub struct Outcome {
    pub turn: Turn,
    pub purpose: Purpose,
    pub used_tools: bool,
}

impl ActiveTurn {
    pub fn is(&self, id: &TurnId) -> bool {
        self.turn.id == *id || self.alias.as_ref() == Some(id)
    }

    pub fn has_open_items(&self) -> bool {
        !self.open.is_empty()
    }
}

impl Conversation {
    /// Puts a turn on record. Clients hear of it from [`Conversation::announce_turn`].
    pub fn begin_turn(&mut self, mut turn: Turn, purpose: Purpose) {
        debug_assert!(self.active.is_none(), "one turn at a time");
        let (agent, model) = (self.record.thread.tieline.agent.clone(), self.settings().model.clone());
        let notices = std::mem::take(&mut self.early_notices);
        turn.tieline = TurnFacts { agent, model, notices, ..TurnFacts::default() };
        turn.started_at.get_or_insert(self.now / 1000);
        self.position += 1;
        self.last_turn = Some(turn.id.clone());
        self.active = Some(ActiveTurn {
            turn,
            position: self.position,
            purpose,
            alias: None,
            expects_echo: false,
            compaction: None,
            announced: false,
            error_shown: false,

            used_tools: false,
            last_message: None,
            open: Vec::new(),
            completed: HashSet::new(),
            started_ms: self.now,
        });
        if let Some(prompt) = self.waiting.first().map(|waiting| waiting.item.clone()) {
            self.take_preview(&prompt);
        }
        (self.record.recency_ms, self.record.thread.recency_at) = (self.now, Some(self.now / 1000));
        if !std::mem::replace(&mut self.record.state.begun, true) && !self.record.thread.ephemeral {
            self.announce(Audience::Others);
        }
        self.touch();
        self.save_turn();
    }

    /// A turn that the agent reports. If the hub has begun one too, the two are the same.
    pub fn turn_started(&mut self, turn: Turn) {
        self.turn_accepted(turn, Purpose::Chat);
        self.announce_turn();
    }

    /// Like [`Conversation::turn_started`], for a turn that the agent has yet to announce.
    pub fn turn_accepted(&mut self, turn: Turn, purpose: Purpose) {
        match &mut self.active {
            Some(active) if active.turn.id != turn.id => active.alias = Some(turn.id),
            Some(active) => active.turn.rest = turn.rest,
            None if self.last_turn.as_ref() == Some(&turn.id) => {}
            None => self.begin_turn(turn, purpose),
        }
    }

    pub fn announce_turn(&mut self) {
        let Some(active) = self.active.as_mut().filter(|active| !active.announced) else { return };
        active.announced = true;
        let params = field("turn", &active.turn);
        self.show_waiting();
        self.notify("turn/started", params);
        self.notices.clone().iter().for_each(|notice| self.show_notice_row(notice));
    }

    pub fn set_account(&mut self, account: AccountKind) {
        if let Some(active) = &mut self.active {
            active.turn.tieline.account = account;
        }
    }

    pub fn save_turn(&mut self) {
        if let Some(active) = &self.active {
            let accepted = self.waiting.iter().filter(|waiting| waiting.call.is_none());
            let waiting = accepted.map(|waiting| waiting.item.clone()).collect();
            self.effects.store(Write::Turn { position: active.position, turn: Box::new(active.turn.clone()), waiting });
        }
    }

    fn touch(&mut self) {
        (self.record.updated_ms, self.record.thread.updated_at) = (self.now, self.now / 1000);
        self.save();
    }

    /// Closes the turn's open items and requests, and leaves the turn running.
    pub fn close_open_work(&mut self, ender: Ender) {
        self.announce_turn();
        if ender == Ender::Other {
            self.withdraw_asks();
        }
        let Some(active) = &mut self.active else { return };
        let (turn, open) = (active.turn.id.clone(), std::mem::take(&mut active.open));
        for item in open.into_iter().map(OpenItem::abandoned) {
            if let Some(active) = &mut self.active {
                active.completed.insert(item.id.clone());
            }
            match ender {
                Ender::NativeAgent => self.store_completed(turn.clone(), self.position, item),
                Ender::Other => self.complete_item(&turn, item, Fields::default()),
            }
        }
    }

    /// Ends the running turn as `report` says. With no turn running, it does nothing.
    pub fn end_turn(&mut self, report: Turn, ender: Ender) -> Option<Ended> {
        self.close_open_work(ender);
        let status = if report.status == TurnStatus::InProgress { TurnStatus::Failed } else { report.status };
        let ended = self.settle_waiting(status, ender)?;
        let ActiveTurn { turn: begun, position, started_ms, error_shown, purpose, used_tools, last_message, .. } =
            self.active.take()?;
        let mut turn = Turn {
            id: begun.id,
            root_turn_id: begun.root_turn_id,
            status,
            started_at: begun.started_at,
            completed_at: Some(self.now / 1000),
            duration_ms: report.duration_ms.or(Some(self.now - started_ms)),
            tieline: TurnFacts { quiet: report.tieline.quiet, ..begun.tieline },
            ..report
        };
        let notices = std::mem::take(&mut self.notices);
        if let Some(error) = turn.error.as_mut().filter(|_| !notices.is_empty()) {
            error.additional_details =
                Some(error.additional_details.iter().chain(&notices).cloned().collect::<Vec<_>>().join("\n"));
        }

        if turn.tieline.quiet {
            last_message.iter().for_each(|message| self.hush_app(&turn.id, message));
        } else if ender == Ender::Other
            && status != TurnStatus::Interrupted
            && self.record.read_state.first_unread.is_none()
        {
            let first_unread = Some(UnreadPosition::Turn { turn_id: turn.id.clone() });
            self.set_read_state(ReadState { first_unread, revision: format!("turn:{}", turn.id) });
        }
        self.set_status(if status == TurnStatus::Failed { ThreadStatus::SystemError } else { ThreadStatus::Idle });
        if let Some(error) = turn.error.as_ref().filter(|_| status == TurnStatus::Failed && !error_shown) {
            self.notify("error", field("turnId", &turn.id).with("error", error).with("willRetry", false));
        }
        self.notify("turn/completed", field("turn", &turn));
        // Codex withdraws its requests only now.
        self.withdraw_asks();
        (turn.items, turn.items_view) = (Vec::new(), ItemsView::NotLoaded);
        self.outcomes.push(Outcome { turn: turn.clone(), purpose, used_tools });
        self.touch();
        self.effects.store(Write::Turn { position, turn: Box::new(turn), waiting: Vec::new() });
        Some(ended)
    }

    /// Decides what becomes of the messages that the model never had.
    fn settle_waiting(&mut self, status: TurnStatus, ender: Ender) -> Option<Ended> {
        let active = self.active.as_mut()?;
        let turn = active.turn.id.clone();
        active.expects_echo = false;
        let (in_flight, mut accepted): (Vec<_>, Vec<_>) =
            self.waiting.drain(..).partition(|waiting| waiting.call.is_some());
        let is_shown = |waiting: &mut Waiting| match status {
            TurnStatus::Failed | TurnStatus::InProgress => true,
            TurnStatus::Interrupted => !waiting.is_steer,
            TurnStatus::Completed => false,
        };
        let shown = accepted
            .extract_if(.., is_shown)
            .map(|waiting| self.complete_item(&turn, waiting.item, Fields::default()))
            .count();
        self.waiting = in_flight;
        accepted.retain(|_| status == TurnStatus::Completed && ender == Ender::Other);
        Some(Ended { added_items: shown > 0, unanswered: accepted })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::{prelude::*, test_runner::RngSeed};
    use tieline_agents::AskId;
    use tieline_protocol::{Delta, Item, ItemBody, Stream};
    use tieline_store::Record;

    use super::*;
    use crate::thread::conversation::Output;

    /// Plays events in any order, as a faulty agent might send them, and gives the notifications' methods and fields.
    fn play(steps: &[(u8, u8)]) -> Vec<(String, Fields)> {
        let mut conversation = Conversation::new(Record::default(), 0, 0, 0);
        let mut turns = 0;
        for &(step, number) in steps.iter().chain(&[(6, 0)]) {
            let (turn, id) = (TurnId::from(format!("turn {turns}")), ItemId::from(format!("item {turns}.{number}")));
            let item = Item::new(id.clone(), &ItemBody::AgentMessage { text: String::new(), phase: None });
            let is_running = conversation.active.is_some();
            match step {
                0 => {
                    turns += usize::from(!is_running);
                    conversation.turn_started(Turn::new(format!("turn {turns}").into()));
                }
                1 if is_running => conversation.start_item(&turn, item, Fields::default()),
                2 => conversation.stream(Delta { turn, item: id, stream: Stream::Message, text: "x".into() }),
                3 if conversation.active.as_ref().is_some_and(|active| !active.completed.contains(&id)) => {
                    conversation.complete_item(&turn, item, Fields::default());
                }
                4 if is_running => conversation.ask(AskId(number.into()), "approve".into(), None, Fields::default()),
                5 => drop(conversation.settle_ask(number.into())),
                6 => drop(conversation.end_turn(Turn::ended(turn, TurnStatus::Interrupted, None), Ender::Other)),
                _ => {}
            }
        }
        let outputs = conversation.effects.outputs.into_iter().map(|output| match output {
            Output::Notification { method, params, .. } => (method, params),
            Output::Ask { id, .. } => ("ask".into(), field("requestId", id)),
            Output::Delta(delta) => ("delta".into(), field("item", field("id", delta.item))),
            Output::Reply(..) => unreachable!(),
        });
        outputs.collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn all_that_opens_closes_once_and_before_its_turn(steps in prop::collection::vec((0..7u8, 0..4u8), 0..80)) {
            let mut is_open: HashMap<String, bool> = HashMap::new();
            for (method, params) in play(&steps) {
                let name = match params.get::<Fields>("item").or(params.get("turn")) {
                    Some(object) => object.get::<String>("id").unwrap(),
                    None => format!("{:?}", params.get::<i64>("requestId")),
                };
                match &*method {
                    "turn/started" | "item/started" | "ask" => prop_assert_eq!(is_open.insert(name, true), None),
                    "delta" => prop_assert_eq!(is_open.get(&name), Some(&true)),
                    "turn/completed" | "item/completed" | "serverRequest/resolved" => {
                        prop_assert_eq!(is_open.insert(name, false), Some(true));
                        prop_assert!(method != "turn/completed" || !is_open.values().any(|&open| open));
                    }
                    _ => {}
                }
            }
            prop_assert!(!is_open.values().any(|&open| open));
        }
    }
}
