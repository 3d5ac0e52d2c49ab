//! Runs the real Codex terminal UI on a private socket that leads to the hub.

mod arguments;
mod trust;

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
    sync::Arc,
};

use anyhow::{Context, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tieline_client::{Hub, SocketPath};
use tieline_config::{Environment, Program};
use tieline_protocol::{ThreadId, methods::Transport, parse_params};
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use self::arguments::CodexArguments;
use crate::{
    app_server::{listener::PrivateSocket, websocket::Service},
    block_on, output,
};

/// Open the Codex terminal UI, with every agent's models in its menu
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tieline tui -m sonnet \"fix the failing test\"
  tieline tui -C ~/work/app
  tieline tui resume --last")]
pub struct Args {
    /// Passed on to `codex`: its options, a prompt, or `resume` or `fork` with theirs
    #[arg(value_name = "CODEX_ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub fn run(args: Args, mut overrides: Vec<String>) -> anyhow::Result<ExitCode> {
    let environment = Environment::current();
    let codex =
        environment.program(Program::Codex).map_err(|cause| anyhow!("the terminal UI is Codex's, and {cause}"))?;
    let arguments = CodexArguments::read(args.arguments)?;
    overrides.extend(arguments.overrides.iter().cloned());
    let hub = Hub::new(&environment, overrides, Transport::Socket)?.there_in(&arguments.chosen_folder);
    let here = hub.host().is_none().then(|| arguments.local_folder()).transpose()?;
    // Bad settings are reported before the UI takes the screen.
    let running = hub.link()?;
    hub.home().create()?;

    let path = SocketPath::new(hub.home().path(), &format!("tui-{}.sock", std::process::id()))?;
    let mut command = Command::new(&codex);
    if let Some(folder) = &here {
        trust::offer(hub.home(), &environment, folder)?;
        command.args(trust::override_for(hub.home(), &environment, folder)?.iter().flat_map(|pair| ["-c", pair]));
    }
    let passed_on = arguments.for_folder(here.as_ref().unwrap_or(&running.folder));
    let host = hub.host().map(|host| format!(" --host {host}:{}", running.folder.display())).unwrap_or_default();
    command.arg("--remote").arg(format!("unix://{}", path.as_ref().display())).args(passed_on);
    let (shown, last_shown) = watch::channel(None);
    let observer = Arc::new(move |method: &str, params: &RawValue| {
        if let Some(thread) = thread_in_use(method, params) {
            shown.send_replace(Some(thread));
        }
    });
    let status = block_on(async {
        let socket = PrivateSocket::claim(path.as_ref())?.context("another server has this process's socket")?;
        let ended = socket.serve_until(attend(command), Service { hub, auth: None, observer: Some(observer) }).await;
        ended.with_context(|| format!("cannot run {}", codex.display()))
    })?;
    if let Some(thread) = &*last_shown.borrow() {
        // The UI's own line names the socket, which is gone now.
        output::note(format_args!("To continue this thread, run: tieline{host} tui resume {thread}"));
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Runs the UI to its end, and leaves it to the UI what a signal means.
async fn attend(mut command: Command) -> io::Result<ExitStatus> {
    // The terminal sends these to the UI as well. Catching them, unlike ignoring them, is not inherited.
    let _caught = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let mut child = command.spawn()?;
    loop {
        let received = tokio::select! {
            status = child.wait() => return status,
            _ = terminate.recv() => Signal::TERM,
            _ = hangup.recv() => Signal::HUP,
        };
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, received).ok();
        }
    }
}

/// The thread that a request shows the person to be working in. The UI's hidden turn for a title has a schema.
fn thread_in_use(method: &str, params: &RawValue) -> Option<ThreadId> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        thread_id: ThreadId,
        output_schema: Option<IgnoredAny>,
    }
    let uses = matches!(method, "turn/start" | "thread/resume" | "thread/shellCommand");
    let params: Params = uses.then(|| parse_params(params))?.ok()?;
    params.output_schema.is_none().then_some(params.thread_id)
}
