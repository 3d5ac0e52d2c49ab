//! Makes each letter's one attempt: at once, or else as soon as its recipient can take it.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tieline_agents::Context;
use tieline_protocol::{
    methods::{Route, Vendor},
    now_ms,
};
use tokio::sync::{Notify, watch};

use super::{
    letter::{Letter, Place, Stage, Timing},
    routes::{self, Readiness},
    sessions,
};
use crate::{Result, hub::Hub, registry::lock};

/// Other programs announce neither their start nor the end of a turn.
pub const ROUND: Duration = Duration::from_millis(500);
const ATTEMPT_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT_MS: i64 = 7 * 24 * 60 * 60 * 1000;

#[derive(Default)]
pub struct Courier {
    /// Oldest first.
    waiting: Mutex<Vec<Parcel>>,
    added: Notify,
    /// A letter waits for a session that is running.
    has_errand: AtomicBool,
    claimed: Mutex<HashSet<String>>,
    freed: watch::Sender<()>,
}

#[derive(Clone)]
struct Parcel {
    id: String,
    lane: Lane,
    /// Codex's queue is reached through a Codex, which needs the environment of a client with the same home.
    place: Place,
    context: Option<Arc<Context>>,
}

/// The letters of one lane keep their order.
type Lane = (String, Route, Timing);

/// The sole right to change a letter, until it is dropped.
pub struct Claim<'a>(&'a Courier, String);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.0.claimed).remove(&self.1);
        self.0.freed.send_replace(());
    }
}

impl Parcel {
    fn of(letter: &Letter, context: Option<Arc<Context>>) -> Self {
        let lane = (letter.to.id.clone(), letter.route, letter.timing);
        Self { id: letter.id.clone(), lane, place: letter.to.place.clone(), context }
    }
}

impl Courier {
    pub(super) async fn claim(&self, id: &str) -> Claim<'_> {
        self.freed.subscribe().wait_for(|()| lock(&self.claimed).insert(id.to_owned())).await.ok();
        Claim(self, id.to_owned())
    }

    pub fn is_idle(&self) -> bool {
        !self.has_errand.load(Ordering::Relaxed)
    }

    /// Lends a client's environment to the letters for its Codex that an earlier hub left.
    pub fn offer(&self, context: &Arc<Context>) {
        let its_codex = Place::Plain(Vendor::Codex, sessions::home(context, Vendor::Codex));
        for parcel in lock(&self.waiting).iter_mut().filter(|parcel| parcel.place == its_codex) {
            parcel.context.get_or_insert_with(|| context.clone());
        }
    }

    fn add(&self, parcel: Parcel) {
        let mut waiting = lock(&self.waiting);
        // One that an earlier hub left would otherwise hold up the lane.
        for earlier in waiting.iter_mut().filter(|earlier| earlier.lane == parcel.lane && earlier.context.is_none()) {
            earlier.context.clone_from(&parcel.context);
        }
        waiting.push(parcel);
        self.added.notify_one();
    }
}

/// Stores the letter and makes its attempt, or keeps it for later. The caller has its claim.
pub async fn post(hub: &Arc<Hub>, context: &Arc<Context>, mut letter: Letter) -> Result<()> {
    let (courier, parcel) = (&hub.relay.courier, Parcel::of(&letter, Some(context.clone())));
    if lock(&courier.waiting).iter().any(|earlier| earlier.lane == parcel.lane) {
        letter.advance(hub, Stage::Waiting("earlier messages to that session are waiting".to_owned())).await?;
    } else {
        attempt(hub, context, &mut letter).await?;
    }
    if letter.is_unsent() {
        courier.add(parcel);
    }
    Ok(())
}

/// Returns whether the letter still waits, for a session that is running.
async fn attempt(hub: &Arc<Hub>, context: &Arc<Context>, letter: &mut Letter) -> Result<bool> {
    let (stage, is_running) = match routes::prepare(hub, context, letter).await? {
        Readiness::Ready(way) => {
            letter.advance(hub, Stage::Attempted).await?;
            let outcome = tokio::time::timeout(ATTEMPT_LIMIT, routes::hand_over(hub, context, letter, way)).await;
            (outcome.unwrap_or(Stage::Attempted), false)
        }
        Readiness::Later { reason, is_running } => (Stage::Waiting(reason.to_owned()), is_running),
        Readiness::Never(cause) => (Stage::Failed(cause), false),
    };
    if stage != letter.stage {
        letter.advance(hub, stage).await?;
    }
    Ok(is_running)
}

/// Takes up the letters that an earlier hub left, and then serves those that come to wait.
pub async fn start_courier(hub: &Arc<Hub>) {
    let left: Vec<Letter> = hub.store.read(|reader| reader.unsent_messages()).await.unwrap_or_default();
    let left = left.iter().filter(|letter| letter.stage != Stage::Held).map(|letter| Parcel::of(letter, None));
    lock(&hub.relay.courier.waiting).extend(left);
    tokio::spawn(make_rounds(hub.clone()));
}

async fn make_rounds(hub: Arc<Hub>) {
    let courier = &hub.relay.courier;
    loop {
        let (parcels, mut blocked, mut has_errand) = (lock(&courier.waiting).clone(), HashSet::new(), false);
        for parcel in parcels {
            if blocked.contains(&parcel.lane) {
                continue;
            }
            match visit(&hub, &parcel).await {
                Ok(None) => lock(&courier.waiting).retain(|other| other.id != parcel.id),
                still_waits => {
                    has_errand |= matches!(still_waits, Ok(Some(true)));
                    blocked.insert(parcel.lane);
                }
            }
        }
        if courier.has_errand.swap(has_errand, Ordering::Relaxed) != has_errand {
            hub.threads.unloaded.notify_one();
        }
        match blocked.is_empty() {
            true => courier.added.notified().await,
            false => tokio::time::sleep(ROUND).await,
        }
    }
}

/// `None` once the letter waits no more, and otherwise whether its session is running.
async fn visit(hub: &Arc<Hub>, parcel: &Parcel) -> Result<Option<bool>> {
    let _claim = hub.relay.courier.claim(&parcel.id).await;
    let Some(mut letter) = Letter::find(hub, &parcel.id).await?.filter(Letter::is_unsent) else { return Ok(None) };
    if now_ms() - letter.at_ms > LONGEST_WAIT_MS {
        letter.advance(hub, Stage::Failed("its recipient could not take it for a week".to_owned())).await?;
        return Ok(None);
    }
    let context = match (&parcel.context, letter.route) {
        (Some(context), _) => Some(context.clone()),
        (None, Route::CodexQueue) => None,
        (None, Route::Inbox) => hub.threads.context(&letter.to.thread()),
        (None, _) => Some(Arc::new(Context::empty(&hub.home, &hub.executable))),
    };
    let Some(context) = context else { return Ok(Some(false)) };
    let is_running = attempt(hub, &context, &mut letter).await?;
    Ok(letter.is_unsent().then_some(is_running))
}
