//! The jobs that have a task, and whose turn it is to run.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicI64, AtomicUsize},
    },
};

use tieline_agents::Context;
use tieline_config::Environment;
use tieline_protocol::{
    JobResult, ThreadId,
    methods::{JobLimits, JobProgress},
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::job::{Job, Message};
use crate::{
    Result,
    client::{Client, ClientId},
    registry::lock,
    relay::Party,
};

#[derive(Default)]
pub struct Jobs {
    live: Mutex<HashMap<ThreadId, Arc<Live>>>,
    /// Each job's depth and id, in the order that they became able to run. The first few of each depth do.
    line: Mutex<Vec<(u32, ThreadId)>>,
    claimed: Mutex<HashSet<ThreadId>>,
    /// The clients that hear of every job's changes.
    onlookers: Mutex<HashMap<ClientId, Weak<Client>>>,
    /// Changes when a job ends or a claim is let go.
    freed: watch::Sender<()>,
}

/// A job's task, as the rest of the hub sees it.
pub struct Live {
    pub shown: watch::Sender<JobResult>,
    /// A child of its parent's, so that cancelling reaches all below a job.
    pub cancelled: CancellationToken,
    pub parent: Option<ThreadId>,
    pub depth: u32,
    pub delegates: bool,
    pub reports_back: bool,
    pub reports_to: Option<Party>,
    pub has_mcp_servers: bool,
    /// How many of its parent's calls are waiting for its result.
    pub parent_waits: AtomicUsize,
    /// The last question that a model was told of.
    pub told_question: AtomicI64,
    environment: String,
    orders: mpsc::UnboundedSender<Order>,
}

pub type Done = oneshot::Sender<Result<()>>;

pub enum Order {
    Reply {
        message: Message,
        limits: JobLimits,
        done: Done,
    },
    Approve {
        question: i64,
        allow: bool,
        done: Done,
    },
    /// A client has come with the environment that the job had before a crash.
    Adopt(Arc<Context>),
}

impl Live {
    pub fn result(&self) -> JobResult {
        self.shown.borrow().clone()
    }

    /// `None` if the job ended first.
    pub async fn order(&self, order: impl FnOnce(Done) -> Order) -> Option<Result<()>> {
        let (done, answer) = oneshot::channel();
        self.orders.send(order(done)).ok();
        answer.await.ok()
    }

    /// False once the job has begun to end.
    pub fn takes_orders(&self) -> bool {
        !self.orders.is_closed()
    }

    pub async fn ended(&self) {
        self.shown.subscribe().wait_for(|result| result.status.has_ended()).await.ok();
    }
}

/// The sole right to change a stored job, until it is dropped.
pub struct Claim<'a>(&'a Jobs, ThreadId);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.0.claimed).remove(&self.1);
        self.0.freed.send_replace(());
    }
}

/// Overrides may hold secrets too, so they are hashed as an environment is.
pub fn environment_key(context: &Context) -> String {
    let overrides = Environment::new([("overrides".to_owned(), context.overrides.join("\0"))].into());
    format!("{}{}", context.environment.fingerprint(), overrides.fingerprint())
}

impl Jobs {
    pub fn is_empty(&self) -> bool {
        lock(&self.live).is_empty()
    }

    pub fn has_mcp_servers(&self, id: &ThreadId) -> bool {
        self.get(id.as_str()).is_some_and(|job| job.has_mcp_servers)
    }

    pub(super) fn get(&self, id: &str) -> Option<Arc<Live>> {
        lock(&self.live).get(id).cloned()
    }

    pub(super) fn add(&self, job: &Job, above: &CancellationToken) -> (Arc<Live>, mpsc::UnboundedReceiver<Order>) {
        let (orders, mailbox) = mpsc::unbounded_channel();
        let live = Arc::new(Live {
            shown: watch::Sender::new(job.result.clone()),
            cancelled: above.child_token(),
            parent: job.result.parent_thread_id.clone(),
            depth: job.plan.depth,
            delegates: job.plan.delegates,
            reports_back: job.plan.reports_back,
            reports_to: job.plan.reports_to.clone(),
            has_mcp_servers: !job.plan.mcp_servers.is_empty(),
            parent_waits: AtomicUsize::new(0),
            told_question: AtomicI64::new(0),
            environment: job.plan.environment.clone(),
            orders,
        });
        lock(&self.live).insert(job.id().clone(), live.clone());
        self.announce(&job.result);
        (live, mailbox)
    }

    pub(super) fn add_onlooker(&self, client: &Arc<Client>) {
        lock(&self.onlookers).insert(client.id, Arc::downgrade(client));
    }

    pub(super) fn announce(&self, job: &JobResult) {
        let tell = |client: Arc<Client>| client.notify(JobProgress::METHOD, &JobProgress::of(job));
        lock(&self.onlookers).retain(|_, client| client.upgrade().map(tell).is_some());
    }

    pub(super) fn remove(&self, id: &ThreadId) {
        lock(&self.live).remove(id);
        lock(&self.line).retain(|(_, waiting)| waiting != id);
        self.freed.send_replace(());
    }

    /// Lets the jobs that a crash cut off go on, if this is their environment.
    pub fn offer(&self, context: &Arc<Context>) {
        let live = lock(&self.live);
        if live.len() > lock(&self.line).len() {
            let key = environment_key(context);
            for job in live.values().filter(|job| job.environment == key) {
                job.orders.send(Order::Adopt(context.clone())).ok();
            }
        }
    }

    pub(super) fn join_line(&self, job: &Job) {
        lock(&self.line).push((job.plan.depth, job.id().clone()));
    }

    /// Each depth has its own places, so a job that waits for its child never holds the child's.
    pub(super) async fn place_for(&self, id: &ThreadId, depth: u32, places: usize) {
        let has_place =
            |(): &()| lock(&self.line).iter().filter(|job| job.0 == depth).take(places).any(|job| job.1 == *id);
        self.freed.subscribe().wait_for(has_place).await.ok();
    }

    pub(super) async fn claim(&self, id: &ThreadId) -> Claim<'_> {
        self.freed.subscribe().wait_for(|()| lock(&self.claimed).insert(id.clone())).await.ok();
        Claim(self, id.clone())
    }

    /// Whether the result of some job is yet to come to this thread.
    pub(super) fn will_report_to(&self, parent: &ThreadId) -> bool {
        lock(&self.live).values().any(|job| job.reports_back && job.parent.as_ref() == Some(parent))
    }

    /// The same for a plain session.
    pub fn will_report_to_session(&self, session: &Party) -> bool {
        lock(&self.live).values().any(|job| job.reports_to.as_ref().is_some_and(|to| to.id == session.id))
    }

    pub fn is_running(&self, id: &ThreadId) -> bool {
        self.get(id.as_str()).is_some()
    }

    pub(super) async fn cancel(&self, id: &ThreadId) {
        let live = lock(&self.live).clone();
        // The job may have ended before its children.
        let named = live.iter().filter(|(own, job)| *own == id || job.parent.as_ref() == Some(id));
        named.for_each(|(_, job)| job.cancelled.cancel());
        for job in live.values().filter(|job| job.cancelled.is_cancelled()) {
            job.ended().await;
        }
    }
}
