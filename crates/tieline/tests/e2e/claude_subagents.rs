//! Claude's subagents and workflows, each agent in a thread of its own.

use testkit::{
    Gate, Outcome, Reply, Request, Status, Thread, Value, World, bash, computed, hold, http_error, json, say, think,
    tool, write,
};

use crate::claude_scene::{assert_stored, full_access, text};

pub fn subagent(name: &str, in_background: bool) -> Reply {
    tool(
        "Agent",
        json!({"description": name, "prompt": format!("task of {name}."), "run_in_background": in_background}),
    )
}

/// Answers the agent whose first message holds `marker`, with a reply for each step, and then the last again.
pub type Part = (&'static str, Vec<Reply>);

/// Scripts agents that run at once. A parent's requests hold its children's prompts, so a plain rule cannot part them.
pub fn cast(world: &World, parts: Vec<Part>) {
    let reply = move |request: &Request| {
        let (_, replies) = parts
            .iter()
            .find(|(marker, _)| request.messages()[0].to_string().contains(marker))
            .expect("a part is cast");
        let step = request.messages().iter().filter(|message| message["role"] == "assistant").count();
        replies[step.min(replies.len() - 1)].clone()
    };
    world.anthropic.always("", computed(reply));
}

/// The thread of the subagent of this name, as its parent's follower sees it.
async fn child(parent: &Thread, name: &str) -> Thread {
    let opened = parent.client.next_where("thread/started", |params| params["thread"]["name"] == name).await;
    Thread { client: parent.client.clone(), id: text(&opened["thread"]["id"]).to_owned(), opened }
}

async fn work_of(child: &Thread) -> Outcome {
    child.next_turn().await.finished().await
}

/// The last that a turn's cards say of a subagent.
fn state<'a>(outcome: &'a Outcome, child: &Thread) -> &'a Value {
    let mut states = outcome.items_of("collabAgentToolCall").into_iter().map(|item| &item["agentsStates"][&child.id]);
    states.rfind(|state| state.is_object()).expect("a card names the subagent")
}

#[tokio::test]
async fn a_subagents_work_shows_in_its_own_thread_and_so_does_that_of_one_it_starts() {
    let world = World::new().await;
    let outer =
        vec![think("Hm.").and(say("Looking.")).and(bash("echo found")), subagent("inner", false), say("Outer answer.")];
    let parts = [
        ("lead-prompt", vec![subagent("outer \x1b[31mone", false), say("Done.")]),
        ("task of outer", outer),
        ("task of inner", vec![say("Inner answer.")]),
    ];
    cast(&world, parts.into_iter().rev().collect());
    let thread = full_access(&world).await;

    let parent = thread.run_turn("lead-prompt").await;

    let (outer, inner) = (child(&thread, "outer one").await, child(&thread, "inner").await);
    let (outer_work, inner_work) = (work_of(&outer).await, work_of(&inner).await);
    assert_eq!(parent.item_types(), ["userMessage", "collabAgentToolCall", "collabAgentToolCall", "agentMessage"]);
    assert_eq!(state(&parent, &outer), &json!({"status": "completed", "message": "Outer answer."}));
    let cards = "collabAgentToolCall";
    assert_eq!(
        outer_work.item_types(),
        ["userMessage", "reasoning", "agentMessage", "commandExecution", cards, cards, "agentMessage"]
    );
    assert_eq!(outer_work.item("commandExecution")["aggregatedOutput"], "found");
    assert_eq!(inner.opened["thread"]["parentThreadId"], outer.id);
    assert_eq!((inner_work.prompts(), inner_work.answer()), (vec!["task of inner.".to_owned()], "Inner answer."));
    let usage = &parent.seen("thread/tokenUsage/updated").pop().unwrap()["tokenUsage"];
    assert_eq!(json!([usage["last"]["totalTokens"], usage["total"]["totalTokens"]]), json!([110, 660]));
    assert_stored(&world, &thread.id, &[&parent]).await;
    assert_stored(&world, &outer.id, &[&outer_work]).await;
}

#[tokio::test]
async fn a_subagent_that_fails_is_stopped_or_is_interrupted_says_which() {
    let (world, never) = (World::new().await, Gate::new());
    let stuck = || vec![hold(&never).and(say("Never."))];
    let lead = vec![subagent("broken", false), subagent("stopped", false), subagent("cut", false)];
    let broken = vec![http_error(500, "the disk is on fire")];
    cast(
        &world,
        vec![
            ("task of broken", broken),
            ("task of stopped", stuck()),
            ("task of cut", vec![bash("sleep 600")]),
            ("lead-prompt", lead),
        ],
    );
    let thread = full_access(&world).await;

    let turn = thread.start_turn("lead-prompt").await;
    let (broken, stopped) = (child(&thread, "broken").await, child(&thread, "stopped").await);
    let stopped_turn = stopped.next_turn().await;
    stopped_turn.interrupt().await;
    let cut = child(&thread, "cut").await;
    let cut_turn = cut.next_turn().await;
    cut_turn.item_started("commandExecution").await;
    turn.interrupt().await;

    let (parent, failure) = (turn.finished().await, work_of(&broken).await);
    assert_eq!((failure.status, failure.error.as_deref()), (Status::Failed, Some(failure.answer())));
    assert!(
        failure.answer().contains("the disk is on fire") && !failure.answer().contains('<'),
        "{}",
        failure.answer()
    );
    assert_eq!(state(&parent, &broken), &json!({"status": "errored", "message": failure.answer()}));
    for (child, turn, reason) in
        [(&stopped, stopped_turn, "was stopped by the user."), (&cut, cut_turn.clone(), "was interrupted.")]
    {
        let outcome = turn.finished().await;
        assert!(outcome.status == Status::Interrupted && outcome.answer().ends_with(reason), "{:?}", outcome.items);
        assert_eq!(state(&parent, child)["status"], "interrupted");
    }
    assert_eq!(cut_turn.finished().await.command_statuses(), [Status::Failed]);
    assert_stored(&world, &broken.id, &[&failure]).await;
}

