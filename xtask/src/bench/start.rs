//! From spawning `app-server` to reading its answer to `initialize`. Both homes have been used before.

use super::{
    sampling::{interleaved, timed},
    server::Server,
    table::{Row, Target},
};

const RUNS: usize = 21;

pub async fn measure() -> Vec<Row> {
    let (tieline, codex) = (Server::tieline().await, Server::codex().await);
    let [cold] = interleaved(RUNS, async || from_nothing(&tieline).await, async || from_nothing(&codex).await).await;
    let [warm] = interleaved(RUNS, async || keeping_the_hub(&tieline).await, async || from_nothing(&codex).await).await;
    vec![
        Row::new("Start to `initialize`, no hub running", "codex", cold, "ms", Target::AtMost(0.5)),
        Row::new("Start to `initialize`, hub running", "codex", warm, "ms", Target::AtMost(0.2)),
    ]
}

async fn from_nothing(server: &Server) -> [f64; 1] {
    let (time, client) = timed(server.connect()).await;
    server.shut_down(&client).await;
    [time]
}

async fn keeping_the_hub(server: &Server) -> [f64; 1] {
    let (time, client) = timed(server.connect()).await;
    client.close().await;
    client.exit_status().await;
    [time]
}
