//! What is left after the hub is killed, or cannot write.

use rustix::process::{Pid, Signal, kill_process};
use testkit::{Gate, Ran, Status, World, bash, eventually, json, say, stream};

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
fn limit_files(process: u32, current: Option<u64>) {
    use rustix::process::{Resource, Rlimit, prlimit};
    prlimit(Pid::from_raw(process.cast_signed()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_store_that_cannot_grow_refuses_turns_and_recovers() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    talk(&world, &thread, &["one"]).await;
    let hub = world.hub_pid().await;

    limit_files(hub, Some(0));
    let input = json!({"input": [{"type": "text", "text": "ask-refused"}]});
    let refusal = thread.try_call("turn/start", input).await.unwrap_err();
    assert!(refusal.message.contains("free some space"), "{refusal:?}");
    assert_eq!(thread.history().await[0].answer(), "said-one");
    assert_eq!(world.anthropic.requests().len(), 1);

    limit_files(hub, None);
    talk(&world, &thread, &["two"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one"]), [(1, 1)]);
    world.kill_hub().await;
    let history = world.client().await.history(&thread.id).await;
    assert_eq!(history.last().unwrap().answer(), "said-two");
    assert!(history.iter().all(|turn| turn.status != Status::InProgress));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_turn_whose_end_the_disk_refuses_is_never_said_to_be_completed() {
    let (world, gate) = (World::new().await, Gate::new());
    let api = crate::endpoints::endpoint(&world, "", "").await;
    api.script([say("All of it.").held(&gate)]);
    let thread = world.client().await.start_thread(crate::endpoints::MODEL).await;
    let turn = thread.start_turn("ask-one").await;
    turn.wait_for_text("All of it.").await;
    let hub = world.hub_pid().await;
    limit_files(hub, Some(0));
    gate.release();
    assert_eq!(turn.finished().await.status, Status::Failed);
    limit_files(hub, None);
    assert_eq!(thread.history().await[0].status, Status::Failed);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_queued_message_whose_turn_meets_a_full_disk_is_not_sent_again() {
    let world = World::new().await;
    world.openai.always("", say("Done."));
    let thread = world.client().await.start_thread(testkit::CODEX_MODEL).await;
    thread.run_turn("ask-one").await;
    thread.next_turn().await;
    let (hub, codex) = (world.hub_pid().await, world.processes_named("codex")[0].pid);
    let queued = async || thread.call("thread/queue/list", json!({})).await["data"].as_array().unwrap().len();

    let codex = Pid::from_raw(codex.cast_signed()).unwrap();
    kill_process(codex, Signal::STOP).unwrap();
    let input = json!([{"type": "text", "text": "ask-two"}]);
    thread.call("thread/queue/add", json!({"clientUserMessageId": "two", "input": input})).await;
    assert_eq!(queued().await, 0);
    limit_files(hub, Some(0));
    kill_process(codex, Signal::CONT).unwrap();
    assert_eq!(thread.next_turn().await.finished().await.status, Status::Failed);
    limit_files(hub, None);

    thread.run_turn("ask-three").await;
    assert_eq!((queued().await, world.openai.last_request().count("ask-two")), (0, 1));
    assert_eq!(prompts(&thread.history().await), ["ask-one", "ask-two", "ask-three"]);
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
    let hub = world.hub_pid().await;
    let status = async || crate::jobs::status(&world, &job).await["status"].clone();

    limit_files(hub, Some(0));
    gate.release();
    assert!(world.run(["wait", &job]).await.failure().contains("free some space"));
    assert_eq!(status().await, "failed");

    limit_files(hub, None);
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

#[tokio::test]
async fn codex_is_not_told_again_what_it_had_before_a_crash() {
    let (world, first, second) = (World::new().await, Gate::new(), Gate::new());
    world.openai.script([
        say("Working.").held(&first),
        testkit::hold(&second).and(say("never")),
        say("Two."),
        say("Three."),
    ]);
    let thread = world.client().await.start_thread(testkit::CODEX_MODEL).await;
    thread.start_turn("ask-one").await.wait_for_text("Working.").await;
    thread.start_turn("ask-unheard").await;
    // Codex takes the second prompt, and the hub never hears of that.
    let hub = world.hub_pid().await;
    kill_process(Pid::from_raw(hub.cast_signed()).unwrap(), Signal::STOP).unwrap();
    first.release();
    second.reached().await;
    world.kill(hub).await;
    let thread = world.client().await.resume(&thread.id).await;
    thread.run_turn("ask-two").await;
    assert_eq!(["ask-one", "ask-unheard"].map(|prompt| world.openai.last_request().count(prompt)), [1, 1]);

    // It gets a handoff, and no turn follows.
    world.anthropic.script([say("Done.")]);
    thread.call("thread/settings/update", json!({"model": "sonnet"})).await;
    thread.run_turn("ask-retold").await;
    thread.call("thread/settings/update", json!({"model": testkit::CODEX_MODEL})).await;
    let note = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "note"}]});
    thread.call("thread/inject_items", json!({"items": [note]})).await;
    world.kill_hub().await;
    world.client().await.resume(&thread.id).await.run_turn("ask-three").await;
    assert_eq!(["ask-two", "ask-retold"].map(|prompt| world.openai.last_request().count(prompt)), [1, 1]);
}

#[tokio::test]
async fn claude_is_not_told_again_what_it_took_between_two_tool_calls() {
    let (world, first, second) = (World::new().await, Gate::new(), Gate::new());
    let held = |gate, reply| testkit::hold(gate).and(reply);
    world.anthropic.script([held(&first, bash("true")), held(&second, say("never")), say("Two.")]);
    let thread = world.client().await.start_thread_with("sonnet", json!({"sandbox": "danger-full-access"})).await;
    thread.start_turn("ask-one").await;
    first.reached().await;
    thread.start_turn("ask-between").await;
    first.release();
    second.reached().await;
    let grep = || world.command("grep", ["-rq", "queued_command"]);
    let is_saved = async || Ran::of(grep().arg(&world.claude_home)).await.status.success();
    eventually("Claude Code to save the prompt", is_saved).await;
    world.kill_hub().await;

    world.client().await.resume(&thread.id).await.run_turn("ask-two").await;
    assert_eq!(["ask-one", "ask-between"].map(|prompt| world.anthropic.last_request().count(prompt)), [1, 1]);
}

#[tokio::test]
async fn codex_is_not_told_again_a_prompt_that_it_recorded_and_never_showed() {
    let world = World::new().await;
    world.openai.script([bash("touch made"), say("Two.")]);
    let thread =
        world.client().await.start_thread_with(testkit::CODEX_MODEL, json!({"approvalPolicy": "untrusted"})).await;
    thread.start_turn("ask-one").await.next_approval().await;
    let rollout = thread.call("thread/read", json!({})).await["thread"]["path"].as_str().unwrap().to_owned();
    thread.start_turn("ask-unshown").await;
    thread.start_turn("ask-unrecorded").await;
    world.kill(world.processes_named("codex")[0].pid).await;
    world.kill_hub().await;

    // It is as if Codex had died between recording the first of the two and showing it.
    let text = std::fs::read_to_string(&rollout).unwrap();
    let prompt = text.lines().find(|line| line.contains("ask-one") && line.contains("response_item")).unwrap();
    let mut record: serde_json::Value = prompt.replace("ask-one", "ask-unshown").parse().unwrap();
    record.as_object_mut().unwrap().remove("metadata");
    (record["ordinal"], record["payload"]["id"]) = (text.lines().count().into(), "msg_unshown".into());
    std::fs::write(&rollout, format!("{text}{record}\n")).unwrap();

    world.client().await.resume(&thread.id).await.run_turn("ask-two").await;
    let told = world.openai.last_request().conversation();
    let (had, retold) = told.split_once("<past-").unwrap();
    let prompts = ["ask-one", "ask-unshown", "ask-unrecorded"];
    assert_eq!(prompts.map(|prompt| [had, retold].map(|part| part.matches(prompt).count())), [[1, 0], [1, 0], [0, 1]]);
}
