use std::cmp::Reverse;

use tieline_client::Hub;
use tieline_protocol::{JobResult, methods::JobListParams, one_line};

use super::printing;
use crate::{cli::hosts, output};

const TITLE_CHARS: usize = 50;

/// List jobs, the newest first
///
/// Those on the `hosts` of config.toml are listed too, as ID@HOST.
#[derive(clap::Args)]
pub struct Args {
    /// List only those that have not ended
    #[arg(long)]
    unfinished: bool,
    /// The most jobs to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
    /// Print JSON: an array of results, without the answers and the files
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { unfinished, limit, json }: Args, hub: &Hub) -> anyhow::Result<()> {
    let params = JobListParams { unfinished, parent: None, limit: Some(limit + 1), follow: false };
    let mut jobs = Vec::new();
    for (host, list) in hosts::survey(hub, &params).await? {
        jobs.extend(list.jobs.into_iter().map(|job| JobResult { host: host.clone(), ..job }));
    }
    jobs.sort_by_key(|job| Reverse(job.created_at));
    let has_more = jobs.split_off(jobs.len().min(limit as usize)).pop().is_some();
    if json {
        output::json(&jobs)?;
    } else if jobs.is_empty() {
        output::note("No jobs.");
    } else {
        output::table(&["ID", "STARTED", "STATUS", "AGENT", "TASK", "FOLDER"], 0, jobs.iter().map(cells))?;
    }
    if has_more {
        output::note(format_args!("These are the latest {limit}; --limit lists more."));
    }
    Ok(())
}

fn cells(job: &JobResult) -> Vec<String> {
    vec![
        printing::id(job),
        output::local_time(job.created_at),
        printing::state(job),
        job.agent.to_string(),
        one_line(job.name.as_ref().unwrap_or(&job.preview), TITLE_CHARS),
        job.cwd.display().to_string(),
    ]
}
