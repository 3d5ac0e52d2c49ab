//! Commands that Claude leaves running.

use testkit::{Thread, World, json, say};

use crate::claude_scene::{full_access, in_background, text, wait_for_file};

/// Takes the thread's output until it holds `wanted`, and checks that all of it is for one item.
async fn output_until(thread: &Thread, item: &testkit::Value, wanted: &str) -> String {
    let mut output = String::new();
    while !output.contains(wanted) {
        let delta = thread.next("item/commandExecution/outputDelta").await;
        assert_eq!(delta["itemId"], item["id"]);
        output += text(&delta["delta"]);
    }
    output
}

#[tokio::test]
async fn output_goes_on_after_the_turn_and_claudes_report_is_a_turn_of_its_own() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    let command = format!("echo early; {}; echo late; exit 2", wait_for_file("go"));
    world.anthropic.script([in_background(&command), say("Started."), say("It failed."), say("Answer to B.")]);
    let first = thread.run_turn("prompt A").await;
    let item = first.item("commandExecution");
    assert_eq!(thread.next("thread/readState/changed").await["readState"]["firstUnread"]["turnId"], first.id);
    assert_eq!(output_until(&thread, item, "early").await, "early\n");
    thread.next_turn().await;

    world.write("go", "");

    let report = thread.next_turn().await.completed().await;
    assert_eq!((report.item_types(), report.answer()), (vec!["agentMessage"], "It failed."));
    let rest = output_until(&thread, item, "failed with exit code 2]").await;
    assert!(rest.starts_with("late\n"), "{rest}");
    assert_eq!(thread.run_turn("prompt B").await.answer(), "Answer to B.");
    world.stop_hub().await;
    let history = world.client().await.history(&thread.id).await;
    assert_eq!(history[0].item("commandExecution")["aggregatedOutput"], format!("early\n{rest}"));
    assert_eq!(history.len(), 3);
}

#[tokio::test]
async fn background_terminals_are_listed_and_stopped_one_by_one_or_all_at_once() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    let terminal_ui = world.connect(&mut world.tieline(["app-server"]));
    terminal_ui.initialize(json!({"clientInfo": {"name": "codex-tui", "version": "1"}})).await;
    terminal_ui.resume(&thread.id).await;
    world.anthropic.script([in_background("sleep 601"), in_background("sleep 602"), say("Started.")]);
    let outcome = thread.run_turn("serve").await;
    world.anthropic.always("", say("Noted."));
    let list = async || thread.client.list_all("thread/backgroundTerminals/list", json!({"threadId": thread.id})).await;
    let sleeps =
        async |count| testkit::eventually("the commands", async || world.processes_named("sleep").len() == count).await;
    sleeps(2).await;

    let terminals = list().await;
    assert_eq!(Vec::from_iter(terminals.iter().map(|terminal| text(&terminal["command"]))), ["sleep 601", "sleep 602"]);
    let stop = async || {
        thread.call("thread/backgroundTerminals/terminate", json!({"processId": terminals[0]["processId"]})).await
    };
    assert_eq!(stop().await["terminated"], true);
    output_until(&thread, outcome.items_of("commandExecution")[0], "was stopped").await;
    sleeps(1).await;
    assert_eq!(stop().await["terminated"], false);

    thread.call("thread/backgroundTerminals/clean", json!({})).await;
    output_until(&thread, outcome.items_of("commandExecution")[1], "was stopped").await;
    sleeps(0).await;
    assert!(list().await.is_empty());
    // The terminal UI keeps a list of its own, from items that no other client is sent.
    let is_terminal = |params: &testkit::Value| params["item"]["source"] == "unifiedExecStartup";
    for method in ["item/started", "item/started", "item/completed", "item/completed"] {
        terminal_ui.next_where(method, is_terminal).await;
        assert!(!thread.client.seen(method).iter().any(is_terminal));
    }
}
