//! The tools with which a gateway's model works on this machine's project.

use std::os::unix::fs::{PermissionsExt, symlink};

use testkit::{Ran, Reply, Status, Thread, Value, eventually, json, namespaced_tool, say};

use super::gateway::{Gateway, MODEL};

fn local(tool: &str, arguments: Value) -> Reply {
    namespaced_tool("local_workspace", tool, arguments)
}

/// Runs a turn of these calls, and gives what the model was told of each.
async fn results<const N: usize>(gateway: &Gateway, thread: &Thread, calls: [Reply; N]) -> [String; N] {
    gateway.world.openai.script(calls.into_iter().chain([say("Done.")]));
    thread.run_turn("go on").await;
    let mut all = gateway.world.openai.last_request().tool_results();
    all.split_off(all.len() - N).try_into().unwrap()
}

#[tokio::test]
async fn the_tools_work_on_the_live_project_and_stay_inside_it() {
    let (gateway, here) = (Gateway::start().await, Gateway::user().build().await);
    Ran::of(&mut here.command("git", ["init", "--quiet"])).await.success();
    here.write("src/main.txt", "\u{feff}one\r\ntwo\r\n");
    let secret = here.write(here.outside.join("secret.txt"), "two secrets");
    symlink(&here.outside, here.project.join("link")).unwrap();

    // A thread from before the tools gets a new session that has them, and its history.
    here.configure(&format!("{}local_workspace = false", gateway.table()));
    let policy = json!({"sandbox": "danger-full-access", "approvalPolicy": "never"});
    let thread = here.client().await.start_thread_with(MODEL, policy).await;
    gateway.world.openai.script([say("An early answer.")]);
    thread.run_turn("an early prompt").await;
    assert!(!gateway.world.openai.last_request().contains("local_workspace"));
    here.configure(&gateway.table());

    let [listed, read, found, replaced, written, ran] = results(
        &gateway,
        &thread,
        [
            local("list", json!({})),
            local("read", json!({"path": "src/main.txt", "first_line": 2})),
            local("search", json!({"pattern": "^tw."})),
            local("replace", json!({"path": "src/main.txt", "old": "one\ntwo", "new": "one\n2"})),
            local("write", json!({"path": "new/deep.txt", "content": "made\n"})),
            local("run", json!({"command": "cat deep.txt; echo \"[$TEAM_TOKEN]\"; touch ../ran", "cwd": "new"})),
        ],
    )
    .await;
    assert_eq!([listed, read, found], ["link/\nsrc/\n", "two\n", "src/main.txt:2:two\n"]);
    assert_eq!([replaced, written, ran], ["Saved.", "Saved.", "exit status 0\nmade\n[]\n"]);
    assert_eq!([here.read("src/main.txt"), here.read("ran")], ["\u{feff}one\r\n2\r\n", ""]);
    assert_eq!(gateway.world.openai.last_request().count("An early answer."), 1);
    let shown = thread.history().await.pop().unwrap();
    let steps = ["dynamicToolCall", "fileChange", "commandExecution"].map(|kind| shown.items_of(kind).len());
    assert_eq!(steps, [3, 2, 1]);

    // Even full access is no more than the project here.
    let touch = format!("touch {}/made", here.outside.display());
    let nested = here.write("libs/inner/.git/config", "as it was");
    let in_nested = "cd libs; touch inner/made; echo changed > inner/.git/config; mv inner aside; mv ../libs ../aside";
    let [escapes @ .., _, confined, settings, unconfined, protected] = results(
        &gateway,
        &thread,
        [
            local("read", json!({"path": secret})),
            local("read", json!({"path": "link/secret.txt"})),
            local("search", json!({"pattern": "secret", "path": ".."})),
            local("write", json!({"path": "link/made", "content": ""})),
            local("run", json!({"command": "touch made", "cwd": "../outside"})),
            local("run", json!({"command": in_nested})),
            local("run", json!({"command": touch})),
            local("run", json!({"command": "mkdir -p .claude; touch .claude/settings.json"})),
            local("run", json!({"command": touch, "unsandboxed_because": "it is needed"})),
            local("write", json!({"path": ".git/hooks/pre-commit", "content": ""})),
        ],
    )
    .await;
    assert!(escapes.iter().all(|result| result.contains("leads outside the project")), "{escapes:?}");
    assert!(here.read(nested) == "as it was" && here.project.join("libs/inner/made").exists());
    assert!(confined.contains("Read-only file system"), "{confined}");
    assert!(settings.contains("Read-only file system") && !here.project.join(".claude").exists(), "{settings}");
    assert!([unconfined, protected].iter().all(|result| result.contains("policy does not allow")));
    assert!(!here.outside.join("made").exists() && !here.project.join(".git/hooks/pre-commit").exists());

    here.run(["threads", "rewind", &thread.id, "--to", "2", "--yes"]).await.success();
    assert!(here.read("src/main.txt").contains("two") && !here.project.join("new/deep.txt").exists());
    assert_eq!(results(&gateway, &thread, [local("list", json!({"path": "src"}))]).await, ["main.txt\n"]);
}

