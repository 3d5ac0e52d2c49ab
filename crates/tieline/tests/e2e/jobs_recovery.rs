//! Stalls, time limits, and the death of an agent or of the hub.

use futures_util::future::join_all;
use testkit::{Background, Gate, Ran, Status, Value, World, bash, hold, json, say};

use crate::jobs::{agents, detach, outcome, status, tieline};

const CARRY_ON: &str = "carry on with the task";

/// Gives a job a short stall time once its model has been asked, so that a slow start is not taken for a stall.
async fn shorten_stall_time(world: &World, id: &str) {
    tieline(world, &format!("reply --detach --stall-timeout 4s {id}"), "<and this>").await.success();
}

#[tokio::test]
async fn a_stall_is_interrupted_and_recovered_from() {
    let world = World::new().await;
    let story = async |(agent, api): (&str, &testkit::ScriptedApi)| {
        let silence = Gate::new();
        api.script([hold(&silence), say("Recovered."), say("And that.")]);
        let id = detach(&world, &format!("-a {agent}"), "<the task>").await;
        silence.reached().await;
        shorten_stall_time(&world, &id).await;
        let (code, job) = outcome(&world, "wait", &id).await;
        let recovery =
            json!({"attempted": true, "attempts": 1, "recovered": true, "lastError": "the model sent nothing for 4s"});
        assert_eq!((code, &job["content"], &job["recovery"]), (0, &json!("And that."), &recovery));
        let second = api.request(1).await;
        assert_eq!((second.count("<the task>"), second.count(CARRY_ON), second.count("<and this>")), (1, 1, 0));
    };
    join_all(agents(&world).map(story)).await;
}

#[tokio::test]
async fn a_job_that_stays_silent_ends_as_stalled_and_a_reply_takes_it_up() {
    let world = World::new().await;
    let silence = Gate::new();
    world.openai.always("<wake>", say("Awake."));
    world.openai.always("", hold(&silence));
    let (code, job) = outcome(&world, "run --stall-timeout 300ms", "<the task>").await;
    let fields = json!([
        job["status"],
        job["outcome"],
        job["needsUserInput"],
        job["recovery"]["attempts"],
        job["recovery"]["recovered"]
    ]);
    assert_eq!((code, fields), (3, json!(["stalled", "TIMEOUT", true, 2, false])));

    let id = job["threadId"].as_str().unwrap();
    let (code, job) = outcome(&world, &format!("reply --stall-timeout 5m --timeout 300ms {id}"), "more").await;
    assert_eq!((code, json!([job["status"], job["outcome"]])), (1, json!(["failed", "TIMEOUT"])));
    assert_eq!(tieline(&world, &format!("reply --timeout 1h {id}"), "<wake>").await.success(), "Awake.\n");
    assert!(world.openai.last_request().contains("<the task>"));
}

#[tokio::test]
async fn a_running_command_is_not_a_stall() {
    let world = World::new().await;
    let story = async |(agent, api): (&str, &testkit::ScriptedApi)| {
        let asked = Gate::new();
        api.script([hold(&asked).and(bash("sleep 6")), say("Slept."), say("And that.")]);
        let id = detach(&world, &format!("-a {agent}"), "go").await;
        asked.reached().await;
        asked.release();
        shorten_stall_time(&world, &id).await;
        let (code, job) = outcome(&world, "wait", &id).await;
        assert_eq!((code, &job["recovery"]), (0, &json!({"attempted": false})), "{job}");
    };
    join_all(agents(&world).map(story)).await;
}

#[tokio::test]
async fn a_job_whose_agent_is_killed_resumes_and_with_no_attempt_left_says_why_it_failed() {
    let world = World::new().await;
    for (agent, api) in agents(&world) {
        let gates = [Gate::new(), Gate::new()];
        api.script([hold(&gates[0]), hold(&gates[1]), say("Taken up.")]);
        let id = detach(&world, &format!("-a {agent} --max-recoveries 1"), "<the task>").await;
        for gate in &gates {
            gate.reached().await;
            world.kill(world.processes_named(agent)[0].pid).await;
        }
        let (code, job) = outcome(&world, "wait", &id).await;
        assert_eq!((code, json!([job["status"], job["recovery"]["attempts"]])), (1, json!(["failed", 1])));
        assert!(job["error"].as_str().unwrap().contains("signal"), "{job}");
        assert_eq!(api.request(1).await.count("<the task>"), 1);
        assert_eq!(outcome(&world, "cancel", &id).await.1["status"], "failed");
        assert_eq!(tieline(&world, &format!("reply {id}"), "again").await.success(), "Taken up.\n");
    }
}

