//! How a turn ends: by its agent's word, by an interrupt, or by the loss of the agent.

use std::time::Duration;

use serde::Deserialize;
use tieline_agents::Command;
use tieline_protocol::{Error, Fields, Json, Turn, TurnError, TurnId, TurnStatus, UserInput};
use tokio::time::Instant;

use super::{
    LiveThread,
    conversation::{ActiveTurn, Ender, Waiting},
    field,
    link::Call,
    requests::Answer,
};
use crate::{Result, client::Request};

/// An agent that has not ended its turn this long after an interrupt is stopped.
const INTERRUPT_LIMIT: Duration = Duration::from_secs(10);

impl LiveThread {
    pub(super) fn interrupt_for(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            turn_id: TurnId,
        }
        let Params { turn_id } = request.parse()?;
        // The terminal UI names no turn when it stops one that it has not heard of yet.
        let is_any = turn_id.as_str().is_empty();
        if !is_any {
            self.running_turn(Some(&turn_id), "interrupt")?;
        }
        let is_running = self.conversation.active.is_some() && self.queue.is_empty() && self.shell.is_none();
        if is_running && self.agent()?.capabilities().native {
            self.deadlines.interrupt.get_or_insert_with(|| Instant::now() + INTERRUPT_LIMIT);
            return Ok(self.forward(request, Call::default()));
        }
        self.interrupt();
        Ok(Answer::empty())
    }

    pub(super) fn interrupt(&mut self) {
        let has_not_begun = self.queue.iter().any(|queued| queued.call.prompt_bytes.is_some());
        if has_not_begun && self.link.as_ref().is_none_or(|link| link.ready.is_none()) {
            self.refuse_calls(&Error::invalid("the turn was interrupted before it began"));
            return self.end_turn(TurnStatus::Interrupted, None);
        }
        let Some(active) = &self.conversation.active else { return };
        let turn = field("threadId", self.id()).with("turnId", &active.turn.id);
        self.deadlines.interrupt.get_or_insert_with(|| Instant::now() + INTERRUPT_LIMIT);
        match (&self.shell, &self.link) {
            (Some(shell), _) => drop(shell.commands.send(Command::Interrupt)),
            (None, Some(link)) if link.is_native() => {
                self.enqueue_call("turn/interrupt", self.in_agents_terms(turn), Call::default());
            }
            (None, _) => self.send(Command::Interrupt),
        }
    }

    /// Stops the agent. A running turn fails with `error`, or without one is interrupted.
    pub(super) fn abort(&mut self, error: Option<TurnError>) {
        let refusal = Error::failed(error.as_ref().map_or("the agent was stopped; try again", |error| &error.message));
        let calls = self.link.as_mut().map(|link| std::mem::take(&mut link.calls)).unwrap_or_default();
        self.close_link();
        calls.into_iter().for_each(|(id, call)| self.settle_call(id, call, Err(refusal.clone())));
        self.refuse_calls(&refusal);
        self.end_turn(if error.is_some() { TurnStatus::Failed } else { TurnStatus::Interrupted }, error);
    }

    /// Ends the turn with no word from its agent.
    fn end_turn(&mut self, status: TurnStatus, error: Option<TurnError>) {
        self.close_checkpoint();
        (self.deadlines.interrupt, self.shell, self.asked) = (None, None, None);
        if self.conversation.end_turn(Turn::ended(TurnId::default(), status, error), Ender::Other).is_some() {
            self.link.iter_mut().for_each(|link| link.is_synced = false);
        }
    }

    pub(super) async fn finish_turn(&mut self, report: Turn, anchor: Option<String>) {
        // An agent that takes our ids may end a turn of its own just as ours is sent. Ours has yet to run then.
        let names_turns = self.link.as_ref().is_some_and(|link| link.is_native() || link.is_lent);
        let is_running = |active: &ActiveTurn| active.turn.id == report.id || (names_turns && active.is(&report.id));
        if !self.conversation.active.as_ref().is_some_and(is_running) || self.fail_over(&report) {
            return;
        }
        let is_shell = self.shell.take().is_some();
        let is_native = !is_shell && self.link.as_ref().is_some_and(|link| link.is_native());
        let ender = if is_native { Ender::NativeAgent } else { Ender::Other };
        self.deadlines.interrupt = None;
        self.close_checkpoint();
        self.refresh_git_info().await;
        self.settle_checkpoints_briefly().await;
        self.store_summary().await;
        self.conversation.close_open_work(ender);
        let anchor = anchor.filter(|_| self.link.as_ref().is_some_and(|link| link.is_synced));
        let is_held = anchor.is_some();
        anchor.into_iter().for_each(|anchor| self.mark(self.conversation.position, anchor));
        let has_failed = report.status == TurnStatus::Failed;
        let Some(ended) = self.conversation.end_turn(report, ender) else { return };
        self.asked = None;

        if let Some(link) = self.link.as_mut().filter(|link| !link.is_lent) {
            // A session with a part of the turn that no mark names would get that part twice.
            let is_stateless = link.agent.capabilities().stateless;
            let is_in_doubt = link.is_synced && !is_held && !is_shell && !is_stateless;
            // The next try is to have the token as it is then, from the keyring or from another client.
            link.is_stale |= is_stateless && has_failed;
            link.is_synced &= is_held && !ended.added_items;
            if link.is_stale || (is_in_doubt && link.background == 0) {
                self.close_link();
            }
        }
        self.queue.retain(|queued| !matches!(queued.command, Command::Steer { .. }));
        if !ended.unanswered.is_empty() {
            self.send_again(ended.unanswered);
        }
    }

    /// Gives the messages that came too late for a turn to the next one.
    fn send_again(&mut self, unanswered: Vec<Waiting>) {
        let (is_native, mut queued) = (self.agent().is_ok_and(|agent| agent.capabilities().native), Vec::new());
        for Waiting { item, prompt, .. } in unanswered {
            let shown = Fields::of(&item);
            let params = match shown.get::<Json>("content") {
                Some(input) => {
                    self.conversation.record.state.context.extend(prompt.context);
                    // No turn could hold it through a crash until a native agent has named one.
                    if is_native {
                        queued.push((shown.get("clientId"), input));
                        continue;
                    }
                    field("input", input).with("clientUserMessageId", shown.get::<Json>("clientId"))
                }
                None => field("input", [(); 0]).with("toolOutput", shown),
            };
            if let Err(error) = self.start_turn(params.with("threadId", self.id())) {
                self.conversation.notice(format!("“{}” was not sent: {error}", UserInput::describe(&prompt.input)));
            }
        }
        queued.into_iter().rev().for_each(|(client_id, input)| self.queue_first(client_id, input));
    }
}
