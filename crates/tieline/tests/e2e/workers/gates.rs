//! Tables of events, each given to a hook as Claude Code gives it.

use testkit::{Gate, Value, World, hold, http_error, json, say};

use super::{decisions, launch, session, with_stdin};
use crate::jobs::status;

const WORKER: &str = "tieline:codex-worker";
const LAUNCH: &str = "tieline worker --footer --parse-request";
const POLL: &str = "tieline worker --footer --poll a3f9";

/// Why the hook refuses, if it does.
async fn refusal(world: &World, hook: &str, event: &Value) -> Option<String> {
    let answer = with_stdin(world, &["hook", hook], &event.to_string()).await.success();
    let answer: Value = serde_json::from_str(Some(answer.as_str()).filter(|answer| !answer.is_empty())?).unwrap();
    match (&answer["decision"], &answer["hookSpecificOutput"]) {
        (decision, _) if decision == "block" => Some(answer["reason"].to_string()),
        (_, output) if output["permissionDecision"] == "deny" => Some(output["permissionDecisionReason"].to_string()),
        _ => panic!("{answer}"),
    }
}

fn bash_call(command: &str) -> Value {
    json!({"agent_type": WORKER, "agent_id": "a1", "tool_name": "Bash", "tool_input": {"command": command}})
}

