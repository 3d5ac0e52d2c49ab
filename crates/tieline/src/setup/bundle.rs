//! The files of `plugin/`, which the binary carries, filled in for this machine.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use tieline_config::Environment;

use crate::executable;

/// The subagent, as Claude Code names it.
pub const WORKER: &str = "tieline:codex-worker";

/// Each text, by its path in the folder.
pub type Files = BTreeMap<String, String>;

macro_rules! text {
    ($path:literal) => {
        include_str!(concat!("../../../../plugin/", $path))
    };
}

macro_rules! files {
    ($($path:literal),*) => { [$(($path, text!($path))),*] };
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Mode {
    /// Codex makes all edits, and Claude plans and checks
    Full,
    /// The folder decides who edits
    Directory,
    /// Claude works, and turns to Codex when it is stuck
    Fallback,
}

impl Mode {
    pub fn section(self) -> String {
        let own = match self {
            Self::Full => text!("modes/full.md"),
            Self::Directory => text!("modes/directory.md"),
            Self::Fallback => text!("modes/fallback.md"),
        };
        format!("{own}\n{}", text!("modes/rules.md").trim_end())
    }
}

pub fn worker_reminder(environment: &Environment) -> Result<String> {
    Ok(text!("reminder.md").trim_end().replace("{{tieline}}", &executable::as_typed(environment)?))
}

pub fn plugin(environment: &Environment) -> Result<Files> {
    let prompts = files![
        ".claude-plugin/plugin.json",
        "agents/codex-worker.md",
        "commands/cancel.md",
        "commands/delegate.md",
        "commands/review.md",
        "commands/status.md",
        "skills/dispatch/SKILL.md"
    ];
    let workflows =
        files!["workflows/codex-implement-verify.js", "workflows/codex-research.js", "workflows/codex-review.js"];
    let mut files = Files::from([("hooks/hooks.json".to_owned(), format!("{:#}\n", hooks(environment)?))]);
    files.extend(workflows.map(|(path, source)| (path.to_owned(), workflow(source))));
    for (path, template) in prompts {
        files.insert(path.to_owned(), fill(template, "Codex", environment)?);
    }
    Ok(files)
}

pub fn codex_skill(environment: &Environment) -> Result<Files> {
    let skill = fill(text!("skills/dispatch/SKILL.md"), "Claude", environment)?;
    // Codex shows its model a skill's name alone.
    Ok(Files::from([("SKILL.md".to_owned(), skill.replacen("name: dispatch", "name: delegate-to-claude", 1))]))
}

/// `other` is the agent that the reader gives work to.
fn fill(template: &str, other: &str, environment: &Environment) -> Result<String> {
    let values = [
        ("{{reminder}}", text!("reminder.md").trim_end()),
        ("{{version}}", tieline_protocol::VERSION),
        ("{{Other}}", other),
        ("{{other}}", &other.to_lowercase()),
        ("{{tieline}}", &executable::as_typed(environment)?),
    ];
    Ok(values.iter().fold(template.to_owned(), |text, (name, value)| text.replace(name, value)))
}

/// A workflow is one script that can import nothing, and that returns its result from the top level.
fn workflow(source: &str) -> String {
    let library = text!("workflows/legs.js").replace("\nexport ", "\n");
    let lines = source.lines().map(|line| match line.strip_prefix("export default ") {
        _ if line.starts_with("import ") => library.trim_end(),
        declaration => declaration.unwrap_or(line),
    });
    format!("{}\n\nreturn await conduct(run, args);\n", Vec::from_iter(lines).join("\n"))
}

/// Both programs take a hook in this form.
pub fn hook_entry(tieline: &str, matcher: &str, hook: &str, seconds: u32) -> Value {
    // If tieline is deleted, its hooks do nothing and say nothing.
    let command = format!("test ! -x {tieline} || exec {tieline} hook {hook}");
    json!({"matcher": matcher, "hooks": [{"type": "command", "command": command, "timeout": seconds}]})
}

pub fn quoted_path(environment: &Environment) -> Result<String> {
    Ok(shlex::try_quote(&executable::path(environment)?)?.into_owned())
}

fn hooks(environment: &Environment) -> Result<Value> {
    let path = quoted_path(environment)?;
    let entry = |matcher, hook, seconds| hook_entry(&path, matcher, hook, seconds);
    let worker = &format!("^{WORKER}$");
    Ok(json!({"hooks": {
        "PreToolUse": [
            entry("Bash|StructuredOutput|SubagentHandback", "bright-line", 60),
            entry("Workflow", "workflow-args", 60),
        ],
        "PostToolUse": [entry("Agent", "stop-gate", 60)],
        "SubagentStart": [entry(worker, "start-context", 60)],
        "SubagentStop": [entry(worker, "stop-gate", 60)],
        "UserPromptSubmit": [entry("", "stop-gate", 30), entry("", "review-gate", 30)],
        "Stop": [entry("", "review-gate", 600)],
    }}))
}
