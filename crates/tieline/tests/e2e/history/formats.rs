//! Export, then import.

use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use testkit::{Value, World, json};

use super::{SESSION, Session, exchanges, import, listed, messages, threads};

/// Text that looks like a format's own marks, or that an editor would change.
fn awkward_text() -> impl Strategy<Value = String> {
    let marks = [
        "<!-- tieline \"end\" -->",
        "<!-- tieline ",
        "-->",
        "```",
        "~~~",
        "### User",
        "</details>",
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        " ",
        "\t",
        "\u{feff}",
        "\u{0}",
        "\x1b[2J",
        "\\",
        "\u{2028}",
    ];
    let piece = prop_oneof![3 => prop::sample::select(marks.to_vec()).prop_map(str::to_owned), 1 => ".{0,8}", 2 => "[a-z]\n{1,3} ?[a-z]"];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

/// With a byte order mark, CRLF, and blank lines everywhere.
fn resaved(text: &str) -> String {
    format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', " \r\n\r\n"))
}

async fn export(world: &World, args: &[&str]) -> String {
    world.run(["threads", "export"].iter().chain(args)).await.success()
}

#[tokio::test]
async fn any_text_comes_back_exactly_from_markdown_and_jsonl() {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    let texts = prop::collection::vec(awkward_text(), 600).new_tree(&mut runner).unwrap().current();
    let mut lines = vec![
        json!({"tieline": {"version": 1}}),
        json!({"thread": {"thread": {"id": SESSION, "name": texts[0], "model": "sonnet", "tieline": {"agent": "claude"}}}}),
    ];
    for (number, pair) in texts.chunks(2).enumerate() {
        let (turn, prompt) =
            (format!("turn {number}"), json!([{"type": "text", "text": pair[0], "text_elements": []}]));
        lines.push(json!({"turn": {"threadId": SESSION, "turn": {"id": turn, "status": "completed"}}}));
        for item in [
            json!({"id": "a", "type": "userMessage", "content": prompt}),
            json!({"id": "b", "type": "agentMessage", "text": pair[1], "new": [1]}),
        ] {
            lines.push(json!({"item": {"turnId": turn, "item": item, "startedAtMs": 1, "completedAtMs": 2}}));
        }
    }
    let world = World::new().await;
    import(&world, &world.write("made.jsonl", String::from_iter(lines.iter().map(|line| format!("{line}\n"))))).await;
    assert_eq!(messages(&world, SESSION).await, texts);

    for format in ["jsonl", "markdown"] {
        let exported = export(&world, &[SESSION, "--format", format]).await;
        for content in [exported.clone(), resaved(&exported)] {
            world.write("exported", content);
            let imported = threads(&world, &["import", "exported", "--replace"]).await;
            assert_eq!(imported, json!([{"threadId": SESSION, "status": "replaced", "turns": 300, "skippedLines": 0}]));
            assert_eq!(messages(&world, SESSION).await, texts, "{format}");
            assert_eq!(export(&world, &[SESSION, "--format", format]).await, exported, "{format}");
        }
    }
}

#[tokio::test]
async fn markdown_reads_as_a_conversation() {
    let world = World::new().await;
    let mut session = Session::new(SESSION, &world.project);
    session
        .user(json!("Why does it **fail**?"))
        .command("make", "no rule")
        .assistant(json!({"type": "text", "text": "There is no Makefile."}));
    import(&world, &world.write("windows.jsonl", resaved(&session.text()))).await;

    world.run(["threads", "export", SESSION, "-o", "chat.md"]).await.success();

    let document = world.read("chat.md");
    let shown = Vec::from_iter(document.lines().filter(|line| !line.is_empty() && !line.starts_with("<!--")));
    let expected = [
        "# Why does it **fail**?",
        "## Turn 1 · 2026-05-01 10:00 UTC",
        "### User",
        "Why does it **fail**?",
        "### Assistant (claude-sonnet-4-5)",
        "<details><summary>ran `make`</summary>",
        "```",
        "[ran `make`]",
        "no rule",
        "```",
        "</details>",
        "There is no Makefile.",
    ];
    assert_eq!(shown, expected);
}

#[tokio::test]
async fn a_bundle_moves_threads_to_another_folder_without_their_permissions_or_queue() {
    let (there, here, gate) = (World::new().await, World::new().await, testkit::Gate::new());
    let long_output = "a line of output\n".repeat(150_000);
    Session::new(SESSION, &there.outside).user(json!("print")).command("make", &long_output).save(&there);
    threads(&there, &["sync", "--all"]).await;
    let thread = there
        .client()
        .await
        .start_thread_with("sonnet", json!({"sandbox": "danger-full-access", "approvalPolicy": "never"}))
        .await;
    crate::threads::talk(&there, &thread, &["one"]).await;
    there.anthropic.script([testkit::hold(&gate).and(testkit::say("never"))]);
    thread.start_turn("ask-running").await;
    gate.reached().await;
    thread
        .call(
            "thread/queue/add",
            json!({"clientUserMessageId": "q", "input": [{"type": "text", "text": "ask-queued"}]}),
        )
        .await;
    let bundle = here.write("bundle", export(&there, &["--all"]).await);
    assert!(!export(&there, &["--all", "--folder", "."]).await.contains(SESSION));

    assert_eq!(
        here.run(["threads", "import", bundle.to_str().unwrap()]).await.success(),
        format!("{SESSION}\n{}\n", thread.id)
    );

    assert_eq!(
        Vec::from_iter(listed(&here).await.iter().map(|thread| thread["cwd"].clone())),
        [json!(here.project), json!(here.project)]
    );
    let copy = here.client().await.resume(&thread.id).await;
    assert_eq!(
        (&copy.opened["sandbox"]["type"], &copy.opened["approvalPolicy"]),
        (&json!("workspaceWrite"), &json!("on-request"))
    );
    assert_eq!(copy.call("thread/queue/list", json!({})).await["data"], json!([]));
    assert_eq!(messages(&here, &thread.id).await, [exchanges(&["one"]), vec!["ask-running".to_owned()]].concat());
    let turn = copy.client.history(SESSION).await.remove(0);
    let place = json!({"threadId": SESSION, "turnId": turn.id, "itemId": turn.item("commandExecution")["id"]});
    copy.client.allow("tieline/item/output/list");
    let pieces = copy.client.list_all("tieline/item/output/list", place).await;
    assert!(String::from_iter(pieces.iter().filter_map(Value::as_str)) == long_output);
    assert_eq!(import(&here, &bundle).await["status"], "skipped");

    let mut elsewhere = here.tieline(["threads", "import", "--replace", bundle.to_str().unwrap()]);
    testkit::Ran::of(elsewhere.current_dir(&here.outside)).await.success();
    assert!(listed(&here).await.iter().map(|thread| &thread["cwd"]).eq([&json!(here.project); 2]));
}
