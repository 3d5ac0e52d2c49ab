//! Jobs: threads with a caller, limits and a result.
//!
//! `start` stores a [`Job`] and gives it a task. That task, in `run`, drives an ordinary thread by the same methods
//! as any client, and `finish` makes the result. `caller` decides how much authority a job gets.

mod answer;
mod arguments;
mod blocked;
mod caller;
mod changes;
mod file;
mod findings;
mod finish;
mod following;
mod job;
mod log;
mod options;
mod question;
mod recovery;
mod registry;
pub mod review;
mod run;
mod start;
mod tally;
pub mod tools;
mod wait;
mod watch;
mod worktree;

use std::sync::Arc;

pub use arguments::schema;
pub use caller::{Caller, real};
pub use finish::REPORT_PREFIX;
use job::Job;
pub use log::prune;
pub use options::FROM_AGENT;
pub use recovery::take_up_unfinished;
pub use registry::Jobs;
use registry::Order;
use tieline_protocol::{
    Error, JobResult, Json, ThreadId,
    methods::{
        Empty, JobApproveParams, JobCancelParams, JobList, JobListParams, JobReadParams, JobReplyParams, JobStartParams,
    },
};
pub use wait::until_ended;
pub use worktree::check_may_delete;

use crate::{Result, client::Request, hub::Hub, methods::json};

/// Serves the methods under `tieline/job/` and `tieline/review/`.
pub async fn serve(hub: &Arc<Hub>, request: &Request) -> Result<Json> {
    let caller = Caller::of_client(hub, &request.client);
    match &*request.method {
        "tieline/job/start" => {
            let params: JobStartParams = request.parse()?;
            json(start::start(hub, &caller.await?.behind(hub, &params.prompt).await?, params, None).await)
        }
        "tieline/job/reply" => {
            let params: JobReplyParams = request.parse()?;
            json(start::reply(hub, &caller.await?.behind(hub, &params.prompt).await?, params).await)
        }
        "tieline/review/start" => json(review::start(hub, &caller.await?, request.parse()?).await),
        "tieline/job/read" => json(read(hub, &find(hub, &request.parse::<JobReadParams>()?.job).await?).await),
        "tieline/job/list" => {
            let params: JobListParams = request.parse()?;
            if params.follow {
                hub.jobs.add_onlooker(&request.client);
            }
            json(list(hub, params).await)
        }
        "tieline/job/worktree/diff" => json(worktree::diff(hub, &request.client, request.parse()?).await),
        "tieline/job/wait" => json(wait::for_client(hub, &request.client, request.parse()?).await),
        "tieline/job/cancel" => json(cancel(hub, &find(hub, &request.parse::<JobCancelParams>()?.job).await?).await),
        "tieline/job/approve" => json(approve(hub, request.parse()?).await),
        "tieline/job/log" => json(log::read(hub, &request.client, request.parse()?).await),
        "tieline/job/worktree/close" => json(worktree::close(hub, &request.client, request.parse()?).await),
        method => Err(Error::unsupported(method)),
    }
}

/// The one job that `reference` names.
async fn find(hub: &Hub, reference: &str) -> Result<ThreadId> {
    let wanted = reference.trim().to_owned();
    if hub.jobs.get(&wanted).is_some() {
        return Ok(wanted.into());
    }
    let found =
        hub.store.read(move |reader| if wanted.is_empty() { Ok(Vec::new()) } else { reader.find_jobs(&wanted) });
    match &found.await?[..] {
        [] => Err(job::not_found(reference)),
        [id] => Ok(id.clone()),
        ids => {
            let ids = Vec::from_iter(ids.iter().map(ThreadId::as_str)).join(", ");
            Err(Error::invalid(format_args!("{reference:?} matches several jobs; use one of: {ids}")))
        }
    }
}

async fn read(hub: &Hub, id: &ThreadId) -> Result<JobResult> {
    match hub.jobs.get(id.as_str()) {
        Some(live) => Ok(live.result()),
        None => Ok(Job::load(hub, id).await?.result),
    }
}

async fn list(hub: &Hub, params: JobListParams) -> Result<JobList> {
    let mut jobs = hub.store.read(move |reader| reader.jobs(&params)).await?;
    for job in &mut jobs {
        if let Some(live) = hub.jobs.get(job.thread_id.as_str()) {
            *job = live.result();
        }
    }
    Ok(JobList { jobs, findings: None })
}

/// Returns once the job and all below it have ended.
pub async fn cancel(hub: &Hub, id: &ThreadId) -> Result<JobResult> {
    hub.jobs.cancel(id).await;
    read(hub, id).await
}

async fn approve(hub: &Hub, JobApproveParams { job, question, allow }: JobApproveParams) -> Result<Empty> {
    let is_open = match hub.jobs.get(find(hub, &job).await?.as_str()) {
        Some(live) => live.order(|done| Order::Approve { question, allow, done }).await,
        None => None,
    };
    is_open.unwrap_or_else(|| Err(question::closed())).map(|()| Empty {})
}
