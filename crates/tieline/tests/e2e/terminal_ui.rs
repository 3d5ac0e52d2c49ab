//! `tieline tui`, with the real Codex terminal UI.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};
use testkit::{
    CODEX_MODEL, Gate, Key, Ran, Status, Terminal, World, bash, edit, eventually, json, read, say, stream, tool,
};

const TRUST_QUESTION: &str = "Trust this folder?";

/// A world whose project is trusted, and whose models name every thread alike.
async fn world() -> World {
    let world = World::new().await;
    world.anthropic.answer_titles("A fine title");
    world.openai.answer_titles("A fine title");
    world.run(["trust"]).await.success();
    world
}

async fn open(world: &World, args: &[&str]) -> Terminal {
    let terminal = Terminal::open(&world.tieline([&["tui"], args].concat()));
    ready(&terminal).await;
    terminal
}

/// The footer names the model once the thread has started.
async fn ready(terminal: &Terminal) {
    let names_model = |line: &str| ["sonnet", "haiku", "opus", CODEX_MODEL].iter().any(|model| line.contains(model));
    let has_footer = |screen: &str| screen.to_lowercase().lines().any(|line| names_model(line) && line.contains(" · "));
    terminal.wait_until("a thread", has_footer).await;
}

async fn turn_ends_with(terminal: &Terminal, text: &str) {
    terminal.wait_until(text, |screen| screen.contains(text) && !screen.contains("to interrupt")).await;
}

async fn quit(terminal: &Terminal) {
    terminal.submit("/quit").await;
    assert!(terminal.exit_status().await.success(), "{}", terminal.screen());
}

/// Chooses the row of an open menu that holds `text`, by its number.
async fn choose(terminal: &Terminal, text: &str) {
    let number = |screen: &str| {
        let rows = screen.lines().filter_map(|line| line.trim_start_matches([' ', '›']).split_once(". "));
        rows.filter(|(number, _)| number.len() == 1)
            .find(|(_, row)| row.to_lowercase().starts_with(text))
            .map(|row| row.0.to_owned())
    };
    terminal.wait_until(text, |screen| number(screen).is_some()).await;
    terminal.type_text(&number(&terminal.screen()).unwrap()).await;
}

