//! What the runner prints of a job. The stop gate makes the same text, and holds the forwarder's message against it.

use std::{fmt::Display, fs, io::Write, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use sha2::{Digest, Sha256};
use tieline_config::{Environment, Home};
use tieline_protocol::{JobResult, JobStatus, JobUsage, ThreadId, one_line};

use crate::{cli::jobs::printing, executable};

pub const ERROR: &str = "CODEX_ERROR";
const RUNNING: &str = "CODEX_RUNNING";
pub const FOOTER: &str = "[codex-";
const SESSION: &str = "[codex-session: ";

/// A small model garbles a longer text.
const MAX_RELAYED_BYTES: usize = 8192;
const MAX_LINE_CHARS: usize = 2000;
const FILE_LIFE: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Running,
    Answered,
    Failed,
}

pub fn standing(job: &JobResult) -> Standing {
    match job.status {
        JobStatus::Queued | JobStatus::Running => Standing::Running,
        JobStatus::Completed if job.findings.is_some() || !job.content.trim().is_empty() => Standing::Answered,
        _ => Standing::Failed,
    }
}

/// `action` is `--poll` or `--recover`.
pub fn command(environment: &Environment, action: &str, job: &ThreadId, footer: bool) -> Result<String> {
    Ok(format!("{} worker{} {action} {job}", executable::as_typed(environment)?, if footer { " --footer" } else { "" }))
}

pub fn error(cause: impl Display) -> String {
    format!("{ERROR}: {}", one_line(&cause.to_string(), MAX_LINE_CHARS))
}

/// It writes a large answer to a file.
pub fn text(job: &JobResult, environment: &Environment, footer: bool) -> Result<String> {
    let (id, home) = (&job.thread_id, Home::locate(environment));
    remove_old_files(&home);
    let mut lines = vec![match standing(job) {
        Standing::Running => {
            let poll = command(environment, "--poll", id, footer)?;
            return Ok(format!("{RUNNING} {id}: this is not the answer. Run this next:\n{poll}"));
        }
        Standing::Answered => answer(job, &home)?,
        Standing::Failed => match (&job.error, &job.question) {
            (Some(cause), _) => error(format_args!("the job has ended as {}: {cause}", job.status)),
            (_, Some(question)) => error(format_args!(
                "the job is waiting for a person, whom `tieline tui resume {id}` lets answer: {}",
                question.text
            )),
            _ => error("the job has ended without an answer"),
        },
    }];
    lines
        .extend(printing::remarks(job).iter().map(|note| format!("{FOOTER}note: {}]", one_line(note, MAX_LINE_CHARS))));
    if footer {
        let JobUsage { input_tokens, cached_input_tokens, output_tokens, reasoning_output_tokens } = job.stats.usage;
        lines.push(format!("{FOOTER}check: {:08x}]", checksum(&format!("{}{id}", lines.concat()))));
        lines.push(format!("{SESSION}{id}]"));
        lines.push(format!(
            "{FOOTER}usage: input={input_tokens} cached={cached_input_tokens} output={output_tokens} \
             reasoning={reasoning_output_tokens}]"
        ));
    }
    Ok(lines.join("\n"))
}

/// FNV-1a over all but white space and backslashes, which Claude Code may add. A workflow cannot read the store, so
/// `legs.js` works this out again.
fn checksum(text: &str) -> u32 {
    let seen = text.chars().filter(|&c| !c.is_whitespace() && !['\u{feff}', '\\'].contains(&c));
    seen.fold(0x811c_9dc5, |sum, c| (sum ^ u32::from(c)).wrapping_mul(0x0100_0193))
}

/// The job that a text of the runner's is about. An answer can hold any line, so only the last footer counts.
pub fn job_of(text: &str) -> Option<&str> {
    let ended = text.lines().rev().find_map(|line| line.trim().strip_prefix(SESSION)?.strip_suffix(']'));
    ended.or_else(|| text.lines().find_map(|line| Some(line.strip_prefix(RUNNING)?.split_once(':')?.0.trim())))
}

fn answer(job: &JobResult, home: &Home) -> Result<String> {
    let answer = match &job.findings {
        Some(findings) => json!({"summary": job.content, "findings": findings}).to_string(),
        None => job.content.clone(),
    };
    let holds_it = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.len() == answer.len() as u64)
            && fs::read(path).is_ok_and(|bytes| bytes == answer.as_bytes())
    };
    let could_pass_for_ours =
        answer.trim_start().starts_with("CODEX_") || answer.lines().any(|line| line.trim_start().starts_with(FOOTER));
    let path = match job.output_file.clone().filter(holds_it) {
        Some(path) => path,
        None if answer.len() <= MAX_RELAYED_BYTES && !could_pass_for_ours => return Ok(answer.trim_end().to_owned()),
        None => {
            // A resumed job has one file for each answer.
            let name = format!("{}-{}.txt", job.thread_id, hex::encode(&Sha256::digest(&answer)[..4]));
            let (folder, path) = (home.worker_results(), home.worker_results().join(name));
            let write = || -> Result<()> {
                fs::create_dir_all(&folder)?;
                let mut file = tempfile::NamedTempFile::new_in(&folder)?;
                file.write_all(answer.as_bytes())?;
                Ok(file.persist(&path).map(drop)?)
            };
            write()
                .with_context(|| format!("cannot write the answer of job {} to {}", job.thread_id, path.display()))?;
            path
        }
    };
    Ok(format!("{FOOTER}final-file: {} bytes={}]", path.display(), answer.len()))
}

fn remove_old_files(home: &Home) {
    for (path, file) in tieline_workspace::files_below(&home.worker_results()) {
        if file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > FILE_LIFE)) {
            fs::remove_file(path).ok();
        }
    }
}
