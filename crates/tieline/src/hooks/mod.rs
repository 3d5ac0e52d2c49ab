//! What Claude Code and Codex run as hooks. Some run before each of the user's commands, so input that does not concern
//! a gate costs no runtime, no settings and no hub. A gate that cannot decide lets the work go on.

mod bright_line;
mod correction;
mod leg;
mod memo;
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
    tool_response: Value,
    tool_use_id: Option<String>,
    prompt: String,
    stop_hook_active: bool,
    last_assistant_message: Option<String>,
}

enum Decision {
    /// It approves nothing: Claude Code's own permissions still apply.
    Pass,
    /// Approves a tool call, as the user has set.
    Allow,
    /// Gives a tool call another input, and may approve that.
    Amend { input: Value, allows: bool },
    /// Gives the model another output than the tool's.
    Replace(Value),
    /// Refuses a tool call, and tells the model why.
    Deny(String),
    /// Sends back a model that wants to stop.
    Block(String),
    /// Lets the work go on, and tells the user.
    Warn(String),
    /// Tells the model.
    Tell(String),
}

impl Decision {
    /// Its word and reason in the log, and the answer to the program.
    fn spell(self, event: &Event) -> (&'static str, String, Option<Value>) {
        let specific = |mut fields: Value| {
            fields["hookEventName"] = event.hook_event_name.as_str().into();
            Some(json!({"hookSpecificOutput": fields}))
        };
        let permission = |word, reason: &str| json!({"permissionDecision": word, "permissionDecisionReason": reason});
        let allowed = || permission("allow", "`allow_workers` is set");
        match self {
            Self::Pass => ("pass", String::new(), None),
            Self::Allow => ("allow", String::new(), specific(allowed())),
            Self::Amend { input, allows } => {
                let mut fields = if allows { allowed() } else { json!({}) };
                fields["updatedInput"] = input;
                ("amend", event.tool_name.clone(), specific(fields))
            }
            Self::Replace(output) => ("replace", String::new(), specific(json!({"updatedToolOutput": output}))),
            Self::Deny(reason) => ("deny", reason.clone(), specific(permission("deny", &reason))),
            Self::Block(reason) => ("block", reason.clone(), Some(json!({"decision": "block", "reason": reason}))),
            Self::Warn(text) => ("warn", text.clone(), Some(json!({"systemMessage": text}))),
            Self::Tell(text) => ("tell", String::new(), specific(json!({"additionalContext": text}))),
        }
    }
}

impl Event {
    /// The tool's input with one field changed.
    fn input_with(&self, field: &str, text: String) -> Value {
        let mut fields = self.tool_input.as_object().cloned().unwrap_or_default();
        fields.insert(field.to_owned(), text.into());
        fields.into()
    }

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
        Ok(Some(decision)) => decision.spell(&event),
        Err(error) => ("open", format!("{error:#}"), None),
    };
    answer.iter().try_for_each(output::json).ok();
    let name = hook.to_possible_value().expect("no hook is skipped");
    let subject = event.agent_id.iter().chain([&event.session_id]).find(|id| !id.is_empty()).map_or("-", |id| id);
    log(&format!("{} {verdict} {subject} {reason}", name.get_name())).ok();
    ExitCode::SUCCESS
}

/// `None` if the event does not concern the hook.
fn decide(hook: Hook, event: &Event) -> Result<Option<Decision>> {
    match hook {
        Hook::WorkflowArgs => workflow_args::decide(event),
        Hook::ReviewGate => review_gate::decide(event, Vendor::Codex),
        Hook::CodexReviewGate => review_gate::decide(event, Vendor::Claude),
        Hook::StopGate if correction::EVENTS.contains(&&*event.hook_event_name) => Ok(correction::decide(event)),
        _ if !event.is_workers() => Ok(None),
        Hook::BrightLine => bright_line::decide(event).map(Some),
        Hook::StopGate => stop_gate::decide(event).map(Some),
        Hook::StartContext => Ok(Some(Decision::Tell(setup::worker_reminder(&Environment::current())?))),
    }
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
