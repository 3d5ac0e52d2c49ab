//! Runs the real Codex terminal UI on a private socket that leads to the hub.

mod arguments;
mod trust;
mod visits;

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
    sync::Arc,
};

use anyhow::{Context, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::value::RawValue;
use tieline_client::{Hub, SocketPath};
use tieline_config::{Environment, Program};
use tieline_protocol::methods::Transport;
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
};

use self::{arguments::CodexArguments, visits::Visits};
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

pub fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<ExitCode> {
    let environment = Environment::current();
    let codex =
        environment.program(Program::Codex).map_err(|cause| anyhow!("the terminal UI is Codex's, and {cause}"))?;
    let mut arguments = CodexArguments::read(args.arguments)?;
    arguments.overrides.splice(..0, overrides);
    let here = Hub::chosen_host().is_none().then(|| arguments.local_folder()).transpose()?;
    if let Some(folder) = &here {
        arguments.add_folders(&environment, folder)?;
    }
    let hub =
        Hub::new(&environment, arguments.overrides.clone(), Transport::Socket)?.there_in(&arguments.chosen_folder);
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
    let visits = Arc::new(Visits::default());
    let noted = visits.clone();
    let observer = Arc::new(move |method: &str, params: &RawValue| noted.note(method, params));
    let (status, last) = block_on(async {
        let socket = PrivateSocket::claim(path.as_ref())?.context("another server has this process's socket")?;
        let service = Service { hub: hub.clone(), auth: None, observer: Some(observer) };
        let ended = socket.serve_until(attend(command), service).await;
        let status = ended.with_context(|| format!("cannot run {}", codex.display()))?;
        anyhow::Ok((status, visits.last_chat(&hub).await))
    })?;
    if let Some(thread) = last {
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
