//! The web UI's part.

use testkit::{CODEX_MODEL, World, computed, json, mcp_tool};

use super::{be_agreeable, named};

#[tokio::test]
async fn a_person_allows_a_held_message_asks_a_peer_and_sees_both_as_relayed() {
    let world = World::new().await;
    let client = world.client().await;
    let sender = named(&client, CODEX_MODEL, "the reader", "read-only").await;
    named(&client, CODEX_MODEL, "free agent", "danger-full-access").await;
    let answer = computed(|request| {
        let conversation = request.conversation();
        let id = conversation.rsplit("--reply-to ").next().and_then(|rest| rest.split(' ').next());
        mcp_tool("tieline", "send", json!({"to": "user", "replyTo": id, "text": "Port 8080."}))
    });
    world.openai.when("which port?", [answer]);
    world.openai.script([mcp_tool("tieline", "send", json!({"to": "free agent", "text": "<b>deploy</b>"}))]);
    be_agreeable(&[&world.openai]);
    sender.run_turn("go").await;

    world.browse(&world.ui(".").await, "relay", &[]).finished().await;
}
