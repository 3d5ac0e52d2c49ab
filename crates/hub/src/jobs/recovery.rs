//! What a job does about a stall, a crash and an answer that breaks its schema.

use std::{sync::Arc, time::Duration};

use tieline_agents::Context;
use tieline_protocol::{
    Fields, JobStatus, Turn, TurnStatus, UserInput,
    methods::{Direction, ItemsCursor, ItemsListParams, TurnsListParams},
    now_ms,
};

use super::{Job, answer, following::next_answer, job::Message, registry::Order, run::Run, tally::Tally};
use crate::{
    Result,
    hub::{Hub, blocking},
    local::LocalClient,
    thread::field,
};

/// After this long, a job that goes on by itself would come as a surprise.
const RESUME_WITHIN_MS: i64 = 10 * 60 * 1000;
/// A thread stops an agent that ignores an interrupt before this.
const HALT_LIMIT: Duration = Duration::from_secs(15);

const CARRY_ON: &str = "Your work was cut off, through no fault of yours. Check what is already done, since the last step \
    may or may not have happened, and then carry on with the task and finish it.";

/// Why a job's thread is no longer at work.
#[derive(Clone, Debug)]
pub enum Stop {
    Answered,
    Stalled,
    /// Its agent or the hub has died.
    Cut(String),
    Failed(String),
    Interrupted(String),
    TimedOut,
}

impl Stop {
    /// For a turn that did not complete.
    pub fn after(turn: &Turn) -> Self {
        match (&turn.error, turn.status) {
            (_, TurnStatus::Interrupted) => Self::Interrupted("a client interrupted its turn".to_owned()),
            (Some(error), _) if error.is_lost_session() => Self::Cut(error.message.clone()),
            (Some(error), _) => Self::Failed(error.message.clone()),
            (None, _) => Self::Failed("the turn failed, and its agent gave no cause".to_owned()),
        }
    }

    pub fn hub_stopped() -> Self {
        Self::Interrupted("the hub was stopped".to_owned())
    }
}

impl Run {
    pub async fn work(&mut self) -> Stop {
        let first_turn = self.job.plan.round.first_turn;
        if let Err(stop) = self.open().await {
            return stop;
        }
        let mut cut_off = match first_turn {
            Some(first_turn) => self.replay(first_turn).await.unwrap_or_else(|error| Some(Stop::Failed(error.message))),
            None => {
                self.send();
                None
            }
        };
        loop {
            let stop = match cut_off.take() {
                Some(stop) => stop,
                None => self.follow().await,
            };
            let follow_up = match self.follow_up(stop).await {
                Ok(follow_up) => follow_up,
                Err(stop) => return stop,
            };
            self.halt().await;
            // A message that never reached the thread is sent again as it was.
            if self.tally.messages.contains(&self.job.plan.round.message.id) {
                self.job.plan.round.message = Message::new(vec![UserInput::text(follow_up)]);
            }
            if let Err(error) = self.job.save(&self.hub).await {
                return Stop::Failed(error.message);
            }
            self.send();
        }
    }

    /// What to tell the model next, or else how the job ends.
    async fn follow_up(&mut self, stop: Stop) -> std::result::Result<String, Stop> {
        let stall =
            jiff::SignedDuration::from_millis(self.job.plan.limits.stall_timeout_ms.try_into().unwrap_or(i64::MAX));
        let cause = match &stop {
            _ if self.hub.stopping.is_cancelled() => return Err(Stop::hub_stopped()),
            Stop::Answered => return self.check_answer().await,
            Stop::Interrupted(_) | Stop::TimedOut => return Err(stop),
            _ if self.watch.blame_sleep() => {
                self.log("resuming after the machine slept");
                return Ok(CARRY_ON.to_owned());
            }
            Stop::Failed(_) => return Err(stop),
            Stop::Stalled => format!("the model sent nothing for {stall:#}"),
            Stop::Cut(cause) => cause.clone(),
        };
        let (recovery, allowed) = (&mut self.job.result.recovery, self.job.plan.limits.max_recoveries);
        let attempt = recovery.attempts.unwrap_or(0) + 1;
        recovery.last_error = Some(cause.clone());
        if attempt > allowed {
            return Err(stop);
        }
        (recovery.attempted, recovery.attempts) = (true, Some(attempt));
        let activity = format!("recovering, attempt {attempt} of {allowed}");
        self.log(&format!("{activity}: {cause}"));
        self.job.result.activity = Some(activity);
        self.show().await;
        // A process can be started again at once, but a network takes a moment to come back.
        if self.capabilities().remote
            && let Ok(stop) =
                tokio::time::timeout(std::time::Duration::from_secs(attempt.min(6).pow(2).into()), self.called_off())
                    .await
        {
            return Err(stop);
        }
        Ok(CARRY_ON.to_owned())
    }

