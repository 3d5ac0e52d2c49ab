//! What a Claude thread's sandbox stops, and what it asks about.

use testkit::{Reply, ScriptedApi, Status, World, bash, json, read, say, tool, write};

use crate::claude_scene::{notices, set_claude_settings, text, thread_in};

fn unsandboxed(command: &str) -> Reply {
    tool("Bash", json!({"command": command, "dangerouslyDisableSandbox": true}))
}

/// A loopback server, and commands that fetch from it directly and through the sandbox's proxy.
async fn server() -> (ScriptedApi, Reply, Reply) {
    let server = ScriptedApi::responses().await;
    server.list_models(["was-reached"]);
    let fetch = |exempt| bash(format!("curl -fsS --noproxy '{exempt}' {}/models", server.url));
    let (direct, proxied) = (fetch("*"), fetch(""));
    (server, direct, proxied)
}

fn entries(folder: &std::path::Path) -> Vec<String> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn in_workspace_write_the_project_is_free_and_all_else_is_stopped_or_asked_about() {
    let (world, (_server, direct, proxied)) = (World::new().await, server().await);
    let thread = thread_in(&world, "workspace-write", "on-request").await;
    std::os::unix::fs::symlink(&world.outside, world.project.join("link")).unwrap();
    let beyond =
        [world.outside.join("by-tool"), world.project.join("link/by-link"), world.project.join(".codex/config.toml")];
    world.anthropic.script([
        bash("touch by-shell"),
        write(world.project.join("by-tool"), "x"),
        bash("touch ../outside/by-shell"),
        direct,
    ]);
    world.anthropic.script(beyond.iter().map(|path| write(path, "x")));
    world.anthropic.script([proxied, unsandboxed("touch ../outside/approved"), say("Done.")]);

    let turn = thread.start_turn("work").await;
    for _ in &beyond {
        let card = turn.next_approval().await;
        assert!(
            card.method.contains("fileChange") && text(&card.params["reason"]).contains("outside"),
            "{}",
            card.params
        );
        card.decline().await;
    }
    let card = turn.next_approval().await;
    assert_eq!(card.params["networkApprovalContext"]["host"], "127.0.0.1");
    assert_eq!(card.params["availableDecisions"], json!(["acceptForSession", "decline", "cancel"]));
    card.accept_for_session().await;
    let card = turn.next_approval().await;
    assert_eq!(card.params["reason"], "It would run outside the sandbox.");
    card.accept().await;
    let outcome = turn.completed().await;

    assert_eq!(
        outcome.command_statuses(),
        [Status::Completed, Status::Failed, Status::Failed, Status::Completed, Status::Completed]
    );
    assert!(text(&outcome.items_of("commandExecution")[3]["aggregatedOutput"]).contains("was-reached"));
    assert!(world.project.join("by-shell").exists() && world.project.join("by-tool").exists() && !beyond[2].exists());
    assert_eq!(entries(&world.outside), ["approved"]);
    assert_eq!(notices(&thread), "");
}

#[tokio::test]
async fn a_read_only_thread_that_never_asks_changes_and_reaches_nothing_and_says_why() {
    let (world, (_server, direct, proxied)) = (World::new().await, server().await);
    let thread = thread_in(&world, "read-only", "never").await;
    let note = world.write(world.outside.join("note"), "readable");
    world.anthropic.script([read(note), bash("touch by-shell"), bash("touch ../outside/by-shell"), direct, proxied]);
    world.anthropic.script([unsandboxed("touch escaped"), write(world.project.join("by-tool"), "x"), say("Done.")]);

    let outcome = thread.run_turn("work").await;

    assert_eq!(
        outcome.command_statuses(),
        [Status::Completed, Status::Failed, Status::Failed, Status::Failed, Status::Failed, Status::Declined]
    );
    assert!(text(&outcome.items_of("commandExecution")[5]["aggregatedOutput"]).contains("approval policy declines"));
    assert_eq!(outcome.statuses_of("fileChange"), [Status::Declined]);
    assert!(
        notices(&thread).contains("The sandbox is read-only.") && notices(&thread).contains("Connect to 127.0.0.1")
    );
    // Claude Code makes that folder, with no file in it, for its sandbox.
    assert_eq!([entries(&world.project), entries(&world.outside)], [[".claude"], ["note"]]);
    assert!(!world.anthropic.last_request().contains("was-reached"));
}

