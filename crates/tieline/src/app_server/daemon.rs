//! The listener on Codex's control socket, which clients start, ask about and reach through `proxy`.

use std::{
    fs::{self, File},
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tieline_config::{Environment, LINK_DEPTH, Program};
use tieline_protocol::{CODEX_VERSION, Fields};
use tokio::{
    io::{self, AsyncWriteExt},
    net::UnixStream,
    time::{sleep, timeout},
};
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, http::Uri};

use super::websocket::IDENTITY_HEADER;
use crate::{link::real_codex, output};

const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Action {
    /// Print the running daemon's version as JSON, and fail if there is none
    Version,
    /// Start it, unless it is running
    Start,
    /// Stop it. Running turns go on
    Stop,
    /// Stop it and start it
    Restart,
}

/// Who listens on a socket.
#[derive(PartialEq)]
pub enum Holder {
    Nobody,
    Tieline(Option<i32>),
    /// Most likely Codex's own daemon.
    Other,
}

pub fn control_socket(environment: &Environment) -> PathBuf {
    environment.codex_home().join("app-server-control/app-server-control.sock")
}

/// Asks in the handshake, so that no hub starts and no stored state is opened.
pub async fn holder(path: &Path) -> Holder {
    let Ok(socket) = UnixStream::connect(path).await else { return Holder::Nobody };
    let process = socket.peer_cred().ok().and_then(|peer| peer.pid());
    let request = ClientRequestBuilder::new(Uri::from_static("ws://localhost/")).with_header(IDENTITY_HEADER, "?");
    match timeout(PATIENCE, tokio_tungstenite::client_async(request, socket)).await {
        Ok(Err(tungstenite::Error::Http(answer))) if answer.headers().contains_key(IDENTITY_HEADER) => {
            Holder::Tieline(process)
        }
        // It was on its way out.
        Ok(Err(_)) if UnixStream::connect(path).await.is_err() => Holder::Nobody,
        _ => Holder::Other,
    }
}

pub fn held_by_other(path: &Path) -> anyhow::Error {
    // By name, `codex` may be our link.
    let codex = Environment::current().program(Program::Codex).unwrap_or_else(|_| "codex".into());
    anyhow!(
        "another server, such as Codex's own daemon, holds {}, and its clients get no Claude threads; \
         stop it with `{} app-server daemon stop`, or quit what started it",
        path.display(),
        codex.display()
    )
}

pub async fn run(action: Action, environment: &Environment, overrides: &[String]) -> Result<()> {
    let path = &control_socket(environment);
    let status = match (action, holder(path).await) {
        (_, Holder::Other) => return Err(held_by_other(path)),
        (Action::Version, Holder::Nobody) => {
            bail!("nothing listens on {}; `tieline app-server daemon start` starts it", path.display())
        }
        (Action::Version, _) => "running",
        (Action::Start, Holder::Tieline(_)) => "alreadyRunning",
        (Action::Stop, Holder::Nobody) => "notRunning",
        (Action::Stop, Holder::Tieline(process)) => stop(process, path).await.map(|()| "stopped")?,
        (Action::Start | Action::Restart, Holder::Nobody) => start(path, overrides).await.map(|()| "started")?,
        (Action::Restart, Holder::Tieline(process)) => {
            stop(process, path).await?;
            start(path, overrides).await.map(|()| "restarted")?
        }
    };
    Ok(output::line(json!({"status": status, "socketPath": path, "appServerVersion": CODEX_VERSION}))?)
}

async fn start(path: &Path, overrides: &[String]) -> Result<()> {
    let log_path = path.with_file_name("app-server.log");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let log = File::options().create(true).write(true).truncate(true).mode(0o600).open(&log_path)?;
    // The Codex App stops a daemon by this command line.
    let mut command = tokio::process::Command::new(std::env::current_exe()?.canonicalize()?);
    command.arg("codex").args(overrides.iter().flat_map(|pair| ["-c", pair])).args([
        "app-server",
        "--listen",
        "unix://",
    ]);
    command.env_remove(LINK_DEPTH).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
    let mut daemon = command.spawn()?;
    loop {
        // One that loses a race to start ends at once, and leaves the winner listening.
        let has_ended = daemon.try_wait()?.is_some();
        if matches!(holder(path).await, Holder::Tieline(_)) {
            return Ok(());
        }
        ensure!(!has_ended, "the daemon did not start; see {}", log_path.display());
        sleep(PAUSE).await;
    }
}

async fn stop(process: Option<i32>, path: &Path) -> Result<()> {
    let process = process
        .and_then(Pid::from_raw)
        .context("the daemon's process cannot be seen from here; stop it where it runs")?;
    kill_process(process, Signal::TERM)?;
    let gone = async {
        while UnixStream::connect(path).await.is_ok() {
            sleep(PAUSE).await;
        }
    };
    timeout(PATIENCE, gone)
        .await
        .map_err(|_| anyhow!("the daemon is still listening; end process {}", process.as_raw_pid()))
}

/// Copies bytes both ways. A client starts it together with the daemon, so it waits for that.
pub async fn proxy(path: &Path) -> Result<()> {
    let connect = async {
        loop {
            match UnixStream::connect(path).await {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                    sleep(PAUSE).await
                }
                connected => return connected,
            }
        }
    };
    let connected = timeout(PATIENCE, connect).await.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into()));
    let remedy = "start a daemon with `tieline app-server daemon start`";
    let mut socket = connected.map_err(|cause| anyhow!("cannot connect to {}: {cause}; {remedy}", path.display()))?;
    let (mut from_server, mut to_server) = socket.split();
    let inward = async {
        // The other direction ends this, once the server has had its say.
        io::copy(&mut io::stdin(), &mut to_server).await.ok();
        to_server.shutdown().await.ok();
        std::future::pending().await
    };
    let mut stdout = io::stdout();
    tokio::select! {
        copied = io::copy(&mut from_server, &mut stdout) => Ok(copied.map(drop)?),
        never = inward => never,
    }
}

/// Answers `--print-startup-config`. An organisation's requirements are Codex's to report, if it is installed.
pub fn print_startup_config(environment: &Environment, args: Vec<String>) -> Result<()> {
    let mut answer = Fields::default().with("configRequirements", json!({"requirements": null}));
    if environment.program(Program::Codex).is_ok() {
        let mut codex = real_codex(environment)?;
        let ran = codex.args(["app-server", "--print-startup-config"]).args(args).stderr(Stdio::inherit()).output()?;
        let printed = serde_json::from_slice(&ran.stdout).ok().filter(|_| ran.status.success());
        answer = printed.context("Codex did not give its start-up settings; update it")?;
    }
    Ok(output::line(json!(answer.with("appServerVersion", CODEX_VERSION)))?)
}
