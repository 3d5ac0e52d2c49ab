//! How Claude's tool calls show.

use testkit::{Gate, Status, World, bash, edit, json, read, say, tool, write};

use crate::claude_scene::{PNG, assert_stored, full_access, text, wait_for_file};

#[tokio::test]
async fn reads_searches_images_the_web_and_other_tools_show_as_codexs_items() {
    let world = World::new().await;
    let (file, image) = (world.write("src/a.txt", "needle\n"), world.write("dot.png", PNG));
    let thread = full_access(&world).await;
    world.anthropic.script([
        read(&file),
        bash("grep -rn needle src | head -n 5"),
        bash("cat src/a.txt | tee copy"),
        bash("cd src"),
        bash("cat a.txt; echo oops >&2; exit 3"),
        read(&image),
        read(world.project.join("src/missing.png")),
        tool("WebSearch", json!({"query": "tie lines"})),
        // The search itself is a request to the model.
        say("No results."),
        tool("CronList", json!({})),
        tool("Teleport", json!({})),
        say("Done."),
    ]);

    let outcome = thread.run_turn("look around").await;

    let commands = outcome.items_of("commandExecution");
    let shown = commands
        .iter()
        .map(|item| json!([item["command"], item["commandActions"][0]["type"], item["status"], item["exitCode"]]));
    let expected = json!([
        ["Read src/a.txt", "read", "completed", 0],
        ["grep -rn needle src | head -n 5", "search", "completed", 0],
        ["cat src/a.txt | tee copy", "unknown", "completed", 0],
        ["cd src", "unknown", "completed", 0],
        ["cat a.txt; echo oops >&2; exit 3", "unknown", "failed", 3],
        ["Read missing.png", "read", "failed", 1],
    ]);
    assert_eq!(json!(Vec::from_iter(shown)), expected);
    assert_eq!(commands[1]["aggregatedOutput"], "src/a.txt:1:needle\n");
    assert_eq!(
        json!([commands[4]["cwd"], commands[4]["aggregatedOutput"]]),
        json!([world.project.join("src"), "needle\noops"])
    );
    assert_eq!(outcome.item("imageView")["path"], json!(image));
    assert_eq!(outcome.item("webSearch")["action"]["query"], "tie lines");
    let others =
        outcome.items_of("mcpToolCall").into_iter().map(|item| json!([item["server"], item["tool"], item["status"]]));
    assert_eq!(
        json!(Vec::from_iter(others)),
        json!([["claude-code", "CronList", "completed"], ["claude-code", "Teleport", "failed"]])
    );
    assert_stored(&world, &thread.id, &[&outcome]).await;
}

#[tokio::test]
async fn an_edits_card_has_its_true_diff_and_the_turns_diff_adds_the_edits_up() {
    let world = World::new().await;
    let file = world.write("list.txt", "one\ntwo\nthree\n");
    let thread = world.client().await.start_thread("sonnet").await;
    let new = world.project.join("new.txt");
    world.anthropic.script([
        read(&file),
        edit(&file, "two", "2"),
        write(&file, "one\n2\n3\n"),
        write(&new, "fresh\n"),
        say("Done."),
    ]);

    let turn = thread.start_turn("edit").await;
    let card = turn.next_approval().await;
    let started = turn.item_started("fileChange").await;
    assert_eq!(card.params["itemId"], started["id"]);
    assert_eq!(world.read(&file), "one\ntwo\nthree\n");
    // It covers the next edit of that file, and no other file.
    card.accept_for_session().await;
    turn.next_approval().await.accept().await;
    let outcome = turn.completed().await;
    assert_eq!(outcome.seen("item/fileChange/requestApproval").len(), 2);

    let changes = outcome
        .items_of("fileChange")
        .into_iter()
        .map(|item| json!([item["changes"][0]["kind"]["type"], item["changes"][0]["diff"]]));
    let expected = json!([
        ["update", "@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"],
        ["update", "@@ -1,3 +1,3 @@\n one\n 2\n-three\n+3\n"],
        ["add", "fresh\n"],
    ]);
    assert_eq!(json!(Vec::from_iter(changes)), expected);
    let diff = text(&outcome.seen("turn/diff/updated").pop().unwrap()["diff"]);
    assert!(
        diff.contains("+++ b/list.txt\n@@ -1,3 +1,3 @@\n one\n-two\n-three\n+2\n+3\n") && diff.ends_with("+fresh\n"),
        "{diff}"
    );
    assert_stored(&world, &thread.id, &[&outcome]).await;
}

#[tokio::test]
async fn a_diff_grows_as_it_streams_and_a_call_that_breaks_off_fails() {
    let (world, first, second) = (World::new().await, Gate::new(), Gate::new());
    let thread = full_access(&world).await;
    let (path, content) = (world.project.join("long.txt"), String::from_iter((0..400).map(|n| format!("line {n}\n"))));
    let streamed = write(&path, &content);
    world.anthropic.script([
        streamed.in_pieces(4).held_after(1, &first).held_after(2, &second).cut(),
        write(&path, "short\n"),
        say("Done."),
    ]);

    let turn = thread.start_turn("write").await;
    let quarter = turn.next("item/fileChange/patchUpdated").await["changes"][0]["diff"].clone();
    first.release();
    let half = turn.next("item/fileChange/patchUpdated").await["changes"][0]["diff"].clone();
    second.release();
    let outcome = turn.completed().await;

    assert!(content.starts_with(text(&half)) && text(&half).starts_with(text(&quarter)));
    assert!(!text(&quarter).is_empty() && half != quarter && half != content);
    // The terminal UI draws the diff that an item starts with, and no later one.
    assert_eq!(outcome.seen("item/started")[2]["item"]["changes"][0]["diff"], "short\n");
    assert_eq!(outcome.statuses_of("fileChange"), [Status::Failed, Status::Completed]);
    assert_eq!(world.read(path), "short\n");
    assert_stored(&world, &thread.id, &[&outcome]).await;
}

#[tokio::test]
async fn a_long_commands_output_shows_while_it_runs() {
    let world = World::new().await;
    let thread = full_access(&world).await;
    world
        .anthropic
        .script([bash(format!("echo one; {}; echo two; {}", wait_for_file("a"), wait_for_file("b"))), say("Done.")]);

    let turn = thread.start_turn("run").await;
    for (line, file) in [("one\n", "a"), ("two\n", "b")] {
        assert_eq!(turn.next("item/commandExecution/outputDelta").await["delta"], line);
        world.write(file, "");
    }

    let outcome = turn.completed().await;
    assert_eq!(outcome.item("commandExecution")["aggregatedOutput"], "one\ntwo\n");
    assert_stored(&world, &thread.id, &[&outcome]).await;
}

#[tokio::test]
async fn claudes_to_do_list_is_the_turns_plan() {
    let world = World::builder().env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1").build().await;
    let thread = full_access(&world).await;
    let create = |subject| tool("TaskCreate", json!({"subject": subject, "description": subject}));
    world.anthropic.script([
        create("Dig"),
        create("Plant"),
        tool("TaskUpdate", json!({"taskId": "1", "status": "in_progress"})),
        say("Done."),
    ]);

    let outcome = thread.run_turn("garden").await;

    let plan = json!([{"step": "Dig", "status": "inProgress"}, {"step": "Plant", "status": "pending"}]);
    assert_eq!(
        outcome.seen("turn/plan/updated").pop().map(|params| &params["plan"]),
        Some(&plan),
        "{:?}",
        world.anthropic.last_request().tool_results()
    );
    assert_eq!(outcome.item_types(), ["userMessage", "agentMessage"]);
}
