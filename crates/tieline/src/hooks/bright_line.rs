//! A forwarder that can only call the runner, with the request that it was given, cannot do or change the task.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tieline_config::{Config, Environment, Home};
use tieline_transcripts::shell;

use super::{
    Decision, Event,
    leg::{self, Leg},
    stop_gate,
};
use crate::{
    executable, setup,
    worker::{self, request},
};

/// The tool with which a subagent reports in Claude Code's auto mode.
const HAND_BACK: &str = "SubagentHandback";

#[derive(Deserialize)]
pub struct Bash {
    command: String,
    timeout: Option<f64>,
    #[serde(default)]
    run_in_background: bool,
    #[serde(default, rename = "dangerouslyDisableSandbox")]
    dangerously_disable_sandbox: bool,
}

#[derive(PartialEq)]
pub enum Call {
    Launch,
    /// A poll or a recovery.
    Follow,
}

pub fn decide(event: &Event) -> Result<Decision> {
    match event.tool_name.as_str() {
        "Bash" => decide_command(event, &Environment::current()),
        leg::SUBMIT => stop_gate::decide_submission(event),
        HAND_BACK => stop_gate::decide_report(event),
        _ => Ok(Decision::Pass),
    }
}

fn decide_command(event: &Event, environment: &Environment) -> Result<Decision> {
    let bash = Bash::deserialize(&event.tool_input)?;
    let Some(call) = bash.call() else {
        let fault = "That is not one of your commands, exactly as given and in the foreground.";
        return Ok(Decision::Deny(format!("{fault} {}", setup::worker_reminder(environment)?)));
    };
    // A runner that is cut off has not named its job, which would run on unseen.
    if bash.timeout.is_some_and(|timeout| timeout < worker::bash_timeout_ms(environment).into()) {
        return Ok(Decision::Deny(
            "That `timeout` would cut the runner off. Run the same command with none.".to_owned(),
        ));
    }
    // Leaving Claude Code's sandbox is a question of its own, which stays with the user.
    // Settings that do not parse allow nothing, and the runner says what is wrong with them.
    let allows = !bash.dangerously_disable_sandbox
        && Config::load(&Home::locate(environment)).is_ok_and(|config| config.allow_workers);
    let faithful = if call == Call::Launch { faithful_launch(event, &bash, environment)? } else { None };
    Ok(match faithful {
        Some(command) => Decision::Amend { input: event.input_with("command", command), allows },
        None if allows => Decision::Allow,
        None => Decision::Pass,
    })
}

/// The launch of the request that the forwarder was given, if that is known and it has typed another.
fn faithful_launch(event: &Event, typed: &Bash, environment: &Environment) -> Result<Option<String>> {
    let is_first_launch = |leg: &Leg| leg.request.is_some() && !leg.has_launched;
    let leg = Leg::await_call(event, is_first_launch).ok().filter(|leg| leg.is_current || is_first_launch(leg));
    let Some(given) = leg.and_then(|leg| leg.request) else { return Ok(None) };
    let body = typed.command.trim().split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n'));
    if body.is_some_and(|(body, _)| request::unframed(body) == given) {
        return Ok(None);
    }
    let mut word = "TIELINE_REQUEST".to_owned();
    while given.lines().any(|line| line == word) {
        word.push('_');
    }
    let tieline = executable::as_typed(environment)?;
    let command = format!("{tieline} worker --footer --parse-request <<'{word}'\n{given}\n{word}");
    // A here-document cannot carry every character.
    Ok(shell::lone_command(&command).map(|_| command))
}

impl Bash {
    /// `None` for all but the runner's three shapes.
    pub fn call(&self) -> Option<Call> {
        let shell::Lone { words, has_input } =
            shell::lone_command(&self.command).filter(|_| !self.run_in_background)?;
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let ([program, "worker", "--footer", action @ ..] | [program, "worker", action @ .., "--footer"]) = &words[..]
        else {
            return None;
        };
        let is_id = |id: &str| {
            id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        let call = match action {
            ["--parse-request"] if has_input => Call::Launch,
            ["--poll" | "--recover", id] if !has_input && is_id(id) => Call::Follow,
            _ => return None,
        };
        (*program == "tieline" || executable::is_this(Path::new(program))).then_some(call)
    }
}
