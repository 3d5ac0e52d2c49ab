//! What goes wrong with Claude, and what the user is told.

use testkit::{Request, Status, World, computed, eventually, http_error, json, say, stream};

use crate::claude_scene::{assert_stored, full_access, notices, set_claude_settings, stand_in, text};

async fn failure_in(world: &World) -> String {
    let outcome = full_access(world).await.start_turn("hello").await.finished().await;
    assert_eq!((outcome.status, outcome.item_types()), (Status::Failed, vec!["userMessage"]));
    outcome.turn["error"].to_string()
}

#[tokio::test]
async fn an_api_error_dressed_as_success_fails_its_turn_with_a_code_a_cause_and_a_remedy() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    let cases = [
        (403, "no access for you", "other", "claude auth login"),
        (429, "slow down", "rateLimitExceeded", "wait for the limit"),
        (529, "Overloaded", "serverOverloaded", "try again"),
        (500, "it broke", "internalServerError", "send the message again"),
        (400, "not like that", "badRequest", "change the message"),
    ];
    // Claude Code may ask several times before it gives up, so the newest prompt picks the reply.
    let reply = move |request: &Request| {
        let conversation = request.conversation();
        let newest = cases.iter().rfind(|(status, ..)| conversation.contains(&format!("prompt-{status}")));
        newest
            .filter(|_| !conversation.contains("recovered?"))
            .map_or(say("Yes."), |(status, cause, ..)| http_error(*status, cause))
    };
    world.anthropic.always("", computed(reply));

    let mut outcomes = Vec::new();
    for (status, cause, code, remedy) in cases {
        let outcome = thread.start_turn(&format!("prompt-{status}")).await.finished().await;
        let message = outcome.error.clone().unwrap();
        assert_eq!((outcome.status, outcome.item_types()), (Status::Failed, vec!["userMessage"]));
        assert_eq!(outcome.turn["error"]["codexErrorInfo"], code, "{message}");
        assert!(message.contains(cause) && message.contains(remedy) && !message.contains("/login"), "{message}");
        outcomes.push(outcome);
    }
    outcomes.push(thread.run_turn("recovered?").await);
    assert_stored(&world, &thread.id, &Vec::from_iter(&outcomes)).await;
}

#[tokio::test]
async fn a_retry_shows_as_a_passing_row_and_a_cut_stream_doubles_no_text() {
    let world = World::builder().env("CLAUDE_CODE_MAX_RETRIES", "2").build().await;
    let thread = full_access(&world).await;
    world.anthropic.script([http_error(500, "it broke"), say("Back."), stream(["Half a"]).cut(), say("Half a loaf.")]);

    let retried = thread.run_turn("one").await;
    let cut = thread.run_turn("two").await;

    let row = retried.seen("error")[0];
    assert_eq!(json!([row["error"]["message"], row["willRetry"]]), json!(["Reconnecting... 1/2", true]));
    assert!(text(&row["error"]["additionalDetails"]).contains("HTTP 500"));
    assert_eq!(String::from_iter(cut.items_of("agentMessage").iter().map(|item| text(&item["text"]))), "Half a loaf.");
    assert_stored(&world, &thread.id, &[&retried, &cut]).await;
}

#[tokio::test]
async fn a_full_window_and_a_dead_connection_have_their_own_codes() {
    let world = World::builder().env("DISABLE_COMPACT", "1").build().await;
    world.anthropic.always("", http_error(400, "prompt is too long: 2000000 tokens > 1000000 maximum"));
    assert!(failure_in(&world).await.contains("contextWindowExceeded"));

    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let world =
        World::builder().env("ANTHROPIC_BASE_URL", format!("http://{}", server.local_addr().unwrap())).build().await;
    tokio::spawn(async move { while server.accept().await.is_ok() {} });
    assert!(failure_in(&world).await.contains("httpConnectionFailed"));
}

#[tokio::test]
async fn a_missing_old_or_signed_out_claude_is_named_with_its_remedy() {
    let world = World::builder().without("claude").build().await;
    let client = world.client().await;
    let error = match client.try_call("thread/start", json!({"model": "sonnet"})).await {
        Ok(_) => failure_in(&world).await,
        Err(error) => error.message,
    };
    assert!(error.contains("claude") && error.contains("install"), "{error}");

    let old = "case $1 in --version) echo '1.0.3 (Claude Code)' ;; *) echo 'unknown option' >&2; exit 1 ;; esac";
    let error = failure_in(&World::builder().stub("claude", old).build().await).await;
    assert!(error.contains("1.0.3 is too old") && error.contains("claude update"), "{error}");
    let error = failure_in(&stand_in(json!({"claude_code_version": "2.1.340"}), "").build().await).await;
    assert!(error.contains("2.1.340 is too old"), "{error}");

    let error = failure_in(&World::builder().env_remove("ANTHROPIC_API_KEY").build().await).await;
    assert!(
        error.contains("Not logged in") && error.contains("claude auth login") && error.contains("other"),
        "{error}"
    );
}

#[tokio::test]
async fn a_failure_to_start_gives_a_remedy_and_never_claude_codes_own_words() {
    let world = World::builder().env("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:port").build().await;

    let error = failure_in(&world).await;

    assert!(error.contains("correct HTTPS_PROXY") && error.contains("startup failure: proxy_invalid"), "{error}");
    assert!(!(error + &world.hub_log()).contains("hunter2"));
}

#[tokio::test]
async fn what_is_understood_of_a_drifted_stream_shows_and_a_result_ends_the_turn_of_a_process_that_stays() {
    let lines = r#"not JSON at all
{"type":"system","subtype":"init","mcp_servers":null,"new_field":{"a":1}}
{"type":"hologram","depth":3}
{"type":"system","subtype":"model_refusal_fallback","content":"Switched to another model."}
{"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"smell_delta","smell":"rose"}}}
{"type":"assistant","uuid":null,"message":{"usage":null,"content":[{"type":"smell"},{"type":"text","text":"Understood.","new":1}]}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Teleport","input":{"to":null}}]}}
{"type":"result","subtype":"success","is_error":false,"result":null,"modelUsage":[7]}"#;
    let world = stand_in(json!({}), lines).build().await;
    let thread = full_access(&world).await;

    let outcome = thread.run_turn("hello").await;

    assert_eq!((outcome.answer(), outcome.streamed().as_str()), ("Understood.", "Understood."));
    assert_eq!(outcome.statuses_of("mcpToolCall"), [Status::Failed]);
    assert_eq!(notices(&thread), "Switched to another model.\n");
    thread.call("thread/unsubscribe", json!({})).await;
    eventually("the process to be stopped", async || world.processes_named("claude").is_empty()).await;
}

#[tokio::test]
async fn a_message_that_the_users_own_hook_blocks_says_why() {
    let world = World::new().await;
    let hook = json!({"type": "command", "command": "echo no-secrets-please >&2; exit 2"});
    set_claude_settings(&world, json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}));
    let thread = full_access(&world).await;

    thread.start_turn("my password is").await.finished().await;

    assert!(notices(&thread).contains("no-secrets-please"), "{}", notices(&thread));
    assert!(world.anthropic.requests().is_empty());
}
