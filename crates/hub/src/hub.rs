use std::{
    path::PathBuf,
    sync::atomic::{AtomicI64, Ordering},
};

use tieline_config::Home;
use tieline_protocol::{VERSION, methods::HubStatus};
use tieline_store::Store;
use tokio_util::sync::CancellationToken;

use crate::{
    catalog::Agents,
    checkpoints::Boards,
    history::Mirrors,
    jobs::Jobs,
    methods::{FileSearches, NativeIndex},
    passthrough::Passthrough,
    registry::{Clients, Threads},
    relay::Relay,
    terminals::Terminals,
    workbench::Explaining,
};

pub const FULL_DISK_RETRY: std::time::Duration = std::time::Duration::from_secs(1);

/// The parts that every task can reach. Each looks after its own state.
pub struct Hub {
    pub home: Home,
    pub executable: PathBuf,
    pub store: Store,
    pub agents: Agents,
    pub clients: Clients,
    pub threads: Threads,
    pub boards: Boards,
    pub jobs: Jobs,
    pub relay: Relay,
    pub passthrough: Passthrough,
    pub host: crate::host::Host,
    pub plugin_servers: crate::app::PluginServers,
    pub projects: crate::methods::projects::ProjectsLock,
    pub leaders: crate::leader::LeadersLock,
    pub native_index: NativeIndex,
    pub mirrors: Mirrors,
    pub file_searches: FileSearches,
    pub terminals: Terminals,
    /// Commits and pushes, whose hooks can take minutes.
    pub git_writes: tokio_util::task::TaskTracker,
    pub explaining: Explaining,
    pub stopping: CancellationToken,
    pub last_number: AtomicI64,
}

impl Hub {
    /// A number that this hub has not given out before.
    pub fn next_number(&self) -> i64 {
        self.last_number.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn status(&self) -> HubStatus {
        let (threads, turns) = self.threads.counts();
        HubStatus {
            version: VERSION.to_owned(),
            pid: std::process::id(),
            clients: self.clients.all().len(),
            threads,
            turns,
            descent: Default::default(),
        }
    }
}

/// Runs file or process work off the runtime.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> crate::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(tieline_protocol::Error::failed)
}
