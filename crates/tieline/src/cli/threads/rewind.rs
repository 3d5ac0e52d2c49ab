use anyhow::{bail, ensure};
use tieline_client::Client;
use tieline_protocol::methods::{Change, RewindParams, RewindResponse, RewindUndoParams, ThreadFindParams, Unclaimed};

use crate::output;

/// Remove a turn and all after it, and take back their changes to files
///
/// It shows what it would do and asks first. Changes that are not the thread's are named and left alone, and a
/// conflict stops it before anything has changed.
#[derive(clap::Args)]
pub struct Args {
    /// Its id, a unique start or end of the id, or its name
    pub(super) thread: String,
    /// The first turn to remove: its id, or its number from 1
    #[arg(long, value_name = "TURN", required_unless_present = "undo")]
    to: Option<String>,
    /// Take the last rewind back
    #[arg(long, conflicts_with_all = ["to", "keep_files"])]
    undo: bool,
    /// Rewind only the conversation
    #[arg(long)]
    keep_files: bool,
    /// Only show what would happen
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let id = client.call(&ThreadFindParams { reference: args.thread.clone() }).await?.thread.id;
    let rewind = async |dry_run: bool, keep_files: bool| match args.to.clone() {
        Some(to) => client.call(&RewindParams { thread_id: id.clone(), to, dry_run, keep_files }).await,
        None => client.call(&RewindUndoParams { thread_id: id.clone(), dry_run }).await,
    };
    if args.yes || args.dry_run {
        let response = rewind(args.dry_run, args.keep_files).await?;
        return Ok(if args.json {
            output::json(&response)
        } else {
            output::line(describe(&response, &args, !args.dry_run))
        }?);
    }
    let preview = rewind(true, args.keep_files).await?;
    output::note(describe(&preview, &args, false));
    ensure!(output::is_attended(), "nothing was changed, because there is no terminal to ask in; add --yes");
    let is_blocked = preview.changes.missing.is_some() || !preview.changes.conflicts.is_empty();
    let question =
        if is_blocked && !args.undo { "Rewind only the conversation, and leave all files?" } else { "Go ahead?" };
    if output::confirm(question)? != Some(true) {
        bail!("nothing was changed");
    }
    let response = rewind(false, args.keep_files || is_blocked).await?;
    Ok(if args.json { output::json(&response) } else { output::line(headline(&response, &args, true)) }?)
}

fn headline(response: &RewindResponse, args: &Args, is_done: bool) -> String {
    let (turns, files) = (output::count(response.turns, "turn"), output::count(response.changes.files.len(), "file"));
    match (args.undo, is_done) {
        (false, false) => format!("This removes {turns} and takes back the changes to {files}."),
        (false, true) => format!("Removed {turns} and took back the changes to {files}. --undo reverses that."),
        (true, false) => format!("This brings back {turns} and the changes to {files}."),
        (true, true) => format!("Brought back {turns} and the changes to {files}."),
    }
}

fn describe(response: &RewindResponse, args: &Args, is_done: bool) -> String {
    let changes = &response.changes;
    let files = changes.files.iter().map(|file| {
        let verb = match file.change {
            Change::Create => "delete",
            Change::Modify => "revert",
            Change::Delete => "restore",
        };
        format!(
            "  {verb:9}{}{}",
            file.path,
            if file.certain { "" } else { "  (probably the thread's: it changed during a command)" }
        )
    });
    let left_alone = changes.left_alone.iter().filter(|_| !args.undo).map(|file| {
        let reason = match file.reason {
            Unclaimed::Other => "changes that are not the thread's",
            Unclaimed::Shared => "it changed while someone else was at work too",
            Unclaimed::NotHeld => "no checkpoint holds it",
        };
        format!("  leave    {}  ({reason})", file.path)
    });
    let conflicts =
        changes.conflicts.iter().map(|path| format!("  CONFLICT {path}  (the same lines have changed since)"));
    let missing = changes.missing.iter().map(|reason| format!("The files cannot be rewound: {reason}."));
    let lines = std::iter::once(headline(response, args, is_done))
        .chain(files)
        .chain(left_alone)
        .chain(conflicts)
        .chain(missing);
    Vec::from_iter(lines).join("\n")
}
