//! A job's task: it takes the job's place in line, and then follows its thread until something needs deciding.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tieline_agents::Context;
use tieline_config::Config;
use tieline_protocol::{
    Approval, Error, Fields, Item, JobStatus, Json, Thread, ThreadId, Turn, TurnStatus, methods::JobLimits, now_ms,
};
use tokio::{
    sync::mpsc,
    time::{Instant, Interval, MissedTickBehavior, interval},
};
use tokio_util::sync::CancellationToken;

use super::{
    Job, blocked, changes,
    job::Message,
    log,
    question::{self, Asked},
    recovery::Stop,
    registry::{Live, Order},
    tally::Tally,
    watch::Watch,
};
use crate::{
    Result,
    hub::{Hub, blocking},
    local::{Heard, LocalClient},
    thread::field,
};

const TICK: Duration = Duration::from_millis(250);
/// How often a job notes that it is alive, and how long it has run.
pub const SAVE_EVERY: Duration = Duration::from_secs(30);
/// The first turn waits this long for a record of the files, which is taken while the agent starts.
const BASELINE_PATIENCE: Duration = Duration::from_secs(5);

const WRITER_PATIENCE: Duration = Duration::from_secs(10);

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
    asks: BTreeMap<i64, Option<Asked>>,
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
        let resumed = self.resume();
        let called_off = self.called_off();
        let opened = async {
            if self.job.plan.round.first_turn.is_none() {
                self.record_start().await?;
            }
            self.outwait_other_writer(resumed.await?).await?;
            self.job.save(&self.hub).await
        };
        tokio::select! {
            opened = opened => opened.map_err(|error| Stop::Failed(error.message)),
            stop = called_off => Err(stop),
        }
    }

    fn resume(&self) -> impl Future<Output = Result<Json>> + use<> {
        self.call("thread/resume", self.job.opening().with("excludeTurns", true))
    }

    /// The agent of a hub that was killed takes a moment to end, and holds its session until then.
    async fn outwait_other_writer(&mut self, mut resumed: Json) -> Result<()> {
        let is_held = |resumed: &Json| {
            Fields::split(resumed)
                .get::<Thread>("thread")
                .is_some_and(|thread| thread.can_accept_direct_input == Some(false))
        };
        let began = Instant::now();
        while is_held(&resumed) && began.elapsed() < WRITER_PATIENCE {
            tokio::time::sleep(TICK).await;
            resumed = self.resume().await?;
        }
        Ok(())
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
        self.watch.hear(false);
        self.starting = Some(self.call("turn/start", params).boxed());
    }

    pub async fn follow(&mut self) -> Stop {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            if let Some(stop) = self.step(&mut ticks).await {
                return stop;
            }
            self.show().await;
        }
    }

    async fn step(&mut self, ticks: &mut Interval) -> Option<Stop> {
        let called_off = self.called_off();
        tokio::select! {
            biased;
            stop = called_off => Some(stop),
            Some(order) = self.orders.recv() => {
                self.obey(order).await;
                None
            }
            _ = ticks.tick() => self.check_clocks().await,
            started = next_answer(&mut self.starting) => self.take_start(started),
            heard = self.client.next() => {
                let had_turn = self.tally.running.is_some();
                let stop = heard.map_or(Some(Stop::hub_stopped()), |heard| self.hear(heard));
                if stop.is_none() && had_turn { self.check_done().await } else { stop }
            }
        }
    }

    pub fn take_start(&mut self, answer: Result<Json>) -> Option<Stop> {
        self.starting = None;
        match answer {
            Ok(answer) => self.tally.start_turn(Fields::split(&answer).get::<Turn>("turn")?.id),
            Err(error) if error.code == Error::FAILED => return Some(Stop::Cut(error.message)),
            Err(error) => return Some(Stop::Failed(error.message)),
        }
        None
    }

    async fn check_clocks(&mut self) -> Option<Stop> {
        let waits_for_child = self.tally.running.is_none() && self.hub.jobs.will_report_to(self.job.id());
        self.watch.tick(now_ms(), self.tally.is_busy() || !self.asks.is_empty() || waits_for_child);
        if now_ms().abs_diff(self.job.plan.alive_ms) > SAVE_EVERY.as_secs() * 1000 {
            self.job.save(&self.hub).await.ok();
        }
        match self.check_done().await {
            None if self.watch.elapsed_ms >= self.job.plan.limits.timeout_ms => Some(Stop::TimedOut),
            None if self.watch.quiet_ms >= self.job.plan.limits.stall_timeout_ms => Some(Stop::Stalled),
            stop => stop,
        }
    }

    /// A job is done when its turn is, no job that it started has yet to report, and its inbox is empty.
    async fn check_done(&mut self) -> Option<Stop> {
        if self.tally.running.is_some() || self.starting.is_some() {
            return None;
        }
        // A child puts its result in the inbox before it ends.
        if self.hub.jobs.will_report_to(self.job.id()) {
            self.job.result.activity = Some("waiting for the jobs that it started".to_owned());
            return None;
        }
        let id = self.job.id().clone();
        if self.hub.store.read(move |reader| reader.inbox(&id)).await.is_ok_and(|inbox| !inbox.is_empty()) {
            return None;
        }
        // All that the thread said before this answer has reached us by then.
        self.call("thread/queue/list", Fields::default()).await.ok();
        while let Some(heard) = self.client.next().now_or_never().flatten() {
            if let Some(stop) = self.hear(heard) {
                return Some(stop);
            }
        }
        self.tally.running.is_none().then_some(Stop::Answered)
    }

    /// Subagents are heard too.
    pub fn hear(&mut self, Heard { request, method, params }: Heard) -> Option<Stop> {
        let is_own = params.get::<ThreadId>("threadId")? == *self.job.id();
        self.watch.hear(method.starts_with("item/"));
        match (request, &*method) {
            (Some(id), _) => self.take_ask(id, Asked::new(id, &method, &params, &self.tally)),
            (_, "serverRequest/resolved") => drop(self.asks.remove(&params.get("requestId")?)),
            (_, "item/started") => {
                let item: Item = params.get("item")?;
                let activity = self.tally.start_item(&item)?;
                if self.tally.open_item(&item.id).is_some() {
                    self.log(&activity);
                }
                self.job.result.activity = Some(activity);
            }
            (_, "item/completed") => {
                let line = self.tally.complete_item(&params.get("item")?, is_own, &self.job.result.policy)?;
                self.log(&line);
            }
            (_, "warning") => self.log(&params.get::<String>("message")?),
            (_, "turn/started") if is_own => self.tally.start_turn(params.get::<Turn>("turn")?.id),
            (_, "turn/completed") if is_own => {
                let turn: Turn = params.get("turn")?;
                let stop = (turn.status != TurnStatus::Completed).then(|| Stop::after(&turn));
                self.tally.end_turn(turn);
                self.watch.tick(now_ms(), true);
                return stop;
            }
            (_, "thread/archived" | "thread/deleted") if is_own => {
                return Some(Stop::Interrupted("its thread was closed".to_owned()));
            }
            _ => {}
        }
        None
    }

    fn take_ask(&mut self, id: i64, asked: Asked) {
        self.log(&format!("asks: {}", asked.question.text));
        let may_ask = self.job.result.policy.approval != Approval::Never;
        if !may_ask {
            self.tally
                .block(format!("ask: {}", tieline_protocol::one_line(&asked.question.text, 300)), blocked::ASKING);
            self.client.answer(id, Err(Error::invalid("this job is unattended, so nobody can answer")));
        }
        self.asks.insert(id, may_ask.then_some(asked));
    }

    async fn obey(&mut self, order: Order) {
        match order {
            Order::Reply { message, limits, done } => drop(done.send(self.take_reply(&message, limits).await)),
            Order::Approve { question, allow, done } => {
                let asked =
                    self.asks.get_mut(&question).and_then(|asked| asked.take_if(|asked| asked.question.is_approval));
                let answered = asked.map(|asked| self.client.answer(question, Ok(asked.answer(allow))));
                self.show().await;
                done.send(answered.ok_or_else(question::closed)).ok();
            }
            Order::Adopt(_) => {}
        }
    }

    async fn take_reply(&mut self, message: &Message, limits: JobLimits) -> Result<()> {
        self.client.call("thread/queue/add", message.params(self.job.id())).await?;
        self.job.limit(limits);
        self.log("a reply waits for the turn to end");
        Ok(())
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

pub async fn next_answer(call: &mut Option<BoxFuture<'static, Result<Json>>>) -> Result<Json> {
    match call {
        Some(call) => call.await,
        None => std::future::pending().await,
    }
}
