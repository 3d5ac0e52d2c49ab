//! How far one hub goes: 200 Codex jobs that all wait for their model at once, against 20.

use futures_util::future::join_all;
use testkit::{Gate, World, hold, json, say};

use super::{
    memory::megabytes,
    sampling::{interleaved, timed},
    table::{Row, Target},
};

pub async fn measure() -> Vec<Row> {
    let [time, memory, listing] = interleaved(3, async || at_once(200).await, async || at_once(20).await).await;
    vec![
        Row::new("200 Codex jobs at once, time", "20 jobs", time, "ms", Target::AtMost(12.0)),
        Row::new("200 Codex jobs at once, memory", "20 jobs", memory, "MB", Target::AtMost(10.0)),
        Row::new("200 Codex jobs at once, listing 20 of them", "20 jobs", listing, "ms", Target::Within(1.5, 2.0)),
    ]
}

/// The memory is that of every process, Codex's too.
async fn at_once(count: usize) -> [f64; 3] {
    let world = World::builder().unchecked().config(&format!("jobs.max_concurrent = {count}")).build().await;
    let (client, gate) = (world.client().await, Gate::new());
    world.openai.script(vec![hold(&gate).and(say("Hello.")); count]);
    let job = json!({"prompt": {"text": "Greet me."}, "options": {"agent": "codex"}});
    let (starting, jobs) = timed(async {
        let started = join_all((0..count).map(|_| client.call("tieline/job/start", job.clone()))).await;
        for index in 0..count {
            world.openai.request(index).await;
        }
        Vec::from_iter(started.into_iter().map(|mut job| job["threadId"].take()))
    })
    .await;
    let memory = megabytes(&world.processes());
    let (listing, _) = timed(client.call("tieline/job/list", json!({"limit": 20}))).await;
    gate.release();
    let (ending, ended) = timed(client.call("tieline/job/wait", json!({"jobs": jobs}))).await;
    assert!(ended["jobs"].as_array().unwrap().iter().all(|job| job["content"] == "Hello."), "a job failed");
    [starting + ending, memory, listing]
}
