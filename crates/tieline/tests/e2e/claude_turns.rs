//! Prompts, answers, settings and memory in a Claude thread.

use std::time::Duration;

use testkit::{Gate, Status, World, bash, hold, json, say, stream, think, tool};

use crate::claude_scene::{PNG, assert_stored, full_access, notices, text, wait_for_file};

#[tokio::test]
async fn thinking_text_and_tokens_stream_and_each_turn_runs_with_its_own_settings() {
    let world = World::new().await;
    let thread = world.client().await.start_thread_with("sonnet", json!({"developerInstructions": "Be brief."})).await;
    world.anthropic.script([think("Let me see.").in_pieces(3).and(stream(["A ", "pixel."])).usage(1200, 30)]);
    let input = json!([
        {"type": "text", "text": "What is this?"},
        {"type": "localImage", "path": world.write("mislabelled.jpg", PNG)},
        {"type": "localImage", "path": "missing.png"},
    ]);

    let first = thread.start_turn_with("", json!({"input": input, "effort": "low"})).await.completed().await;

    assert_eq!(first.item_types(), ["userMessage", "reasoning", "agentMessage"]);
    assert_eq!(first.deltas("item/reasoning/summaryTextDelta"), "Let me see.");
    assert_eq!(first.item("reasoning")["summary"], json!(["Let me see."]));
    assert_eq!((first.streamed().as_str(), first.answer()), ("A pixel.", "A pixel."));
    let gauge = &first.seen("thread/tokenUsage/updated")[0]["tokenUsage"];
    assert_eq!(gauge["last"]["totalTokens"], 1230);
    assert!(gauge["modelContextWindow"].as_u64().unwrap() >= 200_000);
    let request = world.anthropic.last_request();
    assert!(request.contains("image/png") && request.contains("Be brief."));
    assert_eq!(
        json!([request.body["thinking"]["display"], request.body["output_config"]["effort"]]),
        json!(["summarized", "low"])
    );
    assert!(notices(&thread).contains("missing.png"));

    world.anthropic.script([think("Quietly.").and(say("Same.")).usage(1500, 10)]);
    let settings = json!({"model": "opus", "effort": "max", "summary": "none"});
    let second = thread.start_turn_with("And now?", settings).await.completed().await;

    assert_eq!(
        json!([second.item("reasoning")["summary"], second.item("reasoning")["content"]]),
        json!([[], ["Quietly."]])
    );
    let request = world.anthropic.last_request();
    assert!(request.model().contains("opus") && request.body["thinking"]["display"] != "summarized");
    assert_eq!(request.body["output_config"]["effort"], "max");
    assert_eq!(second.seen("thread/tokenUsage/updated").pop().unwrap()["tokenUsage"]["total"]["totalTokens"], 2740);
    assert_eq!(world.processes_named("claude").len(), 1);
    assert_stored(&world, &thread.id, &[&first, &second]).await;
}

#[tokio::test]
async fn a_steer_joins_its_turn_whether_claude_is_writing_or_running_a_command() {
    let (world, gate) = (World::new().await, Gate::new());
    let thread = full_access(&world).await;
    world.anthropic.script([say("First.").held(&gate), bash(wait_for_file("go")), say("Last.")]);

    let turn = thread.start_turn("begin").await;
    turn.wait_for_text("First.").await;
    turn.steer("steer-one").await;
    gate.release();
    turn.item_started("commandExecution").await;
    turn.steer("steer-two").await;
    // The answer to this comes from Claude Code, which has had the steer by then.
    thread.call("mcpServerStatus/list", json!({})).await;
    world.write("go", "");
    world.anthropic.script([say("Last.")]);

    let outcome = turn.completed().await;
    assert_eq!(outcome.prompts(), ["begin", "steer-one", "steer-two"]);
    assert_eq!(outcome.answer(), "Last.");
    assert_stored(&world, &thread.id, &[&outcome]).await;
    world.client().await.resume(&thread.id).await.run_turn("again").await;
    let request = world.anthropic.last_request();
    assert_eq!(
        ["steer-one", "steer-two", "First.", "earlier-conversation"].map(|fact| request.count(fact)),
        [1, 1, 1, 0]
    );
}

#[tokio::test]
async fn an_interrupt_keeps_what_was_shown_and_ends_the_command() {
    let (world, gate) = (World::new().await, Gate::new());
    let thread = full_access(&world).await;
    world.anthropic.script([
        stream(["so-far", " never"]).held_after(1, &gate),
        bash("echo begun; sleep 600"),
        say("Here."),
    ]);

    let writing = thread.start_turn("write").await;
    writing.wait_for_text("so-far").await;
    writing.interrupt().await;
    let writing = writing.finished().await;
    let running = thread.start_turn("run").await;
    assert_eq!(running.next("item/commandExecution/outputDelta").await["delta"], "begun\n");
    let sleep = world.processes_named("sleep")[0].pid;
    running.interrupt().await;
    let running = running.finished().await;

    assert_eq!((writing.status, writing.answer()), (Status::Interrupted, "so-far"));
    assert_eq!((running.status, running.command_statuses()), (Status::Interrupted, vec![Status::Failed]));
    assert_eq!(running.item("commandExecution")["aggregatedOutput"], "begun\n");
    world.gone(sleep).await;
    let next = thread.run_turn("next").await;
    assert_eq!(world.anthropic.last_request().count("so-far"), 1);
    assert_stored(&world, &thread.id, &[&writing, &running, &next]).await;
}

