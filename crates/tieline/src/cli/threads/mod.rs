mod compact;
mod export;
mod handoff;
mod import;
mod list;
mod rewind;
mod search;
mod show;
mod sync;

use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::methods::Transport;

use super::hosts;

/// Read, search, import and export the history
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::Args),
    Show(show::Args),
    Rewind(rewind::Args),
    Search(search::Args),
    Sync(sync::Args),
    Import(import::Args),
    Export(export::Args),
    Handoff(handoff::Args),
    Compact(compact::Args),
}

pub async fn run(mut args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let hub = Hub::new(&Environment::current(), overrides, Transport::Socket)?;
    let hub = &match &mut args.command {
        Command::Show(show::Args { thread, .. })
        | Command::Rewind(rewind::Args { thread, .. })
        | Command::Handoff(handoff::Args { thread, .. })
        | Command::Compact(compact::Args { thread, .. })
        | Command::Export(export::Args { thread: Some(thread), .. }) => hosts::locate(&hub, thread)?,
        Command::List(list::Args { all: false, .. })
        | Command::Sync(sync::Args { all: false, .. })
        | Command::Import(_) => hub,
        _ => hub.anywhere(),
    };
    let (client, events) = hub.connect("tieline").await?;
    match args.command {
        Command::List(args) => list::run(args, &client).await,
        Command::Rewind(args) => rewind::run(args, &client).await,
        Command::Show(args) => show::run(args, &client).await,
        Command::Search(args) => search::run(args, &client).await,
        Command::Sync(args) => sync::run(args, &client, events).await,
        Command::Import(args) => import::run(args, hub, &client).await,
        Command::Export(args) => export::run(args, hub, &client).await,
        Command::Handoff(args) => handoff::run(args, hub, &client).await,
        Command::Compact(args) => compact::run(args, &client).await,
    }
}
