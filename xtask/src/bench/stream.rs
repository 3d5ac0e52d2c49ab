//! One reply of 20,000 deltas, as a thread's second turn. The rate is source deltas over the time from `turn/start` to
//! `turn/completed`, so merging is fair. CPU time is read half a second later, to count work that was put off; the
//! system reports it in steps of 10 ms, which is 0.5 µs a delta.

use std::time::Duration;

use testkit::{CODEX_MODEL, deltas, say};

use super::{
    sampling::{interleaved, timed},
    server::{Server, start_thread},
    table::{Pair, Row, Target},
};

pub const DELTAS: usize = 20_000;
const RUNS: usize = 7;

/// tieline reads from the replaying stand-in, so that Claude Code's own speed is not what is measured.
pub async fn measure_claude() -> Vec<Row> {
    let [rate, cpu] = beside_codex(Server::tieline_on_replay().await, "sonnet").await;
    vec![
        Row::new("20,000 deltas, rate", "codex", rate, "/s", Target::AtLeast(5.0)),
        Row::new("20,000 deltas, CPU for each", "codex", cpu, "µs", Target::AtMost(0.1)),
    ]
}

/// The real Codex on both sides, once with tieline in front.
pub async fn measure_codex() -> Vec<Row> {
    let [rate, _] = beside_codex(Server::tieline().await, CODEX_MODEL).await;
    vec![Row::new("20,000 deltas from Codex, rate", "codex", rate, "/s", Target::AtLeast(0.9))]
}

async fn beside_codex(tieline: Server, model: &str) -> [Pair; 2] {
    let codex = Server::codex().await;
    interleaved(RUNS, async || long_reply(&tieline, model).await, async || long_reply(&codex, CODEX_MODEL).await).await
}

async fn long_reply(server: &Server, model: &str) -> [f64; 2] {
    let reply = deltas(DELTAS);
    server.world.openai.script([say("Ready."), reply.clone()]);
    let client = server.connect().await;
    let thread = start_thread(&client, model).await;
    thread.run_turn("Get ready.").await;

    let cpu_before = settled_cpu(server).await;
    let (milliseconds, turn) = timed(async {
        let turn = thread.start_turn(&DELTAS.to_string()).await;
        turn.ended().await;
        turn
    })
    .await;
    let cpu = settled_cpu(server).await - cpu_before;

    assert!(turn.completed().await.streamed() == reply.text(), "the deltas do not add up to the reply");
    server.shut_down(&client).await;
    [DELTAS as f64 / (milliseconds / 1000.0), cpu.as_secs_f64() * 1e6 / DELTAS as f64]
}

async fn settled_cpu(server: &Server) -> Duration {
    tokio::time::sleep(Duration::from_millis(500)).await;
    server.processes().iter().map(|process| process.cpu).sum()
}
