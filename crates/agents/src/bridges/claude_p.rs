//! `claude-p`, which runs the interactive `claude` on a terminal: one process for each turn.
//!
//! Some of its builds answer `--resume` with the previous answer, so each turn carries the thread's history instead.

use std::io::Write;

use serde::Deserialize;
use tieline_protocol::{MAX_MESSAGE_BYTES, Settings, one_line};
use tokio::io::AsyncReadExt;

use super::{
    Bridge,
    session::{Answer, Message},
};
use crate::{
    Child, Open,
    child::last_lines,
    claude::{OUTER_SESSION, Usage},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    result: Option<String>,
    is_error: Option<bool>,
    subtype: Option<String>,
    usage: Option<Usage>,
}

/// Dropping it ends the process and all that it started.
pub async fn ask(bridge: &Bridge, open: &Open, settings: &Settings, message: &Message) -> Result<Answer, String> {
    let (context, chosen) = (&open.context, &bridge.settings);
    if !open.trusted {
        return Err("would run this folder's own hooks and MCP servers; `tieline trust` allows that".to_owned());
    }
    let name = context.environment.expand_home(chosen.executable.as_deref().unwrap_or("claude-p".as_ref()));
    let program = context.environment.executables(&name.to_string_lossy()).next();
    let program = program.ok_or_else(|| format!("cannot find `{}`; set its `executable`", name.display()))?;
    let (home, text) = (context.home.clone(), message.text(true));
    let written = tokio::task::spawn_blocking(move || {
        let mut file = tempfile::NamedTempFile::new_in(home.path())?;
        file.write_all(text.as_bytes()).map(|()| file)
    });
    let input = written.await.unwrap_or_else(|cause| Err(cause.into()));
    let input = input.map_err(|cause| format!("cannot be given the prompt: {cause}"))?;

    let (cwd, file) = (settings.cwd.to_string_lossy(), input.path().to_string_lossy());
    let seconds = chosen.timeout.as_secs().max(1).to_string();
    let mut args = Vec::from_iter(chosen.args.iter().map(String::as_str));
    args.extend(["--output-format", "json", "--cwd", &cwd, "--input-file", &file]);
    args.extend(settings.model.split_once('/').into_iter().flat_map(|(_, model)| ["--model", model]));
    args.extend(["--dangerously-skip-permissions", "--timeout", &seconds]);
    let mut variables = context.environment.variables().clone();
    variables.retain(|name, _| !OUTER_SESSION.contains(&name.as_str()));
    let (mut child, pipes) = Child::spawn(context, &program, &args, &variables, &settings.cwd)
        .map_err(|cause| format!("cannot be started: {cause}"))?;
    drop(pipes.stdin);

    let mut printed = Vec::new();
    let read = async { pipes.stdout.take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut printed).await };
    let (_, last_words, status) = tokio::join!(read, last_lines(pipes.stderr), child.wait());
    let status = status.map_err(|cause| cause.to_string())?;
    let report: Report = serde_json::from_slice(&printed).unwrap_or_default();
    let has_failed = report.is_error == Some(true) || report.subtype.is_some_and(|kind| kind.starts_with("error"));
    match report.result {
        Some(text) if status.success() && !has_failed => Ok(Answer { text, tokens: report.usage.map(Usage::tokens) }),
        Some(text) if !text.trim().is_empty() => Err(format!("failed: {}", one_line(&text, 500))),
        _ => Err(format!("gave no answer ({status}){last_words}")),
    }
}
