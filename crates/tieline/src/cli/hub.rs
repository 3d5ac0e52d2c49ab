use anyhow::anyhow;
use serde::Serialize;
use tieline_client::Hub;
use tieline_config::{Environment, Home};
use tieline_protocol::methods::HubStatus;

use crate::output;

/// See or stop the process that runs the threads
///
/// The hub starts when it is needed and stops when it has been idle for a while, so neither is ever required.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say whether a hub is running, and what it is doing
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop the hub, which interrupts its turns, and wait until it is gone
    Stop {
        /// Print JSON, with what the hub was doing
        #[arg(long)]
        json: bool,
    },
    /// Be the hub. A front runs this, with the listener as stdin and the lock as stdout
    #[command(hide = true)]
    Serve,
    /// Be the far end of `--host`, on stdin and stdout
    #[command(hide = true)]
    Attach,
    /// Keep a hub running until the calling session has the results of its jobs
    #[command(hide = true)]
    Expect,
}

#[derive(Default, Serialize)]
struct Report {
    running: bool,
    pid: Option<u32>,
    version: Option<String>,
    clients: usize,
    threads: usize,
    turns: usize,
}

impl From<HubStatus> for Report {
    fn from(HubStatus { version, pid, clients, threads, turns, .. }: HubStatus) -> Self {
        Self { running: true, pid: Some(pid), version: Some(version), clients, threads, turns }
    }
}

pub fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let environment = Environment::current();
    let hub = Hub::for_upkeep(&environment);
    let (status, running, json) = match args.command {
        Command::Status { json } => (hub.status()?, true, json),
        Command::Stop { json } => (hub.stop()?, false, json),
        Command::Attach => return Ok(tieline_client::attach(&environment)?),
        Command::Expect => return crate::block_on(super::relay::expect::run(overrides)),
        Command::Serve => return serve(hub.home().clone(), &environment),
    };
    Ok(match status {
        None if json => output::json(&Report::default()),
        Some(status) if json => output::json(&Report { running, ..status.into() }),
        None => output::line("No hub is running."),
        Some(HubStatus { version, pid, clients, threads, turns, .. }) => output::line(format_args!(
            "The hub {} (tieline {version}, process {pid}).\nClients: {clients}\nLoaded threads: {threads}\n{}: {turns}",
            if running { "is running" } else { "has stopped" },
            if running { "Running turns" } else { "Interrupted turns" },
        )),
    }?)
}

fn serve(home: Home, environment: &Environment) -> anyhow::Result<()> {
    let inherited = tieline_client::inherit(&home);
    let listener =
        inherited.map_err(|cause| anyhow!("cannot be the hub: {cause}; other commands start one as needed"))?;
    super::log::start(home.clone(), environment.get("TIELINE_LOG"));
    tieline_hub::serve(home, listener).map_err(anyhow::Error::msg)
}
