use std::{
    collections::VecDeque,
    io::{self, Write},
};

use serde::Deserialize;
use tieline_client::Client;
use tieline_protocol::{
    ChangeKind, FileChange, Item, ItemBody, ItemStatus, ItemsView, Thread, ThreadId, Turn, TurnStatus, UserInput,
    head_and_tail,
    methods::{Direction, ItemEntry, ItemsCursor, ItemsListParams, ThreadFindParams, TurnsListParams},
};

use crate::output;

/// Of a command's output or a diff. `--json` has all of it.
const DETAIL_BYTES: usize = 2000;

/// Print a thread from its first turn to its last
#[derive(clap::Args)]
pub struct Args {
    /// Its id, a unique start or end of the id, its name, or the id of a Claude Code or Codex session behind it
    pub(super) thread: String,
    /// Print JSON: `{"thread": …, "turns": […]}`
    #[arg(long)]
    json: bool,
}

/// Holds the items of one turn at a time, so a thread of any length can be printed.
pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let thread = client.call(&ThreadFindParams { reference: args.thread }).await?.thread;
    if args.json {
        write!(io::stdout(), r#"{{"thread":{},"turns":["#, serde_json::to_string(&thread)?)?;
    } else {
        print_heading(&thread)?;
    }
    let mut items = VecDeque::<ItemEntry>::new();
    let mut unread =
        Some(ItemsListParams { thread_id: thread.id.clone(), limit: Some(u32::MAX), ..Default::default() });
    for (mut turn, number) in bare_turns(client, thread.id).await?.into_iter().zip(1..) {
        turn.items_view = ItemsView::Full;
        loop {
            if let Some(params) = unread.take_if(|_| items.is_empty()) {
                let page = client.call(&params).await?;
                items.extend(page.data);
                unread =
                    page.next_cursor.map(|next| ItemsListParams { cursor: Some(ItemsCursor::Page(next)), ..params });
            }
            let Some(entry) = items.pop_front_if(|entry| entry.turn_id == turn.id) else { break };
            turn.items.push(entry.item);
        }
        if args.json {
            write!(io::stdout(), "{}{}", if number == 1 { "" } else { "," }, serde_json::to_string(&turn)?)?;
        } else {
            print_turn(number, &turn)?;
        }
    }
    Ok(if args.json { output::line("]}") } else { Ok(()) }?)
}

/// Every turn, without its items.
async fn bare_turns(client: &Client, thread_id: ThreadId) -> anyhow::Result<Vec<Turn>> {
    let (sort_direction, items_view) = (Some(Direction::Asc), Some(ItemsView::NotLoaded));
    let mut params = TurnsListParams { thread_id, sort_direction, items_view, limit: Some(u32::MAX), cursor: None };
    let mut turns = Vec::new();
    loop {
        let page = client.call(&params).await?;
        turns.extend(page.data);
        let Some(cursor) = page.next_cursor else { return Ok(turns) };
        params.cursor = Some(cursor);
    }
}

fn print_heading(thread: &Thread) -> io::Result<()> {
    thread.name.iter().try_for_each(output::line)?;
    output::line(format_args!("Thread {} in {}", thread.id, thread.cwd.display()))
}

fn print_turn(number: usize, turn: &Turn) -> io::Result<()> {
    let status = match turn.status {
        TurnStatus::InProgress => "running",
        TurnStatus::Completed => "completed",
        TurnStatus::Interrupted => "interrupted",
        TurnStatus::Failed => "failed",
    };
    let time = turn.started_at.map(output::local_time).unwrap_or_default();
    let facts = [time.as_str(), turn.tieline.agent.as_str(), &turn.tieline.model, status];
    let facts = Vec::from_iter(facts.into_iter().filter(|fact| !fact.is_empty())).join(", ");
    let error = turn.error.as_ref().map(|error| format!("[error: {}]", error.message));
    let texts = turn.items.iter().map(describe).chain(error).filter(|text| !text.trim().is_empty());
    let body = String::from_iter(texts.map(|text| format!("\n\n{}", text.trim_end())));
    output::line(format_args!("\n--- turn {number}, {facts}{body}"))
}

fn describe(item: &Item) -> String {
    #[derive(Deserialize)]
    struct Typed {
        r#type: String,
    }
    match item.body() {
        ItemBody::UserMessage { content, .. } => indented("> ", &UserInput::describe(&content)),
        ItemBody::AgentMessage { text, .. } | ItemBody::Plan { text } => text,
        ItemBody::Reasoning { summary, .. } => indented("~ ", &summary.join("\n")),
        ItemBody::CommandExecution { command, status, aggregated_output, exit_code, .. } => {
            let exit = exit_code.filter(|code| *code != 0).map(|code| format!(" [exit {code}]"));
            let ending = exit.unwrap_or_else(|| mark(status).to_owned());
            format!("$ {command}{ending}\n{}", detail(&aggregated_output.unwrap_or_default()))
        }
        ItemBody::FileChange { changes, status } => {
            changes.iter().map(|change| describe_change(change, status)).collect()
        }
        ItemBody::McpToolCall { server, tool, status, .. } => format!("[tool {server}/{tool}]{}", mark(status)),
        ItemBody::WebSearch { query, .. } => format!("[web search: {query}]"),
        ItemBody::ImageView { path } => format!("[image: {}]", path.display()),
        ItemBody::ContextCompaction => "[the context was compacted]".to_owned(),
        ItemBody::Unknown => {
            serde_json::from_str(item.json()).map(|item: Typed| format!("[{}]", item.r#type)).unwrap_or_default()
        }
    }
}

fn describe_change(FileChange { path, kind, diff }: &FileChange, status: ItemStatus) -> String {
    let action = match kind {
        ChangeKind::Add => "add".to_owned(),
        ChangeKind::Delete => "delete".to_owned(),
        ChangeKind::Update { move_path: None } => "edit".to_owned(),
        ChangeKind::Update { move_path: Some(target) } => format!("move to {}", target.display()),
    };
    format!("[{action}: {}]{}\n{}", path.display(), mark(status), detail(diff))
}

fn mark(status: ItemStatus) -> &'static str {
    match status {
        ItemStatus::Completed => "",
        ItemStatus::InProgress => " [running]",
        ItemStatus::Failed => " [failed]",
        ItemStatus::Declined => " [declined]",
    }
}

fn detail(text: &str) -> String {
    indented("  ", &head_and_tail(text, DETAIL_BYTES))
}

fn indented(prefix: &str, text: &str) -> String {
    text.lines().flat_map(|line| [prefix, line, "\n"]).collect()
}
