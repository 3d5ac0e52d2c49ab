//! The tools that a client runs itself, on a Claude thread.

use testkit::*;

use super::app;

fn tools() -> Value {
    let tool = |name: &str| json!({"type": "function", "name": name, "description": "Does it", "inputSchema": {"type": "object"}});
    let inner = [tool("create_worktree"), tool(&"long".repeat(16))];
    json!({"dynamicTools": [{"type": "namespace", "name": "codex_app", "description": "The App", "tools": inner}, tool("plain")]})
}

fn answer(text: &str, success: bool) -> Value {
    json!({"contentItems": [{"type": "inputText", "text": text}], "success": success})
}

#[tokio::test]
async fn the_apps_tools_ask_first_call_back_and_stay_with_the_thread() {
    let world = World::builder().without("codex").build().await;
    let call = || mcp_tool("codex_app", "create_worktree", json!({"branch": "b", "base": null}));
    world.anthropic.script([call(), call(), say("Made."), call(), say("Planned."), call()]);
    let mut params = tools();
    params["developerInstructions"] = "Use create_thread for a new chat.".into();
    let thread = app(&world).await.start_thread_with("sonnet", params).await;

    let turn = thread.start_turn("make a worktree").await;
    turn.next_approval().await.answer(json!({"action": "decline"})).await;
    let card = turn.next_approval().await;
    assert_eq!(card.params["_meta"]["codex_approval_kind"], "mcp_tool_call");
    card.answer(json!({"action": "accept"})).await;
    let asked = turn.next_approval().await;
    asked.answer(answer("made-at-/w", true)).await;

    let outcome = turn.completed().await;
    let item = outcome.items_of("dynamicToolCall")[1];
    assert_eq!(outcome.statuses_of("dynamicToolCall"), [Status::Failed, Status::Completed]);
    let expected = json!({
        "threadId": thread.id, "turnId": turn.id, "callId": item["id"], "namespace": "codex_app", "tool": "create_worktree",
        "arguments": {"branch": "b", "base": null},
    });
    assert_eq!((&*asked.method, &asked.params), ("item/tool/call", &expected));
    assert_eq!(item["contentItems"], answer("made-at-/w", true)["contentItems"]);
    assert!(world.anthropic.last_request().tool_results()[1].contains("made-at-/w"));
    assert!(world.anthropic.last_request().contains("do not search for it"));
    assert!(thread.client.seen("error").iter().any(|notice| notice.to_string().contains("longlong")));

    world.stop_hub().await;
    world.configure("app.tools = \"allow\"");
    let thread = app(&world).await.resume(&thread.id).await;
    let mode = |mode: &str| json!({"collaborationMode": {"mode": mode, "settings": {"model": "sonnet"}}});
    let planned = thread.start_turn_with("plan", mode("plan")).await.completed().await;
    assert_eq!(planned.statuses_of("dynamicToolCall"), [Status::Failed]);
    let turn = thread.start_turn_with("again", mode("default")).await;
    assert_eq!(turn.next_approval().await.method, "item/tool/call");
    turn.interrupt().await;
    let stopped = turn.finished().await;
    assert_eq!((stopped.status, stopped.statuses_of("dynamicToolCall")), (Status::Interrupted, vec![Status::Failed]));
}

#[tokio::test]
async fn another_clients_tool_runs_unasked_and_its_failure_reaches_claude() {
    let world = World::builder().without("codex").build().await;
    world.anthropic.script([mcp_tool("dynamic_tools", "plain", json!({})), say("It failed.")]);
    let turn = world.client().await.start_thread_with("sonnet", tools()).await.start_turn("go").await;

    let asked = turn.next_approval().await;
    asked.answer(answer("out-of-order", false)).await;

    assert_eq!(json!([asked.method, asked.params["namespace"]]), json!(["item/tool/call", null]));
    assert_eq!(turn.completed().await.item("dynamicToolCall")["success"], false);
    assert!(world.anthropic.last_request().tool_results()[0].contains("out-of-order"));
}

#[tokio::test]
async fn only_the_app_runs_its_tools_and_they_still_ask_in_another_clients_fork() {
    let world = World::builder().without("codex").build().await;
    let call = || mcp_tool("codex_app", "create_worktree", json!({}));
    world.anthropic.script([call(), say("Nobody has it."), call(), say("Made.")]);
    let (client, other) = (app(&world).await, world.client().await);
    let source = client.start_thread_with("sonnet", tools()).await;
    let fork = other.resume(&source.id).await.fork(json!({})).await;
    client.close().await;
    let start_and_accept = async || {
        let turn = fork.start_turn("make a worktree").await;
        let card = turn.next_approval().await;
        assert_eq!(card.method, "mcpServer/elicitation/request");
        card.answer(json!({"action": "accept"})).await;
        turn
    };

    assert_eq!(start_and_accept().await.completed().await.statuses_of("dynamicToolCall"), [Status::Failed]);

    let in_app = app(&world).await.resume(&fork.id).await;
    let turn = start_and_accept().await;
    let asked = in_app.client.next_message("the call", |message| message["method"] == "item/tool/call").await;
    in_app.client.send(json!({"id": asked["id"], "result": answer("made", true)})).await;
    assert_eq!(turn.completed().await.statuses_of("dynamicToolCall"), [Status::Completed]);
    assert!(other.seen("item/tool/call").is_empty());
}
