use std::{path::PathBuf, process::ExitCode};

use serde_json::Value;
use tieline_client::Hub;
use tieline_protocol::{
    JobResult,
    methods::{JobLimits, JobOptions, JobPrompt, JobReplyParams, JobStartParams, Method},
};

use super::{following::Foreground, options, placed, printing, start, stdin};
use crate::output;

/// Give a task to Claude or Codex, and print its answer
///
/// By default the job can read and cannot write, has no network, and never asks. It goes on if this command is killed;
/// Ctrl-C cancels it.
///
/// Exit status: 0 completed, 1 failed, 2 bad usage, 3 needs a person, 130 interrupted.
#[derive(clap::Args)]
pub struct RunArgs {
    /// The folder to work in
    #[arg(short = 'C', long = "cd", value_name = "DIR")]
    pub(super) folder: Option<PathBuf>,
    /// A name that other commands take in place of the id
    #[arg(long)]
    name: Option<String>,
    /// Work in a branch and checkout of its own, made from the files as they are now
    #[arg(long)]
    worktree: bool,
    #[command(flatten)]
    task: Task,
}

/// Send a job a follow-up, and print its answer
///
/// The job remembers its earlier work, and keeps the settings that no flag changes. One that is still running takes the
/// prompt after its turn.
#[derive(clap::Args)]
pub struct ReplyArgs {
    /// The job's id, a unique start or end of the id, or its name
    #[arg(value_name = "ID")]
    pub(super) job: String,
    #[command(flatten)]
    task: Task,
}

#[derive(clap::Args)]
struct Task {
    /// With none or `-`, stdin is the prompt. Beside one, stdin is context
    prompt: Option<String>,
    #[command(flatten)]
    model: options::Model,
    /// An image to go with the prompt. Repeat it for more
    #[arg(short, long = "image", value_name = "FILE")]
    images: Vec<PathBuf>,
    /// A JSON Schema that the answer must fit
    #[arg(long, value_name = "FILE", value_parser = options::schema_file)]
    schema: Option<Value>,
    /// Write the answer to this file too
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    shown: Shown,
    #[command(flatten)]
    policy: options::Policy,
    #[command(flatten)]
    limits: options::Limits,
}

#[derive(Clone, Copy, clap::Args)]
struct Shown {
    /// Print the job's id, and do not wait for it. A session that runs this gets the result as a message
    #[arg(short, long)]
    detach: bool,
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
}

impl Task {
    async fn read(self) -> anyhow::Result<(JobPrompt, JobOptions, JobLimits, Shown)> {
        let (text, context) = stdin::read(self.prompt).await?;
        let (images, output, detached) = (self.images, self.output, self.shown.detach);
        let prompt = JobPrompt { text, context, images, output, by_model: false, detached };
        Ok((prompt, options::job_options(self.model, self.policy, self.schema), self.limits.into(), self.shown))
    }
}

pub async fn run(RunArgs { folder, name, worktree, task }: RunArgs, hub: &Hub) -> anyhow::Result<ExitCode> {
    let (prompt, options, limits, shown) = task.read().await?;
    let params = JobStartParams { prompt, options, limits, cwd: folder, name, worktree, parent: None };
    see_through(hub, &params, shown).await
}

pub async fn reply(ReplyArgs { job, task }: ReplyArgs, hub: &Hub) -> anyhow::Result<ExitCode> {
    let (prompt, options, limits, shown) = task.read().await?;
    see_through(hub, &JobReplyParams { job, prompt, options, limits }, shown).await
}

async fn see_through(hub: &Hub, params: &impl Method<Response = JobResult>, shown: Shown) -> anyhow::Result<ExitCode> {
    if shown.detach {
        let job = placed(hub, start(hub, params).await?.0);
        crate::cli::relay::expect::stay_behind(hub);
        if shown.json { output::json(&job) } else { output::line(printing::id(&job)) }?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut foreground = Foreground::new()?;
    let started = foreground.start(hub, params).await?;
    let mut ended = foreground.own(hub, &[started]).await?;
    for job in &mut ended.jobs {
        job.findings = ended.findings.take();
        printing::result(job, shown.json)?;
    }
    Ok(printing::exit_code(&ended.jobs))
}
