use tieline_client::Client;
use tieline_protocol::{
    Thread, ThreadStatus,
    methods::{Folders, SortKey, ThreadListParams},
    one_line,
};

use crate::output;

const TITLE_CHARS: usize = 60;

/// List this folder's threads, the most recently changed first
#[derive(clap::Args)]
pub struct Args {
    /// List every folder's threads
    #[arg(long)]
    pub(super) all: bool,
    /// List archived threads instead
    #[arg(long)]
    archived: bool,
    /// The most threads to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let mut params = ThreadListParams {
        sort_key: Some(SortKey::UpdatedAt),
        archived: Some(args.archived),
        cwd: if args.all { None } else { Some(Folders::One(".".into())) },
        // An empty list means every provider.
        model_providers: Some(Vec::new()),
        source_kinds: Some(["cli", "vscode", "exec", "appServer"].map(str::to_owned).into()),
        ..ThreadListParams::default()
    };
    let (mut threads, mut wanted) = (Vec::new(), args.limit);
    while wanted > 0 {
        params.limit = Some(wanted);
        let page = client.call(&params).await?;
        wanted = if page.next_cursor.is_some() { wanted.saturating_sub(page.data.len().try_into()?) } else { 0 };
        threads.extend(page.data);
        params.cursor = page.next_cursor;
    }

    if args.json {
        output::json(&threads)?;
    } else if threads.is_empty() {
        output::note(if args.all { "No threads." } else { "No threads in this folder; --all lists every folder's." });
    } else {
        let header = &["ID", "UPDATED", "STATE", "MODEL", "TITLE", "FOLDER"][..if args.all { 6 } else { 5 }];
        output::table(header, 0, threads.iter().map(|thread| cells(thread).into_iter().take(header.len()).collect()))?;
    }
    if params.cursor.is_some() {
        output::note(format_args!("These are the latest {}; --limit lists more.", threads.len()));
    }
    Ok(())
}

fn cells(thread: &Thread) -> [String; 6] {
    let state = match &thread.status {
        ThreadStatus::Active { active_flags } if active_flags.is_empty() => "running",
        ThreadStatus::Active { .. } => "waiting",
        ThreadStatus::SystemError => "failed",
        ThreadStatus::Idle | ThreadStatus::NotLoaded => "idle",
    };
    [
        thread.id.to_string(),
        output::local_time(thread.updated_at),
        state.to_owned(),
        thread.model.clone().unwrap_or_default(),
        one_line(thread.name.as_ref().unwrap_or(&thread.preview), TITLE_CHARS),
        thread.cwd.display().to_string(),
    ]
}
