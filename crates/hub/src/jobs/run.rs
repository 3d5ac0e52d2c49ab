//! A job's task: it takes the job's place in line, opens its thread, and keeps its result up to date.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tieline_agents::Context;
use tieline_config::Config;
use tieline_protocol::{Approval, Fields, JobStatus, Json, now_ms};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    Job, changes, log,
    question::Asked,
    recovery::Stop,
    registry::{Live, Order},
    tally::Tally,
    watch::Watch,
};
use crate::{
    Result,
    hub::{Hub, blocking},
    local::LocalClient,
    thread::field,
};

pub const TICK: Duration = Duration::from_millis(250);
/// How often a job notes that it is alive, and how long it has run.
pub const SAVE_EVERY: Duration = Duration::from_secs(30);
/// The first turn waits this long for a record of the files, which is taken while the agent starts.
const BASELINE_PATIENCE: Duration = Duration::from_secs(5);

const UNATTENDED: &str = "This is an unattended job, and nobody can answer a question. Where something is unclear, make a \
    sensible choice and say so. What your sandbox stops stays stopped, so report it and do not look for a way around. \
    Your last message is all that the caller gets, so make it the whole result.";

pub struct Run {
    pub hub: Arc<Hub>,
    pub job: Job,
    pub client: LocalClient,
    pub live: Arc<Live>,
    pub orders: mpsc::UnboundedReceiver<Order>,
    pub tally: Tally,
    pub watch: Watch,
    /// Our request for a turn, until it is answered.
    pub starting: Option<BoxFuture<'static, Result<Json>>>,
    /// Each with its form for a person, unless we have declined it.
    pub asks: BTreeMap<i64, Option<Asked>>,
    unwritten_log: String,
}

impl Run {
    /// Cancelling `above` cancels the job.
    pub fn new(hub: &Arc<Hub>, job: Job, client: LocalClient, above: &CancellationToken) -> Self {
        let (live, orders) = hub.jobs.add(&job, above);
        let mut watch = Watch::default();
        watch.elapsed_ms = job.result.stats.duration_ms;
        let (tally, asks, unwritten_log) = Default::default();
        Self { hub: hub.clone(), job, client, live, orders, tally, watch, starting: None, asks, unwritten_log }
    }

    pub fn start(self) {
        self.hub.jobs.join_line(&self.job);
        self.hub.clone().threads.tasks.spawn(self.run());
    }

    pub async fn run(mut self) {
        let stop = match self.wait_in_line().await {
            Ok(()) => self.work().await,
            Err(stop) => stop,
        };
        self.finish(stop).await;
    }

    pub fn context(&self) -> Arc<Context> {
        self.client.identity().context.clone()
    }

    pub fn call(&self, method: &str, params: Fields) -> impl Future<Output = Result<Json>> + use<> {
        self.client.call(method, params.with("threadId", self.job.id()))
    }

    /// Ends when the job is cancelled or the hub stops.
    pub fn called_off(&self) -> impl Future<Output = Stop> + use<> {
        let (stopping, cancelled) = (self.hub.stopping.clone(), self.live.cancelled.clone());
        async move {
            tokio::select! {
                () = stopping.cancelled() => Stop::hub_stopped(),
                () = cancelled.cancelled() => Stop::Interrupted("it was cancelled".to_owned()),
            }
        }
    }

    async fn wait_in_line(&mut self) -> std::result::Result<(), Stop> {
        let (hub, id, depth) = (self.hub.clone(), self.job.id().clone(), self.job.plan.depth);
        let places = Config::load(&hub.home).unwrap_or_default().jobs.max_concurrent.get();
        loop {
            tokio::select! {
                biased;
                stop = self.called_off() => return Err(stop),
                () = hub.jobs.place_for(&id, depth, places) => return Ok(()),
                Some(order) = self.orders.recv() => match order {
                    // The inbox would start a turn at once, so the reply joins the prompt.
                    Order::Reply { message, limits, done } if self.job.plan.round.first_turn.is_none() => {
                        self.job.limit(limits);
                        self.job.plan.round.message.input.extend(message.input);
                        done.send(self.job.save(&hub).await).ok();
                    }
                    order => self.obey(order).await,
                },
                () = tokio::time::sleep(SAVE_EVERY) => drop(self.job.save(&hub).await),
            }
        }
    }

