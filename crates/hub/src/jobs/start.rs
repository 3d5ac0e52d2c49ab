//! Starting a job, and starting it again with a reply.

use std::sync::Arc;

use tieline_config::Config;
use tieline_protocol::{
    Approval, Error, Fields, JobResult, Policy, SandboxMode, Thread, ThreadStatus,
    methods::{JobOptions, JobReplyParams, JobStartParams},
    now_ms, one_line,
};

use super::{
    Caller, Job, find,
    job::{Message, Plan, Round},
    log, options,
    registry::{Live, Order, environment_key},
    run::Run,
    worktree,
};
use crate::{
    Result,
    hub::{Hub, blocking},
    local::LocalClient,
    thread::field,
};

const SOURCE: &str = "tieline_job";
const PREVIEW_CHARS: usize = 80;
const MAX_NAME_CHARS: usize = 200;

/// `review` holds the notes of a job that is one.
pub async fn start(
    hub: &Arc<Hub>,
    caller: &Caller,
    params: JobStartParams,
    review: Option<Vec<String>>,
) -> Result<JobResult> {
    let JobStartParams { prompt, options, limits, cwd, name, worktree, parent } = params;
    options::check_limits(&limits)?;
    let round = Round {
        message: options::message(caller, &prompt)?,
        output: options::output(caller, &prompt)?,
        ..Round::default()
    };
    let folder = options::folder(&caller.cwd, &caller.context().environment.expand_home(&cwd.unwrap_or_default()))?;
    // A worktree is there to be written in.
    let sandbox = if worktree { SandboxMode::WorkspaceWrite } else { SandboxMode::ReadOnly }.into();
    let plan = Plan {
        folder: folder.clone(),
        wants_worktree: worktree,
        is_review: review.is_some(),
        round,
        ..Plan::default()
    };
    let result = JobResult {
        policy: Policy { sandbox, approval: Approval::Never, ..Policy::default() },
        cwd: folder,
        name: name.map(|name| one_line(&name, MAX_NAME_CHARS)).filter(|name| !name.is_empty()),
        preview: one_line(&prompt.text, PREVIEW_CHARS),
        parent_thread_id: caller.thread.clone().or(parent),
        notes: review.unwrap_or_default(),
        created_at: now_ms() / 1000,
        ..JobResult::default()
    };
    let mut job = Job { result, plan };
    job.limit(limits);
    options::apply(hub, caller, &mut job, options).await?;

    let client = LocalClient::new(hub, caller.context().clone());
    let started = client.call("thread/start", job.opening().with("threadSource", SOURCE)).await?;
    let thread = Fields::split(&started).get::<Thread>("thread").unwrap_or_default().id;
    job.result.progress_log = log::path(&hub.home, &thread, job.result.level);
    job.result.thread_id = thread.clone();
    if let Some(name) = &job.result.name {
        client.call("thread/name/set", field("threadId", &thread).with("name", name)).await?;
    }
    let launched = launch(hub, caller, job, client).await;
    if launched.is_err() {
        LocalClient::new(hub, caller.context().clone()).call("thread/delete", field("threadId", thread)).await.ok();
    }
    launched
}

pub async fn reply(hub: &Arc<Hub>, caller: &Caller, params: JobReplyParams) -> Result<JobResult> {
    options::check_limits(&params.limits)?;
    let (message, output) = (options::message(caller, &params.prompt)?, options::output(caller, &params.prompt)?);
    let id = find(hub, &params.job).await?;
    let _claim = hub.jobs.claim(&id).await;
    if let Some(live) = hub.jobs.get(id.as_str()) {
        if add_to_running(hub, caller, &live, &message, &params).await? {
            return Ok(live.result());
        }
        live.ended().await;
    }
    // The message would go into that turn, which has a policy of its own.
    if matches!(hub.threads.status(&id), ThreadStatus::Active { .. }) {
        return Err(Error::failed("a client is running a turn in that job's thread; reply once the turn has ended"));
    }

    let Job { result, mut plan } = Job::load(hub, &id).await?;
    caller.check_may_drive(result.parent_thread_id.as_ref())?;
    options::folder(&plan.folder, &plan.folder)?;
    plan.round = Round { message, output, ..Round::default() };
    // A question about a finished review wants an answer, and not another list of findings.
    if plan.is_review && result.findings.is_some() {
        (plan.is_review, plan.schema) = (false, None);
    }
    let JobResult {
        thread_id,
        agent,
        model,
        policy,
        cwd,
        name,
        preview,
        level,
        progress_log,
        created_at,
        worktree,
        ..
    } = result;
    let parent_thread_id = caller.thread.clone().filter(|parent| *parent != id).or(result.parent_thread_id);
    let result = JobResult {
        thread_id,
        agent,
        model,
        policy,
        cwd,
        name,
        preview,
        level,
        progress_log,
        created_at,
        worktree,
        parent_thread_id,
        ..JobResult::default()
    };
    let mut job = Job { result, plan };
    job.limit(params.limits);
    options::apply(hub, caller, &mut job, params.options).await?;
    launch(hub, caller, job, LocalClient::new(hub, caller.context().clone())).await
}

/// Returns false if the job is ending, and so cannot take the message.
async fn add_to_running(
    hub: &Hub,
    caller: &Caller,
    live: &Live,
    message: &Message,
    params: &JobReplyParams,
) -> Result<bool> {
    caller.check_may_drive(live.parent.as_ref())?;
    if params.options != JobOptions::default() || params.prompt.output.is_some() {
        return Err(Error::invalid(
            "the job is still running, so only its limits can change; wait for it, or cancel it",
        ));
    }
    if caller.model.is_some() {
        let (caller, config) = (caller.clone(), Config::load(&hub.home)?);
        let Job { result: JobResult { policy, .. }, plan } = Job::load(hub, &live.result().thread_id).await?;
        let is_within = blocking(move || caller.cap(&policy, &plan.folder, &config).map(|capped| capped == policy));
        if !is_within.await?? || live.has_mcp_servers {
            return Err(Error::invalid(
                "that job is running with more authority than you can give; reply once it has ended",
            ));
        }
    }
    let taken = live.order(|done| Order::Reply { message: message.clone(), limits: params.limits, done }).await;
    taken.transpose().map(|taken| taken.is_some())
}

/// Stores the job, and gives it a task.
async fn launch(hub: &Arc<Hub>, caller: &Caller, mut job: Job, client: LocalClient) -> Result<JobResult> {
    job.result.activity = Some("waiting for its turn".to_owned());
    job.plan.environment = environment_key(caller.context());
    let may_not_wait = caller.is_detached || (caller.model.is_some() && !caller.is_models_command());
    job.plan.reports_back = may_not_wait && caller.thread.is_some();
    job.plan.reports_to = caller.session.clone();
    worktree::open(caller, &mut job).await?;
    job.save(hub).await?;
    let result = job.result.clone();
    let above = caller.job.as_ref().map(|parent| parent.cancelled.clone()).unwrap_or_default();
    Run::new(hub, job, client, &above).start();
    Ok(result)
}
