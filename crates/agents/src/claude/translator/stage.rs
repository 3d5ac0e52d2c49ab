//! What the tests and the fuzzer put in the hub's place, to hold the translator to its promises.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use tieline_protocol::{Approval, Item, ItemBody, ItemId, Settings, Stream, ThreadId, TurnError, TurnId, to_json};

use super::{Batch, Setup, Translator};
use crate::{
    AskId, Event,
    claude::{prompt::Content, wire::Line},
};

/// Plays Claude Code's lines, and panics unless each item and turn ends once.
pub fn play(stream: &str) {
    let mut stage = Stage::new();
    steps_of(stream).iter().for_each(|step| stage.play(step));
    stage.finish();
}

/// The lines, with the prompts and answers that they imply. A line can also be one word, for what the user does.
pub fn steps_of(stream: &str) -> Vec<Step> {
    let steps = stream.lines().flat_map(|line| {
        let prompt = ["PROMPT", "COMPACT"].into_iter().find(|name| line.contains(name) && line.contains("queued"));
        let answer = match line.contains("DECLINE") {
            true => Some(Step::Answer("decline")),
            false => line.contains("can_use_tool").then_some(Step::Answer("accept")),
        };
        let step = match line {
            "steer" => Step::Steer,
            "interrupt" => Step::Interrupt,
            _ => Step::Line(line.to_owned()),
        };
        [prompt.map(Step::Prompt), Some(step), answer]
    });
    steps.flatten().collect()
}

#[derive(Clone, Debug)]
pub enum Step {
    Line(String),
    Prompt(&'static str),
    Steer,
    Interrupt,
    Answer(&'static str),
}

/// Plays the hub, and fails as soon as something starts or ends out of turn.
pub struct Stage {
    pub translator: Translator,
    prompts: HashMap<&'static str, String>,
    pub turns: HashMap<ThreadId, TurnId>,
    open: HashSet<(TurnId, ItemId)>,
    pub completed: HashMap<(TurnId, ItemId), Item>,
    asks: Vec<AskId>,
    pub ended: Vec<(ThreadId, tieline_protocol::Turn)>,
}

impl Stage {
    pub fn new() -> Self {
        let mut settings = Settings { cwd: "/project".into(), ..Settings::default() };
        settings.policy.approval = Approval::Untrusted;
        let translator = Translator::new(Setup { thread: "main".into(), settings, ..Setup::default() });
        let (prompts, turns, open, completed, asks, ended) = Default::default();
        Self { translator, prompts, turns, open, completed, asks, ended }
    }

    pub fn play(&mut self, step: &Step) {
        let is_idle = !self.turns.contains_key("main");
        self.translator.clock.now_ms += 150;
        match step {
            Step::Line(line) => {
                let line = self.prompts.iter().fold(line.clone(), |line, (name, uuid)| line.replace(name, uuid));
                Line::parse(line.as_bytes()).into_iter().for_each(|line| self.translator.translate(line));
            }
            Step::Prompt(name) if is_idle => {
                let (turn, settings) = (TurnId::generate(), self.translator.setup.settings.clone());
                self.turns.insert("main".into(), turn.clone());
                self.translator.start_turn(turn, settings, Content::default());
                let sent: Value = serde_json::from_slice(self.translator.lines.last().unwrap()).unwrap();
                self.prompts.insert(name, sent["uuid"].as_str().unwrap().to_owned());
            }
            Step::Prompt(_) | Step::Steer => {
                let item =
                    Item::new(ItemId::generate(), &ItemBody::UserMessage { client_id: None, content: Vec::new() });
                self.translator.steer(&self.translator.main.turn.clone(), item, Content::default());
            }
            Step::Interrupt => self.translator.interrupt(),
            Step::Answer(decision) => {
                self.asks
                    .pop()
                    .into_iter()
                    .for_each(|ask| self.translator.answer(ask, Ok(to_json(&json!({"decision": decision})))));
            }
        }
        self.translator.tick();
        self.check();
    }

    fn check(&mut self) {
        for Batch { thread, events, is_last, .. } in self.translator.take_batches() {
            events.into_iter().for_each(|event| self.take(&thread, event));
            assert!(!is_last || !self.turns.contains_key(&thread), "a subagent left with its turn running");
        }
    }

    fn take(&mut self, thread: &ThreadId, event: Event) {
        let running = self.turns.get(thread).cloned();
        match event {
            Event::TurnStarted(turn) => assert_eq!(self.turns.insert(thread.clone(), turn.id), None),
            Event::ItemStarted { turn, item, .. } => {
                assert_eq!(running.as_ref(), Some(&turn));
                let key = (turn, item.id);
                assert!(!self.completed.contains_key(&key) && self.open.insert(key), "an item started twice");
            }
            Event::Delta(delta) => {
                assert!(delta.stream == Stream::Output || self.open.contains(&(delta.turn, delta.item)))
            }
            Event::ItemCompleted { turn, item, .. } => {
                assert_eq!(running.as_ref(), Some(&turn));
                assert!(!item.json().contains(r#""status":"inProgress""#), "{}", item.json());
                let key = (turn, item.id.clone());
                self.open.remove(&key);
                assert!(self.completed.insert(key, item).is_none(), "an item ended twice");
            }
            Event::Ask { ask, turn, .. } => {
                assert!(running.is_some() && turn == running);
                self.asks.push(ask);
            }
            Event::TurnEnded { turn, .. } => {
                assert_eq!(self.turns.remove(thread).as_ref(), Some(&turn.id));
                assert!(!self.open.iter().any(|(open, _)| *open == turn.id), "a turn ended before its items");
                self.ended.push((thread.clone(), turn));
            }
            Event::Failed(_) => drop(self.turns.remove(thread)),
            _ => {}
        }
    }

    /// The process dies, which must leave nothing open.
    pub fn finish(mut self) {
        self.translator.finish(TurnError::other("gone"));
        self.check();
        assert!(self.open.is_empty() && self.turns.is_empty(), "{:?} {:?}", self.open, self.turns);
    }
}
