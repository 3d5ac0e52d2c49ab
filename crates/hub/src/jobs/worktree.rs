//! A job's own checkout: made for its work, reported on, and removed.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use tieline_agents::Context;
use tieline_config::Config;
use tieline_protocol::{
    Error, SandboxMode, ThreadId, WorktreeReport,
    methods::{JobListParams, WorktreeCloseParams, WorktreeCloseResponse, WorktreeDiffParams, WorktreeDiffResponse},
};
use tieline_workspace::Worktree;

use super::{Caller, Job, find, job::Plan, log};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
};

const MAX_INLINE_DIFF_BYTES: usize = 12_000;

/// Makes the job's worktree, unless it wants none or still has one.
pub async fn open(caller: &Caller, job: &mut Job) -> Result<()> {
    if !job.plan.wants_worktree || job.plan.worktree.is_some() {
        return Ok(());
    }
    if caller.model.is_some() && job.result.policy.sandbox.mode() == SandboxMode::ReadOnly {
        return Err(Error::invalid(
            "a worktree adds a branch, which takes write access to the folder; run without one",
        ));
    }
    let (context, folder, name) = (caller.context().clone(), job.plan.folder.clone(), job.id().to_string());
    let ignored = Config::load(&context.home)?.jobs.worktree_files;
    let made = blocking(move || Worktree::create(&context.home, &context.environment, &folder, &name, &ignored));
    let worktree = made.await?.map_err(Error::failed)?;
    job.result.cwd.clone_from(&worktree.cwd);
    job.result.worktree =
        Some(WorktreeReport { path: worktree.path.clone(), branch: worktree.branch.clone(), ..Default::default() });
    job.plan.worktree = Some(worktree);
    Ok(())
}

/// Reports the worktree's diff, or removes it if it holds nothing. `written` are the files that the job wrote.
pub async fn settle(hub: &Hub, context: Arc<Context>, job: &mut Job, mut written: Vec<PathBuf>) -> Result<()> {
    // With no environment there is no git, and the worktree stays as it is.
    let Some(worktree) = job.plan.worktree.clone().filter(|_| !context.environment.variables().is_empty()) else {
        return Ok(());
    };
    let (file, is_in_use) =
        (log::folder(&context.home, job.id()).join("changes.diff"), is_in_use(hub, job.id()).await?);
    written.retain(|path| path.starts_with(&worktree.path));
    let settled = blocking(move || {
        let Context { home, environment, .. } = &*context;
        if written.is_empty() && !is_in_use && worktree.is_empty(home, environment)? {
            return Ok(worktree.remove(home, environment).map(|()| None)?);
        }
        let diff = worktree.diff(home, environment)?;
        let shown = HashSet::<PathBuf>::from_iter(diff.files.iter().map(|file| worktree.path.join(&file.path)));
        written.retain(|path| !shown.contains(path));
        log::replace(&file, &diff.patch).map(|()| Some((diff, file, written)))
    });
    let Some((diff, file, left_out)) = settled.await?? else {
        (job.plan.worktree, job.result.worktree) = (None, None);
        return Ok(());
    };
    if diff.truncated {
        job.note("The diff is too large to show whole. Applying it still brings all of it.".to_owned());
    }
    if !left_out.is_empty() {
        let files = Vec::from_iter(left_out.iter().map(|path| path.to_string_lossy())).join(", ");
        job.note(format!("Applying it leaves out these files, which git ignores or finds unchanged: {files}"));
    }
    if let Some(report) = &mut job.result.worktree {
        (report.diff_file, report.diff) =
            (Some(file), Some(diff.patch).filter(|patch| patch.len() <= MAX_INLINE_DIFF_BYTES));
    }
    Ok(())
}

/// Whether a job that this one started may still work in its worktree, or has changes to apply to it.
async fn is_in_use(hub: &Hub, job: &ThreadId) -> Result<bool> {
    let params = JobListParams { parent: Some(job.clone()), limit: Some(u32::MAX), ..JobListParams::default() };
    let children = hub.store.read(move |reader| reader.jobs(&params)).await?;
    Ok(children.iter().any(|child| !child.status.has_ended() || child.worktree.is_some()))
}

/// A job is stored with its thread, and is all that can apply or remove its worktree.
pub async fn check_may_delete(hub: &Hub, thread: &ThreadId) -> Result<()> {
    let id = thread.clone();
    match hub.store.read(move |reader| reader.job::<Plan>(&id)).await? {
        Some((_, Plan { worktree: Some(_), .. })) => Err(Error::invalid(format_args!(
            "its job still has a worktree; run `tieline apply {thread}` or `tieline discard {thread}` first"
        ))),
        _ => Ok(()),
    }
}

fn take(job: &mut Job) -> Result<Worktree> {
    job.plan.worktree.take().ok_or_else(|| match job.plan.wants_worktree {
        true => Error::invalid("the job's worktree is gone: it held nothing, or was applied or discarded"),
        false => Error::invalid("the job has no worktree, so what it changed is in its folder already"),
    })
}

pub async fn diff(hub: &Hub, client: &Client, params: WorktreeDiffParams) -> Result<WorktreeDiffResponse> {
    let (worktree, context) =
        (take(&mut Job::load(hub, &find(hub, &params.job).await?).await?)?, client.context.clone());
    let diff = blocking(move || worktree.diff(&context.home, &context.environment)).await?.map_err(Error::failed)?;
    Ok(WorktreeDiffResponse { patch: diff.patch, truncated: diff.truncated })
}

pub async fn close(hub: &Hub, client: &Client, params: WorktreeCloseParams) -> Result<WorktreeCloseResponse> {
    let id = find(hub, &params.job).await?;
    let _claim = hub.jobs.claim(&id).await;
    if hub.jobs.get(id.as_str()).is_some()
        || matches!(hub.threads.status(&id), tieline_protocol::ThreadStatus::Active { .. })
    {
        return Err(Error::invalid(format_args!("the job is still running; `tieline wait {id}` waits for it")));
    }
    let mut job = Job::load(hub, &id).await?;
    let worktree = take(&mut job)?;
    if is_in_use(hub, &id).await? {
        let remedy = "`tieline jobs` lists them: wait for each, and apply or discard its worktree first";
        return Err(Error::invalid(format_args!("jobs that it started still need its worktree; {remedy}")));
    }
    let context = client.context.clone();
    let applied = blocking(move || {
        let Context { home, environment, .. } = &*context;
        let applied = if params.apply { worktree.apply(home, environment) } else { Ok(Vec::new()) };
        let applied = applied.map_err(|cause| match cause {
            tieline_workspace::Error::Conflict(_) => {
                Error::failed(format_args!("{cause}; undo those, or merge by hand from {}", worktree.path.display()))
            }
            _ => Error::failed(cause),
        })?;
        worktree.remove(home, environment).map(|()| applied).map_err(Error::failed)
    });
    let files_modified = applied.await??.iter().map(ToString::to_string).collect();
    job.result.worktree = None;
    job.save(hub).await?;
    hub.jobs.announce(&job.result);
    Ok(WorktreeCloseResponse { thread_id: id, files_modified })
}
