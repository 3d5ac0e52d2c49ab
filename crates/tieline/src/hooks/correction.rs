//! Claude Code shows the orchestrator nothing of what a stop hook says. So the stop gate leaves a correction for a
//! message that it could not hold back, and that is given where the message arrives.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Decision, Event, memo};

/// The events at which a subagent's message reaches the orchestrator: in the foreground, and from the background.
pub const EVENTS: [&str; 2] = ["PostToolUse", "UserPromptSubmit"];

fn file(agent: &str) -> PathBuf {
    memo::path(&format!("correction {agent}"))
}

pub fn decide(event: &Event) -> Option<Decision> {
    if let Some(agent) = event.tool_response.get("agentId").and_then(Value::as_str) {
        // One that has only been started has no message yet.
        let correction = event.tool_response.get("content").and_then(|_| memo::take(&file(agent)));
        return correction.map(|text| {
            let mut output = event.tool_response.clone();
            output["content"] = json!([{"type": "text", "text": text}]);
            Decision::Replace(output)
        });
    }
    let notified = event.prompt.split("<task-id>").skip(1).filter_map(|rest| rest.split_once("</task-id>"));
    let corrections = Vec::from_iter(notified.filter_map(|(agent, _)| memo::take(&file(agent))));
    (!corrections.is_empty()).then(|| Decision::Tell(corrections.join("\n")))
}

/// With no `text`, the agent's latest message is sound.
pub fn leave(agent: &str, text: Option<&str>) -> Result<()> {
    memo::take(&file(agent));
    text.map_or(Ok(()), |text| memo::write(&file(agent), text))
}
