//! Messages between live sessions.

mod guards;
mod plain;
mod threads;
mod web;

use testkit::{Client, Ran, ScriptedApi, Thread, Value, World, json, say};

/// Every request that no rule answers gets a short reply.
fn be_agreeable(apis: &[&ScriptedApi]) {
    apis.iter().for_each(|api| api.script(vec![say("Fine."); 100]));
}

async fn named(client: &Client, model: &str, name: &str, sandbox: &str) -> Thread {
    let thread = client.start_thread_with(model, json!({"sandbox": sandbox})).await;
    thread.call("thread/name/set", json!({"name": name})).await;
    thread
}

/// The receipt that a command prints, whatever its exit status.
fn printed(ran: Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {ran:?}"))
}

/// Sends the text `<ID>`.
async fn send(world: &World, to: &str, id: &str, flags: &[&str]) -> Value {
    printed(world.run([&["send", to, &format!("<{id}>"), "--id", id, "--json"], flags].concat()).await)
}

async fn receipt(world: &World, id: &str) -> Value {
    printed(world.run(["receipt", id, "--json"]).await)
}

async fn settled(world: &World, id: &str) -> Value {
    printed(world.run(["receipt", id, "--json", "--wait=50s"]).await)
}

#[track_caller]
fn assert_state(receipt: &Value, state: &str, detail: &str) {
    assert!(receipt["state"] == state && receipt["detail"].as_str().unwrap_or_default().contains(detail), "{receipt}");
}

async fn peers(world: &World) -> Vec<Value> {
    serde_json::from_value(world.run(["peers", "--json"]).await.json()).unwrap()
}

/// The most times that any request has the message. Only a recipient's has the header.
fn times_given(api: &ScriptedApi, id: &str) -> usize {
    let counts = api.requests().into_iter().map(|request| request.count(&format!(" id={id} hop=")));
    counts.max().unwrap_or(0)
}
