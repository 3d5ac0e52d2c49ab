//! From sending a prompt to reading the first delta of its answer, with the real agents on a scripted API. Each run
//! starts a new agent and pauses before each prompt, as a person does to type, so neither side is timed starting up.

use std::time::Duration;

use testkit::{CODEX_MODEL, Claude, Ran, Thread, World, json, say};

use super::{
    sampling::{interleaved, median, timed},
    server::{Server, quiet, start_thread},
    table::{Pair, Row, Target},
};

pub const RUNS: usize = 7;
const FOLLOW_UPS: usize = 7;
pub const PROMPT: &str = "Greet me.";
pub const ANSWER: &str = "Hello.";

pub async fn measure() -> Vec<Row> {
    let (tieline, direct) = (Server::tieline().await, Server::codex().await);
    for api in [&tieline.world, &direct.world].into_iter().flat_map(|world| [&world.anthropic, &world.openai]) {
        api.always("", say(ANSWER));
    }
    let claude =
        interleaved(RUNS, async || served(&tieline, "sonnet").await, async || claude_alone(&direct.world).await).await;
    let codex =
        interleaved(RUNS, async || served(&tieline, CODEX_MODEL).await, async || served(&direct, CODEX_MODEL).await)
            .await;
    rows("Claude", "claude", claude).chain(rows("Codex", "codex", codex)).collect()
}

/// Each turn takes a checkpoint here, which must not hold its answer back. Both sides work in the same repository.
pub async fn measure_in_large_repository() -> Vec<Row> {
    let (tieline, direct) = (Server::tieline().await, Server::codex().await);
    [&tieline, &direct].iter().for_each(|server| server.world.openai.always("", say(ANSWER)));
    (0..100_000).for_each(|number| drop(tieline.world.write(format!("{}/{number}.txt", number / 100), "text")));
    Ran::of(&mut tieline.world.command("sh", ["-ec", "git init --quiet; git add ."])).await.success();
    let follow = async |server: &Server| {
        let client = server.connect().await;
        let thread = client.start_thread_with(CODEX_MODEL, json!({"cwd": tieline.world.project})).await;
        time_turn(&thread).await;
        thread
    };
    let (ours, theirs) = (follow(&tieline).await, follow(&direct).await);
    let after_pause = async |thread: &Thread| {
        tokio::time::sleep(Duration::from_millis(1500)).await;
        [time_turn(thread).await]
    };
    let [time] = interleaved(RUNS + 4, async || after_pause(&ours).await, async || after_pause(&theirs).await).await;
    vec![Row::new("First delta, Codex, among 100,000 files", "codex", time, "ms", Target::Within(1.1, 2.0))]
}

fn rows(vendor: &str, peer: &'static str, figures: [Pair; 2]) -> impl Iterator<Item = Row> {
    ["first turn", "follow-up"].into_iter().zip(figures).map(move |(turn, figures)| {
        Row::new(format!("First delta, {vendor}, {turn}"), peer, figures, "ms", Target::Within(1.1, 2.0))
    })
}

pub async fn served(server: &Server, model: &str) -> [f64; 2] {
    let client = server.connect().await;
    let thread = start_thread(&client, model).await;
    let times = converse(async || time_turn(&thread).await).await;
    server.shut_down(&client).await;
    times
}

pub async fn time_turn(thread: &Thread) -> f64 {
    let (time, turn) = timed(async {
        let turn = thread.start_turn(PROMPT).await;
        turn.next("item/agentMessage/delta").await;
        turn
    })
    .await;
    assert_eq!(turn.completed().await.answer(), ANSWER);
    time
}

async fn claude_alone(world: &World) -> [f64; 2] {
    let mut claude = Claude::start(world, &["--model", "sonnet"]).await;
    let times = converse(async || {
        let (time, _) = timed(async {
            claude.prompt(PROMPT).await;
            claude.until("its first delta", |message| message["event"]["type"] == "content_block_delta").await
        })
        .await;
        assert_eq!(claude.result().await["result"], ANSWER);
        time
    })
    .await;
    drop(claude);
    quiet(world).await;
    times
}

/// The time of the first turn, and the median of the follow-ups.
pub async fn converse(mut turn: impl AsyncFnMut() -> f64) -> [f64; 2] {
    tokio::time::sleep(Duration::from_secs(2)).await;
    let first = turn().await;
    let mut follow_ups = Vec::new();
    for _ in 0..FOLLOW_UPS {
        tokio::time::sleep(Duration::from_millis(100)).await;
        follow_ups.push(turn().await);
    }
    [first, median(follow_ups)]
}
