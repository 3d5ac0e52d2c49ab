//! Jobs as tools for a model. A call that has to wait is answered in two steps, so that the second can be repeated.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use tieline_config::Config;
use tieline_protocol::{
    Error, Fields, JobResult, JobStatus, ThreadId,
    methods::{JobList, JobListParams, JobWaitParams, ToolCallResponse, ToolWait, ToolWaitParams},
    now_ms,
};
use tieline_transcripts::as_data;

use super::{
    Caller,
    arguments::{self, schema},
    find, finish, log,
    registry::Live,
    review, start, wait,
};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
    thread::field,
};

/// Both programs cut a tool's answer at about 10,000 tokens. The jobs in one answer share this.
const MAX_CONTENT_BYTES: usize = 16_000;
const MAX_FILES: usize = 100;
const LISTED_JOBS: u32 = 20;

/// A thread can have our server only to read its history, or to end its goal.
pub fn are_offered(hub: &Hub, thread: Option<&ThreadId>) -> bool {
    let in_chats = || Config::load(&hub.home).is_ok_and(|config| config.jobs.in_chats);
    thread.is_none_or(|thread| hub.jobs.get(thread.as_str()).map_or_else(in_chats, |job| job.delegates))
}

pub fn definitions(hub: &Hub, thread: Option<&ThreadId>) -> Vec<Value> {
    if !are_offered(hub, thread.filter(|thread| !thread.as_str().is_empty())) {
        return Vec::new();
    }
    let reads = json!({"readOnlyHint": true, "openWorldHint": false});
    let works = json!({"readOnlyHint": false, "destructiveHint": true, "openWorldHint": true});
    let tools = [
        (
            "run",
            "Give a task to another coding agent, Codex or Claude, and get its answer and the files that it changed. Use \
             it for a second opinion, or for work that stands alone. For several at once, set `background`, then `wait`.",
            schema::<arguments::Run>(),
            &works,
        ),
        (
            "reply",
            "Send a follow-up to a job, which remembers its earlier work. Use it also to take up a job that stalled or failed.",
            schema::<arguments::Reply>(),
            &works,
        ),
        (
            "wait",
            "Wait for running jobs and get their results. Use it, and not repeated `status` calls or sleeps.",
            schema::<arguments::Wait>(),
            &reads,
        ),
        ("status", "Get a job's state, or its result, without waiting.", schema::<arguments::Named>(), &reads),
        (
            "cancel",
            "Stop a job that is no longer needed, and the jobs that it started. What it has changed stays.",
            schema::<arguments::Named>(),
            &json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": true, "openWorldHint": false}),
        ),
        (
            "list",
            "List the latest jobs. Use it to find a job whose threadId you have lost.",
            schema::<arguments::List>(),
            &reads,
        ),
        (
            "review",
            "Have another agent review git changes, by default the uncommitted ones, and get findings with file, line and \
             severity. It changes nothing. Use it before you commit or hand over work.",
            schema::<arguments::Review>(),
            &json!({"readOnlyHint": true, "openWorldHint": true}),
        ),
    ];
    let tool = |(name, description, input, annotations)| json!({"name": name, "description": description, "inputSchema": input, "annotations": annotations});
    tools.into_iter().map(tool).collect()
}

