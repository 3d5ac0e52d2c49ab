//! All that is stored about a job. It is enough to take the job up after a crash.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tieline_protocol::{
    Error, Fields, JobResult, JobThread, ThreadId, Toolset, TurnId, UserInput, methods::JobLimits, now_ms, to_json,
};
use tieline_store::Write;
use tieline_workspace::Worktree;

use super::changes::Baseline;
use crate::{Result, hub::Hub, relay::Party, thread::field};

#[derive(Default)]
pub struct Job {
    pub result: JobResult,
    pub plan: Plan,
}

/// What the result does not show.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plan {
    /// The folder that it was started in. A job with a worktree works elsewhere.
    pub folder: PathBuf,
    pub wants_worktree: bool,
    pub worktree: Option<Worktree>,
    pub effort: Option<String>,
    pub mcp_servers: Vec<String>,
    pub schema: Option<Value>,
    pub is_review: bool,
    pub limits: Limits,
    /// 1, unless another job started it.
    pub depth: u32,
    pub delegates: bool,
    /// Its result goes to its parent's inbox, unless the parent is waiting for it.
    pub reports_back: bool,
    /// The plain session that gets its result, in the same way.
    pub reports_to: Option<Party>,
    /// A hash of the environment and overrides that it runs with.
    pub environment: String,
    /// When a hub last had it, in Unix milliseconds.
    pub alive_ms: i64,
    pub round: Round,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub timeout_ms: u64,
    pub stall_timeout_ms: u64,
    pub max_recoveries: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout_ms: 2 * 60 * 60 * 1000, stall_timeout_ms: 5 * 60 * 1000, max_recoveries: 2 }
    }
}

/// The work from a prompt to a result. A reply to a job that has ended begins another.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Round {
    /// The latest that the job has for its model: the prompt, or one of our own that follows it up.
    pub message: Message,
    /// How many turns the thread had before. `None` until the work has begun.
    pub first_turn: Option<usize>,
    pub was_repaired: bool,
    pub baselines: Vec<Baseline>,
    pub output: Option<PathBuf>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Message {
    /// The thread shows it under this id, which tells after a crash whether it was sent.
    pub id: String,
    pub input: Vec<UserInput>,
}

impl Message {
    pub fn new(input: Vec<UserInput>) -> Self {
        Self { id: TurnId::generate().to_string(), input }
    }

    pub fn params(&self, thread: &ThreadId) -> Fields {
        field("threadId", thread).with("clientUserMessageId", &self.id).with("input", &self.input)
    }
}

pub fn not_found(reference: &str) -> Error {
    Error::invalid(format_args!("no job matches {reference:?}; `tieline jobs` lists them"))
}

impl Job {
    pub fn id(&self) -> &ThreadId {
        &self.result.thread_id
    }

    pub async fn load(hub: &Hub, id: &ThreadId) -> Result<Self> {
        let wanted = id.clone();
        let stored = hub.store.read(move |reader| reader.job(&wanted)).await?;
        stored.map(|(result, plan)| Self { result, plan }).ok_or_else(|| not_found(id.as_str()))
    }

    pub async fn save(&mut self, hub: &Hub) -> Result<()> {
        self.plan.alive_ms = now_ms();
        let write = Write::Job { result: Box::new(self.result.clone()), plan: to_json(&self.plan) };
        Ok(hub.store.write(self.id(), [write].into()).await?)
    }

    pub fn limit(&mut self, given: JobLimits) {
        let limits = &mut self.plan.limits;
        limits.timeout_ms = given.timeout_ms.unwrap_or(limits.timeout_ms);
        limits.stall_timeout_ms = given.stall_timeout_ms.unwrap_or(limits.stall_timeout_ms);
        limits.max_recoveries = given.max_recoveries.unwrap_or(limits.max_recoveries);
        self.result.level = given.level.unwrap_or(self.result.level);
    }

    pub fn note(&mut self, note: String) {
        if !self.result.notes.contains(&note) {
            self.result.notes.push(note);
        }
    }

    /// Its settings, as a request about its thread names them. They are all named, so no agent's default applies.
    pub fn settings(&self) -> Fields {
        let JobResult { cwd, model, policy, .. } = &self.result;
        let settings = Fields::of(policy).with("cwd", cwd).with("model", model);
        self.plan.effort.iter().fold(settings, |settings, effort| settings.with("effort", effort))
    }

    /// What its thread is started or resumed with.
    pub fn opening(&self) -> Fields {
        let toolset =
            Toolset { mcp_servers: self.plan.mcp_servers.clone(), web: self.result.policy.sandbox.has_network() };
        let thread =
            JobThread { parent: self.result.parent_thread_id.clone(), toolset, delegates: self.plan.delegates };
        self.settings().with("tieline", field("job", thread))
    }
}
