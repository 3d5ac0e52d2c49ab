//! A Claude chat as the App drives it, and the page that lists what the App needs.

use testkit::*;

use super::{app, refusal};
use crate::claude_scene::text;

#[tokio::test]
async fn a_prewarmed_chat_is_steered_continued_and_compacted_in_the_apps_terms() {
    let (world, gate, compacting) = (World::builder().without("codex").build().await, Gate::new(), Gate::new());
    let repository = "git init -qb trunk && git remote add origin https://me:secret@example.test/r.git \
        && git -c user.name=A -c user.email=a@example.test commit -qm first --allow-empty";
    Ran::of(&mut world.command("sh", ["-c", repository])).await.success();
    let replies = [bash("echo hi").held(&gate), say("Steered."), say("Continued."), say("Summary.").held(&compacting)];
    world.anthropic.script(replies);
    let client = app(&world).await;
    let thread = client.start_thread_with("opus", json!({"config": {"model_reasoning_effort": "low"}})).await;
    let opened = json!([
        thread.opened["modelProvider"],
        thread.opened["reasoningEffort"],
        client.list_all("thread/list", json!({})).await
    ]);
    assert_eq!(opened, json!(["claude-code", "low", []]));
    let impossible = json!({"threadId": thread.id, "model": "gpt-5"});
    assert!(refusal(&client, "thread/settings/update", impossible).await.contains("needs Codex"));
    let injected =
        json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "injected-state"}]});
    thread.call("thread/inject_items", json!({"items": [injected]})).await;

    let turn = thread.start_turn_with("hello", json!({"model": "sonnet"})).await;
    gate.reached().await;
    let input = json!([{"type": "text", "text": "go left"}]);
    let steer = |turn: &str| json!({"threadId": thread.id, "expectedTurnId": turn, "input": input, "clientUserMessageId": "mine"});
    assert_eq!(
        refusal(&client, "turn/steer", steer("X")).await,
        format!("expected active turn id `X` but found `{}`", turn.id)
    );
    client.call("turn/steer", steer(&turn.id)).await;
    gate.release();
    let outcome = turn.completed().await;

    assert_eq!(outcome.items_of("userMessage")[1]["clientId"], "mine");
    assert!(outcome.item("commandExecution")["processId"].is_string());
    assert_eq!(
        json!([outcome.turn["items"], outcome.turn["itemsView"], outcome.prompts()]),
        json!([[], "notLoaded", ["hello", "go left"]])
    );
    let first = world.anthropic.request(0).await;
    assert!(first.model().contains("sonnet") && first.count("injected-state") == 1);
    assert_eq!(thread.start_turn_with("", json!({"input": []})).await.completed().await.item_types(), ["agentMessage"]);

    thread.call("thread/compact/start", json!({})).await;
    compacting.reached().await;
    let compaction = client.seen("turn/started").pop().unwrap();
    let busy = client.try_call("turn/steer", steer(text(&compaction["turn"]["id"]))).await.unwrap_err();
    assert!(busy.code == -32600 && busy.data.to_string().contains("activeTurnNotSteerable"), "{busy:?}");
    compacting.release();
    thread.turn(text(&compaction["turn"]["id"])).ended().await;

    thread.call("thread/metadata/update", json!({"gitInfo": {"branch": "made-by-the-app"}})).await;
    let git = client.resume(&thread.id).await.opened["thread"]["gitInfo"].take();
    assert_eq!([&git["branch"], &git["originUrl"]], ["made-by-the-app", "https://example.test/r.git"]);
    let unread = thread.call("thread/read", json!({})).await["readState"].take();
    let read = json!({"expectedRevision": unread["revision"], "operation": {"type": "read"}});
    let read = thread.call("thread/readState/update", read).await["readState"].take();
    assert!(unread["firstUnread"].is_object() && read["firstUnread"].is_null());
    client.call("project/create", json!({"idempotencyKey": "k", "name": "p", "roots": []})).await;
    assert_eq!(client.seen("project/changed"), [Value::Null; 0]);
}

#[test]
fn each_test_that_the_contract_names_exists() {
    fn sources(folder: &std::path::Path) -> String {
        let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        entries
            .filter(|path| path.is_dir() || path.extension().is_some_and(|extension| extension == "rs"))
            .map(|path| if path.is_dir() { sources(&path) } else { std::fs::read_to_string(path).unwrap() })
            .collect()
    }
    let tests = sources(&pinned::workspace().join("crates/tieline/tests/e2e"));
    let page = std::fs::read_to_string(pinned::workspace().join("docs/codex-app-contract.md")).unwrap();
    let cells = page.lines().filter(|line| line.starts_with("| `")).filter_map(|row| row.rsplit('|').nth(1));
    let names = Vec::from_iter(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));

    assert!(names.len() > 60);
    assert_eq!(Vec::from_iter(names.into_iter().filter(|name| !tests.contains(&format!("fn {name}")))), [""; 0]);
}
