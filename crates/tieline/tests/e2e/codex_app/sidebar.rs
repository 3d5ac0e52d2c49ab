//! Projects, attachments, the timeline, and what the App alone is given of a thread.

use testkit::*;

use super::{app, refusal};
use crate::claude_scene::text;

fn project(key: &str, world: &World) -> Value {
    json!({"idempotencyKey": key, "name": key, "roots": [{"path": world.project}]})
}

#[tokio::test]
async fn projects_are_kept_with_no_codex_and_fail_in_the_apps_words() {
    let world = World::builder().without("codex").build().await;
    world.anthropic.script([say("Hello.")]);
    let client = app(&world).await;
    let thread = client.start_thread("sonnet").await;
    thread.run_turn("hello").await;
    let id_of = |answer: Value| text(&answer["project"]["id"]).to_owned();
    let first = id_of(client.call("project/create", project("first", &world)).await);
    let mut import = project("second", &world);
    import["threads"] = json!([thread.id]);
    let second = id_of(client.call("project/import", import.clone()).await);
    assert_eq!(id_of(client.call("project/import", import.clone()).await), second);
    client.call("project/update", json!({"projectId": first, "name": "renamed"})).await;
    client.call("project/move", json!({"projectId": second, "beforeProjectId": first})).await;
    world.stop_hub().await;

    let client = app(&world).await;
    let listed = client.list_all("project/list", json!({"limit": 1})).await;
    let rows = Vec::from_iter(listed.iter().map(|project| (text(&project["name"]), project["recencyAt"].is_number())));
    assert_eq!(rows, [("second", true), ("renamed", false)]);
    assert_eq!(client.list_all("thread/list", json!({"projectId": second})).await.len(), 1);
    client.call("project/delete", json!({"projectId": second})).await;
    assert_eq!(client.list_all("thread/list", json!({"projectId": null})).await.len(), 1);
    let move_in = json!({"threadId": thread.id, "projectId": second});
    assert_eq!(refusal(&client, "thread/metadata/update", move_in).await, format!("project not found: {second}"));
    assert_eq!(
        refusal(&client, "project/import", import).await,
        format!("idempotency key refers to deleted project: {second}")
    );

    let unknown = "01900000-0000-7000-8000-000000000000";
    let refused = refusal(&client, "thread/delete", json!({"threadId": unknown})).await;
    assert!(refused.contains(&format!("no rollout found for thread id {unknown}")));
    client.call("thread/delete", json!({"threadId": unknown, "missingRolloutRecovery": true})).await;
}

#[tokio::test]
async fn a_worktree_is_owned_by_threads_of_both_vendors_and_by_their_forks() {
    let world = World::new().await;
    [&world.anthropic, &world.openai].into_iter().for_each(|api| api.always("", say("Hello.")));
    let worktree = json!({"attachmentType": "worktree", "identityKey": "/w", "payload": {"branch": "b"}});
    let plain = world.codex_client().await;
    let earlier = plain.start_thread(CODEX_MODEL).await;
    earlier.run_turn("before tieline").await;
    earlier.call("thread/attachment/add", worktree.clone()).await;
    plain.close().await;
    let client = app(&world).await;
    let thread = client.start_thread("sonnet").await;
    thread.run_turn("hello").await;
    let owners = async || {
        let owners = client.list_all("thread/attachmentOwner/list", worktree.clone()).await;
        Vec::from_iter(owners.iter().map(|owner| text(&owner["threadId"]).to_owned()))
    };

    assert_eq!(thread.call("thread/attachment/add", worktree.clone()).await["outcome"], "created");
    assert_eq!(thread.next("thread/attachment/updated").await["operation"], "created");
    let earlier = client.resume(&earlier.id).await;
    for thread in [&thread, &earlier] {
        assert_eq!(thread.call("thread/attachment/add", worktree.clone()).await["outcome"], "existing");
    }
    let fork = thread.fork(json!({"model": CODEX_MODEL})).await;
    assert_eq!(owners().await, [&*thread.id, &fork.id, &earlier.id]);
    assert_eq!(fork.call("thread/attachment/list", json!({})).await["data"][0]["payload"], worktree["payload"]);
    for thread in [&thread, &earlier] {
        thread.call("thread/attachment/remove", worktree.clone()).await;
    }
    assert_eq!(owners().await, [fork.id]);

    let mut import = project("both", &world);
    import["threads"] = json!([thread.id, earlier.id]);
    let imported = client.call("project/import", import).await;
    assert_eq!(client.list_all("thread/list", json!({"projectId": imported["project"]["id"]})).await.len(), 2);
    let own = client.call("project/create", project("only Claude's", &world)).await;
    thread.call("thread/metadata/update", json!({"projectId": own["project"]["id"]})).await;
    assert!(client.list_all("project/list", json!({"limit": 1})).await[1]["recencyAt"].is_number());
}

