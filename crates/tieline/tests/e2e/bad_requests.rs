//! A wrong request gets an error that names the field, and changes nothing.

use testkit::{World, json};

use crate::threads::{prompts, talk};

#[tokio::test]
async fn each_mistake_is_named_and_the_thread_lives_on() {
    let world = World::builder().without("codex").build().await;
    let client = world.client().await;
    let thread = client.start_thread("sonnet").await;
    talk(&world, &thread, &["one"]).await;
    let (id, text) = (&thread.id, json!([{"type": "text", "text": "ask-refused"}]));

    for (method, params, named) in [
        ("thread/read", json!({}), "threadId"),
        ("thread/read", json!({"threadId": 7}), "threadId"),
        ("thread/resume", json!({"threadId": "nothing"}), "threadId: thread not found"),
        ("thread/start", json!({"model": "sonnet", "cwd": "/no/such/folder"}), "cwd: /no/such/folder"),
        ("thread/start", json!({"model": "sonnet", "sandbox": "loose"}), "sandbox"),
        ("thread/start", json!({"model": "gpt-test"}), "needs Codex"),
        ("thread/list", json!({"limit": -1}), "limit"),
        ("thread/list", json!({"cursor": "made up"}), "cursor"),
        ("thread/list", json!({"sortKey": "size"}), "sortKey"),
        ("thread/turns/list", json!({"threadId": id, "cursor": "[]"}), "cursor"),
        ("thread/items/list", json!({"threadId": id, "turnId": "nothing"}), "turn not found"),
        ("thread/fork", json!({"threadId": id, "lastTurnId": "nothing"}), "lastTurnId"),
        ("thread/revert", json!({"threadId": id, "beforeTurnId": "nothing"}), "beforeTurnId"),
        ("thread/rollback", json!({"threadId": id, "numTurns": 0}), "numTurns"),
        ("thread/name/set", json!({"threadId": id, "name": " \n"}), "name"),
        ("thread/goal/set", json!({"threadId": id, "status": "active"}), "objective"),
        ("thread/queue/add", json!({"threadId": id, "input": text}), "clientUserMessageId"),
        ("turn/start", json!({"threadId": id}), "input"),
        ("turn/start", json!({"threadId": id, "input": [{"type": "text"}]}), "input[0]"),
        ("turn/start", json!({"threadId": id, "input": text, "approvalPolicy": "always"}), "approvalPolicy"),
        ("turn/start", json!({"threadId": id, "input": text, "cwd": "gone"}), "cwd"),
        ("turn/steer", json!({"threadId": id, "input": text, "expectedTurnId": "x"}), "no active turn to steer"),
        ("turn/interrupt", json!({"threadId": id}), "turnId"),
    ] {
        let error = client.try_call(method, params.clone()).await.expect_err(&format!("{method} {params}"));
        assert!(error.code == -32600 && error.message.contains(named), "{method} {params}: {error:?}");
    }
    assert_eq!(client.try_call("no/such/method", json!({})).await.unwrap_err().code, -32601);
    assert_eq!(thread.try_call("thread/no/such/method", json!({})).await.unwrap_err().code, -32601);

    talk(&world, &thread, &["two"]).await;
    assert_eq!(prompts(&thread.history().await), ["ask-one", "ask-two"]);
}

#[tokio::test]
async fn nothing_is_served_before_initialize_or_initialized_twice() {
    let world = World::new().await;
    let client = world.connect(&mut world.tieline(["app-server"]));
    assert_eq!(client.try_call("thread/list", json!({})).await.unwrap_err().message, "Not initialized");
    assert!(client.try_call("initialize", json!({})).await.unwrap_err().message.contains("clientInfo"));

    let client = client.initialized().await;
    let again = json!({"clientInfo": {"name": "again", "version": "1"}});
    assert_eq!(client.try_call("initialize", again).await.unwrap_err().message, "Already initialized");
}

#[tokio::test]
async fn a_thread_whose_folder_is_gone_can_be_read_and_moved() {
    let world = World::new().await;
    let folder = world.write("gone/file", "").parent().unwrap().to_owned();
    let thread = world.client().await.start_thread_with("sonnet", json!({"cwd": folder})).await;
    talk(&world, &thread, &["one"]).await;
    world.stop_hub().await;
    std::fs::remove_dir_all(&folder).unwrap();

    let thread = world.client().await.resume(&thread.id).await;
    let refusal = thread.try_call("turn/start", json!({"input": [{"type": "text", "text": "hi"}]})).await.unwrap_err();
    assert!(refusal.message.contains("is not a folder; create it, or name another"), "{refusal:?}");

    thread.call("thread/settings/update", json!({"cwd": world.project})).await;
    talk(&world, &thread, &["two"]).await;
    assert_eq!(world.anthropic.last_request().count("said-one"), 1);
}
