//! A job is a thread plus a caller, limits and a result. This is the result, the same for scripts and for models.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{AgentId, Finding, Policy, ThreadId};

/// How a job stands. A reply starts it afresh, but for the worktree's diff.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobResult {
    pub thread_id: ThreadId,
    pub status: JobStatus,
    pub outcome: Option<Outcome>,
    /// The answer. It is empty until there is one.
    pub content: String,
    /// The file that the answer was written to, if one was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_file: Option<PathBuf>,
    pub error: Option<String>,
    pub needs_user_input: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    /// What it is doing, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    /// Each as `create: src/main.rs`, from `cwd` if it is in there.
    pub files_modified: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeReport>,
    pub blocked: Vec<Blocked>,
    /// What the caller should know, such as a policy that was capped.
    pub notes: Vec<String>,
    pub recovery: Recovery,
    pub stats: Stats,
    pub agent: AgentId,
    pub model: String,
    pub policy: Policy,
    pub cwd: PathBuf,
    pub name: Option<String>,
    /// The start of its first prompt.
    pub preview: String,
    pub parent_thread_id: Option<ThreadId>,
    pub level: Level,
    pub progress_log: PathBuf,
    /// Unix seconds.
    pub created_at: i64,
    /// The machine that has it, if that is another one. The command line fills it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobStatus {
    #[default]
    Queued,
    Running,
    /// On a person.
    Waiting,
    Completed,
    Failed,
    Stalled,
    Interrupted,
}

impl JobStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }
}

impl fmt::Display for JobStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Outcome {
    Pass,
    /// It answered, but a command or a file change failed on the way.
    Fail,
    Error,
    /// It stalled, or ran out of time.
    Timeout,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A label for the caller's own use. It changes nothing about the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    L1,
    #[default]
    L2,
    L3,
    L4,
}

/// Something that a job has asked a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub id: i64,
    pub text: String,
    /// A yes or a no answers it. Any other needs a client that opens the thread.
    pub is_approval: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocked {
    pub action: String,
    /// The flag that allows it.
    pub allowed_by: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Recovery {
    pub attempted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovered: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stats {
    pub total_items: u64,
    pub commands: u64,
    pub file_changes: u64,
    pub mcp_calls: u64,
    pub usage: JobUsage,
    /// Without the time that it was queued or the machine slept.
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobUsage {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_output_tokens: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorktreeReport {
    pub path: PathBuf,
    pub branch: String,
    /// Left out when it is large.
    pub diff: Option<String>,
    pub diff_file: Option<PathBuf>,
}

/// What a job's thread is started and resumed with, under `tieline.job`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobThread {
    pub parent: Option<ThreadId>,
    pub toolset: Toolset,
    /// It gets the tools that start jobs.
    pub delegates: bool,
}

/// All that a session may have of the tools that no sandbox confines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Toolset {
    /// Names of the user's own servers.
    pub mcp_servers: Vec<String>,
    pub web: bool,
}

impl Toolset {
    /// A server that it names and that the agent does not have.
    pub fn missing_server(&self, has: impl Fn(&str) -> bool) -> Option<&str> {
        self.mcp_servers.iter().map(String::as_str).find(|name| !has(name))
    }
}
