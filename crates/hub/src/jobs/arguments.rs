//! The arguments of the job tools. Their comments are what a model reads.

use std::path::PathBuf;

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tieline_protocol::{
    AgentId, Approval, Error, Level, ReviewTarget, SandboxMode,
    methods::{JobLimits, JobOptions, JobPrompt, JobReplyParams, JobStartParams, ReviewStartParams},
};

use crate::Result;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Run {
    /// The whole task: the job sees nothing of your conversation
    prompt: String,
    /// `claude` or `codex`. Default: the one that you are not
    agent: Option<String>,
    model: Option<String>,
    /// Reasoning effort, such as low, medium or high
    effort: Option<String>,
    /// Default: your own folder
    cwd: Option<PathBuf>,
    /// Default: read-only
    #[schemars(with = "Option<String>", extend("enum" = SandboxMode::ALL))]
    sandbox_mode: Option<SandboxMode>,
    /// Default: never, which declines what the sandbox stops. The others ask the user
    #[schemars(with = "Option<String>", extend("enum" = ["never", "on-request", "on-failure", "untrusted"]))]
    approval_policy: Option<Approval>,
    /// Allow the network and web search, if the user's settings do
    network: Option<bool>,
    /// A JSON Schema that the answer must fit
    schema: Option<Map<String, Value>>,
    /// Work in a git worktree of its own, and report the diff
    worktree: Option<bool>,
    /// Return at once, with the job still running
    pub background: Option<bool>,
    /// A label for the log
    #[schemars(with = "Option<String>", extend("enum" = LEVELS))]
    level: Option<Level>,
    /// Default: 5
    stall_timeout_minutes: Option<f64>,
    /// Default: 2
    max_recovery_attempts: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reply {
    pub thread_id: String,
    prompt: String,
    /// Move the job to `claude` or `codex`. Like the rest, it stays as it was if left out
    agent: Option<String>,
    effort: Option<String>,
    #[schemars(with = "Option<String>", extend("enum" = SandboxMode::ALL))]
    sandbox_mode: Option<SandboxMode>,
    schema: Option<Map<String, Value>>,
    pub background: Option<bool>,
    #[schemars(with = "Option<String>", extend("enum" = LEVELS))]
    level: Option<Level>,
    stall_timeout_minutes: Option<f64>,
    max_recovery_attempts: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Named {
    pub thread_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Wait {
    pub thread_id: Option<String>,
    /// Several jobs, in place of `threadId`
    pub thread_ids: Option<Vec<String>>,
    /// Return when the first of them ends
    pub any: Option<bool>,
    /// Default: as long as your client allows
    pub timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct List {
    /// Only those that have not ended
    pub unfinished: Option<bool>,
    /// Default: 20
    pub limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Review {
    /// Review only what is staged
    staged: Option<bool>,
    /// Review all changes since the branch left this one
    base: Option<String>,
    /// Review this commit
    commit: Option<String>,
    /// What to look at most closely
    focus: Option<String>,
    /// `claude`, `codex` or `both`. Default: the one that you are not
    agent: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    cwd: Option<PathBuf>,
    pub background: Option<bool>,
}

const LEVELS: [Level; 4] = [Level::L1, Level::L2, Level::L3, Level::L4];

/// In the plain form that every client takes: one type for each field, and no references.
pub fn schema<T: JsonSchema>() -> Schema {
    let plain = |schema: &mut Schema| {
        if let Some(Value::Array(types)) = schema.get("type").cloned() {
            schema.insert("type".to_owned(), json!(types.first()));
        }
        ["title", "format"].iter().for_each(|key| drop(schema.remove(*key)));
    };
    let settings = SchemaSettings::default().with(|settings| settings.meta_schema = None);
    settings.with_transform(RecursiveTransform(plain)).into_generator().into_root_schema_for::<T>()
}

/// A negative time is none, which is refused as such.
fn limits(level: Option<Level>, stall_minutes: Option<f64>, max_recoveries: Option<u32>) -> JobLimits {
    let stall_timeout_ms = stall_minutes.map(|minutes| (minutes * 60_000.0).ceil() as u64);
    JobLimits { level, stall_timeout_ms, max_recoveries, timeout_ms: None }
}

impl From<Run> for JobStartParams {
    fn from(run: Run) -> Self {
        Self {
            prompt: JobPrompt { text: run.prompt, ..JobPrompt::default() },
            options: JobOptions {
                agent: run.agent.map(AgentId::from),
                model: run.model,
                effort: run.effort,
                sandbox: run.sandbox_mode,
                network: run.network,
                approvals: run.approval_policy,
                schema: run.schema.map(Value::Object),
                ..JobOptions::default()
            },
            limits: limits(run.level, run.stall_timeout_minutes, run.max_recovery_attempts),
            cwd: run.cwd,
            name: None,
            parent: None,
            worktree: run.worktree == Some(true),
        }
    }
}

impl From<Reply> for JobReplyParams {
    fn from(reply: Reply) -> Self {
        Self {
            job: reply.thread_id,
            prompt: JobPrompt { text: reply.prompt, ..JobPrompt::default() },
            options: JobOptions {
                agent: reply.agent.map(AgentId::from),
                effort: reply.effort,
                sandbox: reply.sandbox_mode,
                schema: reply.schema.map(Value::Object),
                ..JobOptions::default()
            },
            limits: limits(reply.level, reply.stall_timeout_minutes, reply.max_recovery_attempts),
        }
    }
}

impl Review {
    pub fn into_params(self) -> Result<ReviewStartParams> {
        let Self { staged, base, commit, focus, agent, model, effort, cwd, .. } = self;
        let target = match (staged == Some(true), base, commit) {
            (false, None, None) => ReviewTarget::UncommittedChanges,
            (true, None, None) => ReviewTarget::StagedChanges,
            (false, Some(branch), None) => ReviewTarget::BaseBranch { branch },
            (false, None, Some(sha)) => ReviewTarget::Commit { sha },
            _ => return Err(Error::invalid("give at most one of staged, base and commit")),
        };
        Ok(ReviewStartParams {
            target,
            focus,
            agent: agent.map(AgentId::from),
            model,
            effort,
            cwd,
            ..Default::default()
        })
    }
}
