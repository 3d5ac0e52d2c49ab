//! Keeping Codex's own threads in the list. Their history is copied when one is opened.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use tieline_agents::{Agent, Context};
use tieline_protocol::{
    Error, Fields, Settings, Thread, ThreadId, ThreadStatus,
    methods::{SortKey, ThreadListParams, ThreadListResponse},
    parse_params,
};
use tieline_store::{Record, Write};
use tokio::{sync::watch, time::timeout};

use crate::{Result, client::Client, hub::Hub, passthrough::has_codex, registry::lock, thread::field};

/// How long a list waits for news from Codex before it shows what there is.
const PATIENCE: Duration = Duration::from_secs(2);
const SOURCES: [&str; 6] = ["cli", "vscode", "exec", "appServer", "subAgent", "unknown"];

/// What is known of each Codex home.
#[derive(Default)]
pub struct NativeIndex(Mutex<HashMap<PathBuf, Scan>>);

struct Scan {
    /// How the home looked when the scan began.
    stamp: String,
    done: watch::Receiver<()>,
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
        let home = client.context.cwd.join(client.context.environment.codex_home());
        let Some(stamp) = stamp(&home) else { return };
        let mut done = {
            let mut scans = lock(&self.0);
            let is_current = |scan: &Scan| scan.stamp == stamp || scan.done.has_changed().is_ok();
            if !scans.get(&home).is_some_and(is_current) {
                if !has_codex(client) {
                    return;
                }
                let (running, done) = watch::channel(());
                let (hub, context, folder) = (hub.clone(), client.context.clone(), home.clone());
                tokio::spawn(async move {
                    if let Err(error) = scan(&hub, &context, &folder).await {
                        tracing::warn!("cannot list Codex's threads: {error}");
                    }
                    drop(running);
                });
                scans.insert(home.clone(), Scan { stamp, done });
            }
            scans[&home].done.clone()
        };
        timeout(PATIENCE, done.changed()).await.ok();
    }

    /// Asks Codex for a thread that the store lacks. Returns whether it had it.
    pub async fn find(&self, hub: &Hub, client: &Client, id: &ThreadId) -> bool {
        let found = async {
            stamp(&client.context.cwd.join(client.context.environment.codex_home())).filter(|_| has_codex(client))?;
            let answer = hub.agents.codex.call(&client.context, "thread/read", field("threadId", id)).await.ok()?;
            let thread: Thread = Fields::split(&answer).get("thread")?;
            hub.store.write(id, [indexed(hub, thread, false)].into()).await.ok()
        };
        found.await.is_some()
    }
}

/// Reads Codex's list, newest first, back to where the last whole scan began.
async fn scan(hub: &Hub, context: &Arc<Context>, home: &Path) -> Result<()> {
    let name = format!("codex threads indexed in {}", home.display());
    let note = name.clone();
    let known: Option<i64> = hub.store.read(move |reader| reader.note(&note)).await?.and_then(|time| time.parse().ok());
    let mut newest = known.unwrap_or(0);
    for archived in [false, true] {
        let mut params = ThreadListParams {
            limit: Some(if known.is_some() { 10 } else { 100 }),
            sort_key: Some(SortKey::UpdatedAt),
            archived: Some(archived),
            model_providers: Some(Vec::new()),
            source_kinds: Some(SOURCES.map(str::to_owned).into()),
            ..ThreadListParams::default()
        };
        loop {
            // Once Codex has read its files, its database is enough and much faster.
            let page = hub
                .agents
                .codex
                .call(context, "thread/list", Fields::of(&params).with("useStateDbOnly", known.is_some()))
                .await?;
            let page: ThreadListResponse = parse_params(&page).map_err(Error::failed)?;
            let is_last = page.data.last().is_none_or(|oldest| Some(oldest.updated_at) < known);
            newest = page.data.iter().map(|thread| thread.updated_at).fold(newest, i64::max);
            let writes = page.data.into_iter().map(|thread| indexed(hub, thread, archived)).collect();
            hub.store.write(&ThreadId::default(), writes).await?;
            (params.cursor, params.limit) = (page.next_cursor, Some(100));
            if is_last || params.cursor.is_none() {
                break;
            }
        }
    }
    Ok(hub.store.write(&ThreadId::default(), [Write::Note { name, value: newest.to_string() }].into()).await?)
}

fn indexed(hub: &Hub, mut thread: Thread, archived: bool) -> Write {
    let agent = hub.agents.codex.id().clone();
    let settings = Settings {
        cwd: thread.cwd.clone(),
        model: thread.model.clone().unwrap_or_default(),
        model_provider: thread.model_provider.clone(),
        effort: thread.reasoning_effort.clone(),
        ..Settings::default()
    };
    (thread.status, thread.tieline.agent) = (ThreadStatus::NotLoaded, agent.clone());
    let mut record = Record { archived, ..Record::new(thread, settings) };
    record.state.own_sessions.insert(agent, record.thread.id.as_str().into());
    (record.state.begun, record.state.indexed_only) = (true, true);
    Write::Indexed(Box::new(record))
}
