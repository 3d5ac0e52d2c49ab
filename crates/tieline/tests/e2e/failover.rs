//! A turn that hits a usage limit, with and without `fallback_model`.

use testkit::{CODEX_MODEL, Reply, Status, World, bash, http_error, json, say};

use crate::endpoints::{self, endpoint};

/// What a ChatGPT plan answers once it is used up. It resets in June 2100.
fn codex_limit() -> Reply {
    let error = json!({"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": 4_116_744_000_u64});
    http_error(429, "").body(json!({"error": error}))
}

#[tokio::test]
async fn without_a_fallback_the_turn_fails_with_the_reset_time() {
    let world = World::new().await;
    world.openai.script([codex_limit()]);

    let outcome = world.client().await.start_thread(CODEX_MODEL).await.start_turn("go").await.finished().await;

    assert_eq!(outcome.status, Status::Failed);
    assert!(outcome.error.as_ref().unwrap().contains("2100"), "{:?}", outcome.error);
    assert_eq!(world.anthropic.requests().len(), 0);
}

#[tokio::test]
async fn claude_finishes_the_turn_that_codex_began() {
    let world = World::builder().config(r#"fallback_model = "sonnet""#).build().await;
    world.openai.script([say("Noted."), bash("echo $((6 * 7))nd >> log; cat log"), codex_limit(), say("Back again.")]);
    world.anthropic.script([say("Finished."), say("Still Claude.")]);
    let policy = json!({"sandbox": "danger-full-access", "approvalPolicy": "never"});
    let thread = world.client().await.start_thread_with(CODEX_MODEL, policy).await;
    thread.run_turn("the word is quince").await;

    let outcome = thread.run_turn("write the log").await;

    assert_eq!(outcome.item_types(), ["userMessage", "commandExecution", "agentMessage"]);
    assert_eq!(
        (outcome.answer(), outcome.seen("error").len(), outcome.seen("turn/started").len()),
        ("Finished.", 0, 1)
    );
    let facts = &thread.history().await[1].turn["tieline"];
    assert_eq!((&facts["model"], &facts["failedOverFrom"]), (&json!("sonnet"), &json!(CODEX_MODEL)));
    thread
        .client
        .next_where("warning", |params| params["message"].as_str().unwrap().contains("continues with sonnet"))
        .await;
    let request = world.anthropic.last_request();
    assert_eq!(["the word is quince", "write the log", "42nd"].map(|text| request.count(text)), [1; 3]);

    assert_eq!(thread.run_turn("who is there?").await.answer(), "Still Claude.");
    thread.start_turn_with("and now?", json!({"model": CODEX_MODEL})).await.completed().await;
    let request = world.openai.last_request();
    assert_eq!(["write the log", "42nd", "Finished.", "Still Claude."].map(|text| request.count(text)), [1; 4]);
}

#[tokio::test]
async fn codex_takes_over_from_claude_and_asks_under_the_same_turn() {
    let world = World::builder().config(&format!("fallback_model = {CODEX_MODEL:?}")).build().await;
    world.anthropic.script([http_error(429, "usage limit reached")]);
    world.openai.script([bash("touch made"), say("Finished.")]);
    let thread = world.client().await.start_thread("sonnet").await;

    let turn = thread.start_turn("make a file").await;
    turn.next_approval().await.accept().await;

    let outcome = turn.completed().await;
    assert_eq!((outcome.prompts(), outcome.answer()), (vec!["make a file".to_owned()], "Finished."));
    assert_eq!(world.openai.last_request().count("make a file"), 1);
    assert_eq!(thread.history().await.len(), 1);
}

#[tokio::test]
async fn another_codex_model_takes_over_and_gets_the_prompt_once() {
    let world = World::builder().config(r#"fallback_model = "gpt-small""#).build().await;
    world.openai.script([say("Noted."), codex_limit(), say("Finished.")]);
    let thread = world.client().await.start_thread(CODEX_MODEL).await;
    thread.run_turn("the word is quince").await;

    assert_eq!(thread.run_turn("carry it out").await.answer(), "Finished.");

    let request = world.openai.last_request();
    assert_eq!(
        (request.model(), request.count("the word is quince"), request.count("carry it out")),
        ("gpt-small", 1, 1)
    );
}

#[tokio::test]
async fn only_a_limit_fails_over_and_only_once() {
    let world = World::new().await;
    let api = endpoint(&world, &format!("fallback_model = {:?}", endpoints::MODEL), "").await;
    world.openai.script([http_error(400, "a bad request"), codex_limit()]);
    api.script([http_error(429, "used up as well").header("retry-after", "3600")]);
    let thread = world.client().await.start_thread(CODEX_MODEL).await;

    for cause in ["a bad request", "used up as well"] {
        let outcome = thread.start_turn("go").await.finished().await;
        assert!(outcome.error.as_ref().unwrap().contains(cause), "{:?}", outcome.error);
        assert_eq!(outcome.seen("error").len(), 1);
    }
    assert_eq!((world.openai.requests().len(), api.requests().len()), (2, 1));
}
