//! `tieline peers`, `send` and `receipt`.

pub mod expect;
mod peers;
mod receipt;
mod send;

use std::process::ExitCode;

use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::methods::Transport;

use super::hosts;

const NAME: &str = "tieline";

#[derive(clap::Subcommand)]
pub enum Command {
    Peers(peers::Args),
    Send(send::Args),
    Receipt(receipt::Args),
}

pub async fn run(command: Command, overrides: Vec<String>) -> anyhow::Result<ExitCode> {
    let hub = &Hub::new(&Environment::current(), overrides, Transport::Socket)?;
    match command {
        Command::Peers(args) => peers::run(args, hub).await.map(|()| ExitCode::SUCCESS),
        Command::Send(mut args) => {
            let hub = hosts::locate(hub, &mut args.to)?;
            send::run(args, &hub).await
        }
        Command::Receipt(mut args) => {
            let hub = hosts::locate(hub, &mut args.id)?;
            receipt::run(args, &hub).await
        }
    }
}

/// Whether a model's shell runs this command.
fn is_run_by_session() -> bool {
    let environment = Environment::current();
    tieline_hub::SESSION_VARIABLES.iter().any(|name| environment.get(name).is_some())
}
