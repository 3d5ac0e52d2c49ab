mod list;
mod rewind;
mod show;

/// Read the history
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
}

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let client = super::connect(overrides).await?;
    match args.command {
        Command::List(args) => list::run(args, &client).await,
        Command::Rewind(args) => rewind::run(args, &client).await,
        Command::Show(args) => show::run(args, &client).await,
    }
}
