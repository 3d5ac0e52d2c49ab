//! A chat that starts and drives others.

use testkit::*;

use super::app;
use crate::claude_scene::text;

fn lead(tool: &str, input: Value) -> Reply {
    mcp_tool("tieline", tool, input)
}

/// A call about the first chat that the leader started.
fn about_first(tool: &'static str, input: Value) -> Reply {
    computed(move |request| {
        let (conversation, mut input) = (request.conversation(), input.clone());
        let (_, rest) = conversation.split_once("::created-thread{threadId=").unwrap();
        input["threadId"] = rest.trim_start_matches(['\\', '"'])[..36].into();
        lead(tool, input)
    })
}

fn answers(outcome: &Outcome) -> Vec<Value> {
    let answer = |item: &&Value| match item["status"] == "completed" {
        true => item["result"]["structuredContent"].clone(),
        false => json!(format!("{} {}", item["error"], item["result"])),
    };
    outcome.items_of("mcpToolCall").iter().map(answer).collect()
}

#[tokio::test]
async fn claude_leads_a_codex_chat_that_asks_the_user_and_can_lead_no_other() {
    let world = World::builder().config("jobs = { leaders = true, max_led = 1 }").build().await;
    world.anthropic.script([
        lead("thread_start", json!({"prompt": "child-task", "name": "Child", "model": CODEX_MODEL})),
        lead("thread_wait", json!({})),
        lead("thread_start", json!({"prompt": "one too many"})),
        about_first("thread_prompt", json!({"prompt": "answer it yourself"})),
        say("It waits for you."),
        lead("thread_list", json!({})),
        about_first("thread_read", json!({})),
        about_first("thread_prompt", json!({"prompt": "follow-up", "wait": true})),
        lead("thread_list", json!({})),
        say("All done."),
    ]);
    world.openai.script([
        bash("touch made"),
        lead("thread_start", json!({"prompt": "grandchild"})),
        say("Child done."),
        say("Followed up."),
    ]);
    let client = app(&world).await;
    let leader = client.start_thread("sonnet").await;
    let for_session = json!({"action": "accept", "_meta": {"persist": "session"}});

    let turn = leader.start_turn("start a chat").await;
    turn.next_approval().await.answer(for_session.clone()).await;
    let prompting = turn.next_approval().await;
    assert!(text(&prompting.params["message"]).contains("thread_prompt"));
    prompting.answer(for_session).await;
    let [started, waited, too_many, refused] = &answers(&turn.completed().await)[..] else { panic!("not four calls") };

    assert_eq!(
        json!([waited["threads"][0]["status"], started["policy"]["approvalPolicy"]]),
        json!(["blocked", "untrusted"])
    );
    assert!(
        text(too_many).contains("the limit") && text(refused).contains("waits for the user"),
        "{too_many} {refused}"
    );
    assert!(text(&started["next"]).ends_with(&format!("::created-thread{{threadId={}}}", started["threadId"])));
    let child = Thread { id: text(&started["threadId"]).to_owned(), ..leader.clone() };
    assert_eq!(client.list_all("thread/list", json!({})).await[0]["name"], "Child");
    let asked = client.next_approval().await;
    assert_eq!(asked.params["threadId"], child.id);
    asked.accept().await;
    child.next("turn/completed").await;
    let request = world.openai.last_request();
    assert!(request.contains("from another agent"));
    assert!(request.tool_results()[1].contains("unsupported"), "{:?}", request.tool_results());

    let [before, read, prompted, after] = &answers(&leader.run_turn("go on").await)[..] else {
        panic!("not four calls")
    };
    assert_eq!([&before["threads"][0]["status"], &after["threads"][0]["status"]], ["done-unread", "idle"]);
    assert_eq!(
        json!([read["items"][2]["role"], read["items"][2]["text"], read["hasMore"]]),
        json!(["assistant", "Child done.", false])
    );
    assert!(text(&prompted["threads"][0]["lastMessage"]).contains("Followed up."), "{prompted}");
}

#[tokio::test]
async fn codex_leads_a_claude_chat_within_the_ceiling_and_not_in_plan_mode() {
    let world = World::builder().config("jobs.leaders = true").build().await;
    let start = || lead("thread_start", json!({"prompt": "child-task", "model": "sonnet"}));
    world.openai.script([
        start(),
        lead("thread_wait", json!({"until": "all"})),
        say("Done."),
        start(),
        say("Planned."),
    ]);
    world.anthropic.script([say("Child done.")]);
    let params = json!({"sandbox": "danger-full-access", "approvalPolicy": "never"});
    let leader = world.client().await.start_thread_with(CODEX_MODEL, params).await;

    let [started, waited] = &answers(&leader.run_turn("start a chat").await)[..] else { panic!("not two calls") };

    assert_eq!(started["policy"]["sandboxPolicy"]["type"], "workspaceWrite", "{started}");
    assert!(text(&waited["threads"][0]["lastMessage"]).contains("Child done."), "{waited}");
    let request = world.anthropic.last_request();
    assert!(request.contains("mcp__tieline__run") && !request.contains("thread_start"));
    let plan = json!({"collaborationMode": {"mode": "plan", "settings": {"model": CODEX_MODEL}}});
    let planned = leader.start_turn_with("plan", plan).await.completed().await;
    assert!(text(&answers(&planned)[0]).contains("Plan mode"));
}

#[tokio::test]
async fn a_leaders_subagent_starts_no_chat() {
    let world = World::builder().without("claude").config("jobs.leaders = true").build().await;
    let spawn = namespaced_tool("multi_agent_v1", "spawn_agent", json!({"message": "sub task"}));
    world.openai.when("delegate it", [spawn, say("It is on its way.")]);
    world.openai.script([lead("thread_start", json!({"prompt": "fan out"})), say("Refused.")]);
    let params = json!({"sandbox": "danger-full-access", "approvalPolicy": "never"});
    let leader = world.client().await.start_thread_with(CODEX_MODEL, params).await;

    leader.run_turn("delegate it").await;

    world.openai.request_with("only a chat that the user started can lead").await;
    assert_eq!(leader.client.list_all("thread/list", json!({})).await.len(), 1);
}
