//! Transcripts as they are found: long, growing, branched, damaged and old.

use std::fs;

use testkit::{CODEX_MODEL, Value, World, json, say};

use super::{SESSION, Session, exchanges, import, listed, messages, threads, turns};
use crate::threads::{memory, talk};

#[tokio::test]
async fn after_a_compaction_either_vendor_gets_the_summary_and_what_follows() {
    let world = World::new().await;
    let mut session = Session::new(SESSION, &world.project);
    for number in 0..10_000 {
        session.talk(&[&format!("old{number}.")]);
    }
    let before = session.tip.take();
    session
        .add("system", json!({"subtype": "compact_boundary", "logicalParentUuid": before, "content": "Conversation compacted", "compactMetadata": {"trigger": "auto", "preTokens": 1}}))
        .add("user", json!({"isCompactSummary": true, "message": {"role": "user", "content": "the-summary"}}))
        .talk(&["a", "b", "c"])
        .save(&world);

    assert_eq!(threads(&world, &["sync"]).await["threads"][0]["turns"], 10_003);
    let thread = world.client().await.resume_with(SESSION, json!({"excludeTurns": true})).await;
    talk(&world, &thread, &["d"]).await;
    world.openai.script([say("said-e")]);
    thread.start_turn_with("ask-e", json!({"model": CODEX_MODEL})).await.completed().await;

    for request in [world.anthropic.last_request(), world.openai.last_request()] {
        assert_eq!((request.count("the-summary"), request.count("-old")), (1, 0));
        assert_eq!(memory(&request, ["a", "b", "c"]), [(1, 1); 3]);
    }
    let first = thread.call("thread/turns/list", json!({"sortDirection": "asc", "limit": 1})).await;
    assert_eq!(first["data"][0]["items"][1]["text"], "said-old0.");
}

#[tokio::test]
async fn a_growing_source_adds_each_turn_once() {
    let world = World::new().await;
    let mut session = Session::new(SESSION, &world.project);
    let copy = world.write("copy.jsonl", session.talk(&["one"]).user(json!("ask-two")).text());
    assert_eq!(import(&world, &copy).await["turns"], 2);

    world.write(&copy, session.assistant(json!({"type": "text", "text": "said-two"})).talk(&["three", "four"]).text());
    assert_eq!(
        import(&world, &copy).await,
        json!({"threadId": SESSION, "status": "updated", "turns": 2, "skippedLines": 0})
    );
    let again = world.run(["threads", "import", "copy.jsonl"]).await;
    assert!(again.stderr.contains("nothing changed") && again.stdout.trim() == SESSION, "{again:?}");

    let file = session.talk(&["five"]).save(&world);
    assert_eq!(world.run(["threads", "sync"]).await.success(), "0 imported, 1 updated, 0 up to date.\n");
    assert_eq!(world.run(["threads", "sync"]).await.success(), "Nothing changed (1 up to date).\n");
    assert_eq!(messages(&world, SESSION).await, exchanges(&["one", "two", "three", "four", "five"]));

    // With its size and time as they were, it is not read again.
    let changed = file.metadata().unwrap().modified().unwrap();
    world.write(&file, "?".repeat(session.text().len()));
    fs::File::open(&file).unwrap().set_modified(changed).unwrap();
    assert_eq!(threads(&world, &["sync"]).await, json!({"threads": [], "unchanged": 1, "failures": []}));
}

#[tokio::test]
async fn a_session_is_found_by_the_folder_in_its_records() {
    let world = World::new().await;
    let (odd, alike) = (world.write("my app.v2/项目/file", ""), world.write("my-app-v2/東京/file", ""));
    let (odd, alike, moved) = (odd.parent().unwrap(), alike.parent().unwrap(), world.root.join("moved"));
    let other = SESSION.replace("01", "02");
    Session::new(SESSION, odd).talk(&["odd"]).save(&world);
    Session::new(&other, alike).talk(&["alike"]).save(&world);
    fs::rename(&world.claude_home, &moved).unwrap();
    let sync = async |args: &[&str]| {
        testkit::Ran::of(
            world.tieline(["threads", "sync"].iter().chain(args)).env("CLAUDE_CONFIG_DIR", &moved).current_dir(odd),
        )
        .await
        .success();
        Vec::from_iter(listed(&world).await.iter().map(|thread| thread["cwd"].clone()))
    };

    assert_eq!(sync(&[]).await, [json!(odd)]);
    let all = sync(&["--all"]).await;
    assert!(all.len() == 2 && all.contains(&json!(alike)), "{all:?}");
}