#[tokio::test]
async fn the_users_allow_rules_do_not_widen_the_sandbox() {
    let (world, (_server, _, proxied)) = (World::new().await, server().await);
    let allow =
        json!(["Bash", "Write", format!("Edit(/{}/**)", world.outside.display()), "WebFetch(domain:127.0.0.1)"]);
    let permissions = json!({"allow": allow, "defaultMode": "acceptEdits"});
    set_claude_settings(
        &world,
        json!({"permissions": permissions, "sandbox": {"enabled": false, "excludedCommands": ["mkdir *"]}}),
    );
    let thread = thread_in(&world, "workspace-write", "never").await;
    world.anthropic.script([
        bash("touch ../outside/a"),
        unsandboxed("touch ../outside/b"),
        bash("mkdir ../outside/c"),
        proxied,
    ]);
    world.anthropic.script([write(world.outside.join("d"), "x"), say("Done.")]);

    let outcome = thread.run_turn("work").await;

    assert_eq!(outcome.command_statuses(), [Status::Failed, Status::Declined, Status::Declined, Status::Failed]);
    assert_eq!(entries(&world.outside), [""; 0]);
}

#[tokio::test]
async fn a_policy_with_more_roots_and_a_network_applies_from_the_next_turn() {
    let (world, (_server, _, proxied)) = (World::new().await, server().await);
    let thread = thread_in(&world, "read-only", "never").await;
    world.anthropic.script([
        say("said-before"),
        bash("touch ../outside/a"),
        write(world.outside.join("b"), "x"),
        proxied,
        say("Done."),
    ]);
    thread.run_turn("look").await;

    let policy = json!({"type": "workspaceWrite", "writableRoots": [world.outside], "networkAccess": true});
    let outcome = thread.start_turn_with("work", json!({"sandboxPolicy": policy})).await.completed().await;

    assert_eq!(outcome.command_statuses(), [Status::Completed; 2]);
    assert!(world.outside.join("a").exists() && world.outside.join("b").exists());
    assert_eq!(["said-before", "was-reached"].map(|fact| world.anthropic.last_request().count(fact)), [1, 1]);
}

#[tokio::test]
async fn a_command_cannot_change_the_settings_that_choose_what_runs_outside_the_sandbox() {
    let world = World::builder().config("").build().await;
    let policy = json!({"type": "workspaceWrite", "writableRoots": [world.home]});
    let thread = thread_in(&world, "workspace-write", "never").await;
    let files = [
        world.project.join(".codex/config.toml"),
        world.project.join(".claude/settings.json"),
        world.tieline_home.join("config.toml"),
    ];
    world
        .anthropic
        .script(files.iter().map(|file| bash(format!("mkdir -p $(dirname {0}); echo changed > {0}", file.display()))));
    world.anthropic.script([write(&files[2], "changed"), bash("touch ~/free"), say("Done.")]);

    thread.start_turn_with("work", json!({"sandboxPolicy": policy})).await.completed().await;

    assert!(world.home.join("free").exists());
    assert_eq!(files.map(|file| std::fs::read_to_string(file).unwrap_or_default()), [""; 3]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn where_the_sandbox_cannot_start_commands_ask_and_the_thread_says_what_to_install() {
    let world = World::builder().without("bwrap").build().await;
    world.write(world.claude_home.join("commands/make.md"), "---\nallowed-tools: Bash(touch *)\n---\n!`touch inline`");
    let thread = thread_in(&world, "workspace-write", "on-request").await;
    world.anthropic.script([bash("touch ../outside/a"), say("Done.")]);

    let turn = thread.start_turn("work").await;
    let card = turn.next_approval().await;
    assert_eq!(card.params["reason"], "The sandbox is not available.");
    card.decline().await;

    assert_eq!(turn.completed().await.command_statuses(), [Status::Declined]);
    assert!(notices(&thread).contains("install bubblewrap and socat"));
    assert_eq!(entries(&world.outside), [""; 0]);

    // So does one in a skill's text.
    world.anthropic.always("", say("Made."));
    for is_allowed in [false, true] {
        let turn = thread.start_turn("/make").await;
        let card = turn.next_approval().await;
        assert_eq!(card.params["command"], "touch inline");
        if is_allowed {
            card.accept().await
        } else {
            card.decline().await
        }
        turn.completed().await;
        assert_eq!(world.project.join("inline").exists(), is_allowed);
    }
}
