use jiff::Timestamp;
use tieline_protocol::methods::{CleanParams, CleanRow};

use crate::output;

/// Show what takes up space in tieline's home, and free what is old
///
/// It removes checkpoints, cached lists, the earlier log, and the logs of jobs that have ended. Threads and worktrees stay.
#[derive(clap::Args)]
pub struct Args {
    /// Remove what was last used before this: a time ago (7d, 0s) or a date
    #[arg(long, value_name = "WHEN", default_value = "7d", value_parser = super::since::parse)]
    older_than: Timestamp,
    /// Only show what would go
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let params = CleanParams { before_ms: args.older_than.as_millisecond(), dry_run: args.dry_run };
    let response = super::connect(overrides).await?.call(&params).await?;
    if args.json {
        return Ok(output::json(&response)?);
    }
    let header: &[&str] =
        if args.dry_run { &["WHAT", "SIZE", "WOULD REMOVE"] } else { &["WHAT", "SIZE", "REMOVED", "FREED"] };
    Ok(output::table(header, header.len() - 1, response.rows.into_iter().map(cells))?)
}

fn cells(CleanRow { kind, bytes, removed, freed_bytes }: CleanRow) -> Vec<String> {
    let megabytes = |bytes: u64| format!("{:.1} MB", bytes as f64 / 1e6);
    let removed = match removed {
        0 => "-".to_owned(),
        count => output::count(count, if kind == "checkpoints" { "thread" } else { "file" }),
    };
    [kind, megabytes(bytes), removed].into_iter().chain(freed_bytes.map(megabytes)).collect()
}
