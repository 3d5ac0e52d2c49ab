//! What is left after the hub is killed, or cannot write.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use testkit::{Gate, Status, World, bash, eventually, json, say, stream};

use crate::threads::{memory, prompts, talk};

#[tokio::test]
async fn a_turn_cut_by_a_killed_hub_reads_interrupted_and_the_next_one_works() {
    let (world, gate) = (World::new().await, Gate::new());
    let thread = world.client().await.start_thread_with("sonnet", json!({"sandbox": "danger-full-access"})).await;
    talk(&world, &thread, &["one"]).await;
    world.anthropic.script([bash("echo ran-$((6*7))"), stream(["Half ", "way", " never"]).held_after(2, &gate)]);
    thread.start_turn("ask-two").await.wait_for_text("Half way").await;
    // Reading makes sure that the last moment's text is stored too.
    thread.history().await;

    world.kill_hub().await;
    thread.client.closed().await;
    eventually("claude to end", async || world.processes_named("claude").is_empty()).await;

    let thread = world.client().await.resume(&thread.id).await;
    let cut = thread.history().await.remove(1);
    assert_eq!((cut.status, cut.answer()), (Status::Interrupted, "Half way"));
    assert_eq!(cut.command_statuses(), [Status::Completed]);
    assert_eq!(thread.opened["thread"]["status"]["type"], "idle");

    talk(&world, &thread, &["three"]).await;
    let request = world.anthropic.last_request();
    assert_eq!(memory(&request, ["one", "two"]), [(1, 1), (1, 0)]);
    assert_eq!(request.count("ran-42"), 1);
}

#[tokio::test]
async fn a_prompt_that_was_acknowledged_survives_a_kill_before_claude_had_it() {
    let world = World::new().await;
    world.anthropic.when("ask-one", [testkit::hold(&Gate::new()).and(say("never"))]);
    let thread = world.client().await.start_thread("sonnet").await;
    thread.start_turn("ask-one").await;
    world.kill_hub().await;

    let client = world.client().await;
    assert_eq!(prompts(&client.history(&thread.id).await), ["ask-one"]);
    assert_eq!(client.call("thread/list", json!({})).await["data"][0]["id"], thread.id);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_store_that_cannot_grow_refuses_turns_and_recovers() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    talk(&world, &thread, &["one"]).await;
    let hub = Pid::from_raw(world.hub_pid().await.cast_signed());
    let limit_files = |current| prlimit(hub, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();

    limit_files(Some(0));
    let input = json!({"input": [{"type": "text", "text": "ask-refused"}]});
    let refusal = thread.try_call("turn/start", input).await.unwrap_err();
    assert!(refusal.message.contains("free some space"), "{refusal:?}");
    assert_eq!(thread.history().await[0].answer(), "said-one");
    assert_eq!(world.anthropic.requests().len(), 1);

    limit_files(None);
    talk(&world, &thread, &["two"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one"]), [(1, 1)]);
    world.kill_hub().await;
    let history = world.client().await.history(&thread.id).await;
    assert_eq!(history.last().unwrap().answer(), "said-two");
    assert!(history.iter().all(|turn| turn.status != Status::InProgress));
}

#[tokio::test]
async fn a_store_from_a_newer_tieline_is_refused_untouched() {
    let world = World::new().await;
    world.run(["threads", "list"]).await.success();
    world.stop_hub().await;
    let path = world.tieline_home.join("store.sqlite");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 9999).unwrap();
    let before = std::fs::read(&path).unwrap();

    let error = world.run(["threads", "list"]).await.failure();

    assert!(error.contains("newer tieline") && error.contains("upgrade tieline"), "{error}");
    assert!(std::fs::read(&path).unwrap() == before);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_job_that_ends_on_a_full_disk_never_reads_as_running() {
    let (world, gate) = (World::new().await, Gate::new());
    world.openai.script([testkit::hold(&gate).and(say("Unstored."))]);
    let job = crate::jobs::detach(&world, "-a codex", "work").await;
    gate.reached().await;
    let hub = Pid::from_raw(world.hub_pid().await.cast_signed());
    let limit_files = |current| prlimit(hub, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    let status = async || crate::jobs::status(&world, &job).await["status"].clone();

    limit_files(Some(0));
    gate.release();
    assert!(world.run(["wait", &job]).await.failure().contains("free some space"));
    assert_eq!(status().await, "failed");

    limit_files(None);
    let store = rusqlite::Connection::open(world.tieline_home.join("store.sqlite")).unwrap();
    let stored = || store.query_row("SELECT result ->> 'status' FROM jobs", [], |row| row.get::<_, String>(0)).unwrap();
    eventually("the result to be stored", async || stored() == "failed").await;
}

#[tokio::test]
async fn a_prompt_that_joined_a_running_turn_outlasts_its_interrupt() {
    let world = World::new().await;
    for (model, api) in [("sonnet", &world.anthropic), (testkit::CODEX_MODEL, &world.openai)] {
        let (thread, gate) = (world.client().await.start_thread(model).await, Gate::new());
        api.always("", testkit::hold(&gate).and(say("never")));
        let turn = thread.start_turn("ask-one").await;
        gate.reached().await;

        thread.start_turn("ask-two").await;
        turn.interrupt().await;
        turn.finished().await;

        assert_eq!(thread.history().await[0].prompts(), ["ask-one", "ask-two"], "{model}");
    }
}
