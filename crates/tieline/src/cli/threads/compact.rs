use tieline_client::Client;
use tieline_protocol::methods::{CompactParams, CompactStyle};

use crate::output;

/// Have a thread's model summarise it, or copy it to a shorter new thread, and print the id to go on with
#[derive(clap::Args)]
pub struct Args {
    /// Its id, a unique start or end of the id, its name, or the id of a session behind it
    pub(super) thread: String,
    /// Leave it as it is, and make a new thread in this style. No model is asked
    #[arg(long, value_name = "STYLE", ignore_case = true)]
    new: Option<Style>,
    /// Print JSON: `{"threadId"}`
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    /// The messages, and a summary of each tool call
    Tools,
    /// The messages only
    Messages,
}

pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let new_thread = args.new.map(|style| match style {
        Style::Tools => CompactStyle::Tools,
        Style::Messages => CompactStyle::Messages,
    });
    let compacted = client.call(&CompactParams { thread: args.thread, new_thread }).await?;
    Ok(if args.json { output::json(&compacted) } else { output::line(compacted.thread_id) }?)
}