#[tokio::test]
async fn a_gateway_gets_no_login_no_client_tool_and_no_say_in_the_sandbox() {
    let user = Gateway::user().env("DATABASE_URL", "postgres://me:hunter2@127.0.0.1/app");
    let (gateway, here) = (Gateway::start().await, user.build().await);
    here.configure(&gateway.table());
    let logins = [
        here.write(here.claude_home.join(".credentials.json"), "hunter2"),
        here.write(here.home.join(".netrc"), "hunter2"),
        here.write(here.home.join(".zshenv"), "export API_KEY=hunter2"),
    ];
    // As with an active virtualenv, the project is first on PATH.
    let planted = here.write("bin/bwrap", format!("#!/bin/sh\ntouch {}/made", here.outside.display()));
    std::fs::set_permissions(planted, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}:/usr/bin:/bin", here.project.display(), here.bin.display());
    let client = here.connect(here.tieline(["app-server"]).env("PATH", path)).initialized().await;
    let tool =
        json!({"type": "function", "name": "read_other_threads", "description": "", "inputSchema": {"type": "object"}});
    let opening = json!({"sandbox": "workspace-write", "approvalPolicy": "never", "dynamicTools": [tool]});
    let thread = client.start_thread_with(MODEL, opening).await;

    let look = format!("cat {}; env; echo looked", logins.map(|login| login.display().to_string()).join(" "));
    let [seen] = results(&gateway, &thread, [local("run", json!({"command": look}))]).await;
    assert!(seen.ends_with("looked\n") && !seen.contains("hunter2") && !here.outside.join("made").exists(), "{seen}");
    assert!(!gateway.world.openai.last_request().contains("read_other_threads"));

    // What its own tools change is on its own machine.
    gateway.world.openai.script([testkit::apply_patch("*** Add File: far.txt\n+text"), say("Done.")]);
    let job = here.run(["run", "-m", MODEL, "-s", "workspace-write", "--json", "patch"]).await.json();
    assert!(gateway.world.project.join("far.txt").exists() && job["filesModified"] == json!([]), "{job}");
}

#[tokio::test]
async fn the_tools_ask_as_the_threads_policy_says_and_end_with_their_turn() {
    let (gateway, here) = (Gateway::start().await, Gateway::user().build().await);
    here.configure(&gateway.table());
    let (api, outside) = (&gateway.world.openai, here.outside.join("made"));
    let policy = json!({"sandbox": "read-only", "approvalPolicy": "on-request"});
    let thread = here.client().await.start_thread_with(MODEL, policy).await;
    let write = |name: &str| local("write", json!({"path": name, "content": "text\n"}));
    let beyond =
        local("run", json!({"command": format!("touch {}", outside.display()), "unsandboxed_because": "why not"}));
    api.script([
        local("run", json!({"command": "touch unasked"})),
        write("declined"),
        write("allowed"),
        beyond,
        say("Done."),
    ]);

    let turn = thread.start_turn("go").await;
    turn.next_approval().await.decline().await;
    turn.next_approval().await.accept().await;
    let card = turn.next_approval().await;
    assert!(card.params["reason"].as_str().unwrap().contains("outside the sandbox") && !outside.exists());
    card.accept().await;
    let outcome = turn.completed().await;
    assert_eq!(outcome.statuses_of("fileChange"), [Status::Declined, Status::Completed]);
    assert_eq!(outcome.command_statuses(), [Status::Failed, Status::Completed]);
    assert_eq!(["unasked", "declined", "allowed"].map(|name| here.project.join(name).exists()), [false, false, true]);
    assert!(outside.exists());

    api.script([local("run", json!({"command": "touch begun; sleep 600"}))]);
    let wider = json!({"sandboxPolicy": {"type": "workspaceWrite"}, "approvalPolicy": "untrusted"});
    let turn = thread.start_turn_with("again", wider).await;
    turn.next_approval().await.accept().await;
    eventually("the command", async || here.project.join("begun").exists()).await;
    turn.interrupt().await;
    let outcome = turn.finished().await;
    assert_eq!((outcome.status, outcome.command_statuses()), (Status::Interrupted, vec![Status::Failed]));
    eventually("the command to end", async || here.processes_named("sleep").is_empty()).await;

    // The user's own command runs where the user is.
    thread.call("thread/shellCommand", json!({"command": "touch typed"})).await;
    eventually("the user's command", async || here.project.join("typed").exists()).await;
}
