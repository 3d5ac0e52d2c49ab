//! Who is connected, and which threads have a task. Both are plain maps, locked for a few instructions at a time.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tieline_agents::Context;
use tieline_protocol::{ThreadId, ThreadStatus};
use tokio::sync::{Notify, mpsc};
use tokio_util::task::TaskTracker;

use crate::{
    client::{Client, ClientId},
    hub::Hub,
    thread::{self, Message},
};

/// A Claude Code process holds about 150 MB.
const MAX_IDLE_PROCESSES: usize = 4;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub struct Clients(Mutex<BTreeMap<ClientId, Arc<Client>>>);

impl Clients {
    pub fn add(&self, client: Arc<Client>) {
        lock(&self.0).insert(client.id, client);
    }

    pub fn remove(&self, id: ClientId) {
        lock(&self.0).remove(&id);
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Client>> {
        lock(&self.0).values().cloned().collect()
    }
}

#[derive(Default)]
pub struct Threads {
    entries: Mutex<HashMap<ThreadId, Entry>>,
    /// Threads whose agent process is idle, longest first.
    idle_processes: Mutex<VecDeque<ThreadId>>,
    pub tasks: TaskTracker,
    /// Woken when a thread's task ends.
    pub unloaded: Notify,
    /// Wakes all that wait on it when any thread's status changes, or a turn begins or ends.
    pub changed: Notify,
}

struct Entry {
    mailbox: mpsc::UnboundedSender<Message>,
    activity: Activity,
}

/// What a thread's task tells the rest of the hub.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// The environment that its agent runs in.
    pub context: Option<Arc<Context>>,
    pub status: ThreadStatus,
    /// Codex reports a thread idle a moment before it ends the turn, so the status does not tell.
    pub has_turn: bool,
    pub working: bool,
    pub has_idle_process: bool,
}

impl Threads {
    /// Sends to the thread's task, and starts one if it has none. Messages arrive in the order of the calls.
    pub fn send(&self, hub: &Arc<Hub>, id: &ThreadId, message: Message) {
        let mut entries = lock(&self.entries);
        // A closed mailbox means that the task panicked. Its thread can still be loaded again.
        if entries.get(id).is_none_or(|entry| entry.mailbox.is_closed()) {
            let (mailbox, messages) = mpsc::unbounded_channel();
            self.tasks.spawn(thread::run(hub.clone(), id.clone(), messages));
            entries.insert(id.clone(), Entry { mailbox, activity: Activity::default() });
        }
        entries[id].mailbox.send(message).ok();
    }

    pub fn send_to_all(&self, message: impl Fn() -> Message) {
        for entry in lock(&self.entries).values() {
            entry.mailbox.send(message()).ok();
        }
    }

    /// Lets a task end, unless a message has come for it in the meantime.
    pub fn try_unload(&self, id: &ThreadId, messages: &mpsc::UnboundedReceiver<Message>) -> bool {
        let mut entries = lock(&self.entries);
        let done = messages.is_empty();
        if done {
            entries.remove(id);
            lock(&self.idle_processes).retain(|idle| idle != id);
            self.unloaded.notify_one();
        }
        done
    }

    pub fn report(&self, id: &ThreadId, activity: Activity) {
        let mut entries = lock(&self.entries);
        let Some(entry) = entries.get_mut(id) else { return };
        if (&entry.activity.status, entry.activity.has_turn) != (&activity.status, activity.has_turn) {
            self.changed.notify_waiters();
        }
        let has_idle_process = activity.has_idle_process;
        if std::mem::replace(&mut entry.activity, activity).has_idle_process == has_idle_process {
            return;
        }
        let mut idle = lock(&self.idle_processes);
        idle.retain(|idle| idle != id);
        idle.extend(has_idle_process.then(|| id.clone()));
        if idle.len() > MAX_IDLE_PROCESSES
            && let Some(longest_idle) = idle.pop_front().and_then(|id| entries.get(&id))
        {
            longest_idle.mailbox.send(Message::Release).ok();
        }
    }

    pub fn status(&self, id: &ThreadId) -> ThreadStatus {
        lock(&self.entries).get(id).map(|entry| entry.activity.status.clone()).unwrap_or_default()
    }

    pub fn is_working(&self, id: &ThreadId) -> bool {
        lock(&self.entries).get(id).is_some_and(|entry| entry.activity.working)
    }

    pub fn context(&self, id: &ThreadId) -> Option<Arc<Context>> {
        lock(&self.entries).get(id)?.activity.context.clone()
    }

    /// The threads that a client or an agent has open, in the order of their ids.
    pub fn loaded(&self) -> Vec<ThreadId> {
        let entries = lock(&self.entries);
        let loaded = entries.iter().filter(|(_, entry)| entry.activity.status != ThreadStatus::NotLoaded);
        let mut ids: Vec<ThreadId> = loaded.map(|(id, _)| id.clone()).collect();
        ids.sort();
        ids
    }

    /// How many threads have a task, and how many of those are working.
    pub fn counts(&self) -> (usize, usize) {
        let entries = lock(&self.entries);
        let live = || entries.values().filter(|entry| !entry.mailbox.is_closed());
        (live().count(), live().filter(|entry| entry.activity.working).count())
    }
}
