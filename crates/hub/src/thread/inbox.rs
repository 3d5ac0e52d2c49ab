//! The thread's durable queue. Each entry gets a turn of its own, once the thread is idle.
//!
//! An entry is marked as sent before its agent hears of it. Once the thread is idle again, the history shows whether it
//! arrived, so that after a crash it is neither lost nor sent twice.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use tieline_agents::Context;
use tieline_protocol::{
    Error, Fields, ItemId, Json, UserInput,
    methods::{QueueAddParams, QueueEntryResponse, QueuedSubmission},
    to_json,
};
use tieline_store::{Fate, InboxEntry, Stage, Write};

use super::{LiveThread, field, requests::Answer};
use crate::{Result, client::Request, hub::Hub, local::LocalClient};

const MAX_ENTRIES: usize = 1000;

#[derive(Default)]
pub struct Inbox {
    waiting: Vec<InboxEntry>,
    sent: Option<InboxEntry>,
    /// An earlier hub sent it, and stopped before its turn ended.
    is_cut_off: bool,
}

impl Inbox {
    pub fn stored(mut waiting: Vec<InboxEntry>) -> Self {
        let sent = waiting.extract_if(.., |entry| entry.stage != Stage::Waiting).last();
        Self { waiting, is_cut_off: sent.is_some(), sent }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.sent.is_none()
    }

    fn index_of(&self, id: &str) -> Result<usize> {
        let index = self.waiting.iter().position(|entry| entry.submission.id == id);
        index.ok_or_else(|| Error::invalid(format_args!("queuedSubmissionId: queued submission not found: {id}")))
    }
}

