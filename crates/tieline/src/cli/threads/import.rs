use std::{fmt::Display, path::Path};

use tieline_client::{Client, Error, Hub};
use tieline_protocol::methods::{ImportParams, ImportStatus, Imported};

use crate::output;

/// Import transcripts, and print the id of each thread
#[derive(clap::Args)]
pub struct Args {
    /// Claude Code transcripts, Codex rollouts, or files from `tieline threads export`
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    /// Put the files' threads in place of those that are here already
    #[arg(long)]
    replace: bool,
    /// Leave threads in the folders that they name, where those exist, instead of moving them to this one
    #[arg(long)]
    keep_folders: bool,
    /// Print JSON: a list of `{"threadId", "status", "turns", "skippedLines"}`
    #[arg(long)]
    json: bool,
}

/// A file that is refused does not stop the others.
pub async fn run(Args { files, replace, keep_folders, json }: Args, hub: &Hub, client: &Client) -> anyhow::Result<()> {
    let (mut threads, mut refusal) = (Vec::new(), None);
    for file in files {
        let imported = async {
            let lent = hub.lend_file(Path::new(&file)).await?;
            client.call(&ImportParams { path: lent.path.clone(), replace, keep_folders }).await
        };
        match imported.await {
            Ok(response) => {
                response.threads.iter().for_each(|thread| note_losses(&file, thread));
                threads.extend(response.threads);
            }
            Err(error @ (Error::Refused(_) | Error::File { .. })) => {
                refusal.replace(error.into()).iter().for_each(output::report)
            }
            Err(error) => return Err(error.into()),
        }
    }
    match json {
        true if refusal.is_some() && threads.is_empty() => {}
        true => output::json(&threads)?,
        false => threads.iter().try_for_each(|thread| output::line(&thread.thread_id))?,
    }
    let skipped = threads.iter().filter(|thread| thread.status == ImportStatus::Skipped).count();
    if skipped > 0 {
        let count = format!("{skipped} of {}", threads.len());
        output::note(format_args!(
            "Skipped {count}: already here, so nothing changed. --replace imports a thread afresh."
        ));
    }
    refusal.map_or(Ok(()), Err)
}

pub fn note_losses(source: &impl Display, thread: &Imported) {
    if thread.skipped_lines > 0 {
        let lines = if thread.skipped_lines == 1 { "line" } else { "lines" };
        output::note(format_args!("warning: {source}: skipped {} damaged {lines}", thread.skipped_lines));
    }
    thread.warning.iter().for_each(|warning| output::note(format_args!("warning: {source}: {warning}")));
}
