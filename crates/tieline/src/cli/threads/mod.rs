mod compact;
mod export;
mod handoff;
mod import;
mod list;
mod rewind;
mod search;
mod show;
mod sync;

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

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let (client, events) = super::connect_with_events(overrides).await?;
    match args.command {
        Command::List(args) => list::run(args, &client).await,
        Command::Rewind(args) => rewind::run(args, &client).await,
        Command::Show(args) => show::run(args, &client).await,
        Command::Search(args) => search::run(args, &client).await,
        Command::Sync(args) => sync::run(args, &client, events).await,
        Command::Import(args) => import::run(args, &client).await,
        Command::Export(args) => export::run(args, &client).await,
        Command::Handoff(args) => handoff::run(args, &client).await,
        Command::Compact(args) => compact::run(args, &client).await,
    }
}
