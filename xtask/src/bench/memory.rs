//! Resident memory a second after `initialize`, summed over the processes, so pages that they share count in each.

use std::time::Duration;

use super::{
    sampling::interleaved,
    server::Server,
    table::{Row, Target},
};

pub async fn measure() -> Vec<Row> {
    let (tieline, codex) = (Server::tieline().await, Server::codex().await);
    let [idle] = interleaved(5, async || idle_megabytes(&tieline).await, async || idle_megabytes(&codex).await).await;
    vec![Row::new("Idle memory, front and hub", "codex", idle, "MB", Target::AtMost(0.25))]
}

async fn idle_megabytes(server: &Server) -> [f64; 1] {
    let client = server.connect().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let bytes: u64 = server.processes().iter().map(|process| process.resident_bytes).sum();
    server.shut_down(&client).await;
    [bytes as f64 / 1e6]
}