#[tokio::test]
async fn a_background_agent_leaves_its_turn_quiet_asks_in_a_turn_of_its_own_and_is_reported_on() {
    let (world, gate) = (World::new().await, Gate::new());
    let helper = vec![hold(&gate).and(write(world.project.join("made"), "x")), say("Made it.")];
    cast(
        &world,
        vec![
            ("task of helper", helper),
            ("lead-prompt", vec![subagent("helper", true), say("Started."), say("It is made.")]),
        ],
    );
    let thread = world.client().await.start_thread("sonnet").await;
    let app = world.connect(&mut world.tieline(["app-server"]));
    app.initialize(json!({"clientInfo": {"name": "codex_desktop", "version": "26.1013"}})).await;
    let in_app = app.resume(&thread.id).await;

    let started = thread.run_turn("lead-prompt").await;

    assert_eq!(started.answer(), "Started.");
    assert!(in_app.turn(&started.id).completed().await.answer().contains("<decision>DONT_NOTIFY</decision>"));
    assert!(thread.client.seen("thread/readState/changed").is_empty());

    gate.release();
    thread.next_turn().await;
    let asking = thread.next_turn().await;
    asking.next_approval().await.accept().await;
    let asking = asking.completed().await;
    assert_eq!(asking.statuses_of("fileChange"), [Status::Completed]);
    let report = thread.next_turn().await.completed().await;

    assert_eq!(report.answer(), "It is made.");
    assert_eq!(state(&report, &child(&thread, "helper").await)["message"], "Made it.");
    assert_eq!(thread.next("thread/readState/changed").await["readState"]["firstUnread"]["turnId"], report.id);
    assert_stored(&world, &thread.id, &[&started, &asking, &report]).await;
}

#[tokio::test]
async fn a_subagents_retry_shows_in_its_own_thread_alone() {
    let world = World::builder().env("CLAUDE_CODE_MAX_RETRIES", "2").build().await;
    world.anthropic.script([subagent("shaky", false), http_error(500, "it broke"), say("Made it."), say("Done.")]);
    let thread = full_access(&world).await;

    let parent = thread.run_turn("lead-prompt").await;

    let work = work_of(&child(&thread, "shaky").await).await;
    assert_eq!(
        (work.answer(), &work.seen("error")[0]["error"]["message"]),
        ("Made it.", &json!("Reconnecting... 1/2"))
    );
    assert!(parent.seen("error").is_empty());
}

#[tokio::test]
async fn a_workflows_agents_show_their_tasks_answers_and_failures() {
    let world = World::new().await;
    let script = "export const meta = {name: 'w', description: 'Two steps'}
        await agent('first step', {label: 'good'})
        await agent('second step', {label: 'bad'})";
    let lead = vec![tool("Workflow", json!({"script": script})), say("Started."), say("Over.")];
    cast(
        &world,
        vec![
            ("first step", vec![say("Stepped.")]),
            ("second step", vec![http_error(500, "tripped")]),
            ("lead-prompt", lead),
        ],
    );
    let thread = full_access(&world).await;

    thread.run_turn("lead-prompt").await;

    let (good, bad) = (child(&thread, "good").await, child(&thread, "bad").await);
    let (done, failed) = (work_of(&good).await, work_of(&bad).await);
    assert_eq!(
        (done.status, done.prompts(), done.answer()),
        (Status::Completed, vec!["first step".to_owned()], "Stepped.")
    );
    assert!(failed.status == Status::Failed && failed.answer().contains("tripped"), "{failed:?}");
    assert_stored(&world, &bad.id, &[&failed]).await;
}

#[tokio::test]
async fn a_failed_turn_counts_its_failed_subagents_and_deleting_a_childs_thread_harms_nothing() {
    let (world, gate) = (World::new().await, Gate::new());
    let lead = vec![subagent("deleted", false), subagent("broken", false), http_error(500, "lead-broke")];
    let parts = vec![
        ("task of deleted", vec![hold(&gate).and(say("Unseen."))]),
        ("task of broken", vec![http_error(500, "child-broke")]),
        ("lead-prompt", lead),
    ];
    cast(&world, parts);
    let thread = full_access(&world).await;

    let turn = thread.start_turn("lead-prompt").await;
    let deleted = child(&thread, "deleted").await;
    deleted.call("thread/delete", json!({})).await;
    gate.release();

    let error = turn.finished().await.error.unwrap();
    assert!(
        error.contains("lead-broke") && error.contains("A subagent failed too") && error.contains("child-broke"),
        "{error}"
    );
    assert!(deleted.try_call("thread/read", json!({})).await.is_err());
}
