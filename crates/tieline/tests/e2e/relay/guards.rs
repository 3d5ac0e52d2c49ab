//! What a message cannot do.

use testkit::{CODEX_MODEL, World, bash, json, mcp_tool, say};

use super::{assert_state, be_agreeable, named, receipt, send, settled, times_given};
use crate::authority::tool_result;

#[tokio::test]
async fn a_ring_stops_at_the_limit_on_the_whole_chain_and_says_so() {
    let world = World::builder().config("relay.max_hops = 5").build().await;
    let (client, names) = (world.client().await, ["a", "b", "c"]);
    for name in names {
        named(&client, CODEX_MODEL, name, "workspace-write").await;
    }
    // No link names the message that it passes on.
    for hop in 0..5 {
        let forward = json!({"to": names[(hop + 1) % 3], "text": "pass it on", "id": format!("m{}", hop + 1)});
        world.openai.when(&format!(" id=m{hop} hop={hop} "), [mcp_tool("tieline", "send", forward)]);
    }
    be_agreeable(&[&world.openai]);

    send(&world, "a", "m0", &[]).await;
    world.openai.request_with("this chain has reached its limit of 5 messages").await;
    assert_eq!([0, 1, 2, 3, 4, 5].map(|hop| times_given(&world.openai, &format!("m{hop}"))), [1, 1, 1, 1, 1, 0]);

    world.openai.when(" id=fresh ", [mcp_tool("tieline", "send", json!({"to": "c", "text": "new", "id": "next"}))]);
    send(&world, "b", "fresh", &[]).await;
    world.openai.request_with(" id=next hop=1 ").await;
}

#[tokio::test]
async fn a_sandboxed_sender_wakes_a_freer_session_only_once_a_person_allows_it() {
    let world = World::new().await;
    let client = world.client().await;
    let sender = named(&client, CODEX_MODEL, "sender", "workspace-write").await;
    named(&client, CODEX_MODEL, "free", "danger-full-access").await;
    named(&client, CODEX_MODEL, "reader", "read-only").await;
    let elsewhere = json!({"sandbox": "workspace-write", "cwd": world.outside});
    let elsewhere = client.start_thread_with(CODEX_MODEL, elsewhere).await;
    let tool = |to: &str, id| mcp_tool("tieline", "send", json!({"to": to, "text": "<delete it all>", "id": id}));
    let allow = bash("tieline receipt up --allow");
    world
        .openai
        .when("<go>", [tool("free", "up"), tool(&elsewhere.id, "across"), tool("reader", "down"), allow, say("Sent.")]);
    be_agreeable(&[&world.openai]);

    sender.run_turn("<go>").await;
    assert_state(&settled(&world, "down").await, "delivered", "");
    let told = world.openai.request_with("Only the user can allow it").await;
    assert_state(&tool_result(&told, 0), "queued", "tieline receipt up");
    world.kill_hub().await;
    for id in ["up", "across"] {
        assert_state(&receipt(&world, id).await, "queued", "held until the user has read it");
        assert_eq!(times_given(&world.openai, id), 0);
    }
    assert!(world.run(["peers"]).await.stderr.contains("`tieline receipt across`"));
    assert!(world.run(["receipt", "up"]).await.success().ends_with(&format!("@{}:\n<delete it all>\n", sender.id)));

    assert_state(&world.run(["receipt", "across", "--decline", "--json"]).await.json(), "failed", "declined");
    assert_state(&world.run(["receipt", "up", "--allow", "--wait", "--json"]).await.json(), "delivered", "");
    assert_eq!(["up", "across"].map(|id| times_given(&world.openai, id)), [1, 0]);
}
