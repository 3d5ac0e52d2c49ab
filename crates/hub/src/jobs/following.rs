//! Following a job's thread, its clocks and its orders, until something needs deciding.

use futures_util::{FutureExt, future::BoxFuture};
use tieline_agents::Capabilities;
use tieline_protocol::{
    Approval, Error, Fields, Item, Json, ThreadId, Turn, TurnStatus,
    methods::{Ability, JobLimits},
    now_ms,
};
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::{
    blocked,
    job::Message,
    question::{self, Asked},
    recovery::Stop,
    registry::Order,
    run::{Run, SAVE_EVERY, TICK},
};
use crate::{Result, catalog::Catalog, local::Heard};

impl Run {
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

    pub fn capabilities(&self) -> Capabilities {
        let client = self.client.identity();
        let agent = Catalog::load(&self.hub, &client.context).and_then(|catalog| catalog.agent(&self.job.result.agent));
        agent.map(|agent| agent.capabilities().clone()).unwrap_or_default()
    }

    async fn check_clocks(&mut self) -> Option<Stop> {
        let waits_for_child = self.tally.running.is_none() && self.hub.jobs.will_report_to(self.job.id());
        self.watch.tick(now_ms(), self.tally.is_busy() || !self.asks.is_empty() || waits_for_child);
        if now_ms().abs_diff(self.job.plan.alive_ms) > SAVE_EVERY.as_secs() * 1000 {
            self.job.save(&self.hub).await.ok();
        }
        match self.check_done().await {
            None if self.watch.elapsed_ms >= self.job.plan.limits.timeout_ms => Some(Stop::TimedOut),
            None if self.watch.quiet_ms >= self.job.plan.limits.stall_timeout_ms => {
                self.watch.quiet_ms = 0;
                (!self.capabilities().lacks.contains(&Ability::Progress)).then_some(Stop::Stalled)
            }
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
        if self.has_mail().await {
            return None;
        }
        let stop = self.catch_up().await;
        stop.or(self.tally.running.is_none().then_some(Stop::Answered))
    }

    /// Whether its inbox has an entry whose turn has not ended.
    pub async fn has_mail(&mut self) -> bool {
        let id = self.job.id().clone();
        self.hub.store.read(move |reader| reader.inbox(&id)).await.is_ok_and(|inbox| !inbox.is_empty())
    }

    /// Hears all that the thread has said so far, which comes before its answer to any request.
    pub async fn catch_up(&mut self) -> Option<Stop> {
        self.call("thread/queue/list", Fields::default()).await.ok();
        let mut stop = None;
        while let Some(heard) = self.client.next().now_or_never().flatten() {
            stop = self.hear(heard).or(stop);
        }
        stop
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

    pub async fn obey(&mut self, order: Order) {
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
}

pub async fn next_answer(call: &mut Option<BoxFuture<'static, Result<Json>>>) -> Result<Json> {
    match call {
        Some(call) => call.await,
        None => std::future::pending().await,
    }
}