#[tokio::test]
async fn a_chat_from_elsewhere_is_announced_followed_and_paged_as_a_timeline() {
    let (world, gate) = (World::builder().without("codex").build().await, Gate::new());
    let line = r#"visualize{"path":"/tmp/chart.html"}"#;
    let subagent =
        tool("Agent", json!({"description": "helper", "prompt": "task of the helper", "run_in_background": false}));
    world.anthropic.script([subagent, say("Helped."), say(line).held(&gate), say("Taken over.").held(&gate)]);
    let (client, other) = (app(&world).await, world.client().await);
    let thread = other.start_thread_with("sonnet", json!({})).await;

    let turn = thread.start_turn_with("draw it", json!({"rootTurnId": "the-root", "effort": "none"})).await;
    let announced = client.next_where("thread/started", |news| news["thread"]["id"] == thread.id).await;
    assert_eq!(announced["thread"]["preview"], "draw it");
    gate.reached().await;
    let change = json!({"turnId": turn.id, "effort": "low"});
    assert_eq!(thread.call("turn/settings/update", change.clone()).await["status"], "applied");
    let heartbeat = "&lt;heartbeat&gt;&lt;decision&gt;DONT_NOTIFY&lt;/decision&gt;&lt;message&gt;Background work is running.&lt;/message&gt;&lt;/heartbeat&gt;";
    let handoff =
        json!({"name": "handoff", "output": [{"type": "input_text", "text": format!("take-over{heartbeat}")}]});
    let hidden = json!({"page": {"kind": "untrusted", "value": "hidden-context"}});
    let seen_by_app = Thread { client: client.clone(), ..thread.clone() };
    seen_by_app.call("turn/start", json!({"input": [], "toolOutput": handoff, "additionalContext": hidden})).await;
    gate.release();

    let (outcome, for_app) = (turn.completed().await, seen_by_app.turn(&turn.id).completed().await);
    assert_eq!(outcome.turn["rootTurnId"], "the-root");
    assert_eq!(outcome.item("functionCallOutput")["output"], handoff["output"]);
    let request = world.anthropic.last_request();
    assert_eq!(["take-over", "hidden-context", "heartbeat"].map(|text| request.count(text)), [1, 1, 0]);
    let marked = format!("\u{e200}visualize\u{e202}{}\u{e201}", &line[9..]);
    let first_text = |outcome: &Outcome| outcome.items_of("agentMessage")[0]["text"].clone();
    let texts = [&outcome, &thread.history().await[0], &for_app, &seen_by_app.history().await[0]].map(first_text);
    assert_eq!(texts, [line, line, &marked, &marked]);
    assert_eq!(thread.call("turn/settings/update", change).await["status"], "targetUnavailable");

    let child = &other.list_all("thread/list", json!({"parentThreadId": thread.id})).await[0]["id"];
    let turns_for = async |client: &Client| {
        let read = client.call("thread/read", json!({"threadId": child, "includeTurns": false})).await;
        read["thread"]["turns"].as_array().unwrap().len()
    };
    assert_eq!([turns_for(&client).await, turns_for(&other).await], [1, 0]);

    let whole = thread.call("thread/timeline/list", json!({})).await["data"].as_array().unwrap().clone();
    let kinds =
        Vec::from_iter(whole.iter().map(|entry| entry["item"]["type"].as_str().unwrap_or(text(&entry["type"]))));
    assert_eq!(kinds, [&["turnStarted"], &outcome.item_types()[..], &["turnCompleted"]].concat());
    assert!(whole.is_sorted_by(|a, b| a["position"].as_i64() < b["position"].as_i64()));
    let one_by_one = other.list_all("thread/timeline/list", json!({"threadId": thread.id, "limit": 1})).await;
    assert_eq!(Vec::from_iter(one_by_one.into_iter().rev()), whole);
    let named = thread.call("thread/items/read", json!({"turnId": turn.id, "itemIds": [whole[1]["item"]["id"]]})).await;
    assert_eq!(named["data"][0]["item"], whole[1]["item"]);
    let summary = client.call("getConversationSummary", json!({"conversationId": thread.id})).await;
    assert_eq!(summary["summary"]["preview"], "draw it");
}

#[tokio::test]
async fn a_turn_that_the_app_only_overhears_still_ends_with_its_own_client() {
    let (world, gate) = (World::builder().without("claude").build().await, Gate::new());
    world.openai.script([say("Never finished").held(&gate)]);
    let (client, other) = (app(&world).await, world.client().await);
    other.start_thread(CODEX_MODEL).await.start_turn("go").await;
    gate.reached().await;

    other.kill().await;

    assert_eq!(client.next("turn/completed").await["turn"]["status"], "interrupted");
}