/// `None` if it is not a job tool.
pub async fn call(hub: &Arc<Hub>, caller: &Caller, name: &str, arguments: &Fields) -> Result<Option<ToolCallResponse>> {
    let mut owns_jobs = true;
    let (started, is_one, background) = match name {
        _ if !are_offered(hub, caller.thread.as_ref()) => return Ok(None),
        "run" => {
            let run: arguments::Run = arguments.parse()?;
            let background = run.background;
            (vec![start::start(hub, caller, run.into(), None).await?], true, background)
        }
        "reply" => {
            let reply: arguments::Reply = arguments.parse()?;
            let background = reply.background;
            // Giving up on a follow-up is no reason to end work that was already running.
            owns_jobs = hub.jobs.get(find(hub, &reply.thread_id).await?.as_str()).is_none();
            (vec![start::reply(hub, caller, reply.into()).await?], true, background)
        }
        "review" => {
            let asked: arguments::Review = arguments.parse()?;
            let background = asked.background;
            match review::start(hub, caller, asked.into_params()?).await? {
                list if list.jobs.is_empty() => {
                    return Ok(Some(respond(&list, Some("There are no changes to review."), false)));
                }
                list => (list.jobs, false, background),
            }
        }
        "wait" => return begin_wait(arguments.parse()?).map(Some),
        "status" | "cancel" => {
            let id = find(hub, &arguments.parse::<arguments::Named>()?.thread_id).await?;
            if name == "cancel" {
                caller.check_may_drive(super::read(hub, &id).await?.parent_thread_id.as_ref())?;
                hub.jobs.cancel(&id).await;
            }
            let jobs = JobList { jobs: vec![super::read(hub, &id).await?], findings: None };
            return Ok(Some(ToolCallResponse { is_error: false, ..hand_over(hub, caller, jobs, true).await }));
        }
        "list" => return list(hub, caller, arguments.parse()?).await.map(Some),
        _ => return Ok(None),
    };
    if background == Some(true) {
        return Ok(Some(hand_over(hub, caller, JobList { jobs: started, findings: None }, is_one).await));
    }
    let jobs = started.iter().map(|job| job.thread_id.to_string()).collect();
    let wait = ToolWait { jobs, any: false, until_ms: None, is_one, owns_jobs };
    Ok(Some(ToolCallResponse { wait: Some(wait), ..ToolCallResponse::default() }))
}

fn begin_wait(
    arguments::Wait { thread_id, thread_ids, any, timeout_seconds }: arguments::Wait,
) -> Result<ToolCallResponse> {
    let is_one = thread_ids.as_ref().is_none_or(Vec::is_empty);
    let jobs = Vec::from_iter(thread_id.into_iter().chain(thread_ids.into_iter().flatten()));
    if jobs.is_empty() {
        return Err(Error::invalid("name the job in `threadId`, or several in `threadIds`"));
    }
    let until_ms = timeout_seconds.map(|seconds| now_ms().saturating_add((seconds * 1000.0) as i64));
    let wait = ToolWait { jobs, any: any == Some(true), until_ms, is_one, owns_jobs: false };
    Ok(ToolCallResponse { wait: Some(wait), ..ToolCallResponse::default() })
}

/// The second step of a call.
pub async fn finish_wait(hub: &Arc<Hub>, client: &Arc<Client>, params: ToolWaitParams) -> Result<ToolCallResponse> {
    let ToolWaitParams { caller, wait: ToolWait { jobs, any, until_ms, is_one, .. }, asks } = params;
    let caller = Caller::of_model(hub, client, &caller).await?;
    let mut list = wait::wait(hub, client, &caller, JobWaitParams { jobs, any, until_ms, asks }).await?;
    if is_one && let [job] = &mut list.jobs[..] {
        job.findings = list.findings.take();
    }
    Ok(hand_over(hub, &caller, list, is_one).await)
}

async fn list(
    hub: &Hub,
    caller: &Caller,
    arguments::List { unfinished, limit }: arguments::List,
) -> Result<ToolCallResponse> {
    let limit = Some(limit.unwrap_or(LISTED_JOBS).min(5 * LISTED_JOBS));
    let listed = super::list(
        hub,
        JobListParams { unfinished: unfinished == Some(true), parent: caller.thread.clone(), limit, follow: false },
    )
    .await?;
    let row = |job: &JobResult| {
        let mut row = Fields::of(job);
        row.retain(|name, _| ["threadId", "status", "outcome", "agent", "name", "preview", "cwd"].contains(&name));
        row
    };
    Ok(respond(&field("jobs", Vec::from_iter(listed.jobs.iter().map(row))), None, false))
}

/// Gives the jobs to the model, and says what it can do next.
async fn hand_over(
    hub: &Arc<Hub>,
    caller: &Caller,
    JobList { jobs, findings }: JobList,
    is_one: bool,
) -> ToolCallResponse {
    let (next, room) = (next_step(hub, &jobs, caller), MAX_CONTENT_BYTES / jobs.len().max(1));
    let has_failed = |job: &JobResult| job.status.has_ended() && job.status != JobStatus::Completed;
    let (is_error, mut shown) = (jobs.iter().any(has_failed), Vec::new());
    for job in jobs {
        finish::note_as_fetched(hub, caller, &job).await;
        shown.push(bounded(hub, job, room).await);
    }
    let answer = match (shown.len(), findings) {
        (1, _) if is_one => shown.remove(0),
        (_, Some(findings)) => field("jobs", shown).with("findings", findings),
        (_, None) => field("jobs", shown),
    };
    respond(&answer, next.as_deref(), is_error)
}

