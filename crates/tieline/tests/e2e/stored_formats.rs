//! A store as each released format left it. `stores/` gains a file with every new format, and none is ever changed.

use testkit::{World, json, say};

use crate::threads::prompts;

#[tokio::test]
async fn a_store_of_format_1_opens_whole() {
    opens_whole(include_bytes!("stores/format-1.sqlite.zst")).await;
}

#[tokio::test]
async fn a_store_of_format_2_opens_whole() {
    opens_whole(include_bytes!("stores/format-2.sqlite.zst")).await;
}

async fn opens_whole(packed: &[u8]) {
    let world = World::new().await;
    let store = zstd::decode_all(packed).unwrap();
    world.write(world.tieline_home.join("store.sqlite"), store);
    let client = world.client().await;

    let found = client.call("thread/list", json!({"searchTerm": "Two vendors"})).await;
    let id = found["data"][0]["id"].as_str().unwrap();
    let history = client.history(id).await;
    assert_eq!(prompts(&history), ["name a fruit", "and another"]);
    assert_eq!(history[0].item_types(), ["userMessage", "reasoning", "commandExecution", "fileChange", "agentMessage"]);
    assert_eq!([&history[0].turn["tieline"]["agent"], &history[1].turn["tieline"]["agent"]], ["claude", "codex"]);
    assert_eq!(history[0].item("commandExecution")["aggregatedOutput"], "ripe\n");
    assert_eq!(client.call("thread/queue/list", json!({"threadId": id})).await["data"][0]["input"][0]["text"], "later");
    assert!(world.run(["threads", "search", "quince"]).await.success().contains("Two vendors"));
    assert_eq!(world.run(["result", "counter"]).await.success(), "Three.\n");

    world.anthropic.script([say("Plum.")]);
    let thread = client.resume_with(id, json!({"cwd": world.project, "model": "sonnet"})).await;
    thread.run_turn("a third").await;
    let request = world.anthropic.request(0).await;
    assert_eq!(["A quince.", "A medlar."].map(|answer| request.count(answer)), [1, 1]);
}
