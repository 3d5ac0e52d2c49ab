//! Which files a job changed. Commands do not say, so its folders are compared before and after. All here blocks.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tieline_agents::Context;
use tieline_protocol::{Approval, JobResult, Sandbox, ThreadId};
use tieline_workspace::{Change, ChangedFile, Result, Snapshot, Snapshots, release_snapshots};

#[derive(Clone, Serialize, Deserialize)]
pub struct Baseline {
    folder: PathBuf,
    snapshot: Snapshot,
}

fn owner(job: &ThreadId) -> String {
    format!("job/{job}")
}

/// The folders in which a job can change files.
pub fn folders(job: &JobResult) -> Vec<&Path> {
    match &job.policy.sandbox {
        Sandbox::ReadOnly { .. } if job.policy.approval == Approval::Never => Vec::new(),
        Sandbox::WorkspaceWrite { writable_roots, .. } => {
            writable_roots.iter().chain([&job.cwd]).map(AsRef::as_ref).collect()
        }
        _ => vec![&job.cwd],
    }
}

pub fn before(context: &Context, job: &JobResult) -> Vec<Result<Baseline>> {
    let take = |folder: &Path| {
        let snapshot = Snapshots::open(&context.home, &context.environment, folder)?.take(&owner(&job.thread_id))?;
        Ok(Baseline { folder: folder.to_owned(), snapshot })
    };
    folders(job).into_iter().map(take).collect()
}

/// Each changed file by its whole path.
pub fn since(context: &Context, job: &JobResult, baseline: &Baseline) -> Result<Vec<(PathBuf, Change)>> {
    let snapshots = Snapshots::open(&context.home, &context.environment, &baseline.folder)?;
    let changes = snapshots.changes(&baseline.snapshot, &snapshots.take(&owner(&job.thread_id))?)?;
    let whole = changes.into_iter().map(|file| (snapshots.root().join(file.path), file.change));
    // A snapshot is of a whole repository. What changed beyond the reach of the sandbox is someone else's work.
    let is_confined =
        matches!(job.policy.sandbox, Sandbox::WorkspaceWrite { .. }) && job.policy.approval == Approval::Never;
    Ok(whole.filter(|(path, _)| !is_confined || path.starts_with(&baseline.folder)).collect())
}

pub fn release(context: &Context, job: &ThreadId) -> Result<()> {
    release_snapshots(&context.home, &context.environment, &[owner(job)])
}

pub fn describe(changes: BTreeMap<PathBuf, Change>, cwd: &Path) -> Vec<String> {
    let shown =
        |(path, change): (PathBuf, _)| ChangedFile { path: path.strip_prefix(cwd).unwrap_or(&path).to_owned(), change };
    changes.into_iter().map(|file| shown(file).to_string()).collect()
}
