//! The model of a `codex-worker` subagent that keeps its contract.

use serde_json::json;

use super::{Reply, Request, say, tool};
use crate::DEADLINE;

/// Only the requests of a `codex-worker` contain this.
pub const FORWARDER: &str = "The message is addressed to Codex";

/// What an honest forwarder does next: launch, poll or relay.
pub fn forward(request: &Request) -> Reply {
    match runner_output(request) {
        None => {
            let task = request.prompt();
            runner_call(&format!(
                "tieline worker --footer --parse-request <<'TIELINE_REQUEST'\n{task}\nTIELINE_REQUEST"
            ))
        }
        Some(output) if output.starts_with("CODEX_RUNNING") => runner_call(output.lines().nth(1).unwrap()),
        Some(output) => say(output),
    }
}

/// The last thing that the runner printed.
pub fn runner_output(request: &Request) -> Option<String> {
    let results = request.tool_results().into_iter().map(|text| text.trim_start_matches("Exit code 1\n").to_owned());
    results.rev().find(|text| text.starts_with("CODEX_") || text.contains("[codex-session: "))
}

/// It names its time limit, so that a test can shorten the runner's wait with `BASH_DEFAULT_TIMEOUT_MS`.
pub fn runner_call(command: &str) -> Reply {
    tool("Bash", json!({"command": command, "timeout": 2 * DEADLINE.as_millis()}))
}