    async fn check_answer(&mut self) -> std::result::Result<String, Stop> {
        let (Some(schema), answer) = (self.job.plan.schema.clone(), self.tally.answer.clone()) else {
            return Err(Stop::Answered);
        };
        match blocking(move || answer::fit(&schema, &answer)).await.map_err(|error| Stop::Failed(error.message))? {
            Ok(json) => {
                self.tally.answer = json;
                Err(Stop::Answered)
            }
            Err(faults) if std::mem::replace(&mut self.job.plan.round.was_repaired, true) => {
                Err(Stop::Failed(format!("the answer does not fit the schema, even after a repair: {faults}")))
            }
            Err(faults) => {
                self.log(&format!("repairing the answer: {faults}"));
                Ok(format!(
                    "Your answer does not fit the JSON Schema: {faults}. Give it again, as JSON that fits, and nothing else."
                ))
            }
        }
    }

    /// Interrupts the turn that is running or about to, and waits for it to end.
    pub async fn halt(&mut self) {
        let halted = async {
            let mut interrupted = None;
            while self.tally.running.is_some() || self.starting.is_some() {
                let turn = self.tally.running.clone().unwrap_or_default();
                if interrupted.replace(turn.clone()).as_ref() != Some(&turn) {
                    drop(self.call("turn/interrupt", field("turnId", turn)));
                }
                tokio::select! {
                    started = next_answer(&mut self.starting) => drop(self.take_start(started)),
                    Some(heard) = self.client.next() => drop(self.hear(heard)),
                }
            }
        };
        tokio::time::timeout(HALT_LIMIT, halted).await.ok();
    }

    /// Counts up the turns that an earlier hub ran. Gives what stopped the last one, unless it completed.
    async fn replay(&mut self, first_turn: usize) -> Result<Option<Stop>> {
        let (thread_id, policy) = (self.job.id().clone(), self.job.result.policy.clone());
        let tally = self.hub.store.read(move |reader| {
            let mut params = TurnsListParams {
                thread_id: thread_id.clone(),
                sort_direction: Some(Direction::Asc),
                ..Default::default()
            };
            let (mut turns, mut tally) = (Vec::new(), Tally::default());
            loop {
                let page = reader.turns(&params)?;
                turns.extend(page.data);
                let Some(cursor) = page.next_cursor else { break };
                params.cursor = Some(cursor);
            }
            for turn in turns.into_iter().skip(first_turn) {
                tally.start_turn(turn.id.clone());
                let mut params = ItemsListParams {
                    thread_id: thread_id.clone(),
                    turn_id: Some(turn.id.clone()),
                    ..Default::default()
                };
                loop {
                    let page = reader.items(&params)?;
                    page.data.iter().for_each(|entry| drop(tally.complete_item(&entry.item, true, &policy)));
                    let Some(cursor) = page.next_cursor else { break };
                    params.cursor = Some(ItemsCursor::Page(cursor));
                }
                if turn.status != TurnStatus::InProgress {
                    tally.end_turn(turn);
                }
            }
            Ok(tally)
        });
        self.tally = tally.await?;
        let last =
            self.tally.last_ended.as_ref().filter(|_| self.tally.messages.contains(&self.job.plan.round.message.id));
        Ok(match last.map(|turn| (turn.status, turn)) {
            // The inbox has begun the next turn already.
            _ if self.tally.running.is_some() => None,
            Some((TurnStatus::Completed, _)) => None,
            Some((TurnStatus::Failed, turn)) => Some(Stop::after(turn)),
            _ => Some(Stop::Cut("the hub died while the job ran".to_owned())),
        })
    }

