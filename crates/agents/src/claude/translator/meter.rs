//! Tokens: the context gauge, and a count in which each one appears once.

use tieline_protocol::{TokenUsage, Tokens};

use super::lane::Lane;
use crate::{Event, claude::wire::Usage};

pub struct Meter {
    pub window: Option<u64>,
    /// How much of Claude Code's running total has been reported.
    counted: Tokens,
    request: Usage,
    last: Tokens,
}

impl Meter {
    pub fn new(window: Option<u64>, counted: Tokens) -> Self {
        Self { window, counted, request: Usage::default(), last: Tokens::default() }
    }

    pub fn open_request(&mut self, usage: Usage) {
        self.request = usage;
    }

    pub fn close_request(&mut self, usage: Usage, lane: &mut Lane) {
        self.last = std::mem::take(&mut self.request).updated(usage).tokens();
        self.report(self.last, lane);
    }

    /// A whole message is all that tells of a request that did not stream.
    pub fn observe(&mut self, usage: Usage) {
        self.last = Some(usage.tokens()).filter(|tokens| tokens.input_tokens > 0).unwrap_or(self.last);
    }

    pub fn shrink_to(&mut self, tokens: u64, lane: &mut Lane) {
        self.last = Tokens { total_tokens: tokens, input_tokens: tokens, ..Tokens::default() };
        self.report(Tokens::default(), lane);
    }

    /// Reports what only the running total shows: subagents, compaction and broken requests.
    pub fn settle(&mut self, total: Tokens, lane: &mut Lane) {
        let rest = total.since(self.counted);
        if rest != Tokens::default() {
            self.report(rest, lane);
        }
    }

    fn report(&mut self, spent: Tokens, lane: &mut Lane) {
        self.counted += spent;
        let usage = TokenUsage { last: self.last, model_context_window: self.window, ..TokenUsage::default() };
        lane.events.push(Event::Usage { turn: lane.turn.clone(), spent, usage });
    }
}
