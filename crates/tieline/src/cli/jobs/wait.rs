use std::{process::ExitCode, time::Duration};

use tieline_client::Hub;
use tieline_protocol::{JobResult, methods::JobWaitParams};

use super::{following::Foreground, printing};
use crate::{cli::duration, output};

/// Wait for jobs to end, and print their answers
///
/// It returns early when one needs a person. Neither Ctrl-C nor the timeout stops a job.
///
/// Exit status: that of the job which went worst, or 124 if the time ran out.
#[derive(clap::Args)]
pub struct Args {
    /// Each job's id, a unique start or end of the id, or its name
    #[arg(value_name = "ID", required = true)]
    jobs: Vec<String>,
    /// Return when the first one ends
    #[arg(long)]
    any: bool,
    /// Give up after this long
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// Print each job's result as a line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { jobs, any, timeout, json }: Args, hub: &Hub) -> anyhow::Result<ExitCode> {
    let is_one = jobs.len() == 1;
    let params = JobWaitParams { jobs, any, until_ms: timeout.map(duration::from_now), asks: false };
    let Some(mut list) = Foreground::new()?.wait(hub, params).await? else { return Ok(printing::INTERRUPTED.into()) };
    let is_settled = |job: &JobResult| job.status.has_ended() || job.needs_user_input;
    if any && list.jobs.iter().any(is_settled) {
        list.jobs.retain(is_settled);
    }
    for job in &mut list.jobs {
        // Two reviewers share the findings on which they agree.
        let findings = list.findings.iter().flatten().filter(|finding| finding.reviewers.contains(&job.agent));
        job.findings = list.findings.as_ref().map(|_| findings.cloned().collect());
        if !is_one && !json {
            output::line(format_args!("--- {} {}", job.thread_id, printing::state(job)))?;
        }
        printing::result(job, json)?;
    }
    Ok(printing::exit_code(&list.jobs))
}
