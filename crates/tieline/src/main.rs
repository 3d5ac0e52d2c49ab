//! The `tieline` command: one module per front. A front adapts one kind of client to the hub, and holds no rules.

mod acp;
mod app_server;
mod cli;
mod doctor;
mod executable;
mod hooks;
mod link;
mod mcp;
mod output;
mod overrides;
mod setup;
mod tui;
mod ui;
mod worker;

use std::{io, ops::ControlFlow, process::ExitCode};

use clap::{Parser, Subcommand, ValueEnum};
use tieline_client::Hub;
use tieline_config::Host;

use crate::overrides::Overrides;

/// Claude Code, Codex and Responses endpoints as one set of threads, in any client.
#[derive(Parser)]
#[command(name = "tieline", version, max_term_width = 100)]
#[command(after_help = "To begin: `tieline doctor` checks what is installed, and `tieline ui` opens this folder.")]
struct Cli {
    #[command(flatten)]
    overrides: Overrides,
    /// Work on another machine, through `ssh`. The folder defaults to the counterpart of this one
    #[arg(long, global = true, value_name = "HOST[:FOLDER]", display_order = 900)]
    host: Option<Host>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Ui(ui::Args),
    Tui(tui::Args),
    AppServer(Box<app_server::Args>),
    Acp(acp::Args),
    #[command(flatten)]
    Jobs(cli::jobs::Command),
    #[command(flatten)]
    Relay(cli::relay::Command),
    Threads(cli::threads::Args),
    Usage(cli::usage::Args),
    Clean(cli::clean::Args),
    Trust(cli::trust::Args),
    Setup(setup::Args),
    Doctor(doctor::Args),
    Mcp(mcp::Args),
    Worker(worker::Args),
    Hook(hooks::Args),
    Hub(cli::hub::Args),
}

fn main() -> ExitCode {
    // One keeper runs per agent, so it builds no parser and no runtime.
    if std::env::args_os().nth(1).is_some_and(|first| first == "keeper") {
        return tieline_agents::keep(std::env::args_os().skip(2).collect());
    }
    // A hook runs before each of the user's commands, so it does without them too.
    if let [first, name] = &Vec::from_iter(std::env::args_os().skip(1))[..]
        && first == "hook"
        && let Ok(hook) = hooks::Hook::from_str(&name.to_string_lossy(), false)
    {
        return hooks::run(hook);
    }
    let Cli { overrides, host, command } = match link::arguments().map(|args| link::follow(&args)) {
        None => Cli::parse(),
        Some(Ok(ControlFlow::Continue(args))) => Cli::parse_from(args),
        Some(Ok(ControlFlow::Break(ending))) => return ending,
        Some(Err(error)) => {
            output::report(&error);
            return ExitCode::from(127);
        }
    };
    host.into_iter().for_each(Hub::choose_host);
    let overrides = overrides.into_pairs();
    let done = |()| ExitCode::SUCCESS;
    let outcome = match command {
        Command::Trust(_)
        | Command::Setup(_)
        | Command::Doctor(_)
        | Command::Worker(_)
        | Command::Hook(_)
        | Command::Hub(_)
            if let Some(host) = Hub::chosen_host() =>
        {
            Err(usage_error(format!("this command works only on its own machine; run it as `ssh {host} tieline …`")))
        }
        Command::Ui(args) => block_on(ui::run(args, overrides)).map(done),
        Command::Tui(args) => tui::run(args, overrides),
        Command::AppServer(args) => app_server::run(*args, overrides).map(done),
        Command::Acp(args) => block_on(acp::run(args, overrides)).map(done),
        Command::Jobs(command) => block_on(cli::jobs::run(command, overrides)),
        Command::Relay(command) => block_on(cli::relay::run(command, overrides)),
        Command::Threads(args) => block_on(cli::threads::run(args, overrides)).map(done),
        Command::Usage(args) => block_on(cli::usage::run(args, overrides)).map(done),
        Command::Clean(args) => block_on(cli::clean::run(args, overrides)).map(done),
        Command::Trust(args) => cli::trust::run(args).map(done),
        Command::Mcp(args) => block_on(mcp::run(args, overrides)).map(done),
        Command::Setup(args) => setup::run(args),
        Command::Doctor(args) => block_on(doctor::run(args)),
        Command::Worker(args) => block_on(worker::run(args, overrides)),
        Command::Hook(args) => Ok(hooks::run(args.hook)),
        Command::Hub(args) => cli::hub::run(args, overrides).map(done),
    };
    outcome.unwrap_or_else(|error| {
        // Whoever reads our output, such as `head`, has all that it wants.
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::report(&error);
        if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
    })
}

/// Runs a front on this thread alone.
fn block_on<T>(front: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(front);
    // A read of stdin cannot be cancelled, and would hold up an ordinary shutdown.
    runtime.shutdown_background();
    outcome
}

/// A mistake on the command line that the parser cannot see. It exits with status 2, like those that it can.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

fn usage_error(message: impl ToString) -> anyhow::Error {
    Usage(message.to_string()).into()
}
