//! Claude Code's hooks as the answer to `hooks/list`.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

/// The events that Codex has too.
const SHARED_EVENTS: [&str; 11] = [
    "preToolUse",
    "permissionRequest",
    "postToolUse",
    "preCompact",
    "postCompact",
    "sessionStart",
    "sessionEnd",
    "userPromptSubmit",
    "subagentStart",
    "subagentStop",
    "stop",
];
const USUAL_TIMEOUT_SECONDS: f64 = 600.0;

/// The answer to `get_hooks_listing`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Hooks {
    hooks: Vec<Hook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hook {
    event: String,
    matcher: String,
    source: String,
    command_text: String,
    timeout: Option<f64>,
    disabled: bool,
}

impl Hooks {
    /// Each is listed as managed, because a client would save a change to it in Codex's settings.
    pub fn into_response(self, cwd: &Path, claude_home: &Path) -> Value {
        let (mut hooks, mut warnings) = (Vec::new(), Vec::new());
        for (index, hook) in self.hooks.into_iter().enumerate() {
            let Some(event) = SHARED_EVENTS.iter().find(|event| event.eq_ignore_ascii_case(&hook.event)) else {
                warnings.push(format!("Claude Code also has a hook for {}: {}", hook.event, hook.command_text));
                continue;
            };
            let (source, file) = match &*hook.source {
                "userSettings" => ("user", claude_home.join("settings.json")),
                "projectSettings" => ("project", cwd.join(".claude/settings.json")),
                "localSettings" => ("project", cwd.join(".claude/settings.local.json")),
                "pluginHook" => ("plugin", claude_home.join("plugins")),
                _ => ("unknown", claude_home.to_owned()),
            };
            hooks.push(json!({
                "key": format!("claude-code:{index}"), "displayOrder": index, "eventName": event,
                "matcher": Some(hook.matcher).filter(|matcher| !matcher.is_empty()),
                "handlerType": "command", "command": hook.command_text,
                "timeoutSec": hook.timeout.unwrap_or(USUAL_TIMEOUT_SECONDS) as u64,
                "source": source, "sourcePath": file,
                "enabled": !hook.disabled, "isManaged": true, "trustStatus": "managed", "currentHash": "",
            }));
        }
        json!({"data": [{"cwd": cwd, "hooks": hooks, "warnings": warnings, "errors": []}]})
    }
}
