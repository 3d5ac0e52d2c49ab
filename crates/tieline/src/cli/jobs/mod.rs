//! The commands that start a job, and see it through the rest of its life.

mod following;
mod list;
mod logs;
mod options;
pub mod printing;
mod review;
mod run;
pub mod stdin;
mod wait;
mod worktree;

use std::{path::PathBuf, process::ExitCode};

use anyhow::bail;
use tieline_client::{Client, Events, Hub};
use tieline_config::Environment;
use tieline_protocol::{
    JobResult,
    methods::{JobCancelParams, JobReadParams, Method, Transport},
};

use super::hosts;
use crate::output;

const NAME: &str = "tieline";

#[derive(clap::Subcommand)]
pub enum Command {
    Run(Box<run::RunArgs>),
    Reply(Box<run::ReplyArgs>),
    Review(Box<review::Args>),
    Jobs(list::Args),
    /// Say how a job stands
    Status(Named),
    Wait(wait::Args),
    /// Print the answer of a job that has ended, and exit as `run` would have
    Result(Named),
    Logs(logs::Args),
    /// Stop a job and the jobs that it started. What it has changed stays
    Cancel(Named),
    /// Bring the changes in a job's worktree into the folder that it came from, and remove the worktree
    ///
    /// They are merged with changes that you have made since. On a conflict, nothing changes.
    Apply(Named),
    /// Remove a job's worktree and branch, with all the changes in them
    Discard(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// The job's id, a unique start or end of the id, or its name
    #[arg(value_name = "ID")]
    job: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(mut command: Command, overrides: Vec<String>) -> anyhow::Result<ExitCode> {
    let hub = Hub::new(&Environment::current(), overrides, Transport::Socket)?;
    let hub = &match &mut command {
        Command::Status(Named { job, .. })
        | Command::Result(Named { job, .. })
        | Command::Cancel(Named { job, .. })
        | Command::Apply(Named { job, .. })
        | Command::Discard(Named { job, .. })
        | Command::Logs(logs::Args { job, .. }) => hosts::locate(&hub, job)?,
        Command::Reply(args) => hosts::locate(&hub, &mut args.job)?,
        Command::Run(args) => enter(hub, &mut args.folder),
        Command::Review(args) => enter(hub, &mut args.folder),
        Command::Jobs(_) | Command::Wait(_) => hub,
    };
    match command {
        Command::Run(args) => return run::run(*args, hub).await,
        Command::Reply(args) => return run::reply(*args, hub).await,
        Command::Review(args) => return review::run(*args, hub).await,
        Command::Wait(args) => return wait::run(args, hub).await,
        Command::Result(Named { job, json }) => {
            let job = placed(hub, crate::worker::wait(hub, job, 0).await?);
            if !job.status.has_ended() && !job.needs_user_input {
                bail!("the job is still {}; `tieline wait {}` waits for it", job.status, printing::id(&job));
            }
            printing::result(&job, json)?;
            return Ok(printing::exit_code([&job]));
        }
        Command::Status(Named { job, json }) => {
            printing::status(&placed(hub, hub.call(NAME, &JobReadParams { job }).await?), json)?
        }
        Command::Cancel(Named { job, json }) => match placed(hub, hub.call(NAME, &JobCancelParams { job }).await?) {
            job if json => output::json(&job)?,
            job => output::line(format_args!("Job {} has ended as {}.", printing::id(&job), job.status))?,
        },
        Command::Jobs(args) => list::run(args, hub).await?,
        Command::Logs(args) => logs::run(args, hub).await?,
        Command::Apply(named) => worktree::close(named, true, hub).await?,
        Command::Discard(named) => worktree::close(named, false, hub).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// On a host, `-C` is where the link itself works, so the counterpart of this folder need not exist.
fn enter(hub: Hub, folder: &mut Option<PathBuf>) -> Hub {
    folder.take_if(|_| hub.host().is_some()).map(|folder| hub.there_in(&folder)).unwrap_or(hub)
}

fn placed(hub: &Hub, job: JobResult) -> JobResult {
    JobResult { host: hosts::name(hub), ..job }
}

/// Asks for new work. What the hub finds wrong with the request is a mistake on the command line.
async fn start<M: Method>(hub: &Hub, params: &M) -> anyhow::Result<(M::Response, (Client, Events))> {
    let started = async {
        let connection = hub.without_news().connect(NAME).await?;
        Ok((connection.0.call(params).await?, connection))
    };
    match started.await {
        Err(tieline_client::Error::Refused(error)) if error.code == tieline_protocol::Error::INVALID => {
            Err(crate::usage_error(error.message))
        }
        Err(tieline_client::Error::Lost) if let Some(host) = hub.host() => {
            bail!("the link to {host} was cut before it answered; `tieline jobs --host {host}` shows if the job began")
        }
        answer => Ok(answer?),
    }
}
