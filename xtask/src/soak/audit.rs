//! Holds what is stored, and what is left on the machine, against the ledger.

use std::{collections::HashMap, fs, path::Path, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::{DEADLINE, Outcome, Ran, Status};
use tokio::time::{Instant, sleep};

use super::{Soak, connection::Connection, model};

pub async fn run(soak: &Soak, sabotage: bool) {
    come_to_rest(soak).await;
    let threads = soak.ledger.lock().threads.clone();
    let client = soak.world.client().await;
    if sabotage {
        let thread = client.resume(&threads[0]).await;
        thread.call("tieline/thread/rewind", json!({"to": "1", "keepFiles": true})).await;
    }
    for thread in &threads {
        let queue = client.call("thread/queue/list", json!({"threadId": thread})).await;
        let history = client.history(thread).await;
        check_prompts(soak, thread, &history, &queue);
        history.iter().for_each(|turn| check_turn(soak, thread, turn));
    }
    let jobs = soak.ledger.lock().jobs.clone();
    for job in jobs {
        let status = soak.world.run(["status", "--json", &job]).await.json();
        soak.ledger.count(format!("jobs that ended as {}", status["status"].as_str().unwrap_or_default()));
        soak.ledger.require(!status["outcome"].is_null(), || format!("a job has not ended: {status}"));
    }
    client.close().await;
    check_files(soak).await;

    soak.world.kill_hub().await;
    let began = Instant::now();
    while !soak.world.processes().is_empty() && began.elapsed() < DEADLINE {
        sleep(Duration::from_millis(100)).await;
    }
    let strays = soak.world.processes();
    soak.ledger.require(strays.is_empty(), || format!("processes outlived the hub: {strays:?}"));
}

/// Follows every thread, and so answers its approvals, until no turn is running.
async fn come_to_rest(soak: &Soak) {
    let Ok(mut connection) = Connection::open(soak, Rng::with_seed(0)).await else { panic!("no hub answers") };
    let threads = soak.ledger.lock().threads.clone();
    for thread in &threads {
        let resumed = connection.call("thread/resume", json!({"threadId": thread, "excludeTurns": true})).await;
        let failure = resumed.map_or(Some("the hub went away".to_owned()), Result::err);
        soak.ledger.require(failure.is_none(), || format!("{thread} cannot be opened: {failure:?}"));
    }
    let (began, mut quiet_seconds) = (Instant::now(), 0);
    while quiet_seconds < 3 && began.elapsed() < 3 * DEADLINE {
        connection.listen(Duration::from_secs(1)).await.ok();
        // The client that was asked for a job's approval may have gone.
        let jobs = soak.world.run(["jobs", "--unfinished", "--json"]).await.json();
        for job in jobs.as_array().unwrap().iter().filter(|job| job["status"] == "waiting") {
            soak.world.run(["cancel", job["threadId"].as_str().unwrap()]).await.success();
        }
        quiet_seconds = if soak.world.hub_status().await.turns == Some(0) { quiet_seconds + 1 } else { 0 };
    }
}

fn check_prompts(soak: &Soak, thread: &str, history: &[Outcome], queue: &Value) {
    let stored = String::from_iter(history.iter().flat_map(Outcome::prompts).chain([queue.to_string()]));
    let mut copies = HashMap::<usize, usize>::new();
    model::prompts_in(&stored).for_each(|(number, ..)| *copies.entry(number).or_default() += 1);
    let facts = &mut *soak.ledger.lock();
    for (number, prompt) in facts.prompts.iter().enumerate().filter(|(_, prompt)| prompt.thread == thread) {
        let copies = copies.get(&number).copied().unwrap_or(0);
        if copies > 1 || (copies == 0 && prompt.is_acknowledged) {
            let mark = format!("ask-{number}-");
            let turns = history.iter().filter(|turn| turn.prompts().concat().contains(&mark));
            let turns = String::from_iter(turns.map(|turn| {
                format!("\n  {} {:?} {:?} {:?}", turn.turn["tieline"]["agent"], turn.status, turn.error, turn.prompts())
            }));
            let story = facts.around(&mark, thread);
            facts
                .violations
                .push(format!("{thread} has prompt {number} ({}) {copies} times{turns}{story}", prompt.method));
        }
    }
}

fn check_turn(soak: &Soak, thread: &str, turn: &Outcome) {
    let (ledger, name) = (&soak.ledger, format!("turn {} of {thread} on {}", turn.id, turn.turn["tieline"]["agent"]));
    ledger.count(format!("turns that ended as {:?}", turn.status));
    let has_open_item = turn.items.iter().any(|item| item["status"] == "inProgress");
    ledger.require(turn.status != Status::InProgress && !has_open_item, || format!("{name} is open: {}", turn.turn));
    let told = ledger.lock().endings.get(&(thread.to_owned(), turn.id.clone())).cloned();
    let is_as_told = told.as_ref().is_none_or(|told| turn.turn["status"] == **told);
    ledger.require(is_as_told, || format!("{name} was said to be {told:?}, and is {:?}", turn.status));
    let prompts = turn.prompts().concat();
    let is_unseen = model::prompts_in(&prompts).any(|(number, ..)| !ledger.lock().seen_by_model.contains(&number));
    let is_honest = turn.status != Status::Completed || !(is_unseen || turn.items_of("agentMessage").is_empty());
    ledger.require(is_honest, || format!("{name} is completed without its model: {}", turn.turn));
}

async fn check_files(soak: &Soak) {
    let (world, ledger) = (&soak.world, &soak.ledger);
    let names = |folder: &Path| {
        Vec::from_iter(fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()))
    };
    let escaped = names(&world.outside);
    ledger.require(escaped.is_empty(), || format!("commands left their sandbox: {escaped:?}"));
    for name in names(&world.project).iter().filter(|name| name.starts_with("made-")) {
        ledger.count("commands that ran");
        let is_approved = model::command_number(name).is_some_and(|number| ledger.lock().approved.contains(&number));
        ledger.require(is_approved, || format!("the command for {name} ran with no approval"));
    }
    let leaks = Ran::of(world.command("grep", ["-rlE", "sk-(ant-)?scripted"]).arg(&world.tieline_home)).await.stdout;
    ledger.require(leaks.is_empty(), || format!("a provider's token is in {leaks}"));
}
