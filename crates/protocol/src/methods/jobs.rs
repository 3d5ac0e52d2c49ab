//! Starting jobs, waiting for them, and the rest of their life. A job is named as a thread is.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Empty, method};
use crate::{AgentId, Approval, Finding, JobResult, JobStatus, Level, Question, ReviewTarget, SandboxMode, ThreadId};

/// Codex takes no more in one message.
pub const MAX_PROMPT_BYTES: usize = 1_000_000;

/// What a job is asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobPrompt {
    pub text: String,
    /// Goes to the model beside the text, marked as data.
    pub context: Option<String>,
    pub images: Vec<PathBuf>,
    /// A file for the answer.
    pub output: Option<PathBuf>,
    /// A model asks through a command. What is more than a model may give is then refused.
    pub by_model: bool,
    /// The command does not wait, so the result goes as a message to the session that runs it, if one does.
    pub detached: bool,
}

/// How a job runs. What a reply leaves out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobOptions {
    pub agent: Option<AgentId>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub sandbox: Option<SandboxMode>,
    pub add_dirs: Vec<PathBuf>,
    pub network: Option<bool>,
    pub approvals: Option<Approval>,
    pub mcp_servers: Option<Vec<String>>,
    pub schema: Option<Value>,
}

/// These can change while a job runs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobLimits {
    pub timeout_ms: Option<u64>,
    pub stall_timeout_ms: Option<u64>,
    pub max_recoveries: Option<u32>,
    pub level: Option<Level>,
}

/// Answered once the job is stored, which is before it has run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobStartParams {
    pub prompt: JobPrompt,
    pub options: JobOptions,
    pub limits: JobLimits,
    pub cwd: Option<PathBuf>,
    pub name: Option<String>,
    pub worktree: bool,
    /// The thread that it is shown under. Default: the one that runs the client as a command, if any does.
    pub parent: Option<ThreadId>,
}
method!("tieline/job/start": JobStartParams => JobResult);

/// Runs a job that has ended again. One that is running takes the prompt after its turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobReplyParams {
    pub job: String,
    pub prompt: JobPrompt,
    pub options: JobOptions,
    pub limits: JobLimits,
}
method!("tieline/job/reply": JobReplyParams => JobResult);

/// Starts a job for each agent, and none if there is nothing to review.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReviewStartParams {
    pub target: ReviewTarget,
    pub focus: Option<String>,
    /// It can be `both`.
    pub agent: Option<AgentId>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub limits: JobLimits,
    pub cwd: Option<PathBuf>,
}
method!("tieline/review/start": ReviewStartParams => JobList);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobReadParams {
    pub job: String,
}
method!("tieline/job/read": JobReadParams => JobResult);

/// Newest first, and without their answers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobListParams {
    pub unfinished: bool,
    /// Only the jobs that this thread started.
    pub parent: Option<ThreadId>,
    pub limit: Option<u32>,
    /// From now on, send a [`JobProgress`] whenever any job changes.
    pub follow: bool,
}
method!("tieline/job/list": JobListParams => JobList);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobList {
    pub jobs: Vec<JobResult>,
    /// When the jobs are reviews that have ended: all that they found, merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
}

/// Answered when the jobs have ended, one needs a person, or the time is up. Meanwhile it sends [`JobProgress`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobWaitParams {
    pub jobs: Vec<String>,
    pub any: bool,
    /// In Unix milliseconds, so that the same request can be sent again after a lost connection.
    pub until_ms: Option<i64>,
    /// The client puts approvals to a person itself, so they do not end the wait.
    pub asks: bool,
}
method!("tieline/job/wait": JobWaitParams => JobList);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobProgress {
    pub thread_id: ThreadId,
    pub status: JobStatus,
    pub activity: Option<String>,
    pub question: Option<Question>,
}

impl JobProgress {
    pub const METHOD: &str = "tieline/job/progress";

    pub fn of(JobResult { thread_id, status, activity, question, .. }: &JobResult) -> Self {
        Self { thread_id: thread_id.clone(), status: *status, activity: activity.clone(), question: question.clone() }
    }
}

impl fmt::Display for JobProgress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.status)?;
        self.activity.iter().try_for_each(|activity| write!(formatter, ": {activity}"))
    }
}

/// A person's answer to a [`Question`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobApproveParams {
    pub job: String,
    pub question: i64,
    pub allow: bool,
}
method!("tieline/job/approve": JobApproveParams => Empty);

/// Answered once the job and all that it started have ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobCancelParams {
    pub job: String,
}
method!("tieline/job/cancel": JobCancelParams => JobResult);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobLogParams {
    pub job: String,
    pub offset: u64,
    /// At the end of the log, wait until there is more or the job has ended.
    pub follow: bool,
}
method!("tieline/job/log": JobLogParams => JobLogResponse);

/// With no text, there is no more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobLogResponse {
    pub text: String,
    pub offset: u64,
}

/// All that has changed in a job's worktree, as it is now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeDiffParams {
    pub job: String,
}
method!("tieline/job/worktree/diff": WorktreeDiffParams => WorktreeDiffResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeDiffResponse {
    pub patch: String,
    pub truncated: bool,
}

/// Removes a job's worktree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeCloseParams {
    pub job: String,
    /// First make its changes in the folder that it came from. On a conflict nothing changes.
    pub apply: bool,
}
method!("tieline/job/worktree/close": WorktreeCloseParams => WorktreeCloseResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorktreeCloseResponse {
    pub thread_id: ThreadId,
    pub files_modified: Vec<String>,
}
