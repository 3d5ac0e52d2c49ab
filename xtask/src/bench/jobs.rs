//! `tieline run` on a warm Codex against `codex exec`. Both are read-only, in a repository, and get a one-line answer.

use std::process::Stdio;

use futures_util::future::join_all;
use testkit::{CODEX_MODEL, Gate, Ran, World, hold, json, say};
use tokio::process::Command;

use super::{
    memory::megabytes,
    sampling::{interleaved, timed},
    server::quiet,
    table::{Pair, Row, Target},
};

const AT_ONCE: usize = 20;
const ANSWER: &str = "Hello.";

struct Side {
    world: World,
    command: fn(&World) -> Command,
}

pub async fn measure() -> Vec<Row> {
    let ours = Side::new(|world| world.tieline(["run", "-a", "codex", "Greet me."])).await;
    let peer = Side::new(|world| world.codex(["exec", "--sandbox", "read-only", "Greet me."])).await;
    let [one] = interleaved(41, async || [ours.time(1).await], async || [peer.time(1).await]).await;
    let [many] = interleaved(9, async || [ours.time(AT_ONCE).await], async || [peer.time(AT_ONCE).await]).await;
    let [memory] = interleaved(3, async || [ours.megabytes().await], async || [peer.megabytes().await]).await;
    // Its Codex would share pages with the next one.
    ours.world.stop_hub().await;
    quiet(&ours.world).await;
    let bare = Pair { ours: memory.ours, peer: peer.megabytes_of_one_codex().await };
    vec![
        Row::new("One short job, hub running", "codex exec", one, "ms", Target::AtMost(0.5)),
        Row::new("20 Codex jobs at once, time", "codex exec", many, "ms", Target::AtMost(0.5)),
        Row::new("20 Codex jobs at once, memory", "codex exec", memory, "MB", Target::AtMost(0.25)),
        Row::new("20 Codex jobs at once, memory beside a bare Codex", "codex app-server", bare, "MB", Target::None),
    ]
}

impl Side {
    async fn new(command: fn(&World) -> Command) -> Self {
        let world = World::builder().unchecked().config(&format!("jobs.max_concurrent = {AT_ONCE}")).build().await;
        Ran::of(&mut world.command("git", ["init", "--quiet"])).await.success();
        Self { world, command }
    }

    async fn run(&self, count: usize) {
        let one = async |_| Ran::of((self.command)(&self.world).stdin(Stdio::null())).await.success();
        for answer in join_all((0..count).map(one)).await {
            assert_eq!(answer.trim(), ANSWER);
        }
    }

    async fn time(&self, count: usize) -> f64 {
        self.world.openai.script(vec![say(ANSWER); count]);
        // What the last run left to tidy up is no part of this one.
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        timed(self.run(count)).await.0
    }

    /// The memory of every process, Codex's too, while each job waits for its model.
    async fn megabytes(&self) -> f64 {
        self.megabytes_during(self.run(AT_ONCE)).await
    }

    /// The least that any program could need which runs the same work in Codex.
    async fn megabytes_of_one_codex(&self) -> f64 {
        let client = self.world.codex_client().await;
        let one = async |_| {
            let thread = client.start_thread_with(CODEX_MODEL, json!({"sandbox": "read-only"})).await;
            thread.run_turn("Greet me.").await;
        };
        self.megabytes_during(async { drop(join_all((0..AT_ONCE).map(one)).await) }).await
    }

    async fn megabytes_during(&self, work: impl Future<Output = ()>) -> f64 {
        let (gate, asked) = (Gate::new(), self.world.openai.requests().len());
        self.world.openai.script(vec![hold(&gate).and(say(ANSWER)); AT_ONCE]);
        let measured = async {
            self.world.openai.request(asked + AT_ONCE - 1).await;
            let megabytes = megabytes(&self.world.processes());
            gate.release();
            megabytes
        };
        tokio::join!(measured, work).0
    }
}
