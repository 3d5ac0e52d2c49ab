//! Reading history. Stores are filled through the protocol, and their servers restarted before anything is timed.

use testkit::{CODEX_MODEL, Client, Thread, json, say};

use super::{
    sampling::{interleaved, timed},
    server::{Server, start_thread},
    table::{Row, Target},
};

const PAGE: usize = 20;

/// One `thread/list` of 20 on an open connection. The threads are forks of one with a single turn.
pub async fn measure_list() -> Vec<Row> {
    let servers = (Server::tieline_on_replay().await, Server::tieline_on_replay().await, Server::codex().await);
    let few = with_threads(&servers.0, "sonnet", 200).await;
    let many = with_threads(&servers.1, "sonnet", 10_000).await;
    let codex = with_threads(&servers.2, CODEX_MODEL, 200).await;
    let [beside_codex] = interleaved(101, async || first_page(&few).await, async || first_page(&codex).await).await;
    let [growth] = interleaved(501, async || first_page(&many).await, async || first_page(&few).await).await;
    vec![
        Row::new("First page of `thread/list`, 200 threads", "codex", beside_codex, "ms", Target::AtMost(0.1)),
        Row::new("First page of `thread/list`, 10,000 threads", "200 threads", growth, "ms", Target::AtMost(1.5)),
    ]
}

/// `thread/resume` without turns, then the last 20 turns with their items, each time in a new hub.
pub async fn measure_open() -> Vec<Row> {
    let server = Server::tieline_on_replay().await;
    let client = server.connect().await;
    let (long, short) = (with_turns(&client, "sonnet", 2_000).await, with_turns(&client, "sonnet", PAGE).await);
    server.shut_down(&client).await;
    let [time] = interleaved(31, async || open(&server, &long.id).await, async || open(&server, &short.id).await).await;
    vec![Row::new("Open a thread of 2,000 turns", "20 turns", time, "ms", Target::AtMost(1.5))]
}

pub async fn with_turns(client: &Client, model: &str, turns: usize) -> Thread {
    let thread = start_thread(client, model).await;
    for turn in 0..turns {
        thread.run_turn(&format!("This is prompt {turn}.")).await;
    }
    thread
}

async fn with_threads(server: &Server, model: &str, threads: usize) -> Client {
    server.world.openai.script([say("Noted.")]);
    let client = server.connect().await;
    let first = with_turns(&client, model, 1).await;
    // Otherwise each fork would start a process, ahead of a turn that it never gets.
    std::fs::remove_file(server.world.bin.join("claude")).unwrap();
    for _ in 1..threads {
        first.fork(json!({"excludeTurns": true})).await.call("thread/unsubscribe", json!({})).await;
    }
    server.shut_down(&client).await;
    let client = server.connect().await;
    assert_eq!(client.list_all("thread/list", json!({"limit": 100})).await.len(), threads);
    client
}

async fn first_page(client: &Client) -> [f64; 1] {
    let (time, page) = timed(client.call("thread/list", json!({"limit": PAGE}))).await;
    assert_eq!(page["data"].as_array().map(Vec::len), Some(PAGE));
    [time]
}

async fn open(server: &Server, id: &str) -> [f64; 1] {
    let client = server.connect().await;
    let (time, page) = timed(async {
        let thread = client.resume_with(id, json!({"excludeTurns": true})).await;
        thread.call("thread/turns/list", json!({"limit": PAGE, "sortDirection": "desc", "itemsView": "full"})).await
    })
    .await;
    assert_eq!(page["data"].as_array().map(Vec::len), Some(PAGE));
    server.shut_down(&client).await;
    [time]
}
