//! The end of a job: its thread is brought to rest, and its result is made, stored and sent on.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tieline_protocol::{Fields, JobResult, JobStatus, Outcome, ThreadId, UserInput, now_ms};
use tieline_workspace::Change;

use super::{
    Caller, changes, file, findings,
    job::Message,
    recovery::{Stop, withdraw},
    run::Run,
    tools, worktree,
};
use crate::{
    hub::{FULL_DISK_RETRY, Hub, blocking},
    local::LocalClient,
    relay,
    thread::field,
};

pub const REPORT_PREFIX: &str = "job/";
const CLEAN_LIMIT: Duration = Duration::from_secs(5);

impl Run {
    pub async fn finish(mut self, stop: Stop) {
        self.orders.close();
        let is_called_off = self.live.cancelled.is_cancelled() || self.hub.stopping.is_cancelled();
        if matches!(stop, Stop::Interrupted(_) | Stop::TimedOut) {
            self.live.cancelled.cancel();
        }
        self.watch.tick(now_ms(), true);
        // A thread that the hub is closing takes no more requests.
        if !self.hub.stopping.is_cancelled() {
            if !matches!(stop, Stop::Answered) {
                self.bring_to_rest().await;
            }
            if self.tally.may_have_written {
                tokio::time::timeout(CLEAN_LIMIT, self.call("thread/backgroundTerminals/clean", Fields::default()))
                    .await
                    .ok();
            }
        }
        self.list_changes().await;
        let stop = self.take_answer(stop).await;
        self.judge(stop);
        if !is_called_off {
            self.report_back().await;
        }
        let saved = self.job.save(&self.hub).await;
        self.show().await;
        if saved.is_err() && !self.save_when_possible().await {
            return;
        }
        self.hub.jobs.remove(self.job.id());
        self.hub.threads.unloaded.notify_one();
    }

    /// Until it is stored, only this task knows that the job has ended. Returns false if a reply has taken the job over.
    async fn save_when_possible(&mut self) -> bool {
        let hub = self.hub.clone();
        while hub.stopping.run_until_cancelled(tokio::time::sleep(FULL_DISK_RETRY)).await.is_some() {
            let _claim = hub.jobs.claim(self.job.id()).await;
            if !hub.jobs.get(self.job.id().as_str()).is_some_and(|live| Arc::ptr_eq(&live, &self.live)) {
                return false;
            }
            if self.job.save(&hub).await.is_ok() {
                break;
            }
        }
        true
    }

    async fn list_changes(&mut self) {
        let (context, mut changed) = (self.context(), std::mem::take(&mut self.tally.edits));
        let (baselines, result) = (std::mem::take(&mut self.job.plan.round.baselines), self.job.result.clone());
        if !changes::folders(&result).is_empty() {
            // Whatever changed beside a job that only talked is someone else's work.
            let compares = self.tally.may_have_written || self.job.result.recovery.last_error.is_some();
            let seen = blocking(move || {
                let seen = Vec::from_iter(
                    baselines.iter().filter(|_| compares).map(|baseline| changes::since(&context, &result, baseline)),
                );
                changes::release(&context, &result.thread_id)
                    .unwrap_or_else(|cause| tracing::warn!("a job's snapshots stay: {cause}"));
                seen
            });
            for seen in seen.await.unwrap_or_default() {
                match seen {
                    Ok(seen) => changed.extend(seen),
                    Err(cause) => self.note_unseen_changes(cause),
                }
            }
        }
        let written = Vec::from_iter(
            changed.iter().filter(|(_, change)| **change != Change::Delete).map(|(path, _)| path.clone()),
        );
        self.job.result.files_modified = changes::describe(changed, &self.job.result.cwd);
        if let Err(cause) = worktree::settle(&self.hub, self.context(), &mut self.job, written).await {
            self.job.note(format!("Its worktree could not be read: {cause}"));
        }
    }

    async fn take_answer(&mut self, stop: Stop) -> Stop {
        let Stop::Answered = stop else { return stop };
        self.job.result.content = std::mem::take(&mut self.tally.answer);
        if self.tally.answers > 1 + u32::from(self.job.plan.round.was_repaired) {
            self.job.note("This is its last answer. It gave others before, which its thread shows.".to_owned());
        }
        if self.job.plan.is_review
            && let Err(cause) = findings::take_from_answer(&mut self.job.result)
        {
            return Stop::Failed(format!("the review cannot be read: {cause}"));
        }
        let Some(path) = self.job.plan.round.output.clone() else { return stop };
        let answer = self.job.result.content.clone();
        match blocking(move || file::write(&path, &answer).map(|()| path)).await.flatten() {
            Ok(path) => {
                self.job.result.output_file = Some(path);
                stop
            }
            Err(error) => {
                Stop::Failed(format!("{error}; `tieline result {} --json` still has the answer", self.job.id()))
            }
        }
    }