#[tokio::test]
async fn a_turn_that_is_interrupted_as_it_starts_ends_and_the_next_one_works() {
    let (world, never) = (World::new().await, Gate::new());
    let is_doomed =
        |request: &testkit::Request| request.conversation().rfind("doomed-") > request.conversation().rfind("proper-");
    world.anthropic.always(
        "",
        testkit::computed(
            move |request| if is_doomed(request) { hold(&never).and(say("Late.")) } else { say("Fine.") },
        ),
    );
    let thread = full_access(&world).await;

    // The first meets a process that is still starting.
    for (round, delay_ms) in [0, 0, 10, 100].into_iter().enumerate() {
        let turn = thread.start_turn(&format!("doomed-{round}")).await;
        tokio::time::sleep(Duration::from_millis(delay_ms)).await;
        turn.interrupt().await;

        assert_eq!(turn.finished().await.status, Status::Interrupted);
        assert_eq!(thread.run_turn(&format!("proper-{round}")).await.answer(), "Fine.");
    }
    let request = world.anthropic.last_request();
    assert_eq!([0, 1, 2, 3].map(|round| request.count(&format!("doomed-{round}"))), [1; 4]);
}

#[tokio::test]
async fn an_output_schema_gives_json_as_the_last_message_for_that_turn_alone() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
        "properties": {"answer": {"type": "integer"}}, "required": ["answer"], "additionalProperties": false,
    });
    world
        .anthropic
        .script([say("Thinking aloud.").and(tool("StructuredOutput", json!({"answer": 42}))), say("Plain.")]);

    let outcome = thread.start_turn_with("the-question", json!({"outputSchema": schema})).await.completed().await;

    assert_eq!(outcome.item_types(), ["userMessage", "agentMessage", "agentMessage"]);
    assert_eq!(outcome.answer(), r#"{"answer":42}"#);
    assert_eq!(thread.run_turn("and in words?").await.answer(), "Plain.");
    let request = world.anthropic.last_request();
    assert!(request.count("the-question") == 1 && !request.tool_names().contains(&"StructuredOutput".to_owned()));
}

#[tokio::test]
async fn a_compaction_outlasts_a_restart_and_one_that_fails_says_so() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    thread.call("thread/compact/start", json!({})).await;
    let empty = thread.next_turn().await.finished().await;
    assert!(empty.items_of("contextCompaction").is_empty(), "{:?}", empty.items);

    world.anthropic.script([say("One."), say("Two."), say("<summary>the-gist</summary>"), say("Three.")]);
    for prompt in ["old-detail", "newer"] {
        thread.run_turn(prompt).await;
        thread.next_turn().await;
    }
    thread.call("thread/compact/start", json!({})).await;
    let compaction = thread.next_turn().await.completed().await;
    assert_eq!(compaction.item_types(), ["contextCompaction"]);
    assert!(text(&compaction.items[0]["tieline"]["summary"]).contains("the-gist"));

    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    thread.run_turn("go on").await;
    let request = world.anthropic.last_request();
    assert_eq!(["the-gist", "old-detail"].map(|fact| request.count(fact)), [1, 0]);

    thread.next_turn().await;
    thread.call("thread/compact/start", json!({})).await;
    let failed = thread.next_turn().await.finished().await;
    assert!(failed.items_of("contextCompaction").is_empty(), "{:?}", failed.items);
    assert!(notices(&thread).contains("could not compact"));
}

#[tokio::test]
async fn a_thread_whose_session_claude_code_has_pruned_goes_on_and_says_so() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    world.anthropic.script([say("old-answer"), say("Still here.")]);
    thread.run_turn("old-prompt").await;
    world.stop_hub().await;
    std::fs::remove_dir_all(world.claude_home.join("projects")).unwrap();

    let thread = world.client().await.resume(&thread.id).await;
    // A command that needs no model must not drop the history.
    assert!(thread.run_turn("/context").await.answer().contains("Context Usage"));
    assert!(notices(&thread).contains("session is gone"));
    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    thread.run_turn("new-prompt").await;

    let request = world.anthropic.last_request();
    assert_eq!(["old-prompt", "old-answer", "new-prompt"].map(|fact| request.count(fact)), [1; 3]);
    assert_eq!(notices(&thread), "");
}

#[tokio::test]
async fn models_are_listed_before_any_turn_and_then_from_disk() {
    let counting = format!("echo >> \"$TESTKIT_WORLD/starts\"; exec '{}' \"$@\"", testkit::pinned::claude().display());
    let world = World::builder().stub("claude", &counting).without("codex").build().await;

    let models = world.client().await.list_all("model/list", json!({})).await;

    let opus = models.iter().find(|model| text(&model["id"]).starts_with("opus")).unwrap();
    assert!(
        opus["supportedReasoningEfforts"].as_array().unwrap().iter().any(|effort| effort["reasoningEffort"] == "max")
    );
    assert!(
        ["sonnet", "haiku", "opusplan"].iter().all(|id| models.iter().any(|model| model["id"] == *id)),
        "{models:?}"
    );
    world.stop_hub().await;
    assert_eq!(world.client().await.list_all("model/list", json!({})).await, models);
    assert_eq!(world.read(world.root.join("starts")), "\n");
    assert!(world.anthropic.requests().is_empty());
}