    /// Opens the thread, and records the files before the first turn can change any.
    pub async fn open(&mut self) -> std::result::Result<(), Stop> {
        (self.job.result.status, self.job.result.activity) = (JobStatus::Running, Some("starting".to_owned()));
        self.log(&format!(
            "started on {} ({}): {}",
            self.job.result.agent, self.job.result.model, self.job.result.preview
        ));
        self.show().await;
        self.watch.tick(now_ms(), true);
        let resumed = self.call("thread/resume", self.job.opening().with("excludeTurns", true));
        let called_off = self.called_off();
        let opened = async {
            if self.job.plan.round.first_turn.is_none() {
                self.record_start().await?;
            }
            self.job.save(&self.hub).await?;
            resumed.await.map(drop)
        };
        tokio::select! {
            opened = opened => opened.map_err(|error| Stop::Failed(error.message)),
            stop = called_off => Err(stop),
        }
    }

    async fn record_start(&mut self) -> Result<()> {
        let (context, result, id) = (self.context(), self.job.result.clone(), self.job.id().clone());
        let baselines = match changes::folders(&result).is_empty() {
            true => Ok(Ok(Vec::new())),
            false => {
                tokio::time::timeout(BASELINE_PATIENCE, blocking(move || changes::before(&context, &result))).await
            }
        };
        match baselines {
            Ok(baselines) => baselines?.into_iter().for_each(|baseline| match baseline {
                Ok(baseline) => self.job.plan.round.baselines.push(baseline),
                Err(cause) => self.note_unseen_changes(cause),
            }),
            Err(_) => self.note_unseen_changes("the folder took too long to read"),
        }
        self.job.plan.round.first_turn =
            Some(self.hub.store.read(move |reader| reader.turn_positions(&id)).await?.len());
        Ok(())
    }

    pub fn note_unseen_changes(&mut self, cause: impl std::fmt::Display) {
        self.job.note(format!("`filesModified` lacks what commands changed: {cause}."));
    }

    /// Asks for a turn with the round's message.
    pub fn send(&mut self) {
        let mut params = self.job.settings().merged(self.job.plan.round.message.params(self.job.id()));
        if let Some(schema) = &self.job.plan.schema {
            params.set("outputSchema", schema);
        }
        if self.job.result.policy.approval == Approval::Never {
            params.set("additionalContext", field("job", field("kind", "application").with("value", UNATTENDED)));
        }
        self.watch.begin_turn(now_ms());
        self.starting = Some(self.call("turn/start", params).boxed());
    }

    pub fn log(&mut self, text: &str) {
        self.unwritten_log += &log::line(text);
    }

    /// Brings the log and the result up to date, and tells those who wait if either has news.
    pub async fn show(&mut self) {
        let has_lines = !self.unwritten_log.is_empty();
        let result = &mut self.job.result;
        if has_lines {
            log::append(&result.progress_log, std::mem::take(&mut self.unwritten_log)).await;
        }
        self.tally.stats.duration_ms = self.watch.elapsed_ms;
        result.stats = self.tally.stats;
        if matches!(result.status, JobStatus::Running | JobStatus::Waiting) {
            result.question = self.asks.values().flatten().next().map(|asked| asked.question.clone());
            result.needs_user_input = result.question.is_some();
            result.status = if result.needs_user_input { JobStatus::Waiting } else { JobStatus::Running };
        }
        self.live.shown.send_if_modified(|shown| {
            let is_news = has_lines
                || (shown.status, &shown.activity, &shown.question)
                    != (result.status, &result.activity, &result.question);
            if is_news {
                *shown = result.clone();
                self.hub.jobs.announce(result);
            }
            shown.stats = result.stats;
            is_news
        });
    }
}