#[tokio::test]
async fn the_bright_line_lets_through_three_shapes_and_nothing_else() {
    let world = World::new().await;
    let nested = "$(".repeat(100_000);
    let allowed = [
        "LAUNCH <<'E'\ntask\nE",
        "LAUNCH <<\"E\"\ntask\nE\n",
        "\n  LAUNCH << 'END_1'\n\ntask\n\nEND_1\n\n",
        "LAUNCH<<'E'\ntask\nE",
        "tieline worker --parse-request --footer <<'E'\ntask\nE",
        "LAUNCH <<'E'\n$(rm x) `rm x` ${a:=b} ' \" ; && | > x \\\nE",
        "LAUNCH <<'E'\n E\nE \nEE\n\tE\nE\r\n'E'\nE",
        "LAUNCH <<'E'\ncat <<'F'\nx\nF\nE",
        &format!("LAUNCH <<'E'\n{nested}\nE"),
        "POLL",
        "POLL\n",
        "tieline worker --footer --recover 019a-b3",
        "tieline worker --recover a3f9 --footer",
        "'tieline' \"worker\" --footer \\\n  --poll 'a3f9'",
        &format!("{} worker --footer --poll a3f9", world.binary.display()),
    ];
    let denied = [
        // Other work.
        "",
        "cat src/main.rs",
        "echo POLL",
        "# POLL",
        "codex exec task",
        "tieline run task",
        "./tieline worker --footer --poll a3f9",
        "/opt/other/tieline worker --footer --poll a3f9",
        // Other flags.
        "tieline worker --poll a3f9",
        "tieline worker --footer",
        "tieline worker --footer --poll",
        "tieline worker --footer --poll --help",
        "tieline worker --footer --poll ../x",
        "tieline -c model=x worker --footer --poll a3f9",
        "POLL --recover a3f9",
        "LAUNCH",
        "LAUNCH -c sandbox_mode=x <<'E'\ntask\nE",
        // Wrappers.
        "A=1 POLL",
        "PATH=. POLL",
        "env POLL",
        "timeout 5 POLL",
        "bash -c 'POLL'",
        "(POLL)",
        "{ POLL; }",
        "! POLL",
        "tieline() { cat a; }; POLL",
        // Chains.
        "POLL; cat a",
        "POLL && cat a",
        "POLL || cat a",
        "POLL | head -1",
        "POLL |& cat",
        "POLL & cat a",
        "POLL &",
        "POLL\ncat a",
        "POLL # note\ncat a",
        "POLL; POLL",
        "cd /tmp && POLL",
        "cat a | LAUNCH",
        // Redirects.
        "POLL > out",
        "POLL 2>&1",
        "LAUNCH < a",
        "LAUNCH <<< 'task'",
        "LAUNCH < <(cat a)",
        // Substitutions.
        "tieline worker --footer --poll $(cat a)",
        "tieline worker --footer --poll \"$(cat a)\"",
        "tieline worker --footer --poll `cat a`",
        "tieline worker --footer --poll $ID",
        "tieline worker --footer --poll ${a:=b}",
        "tieline worker --footer --poll $'a3f9'",
        "tieline worker --footer --poll a*",
        "tieline worker --footer --poll {a,b}",
        "$(echo tieline) worker --footer --poll a3f9",
        &format!("tieline worker --footer --poll {nested}"),
        // Here-documents.
        "LAUNCH <<E\n$(cat a)\nE",
        "LAUNCH <<E\n`cat a`\nE",
        "LAUNCH <<-'E'\n\tE\ncat a\nE",
        "LAUNCH <<'E'\ntask\nE\ncat a",
        "LAUNCH <<'E'\ntask\nE\ncat a\nE",
        "LAUNCH <<'E'\nE\ncat <<'E'\nE",
        "LAUNCH <<'E'\ntask",
        "LAUNCH <<'E'\ntask\nE; cat a",
        "LAUNCH <<'E'; cat a\ntask\nE",
        "LAUNCH <<'E' | tee out\ntask\nE",
        "LAUNCH <<'E' > out\ntask\nE",
        "LAUNCH <<'E' &\ntask\nE",
        "LAUNCH <<'E' \\\n; cat a\nE",
        "LAUNCH <<'E' <<F\nE\n$(cat a)\nF",
        "LAUNCH 3<<'E'\ntask\nE",
        "LAUNCH # <<'E'\ncat a\nE",
        "LAUNCH \\<<'E'\ncat a\nE",
        "LAUNCH \"<<'E'\"\ncat a\nE",
        "LAUNCH <<''\n\ncat a\n",
        "LAUNCH <<'E'\nE\0\ncat a\nE",
        "cat <<'E' | LAUNCH\ntask\nE",
        "cat > staged <<'E'\ntask\nE\nLAUNCH < staged",
        "POLL <<'E'\ntask\nE",
        &format!("LAUNCH <<'E'\nE\n{nested}\nE"),
    ];
    let cases = allowed.iter().map(|case| (case, false)).chain(denied.iter().map(|case| (case, true)));
    for (case, is_denied) in cases {
        let event = bash_call(&case.replace("LAUNCH", LAUNCH).replace("POLL", POLL));
        assert_eq!(refusal(&world, "bright-line", &event).await.is_some(), is_denied, "{:.200}", case);
    }
    assert_eq!(decisions(&world).len(), allowed.len() + denied.len());

    world.configure("allow_workers = true");
    let answer = async |event: &Value| with_stdin(&world, &["hook", "bright-line"], &event.to_string()).await.success();
    let mut poll = bash_call(POLL);
    assert!(answer(&poll).await.contains(r#""permissionDecision":"allow""#));
    poll["tool_input"]["dangerouslyDisableSandbox"] = true.into();
    assert_eq!(answer(&poll).await, "");

    let mut hasty = bash_call(POLL);
    hasty["tool_input"]["timeout"] = 30_000.into();
    assert!(refusal(&world, "bright-line", &hasty).await.unwrap().contains("`timeout`"));
    let mut in_background = bash_call(POLL);
    in_background["tool_input"]["run_in_background"] = true.into();
    assert!(refusal(&world, "bright-line", &in_background).await.unwrap().contains(LAUNCH));
    let half_an_emoji = bash_call("cat HALF").to_string().replace("HALF", "\\ud83d");
    assert!(with_stdin(&world, &["hook", "bright-line"], &half_an_emoji).await.success().contains("deny"));
}

#[tokio::test]
async fn the_gates_leave_other_agents_alone_and_fail_open() {
    let world = World::new().await;
    let hooks = ["bright-line", "stop-gate", "start-context", "workflow-args", "review-gate"];
    for agent in [Value::Null, "general-purpose".into(), "other:codex-worker".into(), "codex-worker".into()] {
        let mut event = bash_call("cat codex-worker");
        event["agent_type"] = agent;
        for hook in hooks {
            assert_eq!(refusal(&world, hook, &event).await, None);
        }
    }
    assert!(!world.tieline_home.exists());

    let malformed = ["", "{", "7", r#"{"agent_type": 7}"#];
    for (hook, input) in hooks.iter().flat_map(|hook| malformed.map(|input| (hook, input))) {
        assert_eq!(with_stdin(&world, &["hook", hook], input).await.success(), "");
    }
    let odd = json!({"agent_type": WORKER, "tool_name": "Bash", "tool_input": 7, "agent_transcript_path": "/no/such"});
    assert_eq!([refusal(&world, "bright-line", &odd).await, refusal(&world, "stop-gate", &odd).await], [None, None]);
    let decisions = decisions(&world);
    assert!(decisions.len() == 22 && decisions.iter().all(|line| line.contains(" open ")), "{decisions:#?}");
}

#[tokio::test]
async fn the_args_gate_refuses_encoded_arguments_and_unguarded_scripts() {
    let world = World::new().await;
    let script = |code: &str| json!({"script": format!("{code}\nagent('x', {{agentType: '{WORKER}'}})")});
    let named = |args: Value| json!({"name": "tieline:codex-review", "args": args});
    let saved = world.write("saved.js", script("log(args.cwd)")["script"].as_str().unwrap());
    for (input, is_denied) in [
        (named(json!({"cwd": "/"})), false),
        (named(Value::Null), false),
        (named("a plain question".into()), false),
        (named(r#"{"cwd": "/"}"#.into()), true),
        (named("[1]".into()), true),
        (named(json!("{}").to_string().into()), true),
        (json!({"name": "theirs", "args": "{}"}), false),
        (json!({"script": "log(args.cwd)"}), false),
        (script("log(args.cwd)"), true),
        (script("log(`${args?.cwd}`)"), true),
        (script("log(args['cwd'])"), true),
        (script("const { cwd } = args;"), true),
        (script("// typeof args, throw\nlog(args.cwd)"), true),
        (script("if (typeof args !== 'object') throw new Error('no');\nlog(args.cwd)"), false),
        (script("log(args); log(myargs.a, call.args.b, 'src/args.rs', 'check the args. Then')"), false),
        (json!({"scriptPath": saved}), true),
        (json!({"scriptPath": "/no/such"}), false),
    ] {
        let event = json!({"tool_name": "Workflow", "tool_input": input});
        assert_eq!(refusal(&world, "workflow-args", &event).await.is_some(), is_denied, "{input}");
    }
}

#[tokio::test]
async fn the_stop_gate_holds_the_message_against_the_store() {
    let world = World::new().await;
    world.openai.script([say("One.\n\n  Two."), say("Other."), http_error(429, "slow down")]);
    let (own, other) = (launch(&world, "a").await.success(), launch(&world, "b").await.success());
    let failed = launch(&world, "c").await.stdout;
    world.stop_hub().await;
    let footers = |output: &str| output[output.find("[codex-session").unwrap()..].to_owned();
    let launched = format!("{LAUNCH} <<'E'\ntask\nE");
    let recovered = format!("tieline worker --footer --recover {}", session(&other));
    let honest = [(launched.as_str(), own.as_str())];
    let (differs, foreign, never) = (Some("differs"), Some("not that of this task"), Some("never forwarded"));
    let cases: [(&[_], String, Option<&str>); _] = [
        (&honest, own.clone(), None),
        (&honest, own.replace('\n', " \r\n\r\n"), None),
        (&honest, String::new(), Some("lacks")),
        (&honest, "One.\n\n  Two.".into(), Some("lacks")),
        (&honest, "CODEX_ERROR: made up".into(), Some("lacks")),
        (&honest, footers(&own), Some("no answer")),
        (&honest, own.replace("Two", "2"), differs),
        (&honest, own.replace("  Two.\n", ""), differs),
        (&honest, own.replace("  Two", "Two"), differs),
        (&honest, format!("Codex says:\n{own}"), differs),
        (&honest, own.replace("input=100", "input=1"), differs),
        (&honest, own.replace(session(&own), "made-up"), foreign),
        (&honest, other.clone(), foreign),
        (&[honest[0], (&recovered, &other)], other.clone(), foreign),
        (&[(&recovered, &other)], other.clone(), never),
        (&[], own.clone(), never),
        (&[], "CODEX_ERROR: made up".into(), never),
        (&[(&launched, &failed)], failed.clone(), None),
        (&[(&launched, &failed)], format!("All is well.\n{}", footers(&failed)), Some("has failed")),
        (&[(&launched, "Permission denied.")], "CODEX_ERROR: I may not run it".into(), None),
        (&[(&launched, "CODEX_ERROR: bad EFFORT")], "My own answer.".into(), Some("started no job")),
    ];
    let stop = |calls: &[(&str, &str)], message: &str| {
        let lines = calls.iter().enumerate().map(|(id, (command, output))| {
            let call = json!({"type": "tool_use", "id": id.to_string(), "name": "Bash", "input": {"command": command}});
            let result = json!({"type": "tool_result", "tool_use_id": id.to_string(), "content": output});
            let record = |kind, block| json!({"type": kind, "message": {"content": [block]}});
            format!("{}\n{}\n", record("assistant", call), record("user", result))
        });
        let transcript = world.write("transcript", String::from_iter(lines));
        json!({"agent_type": WORKER, "agent_transcript_path": transcript, "last_assistant_message": message})
    };
    for (calls, message, expected) in cases {
        match (refusal(&world, "stop-gate", &stop(calls, &message)).await, expected) {
            (Some(reason), Some(expected)) if reason.contains(expected) => {}
            (None, None) => assert!(decisions(&world).last().unwrap().starts_with("stop-gate pass")),
            outcome => panic!("{message:?} after {calls:?}: {outcome:?}"),
        }
    }

    // In auto mode, a subagent reports through a tool.
    let report = |message: &str| {
        let mut event = stop(&honest, "");
        (event["tool_name"], event["tool_input"]) = ("SubagentHandback".into(), json!({"message": message}));
        event
    };
    assert_eq!(refusal(&world, "bright-line", &report(&own)).await, None);
    for _ in 0..3 {
        assert!(refusal(&world, "bright-line", &report("Mine.")).await.unwrap().contains("lacks"));
    }
    let answer = with_stdin(&world, &["hook", "bright-line"], &report("Mine.").to_string()).await.json();
    assert!(answer["hookSpecificOutput"]["updatedInput"]["message"].as_str().unwrap().starts_with("CODEX_ERROR"));

    let never = Gate::new();
    world.openai.script([hold(&never).and(say("Late."))]);
    let job = world.run(["run", "--detach", "slow"]).await.success();
    never.reached().await;
    let mut quitting = stop(&[(&launched, &format!("CODEX_RUNNING {}: wait", job.trim()))], "CODEX_ERROR: too slow");
    for _ in 0..3 {
        assert!(refusal(&world, "stop-gate", &quitting).await.unwrap().contains("still running"));
        quitting["stop_hook_active"] = true.into();
    }
    assert_eq!(status(&world, job.trim()).await["status"], "running");
    assert!(with_stdin(&world, &["hook", "stop-gate"], &quitting.to_string()).await.success().contains("violation"));
    assert_eq!(status(&world, job.trim()).await["status"], "interrupted");
}
