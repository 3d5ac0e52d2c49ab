//! One Codex process for each environment and set of overrides, from its first use until it has none.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use tieline_config::Config;
use tieline_protocol::Error;
use tokio::sync::mpsc;

use super::{Broadcast, Codex, server::Server};
use crate::Context;

pub struct Pool {
    entries: Mutex<HashMap<String, Entry>>,
    broadcasts: mpsc::UnboundedSender<Broadcast>,
}

struct Entry {
    server: Server,
    /// While one of these is there, so may be its watches, processes and login.
    users: Vec<Weak<Context>>,
}

impl Pool {
    pub fn new(broadcasts: mpsc::UnboundedSender<Broadcast>) -> Self {
        Self { entries: Mutex::default(), broadcasts }
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<String, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn server(self: &Arc<Self>, context: &Arc<Context>) -> Result<Server, Error> {
        self.shared(Codex::server_key(context), context, |broadcasts| Server::start(context, broadcasts))
    }

    /// The server that has this key, or else the one that `start` gives.
    pub fn shared(
        self: &Arc<Self>,
        key: String,
        context: &Arc<Context>,
        start: impl FnOnce(mpsc::UnboundedSender<Broadcast>) -> Result<Server, Error>,
    ) -> Result<Server, Error> {
        let (user, mut entries) = (Arc::downgrade(context), self.entries());
        let Some(entry) = entries.get_mut(&key) else {
            let server = start(self.broadcasts.clone())?;
            entries.insert(key.clone(), Entry { server: server.clone(), users: vec![user] });
            let idle = Config::load(&context.home).unwrap_or_default().agent_idle;
            tokio::spawn(self.clone().retire_when_unused(key, idle.max(Duration::from_millis(100))));
            return Ok(server);
        };
        if entry.server.has_ended() {
            entry.server = start(self.broadcasts.clone())?;
        }
        if !entry.users.iter().any(|known| known.ptr_eq(&user)) {
            entry.users.push(user);
        }
        Ok(entry.server.clone())
    }

    /// Forgets the process once it has had no user for all of `idle`, which ends it.
    async fn retire_when_unused(self: Arc<Self>, key: String, idle: Duration) {
        loop {
            tokio::time::sleep(idle).await;
            let mut entries = self.entries();
            match entries.get_mut(&key).filter(|entry| !entry.users.is_empty()) {
                Some(entry) => entry.users.retain(|user| user.strong_count() > 0),
                None => return drop(entries.remove(&key)),
            }
        }
    }

    pub async fn stop(&self) {
        let entries = std::mem::take(&mut *self.entries());
        join_all(entries.values().map(|entry| entry.server.stop())).await;
    }
}
