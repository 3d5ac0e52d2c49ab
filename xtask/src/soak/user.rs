//! What one client does.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    MODELS, Soak,
    connection::{Connection, Lost},
    ledger::Prompt,
    model,
};

pub async fn work(soak: &Soak, mut random: Rng) {
    while Instant::now() < soak.ends {
        session(soak, &mut random).await.ok();
        soak.ledger.count("connections");
        sleep(Duration::from_millis(200)).await;
    }
}

async fn session(soak: &Soak, random: &mut Rng) -> Result<(), Lost> {
    let mut connection = Connection::open(soak, random.fork()).await?;
    // It leaves at any point, with its turns running and its approvals open.
    while Instant::now() < soak.ends && random.u8(..50) > 0 {
        step(soak, &mut connection, random).await?;
        connection.listen(Duration::from_millis(random.u64(..3000))).await?;
    }
    Ok(())
}

async fn step(soak: &Soak, connection: &mut Connection, random: &mut Rng) -> Result<(), Lost> {
    let in_use = Vec::from_iter(soak.ledger.lock().threads.iter().rev().take(soak.threads).cloned());
    if in_use.len() < soak.threads || random.u8(..40) == 0 {
        let params = json!({
            "model": MODELS[random.usize(..MODELS.len())], "cwd": soak.world.project,
            "sandbox": "workspace-write", "approvalPolicy": "untrusted",
        });
        if let Ok(started) = connection.call("thread/start", params).await? {
            let thread = started["thread"]["id"].as_str().unwrap().to_owned();
            // As in Codex, a thread is kept once it has a turn.
            if say(soak, connection, random, &thread, "turn/start", json!({})).await? {
                soak.ledger.lock().threads.push(thread);
            }
        }
        return Ok(());
    }
    // A few threads get most of the work, so that clients meet in them.
    let choices = if random.bool() { in_use.len().min(4) } else { in_use.len() };
    let thread = &in_use[random.usize(..choices)];
    if connection.call("thread/resume", json!({"threadId": thread, "excludeTurns": true})).await?.is_err() {
        return Ok(());
    }
    let running = soak.ledger.lock().running.get(thread).cloned().unwrap_or_default();
    let (method, mut params) = match random.u8(..20) {
        0..8 => return say(soak, connection, random, thread, "turn/start", json!({})).await.map(drop),
        8..10 => {
            let model = json!({"model": MODELS[random.usize(..MODELS.len())]});
            return say(soak, connection, random, thread, "turn/start", model).await.map(drop);
        }
        10..13 => return say(soak, connection, random, thread, "thread/queue/add", json!({})).await.map(drop),
        13..15 => ("turn/interrupt", json!({"turnId": running})),
        15 => ("thread/unsubscribe", json!({})),
        16 => ("thread/name/set", json!({"name": format!("name {}", random.u16(..))})),
        17 => ("thread/turns/list", json!({"itemsView": "full"})),
        18 => return connection.call("thread/list", json!({})).await.map(drop),
        _ => return start_job(soak, random).await,
    };
    params["threadId"] = thread.as_str().into();
    connection.call(method, params).await.map(drop)
}

fn new_prompt(soak: &Soak, random: &mut Rng, thread: &str, method: &'static str) -> (usize, String) {
    let prompts = &mut soak.ledger.lock().prompts;
    prompts.push(Prompt { thread: thread.to_owned(), method, is_acknowledged: false });
    (prompts.len() - 1, model::prompt(prompts.len() - 1, model::KINDS[random.usize(..model::KINDS.len())]))
}

/// Returns whether the prompt was acknowledged.
async fn say(
    soak: &Soak,
    connection: &mut Connection,
    random: &mut Rng,
    thread: &str,
    method: &'static str,
    mut params: Value,
) -> Result<bool, Lost> {
    let (number, text) = new_prompt(soak, random, thread, method);
    params["threadId"] = thread.into();
    params["input"] = json!([{"type": "text", "text": text, "text_elements": []}]);
    params["clientUserMessageId"] = format!("message-{number}").into();
    let is_acknowledged = connection.call(method, params).await?.is_ok();
    soak.ledger.lock().prompts[number].is_acknowledged = is_acknowledged;
    Ok(is_acknowledged)
}

async fn start_job(soak: &Soak, random: &mut Rng) -> Result<(), Lost> {
    let (_, text) = new_prompt(soak, random, "a job", "run");
    soak.ledger.lock().note(format!("run a job {text}"));
    let ran = soak.world.run(["run", "--detach", "-m", MODELS[random.usize(..3)], "--", &text]).await;
    soak.ledger.lock().jobs.extend(ran.status.success().then(|| ran.stdout.trim().to_owned()));
    Ok(())
}
