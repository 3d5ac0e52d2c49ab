//! Rewinding files in a checkout that others work in, and cleaning up.

use std::os::unix::fs::PermissionsExt;

use testkit::{
    CODEX_MODEL, Gate, Outcome, Ran, Reply, ScriptedApi, Terminal, Thread, Value, World, bash, edit, eventually, hold,
    json, read, say, tool, write,
};

use crate::{
    claude_scene::{in_background, wait_for_file},
    claude_subagents::cast,
    threads::{prompts, talk, unconfined},
};

async fn sh(world: &World, script: &str) -> String {
    Ran::of(&mut world.command("sh", ["-ec", script])).await.success()
}

async fn repository(world: &World) {
    sh(world, "git init -q; seq 9 >a; echo b >b; echo c >c; echo gone >gone; echo ignored >.gitignore; git add -A")
        .await;
    sh(world, "git -c user.name=A -c user.email=a@example.test commit -qm first; echo dirty >>a").await;
}

/// A real model takes seconds to call a tool. This one waits for the checkpoint, which asking for the diff does too.
async fn work(thread: &Thread, api: &ScriptedApi, prompt: &str, tools: impl IntoIterator<Item = Reply>) -> Outcome {
    let steps = Vec::from_iter(tools.into_iter().map(|tool| (Gate::new(), tool)));
    api.script(steps.iter().map(|(gate, tool)| hold(gate).and(tool.clone())).chain([say("Done.")]));
    let turn = thread.start_turn(prompt).await;
    for (gate, _) in &steps {
        gate.reached().await;
        thread.call("tieline/thread/diff", json!({})).await;
        gate.release();
    }
    turn.completed().await
}

async fn rewind(world: &World, thread: &Thread, args: &[&str]) -> Ran {
    world.run([&["threads", "rewind", &thread.id], args].concat()).await
}

fn column(list: &Value, name: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|entry| entry[name].clone()).collect()
}

async fn rewinds_only_its_own_changes(world: &World, model: &str, api: &ScriptedApi) {
    repository(world).await;
    let (ours, theirs, a) = (unconfined(world, model).await, unconfined(world, model).await, world.project.join("a"));
    let git_state = "cat .git/index | cksum; git for-each-ref; git stash list; find .git/objects -type f | wc -l";
    let untouched = sh(world, git_state).await;
    work(&ours, api, "first", [bash("echo kept >first")]).await;
    let script = r"printf '\0\1' >binary; printf '#!/bin/sh' >run; chmod +x run c; rm gone; echo built >ignored";
    work(&ours, api, "second", [read(&a), edit(&a, "2", "two"), bash(script)]).await;
    work(&theirs, api, "other", [bash("echo theirs >>b")]).await;
    sh(world, "echo mine >>c; echo new >notes; sed 's/^8$/eight/' a >../a; cat ../a >a").await;

    let preview = rewind(world, &ours, &["--to", "2", "--dry-run", "--json"]).await.json();
    assert_eq!(column(&preview["files"], "path"), ["a", "binary", "c", "gone", "run"], "{preview}");
    assert_eq!(column(&preview["files"], "certain"), [true, false, false, false, false]);
    assert_eq!(column(&preview["leftAlone"], "path"), ["a", "b", "c", "notes"]);
    assert!(preview["patch"].as_str().unwrap().contains("-2\n+two\n"), "{preview}");
    assert_eq!(preview["input"][0]["text"], "second");
    assert!(rewind(world, &ours, &["--to", "2"]).await.failure().contains("add --yes"));
    let all = "for file in *; do echo $file; cat $file; test -x $file && echo runs || true; done";
    let before = sh(world, all).await;

    rewind(world, &ours, &["--to", "2", "--yes"]).await.success();
    let expected = "a 1 2 3 4 5 6 7 eight 9 dirty b b theirs c c mine first kept gone gone ignored built notes new ";
    assert_eq!(sh(world, all).await.replace('\n', " "), expected);
    assert_eq!(prompts(&ours.history().await), ["first"]);
    assert_eq!(sh(world, git_state).await, untouched);

    world.stop_hub().await;
    rewind(world, &ours, &["--undo", "--yes"]).await.success();
    assert_eq!(sh(world, all).await, before);
    assert_ne!(world.project.join("run").metadata().unwrap().permissions().mode() & 0o100, 0);
    let ours = world.client().await.resume(&ours.id).await;
    work(&ours, api, "third", []).await;
    assert_eq!(prompts(&ours.history().await), ["first", "second", "third"]);
    assert_eq!(api.last_request().count("chmod +x run"), 1);
}

#[tokio::test]
async fn a_claude_thread_rewinds_only_its_own_changes() {
    let world = World::new().await;
    rewinds_only_its_own_changes(&world, "sonnet", &world.anthropic).await;
}

#[tokio::test]
async fn a_codex_thread_rewinds_only_its_own_changes() {
    let world = World::new().await;
    rewinds_only_its_own_changes(&world, CODEX_MODEL, &world.openai).await;
}