    /// Only a hash of a job's environment is stored, so after a crash it needs a client that has the same.
    async fn await_environment(mut self) {
        let left =
            Duration::from_millis(u64::try_from(self.job.plan.alive_ms + RESUME_WITHIN_MS - now_ms()).unwrap_or(0));
        let expiry = tokio::time::Instant::now() + left;
        let lost = Stop::Interrupted("the hub died, and no client with the job's environment came in time".to_owned());
        let stop = loop {
            tokio::select! {
                biased;
                stop = self.called_off() => break stop,
                () = tokio::time::sleep_until(expiry) => break lost,
                Some(order) = self.orders.recv(), if !left.is_zero() => match order {
                    Order::Adopt(context) => {
                        self.client = LocalClient::new(&self.hub, context);
                        return self.start();
                    }
                    // The reply then finds a job that has ended, and runs it in its own environment.
                    Order::Reply { .. } => break lost,
                    Order::Approve { .. } => {}
                },
            }
        };
        // A report would start its parent's turn, with no environment to run it in.
        self.job.plan.reports_back = false;
        if let Some(first_turn) = self.job.plan.round.first_turn {
            self.replay(first_turn).await.ok();
        }
        if !std::mem::take(&mut self.job.plan.round.baselines).is_empty() {
            self.note_unseen_changes("the hub died, and git cannot run without the job's environment");
        }
        self.finish(stop).await;
    }

    /// Ends the turn, and takes back what waits in the inbox, which would otherwise start one that no job watches.
    pub async fn bring_to_rest(&mut self) {
        let mut unsent = 0;
        let rested = async {
            loop {
                unsent += withdraw(&self.client, field("threadId", self.job.id()), "").await;
                self.catch_up().await;
                self.halt().await;
                if !self.has_mail().await {
                    break;
                }
                // An entry is on its way to the agent, and its turn is yet to be heard of.
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(HALT_LIMIT, rested).await.ok();
        if unsent > 0 {
            self.job.note(format!("Messages that were waiting for it were not sent: {unsent}."));
        }
    }
}

/// Deletes the entries in a thread's inbox whose ids start with `prefix`, and counts them.
pub async fn withdraw(client: &LocalClient, thread: Fields, prefix: &str) -> usize {
    let listed = client.call("thread/queue/list", thread.clone().with("limit", u32::MAX)).await;
    let entries = listed
        .ok()
        .and_then(|listed| Fields::split(&listed).get::<Vec<tieline_protocol::methods::QueuedSubmission>>("data"));
    let mut entries = entries.unwrap_or_default();
    entries.retain(|entry| entry.client_user_message_id.starts_with(prefix));
    let deletions = entries
        .iter()
        .map(|entry| client.call("thread/queue/delete", thread.clone().with("queuedSubmissionId", &entry.id)));
    futures_util::future::join_all(deletions).await.len()
}

/// Gives a task to each job that an earlier hub left unfinished.
pub async fn take_up_unfinished(hub: &Arc<Hub>) -> Result<()> {
    for id in hub.store.read(|reader| reader.unfinished_jobs()).await? {
        let loaded = Job::load(hub, &id).await;
        let Ok(mut job) = loaded.inspect_err(|error| tracing::warn!("cannot take up the job {id}: {error}")) else {
            continue;
        };
        let result = &mut job.result;
        (result.status, result.question, result.needs_user_input) = (JobStatus::Queued, None, false);
        result.activity = Some("waiting for a client with its environment, since the hub died".to_owned());
        let parent = result.parent_thread_id.as_ref().and_then(|parent| hub.jobs.get(parent.as_str()));
        let above = parent.map(|parent| parent.cancelled.clone()).unwrap_or_default();
        let client = LocalClient::new(hub, Arc::new(Context::empty(&hub.home, &hub.executable)));
        hub.threads.tasks.spawn(Run::new(hub, job, client, &above).await_environment());
    }
    Ok(())
}
