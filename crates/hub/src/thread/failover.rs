//! Carrying a turn on with `fallback_model` when its own model has hit a usage limit.

use tieline_config::Config;
use tieline_protocol::{Tokens, Turn, TurnStatus};

use super::{
    LiveThread,
    conversation::{Ender, Purpose},
    field,
};

impl LiveThread {
    /// The model that would take the running turn over.
    pub(super) fn fallback_model(&self) -> Option<String> {
        let active = self.conversation.active.as_ref().filter(|active| active.purpose == Purpose::Chat)?;
        let can_move =
            self.asked.is_some() && !self.is_side_thread() && self.link.as_ref().is_some_and(|link| !link.is_lent);
        let facts = &active.turn.tieline;
        let model =
            (can_move && facts.failed_over_from.is_none()).then(|| Config::load(&self.hub.home).ok())??.fallback_model;
        model.filter(|model| *model != facts.model)
    }

    /// Returns whether the turn goes on.
    pub(super) fn fail_over(&mut self, report: &Turn) -> bool {
        let error = report.error.as_ref().filter(|error| report.status == TurnStatus::Failed && error.is_usage_limit());
        let Some((model, asked)) = error.and_then(|_| self.fallback_model().zip(self.asked.clone())) else {
            return false;
        };
        match self.change_settings(&mut field("model", &model)) {
            // The session that would have confirmed the change is about to be closed.
            Ok(Some(_)) => self.conversation.set_settings(self.conversation.settings().clone()),
            Ok(None) => {}
            Err(refusal) => {
                self.conversation.notice(format!("`fallback_model` cannot take over: {refusal}"));
                return false;
            }
        }
        self.conversation.close_open_work(Ender::Other);
        self.close_link();
        let is_native = self.agent().is_ok_and(|agent| agent.capabilities().native);
        let agent = self.conversation.record.thread.tieline.agent.clone();
        let Some(active) = &mut self.conversation.active else { return false };
        let facts = &mut active.turn.tieline;
        let exhausted = std::mem::replace(&mut facts.model, model.clone());
        (facts.agent, facts.tokens, facts.failed_over_from) = (agent, Tokens::default(), Some(exhausted.clone()));
        self.conversation.notice(format!("{exhausted} has hit a usage limit, so this thread continues with {model}."));
        self.conversation.save_turn();
        self.ask_again(asked, is_native);
        true
    }
}
