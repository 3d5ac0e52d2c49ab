//! What an agent reports, applied to the conversation.

use std::sync::Arc;

use tieline_agents::{CallId, Event, Ready, Session};
use tieline_protocol::{Error, Fields, Json, Thread, ThreadStatus, Turn, TurnError, TurnId, now_ms, to_json};
use tieline_store::{Record, Write};

use super::{
    LiveThread, Message,
    conversation::{Audience, Output, Purpose},
    link::{Call, Link},
};
use crate::Result;

impl LiveThread {
    /// `None` means that the session has ended.
    pub(super) async fn take_events(&mut self, events: Option<Vec<Event>>) {
        self.conversation.now = now_ms();
        let Some(events) = events else {
            let is_lent = self.link.as_ref().is_some_and(|link| link.is_lent);
            return self
                .abort((!is_lent).then(|| {
                    TurnError::other("The agent's session ended. Send the message again.").of_lost_session()
                }));
        };
        for event in events {
            // What a closed link still had to say is about a session that nobody will go on with.
            if self.link.is_some() {
                self.take_event(event).await;
            }
        }
    }

    pub(super) async fn take_event(&mut self, event: Event) {
        self.note_for_checkpoint(&event);
        let conversation = &mut self.conversation;
        match event {
            Event::Delta(delta) => conversation.stream(delta),
            Event::Ready(ready) => self.become_ready(*ready),
            Event::TurnStarted(turn) => {
                conversation.turn_started(turn);
                self.note_account();
            }
            Event::ItemStarted { turn, item, rest } => conversation.start_item(&turn, item, rest),
            Event::ItemCompleted { turn, item, rest } => conversation.complete_item(&turn, item, rest),
            Event::Mark(anchor) => {
                let is_whole = conversation.active.as_ref().is_none_or(|active| !active.has_open_items());
                if is_whole && self.link.as_ref().is_some_and(|link| link.is_synced) {
                    self.mark(self.conversation.position, anchor);
                }
            }
            Event::Usage { turn, spent, usage } => conversation.count_usage(&turn, spent, usage),
            Event::TurnEnded { turn, anchor } => {
                self.finish_turn(turn, anchor).await;
                let answers = self.link.as_mut().map(|link| std::mem::take(&mut link.early_answers));
                answers.into_iter().flatten().for_each(|(id, answer)| self.take_reply(id, Ok(answer)));
            }
            Event::Ask { ask, method, turn, params } => conversation.ask(ask, method, turn.as_ref(), params),
            Event::AskWithdrawn(ask) => conversation.withdraw_ask(ask),
            Event::Notify { method, turn, params } => self.take_notification(method, turn.as_ref(), params),
            Event::Notice(message) => conversation.notice(message),
            Event::Reply { call, result } => self.take_reply(call, result),
            Event::Settings(settings) if self.link.as_ref().is_some_and(|link| !link.is_stale) => {
                conversation.set_settings(*settings)
            }
            Event::Settings(_) | Event::Unshown { .. } => {}
            // The turn may yet carry on with another model.
            Event::Status(ThreadStatus::SystemError) if self.fallback_model().is_some() => {}
            Event::Status(status) => self.conversation.set_status(status),
            Event::Background(count) => self.link.iter_mut().for_each(|link| link.background = count),
            Event::Scheduled => self.link.iter_mut().for_each(|link| link.has_schedule = true),
            Event::Terminal { turn, item, has_ended } => self.conversation.show_terminal(&turn, &item, has_ended),
            Event::Allowed(call) => self.allowed.push(call),
            Event::Child { thread, session } => self.lend(*thread, session),
            Event::Failed(error) if self.is_linked() => self.abort(Some(error.of_lost_session())),
            Event::Failed(error) => self.abort(Some(error)),
        }
    }

    fn take_reply(&mut self, id: CallId, result: Result<Json>) {
        let Some(link) = &mut self.link else { return };
        let is_message = self.conversation.waiting.iter().any(|waiting| waiting.call == Some(id));
        if let (true, Ok(answer), Some(active)) = (is_message, &result, &self.conversation.active)
            && Fields::split(answer).get::<Turn>("turn").is_some_and(|turn| !active.is(&turn.id))
            && self.shell.is_none()
        {
            return link.early_answers.push((id, answer.clone()));
        }
        if let Some(call) = link.calls.remove(&id) {
            self.settle_call(id, call, result);
        }
    }

    fn take_notification(&mut self, method: String, turn: Option<&TurnId>, params: Fields) {
        let is_final_limit = || {
            params.get("willRetry") == Some(false)
                && params.get::<TurnError>("error").is_some_and(|error| error.is_usage_limit())
        };
        if method == "error" && is_final_limit() && self.fallback_model().is_some() {
            return;
        }
        if method == "thread/readState/changed" {
            params.get("readState").into_iter().for_each(|state| self.conversation.take_agents_read_state(state));
        } else if method.starts_with("account/") {
            self.conversation.effects.outputs.push(Output::Notification {
                audience: Audience::Followers,
                method,
                params,
            });
        } else {
            self.conversation.pass_on(&method, turn, params);
        }
    }

