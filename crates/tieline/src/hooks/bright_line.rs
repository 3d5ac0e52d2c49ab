//! A forwarder that can only call the runner cannot do the task itself.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tieline_config::{Config, Environment, Home};
use tieline_transcripts::shell;

use super::{Decision, Event, leg, stop_gate};
use crate::{executable, setup, worker};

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
        "Bash" => decide_command(&Bash::deserialize(&event.tool_input)?, &Environment::current()),
        leg::SUBMIT => stop_gate::decide_submission(event),
        _ => Ok(Decision::Pass),
    }
}

fn decide_command(bash: &Bash, environment: &Environment) -> Result<Decision> {
    if bash.call().is_none() {
        let fault = "That is not one of your commands, exactly as given and in the foreground.";
        return Ok(Decision::Deny(format!("{fault} {}", setup::worker_reminder(environment)?)));
    }
    // A runner that is cut off has not named its job, which would run on unseen.
    if bash.timeout.is_some_and(|timeout| timeout < worker::bash_timeout_ms(environment).into()) {
        return Ok(Decision::Deny(
            "That `timeout` would cut the runner off. Run the same command with none.".to_owned(),
        ));
    }
    // Leaving Claude Code's sandbox is a question of its own, which stays with the user.
    let is_allowed = !bash.dangerously_disable_sandbox && Config::load(&Home::locate(environment))?.allow_workers;
    Ok(if is_allowed { Decision::Allow } else { Decision::Pass })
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