    fn judge(&mut self, stop: Stop) {
        let again = format!("`tieline reply {} PROMPT` takes it up", self.job.id());
        let result = &mut self.job.result;
        let stalled = result.recovery.last_error.clone().unwrap_or_default();
        let (status, outcome, error) = match stop {
            Stop::Answered if self.tally.has_failed_step => (JobStatus::Completed, Outcome::Fail, None),
            Stop::Answered => (JobStatus::Completed, Outcome::Pass, None),
            Stop::Failed(cause) => (JobStatus::Failed, Outcome::Error, Some(cause)),
            Stop::Cut(cause) => (JobStatus::Failed, Outcome::Error, Some(format!("{cause}; {again}"))),
            Stop::Stalled => (JobStatus::Stalled, Outcome::Timeout, Some(format!("{stalled}; {again}"))),
            Stop::TimedOut => {
                (JobStatus::Failed, Outcome::Timeout, Some(format!("it reached its time limit; {again}")))
            }
            Stop::Interrupted(cause) => (JobStatus::Interrupted, Outcome::Error, Some(format!("{cause}; {again}"))),
        };
        (result.status, result.outcome, result.error) = (status, Some(outcome), error.clone());
        (result.activity, result.question, result.needs_user_input) = (None, None, status == JobStatus::Stalled);
        result.recovery.recovered = result.recovery.attempted.then_some(status == JobStatus::Completed);
        result.blocked = std::mem::take(&mut self.tally.blocked);
        self.tally.stats.duration_ms = self.watch.elapsed_ms;
        result.stats = self.tally.stats;
        // The thread may have carried on with the fallback model.
        if let Some(facts) =
            self.tally.last_ended.as_ref().map(|turn| &turn.tieline).filter(|facts| facts.failed_over_from.is_some())
        {
            (result.agent, result.model) = (facts.agent.clone(), facts.model.clone());
        }
        self.log(&format!("{status} ({outcome}){}", error.map(|error| format!(": {error}")).unwrap_or_default()));
    }

    /// Sends the result to the thread or plain session whose model started the job and is not waiting for it.
    async fn report_back(&mut self) {
        let is_unread = self.live.parent_waits.load(Ordering::Relaxed) == 0;
        if let Some(session) = self.job.plan.reports_to.clone().filter(|_| is_unread) {
            let report = tools::report(&self.hub, self.job.result.clone()).await;
            let round = (&self.job.result, &*self.job.plan.round.message.id);
            if let Err(error) = relay::send_result(&self.hub, &self.context(), session, round, report).await {
                self.job.note(format!("The session that started it was not told: {error}"));
            }
        }
        let Some(parent) = self.live.parent.clone().filter(|_| self.job.plan.reports_back && is_unread) else { return };
        // A turn in the thread of a job that has ended would run with nobody watching.
        if self.job.plan.depth > 1 && !self.hub.jobs.get(parent.as_str()).is_some_and(|parent| parent.takes_orders()) {
            return;
        }
        let id = format!("{}{}", report_prefix(self.job.id()), self.job.plan.round.message.id);
        let message =
            Message { id, input: vec![UserInput::text(tools::report(&self.hub, self.job.result.clone()).await)] };
        if let Err(error) = self.client.call("thread/queue/add", message.params(&parent)).await {
            self.job.note(format!("The thread that started it was not told: {error}"));
        }
    }
}

/// A caller that has been given a job's result needs no message about it.
pub async fn note_as_fetched(hub: &Arc<Hub>, caller: &Caller, job: &JobResult) {
    if !job.status.has_ended() {
        return;
    }
    if let Some(parent) = job.parent_thread_id.as_ref().filter(|parent| caller.thread.as_ref() == Some(parent)) {
        let client = LocalClient::new(hub, caller.context().clone());
        withdraw(&client, field("threadId", parent), &report_prefix(&job.thread_id)).await;
    }
    if let Some(session) = &caller.session {
        relay::withdraw_result(hub, &job.thread_id, session).await.ok();
    }
}

/// How the id of a job's report starts, in its parent's inbox.
fn report_prefix(job: &ThreadId) -> String {
    format!("{REPORT_PREFIX}{job}/")
}
