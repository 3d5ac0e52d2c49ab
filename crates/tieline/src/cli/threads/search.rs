use std::path::PathBuf;

use jiff::Timestamp;
use tieline_client::Client;
use tieline_protocol::methods::{SearchHit, SearchParams};

use crate::{cli::since, output};

/// Search all threads, and show the best match of each
#[derive(clap::Args)]
pub struct Args {
    /// Words that must all occur. Case is ignored and punctuation is text; put `--` before a word that starts with `-`
    #[arg(required = true)]
    text: Vec<String>,
    /// Only threads in or below this folder
    #[arg(long, value_name = "DIR")]
    folder: Option<String>,
    /// Only turns that this agent ran: claude, codex, or a name from config.toml
    #[arg(long, short)]
    agent: Option<String>,
    /// Only from this time on, such as 7d, yesterday or 2027-01-31
    #[arg(long, value_name = "WHEN", value_parser = since::parse)]
    since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_name = "WHEN", value_parser = since::parse)]
    before: Option<Timestamp>,
    /// The most threads to show
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let params = SearchParams {
        text: args.text.join(" "),
        folder: args.folder.map(PathBuf::from),
        agent: args.agent.map(Into::into),
        since_ms: args.since.map(Timestamp::as_millisecond),
        before_ms: args.before.map(Timestamp::as_millisecond),
        limit: Some(args.limit),
    };
    let hits = client.call(&params).await?.data;
    if args.json {
        return Ok(output::json(&hits)?);
    }
    if hits.is_empty() {
        output::note("Nothing matches. `tieline threads sync --all` adds the sessions of Claude Code and Codex.");
    }
    for SearchHit { thread_id, title, cwd, agent, at_ms, turn, snippet, .. } in hits {
        let (time, turn) =
            (output::local_time(at_ms / 1000), turn.map(|turn| format!(", turn {turn}")).unwrap_or_default());
        output::line(format_args!("{thread_id}  {title}\n  {time}, {agent}, {}{turn}\n  {snippet}\n", cwd.display()))?;
    }
    Ok(())
}
