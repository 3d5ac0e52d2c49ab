use std::io::{self, IsTerminal, Write};

use anyhow::ensure;
use tieline_client::{Client, Events};
use tieline_protocol::{
    methods::{ImportStatus, SyncParams, SyncProgress},
    parse_params,
};

use super::import::note_losses;
use crate::output;

const BAR_CELLS: usize = 30;

/// Import what is new in this folder's Claude Code and Codex sessions
#[derive(clap::Args)]
pub struct Args {
    /// Import every folder's sessions
    #[arg(long)]
    pub(super) all: bool,
    /// Print JSON: `{"threads": […], "unchanged": N, "failures": […]}`
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, client: &Client, events: Events) -> anyhow::Result<()> {
    let params = SyncParams { all: args.all, progress: io::stderr().is_terminal() };
    let response = tokio::select! {
        response = client.call(&params) => response,
        never = draw_progress(events) => never,
    };
    if params.progress {
        write!(io::stderr(), "\r\x1b[K").ok();
    }
    let response = response?;

    response.threads.iter().for_each(|thread| note_losses(&thread.thread_id, thread));
    response.failures.iter().for_each(|failure| output::note(format_args!("error: {}", failure.message)));
    let new = response.threads.iter().filter(|thread| thread.status == ImportStatus::Imported).count();
    let (updated, unchanged) = (response.threads.len() - new, response.unchanged);
    match (args.json, response.threads.is_empty(), unchanged) {
        (true, ..) => output::json(&response)?,
        (_, true, 0) if !args.all => {
            output::line("Nothing changed: this folder has no sessions. --all looks in every folder.")?
        }
        (_, true, _) => output::line(format_args!("Nothing changed ({unchanged} up to date)."))?,
        (_, false, _) => output::line(format_args!("{new} imported, {updated} updated, {unchanged} up to date."))?,
    }
    ensure!(response.failures.is_empty(), "{} of the sessions could not be read", response.failures.len());
    Ok(())
}

async fn draw_progress<Never>(mut events: Events) -> Never {
    while let Some(event) = events.next().await {
        if let (SyncProgress::METHOD, Ok(SyncProgress { done, total })) = (&*event.method, parse_params(&event.params))
        {
            let bar = "#".repeat(BAR_CELLS * done / total.max(1));
            write!(io::stderr(), "\r[{bar:<BAR_CELLS$}] {done}/{total} sessions").ok();
        }
    }
    std::future::pending().await
}
