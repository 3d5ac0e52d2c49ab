use std::{fs::File, io, os::unix::fs::OpenOptionsExt, path::PathBuf};

use anyhow::Context;
use serde_json::json;
use tieline_client::{Client, Hub};
use tieline_protocol::methods::{ExportFormat, ExportParams};

use crate::output;

/// Write a thread as Markdown, as JSONL or as its native session, or all threads as a bundle
#[derive(clap::Args)]
pub struct Args {
    /// Its id, a unique start or end of the id, its name, or the id of a session behind it
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "folder"])]
    pub(super) thread: Option<String>,
    /// Write every folder's threads as one JSONL bundle
    #[arg(long)]
    all: bool,
    /// Limit the bundle to the threads in or below this folder
    #[arg(long, value_name = "DIR")]
    folder: Option<String>,
    /// Default: Markdown for a FILE that ends in .md, and otherwise JSONL
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// With -o, print JSON: `{"path", "threads", "bytes"}`
    #[arg(long, requires = "output")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// To read. It comes back with exact roles and text
    #[value(alias = "md")]
    Markdown,
    /// Everything, with subagents
    Jsonl,
    /// The Claude Code or Codex session, byte for byte
    Native,
}

pub async fn run(args: Args, hub: &Hub, client: &Client) -> anyhow::Result<()> {
    let names_markdown =
        args.output.as_ref().and_then(|path| path.extension()).is_some_and(|kind| kind.eq_ignore_ascii_case("md"));
    let format = match args.format {
        Some(Format::Markdown) => ExportFormat::Markdown,
        None if names_markdown => ExportFormat::Markdown,
        Some(Format::Native) => ExportFormat::Native,
        Some(Format::Jsonl) | None => ExportFormat::Jsonl,
    };
    let exported =
        client.call(&ExportParams { thread: args.thread, format, folder: args.folder.map(PathBuf::from) }).await?;
    exported.warning.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    let mut content = hub.take_file(exported.path).await?;

    let Some(path) = args.output.filter(|path| path != "-") else {
        return Ok(io::copy(&mut content, &mut io::stdout().lock()).map(drop)?);
    };
    // A transcript can hold anything that a command printed.
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
    let bytes = file
        .and_then(|mut file| io::copy(&mut content, &mut file))
        .with_context(|| format!("cannot write {}", path.display()))?;
    match args.json {
        true => output::json(&json!({"path": path.to_string_lossy(), "threads": exported.threads, "bytes": bytes}))?,
        false => output::note(format_args!("Wrote {} ({bytes} bytes).", path.display())),
    }
    Ok(())
}