#[tokio::test]
async fn ten_jobs_ride_out_a_killed_hub_and_each_ends_once() {
    let world = World::new().await;
    let (before, mut ids) = (Gate::new(), Vec::new());
    for (_, api) in agents(&world) {
        api.always(CARRY_ON, say("Resumed."));
        api.always("<early>", hold(&before));
        api.always("<queued>", say("Started late."));
    }
    for number in 0..10 {
        let (agent, prompt) =
            (if number == 0 { "claude" } else { "codex" }, if number < 8 { "<early>" } else { "<queued>" });
        ids.push(detach(&world, &format!("-a {agent}"), prompt).await);
    }
    tokio::join!(world.openai.request(6), world.anthropic.request(0));
    let mut wait = world.tieline(["wait", "--json"]);
    let (waited, ()) = tokio::join!(Ran::of(wait.args(&ids)), async {
        testkit::eventually("the wait to begin", async || world.hub_status().await.clients == Some(1)).await;
        world.kill_hub().await;
    });

    let (waited, client) = (waited.success(), world.client().await);
    assert_eq!(waited.lines().count(), 10);
    for (number, line) in waited.lines().enumerate() {
        let job: Value = serde_json::from_str(line).unwrap();
        let turns = Vec::from_iter(client.history(&ids[number]).await.iter().map(|turn| turn.status));
        let (content, attempts, statuses) = match number {
            0..8 => ("Resumed.", json!(1), vec![Status::Interrupted, Status::Completed]),
            _ => ("Started late.", Value::Null, vec![Status::Completed]),
        };
        assert_eq!((&job["content"], &job["recovery"]["attempts"], turns), (&json!(content), &attempts, statuses));
        assert_eq!(world.read(job["progressLog"].as_str().unwrap()).matches("completed").count(), 1);
    }
    assert_eq!(world.openai.requests().len() + world.anthropic.requests().len(), 18);
}

#[tokio::test]
async fn after_a_crash_a_job_resumes_only_soon_and_in_its_own_environment() {
    let world = World::new().await;
    world.openai.always("<taken up>", say("Here."));
    world.openai.always("", hold(&Gate::new()));
    let start = async |name: &str| {
        Ran::of(
            world
                .tieline(["run", "--detach", "--name", name, "-"])
                .stdin(std::fs::File::open(world.write("prompt", "go")).unwrap())
                .env("ACCOUNT", name),
        )
        .await
        .success()
    };
    tokio::join!(start("fresh"), start("stale"));
    world.openai.request(1).await;
    world.kill_hub().await;
    let store = rusqlite::Connection::open(world.tieline_home.join("store.sqlite")).unwrap();
    store
        .execute(
            "UPDATE jobs SET plan = json_set(plan, '$.aliveMs', (plan ->> 'aliveMs') - 601000) WHERE name = 'stale'",
            [],
        )
        .unwrap();
    drop(store);

    let stale = Ran::of(world.tieline(["wait", "stale"]).env("ACCOUNT", "stale")).await;
    assert!(stale.status.code() == Some(130) && stale.stderr.contains("tieline reply"), "{stale:?}");
    let fresh = status(&world, "fresh").await;
    assert!(fresh["status"] == "queued" && fresh["activity"].to_string().contains("environment"), "{fresh}");
    assert_eq!(world.openai.requests().len(), 2);
    for name in ["fresh", "stale"] {
        assert_eq!(tieline(&world, &format!("reply {name}"), "<taken up>").await.success(), "Here.\n");
    }
}

#[tokio::test]
async fn stopping_the_hub_interrupts_its_jobs_for_good() {
    let world = World::new().await;
    let gate = Gate::new();
    world.openai.script([hold(&gate)]);
    let mut caller = Background::spawn(&mut world.tieline(["run", "--name", "job", "go"]));
    gate.reached().await;
    world.stop_hub().await;
    caller.line_with("the hub was stopped").await;
    assert_eq!(caller.exit_status().await.code(), Some(130));
    assert_eq!(status(&world, "job").await["status"], "interrupted");
}

#[tokio::test]
async fn a_job_that_fails_with_a_reply_waiting_leaves_no_turn_running() {
    let world = World::new().await;
    let gate = Gate::new();
    world.openai.script([hold(&gate).and(say("Half")).failed("invalid_prompt", "it is refused"), hold(&Gate::new())]);
    let id = detach(&world, "", "go").await;
    gate.reached().await;
    tieline(&world, &format!("reply --detach {id}"), "more").await.success();
    gate.release();
    assert_eq!(outcome(&world, "wait", &id).await.1["status"], "failed");
    assert!(world.client().await.history(&id).await.iter().all(|turn| turn.status != Status::InProgress));
}
