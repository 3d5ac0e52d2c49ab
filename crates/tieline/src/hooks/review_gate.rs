//! The other vendor reviews a turn that changed files. The hook notes the files at the prompt, and compares at the stop.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tieline_client::Hub;
use tieline_config::{Config, Environment, Home, Stamp, is_trusted};
use tieline_protocol::{
    Finding, ReviewTarget, Severity,
    methods::{JobLimits, JobReadParams, ReviewStartParams, Vendor},
    now_ms,
};
use tieline_transcripts::as_data;
use tieline_workspace::{git_info, review_diff, root_of};

use super::{Decision, Event, memo};
use crate::{block_on, worker};

/// The hook is ended after ten minutes.
const TIME_LIMIT_MS: u32 = 9 * 60 * 1000;
const MAX_NAMED_FILES: usize = 100;
const MAX_HASHED_BYTES: u64 = 1 << 20;
const FIRST_COMMIT: &str = "this repository has just had its first commit, so all its files are new.";

/// A repository as a turn found or left it.
#[derive(Default, Serialize, Deserialize)]
struct State {
    root: PathBuf,
    commit: Option<String>,
    /// The [`stamp`] of each file with uncommitted changes.
    files: BTreeMap<String, String>,
}

pub fn decide(event: &Event, reviewer: Vendor) -> Result<Option<Decision>> {
    let environment = &Environment::current();
    let home = Home::locate(environment);
    let config = Config::load(&home)?;
    // Codex keeps no transcript of a thread that only makes a title.
    let is_aside = event.agent_id.is_some() || event.transcript_path.is_none();
    // A job's work is for its caller to review.
    if !config.review_gate || is_aside || environment.get("TIELINE_JOB").is_some() {
        return Ok(None);
    }
    let file = memo::path(&event.session_id);
    if event.hook_event_name == "UserPromptSubmit" {
        // A turn that was interrupted, or that this prompt joins, has not been reviewed yet.
        if !file.exists() && (reviewer == Vendor::Codex || !is_job(environment, &event.session_id)?) {
            memo::write(&file, &serde_json::to_string(&State::of(&event.cwd, &config, environment)?)?)?;
        }
        return Ok(None);
    }

    // Each prompt allows one review, so the gate can send a model back only once.
    let Some(before) = memo::take(&file) else { return Ok(None) };
    if event.stop_hook_active {
        return Ok(Some(Decision::Pass));
    }
    let findings = review(&serde_json::from_str(&before)?, reviewer, &config, environment);
    let reviewer = if reviewer == Vendor::Codex { "Codex" } else { "Claude" };
    Ok(Some(match findings {
        Err(cause) => Decision::Warn(format!("{reviewer} could not review this turn: {cause:#}")),
        Ok(findings) if findings.is_empty() => Decision::Pass,
        Ok(findings) if findings.iter().all(|finding| finding.severity < Severity::High) => {
            Decision::Warn(format!("{reviewer} found only lesser faults in this turn:\n{}", listed(&findings)))
        }
        Ok(findings) => Decision::Block(format!(
            "{reviewer} reviewed this turn's changes and found problems. Check each against the code: fix those that \
             are real, and tell the user why the others are not.\n{}",
            as_data("findings", &listed(&findings))
        )),
    }))
}

/// Jobs share a Codex process with other threads, so no variable tells them apart.
fn is_job(environment: &Environment, session: &str) -> Result<bool> {
    let hub = Hub::for_upkeep(environment);
    if hub.status()?.is_none() {
        return Ok(false);
    }
    block_on(async {
        let job = hub.call("tieline", &JobReadParams { job: session.to_owned() }).await;
        Ok(job.is_ok_and(|job| !job.status.has_ended()))
    })
}

impl State {
    fn of(folder: &Path, config: &Config, environment: &Environment) -> Result<Self> {
        // The turn may yet make it a repository.
        let Some(root) = &root_of(folder) else { return Ok(Self { root: folder.to_owned(), ..Self::default() }) };
        let trusted = is_trusted(config, environment, root);
        let diff = review_diff(&ReviewTarget::UncommittedChanges, environment, root, trusted)?.unwrap_or_default();
        // The patch would not do: it is cut short, as by one large file that is not tracked.
        let files = diff.files.iter().map(|file| (file.path.display().to_string(), stamp(&root.join(&file.path))));
        let commit = git_info(environment, root).and_then(|git| git.sha);
        Ok(Self { root: root.to_owned(), commit, files: files.collect() })
    }
}

/// It changes when the file does.
fn stamp(path: &Path) -> String {
    let Ok(file) = path.symlink_metadata() else { return String::new() };
    match (file.is_file() && file.len() <= MAX_HASHED_BYTES).then(|| fs::read(path).ok()).flatten() {
        Some(bytes) => hex::encode(Sha256::digest(bytes)),
        None => format!("{:?}", Stamp::from(file)),
    }
}

fn review(before: &State, reviewer: Vendor, config: &Config, environment: &Environment) -> Result<Vec<Finding>> {
    let after = State::of(&before.root, config, environment)?;
    let changed = after.files.iter().filter(|(path, stamp)| before.files.get(*path) != Some(stamp));
    let changed = Vec::from_iter(changed.map(|(path, _)| path.as_str()));
    let (target, focus) = match (before.commit.clone(), before.commit != after.commit) {
        (Some(branch), true) => (ReviewTarget::BaseBranch { branch }, None),
        (None, true) => (ReviewTarget::Custom { instructions: FIRST_COMMIT.to_owned() }, None),
        _ if changed.is_empty() => return Ok(Vec::new()),
        _ => {
            let focus = format!("{}. Report nothing about other files: their changes are older.", changed.join(", "));
            (ReviewTarget::UncommittedChanges, Some(focus).filter(|_| changed.len() <= MAX_NAMED_FILES))
        }
    };
    let limits = JobLimits { timeout_ms: Some(TIME_LIMIT_MS.into()), ..JobLimits::default() };
    let (agent, cwd) = (Some(reviewer.name().into()), Some(after.root));
    let params = ReviewStartParams { target, focus, agent, limits, cwd, ..ReviewStartParams::default() };
    let (hub, until_ms) = (Hub::for_upkeep(environment), now_ms() + i64::from(TIME_LIMIT_MS));
    block_on(async {
        let Some(job) = hub.call("tieline", &params).await?.jobs.pop() else { return Ok(Vec::new()) };
        let job = worker::wait(&hub, job.thread_id.to_string(), until_ms).await?;
        if let Some(cause) = &job.error {
            bail!("{cause}");
        }
        let unfinished = || format!("it is taking too long; `tieline wait {}` gets its findings", job.thread_id);
        job.findings.with_context(unfinished)
    })
}

fn listed(findings: &[Finding]) -> String {
    Vec::from_iter(findings.iter().map(|finding| format!("{finding}\n  {}", finding.body))).join("\n")
}
