use std::{path::PathBuf, process::ExitCode};

use tieline_client::Hub;
use tieline_protocol::{
    AgentId, JobStatus, ReviewTarget, Severity,
    methods::{JobList, ReviewStartParams},
};

use super::{following::Foreground, options, printing};
use crate::output;

/// Have Claude, Codex or both review changes, and print what they find
///
/// The reviewers can read and cannot write. With `-a both`, their findings are merged, and it fails if either does.
///
/// Exit status: 0 reviewed, 1 could not review, 2 bad usage, 3 needs a person, 4 findings at --fail-on, 130 interrupted.
#[derive(clap::Args)]
#[command(mut_arg("agent", |agent| agent.help("`claude`, `codex` or `both` [default: that of the model]")))]
pub struct Args {
    /// What to look at most closely
    focus: Option<String>,
    /// Review all that is not committed: staged, unstaged and untracked. This is the default
    #[arg(long, group = "target")]
    uncommitted: bool,
    /// Review what is staged
    #[arg(long, group = "target")]
    staged: bool,
    /// Review all changes since the current branch left this one
    #[arg(long, value_name = "BRANCH", group = "target")]
    base: Option<String>,
    /// Review one commit
    #[arg(long, value_name = "SHA", group = "target")]
    commit: Option<String>,
    /// Exit with 4 if a finding is this severe or worse
    #[arg(long, value_name = "SEVERITY", value_parser = options::one_of::<Severity>(["low", "medium", "high", "critical"]))]
    fail_on: Option<Severity>,
    /// A folder in the repository
    #[arg(short = 'C', long = "cd", value_name = "DIR")]
    pub(super) folder: Option<PathBuf>,
    #[command(flatten)]
    model: options::Model,
    /// Print JSON: `{"jobs": […], "findings": […]}`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: options::Limits,
}

pub async fn run(args: Args, hub: &Hub) -> anyhow::Result<ExitCode> {
    let target = match (args.base, args.commit) {
        (Some(branch), _) => ReviewTarget::BaseBranch { branch },
        (_, Some(sha)) => ReviewTarget::Commit { sha },
        _ if args.staged => ReviewTarget::StagedChanges,
        _ => ReviewTarget::UncommittedChanges,
    };
    let options::Model { agent, model, effort } = args.model;
    let (agent, limits) = (agent.map(AgentId::from), args.limits.into());
    let params = ReviewStartParams { target, focus: args.focus, agent, model, effort, limits, cwd: args.folder };
    let mut foreground = Foreground::new()?;
    let mut review = foreground.start(hub, &params).await?;
    if !review.jobs.is_empty() {
        review = foreground.own(hub, &review.jobs).await?;
    }
    if args.json { output::json(&review) } else { print(&review) }?;

    let is_whole = review.jobs.iter().all(|job| job.status == JobStatus::Completed);
    let worst = review.findings.iter().flatten().map(|finding| finding.severity).max();
    let fails = is_whole && args.fail_on.is_some() && worst >= args.fail_on;
    Ok(if fails { printing::HAS_FINDINGS.into() } else { printing::exit_code(&review.jobs) })
}

fn print(JobList { jobs, findings }: &JobList) -> std::io::Result<()> {
    let reviewed = Vec::from_iter(jobs.iter().filter(|job| job.status == JobStatus::Completed));
    reviewed.iter().try_for_each(|job| output::line(format_args!("{}: {}", job.agent, job.content.trim())))?;
    match findings.as_deref().unwrap_or_default() {
        [] if jobs.is_empty() => output::line("There are no changes to review.")?,
        [] if reviewed.len() == jobs.len() => output::line("No findings.")?,
        findings => findings.iter().try_for_each(printing::finding)?,
    }
    for job in jobs {
        printing::remarks(job).into_iter().for_each(output::note);
        printing::report_failure(job);
    }
    Ok(())
}
