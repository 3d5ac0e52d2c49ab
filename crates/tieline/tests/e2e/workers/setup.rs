use std::{fs, os::unix::fs::symlink, process::Stdio};

use testkit::{CODEX_MODEL, Claude, Ran, Value, World, bash, json, mcp_tool, say};

use super::set_up;

const SETTINGS: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]},   "theirs": 1}"#;

async fn states(world: &World) -> (Option<i32>, String) {
    let ran = world.run(["setup", "--check"]).await;
    (ran.status.code(), Vec::from_iter(ran.stdout.lines().filter_map(|line| line.split(' ').next())).join(" "))
}

fn claude_servers(world: &World) -> Value {
    serde_json::from_str::<Value>(&world.read(world.claude_home.join(".claude.json"))).unwrap()["mcpServers"].take()
}

#[tokio::test]
async fn installing_twice_and_uninstalling_leaves_all_else_as_it_was() {
    let world = World::builder().codex_config("# Mine.\n[mcp_servers.theirs] # Kept.\ncommand = 'true'").build().await;
    let (config, linked) = (world.codex_home.join("config.toml"), world.outside.join("config.toml"));
    fs::rename(&config, &linked).unwrap();
    symlink(&linked, &config).unwrap();
    let theirs = json!({"theirs": {"type": "stdio", "command": "true", "args": []}});
    world.write(world.claude_home.join(".claude.json"), json!({"mcpServers": theirs}).to_string());
    let settings = world.write(world.claude_home.join("settings.json"), SETTINGS);
    let (before, plugin) = (world.read(&config), world.claude_home.join("skills/tieline"));

    let unasked = world.run(["setup"]).await.failure();
    assert!(unasked.contains("add Claude Code's plugin in") && unasked.contains("--yes"), "{unasked}");
    assert_eq!(states(&world).await, (Some(2), "MISSING MISSING MISSING MISSING".into()));
    set_up(&world).await;
    let installed = world.read(&config);
    assert_eq!(world.run(["setup", "--yes"]).await.success(), "All is set up already.\n");
    assert_eq!(states(&world).await, (Some(0), "OK OK OK OK".into()));
    assert!(installed.starts_with(&before) && world.read(&config) == installed, "{installed}");
    assert_eq!(world.read(world.codex_home.join("config.toml.tieline-backup")), before);
    assert!(!world.claude_home.join(".claude.json.tieline-backup").exists(), "it can hold a login");
    let validated = Ran::of(world.claude(["plugin", "validate", "--strict"]).arg(&plugin)).await.success();
    assert!(validated.contains("tieline:codex-review") && validated.contains("tieline:cancel"), "{validated}");

    // The user edits a prompt and both entries, and tieline has moved.
    world.write(plugin.join("commands/review.md"), "My own words.");
    world.write(plugin.join("commands/mine.md"), "Mine.");
    let here = world.bin.join("tieline").display().to_string();
    world.write(&config, installed.replace(&here, "/old/tieline").replace("= 7200", "= 99"));
    let moved = json!({"command": "/old/tieline", "args": ["mcp"], "env": {"MINE": "1"}});
    world.write(
        world.claude_home.join(".claude.json"),
        json!({"mcpServers": {"theirs": theirs["theirs"], "tieline": moved}}).to_string(),
    );
    assert_eq!(states(&world).await, (Some(2), "DRIFT DRIFT OK DRIFT".into()));
    set_up(&world).await;
    assert_eq!(states(&world).await.0, Some(0));
    assert_eq!(world.read(&config), installed.replace("= 7200", "= 99"));
    assert_eq!(claude_servers(&world)["tieline"]["env"], json!({"MINE": "1"}));

    world.run(["setup", "--uninstall", "--yes"]).await.success();
    assert_eq!(states(&world).await, (Some(2), "MISSING MISSING MISSING MISSING".into()));
    assert_eq!((world.read(&config), world.read(settings), claude_servers(&world)), (before, SETTINGS.into(), theirs));
    assert!(config.is_symlink() && !world.codex_home.join("skills/tieline").exists());
    let left = Ran::of(world.command("find", [".", "-type", "f"]).current_dir(&plugin)).await.success();
    assert_eq!(left.lines().count(), 2, "{left}");
    assert_eq!(world.read(plugin.join("commands/review.md.tieline-backup")), "My own words.");
}

#[tokio::test]
async fn a_file_that_does_not_parse_or_a_strangers_entry_is_left_untouched() {
    let world = World::new().await;
    let (claude, codex) = (world.claude_home.join(".claude.json"), world.codex_home.join("config.toml"));
    for (file, text) in [(&claude, "{\n\"key\": \"sk-secret"), (&codex, "\nkey = \"sk-secret")] {
        world.write(file, text);
        for flags in [&["setup", "--yes"][..], &["setup", "--uninstall", "--yes"], &["setup", "--check"]] {
            let error = world.run(flags).await.failure();
            assert!(error.contains(&format!("{}: line 2", file.display())) && !error.contains("secret"), "{error}");
        }
        assert!(world.read(file) == text && !world.claude_home.join("skills").exists());
        fs::remove_file(file).unwrap();
    }

    let strangers = json!({"mcpServers": {"tieline": {"type": "http", "url": "http://127.0.0.1:1"}}}).to_string();
    world.write(&claude, &strangers);
    assert!(world.run(["setup", "--yes"]).await.failure().contains("another server is called `tieline`"));
    world.run(["setup", "--uninstall", "--yes"]).await.success();
    assert_eq!(world.read(claude), strangers);
}