/// Has the threads whose messages an earlier hub left take them up, if `context` is the environment that they ran in.
pub async fn wake_threads_with_mail(hub: Arc<Hub>, context: Arc<Context>) {
    let environment = context.environment.fingerprint().to_owned();
    for id in hub.store.read(move |reader| reader.threads_with_mail(&environment)).await.unwrap_or_default() {
        LocalClient::new(&hub, context.clone()).call("thread/read", field("threadId", id)).await.ok();
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    queued_submission_id: String,
}

fn check_input(request: &Request) -> Result<()> {
    #[derive(Deserialize)]
    struct Params {
        input: Vec<UserInput>,
    }
    match request.parse::<Params>()?.input.is_empty() {
        true => Err(Error::invalid("input must not be empty")),
        false => Ok(()),
    }
}

impl LiveThread {
    pub(super) async fn serve_inbox(&mut self, request: &Request) -> Result<Answer> {
        match &*request.method {
            "thread/queue/add" => self.add_entry(request).await,
            "thread/queue/list" => self.list_entries(request),
            "thread/queue/update" => self.update_entry(request),
            "thread/queue/delete" => self.delete_entry(request),
            "thread/queue/reorder" => self.reorder_entries(request),
            "thread/queue/start" => self.start_entry(request).await,
            method => Err(Error::unsupported(method)),
        }
    }

    async fn add_entry(&mut self, request: &Request) -> Result<Answer> {
        let QueueAddParams { client_user_message_id, input, responsesapi_client_metadata, .. } = request.parse()?;
        check_input(request)?;
        self.check_takes_input()?;
        let client_id = client_user_message_id.clone();
        if let Some(earlier) = self.query(move |reader, id| reader.submission(id, &client_id)).await? {
            return Ok(Answer::of(&QueueEntryResponse { queued_submission: earlier }));
        }
        if self.inbox.waiting.len() >= MAX_ENTRIES {
            return Err(Error::invalid(format_args!("{MAX_ENTRIES} messages are queued; delete some, or wait")));
        }
        let id = ItemId::generate().to_string();
        let submission = QueuedSubmission { id, client_user_message_id, input, responsesapi_client_metadata };
        let last = self.inbox.waiting.iter().chain(&self.inbox.sent).map(|entry| entry.rank).max();
        let entry =
            InboxEntry { submission: submission.clone(), rank: last.map_or(0, |rank| rank + 1), stage: Stage::Waiting };
        // Written apart, so that a message which was refused for a full disk is not delivered later.
        self.hub.store.write(&self.id(), [Write::Inbox(entry.clone())].into()).await?;
        self.inbox.waiting.push(entry);
        self.show_inbox();
        Ok(Answer::of(&QueueEntryResponse { queued_submission: submission }))
    }

    /// Puts a message that was accepted earlier before all that wait.
    pub(super) fn queue_first(&mut self, client_id: Option<String>, input: Json) {
        let id = ItemId::generate().to_string();
        let client_user_message_id = client_id.unwrap_or_else(|| id.clone());
        let submission = QueuedSubmission { id, client_user_message_id, input, responsesapi_client_metadata: None };
        let rank = self.inbox.waiting.first().map_or(0, |first| first.rank - 1);
        let entry = InboxEntry { submission, rank, stage: Stage::Waiting };
        self.conversation.effects.store(Write::Inbox(entry.clone()));
        self.inbox.waiting.insert(0, entry);
        self.show_inbox();
    }

    fn list_entries(&self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        struct Params {
            cursor: Option<String>,
            limit: Option<usize>,
        }
        let Params { cursor, limit } = request.parse()?;
        let from = cursor.map_or(Ok(i64::MIN), |cursor| cursor.parse());
        let from = from.map_err(|_| Error::invalid("cursor: it is not one that this method gave"))?;
        let mut entries = self.inbox.waiting.iter().filter(|entry| entry.rank >= from);
        let data: Vec<_> = entries.by_ref().take(limit.unwrap_or(100).max(1)).map(|entry| &entry.submission).collect();
        Ok(Answer::of(&field("data", data).with("nextCursor", entries.next().map(|entry| entry.rank.to_string()))))
    }

    fn update_entry(&mut self, request: &Request) -> Result<Answer> {
        check_input(request)?;
        let (index, params) = (self.inbox.index_of(&request.parse::<Named>()?.queued_submission_id)?, request.fields());
        let entry = &mut self.inbox.waiting[index];
        params.get::<Json>("input").into_iter().for_each(|input| entry.submission.input = input);
        let metadata = params.get::<Json>("responsesapiClientMetadata");
        if let Some(metadata) = metadata.filter(|metadata| !["null", "{}"].contains(&metadata.get())) {
            entry.submission.responsesapi_client_metadata = Some(metadata);
        }
        let entry = entry.clone();
        self.conversation.effects.store(Write::Inbox(entry.clone()));
        self.show_inbox();
        Ok(Answer::of(&QueueEntryResponse { queued_submission: entry.submission }))
    }

    fn delete_entry(&mut self, request: &Request) -> Result<Answer> {
        let index = self.inbox.index_of(&request.parse::<Named>()?.queued_submission_id).ok();
        if let Some(entry) = index.map(|index| self.inbox.waiting.remove(index)) {
            self.conversation.effects.store(Write::Withdraw(entry.submission.client_user_message_id));
            self.show_inbox();
        }
        Ok(Answer::of(&field("deleted", index.is_some())))
    }

    fn reorder_entries(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            queued_submission_ids: Vec<String>,
        }
        let (Params { queued_submission_ids: ids }, waiting) = (request.parse()?, &mut self.inbox.waiting);
        let present: BTreeSet<&String> = waiting.iter().map(|entry| &entry.submission.id).collect();
        if ids.len() != present.len() || present != ids.iter().collect() {
            return Err(Error::invalid("queuedSubmissionIds: name every queued submission once; list them again"));
        }
        let ranks: Vec<i64> = waiting.iter().map(|entry| entry.rank).collect();
        waiting.sort_by_cached_key(|entry| ids.iter().position(|id| *id == entry.submission.id));
        for (entry, rank) in waiting.iter_mut().zip(ranks).filter(|(entry, rank)| entry.rank != *rank) {
            entry.rank = rank;
            self.conversation.effects.store(Write::Inbox(entry.clone()));
        }
        self.show_inbox();
        Ok(Answer::empty())
    }

    async fn start_entry(&mut self, request: &Request) -> Result<Answer> {
        self.check_idle()?;
        self.settle_sent().await?;
        self.check_idle()?;
        let index = match request.fields().get::<String>("queuedSubmissionId") {
            Some(id) => self.inbox.index_of(&id)?,
            None if self.inbox.waiting.is_empty() => return Err(Error::invalid("the queue is empty")),
            None => 0,
        };
        self.prepare_turn(&request.client)?;
        self.send_entry(index)
    }

    fn send_entry(&mut self, index: usize) -> Result<Answer> {
        let (mut params, position) = (Fields::of(&self.inbox.waiting[index].submission), self.conversation.position);
        params.remove("id");
        let answer = self.start_turn(params.with("threadId", self.id()))?;
        let entry = InboxEntry { stage: Stage::Sent(position), ..self.inbox.waiting.remove(index) };
        self.conversation.effects.store(Write::Inbox(entry.clone()));
        self.inbox.sent = Some(entry);
        self.show_inbox();
        Ok(answer)
    }

    /// For an idle thread: starts the next entry's turn, unless the queue is paused.
    pub(super) async fn deliver_inbox(&mut self) {
        // On a full disk it waits for the next try to store.
        if self.inbox.sent.is_some() && self.commit().await.is_err() {
            return;
        }
        let delivered = async {
            let is_due = !self.inbox.waiting.is_empty() && !self.conversation.record.state.inbox_paused;
            if self.link.is_none() && (is_due || self.inbox.is_cut_off) {
                // The end of the last turn must not wait for an agent to start.
                self.flush().await;
                self.rejoin_agent().await?;
                self.open_native_link().await;
            }
            self.settle_sent().await?;
            match self.is_idle() && !self.inbox.waiting.is_empty() && !self.conversation.record.state.inbox_paused {
                true => self.send_entry(0).map(drop),
                false => Ok(()),
            }
        };
        if let Err(error) = delivered.await {
            self.conversation.notice(format!("The queued message is still waiting: {error}"));
            self.pause_inbox(true);
        }
    }

    async fn settle_sent(&mut self) -> Result<()> {
        let Some(mut entry @ InboxEntry { stage: Stage::Sent(after), .. }) = self.inbox.sent.clone() else {
            return Ok(());
        };
        // The history must be whole, also where the agent took the message and died before it said so.
        self.commit().await?;
        self.fill_from_agent().await?;
        let is_cut_off = self.inbox.is_cut_off;
        let client_id = entry.submission.client_user_message_id.clone();
        let fate = self.query(move |reader, id| reader.fate(id, &client_id, after)).await?;
        self.inbox.is_cut_off = false;
        match fate {
            // The thread shows it, so a session that lacks it gets it in a handoff.
            Fate::Unanswered if is_cut_off => {
                return self.start_turn(field("threadId", self.id()).with("input", [(); 0])).map(drop);
            }
            Fate::Unanswered | Fate::Answered => {
                (entry.stage, entry.submission.input) = (Stage::Delivered, to_json(&[(); 0]))
            }
            Fate::Absent => {
                entry.stage = Stage::Waiting;
                self.inbox
                    .waiting
                    .insert(self.inbox.waiting.partition_point(|other| other.rank < entry.rank), entry.clone());
                self.show_inbox();
                self.pause_inbox(!is_cut_off);
            }
        }
        self.inbox.sent = None;
        self.conversation.effects.store(Write::Inbox(entry));
        Ok(())
    }

    /// A paused queue waits for a person to start a turn. An empty one has nothing to hold back.
    pub(super) fn pause_inbox(&mut self, paused: bool) {
        let paused = paused && !self.inbox.waiting.is_empty();
        if std::mem::replace(&mut self.conversation.record.state.inbox_paused, paused) != paused {
            self.conversation.save();
        }
    }

    fn show_inbox(&mut self) {
        self.pause_inbox(self.conversation.record.state.inbox_paused);
        self.conversation.notify("thread/queue/changed", Fields::default());
    }
}
