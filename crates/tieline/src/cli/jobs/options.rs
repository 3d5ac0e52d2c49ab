//! The flags that several commands share.

use std::{path::PathBuf, time::Duration};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tieline_protocol::{
    AgentId, Approval, SandboxMode,
    methods::{JobLimits, JobOptions},
};

use crate::cli::duration;

#[derive(clap::Args)]
pub struct Model {
    /// `claude`, `codex`, or a profile or endpoint from config.toml [default: that of the model]
    #[arg(short, long)]
    pub agent: Option<String>,
    /// The model [default: the one that the agent's new threads have]
    #[arg(short, long)]
    pub model: Option<String>,
    /// The reasoning effort, such as low, medium or high
    #[arg(long)]
    pub effort: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What it may do")]
pub struct Policy {
    /// What its commands and edits can write [default: read-only, or workspace-write with --worktree]
    #[arg(short, long, value_name = "MODE", value_parser = one_of::<SandboxMode>(["read-only", "workspace-write", "danger-full-access"]))]
    sandbox: Option<SandboxMode>,
    /// Another folder that it can write in. Repeat it for more
    #[arg(long = "add-dir", value_name = "DIR")]
    add_dirs: Vec<PathBuf>,
    /// Let its commands use the network, and give it the web tools
    #[arg(long)]
    network: bool,
    /// When it asks a person: to go beyond its sandbox, or before all that is not known to be harmless [default: never]
    #[arg(long, value_name = "WHEN", value_parser = one_of::<Approval>(["never", "on-request", "on-failure", "untrusted"]))]
    approvals: Option<Approval>,
    /// Give it these MCP servers from its agent's settings. They run outside the sandbox
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    mcp: Option<Vec<String>>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// End the job after this long [default: 2h]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// Interrupt and recover when the model has been silent for this long [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    stall_timeout: Option<Duration>,
    /// How often to recover from a stall or a crash [default: 2]
    #[arg(long, value_name = "N")]
    max_recoveries: Option<u32>,
}

/// Reads one of the protocol's own names.
pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: impl Into<PossibleValuesParser>,
) -> impl TypedValueParser<Value = T> {
    names.into().try_map(|name| serde_json::from_value(name.into()))
}

pub fn schema_file(path: &str) -> Result<Value, String> {
    let text = std::fs::read(path).map_err(|cause| cause.to_string())?;
    serde_json::from_str(&super::stdin::decode(&text)).map_err(|cause| format!("it is not JSON: {cause}"))
}

pub fn job_options(model: Model, policy: Policy, schema: Option<Value>) -> JobOptions {
    let names =
        |names: Vec<String>| names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
    JobOptions {
        agent: model.agent.map(AgentId::from),
        model: model.model,
        effort: model.effort,
        sandbox: policy.sandbox,
        add_dirs: policy.add_dirs,
        network: policy.network.then_some(true),
        approvals: policy.approvals,
        mcp_servers: policy.mcp.map(names),
        schema,
    }
}

impl From<Limits> for JobLimits {
    fn from(Limits { timeout, stall_timeout, max_recoveries }: Limits) -> Self {
        let (timeout_ms, stall_timeout_ms) = (timeout.map(duration::millis), stall_timeout.map(duration::millis));
        Self { timeout_ms, stall_timeout_ms, max_recoveries, level: None }
    }
}