fn next_step(hub: &Hub, jobs: &[JobResult], caller: &Caller) -> Option<String> {
    let mut steps = Vec::new();
    for JobResult { thread_id, status, worktree, .. } in jobs {
        steps.extend(match status {
            JobStatus::Waiting => {
                Some(format!("Only the user can answer its `question`: ask them to run `tieline wait {thread_id}`."))
            }
            JobStatus::Stalled => {
                Some(format!("Ask the user whether to retry {thread_id} with `reply`, skip it, or step in."))
            }
            _ if status.has_ended() && worktree.is_some() => {
                Some(format!("Its changes are only in its worktree, until the user runs `tieline apply {thread_id}`."))
            }
            _ => None,
        });
    }
    let unfinished = Vec::from_iter(jobs.iter().filter(|job| !job.status.has_ended()));
    if !unfinished.is_empty() {
        let call = match jobs {
            [job] => json!({"threadId": job.thread_id}),
            _ => json!({"threadIds": Vec::from_iter(jobs.iter().map(|job| &job.thread_id))}),
        };
        let is_own = |live: Arc<Live>| caller.started(live.parent.as_ref(), live.reports_to.as_ref());
        let comes_unasked = unfinished.iter().all(|job| hub.jobs.get(job.thread_id.as_str()).is_some_and(is_own));
        let otherwise = if comes_unasked { " Or end your turn, and the result will come as a message." } else { "" };
        steps.push(format!("The work is not done, so this is not the answer. Call `wait` with {call}.{otherwise}"));
    }
    (!steps.is_empty()).then(|| steps.join(" "))
}

/// The result, with a file in place of what is too long for a model to be given.
async fn bounded(hub: &Hub, mut job: JobResult, room: usize) -> Fields {
    let mut files = Fields::default();
    let save = async |name: &str, text: String| {
        let path = log::folder(&hub.home, &job.thread_id).join(name);
        blocking(move || log::replace(&path, &text).map(|()| path)).await.flatten().ok()
    };
    if job.content.len() > room
        && let Some(path) = save("answer.txt", job.content.clone()).await
    {
        let (bytes, start) = (job.content.len(), &job.content[..job.content.floor_char_boundary(room / 2)]);
        files.set("content", format!("{start}\n[This is only the start. All {bytes} bytes are in {}]", path.display()));
        files.set("contentFile", path);
    }
    if job.files_modified.len() > MAX_FILES
        && let Some(path) = save("files.txt", job.files_modified.join("\n")).await
    {
        files.set("filesModified", &job.files_modified[..MAX_FILES]);
        files.set("allFilesModified", format!("{}, listed in {}", job.files_modified.len(), path.display()));
    }
    job.worktree.iter_mut().for_each(|worktree| drop(worktree.diff.take_if(|diff| diff.len() > room)));
    Fields::of(&job).merged(files)
}

/// The message that tells a job's parent of its end.
pub async fn report(hub: &Hub, job: JobResult) -> String {
    let (id, status, agent) = (job.thread_id.clone(), job.status, job.agent.clone());
    let result = tieline_protocol::to_json(&bounded(hub, job, MAX_CONTENT_BYTES).await);
    let result = as_data(&format!("{agent}, another agent"), result.get());
    format!(
        "The job {id}, which you started, has ended as {status}. This is from tieline, not from the user.\n{result}"
    )
}

/// Some clients show a model only the text, and others only the structured form, so both have it all.
pub fn respond(answer: &impl Serialize, next: Option<&str>, is_error: bool) -> ToolCallResponse {
    let answer = json!(next.into_iter().fold(Fields::of(answer), |answer, next| answer.with("next", next)));
    ToolCallResponse { text: answer.to_string(), structured: Some(answer), is_error, wait: None }
}
