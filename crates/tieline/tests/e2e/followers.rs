//! Several clients on one thread, and clients that come and go.

use testkit::{Gate, Status, World, bash, eventually, json, say, stream};

use crate::threads::talk;

#[tokio::test]
async fn a_client_that_resumes_at_any_moment_gets_the_answer_once() {
    let world = World::new().await;
    let (thread, late) = (world.client().await.start_thread("sonnet").await, world.client().await);
    for round in 0..6 {
        let (gate, words) = (Gate::new(), Vec::from_iter((0..40).map(|word| format!("{round}.{word} "))));
        world.anthropic.script([stream(&words).held_after(round * 8, &gate)]);
        let turn = thread.start_turn("count").await;
        gate.reached().await;
        gate.release();
        let follower = late.resume(&thread.id).await;
        turn.completed().await;

        let snapshot = &follower.opened["thread"]["turns"][round];
        let mut text = snapshot["items"][1]["text"].as_str().unwrap_or_default().to_owned();
        if snapshot["status"] == "inProgress" {
            text += &follower.turn(&turn.id).completed().await.streamed();
        }
        assert_eq!(text, words.concat());
        follower.call("thread/unsubscribe", json!({})).await;
    }
    assert!(thread.history().await.iter().all(|turn| turn.status == Status::Completed));
}

#[tokio::test]
async fn a_stalled_client_holds_up_nobody_and_loses_nothing() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    talk(&world, &thread, &["one"]).await;
    let stalled = world.client().await.resume(&thread.id).await;
    let reply = testkit::deltas(20_000);
    world.anthropic.script([reply.clone()]);

    stalled.client.pause_reading();
    let outcome = thread.run_turn("count").await;
    stalled.client.resume_reading();

    assert_eq!(outcome.streamed(), reply.text());
    assert_eq!(stalled.turn(&outcome.id).completed().await.streamed(), reply.text());
}

#[tokio::test]
async fn the_first_answer_to_an_approval_settles_it_for_all() {
    let world = World::new().await;
    world.anthropic.script([bash("echo once >> made"), say("Done.")]);
    let thread = world.client().await.start_thread("sonnet").await;
    let turn = thread.start_turn("make it").await;
    let mine = turn.next_approval().await;

    let late = world.client().await.resume(&thread.id).await;
    assert_eq!(late.opened["thread"]["status"]["activeFlags"], json!(["waitingOnApproval"]));
    let stranger = world.client().await;
    stranger.send(json!({"id": mine.id, "result": {"decision": "decline"}})).await;
    stranger.call("thread/read", json!({"threadId": thread.id})).await;
    late.client.next_approval().await.accept().await;
    mine.resolved().await;
    mine.decline().await;

    assert_eq!(turn.completed().await.command_statuses(), [Status::Completed]);
    assert_eq!(world.read("made"), "once\n");
}

#[tokio::test]
async fn a_stdio_clients_turn_ends_with_it_unless_it_asked_to_keep_it() {
    let world = World::new().await;
    for (keep_turns, status) in [(false, Status::Interrupted), (true, Status::Completed)] {
        let (gate, client) = (Gate::new(), world.connect(&mut world.tieline(["app-server"])));
        client.initialize(json!({"tieline": {"keepTurns": keep_turns, "titles": false}})).await;
        world.anthropic.script([say("Working.").held(&gate)]);
        let thread = client.start_thread("sonnet").await;
        thread.start_turn("work").await.wait_for_text("Working.").await;

        client.kill().await;
        eventually("the hub to notice", async || world.hub_status().await.clients == Some(0)).await;
        if keep_turns {
            gate.release();
        }
        eventually("the turn to end", async || world.hub_status().await.turns == Some(0)).await;

        let reader = world.client().await;
        assert_eq!(reader.history(&thread.id).await[0].status, status);
        reader.close().await;
    }
}

#[tokio::test]
async fn an_approval_that_no_client_can_show_is_declined() {
    let world = World::new().await;
    world.anthropic.script([bash("touch made"), say("Understood.")]);
    let thread = world.client().await.start_thread("sonnet").await;
    let other = world.client().await.resume(&thread.id).await;
    let turn = thread.start_turn("make it").await;

    for client in [&thread.client, &other.client] {
        let id = client.next_approval().await.id;
        client.send(json!({"id": id, "error": {"code": -32601, "message": "no such method"}})).await;
    }

    assert_eq!(turn.finished().await.command_statuses(), [Status::Declined]);
}