#[tokio::test]
async fn after_set_up_codex_delegates_to_claude_and_both_outlive_the_binary() {
    let world = World::new().await;
    set_up(&world).await;
    world.openai.script([mcp_tool("tieline", "run", json!({"prompt": "Think."})), say("Asked.")]);
    world.anthropic.script([say("Claude agrees.")]);
    let codex = world.codex_client().await;
    let thread = codex.start_thread_with(CODEX_MODEL, json!({"approvalPolicy": "on-request"})).await;
    codex.next_where("mcpServer/startupStatus/updated", |server| server["status"] == "ready").await;
    let turn = thread.start_turn("go").await;
    turn.next_approval().await.answer(json!({"action": "accept", "content": {}})).await;
    turn.completed().await;
    codex.close().await;
    let request = world.openai.last_request();
    assert!(request.tool_results()[0].contains("Claude agrees.") && request.contains("delegate-to-claude"));

    world.stop_hub().await;
    fs::remove_file(world.bin.join("tieline")).unwrap();
    world.openai.script([say("Still here.")]);
    let mut codex = world.codex(["exec", "--skip-git-repo-check", "go"]);
    assert_eq!(Ran::of(codex.stdin(Stdio::null())).await.success(), "Still here.\n");
    world.anthropic.script([bash("touch made"), say("Me too.")]);
    let mut claude = Claude::start(&world, &["--include-hook-events"]).await;
    claude.prompt("go").await;
    let ended = claude.until("its result", |message| {
        assert!(message["subtype"] != "hook_response" || message["outcome"] == "success", "{message}");
        message["type"] == "result"
    });
    assert!(ended.await["result"] == "Me too." && world.project.join("made").exists());
}

#[tokio::test]
async fn a_purge_deletes_our_data_but_no_worktree_and_no_strangers_file() {
    let world = World::builder().without("claude").stub("secret-tool", "echo \"$@\" >\"$HOME/asked\"").build().await;
    assert!(world.run(["setup", "--yes"]).await.stderr.contains("Claude Code is left out"));
    crate::jobs::sh(&world, "git init -q; git commit -qm first --allow-empty").await;
    world.openai.script([bash("touch made"), say("Made.")]);
    world.run(["run", "--worktree", "--name", "job", "make it"]).await.success();
    assert!(world.run(["setup", "--purge", "--yes"]).await.failure().contains("still has the worktree"));
    assert_eq!(states(&world).await, (Some(0), "OK OK".into()));

    world.run(["discard", "job"]).await.success();
    world.write(world.tieline_home.join("notes"), "Mine.");
    world.configure("endpoints.local.base_url = 'http://127.0.0.1:1'");
    world.write(world.tieline_home.join("tokens.toml"), "local.base_url = 'http://127.0.0.1:1'");
    world.run(["setup", "--purge", "--yes"]).await.success();
    assert!(world.read(world.home.join("asked")).starts_with("clear service tieline account local"));
    let left = Vec::from_iter(fs::read_dir(&world.tieline_home).unwrap().map(|entry| entry.unwrap().file_name()));
    assert_eq!(left, ["notes"]);
    assert!(!world.read(world.codex_home.join("config.toml")).contains("tieline"));

    set_up(&world).await;
    world.configure("");
    fs::remove_file(world.bin.join("codex")).unwrap();
    assert!(world.run(["setup", "--purge", "--yes"]).await.failure().contains("delete the entry `tieline` by hand"));
    assert!(!world.tieline_home.join("config.toml").exists() && !world.codex_home.join("skills/tieline").exists());
}

#[tokio::test]
async fn modes_completions_and_man_pages_are_printed() {
    let world = World::new().await;
    for (mode, own) in [("full", "every change"), ("directory", "| Edited by |"), ("fallback", "two failed attempts")] {
        let section = world.run(["setup", "--mode", mode]).await.success();
        assert!([own, "workspace-write", "needsUserInput"].iter().all(|part| section.contains(part)), "{section}");
    }
    world.write("completions", world.run(["setup", "--completions", "bash"]).await.success());
    let complete =
        ". ./completions; COMP_WORDS=(tieline doc); COMP_CWORD=1; _tieline tieline doc tieline; echo $COMPREPLY";
    assert_eq!(Ran::of(&mut world.command("bash", ["-c", complete])).await.success(), "doctor\n");
    world.run(["setup", "--man", "man1"]).await.success();
    assert!(world.read("man1/tieline-threads-list.1").contains("archived"));
    assert!(!world.claude_home.join("skills").exists());
}
