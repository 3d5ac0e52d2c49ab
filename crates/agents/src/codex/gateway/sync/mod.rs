//! Keeps the user's `sshai sync` running for each project that a gateway works on. The syncing itself is all sshai's.

mod plan;
mod process;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tieline_config::Config;
use tieline_protocol::{
    AgentId, Error,
    methods::{WorkspaceSyncParams, WorkspaceSyncState as State, WorkspaceSyncStatus},
};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use self::plan::Plan;
use crate::Context;

/// The hub gives a session a minute to open.
const FIRST_CYCLE_PATIENCE: Duration = Duration::from_secs(45);
const SETTINGS_CHECK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Syncs(Mutex<HashMap<(AgentId, PathBuf), Arc<Supervised>>>);

struct Supervised {
    /// Whoever else holds this is using the sync.
    plan: Arc<Plan>,
    progress: watch::Sender<Progress>,
    is_wanted: watch::Sender<bool>,
    retired: CancellationToken,
}

#[derive(Default)]
struct Progress {
    status: WorkspaceSyncStatus,
    /// The running process has had a cycle in which nothing failed.
    has_cycled: bool,
}

async fn plan(context: &Arc<Context>, gateway: &AgentId, folder: &Path) -> Result<Plan, Error> {
    let (context, gateway, folder) = (context.clone(), gateway.clone(), folder.to_owned());
    tokio::task::spawn_blocking(move || Plan::new(&context, &gateway, &folder)).await.map_err(Error::failed)?
}

/// What the gateway knows the folder's copy by, if it has one. This starts no sync.
pub async fn workspace_id(context: &Arc<Context>, gateway: &AgentId, folder: &Path) -> Option<String> {
    plan(context, gateway, folder).await.ok()?.workspace_id
}

impl Syncs {
    fn all(&self) -> MutexGuard<'_, HashMap<(AgentId, PathBuf), Arc<Supervised>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts the folder's sync if need be, and waits until the gateway has the files.
    pub(super) async fn first_cycle(
        self: &Arc<Self>,
        context: &Arc<Context>,
        gateway: &AgentId,
        folder: &Path,
    ) -> Result<Arc<Plan>, Error> {
        let sync = self.start(context, gateway, folder).await?;
        let mut progress = sync.progress.subscribe();
        let is_settled = |progress: &Progress| progress.has_cycled || progress.status.state != State::Starting;
        drop(tokio::time::timeout(FIRST_CYCLE_PATIENCE, progress.wait_for(is_settled)).await);
        let Progress { status, has_cycled } = &*progress.borrow();
        let problem = match status.state {
            _ if *has_cycled => return Ok(sync.plan.clone()),
            State::Failed => format!("has failed: {}; it is tried again by itself", status.detail),
            State::Stopped => "is stopped; start it in the web UI".to_owned(),
            State::Starting | State::Synced | State::Conflicts => "is in its first cycle; try again soon".to_owned(),
        };
        Err(Error::failed(format_args!("the workspace sync to {} {problem}", status.remote)))
    }

    async fn start(
        self: &Arc<Self>,
        context: &Arc<Context>,
        gateway: &AgentId,
        folder: &Path,
    ) -> Result<Arc<Supervised>, Error> {
        let plan = plan(context, gateway, folder).await?;
        let (key, mut all) = ((gateway.clone(), plan.folder.clone()), self.all());
        if let Some(running) = all.get(&key).filter(|running| *running.plan == plan) {
            return Ok(running.clone());
        }
        let status = WorkspaceSyncStatus { remote: plan.remote(), ..WorkspaceSyncStatus::default() };
        let sync = Arc::new(Supervised {
            plan: Arc::new(plan),
            progress: watch::Sender::new(Progress { status, has_cycled: false }),
            is_wanted: watch::Sender::new(true),
            retired: CancellationToken::new(),
        });
        all.insert(key.clone(), sync.clone()).into_iter().for_each(|outdated| outdated.retired.cancel());
        let (syncs, context, own) = (self.clone(), context.clone(), sync.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = process::keep_running(&context, &own) => {}
                () = own.until_unneeded(&context, &key.0) => {}
                () = own.retired.cancelled() => {}
            }
            syncs.all().retain(|_, other| !Arc::ptr_eq(other, &own));
        });
        Ok(sync)
    }

    /// Serves `tieline/workspace/sync`.
    pub async fn serve(
        self: &Arc<Self>,
        context: &Arc<Context>,
        WorkspaceSyncParams { agent, cwd, run }: WorkspaceSyncParams,
    ) -> Result<Option<WorkspaceSyncStatus>, Error> {
        let folder = tokio::fs::canonicalize(context.cwd.join(&cwd)).await.unwrap_or(cwd);
        let sync = match run {
            Some(true) => Some(self.start(context, &agent, &folder).await?),
            Some(false) | None => self.all().get(&(agent, folder)).cloned(),
        };
        Ok(sync.map(|sync| {
            if let Some(run) = run.filter(|run| *run != *sync.is_wanted.borrow()) {
                sync.is_wanted.send_replace(run);
                sync.progress.send_modify(|now| {
                    (now.status.state, now.has_cycled) = (if run { State::Starting } else { State::Stopped }, false);
                });
            }
            sync.progress.borrow().status.clone()
        }))
    }

    /// The place on this machine of a file that a thread links to. In a synced project, either side's path can name it.
    pub async fn arrived(&self, path: PathBuf) -> Result<PathBuf, Error> {
        let synced = self.all().values().filter(|sync| *sync.is_wanted.borrow()).find_map(|sync| {
            let Plan { folder, remote_path, .. } = &*sync.plan;
            Some(folder.join(path.strip_prefix(folder).or_else(|_| path.strip_prefix(remote_path)).ok()?))
        });
        match synced {
            Some(local) if matches!(tokio::fs::try_exists(&local).await, Ok(false)) => {
                Err(Error::invalid(format_args!(
                    "{} has not arrived yet; the workspace sync brings it with its next cycle",
                    local.display()
                )))
            }
            synced => Ok(synced.unwrap_or(path)),
        }
    }
}

impl Supervised {
    /// Returns once its settings have changed, or no thread has used it for `agent_idle`. A turn's last files are still
    /// on their way when its session ends.
    async fn until_unneeded(&self, context: &Context, gateway: &AgentId) {
        let mut last_used = Instant::now();
        loop {
            tokio::time::sleep(SETTINGS_CHECK).await;
            if Arc::strong_count(&self.plan) > 1 {
                last_used = Instant::now();
            }
            // A file that is being edited may not parse.
            let Ok(config) = Config::load(&context.home) else { continue };
            let settings = config.gateways.get(gateway.as_str()).and_then(|gateway| gateway.sync.as_ref());
            if settings != Some(&self.plan.settings) || last_used.elapsed() > config.agent_idle {
                return;
            }
        }
    }
}
