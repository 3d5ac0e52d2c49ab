//! The task that takes one turn's snapshots.

use std::{sync::Arc, time::Duration};

use tieline_protocol::{Error, TurnId, to_json};
use tieline_store::Write;
use tieline_workspace::{Activity, Recorder};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::Pen;
use crate::{
    Result,
    hub::{Hub, blocking},
};

/// Between tools, snapshots tell the user's edits from the next command's. They take this share of the time at most.
const MAX_SHARE: u32 = 20;
const MIN_PERIOD: Duration = Duration::from_secs(1);
/// Reading a large folder would slow the agent as it prepares its request. After this it is waiting for its model.
const AGENTS_HEAD_START: Duration = Duration::from_millis(300);

/// Dropping it discards what was recorded.
pub struct Recording {
    pen: Pen,
    orders: mpsc::UnboundedSender<Order>,
    task: Option<JoinHandle<Result<()>>>,
}

enum Order {
    Observe(oneshot::Sender<()>),
    Finish(TurnId, Vec<Activity>),
}

impl Recording {
    pub fn start(hub: &Arc<Hub>, pen: Pen) -> Self {
        pen.begin_turn();
        let (orders, queue) = mpsc::unbounded_channel();
        let task = hub.threads.tasks.spawn(record(hub.clone(), pen.clone(), queue));
        Self { pen, orders, task: Some(task) }
    }

    /// Resolves once a snapshot has been taken from now on, or has failed.
    pub fn observe(&self) -> oneshot::Receiver<()> {
        let (done, observed) = oneshot::channel();
        self.orders.send(Order::Observe(done)).ok();
        observed
    }

    /// Gives the task that stores the turn's checkpoint, unless none of its tools could write.
    pub fn finish(mut self, turn: TurnId) -> Option<JoinHandle<Result<()>>> {
        let activities = self.pen.take_activities();
        activities.iter().any(|activity| activity.is_own).then_some(())?;
        self.orders.send(Order::Finish(turn, activities)).ok();
        self.task.take()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.pen.take_activities();
    }
}

/// The first failure ends it, so a slow or broken git is tried once a turn.
async fn record(hub: Arc<Hub>, pen: Pen, mut orders: mpsc::UnboundedReceiver<Order>) -> Result<()> {
    let mut moments = pen.board.moments.subscribe();
    let (snapshots, owner) = (pen.board.snapshots().await?, pen.thread.clone());
    let mut first_order = None;
    if snapshots.is_large() {
        tokio::select! {
            order = orders.recv() => match order {
                None => return Ok(()),
                order => first_order = order,
            },
            _ = moments.changed() => {}
            () = sleep(AGENTS_HEAD_START) => {}
        }
    }
    let began = Instant::now();
    let mut recorder = blocking(move || Recorder::start(snapshots, owner.as_str())).await??;
    let mut cost = began.elapsed();
    loop {
        let waiter = tokio::select! {
            biased;
            order = async { if first_order.is_some() { first_order.take() } else { orders.recv().await } } => match order {
                Some(Order::Observe(waiter)) => Some(waiter),
                Some(Order::Finish(turn, activities)) => {
                    let checkpoint = to_json(&blocking(move || recorder.finish(activities)).await??);
                    return hub.store.write(&pen.thread, [Write::Checkpoint(turn, checkpoint)].into()).await.map_err(Error::from);
                }
                None => return Ok(()),
            },
            _ = moments.changed() => None,
            () = sleep((cost * MAX_SHARE).max(MIN_PERIOD)) => None,
        };
        moments.mark_unchanged();
        let began = Instant::now();
        recorder = blocking(move || recorder.observe().map(|()| recorder)).await??;
        cost = began.elapsed();
        waiter.map(|waiter| waiter.send(()));
    }
}
