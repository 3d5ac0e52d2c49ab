use testkit::{CODEX_MODEL, World, json, say};

use super::{SESSION, Session, exchanges, messages, threads, turns};
use crate::{
    endpoints::{self, endpoint},
    threads::memory,
};

#[tokio::test]
async fn any_agent_compacts_in_place_and_its_summary_goes_to_the_next() {
    let world = World::new().await;
    let local = endpoint(&world, "", "").await;
    let client = world.client().await;
    for (model, api) in [(endpoints::MODEL, &local), ("sonnet", &world.anthropic), (CODEX_MODEL, &world.openai)] {
        let thread = client.start_thread(model).await;
        api.script([say("said-one"), say("said-two"), say("the-summary")]);
        thread.run_turn("ask-one").await;
        thread.run_turn("ask-two").await;

        assert_eq!(threads(&world, &["compact", &thread.id]).await, json!({"threadId": thread.id}));

        local.script([say("said-three")]);
        thread.start_turn_with("ask-three", json!({"model": endpoints::MODEL})).await.completed().await;
        let request = local.last_request();
        assert_eq!((request.count("the-summary"), memory(&request, ["one"])), (1, [(0, 0)]), "{model}");
        // Claude Code leaves its last answer out of the summary.
        assert_eq!(request.count("said-two"), usize::from(model == "sonnet"), "{model}");
        assert_eq!(messages(&world, &thread.id).await[..4], exchanges(&["one", "two"]));
    }
    assert_eq!(threads(&world, &["sync"]).await["threads"], json!([]));
}

#[tokio::test]
async fn a_new_thread_keeps_tool_summaries_or_only_messages() {
    let world = World::new().await;
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0K"}});
    Session::new(SESSION, &world.project)
        .user(json!([{"type": "text", "text": "ask-one"}, image]))
        .command("make all", &format!("{}the-end", "noise ".repeat(5000)))
        .assistant(json!({"type": "text", "text": "said-one"}))
        .save(&world);
    let (source, client) = (turns(&world, SESSION).await, world.client().await);

    for (style, calls) in [("tools", 1), ("messages", 0)] {
        let id = threads(&world, &["compact", SESSION, "--new", style]).await["threadId"].take();
        let thread = client.resume(id.as_str().unwrap()).await;
        crate::threads::talk(&world, &thread, &["two"]).await;

        let request = world.anthropic.last_request();
        assert_eq!(memory(&request, ["one"]), [(1, 1)]);
        assert_eq!(["make all", "the-end", "iVBOR"].map(|text| request.count(text)), [calls, calls, 0]);
        assert!(request.count("noise") < 100);
        assert_eq!(thread.opened["thread"]["forkedFromId"], SESSION);
    }
    assert_eq!(turns(&world, SESSION).await, source);
}
