//! A job's own checkout: made for its work, reported on, and removed.

use std::sync::Arc;

use tieline_agents::Context;
use tieline_config::Config;
use tieline_protocol::{
    Error, SandboxMode, WorktreeReport,
    methods::{WorktreeCloseParams, WorktreeCloseResponse, WorktreeDiffParams, WorktreeDiffResponse},
};
use tieline_workspace::Worktree;

use super::{Caller, Job, find, log};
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

/// Reports the worktree's diff, or removes it if it holds nothing.
pub async fn settle(context: Arc<Context>, job: &mut Job) -> Result<()> {
    let file = log::folder(&context.home, job.id()).join("changes.diff");
    let (Some(worktree), Some(report)) = (job.plan.worktree.clone(), &mut job.result.worktree) else { return Ok(()) };
    report.diff_file = Some(file.clone());
    let diff = blocking(move || {
        let Context { home, environment, .. } = &*context;
        if worktree.is_empty(home, environment).map_err(Error::failed)? {
            return worktree.remove(home, environment).map(|()| None).map_err(Error::failed);
        }
        let diff = worktree.diff(home, environment).map_err(Error::failed)?;
        log::replace(&file, &diff.patch).map(|()| Some(diff))
    });
    match diff.await?? {
        None => (job.plan.worktree, job.result.worktree) = (None, None),
        Some(diff) => {
            report.diff = Some(diff.patch).filter(|patch| patch.len() <= MAX_INLINE_DIFF_BYTES);
            if diff.truncated {
                job.note("The diff is too large to show whole. Applying it still brings all of it.".to_owned());
            }
        }
    }
    Ok(())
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
