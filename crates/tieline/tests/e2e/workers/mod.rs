//! Codex workers as Claude Code's subagents, and the set-up that installs them.

mod commands;
mod doctor;
mod fan_out;
mod forwarders;
mod gates;
mod review_gate;
mod runner;
mod setup;
mod workflows;

use testkit::{Ran, World};

async fn set_up(world: &World) {
    world.run(["setup", "--yes"]).await.success();
}

async fn with_stdin(world: &World, args: &[&str], input: &str) -> Ran {
    let input = std::fs::File::open(world.write(world.root.join("stdin"), input)).unwrap();
    Ran::of(world.tieline(args).stdin(input)).await
}

async fn launch(world: &World, request: &str) -> Ran {
    with_stdin(world, &["worker", "--footer", "--parse-request"], request).await
}

/// The hooks' log, without its times.
fn decisions(world: &World) -> Vec<String> {
    let log = std::fs::read_to_string(world.tieline_home.join("hooks.log")).unwrap_or_default();
    log.lines().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let found = text.rsplit_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.unwrap_or_else(|| panic!("no {start}…{end} in {text}")).0
}

fn session(output: &str) -> &str {
    between(output, "[codex-session: ", "]")
}
