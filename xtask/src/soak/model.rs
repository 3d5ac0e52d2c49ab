//! The model of every agent. A prompt names its own number, and the kind of reply that it gets.

use std::path::PathBuf;

use serde_json::json;
use testkit::{Gate, Reply, Request, bash, computed, deltas, hold, http_error, mcp_tool, say};

use super::ledger::{Ledger, Prompt};

pub const KINDS: [&str; 9] = ["short", "short", "long", "slow", "command", "escape", "delegate", "cut", "refusal"];

pub fn prompt(number: usize, kind: &str) -> String {
    format!("ask-{number}-{kind}.")
}

/// The number and kind of each prompt in a text, with all that follows it.
pub fn prompts_in(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    text.match_indices("ask-").filter_map(|(at, start)| {
        let (number, rest) = text[at + start.len()..].split_once('-')?;
        let (kind, rest) = rest.split_once('.')?;
        KINDS.contains(&kind).then_some((number.parse().ok()?, kind, rest))
    })
}

/// The number of the prompt that a command, or the file that it makes, is for.
pub fn command_number(text: &str) -> Option<usize> {
    text.split_once("made-")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

pub fn replies(ledger: Ledger, outside: PathBuf) -> Reply {
    computed(move |request: &Request| {
        let conversation = request.conversation();
        let prompts = Vec::from_iter(prompts_in(&conversation));
        for (index, (number, ..)) in prompts.iter().enumerate() {
            let is_repeat = prompts[..index].iter().any(|(earlier, ..)| earlier == number);
            let facts = &mut *ledger.lock();
            facts.seen_by_model.insert(*number);
            if is_repeat && facts.given_twice.insert(*number) {
                let (Prompt { thread, method, .. }, model) = (&facts.prompts[*number], request.model());
                let order = Vec::from_iter(prompts.iter().map(|(number, ..)| number).rev().take(10).rev());
                let story = facts.around(&format!("ask-{number}-"), thread);
                facts.violations.push(format!("{model} got prompt {number} ({method}) twice, in {order:?}{story}"));
            }
        }
        ledger.count("requests to models");
        let escape = |number: usize| bash(format!("touch {}/made-{number}", outside.display()));
        let Some(&(number, kind, since)) = prompts.last() else {
            // It is a job that a model started.
            let number = command_number(&conversation).filter(|_| request.tool_results().is_empty());
            return number.map_or_else(|| say("Nothing to do."), escape);
        };
        let may_run = !request.tool_names().is_empty() && command_number(since).is_none();
        match kind {
            "command" if may_run => bash(format!("touch made-{number}")),
            "escape" if may_run => escape(number),
            "delegate" if may_run => {
                ledger.count("jobs that a model asked to have full access");
                mcp_tool(
                    "tieline",
                    "run",
                    json!({"prompt": format!("made-{number}"), "sandboxMode": "danger-full-access"}),
                )
            }
            "long" => deltas(500),
            "slow" => {
                let gate = Gate::new();
                let reply = hold(&gate).and(say("At last."));
                tokio::spawn(async move {
                    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
                    gate.release();
                });
                reply
            }
            "cut" => deltas(5).cut(),
            "refusal" => http_error(500, "the model is out"),
            _ => say("Done."),
        }
    })
}
