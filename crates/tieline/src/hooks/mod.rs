//! What Claude Code and Codex run as hooks. Some run before each of the user's commands, so input that does not concern
//! a gate costs no runtime, no settings and no hub. A gate that cannot decide lets the work go on.

mod bright_line;
mod leg;
mod review_gate;
mod stop_gate;
mod workflow_args;

use std::{
    fs,
    io::{self, Read, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tieline_config::{Environment, Home};
use tieline_protocol::{methods::Vendor, one_line};
use tieline_transcripts::parse_js_line;

use crate::{output, setup};

const MAX_INPUT_BYTES: u64 = 32 << 20;
const MAX_LOG_BYTES: u64 = 1 << 20;
const MAX_LOG_LINE_CHARS: usize = 600;

/// Act as a hook of Claude Code or Codex, which gives the event as JSON on stdin
///
/// `tieline setup` installs these. Each decision is a line of hooks.log in tieline's home.
#[derive(clap::Args)]
pub struct Args {
    pub hook: Hook,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Hook {
    /// Keep a codex-worker from doing anything but call the runner
    BrightLine,
    /// Keep a codex-worker from ending with anything but its job's result
    StopGate,
    /// Remind a codex-worker of its contract
    StartContext,
    /// Refuse a workflow of codex-workers whose arguments would not arrive
    WorkflowArgs,
    /// Have Codex review a turn of Claude Code that changed files, if `review_gate` is set
    ReviewGate,
    /// The same for a turn of Codex, which Claude reviews
    CodexReviewGate,
}

/// What the gates read of any event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    transcript_path: Option<PathBuf>,
    agent_id: Option<String>,
    agent_type: Option<String>,
    agent_transcript_path: Option<PathBuf>,
    tool_name: String,
    /// Its type depends on the tool.
    tool_input: Value,
    stop_hook_active: bool,
    last_assistant_message: Option<String>,
}

enum Decision {
    /// It approves nothing: Claude Code's own permissions still apply.
    Pass,
    /// Approves a tool call, as the user has set.
    Allow,
    /// Refuses a tool call, and tells the model why.
    Deny(String),
    /// Sends back a model that wants to stop.
    Block(String),
    /// Lets the work go on, and tells the user.
    Warn(String),
    /// Tells a subagent that is starting.
    Remind(String),
}

impl Event {
    fn is_workers(&self) -> bool {
        self.agent_type.as_deref() == Some(setup::WORKER)
    }
}

/// It never fails, since Claude Code takes an exit status of 2 for a refusal.
pub fn run(hook: Hook) -> ExitCode {
    let mut input = Vec::new();
    let read = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut input).map_err(anyhow::Error::from);
    let (event, decision) = match read.and_then(|_| parse_js_line(&input).context("the input is not an event")) {
        Ok(event) => {
            let decision = decide(hook, &event);
            (event, decision)
        }
        Err(error) => (Event::default(), Err(error)),
    };
    let (verdict, reason, answer) = match decision {
        Ok(None) => return ExitCode::SUCCESS,
        Err(error) => ("open", format!("{error:#}"), None),
        Ok(Some(Decision::Pass)) => ("pass", String::new(), None),
        Ok(Some(Decision::Allow)) => ("allow", String::new(), Some(permission("allow", "`allow_workers` is set"))),
        Ok(Some(Decision::Deny(reason))) => ("deny", reason.clone(), Some(permission("deny", &reason))),
        Ok(Some(Decision::Block(reason))) => {
            ("block", reason.clone(), Some(json!({"decision": "block", "reason": reason})))
        }
        Ok(Some(Decision::Warn(text))) => ("warn", text.clone(), Some(json!({"systemMessage": text}))),
        Ok(Some(Decision::Remind(text))) => {
            let context = json!({"hookEventName": "SubagentStart", "additionalContext": text});
            ("remind", String::new(), Some(json!({"hookSpecificOutput": context})))
        }
    };
    answer.iter().try_for_each(output::json).ok();
    let name = hook.to_possible_value().expect("no hook is skipped");
    let subject = event.agent_id.iter().chain([&event.session_id]).find(|id| !id.is_empty()).map_or("-", |id| id);
    log(&format!("{} {verdict} {subject} {reason}", name.get_name())).ok();
    ExitCode::SUCCESS
}

fn permission(decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
    }})
}

/// `None` if the event does not concern the hook.
fn decide(hook: Hook, event: &Event) -> Result<Option<Decision>> {
    match hook {
        Hook::WorkflowArgs => workflow_args::decide(event),
        Hook::ReviewGate => review_gate::decide(event, Vendor::Codex),
        Hook::CodexReviewGate => review_gate::decide(event, Vendor::Claude),
        _ if !event.is_workers() => Ok(None),
        Hook::BrightLine => bright_line::decide(event).map(Some),
        Hook::StopGate => stop_gate::decide(event).map(Some),
        Hook::StartContext => Ok(Some(Decision::Remind(setup::worker_reminder(&Environment::current())?))),
    }
}

/// The file in which a gate keeps something about `subject` from one call to the next.
fn memo(home: &Home, subject: &[u8]) -> Result<PathBuf> {
    let folder = home.cache().join("gates");
    home.create()?;
    fs::create_dir_all(&folder)?;
    Ok(folder.join(hex::encode(&Sha256::digest(subject)[..16])))
}

fn log(line: &str) -> Result<()> {
    let home = Home::locate(&Environment::current());
    home.create()?;
    let path = home.hook_log();
    if path.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
        fs::rename(&path, path.with_extension("log.1"))?;
    }
    // One write, so that the lines of hooks that run at once do not mix.
    let line = format!("{:.0} {}\n", jiff::Timestamp::now(), one_line(line, MAX_LOG_LINE_CHARS));
    Ok(fs::File::options().create(true).append(true).open(path)?.write_all(line.as_bytes())?)
}
