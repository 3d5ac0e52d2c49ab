//! `--host` through the real `ssh` and `sshd` on loopback, against the same hub's own socket, once both are connected.

use std::time::Duration;

use testkit::{CODEX_MODEL, Sshd, Thread, World, deltas, say};

use super::{
    first_delta::{ANSWER, time_turn},
    sampling::{interleaved, timed},
    server::{Server, start_thread},
    stream::DELTAS,
    table::{Row, Target},
};

pub async fn measure() -> Vec<Row> {
    let (here, there) = (World::builder().unchecked().build().await, Server::tieline_on_replay().await);
    let sshd = Sshd::start("box", &there.world).await;
    sshd.make_known_to(&here);
    there.world.openai.always("", say(ANSWER));
    let far = here.connect(&mut here.tieline(["app-server", "--host", "box"])).initialized().await;
    let near = there.connect().await;

    let after_pause = async |thread: &Thread| {
        tokio::time::sleep(Duration::from_millis(200)).await;
        [time_turn(thread).await]
    };
    let (ours, theirs) = (start_thread(&far, CODEX_MODEL).await, start_thread(&near, CODEX_MODEL).await);
    let [first] = interleaved(21, async || after_pause(&ours).await, async || after_pause(&theirs).await).await;
    // The replaying stand-in, so that the link is what holds the stream back.
    let (ours, theirs) = (start_thread(&far, "sonnet").await, start_thread(&near, "sonnet").await);
    let [rate] = interleaved(9, async || rate(&ours).await, async || rate(&theirs).await).await;
    vec![
        Row::new("First delta through --host", "local", first, "ms", Target::Within(1.0, 5.0)),
        Row::new("20,000 deltas through --host, rate", "local", rate, "/s", Target::AtLeast(0.5)),
    ]
}

async fn rate(thread: &Thread) -> [f64; 1] {
    tokio::time::sleep(Duration::from_millis(500)).await;
    let (milliseconds, turn) = timed(async {
        let turn = thread.start_turn(&DELTAS.to_string()).await;
        turn.ended().await;
        turn
    })
    .await;
    assert!(turn.completed().await.streamed() == deltas(DELTAS).text(), "the deltas do not add up to the reply");
    [DELTAS as f64 / (milliseconds / 1000.0)]
}
