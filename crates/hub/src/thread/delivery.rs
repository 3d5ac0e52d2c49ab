//! Carrying out effects: first the store, then the clients, then the agent.

use std::{sync::Arc, time::Duration};

use tieline_protocol::{Error, RequestId, TurnError, encode_notification, encode_request};
use tieline_store::Write;
use tokio::time::Instant;

use super::{
    LiveThread,
    conversation::{Audience, Output},
};
use crate::{Result, app, client::Client, dialect, history, hub::FULL_DISK_RETRY, leader, outbox::DeltaLine};

/// The longest that streamed text waits to be stored.
const STORE_DELAY: Duration = Duration::from_millis(250);

impl LiveThread {
    pub(super) async fn flush(&mut self) {
        loop {
            if self.conversation.effects.urgent
                && let Err(error) = self.commit().await
            {
                self.fail_unstored(&error);
            }
            std::mem::take(&mut self.conversation.effects.outputs).into_iter().for_each(|output| self.deliver(output));
            self.drive_link().await;
            if self.conversation.effects.outputs.is_empty() {
                break;
            }
        }
        if !self.conversation.effects.writes.is_empty() {
            self.deadlines.store.get_or_insert_with(|| Instant::now() + STORE_DELAY);
        }
    }

    /// Stores all that waits. What a full disk refuses is kept, and tried again.
    pub(super) async fn commit(&mut self) -> Result<()> {
        let was_urgent = self.conversation.effects.urgent;
        let writes: Arc<[Write]> = self.conversation.effects.take_writes().into();
        self.deadlines.store = None;
        if writes.is_empty() {
            return Ok(());
        }
        let result = self.hub.store.write(&self.id(), writes.clone()).await;
        if let Err(tieline_store::Error::Disk(_)) = result {
            (self.conversation.effects.writes, self.conversation.effects.urgent) = (writes.to_vec(), was_urgent);
            self.deadlines.store = Some(Instant::now() + FULL_DISK_RETRY);
        }
        Ok(result?)
    }

    /// Nothing is acknowledged, and no work goes on, that the history would not show.
    fn fail_unstored(&mut self, error: &Error) {
        tracing::warn!("thread {}: {error}", self.id());
        self.conversation.effects.take_back_success(error);
        if self.conversation.active.is_some() {
            self.abort(Some(TurnError::other(error)));
        }
        self.conversation.effects.urgent = false;
    }

    fn deliver(&mut self, output: Output) {
        match output {
            Output::Reply(request, result) => request.reply(&result),
            Output::Delta(delta) => {
                let line = DeltaLine::new(self.conversation.id(), &delta);
                let readers = self.followers.iter().filter(|follower| follower.wants(delta.stream.method()));
                readers.for_each(|follower| follower.outbox.push_delta(&line));
            }
            Output::Notification { audience, method, params } => {
                history::notice(&self.hub, &self.context, &self.conversation.record, &method, &params);
                let line = encode_notification(&method, &params);
                for client in self.members(audience) {
                    match dialect::notification(&client, &method, &params) {
                        Some(params) => client.notify(&method, &params),
                        None => client.notify_encoded(&method, &line),
                    }
                    if method == "thread/started" && audience != Audience::Followers {
                        self.add_bystander(&client);
                    }
                }
            }
            Output::Ask { audience, id, method, params } => {
                for client in self.members(audience) {
                    let own = dialect::request(&client, &params);
                    client.outbox.push(&encode_request(
                        &RequestId::Number(id),
                        &method,
                        own.as_ref().unwrap_or(&params),
                    ));
                }
            }
        }
    }

    /// A leader's chat has no client of its own, so there it counts as a follower.
    fn add_bystander(&mut self, client: &Arc<Client>) {
        let is_new = self.followers.iter().all(|follower| follower.id != client.id);
        if is_new && app::follows_unasked(client, &self.conversation.record.thread) && self.job().is_none() {
            self.follow(client);
            self.bystanders.extend((!leader::is_led(&self.conversation.record)).then_some(client.id));
        }
    }

    pub(super) fn members(&self, audience: Audience) -> Vec<Arc<Client>> {
        let followers = self.followers.iter().cloned();
        let follows = |client: &Arc<Client>| self.followers.iter().any(|follower| follower.id == client.id);
        let others = || self.hub.clients.all().into_iter().filter(|client| !follows(client));
        match audience {
            Audience::Followers => followers.collect(),
            Audience::NoticeRows => followers.filter(|follower| follower.shows_notices_as_rows()).collect(),
            Audience::App => followers.filter(|follower| follower.is_codex_app()).collect(),
            Audience::TerminalUi => followers.filter(|follower| follower.is_codex_tui()).collect(),
            Audience::One(id) => followers.filter(|follower| follower.id == id).collect(),
            Audience::ToolHost => {
                let owner = self.conversation.record.state.tool_owner.as_deref();
                let candidates = self.starter.clone().filter(follows).into_iter().chain(followers);
                candidates.filter(|client| owner.is_none_or(|owner| client.is_called(owner))).take(1).collect()
            }
            Audience::Others => others().collect(),
            Audience::Everyone => followers.chain(others()).collect(),
        }
    }
}
