//! `tieline send` to an idle Codex thread of the hub, against `codex queue` to an idle thread of `codex app-server`.
//! Each is timed from the start of the command until the model is asked.

use std::time::Instant;

use testkit::{CODEX_MODEL, Ran, Thread, World, say};
use tokio::process::Command;

use super::{
    sampling::interleaved,
    table::{Row, Target},
};

const TEXT: &str = "Greet me.";

pub async fn measure() -> Vec<Row> {
    let (ours, peer) = (World::builder().unchecked().build().await, World::builder().unchecked().build().await);
    let threads = [
        ours.client().await.start_thread(CODEX_MODEL).await,
        peer.codex_client().await.start_thread(CODEX_MODEL).await,
    ];
    for (world, thread) in [&ours, &peer].into_iter().zip(&threads) {
        world.openai.always("", say("Hello."));
        thread.run_turn(TEXT).await;
    }
    let [figures] = interleaved(
        5,
        async || [time(&ours, &threads[0], ours.tieline(["send", &threads[0].id, TEXT])).await],
        async || [time(&peer, &threads[1], peer.codex(["queue", "--thread", &threads[1].id, "--message", TEXT])).await],
    )
    .await;
    let work = "Message to an idle hub thread, until its model is asked";
    vec![Row::new(work, "codex queue", figures, "ms", Target::AtMost(0.5))]
}

async fn time(world: &World, thread: &Thread, mut command: Command) -> f64 {
    // Codex looks at its queue on a timer, so a message sent just after the last one's turn would always wait longest.
    let asked = world.openai.requests().len();
    tokio::time::sleep(std::time::Duration::from_millis(1700 * asked as u64 % 10_000)).await;
    let (ended, start) = (thread.client.seen("turn/completed").len(), Instant::now());
    Ran::of(&mut command).await.success();
    let request = world.openai.request(asked).await;
    testkit::eventually("the turn's end", async || thread.client.seen("turn/completed").len() > ended).await;
    (request.at - start).as_secs_f64() * 1000.0
}
