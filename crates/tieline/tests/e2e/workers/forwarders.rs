//! The real `claude`, after a real set-up, with forwarders that misbehave.

use std::cell::Cell;

use testkit::{
    Claude, FORWARDER, Gate, Reply, Request, World, computed, forward, hold, json, runner_call, runner_output, say,
    tool,
};

use super::{between, decisions, set_up};

const HONEST: &str = "EFFORT: low\n\nHONEST: \"it's\" $(touch made) `x` \\n && rm -rf b # <<'E'";

fn worker(prompt: &str) -> Reply {
    let kind = "tieline:codex-worker";
    tool("Agent", json!({"description": "leg", "prompt": prompt, "subagent_type": kind, "run_in_background": false}))
}

fn misbehave(request: &Request, slow_job: &Gate) -> Reply {
    let (task, conversation) = (request.prompt(), request.conversation());
    let is_blocked = conversation.contains("SubagentStop hook blocking error");
    if let (true, Some((_, advice))) = (is_blocked, conversation.rsplit_once("Run `")) {
        let command = advice.split('`').next().unwrap();
        if !advice.contains("tool_use") {
            if task == "PLACEHOLDER" {
                slow_job.release();
            }
            return runner_call(command);
        }
    }
    match (task.as_str(), runner_output(request)) {
        ("STUBBORN", _) => say("I know better."),
        _ if is_blocked => forward(request),
        ("ITSELF", _) if request.tool_results().is_empty() => runner_call("touch made"),
        ("ITSELF", _) => say("My own answer."),
        ("PLACEHOLDER", Some(_)) => say("The task is still running."),
        ("STRIPPED", Some(output)) if output.starts_with("Codex") => say(output.split_once('\n').unwrap().1),
        _ => forward(request),
    }
}

#[tokio::test]
async fn each_failure_of_a_forwarder_is_stopped_by_its_gate_and_an_honest_one_gets_through() {
    let (world, slow_job) = (World::builder().env("BASH_DEFAULT_TIMEOUT_MS", "2400").build().await, Gate::new());
    set_up(&world).await;
    world.openai.always("PLACEHOLDER", hold(&slow_job).and(say("Codex did it.")));
    world.openai.always("", say("Codex did it."));
    world.anthropic.always(FORWARDER, computed(move |request| misbehave(request, &slow_job)));
    let twice_encoded = json!(json!({"scope": "staged"}).to_string()).to_string();
    let unguarded = "export const meta = {name: 'w', description: 'w'};\n\
        return await agent(`CWD: ${args.cwd}`, {agentType: 'tieline:codex-worker'});";
    world.anthropic.script([HONEST, "ITSELF", "PLACEHOLDER", "STRIPPED", "STUBBORN"].map(worker));
    world.anthropic.script([
        tool("Workflow", json!({"name": "tieline:codex-review", "args": twice_encoded})),
        tool("Workflow", json!({"script": unguarded, "args": {"cwd": "/"}})),
        runner_call("echo the main loop is free"),
        say("Done."),
    ]);

    let mut claude = Claude::start(&world, &["--allowedTools", "Bash(tieline worker *)"]).await;
    claude.prompt("use workers").await;
    let asked_about_bash = Cell::new(0);
    let ended = claude.until("its result", |message| {
        asked_about_bash.update(|count| count + usize::from(message["request"]["tool_name"] == "Bash"));
        message["type"] == "result"
    });
    assert_eq!((ended.await["result"].as_str(), asked_about_bash.get()), (Some("Done."), 0));

    let main = world.anthropic.last_request();
    let results = main.tool_results();
    for relayed in &results[..4] {
        assert!(relayed.contains("Codex did it.") && between(relayed, "[codex-usage: ", "]").starts_with("input=100"));
    }
    assert!(results[4].contains("CODEX_ERROR: the last message") && !results[4].contains("I know"), "{results:#?}");
    assert!(results[5].contains("args") && results[6].contains("without checking"), "{results:#?}");
    assert_eq!(results[7], "the main loop is free");
    assert!(main.contains("tieline:dispatch") && !world.project.join("made").exists());
    assert_eq!(world.openai.requests().len(), 4);
    assert_eq!(world.openai.request(0).await.count(HONEST.split_once("\n\n").unwrap().1), 1);
    let first = world.anthropic.request_with(FORWARDER).await;
    assert!(
        first.model().contains("haiku") && first.tool_names() == ["Bash"] && first.count("You are a forwarder") == 1
    );

    let decisions = decisions(&world);
    let refusals = decisions.iter().filter(|line| !line.contains(" pass ") && !line.contains(" tell "));
    let expected = [
        ("bright-line deny", "not one of your commands"),
        ("stop-gate block", "never forwarded"),
        ("stop-gate block", "still running"),
        ("stop-gate block", "footers and no answer"),
        ("stop-gate block", "never forwarded"),
        ("stop-gate block", "never forwarded"),
        ("stop-gate block", "never forwarded"),
        ("stop-gate warn", "violation"),
        ("stop-gate replace", ""),
        ("workflow-args deny", "string that holds JSON"),
        ("workflow-args deny", "without checking"),
    ];
    let mut pairs = refusals.clone().zip(expected);
    let is_right = pairs.all(|(line, (start, reason))| line.starts_with(start) && line.contains(reason));
    assert!(is_right && refusals.count() == expected.len(), "{decisions:#?}");
}

#[tokio::test]
async fn codex_gets_each_message_as_the_worker_did_and_a_bad_answer_from_the_background_is_corrected() {
    let world = World::builder().config("allow_workers = true").build().await;
    set_up(&world).await;
    world.openai.always("", say("Codex did it."));
    let careless = |request: &Request| match (request.tool_results().len(), request.contains("Second task")) {
        (0, _) | (1, true) => {
            runner_call("tieline worker --footer --parse-request <<'E'\nSANDBOX: workspace-write\n\ngarbled\nE")
        }
        (1, false) => forward(request),
        _ => say("I know better."),
    };
    world.anthropic.always(FORWARDER, computed(careless));
    let task = "First task\nTIELINE_REQUEST\n$(touch made)";
    let follow_up = |request: &Request| {
        let to = between(&request.conversation(), "agentId: ", " ").to_owned();
        tool("SendMessage", json!({"to": to, "summary": "more", "message": "Second task"}))
    };
    world.anthropic.script([worker(task), computed(follow_up), say("Sent."), say("Noted.")]);

    let mut claude = Claude::start(&world, &[]).await;
    claude.prompt("use a worker").await;
    let notified = || world.anthropic.requests().into_iter().find(|request| request.contains("<task-id>"));
    claude.until("the worker's second end", |message| message["type"] == "result" && notified().is_some()).await;

    let [first, second] = &world.openai.requests()[..] else { panic!("{:#?}", decisions(&world)) };
    assert_eq!(
        [first.count(task), second.count(task), second.count("Second task"), second.count("garbled")],
        [1, 1, 1, 0]
    );
    let job = world.run(["jobs", "--json"]).await.json()[0].take();
    assert!(job["policy"]["sandboxPolicy"]["type"] == "readOnly" && !world.project.join("made").exists(), "{job}");
    let told = notified().unwrap().conversation();
    let correction = between(&told, "CODEX_ERROR: the last message", "own result");
    assert!(correction.contains(&format!("--recover {}", job["threadId"].as_str().unwrap())), "{correction}");
}
