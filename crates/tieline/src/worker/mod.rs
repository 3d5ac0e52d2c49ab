//! The runner of the `codex-worker` subagent: a job, in the form that a small model can forward without judgement.

pub mod relay;
pub mod request;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::{
    JobResult, JobStatus, ThreadId,
    methods::{JobList, JobWaitParams, Transport},
    now_ms,
};

use self::{relay::Standing, request::Request};
use crate::cli::jobs::stdin;

const NAME: &str = "tieline";

/// How long Claude Code lets a command run, unless `BASH_DEFAULT_TIMEOUT_MS` says otherwise.
const BASH_TIMEOUT_MS: u32 = 120_000;

/// Run a job for Claude Code's `codex-worker` subagent
///
/// It prints the answer, a line that starts with CODEX_ERROR, or, after 100 seconds, CODEX_RUNNING and the command that
/// goes on waiting. A request may open with directives, one `NAME: value` a line: EFFORT, SANDBOX, CWD, NETWORK, MODEL,
/// AGENT, SCHEMA, REVIEW, OUTPUT_FILE, RESUME, LONG, MCP and WORKTREE. For your own use, `tieline run` is simpler.
///
/// Exit status: 0 answered or still running, 1 CODEX_ERROR.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    action: Action,
    /// End the output with a checksum, the job's id and the tokens that it used
    #[arg(long)]
    footer: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Action {
    /// Read the whole request from stdin, and start it
    #[arg(long)]
    parse_request: bool,
    /// Go on waiting for a job
    #[arg(long, value_name = "ID")]
    poll: Option<String>,
    /// Print a job's result again, without waiting or running anything
    #[arg(long, value_name = "ID")]
    recover: Option<String>,
}

pub async fn run(Args { action, footer }: Args, overrides: Vec<String>) -> anyhow::Result<ExitCode> {
    let environment = Environment::current();
    let job = follow(action, &environment, overrides).await;
    let relayed = job.and_then(|job| Ok((relay::standing(&job), relay::text(&job, &environment, footer)?)));
    let (standing, text) = relayed.unwrap_or_else(|error| (Standing::Failed, relay::error(format_args!("{error:#}"))));
    // A program gets the answer as it is. Only a terminal could be steered by it.
    if io::stdout().is_terminal() { crate::output::line(text) } else { writeln!(io::stdout(), "{text}") }?;
    Ok(if standing == Standing::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The runner fits its wait into this.
pub fn bash_timeout_ms(environment: &Environment) -> u32 {
    environment.get("BASH_DEFAULT_TIMEOUT_MS").and_then(|text| text.parse().ok()).unwrap_or(BASH_TIMEOUT_MS)
}

async fn follow(action: Action, environment: &Environment, overrides: Vec<String>) -> anyhow::Result<JobResult> {
    let patience = if action.recover.is_some() { 0 } else { i64::from(bash_timeout_ms(environment)) * 5 / 6 };
    let until_ms = now_ms() + patience;
    let hub = Hub::new(environment, overrides, Transport::Socket)?;
    let job = match action.poll.or(action.recover) {
        Some(job) => job,
        None => start(&hub).await?.to_string(),
    };
    wait(&hub, job, until_ms).await
}

/// How a job stands once it has ended, or at that time.
pub async fn wait(hub: &Hub, job: String, until_ms: i64) -> anyhow::Result<JobResult> {
    let params = JobWaitParams { jobs: vec![job], until_ms: Some(until_ms), ..JobWaitParams::default() };
    let JobList { mut jobs, findings } = hub.wait(NAME, &params, drop).await?;
    let job = jobs.pop().context("the hub named no job")?;
    Ok(JobResult { findings: findings.filter(|_| job.status == JobStatus::Completed), ..job })
}

async fn start(hub: &Hub) -> anyhow::Result<ThreadId> {
    ensure!(!io::stdin().is_terminal(), "the request goes on stdin; pipe it in, or use `tieline run`");
    let request = Request::parse(&stdin::read(None).await?.0)?;
    let job = match request {
        Request::Start(params) => hub.call(NAME, &params).await?,
        Request::Resume(params) => hub.call(NAME, &params).await?,
        Request::Review(params) => {
            hub.call(NAME, &params).await?.jobs.pop().context("there are no changes to review")?
        }
    };
    Ok(job.thread_id)
}
