//! Keeping Codex's own threads in the list. Their history is copied when one is opened.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use tieline_agents::{Agent, Context};
use tieline_protocol::{
    Error, Fields, Policy, SandboxMode, Settings, Thread, ThreadId, ThreadStatus,
    methods::{SortKey, ThreadListParams, ThreadListResponse},
    parse_params,
};
use tieline_store::{Record, Write};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{Result, client::Client, hub::Hub, passthrough::has_codex, registry::lock, thread::field};

/// How long a list waits for news from Codex before it shows what there is.
const PATIENCE: Duration = Duration::from_secs(2);
/// A sweep rests for this many times as long as it took, so that a long history costs little.
const REST_FACTOR: u32 = 50;
const SOURCES: [&str; 6] = ["cli", "vscode", "exec", "appServer", "subAgent", "unknown"];

/// What is known of each Codex home.
#[derive(Default)]
pub struct NativeIndex(Mutex<HashMap<PathBuf, Progress>>);

#[derive(Default)]
struct Progress {
    /// The look for new and continued threads, which lists wait for.
    scan: Pass,
    /// The reading of the whole list. Only that shows what was renamed, pinned, archived or deleted.
    sweep: Pass,
}

#[derive(Default)]
struct Pass {
    /// How the home looked when it last began.
    stamp: String,
    running: Option<watch::Receiver<()>>,
}

impl Pass {
    /// Starts `work`, unless it is running or has seen the home as it is.
    fn renew(&mut self, stamp: &str, work: impl Future<Output = Result<()>> + Send + 'static) {
        if self.stamp == stamp || self.running.as_ref().is_some_and(|running| running.has_changed().is_ok()) {
            return;
        }
        let (end, running) = watch::channel(());
        *self = Self { stamp: stamp.to_owned(), running: Some(running) };
        tokio::spawn(async move {
            if let Err(error) = work.await {
                tracing::warn!("cannot list Codex's threads: {error}");
            }
            drop(end);
        });
    }

    fn ended(&self) -> impl Future<Output = ()> + use<> {
        let running = self.running.clone();
        async move {
            if let Some(mut running) = running {
                running.changed().await.ok();
            }
        }
    }
}

/// Changes when Codex starts or adds to a thread. `None` if it has never had one.
fn stamp(codex_home: &Path) -> Option<String> {
    ["sessions", "archived_sessions"].iter().find(|folder| codex_home.join(folder).is_dir())?;
    let entries = std::fs::read_dir(codex_home).ok()?.flatten();
    let state = entries.filter(|entry| {
        entry.file_name().to_str().is_some_and(|name| name.starts_with("state_") && !name.ends_with("-shm"))
    });
    let newest =
        state.filter_map(|entry| entry.metadata().ok()?.modified().ok()).max().unwrap_or(SystemTime::UNIX_EPOCH);
    Some(format!("{newest:?}"))
}

impl NativeIndex {
    /// Reads what is new in the client's Codex, if anything is.
    pub async fn refresh(&self, hub: &Arc<Hub>, client: &Client) {
        let home = client.context.codex_home();
        let Some(stamp) = stamp(&home).filter(|_| has_codex(client)) else { return };
        let scanned = {
            let mut homes = lock(&self.0);
            let progress = homes.entry(home.clone()).or_default();
            let source = Source { hub: hub.clone(), context: client.context.clone(), home };
            progress.scan.renew(&stamp, source.clone().scan());
            progress.sweep.renew(&stamp, source.sweep(progress.scan.ended()));
            progress.scan.ended()
        };
        timeout(PATIENCE, scanned).await.ok();
    }

    /// Asks Codex for a thread that the store lacks. Returns whether it had it.
    pub async fn find(&self, hub: &Hub, client: &Client, id: &ThreadId) -> bool {
        let found = async {
            stamp(&client.context.codex_home()).filter(|_| has_codex(client))?;
            let answer = hub.agents.codex.call(&client.context, "thread/read", field("threadId", id)).await.ok()?;
            let thread: Thread = Fields::split(&answer).get("thread")?;
            hub.store.write(id, [indexed(hub, thread, false)].into()).await.ok()
        };
        found.await.is_some()
    }
}