#[tokio::test]
async fn a_conflict_changes_nothing_and_the_conversation_alone_is_offered() {
    let world = World::new().await;
    repository(&world).await;
    let thread = unconfined(&world, CODEX_MODEL).await;
    work(&thread, &world.openai, "first", [bash("echo ours >b; echo made >made")]).await;
    world.write("b", "mine\n");

    let error = rewind(&world, &thread, &["--to", "1", "--yes"]).await.failure();
    assert!(error.contains("changed again in b") && error.contains("--keep-files"), "{error}");
    assert_eq!(thread.history().await.len(), 1);

    let terminal = Terminal::open(&world.tieline(["threads", "rewind", &thread.id, "--to", "1"]));
    terminal.wait_for_text("Rewind only the conversation").await;
    terminal.type_text("y\n").await;
    assert!(terminal.exit_status().await.success());
    assert!(thread.history().await.is_empty());
    assert_eq!((world.read("b"), world.read("made")), ("mine\n".into(), "made\n".into()));
}

#[tokio::test]
async fn an_edit_made_while_an_approval_waits_is_the_users() {
    let world = World::new().await;
    repository(&world).await;
    let (thread, gate) = (world.client().await.start_thread("sonnet").await, Gate::new());
    world.anthropic.script([hold(&gate).and(bash("echo ours >>a")).and(bash("echo ours >>b")), say("Done.")]);
    let turn = thread.start_turn("first").await;
    thread.call("tieline/thread/diff", json!({})).await;
    gate.release();
    let approval = turn.next_approval().await;
    thread.call("tieline/thread/diff", json!({})).await;
    let mine = world.read("a").replace('1', "mine");
    world.write("a", &mine);
    thread.call("tieline/thread/diff", json!({})).await;
    approval.accept().await;
    turn.next_approval().await.accept().await;
    turn.completed().await;

    rewind(&world, &thread, &["--to", &turn.id, "--yes"]).await.success();

    assert_eq!((world.read("a"), world.read("b")), (mine, "b\n".into()));
}

#[tokio::test]
async fn a_background_command_counts_if_it_completes_within_its_turn() {
    let world = World::new().await;
    repository(&world).await;
    let (thread, gates) = (unconfined(&world, "sonnet").await, [Gate::new(), Gate::new()]);
    let build = format!("{}; echo built >built", wait_for_file("../go"));
    let both = in_background(&build).and(in_background("sleep 600"));
    world.anthropic.script([hold(&gates[0]).and(both), hold(&gates[1]).and(say("Done."))]);
    // No other client is told when such a command ends.
    let terminal_ui = world.connect(&mut world.tieline(["app-server"]));
    terminal_ui.initialize(json!({"clientInfo": {"name": "codex-tui", "version": "1"}})).await;
    terminal_ui.resume(&thread.id).await;
    let turn = thread.start_turn("first").await;
    gates[0].reached().await;
    thread.call("tieline/thread/diff", json!({})).await;
    gates[0].release();

    gates[1].reached().await;
    world.anthropic.always("", say("Noted."));
    let is_terminal = |params: &Value| params["item"]["source"] == "unifiedExecStartup";
    for _ in 0..2 {
        terminal_ui.next_where("item/started", is_terminal).await;
    }
    thread.call("tieline/thread/diff", json!({})).await;
    world.write("../go", "");
    terminal_ui.next_where("item/completed", is_terminal).await;
    thread.call("tieline/thread/diff", json!({})).await;
    sh(&world, "echo mine >>c").await;
    gates[1].release();
    turn.completed().await;

    let has_only_the_build = async || {
        let changes = thread.call("tieline/thread/diff", json!({})).await;
        column(&changes["files"], "path") == ["built"] && column(&changes["leftAlone"], "path") == ["c"]
    };
    eventually("the turn's checkpoint", has_only_the_build).await;
}

#[tokio::test]
async fn a_git_that_hangs_delays_no_turn_and_is_reported_once() {
    let git = sh(&World::new().await, "command -v git").await;
    let stub = format!("case \"$*\" in *diff-files*) cat \"$TESTKIT_WORLD/fifo\";; esac; exec {} \"$@\"", git.trim());
    let world = World::builder().stub("git", &stub).build().await;
    repository(&world).await;
    sh(&world, "mkfifo \"$TESTKIT_WORLD/fifo\"").await;
    let thread = unconfined(&world, CODEX_MODEL).await;
    for prompt in ["first", "second"] {
        world.openai.script([bash("echo more >>b"), say("Done.")]);
        thread.run_turn(prompt).await;
    }

    sh(&world, "cd \"$TESTKIT_WORLD\"; mv fifo old; touch fifo; : >old").await;
    let error = rewind(&world, &thread, &["--to", "1", "--yes"]).await.failure();

    assert!(error.contains("turn 1 may have changed files and has no checkpoint"), "{error}");
    rewind(&world, &thread, &["--to", "2", "--keep-files", "--yes"]).await.success();
    thread.next("thread/reverted").await;
    assert_eq!(
        thread.client.seen("warning").iter().filter(|warning| warning.to_string().contains("no checkpoint")).count(),
        1
    );
    assert_eq!(world.read("b"), "b\nmore\nmore\n");
}

