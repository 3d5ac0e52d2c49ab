//! Large work costs the hub and its clients no more than its size warrants.

use testkit::{Outcome, Status, World, bash, say, write};

use crate::{
    claude_scene::{full_access, text},
    claude_subagents::{cast, subagent},
};

fn bytes_sent(outcome: &Outcome) -> usize {
    outcome.messages.iter().map(|message| message.to_string().len()).sum()
}

async fn assert_hub_is_small(world: &World) {
    let pid = world.hub_pid().await;
    let hub = world.processes().into_iter().find(|process| process.pid == pid).unwrap();
    assert!(hub.resident_bytes < 200 << 20, "{hub:?}");
}

#[tokio::test]
async fn a_5_mb_write_in_10_000_pieces_is_sent_only_a_few_times_over() {
    let world = World::builder().env("DISABLE_COMPACT", "1").build().await;
    let thread = full_access(&world).await;
    let (path, content) =
        (world.project.join("large.txt"), String::from_iter((0..100_000).map(|n| format!("{n:049}\n"))));
    world.anthropic.script([write(&path, &content).in_pieces(10_000), say("Done.")]);

    let outcome = thread.start_turn("write").await.finished().await;

    assert!(text(&outcome.item("fileChange")["changes"][0]["diff"]) == content && world.read(path) == content);
    assert!(bytes_sent(&outcome) < 8 * content.len());
    assert_hub_is_small(&world).await;
}

#[tokio::test]
async fn a_100_mb_output_never_passes_through_the_hub() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    world
        .anthropic
        .script([bash("yes 123456789 | head -c 100000000; until [ -e go ]; do sleep 0.05; done"), say("Done.")]);

    let turn = thread.start_turn("flood").await;
    assert!(text(&turn.next("item/commandExecution/outputDelta").await["delta"]).contains("bytes left out"));
    world.write("go", "");

    let outcome = turn.completed().await;
    assert!(text(&outcome.item("commandExecution")["aggregatedOutput"]).starts_with("123456789\n"));
    assert!(bytes_sent(&outcome) < 2 << 20);
    assert_hub_is_small(&world).await;
}

#[tokio::test]
async fn a_long_output_keeps_its_end() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    world.anthropic.script([bash("seq 9000"), bash("seq 90000"), say("Done.")]);

    let outcome = thread.run_turn("count").await;

    let [long, longer] = [0, 1].map(|index| text(&outcome.items_of("commandExecution")[index]["aggregatedOutput"]));
    assert!(long.lines().eq((1..=9000).map(|number| number.to_string())), "{long}");
    assert!(
        longer.starts_with("1\n2\n") && longer.contains("bytes left out") && longer.trim_end().ends_with("\n90000")
    );
}

#[tokio::test]
async fn fifty_subagents_at_once_each_get_a_thread_and_two_cards() {
    let builder = World::builder().env("CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY", "50");
    let (world, gate) = (builder.env("CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS", "50").build().await, testkit::Gate::new());
    let crowd = (0..50).map(|number| subagent(&format!("helper {number}"), false)).reduce(testkit::Reply::and).unwrap();
    cast(
        &world,
        vec![
            ("task of helper", vec![testkit::hold(&gate).and(say("Helped."))]),
            ("lead-prompt", vec![crowd, say("Done.")]),
        ],
    );
    let thread = full_access(&world).await;

    let turn = thread.start_turn("lead-prompt").await;
    world.anthropic.request(50).await;
    gate.release();
    let outcome = turn.completed().await;

    let cards = outcome.items_of("collabAgentToolCall");
    assert!(cards.len() == 100 && bytes_sent(&outcome) < 50 * 4000);
    let clean_waits = cards.iter().filter(|card| card["tool"] == "wait" && card["status"] == "completed");
    assert_eq!(clean_waits.count(), 1, "only the last to end leaves no agent running");
    for card in cards.iter().filter(|card| card["tool"] == "spawnAgent") {
        let child = text(&card["receiverThreadIds"][0]);
        thread.client.next_where("turn/completed", |params| params["threadId"] == child).await;
        let history = thread.client.history(child).await;
        assert_eq!((history[0].status, history[0].answer()), (Status::Completed, "Helped."));
    }
    assert_hub_is_small(&world).await;
}
