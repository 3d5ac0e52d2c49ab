//! What takes up space in the home, and freeing what has not been used for a while.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tieline_agents::Context;
use tieline_protocol::{
    Error, ThreadId,
    methods::{CleanParams, CleanResponse, CleanRow},
    now_ms,
};
use tieline_store::Write;
use tieline_workspace::{files_below, release_snapshots, snapshot_owners};

use crate::{
    Result,
    hub::{Hub, blocking},
    jobs,
};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;
/// A thread's checkpoints go by themselves once it has been unused for this long.
const CHECKPOINT_LIFE_MS: i64 = 30 * DAY_MS;
const PRUNED_AT: &str = "checkpoints pruned at";

pub async fn clean(
    hub: &Arc<Hub>,
    context: &Arc<Context>,
    CleanParams { before_ms, dry_run }: CleanParams,
) -> Result<CleanResponse> {
    let home = &hub.home;
    let kinds = [
        ("history", vec![home.store(), home.store().with_extension("sqlite-wal")]),
        ("checkpoints", vec![home.snapshots()]),
        ("worktrees", vec![home.worktrees()]),
        ("cache", vec![home.cache()]),
        ("logs", vec![home.log(), home.earlier_log(), home.jobs()]),
    ];
    let mut rows = Vec::new();
    for (kind, paths) in kinds {
        let bytes = size(paths.clone()).await?;
        let removed = match kind {
            "history" if !dry_run => hub.store.shrink().await.map(|()| 0)?,
            "checkpoints" => prune_checkpoints(hub, context, before_ms, dry_run).await?,
            "cache" => remove_files(home.cache(), before_ms, dry_run).await?,
            "logs" => {
                remove_files(home.earlier_log(), before_ms, dry_run).await?
                    + jobs::prune(hub, context, before_ms, dry_run).await?
            }
            // A worktree may hold the only copy of a job's work.
            _ => 0,
        };
        let freed_bytes = if dry_run { None } else { Some(bytes.saturating_sub(size(paths).await?)) };
        rows.push(CleanRow { kind: kind.to_owned(), bytes, removed, freed_bytes });
    }
    Ok(CleanResponse { rows })
}

async fn size(paths: Vec<PathBuf>) -> Result<u64> {
    blocking(move || paths.iter().flat_map(|path| files_below(path)).map(|(_, file)| file.len()).sum()).await
}

async fn remove_files(below: PathBuf, before_ms: i64, dry_run: bool) -> Result<usize> {
    let limit = std::time::UNIX_EPOCH + Duration::from_millis(before_ms.max(0).cast_unsigned());
    let remove = move |path: &Path| if dry_run { Ok(()) } else { std::fs::remove_file(path) };
    let old = move || files_below(&below).filter(move |(_, file)| file.modified().is_ok_and(|time| time < limit));
    blocking(move || old().try_fold(0, |count, (path, _)| remove(&path).map(|()| count + 1)))
        .await?
        .map_err(Error::failed)
}

/// Removes the checkpoints of threads that are gone or were last used before a time, and counts those threads.
async fn prune_checkpoints(hub: &Arc<Hub>, context: &Arc<Context>, before_ms: i64, dry_run: bool) -> Result<usize> {
    let (home, live) = (hub.home.clone(), hub.clone());
    let unused = hub.store.read(move |reader| {
        let mut unused = Vec::new();
        // A name with a slash is a job's or a worktree's, which let go of their own.
        let owners = snapshot_owners(&home).into_iter().filter(|owner| !owner.contains('/'));
        for id in owners.map(ThreadId::from).filter(|id| !live.threads.is_working(id)) {
            unused.extend(reader.record(&id)?.is_none_or(|record| record.updated_ms < before_ms).then_some(id));
        }
        Ok(unused)
    });
    let unused: Vec<ThreadId> = unused.await?;
    if !dry_run {
        release_checkpoints(hub, context, &unused).await?;
    }
    Ok(unused.len())
}

pub async fn release_checkpoints(hub: &Hub, context: &Arc<Context>, threads: &[ThreadId]) -> Result<()> {
    for id in threads {
        hub.store.write(id, [Write::ForgetCheckpoints].into()).await?;
    }
    let (context, owners) = (context.clone(), Vec::from_iter(threads.iter().map(ThreadId::to_string)));
    Ok(blocking(move || release_snapshots(&context.home, &context.environment, &owners)).await??)
}

/// Prunes old checkpoints, unless that was done within a day.
pub async fn prune_daily(hub: Arc<Hub>, context: Arc<Context>) -> Result<()> {
    let last = hub.store.read(|reader| reader.note(PRUNED_AT)).await?.and_then(|time| time.parse::<i64>().ok());
    if last.is_none_or(|last| last < now_ms() - DAY_MS) {
        let note = Write::Note { name: PRUNED_AT.to_owned(), value: now_ms().to_string() };
        hub.store.write(&ThreadId::default(), [note].into()).await?;
        prune_checkpoints(&hub, &context, now_ms() - CHECKPOINT_LIFE_MS, false).await?;
    }
    Ok(())
}