async fn thread_ids(world: &World) -> Vec<String> {
    let threads = world.run(["threads", "list", "--all", "--json"]).await.json();
    threads.as_array().unwrap().iter().map(|thread| thread["id"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_session_streams_asks_is_interrupted_and_resumes_with_its_memory() {
    let world = world().await;
    let notes = world.write("notes.txt", "old line\n");
    let (streaming, never) = (Gate::new(), Gate::new());
    world.anthropic.script([
        stream(["The first half.\n\n", "The second half."]).held_after(1, &streaming),
        tool("Bash", json!({"command": "touch made", "dangerouslyDisableSandbox": true})),
        say("The file is there."),
        read(&notes),
        edit(&notes, "old line", "new line"),
        say("The notes are changed."),
        say("This never ends.\n\n").held(&never),
        say("I remember."),
    ]);
    let terminal = open(&world, &["-m", "sonnet", "-s", "read-only"]).await;

    terminal.submit("the word is quince").await;
    terminal.wait_for_text("The first half.").await;
    streaming.release();
    turn_ends_with(&terminal, "The second half.").await;

    terminal.submit("make a file").await;
    terminal.answer("run the following command?", Key::Enter).await;
    turn_ends_with(&terminal, "The file is there.").await;
    assert!(world.project.join("made").exists());

    terminal.submit("change the notes").await;
    terminal.answer("make the following edits?", Key::Enter).await;
    turn_ends_with(&terminal, "The notes are changed.").await;
    assert_eq!(world.read(&notes), "new line\n");

    terminal.submit("go on for ever").await;
    terminal.wait_for_text("This never ends.").await;
    terminal.press(Key::Escape).await;
    turn_ends_with(&terminal, "interrupted").await;
    quit(&terminal).await;

    let [id] = &thread_ids(&world).await[..] else { panic!("the title's thread is listed") };
    terminal.wait_for_text(&format!("tieline tui resume {id}")).await;
    world.stop_hub().await;

    let terminal = open(&world, &["resume", id]).await;
    terminal.wait_for_text("The notes are changed.").await;
    terminal.submit("what was the word?").await;
    turn_ends_with(&terminal, "I remember.").await;
    let request = world.anthropic.request_with("what was the word?").await;
    for earlier in ["the word is quince", "The second half.", "The file is there.", "The notes are changed."] {
        assert_eq!(request.count(earlier), 1, "{earlier}");
    }
    let statuses = Vec::from_iter(world.client().await.history(id).await.iter().map(|turn| turn.status));
    assert_eq!(statuses[2..], [Status::Completed, Status::Interrupted, Status::Completed]);
}

#[tokio::test]
async fn claude_needs_no_codex_settings_and_no_login() {
    let world = world().await;
    std::fs::remove_file(world.codex_home.join("config.toml")).unwrap();
    world.anthropic.script([say("Hello from Claude.")]);
    // With no settings file, only flags keep Codex from calling home.
    let quiet = "-c check_for_update_on_startup=false -c analytics.enabled=false -c feedback.enabled=false \
                 --disable apps --disable plugins --disable remote_plugin --disable daemon_updates";

    let terminal = open(&world, &[Vec::from_iter(quiet.split(' ')), vec!["say hello"]].concat()).await;

    turn_ends_with(&terminal, "Hello from Claude.").await;
    quit(&terminal).await;
    let thread = world.client().await.resume(&thread_ids(&world).await[0]).await;
    assert_eq!(thread.opened["sandbox"]["type"], "workspaceWrite", "in a folder that only tieline trusts");
}

#[tokio::test]
async fn the_model_menu_switches_vendor_and_keeps_claude_out_of_codexs_settings() {
    let world = world().await;
    world.openai.script([say("Codex answers."), say("Codex is back.")]);
    world.anthropic.script([say("Claude answers.")]);
    let terminal = open(&world, &["-m", CODEX_MODEL]).await;
    terminal.submit("the word is quince").await;
    turn_ends_with(&terminal, "Codex answers.").await;

    terminal.submit("/model").await;
    choose(&terminal, "claude sonnet").await;
    choose(&terminal, "high").await;
    terminal.wait_for_text("Model changed").await;
    terminal.submit("who is there?").await;
    turn_ends_with(&terminal, "Claude answers.").await;

    assert_eq!(world.anthropic.request_with("who is there?").await.count("the word is quince"), 1);
    let saved =
        async || world.read(world.tieline_home.join("config.toml")).lines().any(|line| line == r#"model = "sonnet""#);
    eventually("the choice to be saved", saved).await;
    assert!(!world.read(world.codex_home.join("config.toml")).contains("sonnet"));

    terminal.submit("/model").await;
    choose(&terminal, "gpt-").await;
    choose(&terminal, "low").await;
    terminal.wait_for_text("Model changed to gpt-").await;
    terminal.submit("and now?").await;
    turn_ends_with(&terminal, "Codex is back.").await;
    let request = world.openai.request_with("and now?").await;
    assert_eq!(["the word is quince", "Claude answers."].map(|text| request.count(text)), [1, 1]);
}

#[tokio::test]
async fn the_title_comes_from_a_hidden_thread_with_no_tools() {
    let world = world().await;
    world.anthropic.script([say("An answer.")]);
    let terminal = open(&world, &["-m", "sonnet"]).await;
    terminal.submit("a question").await;
    terminal.wait_for_text("A fine title").await;

    let threads = world.run(["threads", "list", "--all", "--json"]).await.json();
    assert_eq!((threads.as_array().unwrap().len(), threads[0]["name"].as_str()), (1, Some("A fine title")));
    turn_ends_with(&terminal, "An answer.").await;
    let with_shell =
        world.anthropic.requests().into_iter().filter(|request| request.tool_names().contains(&"Bash".into()));
    assert_eq!(with_shell.count(), 1);
}

#[tokio::test]
async fn diffs_shell_commands_and_file_mentions_work_on_a_claude_thread() {
    let world = world().await;
    world.write("src/marmalade.txt", "before\n");
    let commit = "git init -q && git add . && git -c user.name=A -c user.email=a@example.test commit -qm first";
    Ran::of(&mut world.command("sh", ["-c", commit])).await.success();
    world.write("changed.txt", "quince jelly\n");
    let terminal = open(&world, &["-m", "sonnet"]).await;

    terminal.submit("! echo $((6 * 7))nd").await;
    turn_ends_with(&terminal, "42nd").await;

    terminal.type_text("@marm").await;
    terminal.wait_for_text("marmalade.txt").await;
    terminal.press(Key::Ctrl('u')).await;

    terminal.submit("/diff").await;
    terminal.wait_for_text("+quince jelly").await;
}

#[tokio::test]
async fn the_mcp_and_permissions_menus_work_on_a_claude_thread() {
    let world = world().await;
    let made = world.outside.join("made");
    world.anthropic.script([bash(format!("touch {}", made.display())), say("It is made.")]);
    let terminal = open(&world, &["-m", "sonnet"]).await;

    terminal.submit("/mcp").await;
    terminal.wait_for_text("MCP Tools").await;

    terminal.submit("/permissions").await;
    choose(&terminal, "full access").await;
    choose(&terminal, "yes").await;
    terminal.wait_for_text("requested: Full Access").await;
    terminal.submit("make it").await;
    turn_ends_with(&terminal, "It is made.").await;
    assert!(made.exists());
}

#[tokio::test]
async fn plan_mode_and_compaction_reach_claude() {
    let world = world().await;
    world.anthropic.script([
        say("A first answer."),
        say("<summary>The story so far.</summary>"),
        say("Thinking it over."),
    ]);
    let terminal = open(&world, &["-m", "sonnet"]).await;
    terminal.submit("a first question").await;
    turn_ends_with(&terminal, "A first answer.").await;

    terminal.submit("/compact").await;
    turn_ends_with(&terminal, "Context compacted").await;
    terminal.submit("/plan").await;
    terminal.wait_for_text("Plan mode").await;
    terminal.submit("design it").await;
    terminal.wait_for_text("Thinking it over.").await;

    let request = world.anthropic.request_with("design it").await;
    assert!(request.contains("The story so far.") && request.contains("Plan mode is active"));
}

#[tokio::test]
async fn a_thread_works_in_the_chosen_folder_and_last_means_this_folders() {
    let world = world().await;
    world.run(["trust", "../outside"]).await.success();
    world.anthropic.script([say("In the project."), say("Outside it.")]);
    for (args, answer) in [
        (&["-m", "sonnet", "one"][..], "In the project."),
        (&["-m", "sonnet", "-C", "../outside", "two"], "Outside it."),
    ] {
        let terminal = open(&world, args).await;
        turn_ends_with(&terminal, answer).await;
        quit(&terminal).await;
    }

    let threads = world.run(["threads", "list", "--all", "--json"]).await.json();
    assert_eq!([0, 1].map(|index| threads[index]["cwd"].as_str()), [world.outside.to_str(), world.project.to_str()]);
    open(&world, &["resume", "--last"]).await.wait_for_text("In the project.").await;
}

#[tokio::test]
async fn an_added_folder_is_writable_for_both_vendors() {
    let world = world().await;
    for (model, api) in [("sonnet", &world.anthropic), (CODEX_MODEL, &world.openai)] {
        api.script([bash(format!("touch ../outside/{model}")), say("It is made.")]);
        let terminal = open(&world, &["-m", model, "--add-dir", "../outside", "make it"]).await;
        turn_ends_with(&terminal, "It is made.").await;
        assert!(world.outside.join(model).exists(), "{model}");
    }
}

#[tokio::test]
async fn a_recap_runs_no_hook_and_the_last_line_names_the_fork_that_was_open() {
    let world = world().await;
    let hook = json!([{"hooks": [{"type": "command", "command": "echo >> stops"}]}]);
    crate::claude_scene::set_claude_settings(&world, json!({"hooks": {"Stop": hook}}));
    world.anthropic.answer_side_turns("brief catch-up", json!({"summary": "So far, so good.", "next_action": null}));
    world.anthropic.script([say("An answer.")]);
    let terminal = open(&world, &["-m", "sonnet", "a question"]).await;
    turn_ends_with(&terminal, "An answer.").await;
    let first = thread_ids(&world).await.remove(0);

    terminal.submit("/recap").await;
    terminal.wait_for_text("So far, so good.").await;
    assert_eq!(world.read("stops"), "\n");
    let listed = world.client().await.call("hooks/list", json!({"threadId": first})).await;
    let hook = &listed["data"][0]["hooks"][0];
    assert_eq!(json!([hook["eventName"], hook["command"], hook["source"]]), json!(["stop", "echo >> stops", "user"]));

    terminal.submit("/fork").await;
    terminal.wait_for_text("Fork created").await;
    quit(&terminal).await;
    let fork = thread_ids(&world).await.into_iter().find(|id| *id != first).unwrap();
    terminal.wait_for_text(&format!("tieline tui resume {fork}")).await;
}

#[tokio::test]
async fn trust_is_asked_once_and_only_in_a_terminal() {
    for (answer, saved) in [("y\r", "trusted = true"), ("\r", "trusted = false")] {
        let world = World::builder().stub("codex", "echo the UI ran; exit 7").build().await;
        let unattended = world.run(["tui"]).await;
        assert!(unattended.status.code() == Some(7) && unattended.stderr.is_empty(), "{unattended:?}");

        let first = Terminal::open(&world.tieline(["tui"]));
        first.wait_for_text(TRUST_QUESTION).await;
        first.type_text(answer).await;
        first.wait_for_text("the UI ran").await;
        assert!(world.read(world.tieline_home.join("config.toml")).lines().any(|line| line == saved));

        let second = Terminal::open(&world.tieline(["tui"]));
        second.wait_for_text("the UI ran").await;
        assert_eq!(second.screen(), "the UI ran");
    }
}

#[tokio::test]
async fn signals_are_the_uis_to_handle() {
    let script = "trap 'echo caught it' INT; trap 'exit 9' TERM; echo waiting; while :; do sleep 0.1; done";
    let world = World::builder().stub("codex", script).build().await;
    world.run(["trust"]).await.success();
    let terminal = Terminal::open(&world.tieline(["tui"]));
    terminal.wait_for_text("waiting").await;

    terminal.press(Key::Ctrl('c')).await;
    terminal.wait_for_text("caught it").await;
    let front = world.processes().into_iter().find(|process| process.args == ["tui"]).unwrap();
    kill_process(Pid::from_raw(front.pid.cast_signed()).unwrap(), Signal::TERM).unwrap();

    let status = terminal.exit_status().await;
    assert_eq!((status.code(), status.signal()), (Some(9), None));
    assert!(!world.tieline_home.join(format!("tui-{}.sock", front.pid)).exists());
}

#[tokio::test]
async fn a_missing_codex_is_named_with_its_remedy() {
    let error = World::builder().without("codex").build().await.run(["tui"]).await.failure();
    assert!(error.contains("hint: install it with `npm install -g @openai/codex`"), "{error}");
}

#[tokio::test]
async fn a_thread_that_plain_codex_holds_says_so_and_takes_turns_once_released() {
    let world = world().await;
    world.openai.script([say("From plain Codex."), say("Free at last.")]);
    let native = world.codex_client().await.start_thread(CODEX_MODEL).await;
    native.run_turn("first").await;

    let terminal = Terminal::open(&world.tieline(["tui", "resume", &native.id]));
    terminal.wait_for_text("From plain Codex.").await;
    terminal.wait_for_text("open in another app").await;
    native.client.close().await;
    native.client.exit_status().await;

    terminal.type_text("r").await;
    terminal.wait_until("a prompt", |screen| !screen.contains("open in another app")).await;
    ready(&terminal).await;
    terminal.submit("second").await;
    turn_ends_with(&terminal, "Free at last.").await;
}
