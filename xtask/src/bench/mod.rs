//! The speed targets, measured from outside, with tieline and its peer taking turns in the same run.

mod acp;
mod fan_out;
mod first_delta;
mod history;
mod hooks;
mod hosts;
mod jobs;
mod memory;
mod panels;
mod relay;
mod replay;
mod sampling;
mod scale;
mod server;
mod start;
mod stream;
mod table;
mod transcripts;
mod web;
mod wide;

use anyhow::{Result, ensure};
use clap::ValueEnum;
pub use replay::replay_claude;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Family {
    /// From starting the server to the answer of `initialize`
    Start,
    /// Idle memory
    Memory,
    /// One long reply in a Claude thread
    Stream,
    /// One long reply in a Codex thread
    CodexStream,
    /// From `turn/start` to the first delta
    FirstDelta,
    /// The same through `tieline acp`
    Acp,
    /// The same in a repository of 100,000 files
    Checkpoints,
    /// The first page of `thread/list`
    List,
    /// Opening a long thread
    Open,
    /// The web UI: a long thread, streaming, and the first load
    Web,
    /// The web UI's terminal and files
    Panels,
    /// Searching 100,000 messages (needs `rg`)
    Search,
    /// Importing a transcript of 100 MB (needs `jq`)
    Import,
    /// A sync of 5,000 sessions that have not changed
    Sync,
    /// One short job, and twenty at once
    Jobs,
    /// 200 jobs at once
    Scale,
    /// The first delta and a long reply through `--host`
    Hosts,
    /// One hook call (needs `python3`)
    Hook,
    /// What a review in 16 legs sends to Claude, done three ways
    FanOut,
    /// A message to an idle thread
    Relay,
    /// Every command, method and tool in a home of 10,000 threads (or `WIDE_THREADS`), beside one of 100
    Wide,
}

pub async fn run(families: &[Family]) -> Result<()> {
    let mut rows = Vec::new();
    for family in if families.is_empty() { Family::value_variants() } else { families } {
        eprintln!("measuring {family:?}");
        let measured = match family {
            Family::Start => start::measure().await,
            Family::Memory => memory::measure().await,
            Family::Stream => stream::measure_claude().await,
            Family::CodexStream => stream::measure_codex().await,
            Family::FirstDelta => first_delta::measure().await,
            Family::Acp => acp::measure().await,
            Family::Checkpoints => first_delta::measure_in_large_repository().await,
            Family::List => history::measure_list().await,
            Family::Jobs => jobs::measure().await,
            Family::Scale => scale::measure().await,
            Family::Hosts => hosts::measure().await,
            Family::Hook => hooks::measure().await,
            Family::FanOut => fan_out::measure().await,
            Family::Relay => relay::measure().await,
            Family::Open => history::measure_open().await,
            Family::Web => web::measure().await,
            Family::Panels => panels::measure().await,
            Family::Search => transcripts::measure_search().await,
            Family::Import => transcripts::measure_import().await,
            Family::Sync => transcripts::measure_sync().await,
            Family::Wide => wide::measure().await,
        };
        // A whole run takes minutes.
        eprintln!("{}", table::render(&measured));
        rows.extend(measured);
    }
    println!("{}", table::render(&rows));
    let missed = rows.iter().filter(|row| !row.is_met()).count();
    ensure!(missed == 0, "{missed} of {} targets missed", rows.len());
    Ok(())
}
