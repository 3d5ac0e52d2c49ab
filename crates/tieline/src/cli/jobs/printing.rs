//! A job's result for a person, and as an exit status.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::anyhow;
use tieline_protocol::{Fields, Finding, JobResult, JobStatus, Sandbox};

use crate::{cli::hosts, output};

pub const NEEDS_A_PERSON: u8 = 3;
pub const HAS_FINDINGS: u8 = 4;
pub const TIMED_OUT: u8 = 124;
pub const INTERRUPTED: u8 = 130;

const MAX_LISTED_FILES: usize = 20;

/// What other commands take for it, wherever it is.
pub fn id(job: &JobResult) -> String {
    hosts::address(&job.thread_id, job.host.as_deref())
}

/// That of the job which went worst.
pub fn exit_code<'a>(jobs: impl IntoIterator<Item = &'a JobResult>) -> ExitCode {
    let ranked = jobs.into_iter().map(|job| match job.status {
        JobStatus::Completed => (0, 0),
        JobStatus::Queued | JobStatus::Running => (1, TIMED_OUT),
        JobStatus::Waiting | JobStatus::Stalled => (2, NEEDS_A_PERSON),
        JobStatus::Interrupted => (3, INTERRUPTED),
        JobStatus::Failed => (4, 1),
    });
    ranked.max().map_or(0, |(_, code)| code).into()
}

/// The answer on stdout, and the rest on stderr.
pub fn result(job: &JobResult, json: bool) -> io::Result<()> {
    if json {
        return output::json(job);
    }
    // A program gets the answer as it is. Only a terminal could be steered by it.
    match job.content.as_str() {
        "" => {}
        answer if io::stdout().is_terminal() => output::line(answer.trim_end())?,
        answer => writeln!(io::stdout(), "{}", answer.strip_suffix('\n').unwrap_or(answer))?,
    }
    job.findings.iter().flatten().try_for_each(finding)?;
    remarks(job).into_iter().for_each(output::note);
    if io::stderr().is_terminal() && job.status == JobStatus::Completed {
        output::note(format_args!("job {} ({}, {})", id(job), job.agent, job.model));
    }
    report_failure(job);
    Ok(())
}

pub fn report_failure(job: &JobResult) {
    let (id, agent) = (id(job), &job.agent);
    match (&job.error, &job.question) {
        (Some(error), _) => output::report(&anyhow!("job {id} on {agent} has ended as {}: {error}", job.status)),
        (None, Some(question)) => {
            let here = if question.is_approval {
                format!("run `tieline wait {id}` in a terminal, or ")
            } else {
                String::new()
            };
            output::note(format_args!("job {id} is waiting for a person.\n{}", question.text));
            let host =
                job.host.as_ref().map(|host| format!(" --host {host}:{}", job.cwd.display())).unwrap_or_default();
            let resume = format!("tieline{host} tui resume {}", job.thread_id);
            output::note(format_args!("hint: {here}open it in a client, as `{resume}` does"));
        }
        (None, None) if !job.status.has_ended() => output::note(format_args!("job {id} is still {}", job.status)),
        (None, None) => {}
    }
}

pub fn finding(finding: &Finding) -> io::Result<()> {
    let reviewers = Vec::from_iter(finding.reviewers.iter().map(|reviewer| reviewer.as_str())).join(" and ");
    let agreement = if finding.reviewers.len() > 1 { " agree" } else { "" };
    output::line(format_args!("\n{finding} [{reviewers}{agreement}]"))?;
    finding.body.lines().try_for_each(|line| output::line(format!("  {line}").trim_end()))
}

pub fn remarks(job: &JobResult) -> Vec<String> {
    let mut remarks = Vec::from_iter(job.files_modified.iter().take(MAX_LISTED_FILES).cloned());
    if let more @ 1.. = job.files_modified.len().saturating_sub(MAX_LISTED_FILES) {
        remarks.push(format!("and {more} more files, which --json lists"));
    }
    remarks.extend(
        job.blocked.iter().map(|blocked| format!("blocked: {} ({} allows it)", blocked.action, blocked.allowed_by)),
    );
    remarks.extend(job.notes.iter().map(|note| format!("note: {note}")));
    if let (Some(true), Some(cause)) = (job.recovery.recovered, &job.recovery.last_error) {
        remarks.push(format!("note: it recovered after this: {cause}"));
    }
    if let Some(worktree) = &job.worktree {
        remarks.push(format!("worktree: {} (branch {})", worktree.path.display(), worktree.branch));
        remarks.extend(worktree.diff_file.iter().map(|file| {
            format!(
                "diff: {}\nhint: `tieline apply {id}` brings the changes here, and `tieline discard {id}` drops them",
                file.display(),
                id = id(job)
            )
        }));
    }
    remarks
}

pub fn status(job: &JobResult, json: bool) -> io::Result<()> {
    if json {
        return output::json(job);
    }
    let stats = &job.stats;
    let time = jiff::SignedDuration::from_secs((stats.duration_ms / 1000).cast_signed());
    let (steps, commands) =
        (output::count(stats.total_items as usize, "step"), output::count(stats.commands as usize, "command"));
    let facts = [
        ("job", Some(id(job))),
        ("name", job.name.clone()),
        ("prompt", Some(job.preview.clone())),
        ("status", Some(state(job))),
        ("doing", job.activity.clone()),
        ("question", job.question.as_ref().map(|question| question.text.clone())),
        ("error", job.error.clone()),
        ("agent", Some(format!("{} ({})", job.agent, job.model))),
        ("folder", Some(job.cwd.display().to_string())),
        ("policy", Some(policy(job))),
        (
            "work",
            Some(format!(
                "{time:#}, {steps}, {commands}, {} tokens in, {} out",
                stats.usage.input_tokens, stats.usage.output_tokens
            )),
        ),
        ("log", Some(job.progress_log.display().to_string())),
    ];
    let facts = facts.into_iter().filter_map(|(name, fact)| Some(format!("{:10}{}", format!("{name}:"), fact?)));
    facts.chain(remarks(job)).try_for_each(output::line)
}

pub fn state(job: &JobResult) -> String {
    job.outcome.map_or_else(|| job.status.to_string(), |outcome| format!("{} ({outcome})", job.status))
}

fn policy(JobResult { policy, .. }: &JobResult) -> String {
    let names = Fields::default().with("sandbox", policy.sandbox.mode()).with("approvals", policy.approval);
    let name = |field| names.get::<String>(field).unwrap_or_else(|| "some".to_owned());
    let network = if policy.sandbox.has_network() { "network" } else { "no network" };
    let mut text = format!("{}, {network}, approvals: {}", name("sandbox"), name("approvals"));
    if let Sandbox::WorkspaceWrite { writable_roots, .. } = &policy.sandbox {
        text.extend(writable_roots.iter().map(|root| format!(", also writes in {}", root.display())));
    }
    text
}
