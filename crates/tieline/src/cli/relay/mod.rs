//! `tieline peers`, `send` and `receipt`.

mod peers;
mod receipt;
mod send;

use std::process::ExitCode;

use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::methods::Transport;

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
        Command::Send(args) => send::run(args, hub).await,
        Command::Receipt(args) => receipt::run(args, hub).await,
    }
}
