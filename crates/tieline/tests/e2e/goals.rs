//! Goals on a Claude thread, and titles.

use testkit::{Gate, Thread, Value, World, bash, json, mcp_tool, say, tool};

use crate::threads::talk;

async fn goal_with_status(thread: &Thread, status: &str) -> Value {
    thread.client.next_where("thread/goal/updated", |params| params["goal"]["status"] == status).await["goal"].take()
}

#[tokio::test]
async fn turn_follows_turn_until_claude_reports_the_goal_met() {
    let world = World::new().await;
    let finish = mcp_tool("tieline", "update_goal", json!({"status": "complete"}));
    world.anthropic.script([bash("touch first"), say("Half done."), finish, say("All done.")]);
    let thread = world.client().await.start_thread_with("sonnet", json!({"sandbox": "danger-full-access"})).await;

    thread.call("thread/goal/set", json!({"objective": "reach-the-top"})).await;

    assert_eq!(thread.next_turn().await.completed().await.answer(), "Half done.");
    assert_eq!(thread.next_turn().await.completed().await.answer(), "All done.");
    assert!(world.anthropic.request(0).await.contains("reach-the-top"));
    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    let goal = thread.call("thread/goal/get", json!({})).await["goal"].take();
    assert_eq!((&goal["status"], &goal["objective"]), (&json!("complete"), &json!("reach-the-top")));
    assert_eq!(thread.history().await.len(), 2);
    assert_eq!(thread.call("thread/goal/clear", json!({})).await["cleared"], true);
    assert_eq!(thread.call("thread/goal/get", json!({})).await["goal"], Value::Null);
}

#[tokio::test]
async fn a_goal_stops_at_its_budget_at_an_interrupt_and_when_claude_only_talks() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;

    world.anthropic.script([say("Thinking.").usage(900, 200)]);
    thread.call("thread/goal/set", json!({"objective": "climb", "tokenBudget": 1000})).await;
    assert_eq!(goal_with_status(&thread, "budgetLimited").await["tokensUsed"], 1100);
    thread.next_turn().await;

    world.anthropic.script([say("Working.").held(&Gate::new())]);
    thread.call("thread/goal/set", json!({"status": "active", "tokenBudget": null})).await;
    let turn = thread.next_turn().await;
    turn.wait_for_text("Working.").await;
    turn.interrupt().await;
    goal_with_status(&thread, "paused").await;

    world.anthropic.always("", say("Talk."));
    thread.call("thread/goal/set", json!({"status": "active"})).await;
    goal_with_status(&thread, "blocked").await;
    assert_eq!(thread.history().await.len(), 5);
}

#[tokio::test]
async fn an_unnamed_thread_gets_its_title_from_one_hidden_cheap_turn() {
    let world = World::new().await;
    world.anthropic.when("Write a title", [tool("StructuredOutput", json!({"title": "Climbing plans"})), say("Done.")]);
    let client = world.connect(&mut world.tieline(["app-server"]));
    client.initialize(json!({"tieline": {}})).await;
    let thread = client.start_thread("opus").await;

    talk(&world, &thread, &["one"]).await;

    assert_eq!(thread.next("thread/name/updated").await["threadName"], "Climbing plans");
    let request = world.anthropic.request_with("Write a title").await;
    assert!(request.model().contains("haiku") && request.contains("ask-one"), "{}", request.model());
    assert!(!request.tool_names().contains(&"Bash".to_owned()));
    assert_eq!(client.call("thread/list", json!({})).await["data"].as_array().unwrap().len(), 1);
    assert_eq!(client.seen("turn/started").len(), 1);
}
