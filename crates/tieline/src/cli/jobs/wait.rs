use std::{process::ExitCode, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tieline_client::Hub;
use tieline_protocol::{
    JobResult,
    methods::{JobList, JobWaitParams},
};

use super::{
    NAME,
    following::{Foreground, all_placed},
    printing,
};
use crate::{
    cli::{duration, hosts},
    output,
};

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
    let until_ms = timeout.map(duration::from_now);
    let mut waits: Vec<(Hub, JobWaitParams)> = Vec::new();
    for mut job in jobs {
        let hub = hosts::locate(hub, &mut job)?;
        match waits.iter_mut().find(|(other, _)| other.host() == hub.host()) {
            Some((_, params)) => params.jobs.push(job),
            None => waits.push((hub, JobWaitParams { jobs: vec![job], any, until_ms, asks: false })),
        }
    }
    let mut is_whole = true;
    let list = match &waits[..] {
        [(hub, params)] => Foreground::new()?.wait(hub, params.clone()).await?,
        _ => Some(across_hosts(&waits, any, &mut is_whole).await),
    };
    let Some(mut list) = list else { return Ok(printing::INTERRUPTED.into()) };
    if any && list.jobs.iter().any(is_settled) {
        list.jobs.retain(is_settled);
    }
    for job in &mut list.jobs {
        // Two reviewers share the findings on which they agree.
        let findings = list.findings.iter().flatten().filter(|finding| finding.reviewers.contains(&job.agent));
        job.findings = list.findings.as_ref().map(|_| findings.cloned().collect());
        if !is_one && !json {
            output::line(format_args!("--- {} {}", printing::id(job), printing::state(job)))?;
        }
        printing::result(job, json)?;
    }
    Ok(if is_whole { printing::exit_code(&list.jobs) } else { ExitCode::FAILURE })
}

fn is_settled(job: &JobResult) -> bool {
    job.status.has_ended() || job.needs_user_input
}

/// A hub that fails is reported, and costs none of the others' answers.
async fn across_hosts(waits: &[(Hub, JobWaitParams)], any: bool, is_whole: &mut bool) -> JobList {
    let wait = async |(hub, params): &(Hub, JobWaitParams)| {
        hub.wait(NAME, params, drop).await.map(|list| all_placed(hub, list))
    };
    let (mut answers, mut all) = (FuturesUnordered::from_iter(waits.iter().map(wait)), JobList::default());
    while !(any && all.jobs.iter().any(is_settled))
        && let Some(answer) = answers.next().await
    {
        *is_whole &= answer.is_ok();
        match answer {
            Ok(list) => {
                all.jobs.extend(list.jobs);
                list.findings.into_iter().for_each(|findings| all.findings.get_or_insert_default().extend(findings));
            }
            Err(error) => output::report(&error.into()),
        }
    }
    all
}