#[tokio::test]
async fn outside_git_only_turns_that_could_not_write_rewind_unasked() {
    let world = World::new().await;
    let thread = unconfined(&world, CODEX_MODEL).await;
    work(&thread, &world.openai, "first", [bash("touch made")]).await;
    work(&thread, &world.openai, "second", []).await;

    assert!(rewind(&world, &thread, &["--to", "3", "--yes"]).await.failure().contains("from 1 to 2"));
    assert!(rewind(&world, &thread, &["--undo", "--yes"]).await.failure().contains("no rewind to undo"));
    rewind(&world, &thread, &["--to", "2", "--yes"]).await.success();
    assert!(rewind(&world, &thread, &["--to", "1", "--yes"]).await.failure().contains("not in a git repository"));
}

#[tokio::test]
async fn checkpoints_go_with_their_thread_or_when_cleaned() {
    let world = World::new().await;
    repository(&world).await;
    let (kept, deleted) = (unconfined(&world, CODEX_MODEL).await, unconfined(&world, CODEX_MODEL).await);
    work(&kept, &world.openai, "first", [bash("echo small >small")]).await;
    work(&deleted, &world.openai, "first", [bash("head -c 3000000 /dev/urandom >large"), bash("rm large")]).await;
    let checkpoints =
        async |args: &[&str]| world.run([&["clean", "--json"], args].concat()).await.json()["rows"][1].take();
    assert!(checkpoints(&["--dry-run"]).await["bytes"].as_u64() > Some(3_000_000));

    deleted.call("thread/delete", json!({})).await;
    let row = checkpoints(&[]).await;
    assert!(row["bytes"].as_u64() < Some(100_000) && row["removed"] == 0, "{row}");
    assert_eq!(checkpoints(&["--older-than", "0s", "--dry-run"]).await["removed"], 1);
    rewind(&world, &kept, &["--to", "1", "--dry-run"]).await.success();

    let row = checkpoints(&["--older-than", "0s"]).await;
    assert_eq!(row["freedBytes"], row["bytes"]);
    assert!(rewind(&world, &kept, &["--to", "1", "--yes"]).await.failure().contains("has no checkpoint"));
    assert_eq!(kept.history().await.len(), 1);
}

#[tokio::test]
async fn what_a_workflows_agent_wrote_is_the_threads_and_an_edit_while_it_thinks_is_not() {
    let (world, gates) = (World::new().await, [Gate::new(), Gate::new(), Gate::new()]);
    repository(&world).await;
    let script = "export const meta = {name: 'w', description: 'One step'}\nawait agent('the step')";
    let steps = [write(world.project.join("written"), "new\n"), bash("echo more >>b"), say("Stepped.")];
    let steps = Vec::from_iter(gates.iter().zip(steps).map(|(gate, step)| hold(gate).and(step)));
    let lead = vec![tool("Workflow", json!({"script": script})), say("Started."), say("Over.")];
    cast(&world, vec![("the step", steps), ("lead-prompt", lead)]);
    let thread = unconfined(&world, "sonnet").await;

    thread.run_turn("lead-prompt").await;
    thread.next_turn().await;
    for gate in &gates {
        gate.reached().await;
        thread.call("tieline/thread/diff", json!({})).await;
        sh(&world, "echo mine >>c").await;
        thread.call("tieline/thread/diff", json!({})).await;
        gate.release();
    }
    thread.next_turn().await.completed().await;

    let preview = rewind(&world, &thread, &["--to", "1", "--dry-run", "--json"]).await.json();
    assert_eq!(column(&preview["files"], "path"), ["b", "written"], "{preview}");
    assert_eq!(column(&preview["files"], "certain"), [false, true]);
}

#[tokio::test]
async fn an_undo_also_serves_a_rewind_that_was_cut_short() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    talk(&world, &thread, &["one", "two", "three"]).await;
    rewind(&world, &thread, &["--to", "2", "--keep-files", "--yes"]).await.success();
    world.stop_hub().await;
    let second = "holder AS (SELECT key FROM threads WHERE NOT listed), own AS (SELECT key FROM threads WHERE listed),
        second AS (SELECT min(position) FROM turns WHERE thread IN holder)";
    let not_yet_removed = format!(
        "WITH {second} INSERT INTO turns SELECT own.key, position, id, running, turn, waiting
            FROM turns, own WHERE thread IN holder AND position IN second;
        WITH {second} INSERT INTO items (thread, turn, position, id, kind, item)
            SELECT own.key, turn, position, id, kind, item FROM items, own WHERE thread IN holder AND turn IN second"
    );
    rusqlite::Connection::open(world.tieline_home.join("store.sqlite"))
        .unwrap()
        .execute_batch(&not_yet_removed)
        .unwrap();
    let client = world.client().await;
    assert_eq!(prompts(&client.history(&thread.id).await), ["ask-one", "ask-two"]);

    assert!(rewind(&world, &thread, &["--to", "2", "--keep-files", "--yes"]).await.failure().contains("cut short"));
    rewind(&world, &thread, &["--undo", "--yes"]).await.success();
    assert_eq!(prompts(&client.history(&thread.id).await), ["ask-one", "ask-two", "ask-three"]);
}