    fn become_ready(&mut self, mut ready: Ready) {
        let Some(link) = &mut self.link else { return };
        let conversation = &mut self.conversation;
        if let Some(reason) = ready.read_only {
            self.locked = Some(reason.clone());
            conversation.notify("warning", super::field("message", &reason));
            self.refuse_calls(&Error::invalid(&reason));
            return self.abort(Some(TurnError::other(reason)));
        }
        self.locked = None;
        if let Some(description) = &ready.description {
            conversation.record.thread.can_accept_direct_input = description.thread.can_accept_direct_input;
            // A change that is on its way to the agent is newer than its description.
            if std::mem::take(&mut conversation.record.state.ran_elsewhere) || self.queue.is_empty() {
                conversation.adopt_settings(description.settings.clone());
            }
        }
        if link.offered.is_some() && ready.resumed_at.is_none() && !conversation.record.thread.ephemeral {
            let agent = link.agent.id();
            conversation.notice(format!(
                "The earlier {agent} session is gone, so the model gets this thread's history from tieline."
            ));
        }
        conversation.record.state.environment = self.context.environment.fingerprint().to_owned();
        ready.session.clone().into_iter().for_each(|session| conversation.effects.store(Write::Session(session)));
        link.held = ready.resumed_at.unwrap_or(0);
        link.is_synced = link.held >= conversation.position;
        let forked_at = ready.resumed_at.zip(ready.anchor.take());
        link.ready = Some(ready);
        if let Some((position, anchor)) = forked_at {
            self.mark(position, anchor);
        }
        self.note_account();
    }

    pub(super) fn note_account(&mut self) {
        if let Some(ready) = self.link.as_ref().and_then(|link| link.ready.as_ref()) {
            self.conversation.set_account(ready.account);
        }
    }

    pub(super) fn settle_call(&mut self, id: CallId, call: Call, mut result: Result<Json>) {
        let conversation = &mut self.conversation;
        match &mut result {
            Ok(answer) if call.prompt_bytes.is_some() => {
                for waiting in &mut conversation.waiting {
                    waiting.call.take_if(|call| *call == id);
                }
                let mut fields = Fields::split(answer);
                if let Some(turn) = fields.get::<Turn>("turn") {
                    let started_at = turn.started_at;
                    conversation.turn_accepted(turn, Purpose::Chat);
                    if let Some(active) = &conversation.active {
                        fields.set("turn", Turn { started_at, ..active.turn.clone() });
                    }
                }
                if let Some(turn) = fields.get::<TurnId>("turnId") {
                    fields.set("turnId", conversation.resolve(&turn));
                }
                *answer = to_json(&fields);
                self.note_account();
                self.conversation.save_turn();
            }
            Ok(_) => {}
            Err(_) => {
                conversation.waiting.retain(|waiting| waiting.call != Some(id));
                call.earlier.into_iter().for_each(|earlier| conversation.adopt_settings(earlier));
            }
        }
        match (call.request, result) {
            (Some(request), result) => self.reply(request, result),
            // The hub's own prompt was refused, and nobody else would end its turn.
            (None, Err(error)) if call.prompt_bytes.is_some() && self.link.is_some() => {
                self.abort(Some(TurnError::other(error)))
            }
            (None, _) => {}
        }
    }

    /// Gives a subagent's session to a thread of its own.
    fn lend(&self, mut thread: Thread, session: Session) {
        let Some(link) = &self.link else { return };
        let mut settings = self.conversation.settings().clone();
        settings.model = thread.model.clone().unwrap_or(settings.model);
        thread.tieline.agent = link.agent.id().clone();
        thread.ephemeral |= self.conversation.record.thread.ephemeral;
        let ready = link.ready.as_ref().map(|ready| Ready {
            // A native agent's subagent is a thread of its own there, and can be resumed.
            session: link.is_native().then(|| thread.id.as_str().into()),
            account: ready.account,
            ..Ready::default()
        });
        let id = thread.id.clone();
        let mut child =
            Self::new(self.hub.clone(), Arc::clone(&self.context), Record::new(thread, settings.clone()), 0);
        child.link = Some(Link::new(link.agent.clone(), session, settings).lent(ready));
        child.checkpoints = self.checkpoints.lent();
        child.followers.clone_from(&self.followers);
        child.bystanders.clone_from(&self.bystanders);
        child.conversation.record.state.tool_owner.clone_from(&self.conversation.record.state.tool_owner);
        self.hub.threads.send(&self.hub, &id, Message::Subagent(Box::new(child)));
    }
}