#[tokio::test]
async fn only_the_live_chain_is_the_conversation() {
    let world = World::new().await;
    let mut session = Session::new(SESSION, &world.project);
    let fork = session.talk(&["one"]).tip.clone();
    session.talk(&["rewound"]).tip = fork;
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0K"}});
    session.user(json!([{"type": "text", "text": "ask-two"}, image]));
    let call = session.assistant(json!({"type": "tool_use", "id": "toolu_1", "name": "Task", "input": {"description": "Dig", "prompt": "dig-deep"}})).tip.take();
    session
        .add("user", json!({"isSidechain": true, "message": {"role": "user", "content": "dig-deep"}}))
        .add("assistant", json!({"isSidechain": true, "message": {"role": "assistant", "content": [{"type": "text", "text": "dug"}]}}))
        .tip = call;
    session
        .user(json!([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "dug"}]))
        .assistant(json!({"type": "text", "text": "said-two"}));
    let fork = session.tip.clone();
    session.talk(&["three"]).save(&world);

    assert_eq!(messages(&world, SESSION).await, exchanges(&["one", "two", "three"]));
    let second = world.client().await.history(SESSION).await.remove(1);
    assert_eq!(second.item("userMessage")["content"][1]["url"], "data:image/png;base64,iVBORw0K");
    assert_eq!(
        messages(&world, second.item("collabAgentToolCall")["receiverThreadIds"][0].as_str().unwrap()).await,
        ["dig-deep", "dug"]
    );

    session.tip = fork;
    let copy = import(&world, &world.write("copy.jsonl", session.talk(&["instead"]).text())).await;
    assert!(copy["status"] == "skipped" && copy["warning"].is_string(), "a copy takes no turn away: {copy}");
    session.save(&world);
    threads(&world, &["sync"]).await;
    assert_eq!(messages(&world, SESSION).await, exchanges(&["one", "two", "instead"]));
}

#[tokio::test]
async fn a_damaged_line_is_skipped_and_counted() {
    let world = World::new().await;
    for damaged in [0, 2, 5] {
        let id = format!("{}{damaged}", &SESSION[..35]);
        let mut session = Session::new(&id, &world.project);
        session.talk(&["one", "two", "three"]).lines[damaged].truncate(90);
        session.save(&world);

        let synced = threads(&world, &["sync"]).await;
        assert_eq!((&synced["threads"][0]["threadId"], &synced["threads"][0]["skippedLines"]), (&json!(id), &json!(1)));
        let mut rest = exchanges(&["one", "two", "three"]);
        rest.remove(damaged);
        assert_eq!(messages(&world, &id).await, rest);
    }
    assert_eq!(listed(&world).await.len(), 3);
}

#[tokio::test]
async fn a_file_that_is_no_transcript_is_refused_and_stops_no_other() {
    let world = World::new().await;
    let good = world.write("good.jsonl", Session::new(SESSION, &world.project).talk(&["one"]).text());
    for (content, cause) in [
        ("", "it is empty"),
        ("# Notes\n\nhello\n", "a Claude Code transcript, a Codex rollout"),
        ("{\"name\":\"app\"}\n", "not a transcript"),
        ("{\"type\":\"summary\",\"summary\":\"A title\",\"leafUuid\":\"x\"}\n", "no conversation"),
        ("{\"tieline\":{\"version\":99}}\n", "upgrade tieline"),
    ] {
        world.write("bad", content);
        let refusal = world.run(["threads", "import", "bad"]).await.failure();
        assert!(refusal.contains("bad: ") && refusal.contains(cause), "{refusal}");
    }
    assert_eq!(listed(&world).await, [Value::Null; 0]);

    let ran = world.run(["threads", "import", "missing", good.to_str().unwrap(), "."]).await;
    assert_eq!((ran.status.code(), ran.stdout.trim(), ran.stderr.matches("error: ").count()), (Some(1), SESSION, 2));
}

#[tokio::test]
async fn older_rollouts_are_read() {
    let world = World::new().await;
    let message = |role: &str, text: &str| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]});
    let call =
        json!({"type": "function_call", "name": "shell", "call_id": "c1", "arguments": r#"{"command":["ls","a b"]}"#});
    let output = json!({"type": "function_call_output", "call_id": "c1", "output": r#"{"output":"none","metadata":{"exit_code":2}}"#});
    let meta = json!({"id": SESSION, "timestamp": "2025-06-01T10:00:00Z", "cwd": world.project});
    let context = message("user", "<environment_context><cwd>/x</cwd></environment_context>");
    let bare = [
        meta.clone(),
        context.clone(),
        message("user", "ask-one"),
        call.clone(),
        output.clone(),
        message("assistant", "said-one"),
    ];

    let wrap =
        |kind: &str, payload: Value| json!({"timestamp": "2025-10-01T10:00:00Z", "type": kind, "payload": payload});
    let prompt = |text| {
        [
            wrap("response_item", message("user", text)),
            wrap("event_msg", json!({"type": "user_message", "message": text})),
        ]
    };
    let mut wrapped = vec![wrap("session_meta", meta), wrap("response_item", context)];
    wrapped.extend(prompt("ask-one"));
    wrapped.extend([call, output, message("assistant", "said-one")].map(|item| wrap("response_item", item)));
    wrapped.extend(prompt("ask-taken-back"));
    wrapped.push(wrap("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1})));

    for records in [&bare[..], &wrapped] {
        world.write("rollout.jsonl", String::from_iter(records.iter().map(|record| format!("{record}\n"))));
        assert_eq!(threads(&world, &["import", "rollout.jsonl", "--replace"]).await[0]["turns"], 1);
        assert_eq!(messages(&world, SESSION).await, exchanges(&["one"]));
        let command = &turns(&world, SESSION).await[0][1];
        assert_eq!(
            [&command["command"], &command["aggregatedOutput"], &command["exitCode"]],
            [&json!("ls 'a b'"), &json!("none"), &json!(2)]
        );
    }
}