/// One Codex home, and the Codex that reads it.
#[derive(Clone)]
struct Source {
    hub: Arc<Hub>,
    context: Arc<Context>,
    home: PathBuf,
}

impl Source {
    /// Reads Codex's list, newest first, back to where the last whole scan began.
    async fn scan(self) -> Result<()> {
        let name = format!("codex threads indexed in {}", self.home.display());
        let note = name.clone();
        let known = self.hub.store.read(move |reader| reader.note(&note)).await?.and_then(|time| time.parse().ok());
        let mut newest = known.unwrap_or(0);
        self.index(SortKey::UpdatedAt, known, |thread| newest = newest.max(thread.updated_at)).await?;
        self.write([Write::Note { name, value: newest.to_string() }].into()).await
    }

    async fn sweep(self, scanned: impl Future<Output = ()>) -> Result<()> {
        scanned.await;
        let (began, mut kept) = (Instant::now(), Vec::new());
        self.index(SortKey::CreatedAt, Some(i64::MIN), |thread| kept.push(thread.id.clone())).await?;
        self.write([Write::Unindexed { below: self.home.clone(), kept }].into()).await?;
        drop(self);
        sleep(began.elapsed() * REST_FACTOR).await;
        Ok(())
    }

    /// Stores the threads that were updated since a time. With none, Codex reads its files, which is slow.
    async fn index(&self, order: SortKey, since: Option<i64>, mut visit: impl FnMut(&Thread)) -> Result<()> {
        for archived in [false, true] {
            let mut params = ThreadListParams {
                limit: Some(if since.is_some() { 10 } else { 100 }),
                sort_key: Some(order),
                archived: Some(archived),
                model_providers: Some(Vec::new()),
                source_kinds: Some(SOURCES.map(str::to_owned).into()),
                ..ThreadListParams::default()
            };
            loop {
                let page = codex_page(&self.hub, &self.context, &params, since.is_some()).await?;
                let is_last = page.data.last().is_none_or(|oldest| Some(oldest.updated_at) < since);
                page.data.iter().for_each(&mut visit);
                self.write(page.data.into_iter().map(|thread| indexed(&self.hub, thread, archived)).collect()).await?;
                (params.cursor, params.limit) = (page.next_cursor, Some(100));
                if is_last || params.cursor.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn write(&self, writes: Arc<[Write]>) -> Result<()> {
        Ok(self.hub.store.write(&ThreadId::default(), writes).await?)
    }
}

/// A page of Codex's own list. With `from_database`, Codex does not read its files.
pub(super) async fn codex_page(
    hub: &Hub,
    context: &Arc<Context>,
    params: &ThreadListParams,
    from_database: bool,
) -> Result<ThreadListResponse> {
    let asked = Fields::of(params).with("useStateDbOnly", from_database);
    parse_params(&hub.agents.codex.call(context, "thread/list", asked).await?).map_err(Error::failed)
}

fn indexed(hub: &Hub, mut thread: Thread, archived: bool) -> Write {
    let agent = hub.agents.codex.id().clone();
    let settings = Settings {
        cwd: thread.cwd.clone(),
        model: thread.model.clone().unwrap_or_default(),
        model_provider: thread.model_provider.clone(),
        effort: thread.reasoning_effort.clone(),
        // Codex tells the real one when it opens the thread.
        policy: Policy { sandbox: SandboxMode::ReadOnly.into(), ..Policy::default() },
        ..Settings::default()
    };
    (thread.status, thread.tieline.agent) = (ThreadStatus::NotLoaded, agent.clone());
    // A list from Codex's database leaves it out.
    thread.parent_thread_id = thread.parent_thread_id.or(thread.source.parent());
    let mut record = Record { archived, ..Record::new(thread, settings) };
    record.state.own_sessions.insert(agent, record.thread.id.as_str().into());
    (record.state.begun, record.state.indexed_only, record.state.ran_elsewhere) = (true, true, true);
    Write::Indexed(Box::new(record))
}
