//! The thread queue, which is the same for every agent.

use rustix::process::{Pid, Signal, kill_process};
use testkit::{CODEX_MODEL, Gate, ScriptedApi, Status, Thread, Value, World, bash, hold, json, say};

use crate::threads::prompts;

fn agents(world: &World) -> [(&'static str, &ScriptedApi); 2] {
    [("sonnet", &world.anthropic), (CODEX_MODEL, &world.openai)]
}

fn input(text: &str) -> Value {
    json!([{"type": "text", "text": text, "text_elements": []}])
}

async fn add(thread: &Thread, text: &str) -> Value {
    let params = json!({"clientUserMessageId": text, "input": input(text)});
    thread.call("thread/queue/add", params).await["queuedSubmission"]["id"].take()
}

async fn queued(thread: &Thread) -> Vec<Value> {
    let entries = thread.client.list_all("thread/queue/list", json!({"threadId": thread.id, "limit": 1})).await;
    entries.into_iter().map(|mut entry| entry["input"][0]["text"].take()).collect()
}

#[tokio::test]
async fn queued_messages_follow_the_turn_in_order_and_do_not_steer_it() {
    let world = World::new().await;
    for (model, api) in agents(&world) {
        let gate = Gate::new();
        api.script([hold(&gate).and(bash("true")), bash("true"), say("Done."), say("One."), say("Two.")]);
        let thread = world.client().await.start_thread_with(model, json!({"sandbox": "danger-full-access"})).await;
        thread.start_turn("work").await;
        let ids = [add(&thread, "late-a").await, add(&thread, "late-b").await, add(&thread, "late-c").await];
        assert_eq!(add(&thread, "late-a").await, ids[0]);

        thread.call("thread/queue/reorder", json!({"queuedSubmissionIds": [ids[2], ids[1], ids[0]]})).await;
        assert!(thread.try_call("thread/queue/reorder", json!({"queuedSubmissionIds": [ids[0]]})).await.is_err());
        thread.call("thread/queue/update", json!({"queuedSubmissionId": ids[0], "input": input("late-A")})).await;
        assert_eq!(thread.call("thread/queue/delete", json!({"queuedSubmissionId": ids[1]})).await["deleted"], true);
        assert_eq!(queued(&thread).await, ["late-c", "late-A"]);
        gate.release();

        for answer in ["Done.", "One.", "Two."] {
            assert_eq!(thread.next_turn().await.completed().await.answer(), answer);
        }
        assert_eq!(api.request(2).await.count("late-"), 0);
        assert_eq!(add(&thread, "late-c").await, ids[2]);
        assert!(queued(&thread).await.is_empty());
        assert_eq!(prompts(&thread.history().await), ["work", "late-c", "late-A"]);
    }
}

#[tokio::test]
async fn an_interrupt_holds_the_queue_until_it_is_started() {
    let world = World::new().await;
    world.anthropic.script([say("Working.").held(&Gate::new()), say("One."), say("Two.")]);
    let thread = world.client().await.start_thread("sonnet").await;
    let turn = thread.start_turn("work").await;
    let ids = [add(&thread, "late-a").await, add(&thread, "late-b").await];
    turn.wait_for_text("Working.").await;
    turn.interrupt().await;
    assert_eq!(turn.finished().await.status, Status::Interrupted);

    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    assert_eq!(queued(&thread).await, ["late-a", "late-b"]);
    thread.call("thread/queue/start", json!({"queuedSubmissionId": ids[1]})).await;

    assert_eq!(thread.next_turn().await.completed().await.prompts(), ["late-b"]);
    assert_eq!(thread.next_turn().await.completed().await.prompts(), ["late-a"]);
}

#[tokio::test]
async fn after_a_crash_each_message_reaches_the_model_once_with_no_nudge() {
    let world = World::new().await;
    for (model, api) in agents(&world) {
        let gate = Gate::new();
        api.script([say("Hello."), hold(&gate).and(say("never")), say("One."), say("Two.")]);
        let thread = world.client().await.start_thread(model).await;
        thread.run_turn("hello").await;
        add(&thread, "late-a").await;
        add(&thread, "late-b").await;
        gate.reached().await;

        world.kill_hub().await;
        let client = world.client().await;

        let request = api.request(3).await;
        assert_eq!([request.count("late-a"), request.count("One."), request.count("late-b")], [1, 1, 1], "{model}");
        assert_eq!(prompts(&client.history(&thread.id).await), ["hello", "late-a", "late-b"]);
    }
}

#[tokio::test]
async fn a_turns_end_does_not_wait_for_the_agent_of_the_next_message() {
    let (world, gate) = (World::new().await, Gate::new());
    let api = crate::endpoints::endpoint(&world, "", "").await;
    api.script([say("All of it.").held(&gate)]);
    world.openai.always("", say("Done."));
    let client = world.client().await;
    client.start_thread(CODEX_MODEL).await.run_turn("so that Codex runs").await;
    let thread = client.start_thread(crate::endpoints::MODEL).await;
    let turn = thread.start_turn("ask-one").await;
    thread.call("thread/settings/update", json!({"model": CODEX_MODEL})).await;
    let input = json!([{"type": "text", "text": "ask-two"}]);
    thread.call("thread/queue/add", json!({"clientUserMessageId": "two", "input": input})).await;

    let codex = Pid::from_raw(world.processes_named("codex")[0].pid.cast_signed()).unwrap();
    kill_process(codex, Signal::STOP).unwrap();
    gate.release();
    turn.completed().await;
    kill_process(codex, Signal::CONT).unwrap();
    assert!(world.openai.request(1).await.contains("ask-two"));
}
