//! Stands in for `codex app-server`, by moving messages between a client and the hub.

pub mod auth;
pub mod daemon;
mod frames;
pub mod listener;
mod pending;
mod stdio;
pub mod websocket;

use std::{net::SocketAddr, path::PathBuf, str::FromStr};

use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::methods::Transport;

use crate::{block_on, overrides::Overrides, usage_error};

/// Serve the Codex app-server protocol, for any Codex client
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// `stdio://`, `unix://[PATH]` or `ws://IP:PORT`. The last two carry WebSocket
    #[arg(long, value_name = "URL", default_value = "stdio://")]
    listen: Listen,
    /// The same as `--listen stdio://`
    #[arg(long, conflicts_with = "listen")]
    stdio: bool,
    /// Take the first line of stdin as endpoints' tokens: a JSON object whose keys are `NAME BASE_URL`
    #[arg(long, conflicts_with = "listen")]
    tokens_on_stdin: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    auth: auth::Args,
    #[command(flatten)]
    startup: Startup,
    #[command(flatten)]
    _without_effect: WithoutEffect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Look after the listener on Codex's control socket
    Daemon {
        #[command(subcommand)]
        action: daemon::Action,
    },
    /// Join stdin and stdout to that listener, as the Codex App does over SSH
    Proxy {
        /// Another socket
        #[arg(long, value_name = "PATH")]
        sock: Option<PathBuf>,
    },
}

/// The Codex App's probe.
#[derive(clap::Args)]
struct Startup {
    #[arg(long, hide = true)]
    print_startup_config: bool,
    #[arg(long, hide = true, requires = "print_startup_config")]
    startup_sign_out: bool,
    #[arg(long, hide = true)]
    startup_client_info: Option<String>,
}

impl Startup {
    fn into_args(self, overrides: Vec<String>) -> Vec<String> {
        let client = self.startup_client_info.map(|info| format!("--startup-client-info={info}"));
        let flags = client.into_iter().chain(self.startup_sign_out.then(|| "--startup-sign-out".to_owned()));
        flags.chain(overrides.into_iter().map(|pair| format!("--config={pair}"))).collect()
    }
}

/// Flags that Codex's clients pass. tieline has no analytics, and is always strict about its own settings.
#[derive(clap::Args)]
struct WithoutEffect {
    #[arg(long, hide = true)]
    analytics_default_enabled: bool,
    #[arg(long, hide = true)]
    strict_config: bool,
}

#[derive(Clone)]
enum Listen {
    Stdio,
    /// Without a path it is the socket on which Codex's clients look for a daemon.
    Unix(Option<PathBuf>),
    Tcp(SocketAddr),
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        match url.split_once("://") {
            Some(("stdio", "")) => Ok(Self::Stdio),
            Some(("unix", path)) => Ok(Self::Unix((!path.is_empty()).then(|| path.into()))),
            Some(("ws", address)) => (address.trim_end_matches('/').parse().map(Self::Tcp))
                .map_err(|_| "give an IP address and a port, as in ws://127.0.0.1:4500"),
            _ => Err("use stdio://, unix://, unix://PATH or ws://IP:PORT"),
        }
    }
}

pub fn run(args: Args, mut overrides: Vec<String>) -> anyhow::Result<()> {
    overrides.extend(args.overrides.into_pairs());
    let environment = match args.tokens_on_stdin {
        true => Environment::current().lending(stdio::first_line()?),
        false => Environment::current(),
    };
    let usual = || daemon::control_socket(&environment);
    match args.command {
        Some(Command::Daemon { action }) => return block_on(daemon::run(action, &environment, &overrides)),
        Some(Command::Proxy { sock }) => return block_on(daemon::proxy(&sock.unwrap_or_else(usual))),
        None if args.startup.print_startup_config => {
            return daemon::print_startup_config(&environment, args.startup.into_args(overrides));
        }
        None => {}
    }
    let hub = |transport| Hub::new(&environment, overrides, transport);
    match args.listen {
        Listen::Tcp(address) => {
            let chosen = args.auth.load()?;
            block_on(listener::serve_tcp(hub(Transport::Socket)?, address, chosen))
        }
        _ if args.auth.is_given() => Err(usage_error("--ws-auth needs --listen ws://IP:PORT")),
        Listen::Unix(path) => block_on(listener::serve_unix(hub(Transport::Socket)?, &path.unwrap_or_else(usual))),
        Listen::Stdio => stdio::serve(&hub(Transport::Stdio)?),
    }
}
