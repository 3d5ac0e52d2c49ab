use testkit::*;

#[tokio::test]
async fn codex_plays_a_script_of_thinking_commands_and_edits() {
    let world = World::new().await;
    let notes = world.write("notes.txt", "one\n");
    world.openai.script([
        think("A file is wanted.").and(bash("touch made").in_pieces(3)),
        bash("touch refused"),
        edit(&notes, "one", "two"),
        stream(["All ", "done."]),
    ]);
    let thread = world.codex_client().await.start_thread(CODEX_MODEL).await;

    let turn = thread.start_turn("make FILES").await;
    turn.next_approval().await.accept().await;
    turn.next_approval().await.decline().await;
    turn.next_approval().await.accept().await;

    let outcome = turn.completed().await;
    assert_eq!(outcome.command_statuses(), [Status::Completed, Status::Declined]);
    assert_eq!(outcome.statuses_of("fileChange"), [Status::Completed]);
    assert_eq!(outcome.deltas("item/reasoning/summaryTextDelta"), "A file is wanted.");
    assert_eq!((outcome.answer(), &*outcome.streamed()), ("All done.", "All done."));
    assert!(world.project.join("made").exists() && !world.project.join("refused").exists());
    assert_eq!(world.read(notes), "two\n");
    assert_eq!(world.openai.request(3).await.count("make FILES"), 1);
    assert_eq!(thread.history().await[0].prompts(), ["make FILES"]);
}

#[tokio::test]
async fn a_gate_holds_a_reply_for_steering_or_interrupting() {
    let world = World::new().await;
    let (first, never) = (Gate::new(), Gate::new());
    world.openai.script([stream(["Half", " way"]).held_after(1, &first), hold(&never).and(say("Unsent."))]);
    world.openai.when("STEERED", [say("Turned.")]);
    let thread = world.codex_client().await.start_thread(CODEX_MODEL).await;

    let turn = thread.start_turn("go").await;
    turn.wait_for_text("Half").await;
    turn.steer("STEERED").await;
    assert_eq!(thread.client.seen("item/agentMessage/delta").len(), 1);
    first.release();
    assert_eq!(turn.completed().await.answer(), "Turned.");

    let turn = thread.start_turn("again").await;
    never.reached().await;
    turn.interrupt().await;
    assert_eq!(turn.finished().await.status, Status::Interrupted);
}

#[tokio::test]
async fn each_scripted_failure_fails_a_codex_turn_with_its_cause() {
    let world = World::new().await;
    let thread = world.codex_client().await.start_thread(CODEX_MODEL).await;
    for (reply, cause) in [
        (Some(say("Hal").cut()), "stream closed"),
        (Some(say("Hal").failed("server_error", "it broke")), "it broke"),
        (Some(say("Hal").incomplete()), "max_output_tokens"),
        (Some(http_error(403, "not for you")), "not for you"),
        (None, "scripted no reply"),
    ] {
        world.openai.script(reply);
        let outcome = thread.start_turn("go").await.finished().await;
        assert!(outcome.error.as_ref().is_some_and(|error| error.contains(cause)), "{cause}: {:?}", outcome.error);
    }
    assert_eq!(world.openai.requests().len(), 5);
}

#[tokio::test]
async fn a_paused_client_reads_nothing_until_it_resumes() {
    let world = World::new().await;
    let socket = world.root.join("codex.sock");
    Background::spawn(&mut world.codex(["app-server", "--listen", &format!("unix://{}", socket.display())]));
    let thread = world.connect_unix(&socket).await.initialized().await.start_thread(CODEX_MODEL).await;
    let reply = deltas(50);
    world.openai.script([say("First."), reply.clone()]);
    thread.run_turn("so that it can be resumed").await;
    let follower = world.connect_unix(&socket).await.initialized().await.resume(&thread.id).await;

    follower.client.pause_reading();
    let outcome = thread.run_turn("count").await;
    assert_eq!(follower.client.seen("item/agentMessage/delta").len(), 0);
    follower.client.resume_reading();

    assert_eq!(follower.turn(&outcome.id).completed().await.streamed(), reply.text());
}

#[tokio::test]
async fn a_tcp_client_sends_its_headers_and_learns_of_a_refusal() {
    let world = World::new().await;
    let token = world.write(world.root.join("token"), "open-sesame");
    let args = ["app-server", "--listen", "ws://127.0.0.1:0", "--ws-auth", "capability-token", "--ws-token-file"];
    let url = Background::spawn(world.codex(args).arg(token)).ws_url().await;

    assert_eq!(world.connect_tcp(&url, &[]).await.err(), Some(401));
    let client = world.connect_tcp(&url, &[("authorization", "Bearer open-sesame")]).await.unwrap().initialized().await;
    assert_eq!(client.try_call("no/such", json!({})).await.unwrap_err().code, -32600);
    client.close().await;
}
