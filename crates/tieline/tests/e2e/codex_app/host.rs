//! Files, commands and git, with no Codex installed.

use base64::{Engine, prelude::BASE64_STANDARD};
use testkit::*;

use super::refusal;
use crate::claude_scene::text;

async fn without_codex() -> (World, Client) {
    let world = World::builder().without("codex").build().await;
    let client = world.client().await;
    (world, client)
}

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// Takes a command's streamed output until it holds `wanted`.
async fn printed(client: &Client, method: &str, wanted: &str) {
    let mut all = String::new();
    while !all.contains(wanted) {
        let bytes = BASE64_STANDARD.decode(text(&client.next(method).await["deltaBase64"])).unwrap();
        all += &String::from_utf8_lossy(&bytes);
    }
}

#[tokio::test]
async fn files_are_written_read_copied_watched_and_removed() {
    let (world, client) = without_codex().await;
    let (folder, copy) = (world.project.join("a/b"), world.project.join("copy"));
    let file = folder.join("note.txt");
    client.call("fs/createDirectory", json!({"path": folder})).await;
    client.call("fs/watch", json!({"path": folder, "watchId": "w"})).await;

    client.call("fs/writeFile", json!({"path": file, "dataBase64": base64("héllo")})).await;

    assert_eq!(client.next("fs/changed").await, json!({"watchId": "w", "changedPaths": [file]}));
    client.call("fs/unwatch", json!({"watchId": "w"})).await;
    assert_eq!(client.call("fs/getMetadata", json!({"path": file})).await["sizeBytes"], 6);
    client.call("fs/copy", json!({"sourcePath": folder, "destinationPath": copy, "recursive": true})).await;
    let listed = client.call("fs/readDirectory", json!({"path": copy})).await;
    assert_eq!(listed["entries"], json!([{"fileName": "note.txt", "isDirectory": false, "isFile": true}]));
    assert_eq!(client.call("fs/readFile", json!({"path": copy.join("note.txt")})).await["dataBase64"], base64("héllo"));
    let unique = client.call("fs/createUniqueDirectory", json!({"path": copy, "subdirectories": ["in"]})).await;
    assert!(text(&unique["path"]).ends_with("copy-2") && world.project.join("copy-2/in").is_dir());

    let login = world.write(world.codex_home.join("auth.json"), "{}");
    for (method, params, words) in [
        ("fs/readFile", json!({"path": "note.txt"}), "relative"),
        ("fs/readFile", json!({"path": login}), "login"),
        ("fs/copy", json!({"sourcePath": file, "destinationPath": file}), "itself"),
        ("fs/copy", json!({"sourcePath": folder, "destinationPath": folder.join("in"), "recursive": true}), "inside"),
        ("fs/writeFile", json!({"path": file, "dataBase64": "%"}), "base64"),
        ("fs/remove", json!({"path": folder, "recursive": false}), "not empty"),
    ] {
        assert!(refusal(&client, method, params).await.contains(words), "{words}");
    }
    let linked = world.project.join("linked");
    std::fs::hard_link(&file, &linked).unwrap();
    client.call("fs/copy", json!({"sourcePath": file, "destinationPath": linked})).await;
    assert_eq!(world.read(&file), "héllo");
    client.call("fs/remove", json!({"path": folder})).await;
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_command_keeps_to_its_policy_its_time_and_its_cap() {
    let (world, client) = without_codex().await;
    world.write(".git/config", "");
    let socket = world.outside.join("socket");
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let server = world.anthropic.url.trim_start_matches("http://");
    let script = format!(
        "touch made && echo project; touch .git/config && echo git; mkdir -p .claude/a && echo claude
         touch ../outside/made && echo outside
         socat -u /dev/null TCP:{server} && echo network; socat -u /dev/null UNIX:{} && echo socket; exit 7",
        socket.display()
    );
    for (policy, reached) in [
        (json!({"type": "readOnly"}), ""),
        (Value::Null, "project\n"),
        (
            json!({"type": "workspaceWrite", "writableRoots": [world.outside], "networkAccess": true}),
            "project\noutside\nnetwork\n",
        ),
        (json!({"type": "dangerFullAccess"}), "project\ngit\nclaude\noutside\nnetwork\nsocket\n"),
    ] {
        let ran = client
            .call(
                "command/exec",
                json!({"command": ["sh", "-c", script], "sandboxPolicy": policy, "disableTimeout": true}),
            )
            .await;
        assert_eq!(json!([ran["stdout"], ran["exitCode"]]), json!([reached, 7]), "{policy}: {ran}");
        assert_eq!(world.project.join(".claude").exists(), reached.contains("claude"));
    }

    let slow = client.call("command/exec", json!({"command": ["sleep", "600"], "timeoutMs": 50})).await;
    let long = json!({"command": ["sh", "-c", "echo $WORD$HOME; seq 99999"], "env": {"WORD": "hi", "HOME": null}, "outputBytesCap": 5, "disableTimeout": true});
    assert_eq!(json!([slow["exitCode"], client.call("command/exec", long).await["stdout"]]), json!([124, "hi\n1\n"]));
    assert!(refusal(&client, "command/exec", json!({"command": []})).await.contains("empty"));
    assert!(
        refusal(&client, "command/exec", json!({"command": ["true"], "permissionProfile": "mine"}))
            .await
            .contains("mine")
    );
}

#[tokio::test]
async fn neither_a_commands_folder_nor_a_projects_own_programs_widen_its_sandbox() {
    let world = World::builder().without("codex").build().await;
    let planted = world.write("bin/bwrap", "#!/bin/sh\necho planted");
    std::fs::set_permissions(&planted, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:/usr/bin:/bin", world.project.display());
    let client = world
        .connect(world.tieline(["app-server"]).env("PATH", path).env("TIELINE_CODEX", "/none"))
        .initialized()
        .await;

    let (script, env) = ("touch made || pwd", json!({"LD_PRELOAD": "/none.so"}));
    let ran = client
        .call(
            "command/exec",
            json!({"command": ["/bin/sh", "-c", script], "cwd": world.outside, "env": env, "disableTimeout": true}),
        )
        .await;

    assert_eq!(text(&ran["stdout"]).trim(), world.outside.to_str().unwrap());
    assert_eq!(text(&ran["stderr"]).matches("/none.so").count(), 2, "only `sh` and `touch` try to load it: {ran}");
}

#[tokio::test]
async fn with_no_sandbox_to_be_had_a_sandboxed_command_is_refused() {
    let world = World::builder().without("codex").without("bwrap").build().await;
    let refused = refusal(&world.client().await, "command/exec", json!({"command": ["touch", "made"]})).await;
    assert!(refused.contains("bubblewrap") && !world.project.join("made").exists());
}

#[tokio::test]
async fn a_terminal_is_typed_into_and_resized_and_a_command_ends_with_its_client() {
    let (world, client) = without_codex().await;
    let script = "stty size; read word; stty size; touch ../outside/$word || echo kept-out; exit 4";
    let start = json!({"command": ["sh", "-c", script], "processId": "t", "tty": true, "size": {"rows": 10, "cols": 50}, "disableTimeout": true});
    let typing = async {
        printed(&client, "command/exec/outputDelta", "10 50").await;
        client.call("command/exec/resize", json!({"processId": "t", "size": {"rows": 20, "cols": 99}})).await;
        client.call("command/exec/write", json!({"processId": "t", "deltaBase64": base64("made\n")})).await;
        printed(&client, "command/exec/outputDelta", "20 99").await;
    };
    let (ran, ()) = tokio::join!(client.call("command/exec", start), typing);
    assert!(ran["exitCode"] == 4 && !world.outside.join("made").exists(), "{ran}");
    assert!(refusal(&client, "command/exec/terminate", json!({"processId": "t"})).await.contains("no such command"));

    let spawn = |name: &str, command: &[&str]| json!({"command": command, "processHandle": name, "cwd": world.project, "streamStdin": true, "timeoutMs": null});
    client.call("process/spawn", spawn("cat", &["cat"])).await;
    assert!(refusal(&client, "process/spawn", spawn("cat", &["cat"])).await.contains("still running"));
    client
        .call("process/writeStdin", json!({"processHandle": "cat", "deltaBase64": base64("echo"), "closeStdin": true}))
        .await;
    assert_eq!(client.next("process/exited").await["stdout"], "echo");
    for name in ["killed", "left"] {
        client.call("process/spawn", spawn(name, &["sleep", "600"])).await;
    }
    client.call("process/kill", json!({"processHandle": "killed"})).await;
    assert_eq!(client.next("process/exited").await["processHandle"], "killed");
    eventually("one command to be left", async || world.processes_named("sleep").len() == 1).await;
    client.close().await;
    eventually("it to end too", async || world.processes_named("sleep").is_empty()).await;
}

#[tokio::test]
async fn the_diff_to_the_remote_has_commits_edits_and_new_files() {
    let (world, client) = without_codex().await;
    let git = async |script: &str| {
        let script = format!(
            "commit() {{ git add -A && git -c user.name=A -c user.email=a@example.test commit -qm $1; }}; {script}"
        );
        Ran::of(&mut world.command("sh", ["-c", &script])).await.success()
    };
    let params = json!({"cwd": world.project});
    git("git init -q && echo pushed >a && commit one").await;
    assert!(refusal(&client, "gitDiffToRemote", params.clone()).await.contains("push it first"));
    let pushed = git(
        "git update-ref refs/remotes/origin/main HEAD; git rev-parse HEAD; echo committed >>a; commit two; echo new >b",
    )
    .await;

    let summary = client.call("gitDiffToRemote", params).await;

    assert_eq!(summary["sha"], pushed.trim());
    assert!(["+committed", "+new"].iter().all(|line| text(&summary["diff"]).contains(line)), "{summary}");
    assert_eq!(git("git status --porcelain").await, "?? b\n");
}
