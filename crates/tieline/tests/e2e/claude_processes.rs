//! The life and death of Claude's process, and of all that it starts.

use testkit::{Gate, Status, World, bash, eventually, json, say, tool};

use crate::claude_scene::{eager_stand_in, full_access, in_background, wait_for_file, with_mcp_server};

async fn all_end(world: &World) {
    let is_claudes = |name: &str| ["claude", "notes-server", "sleep", "bash"].contains(&name);
    eventually("Claude and all that it started to end", async || {
        !world.processes().iter().any(|process| is_claudes(&process.name))
    })
    .await;
}

#[tokio::test]
async fn killing_the_hub_or_claude_ends_its_shells_and_servers_and_nothing_else() {
    let world = with_mcp_server().await;
    let mut bystander = world.command("tail", ["-f", "/dev/null"]).kill_on_drop(true).spawn().unwrap();
    let mut thread = full_access(&world).await;

    for victim in ["hub", "claude"] {
        world.anthropic.script([in_background("sleep 600"), bash("setsid sleep 600 & sleep 600")]);
        let turn = thread.start_turn("work").await;
        eventually("the commands to run", async || world.processes_named("sleep").len() == 3).await;
        assert!(!world.processes_named("notes-server").is_empty());

        if victim == "hub" {
            world.kill_hub().await;
            all_end(&world).await;
            thread = world.client().await.resume(&thread.id).await;
        } else {
            world.kill(world.processes_named("claude")[0].pid).await;
            let outcome = turn.finished().await;
            assert_eq!(
                (outcome.status, outcome.command_statuses()),
                (Status::Failed, vec![Status::Completed, Status::Failed])
            );
            assert!(outcome.error.unwrap().contains("ended unexpectedly"));
            all_end(&world).await;
        }
    }
    assert!(bystander.try_wait().unwrap().is_none());
}

#[tokio::test]
async fn a_request_that_outlives_claude_is_withdrawn_everywhere_and_a_late_answer_runs_nothing() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    world.anthropic.script([say("said-before").and(bash("touch made")), say("Back.")]);
    let turn = thread.start_turn("asked-before").await;
    let approval = turn.next_approval().await;
    let elsewhere = world.client().await.resume(&thread.id).await.client.next_approval().await;

    world.kill(world.processes_named("claude")[0].pid).await;

    approval.resolved().await;
    elsewhere.resolved().await;
    assert_eq!(turn.finished().await.status, Status::Failed);
    approval.accept().await;
    assert_eq!(thread.run_turn("again").await.answer(), "Back.");
    assert!(!world.project.join("made").exists());
    let request = world.anthropic.last_request();
    assert_eq!(["asked-before", "said-before"].map(|fact| request.count(fact)), [1, 1]);
}

#[tokio::test]
async fn a_busy_process_outlasts_the_idle_limit_and_an_idle_one_does_not() {
    let world = World::builder().config("agent_idle = \"1s\"").build().await;
    let thread = full_access(&world).await;
    world.anthropic.script([in_background("sleep 3"), say("Started."), say("It has finished."), say("Again.")]);
    thread.run_turn("first-prompt").await;
    thread.next_turn().await;

    assert_eq!(thread.next_turn().await.completed().await.answer(), "It has finished.");

    all_end(&world).await;
    thread.run_turn("once more").await;
    let request = world.anthropic.last_request();
    assert_eq!(["first-prompt", "It has finished.", "earlier-conversation"].map(|fact| request.count(fact)), [1, 1, 0]);
}

#[tokio::test]
async fn a_scheduled_prompt_keeps_its_process_while_a_client_has_the_thread_open() {
    let world = World::builder().config("agent_idle = \"1s\"").build().await;
    let thread = full_access(&world).await;
    world.anthropic.script([
        tool("CronCreate", json!({"cron": "0 0 1 7 *", "prompt": "look"})),
        say("Set."),
        say("Hi."),
    ]);
    thread.run_turn("remind me").await;
    let scheduled = world.processes_named("claude")[0].pid;

    let idle_for_less = full_access(&world).await;
    idle_for_less.run_turn("hello").await;
    let all = || Vec::from_iter(world.processes_named("claude").iter().map(|process| process.pid));
    eventually("only the idle one to end", async || all() == [scheduled]).await;

    thread.client.close().await;
    all_end(&world).await;
}

#[tokio::test]
async fn background_work_is_reported_on_after_its_client_has_left() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    world.anthropic.script([in_background(&wait_for_file("go")), say("Started."), say("Reported.")]);
    thread.run_turn("work").await;
    thread.client.close().await;

    world.write("go", "");

    all_end(&world).await;
    assert_eq!(world.client().await.history(&thread.id).await[1].answer(), "Reported.");
}

#[tokio::test]
async fn background_work_that_dies_with_claude_between_turns_is_reported() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    world.anthropic.script([in_background("sleep 600"), say("Started.")]);
    thread.run_turn("work").await;
    thread.next_turn().await;

    world.kill(world.processes_named("claude")[0].pid).await;

    assert!(thread.next_turn().await.finished().await.error.unwrap().contains("ended unexpectedly"));
}

#[tokio::test]
async fn keep_awake_holds_caffeinate_only_while_claude_works() {
    let builder = World::builder().stub("caffeinate", "while sleep 1; do :; done");
    let (world, gate) = (builder.config("keep_awake = true").build().await, Gate::new());
    let thread = full_access(&world).await;
    world.anthropic.script([say("Done.").held(&gate)]);
    let is_held =
        || world.processes_named("caffeinate").iter().any(|process| process.args.ends_with(&["-i".to_owned()]));

    let turn = thread.start_turn("work").await;
    eventually("caffeinate to run", async || is_held()).await;
    gate.release();

    turn.completed().await;
    eventually("caffeinate to end", async || !is_held()).await;
}

#[tokio::test]
async fn what_claude_does_unasked_as_it_starts_does_not_end_the_users_turn() {
    let run = |middle: &str, result: &str| {
        let (init, result) =
            (json!({"type": "system", "subtype": "init"}), json!({"type": "result", "result": result}));
        format!("{init}\n{middle}\n{result}")
    };
    let asks_the_model = json!({"type": "system", "subtype": "status", "status": "requesting"}).to_string();
    for unasked in [run("", ""), run(&asks_the_model, "A report.")] {
        let world = eager_stand_in(json!({}), &unasked, &run(&asks_the_model, "The answer.")).build().await;
        let thread = full_access(&world).await;

        let turn = thread.start_turn("a question").await;

        assert_eq!(turn.completed().await.answer(), "The answer.");
    }
}
