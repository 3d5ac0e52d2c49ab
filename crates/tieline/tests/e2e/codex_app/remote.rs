//! The App's Remote connection, step by step, over a real `sshd`.

use std::process::Stdio;

use futures_util::future::join_all;
use testkit::*;
use tokio::process::Command;

use super::introduction;
use crate::claude_scene::text;

const FOLDER: &str = r#"D="${CODEX_HOME:-$HOME/.codex}/app-server-control""#;
/// The App also runs a `pkill` here, for a socket that only its older builds used.
const START: &str = r#"umask 077; mkdir -p -- "$D"; : >"$D/app-server.log"
SSH_AUTH_SOCK=$D/forwarded-ssh-agent.sock nohup codex -c features.code_mode_host=true app-server --listen unix:// </dev/null >"$D/app-server.log" 2>&1 &"#;
const MARK: &str = "8-random";

fn step(here: &World, script: &str) -> Command {
    let payload = format!(r#"PATH="${{CODEX_INSTALL_DIR:-$HOME/.local/bin}}:$PATH"; {FOLDER}; {script}"#);
    let payload = shlex::try_quote(&payload).unwrap();
    let login =
        format!(r#"CODEX_REMOTE_PAYLOAD={payload} "$SHELL" -l -i -c 'exec /bin/sh -c "$CODEX_REMOTE_PAYLOAD"'"#);
    let mut ssh = here.command("ssh", ["-T", "-o", "BatchMode=yes", "-o", "ServerAliveInterval=15", "box", &login]);
    ssh.stdin(Stdio::null());
    ssh
}

async fn start_and_connect(here: &World) -> (Client, Value) {
    Ran::of(&mut step(here, START)).await.success();
    let app = here.connect_proxy(&mut step(here, &format!("printf {MARK}; exec codex app-server proxy")), MARK).await;
    app.send(json!({"id": "__codex_initialize__", "method": "initialize", "params": introduction()})).await;
    let greeting = app.next_message("the handshake", |message| message["id"] == "__codex_initialize__").await;
    (app, greeting["result"].clone())
}

/// What the App's `pkill -f 'codex.* app-server.* --listen'` would match, among this world's own processes.
fn matched_by_stop(world: &World) -> Vec<u32> {
    let is_matched =
        |line: String| line.split_once("codex")?.1.split_once(" app-server")?.1.contains(" --listen").then_some(());
    let all = world.processes().into_iter();
    all.filter(|process| is_matched(format!("{} {}", process.name, process.args.join(" "))).is_some())
        .map(|process| process.pid)
        .collect()
}

#[tokio::test]
async fn the_app_connects_over_ssh_and_its_turn_outlives_a_dropped_connection_and_a_stop() {
    let (here, there, gate) = (World::new().await, World::new().await, Gate::new());
    let server = Sshd::start("box", &there).await;
    server.make_known_to(&here);
    // Codex's installer has put the real one where the App looks first.
    let real = there.write(there.home.join(".local/bin/keep"), "").with_file_name("codex");
    std::fs::rename(there.bin.join("codex"), &real).unwrap();
    let profile = format!("echo Welcome\nPATH={}:/usr/bin:/bin\n", there.bin.display());
    there.write(there.home.join(".profile"), &profile);
    there.run(["setup", "--codex-app", "--yes"]).await.success();

    Ran::of(&mut step(&here, "if command -v codex >/dev/null 2>&1; then exit 0; fi; exit 86")).await.success();
    let version = Ran::of(&mut step(&here, "codex --version")).await.success();
    assert!(version.contains(&format!("\ncodex-cli {} (tieline ", pinned::CODEX_VERSION)), "{version}");
    let (app, greeting) = start_and_connect(&here).await;
    assert!(text(&greeting["userAgent"]).starts_with(&format!("Codex Desktop/{} (", pinned::CODEX_VERSION)));
    assert_eq!(app.next("account/updated").await["authMode"], "apikey");

    let calls = [
        "account/read",
        "getAuthStatus",
        "model/list",
        "config/read",
        "account/bedrock/checkGovCloudRequirements",
        "account/rateLimits/read",
        "configRequirements/read",
        "collaborationMode/list",
        "experimentalFeature/list",
        "plugin/list",
        "project/list",
        "thread/list",
        "app/list",
    ];
    let params = |method| if method == "configRequirements/read" { Value::Null } else { json!({}) };
    let answers = join_all(calls.map(|method| app.call(method, params(method)))).await;
    assert_eq!([&answers[0]["account"]["type"], &answers[1]["authMethod"]], ["amazonBedrock"; 2]);
    let models = Vec::from_iter(answers[2]["data"].as_array().unwrap().iter().map(|model| text(&model["model"])));
    assert!(models.contains(&"sonnet") && models.iter().any(|model| model.starts_with("gpt")), "{models:?}");
    let config = &answers[3]["config"];
    let preset = json!([config["approval_policy"], config["sandbox_mode"], config["sandbox_workspace_write"]]);
    assert_eq!((preset, &answers[4]["isGovCloud"]), (json!(["on-request", "workspace-write", null]), &json!(false)));

    let notes = there.project.join("notes.txt");
    there.anthropic.script([write(&notes, "one\n"), say("Written.").held(&gate)]);
    let thread = app.start_thread_with("sonnet", json!({"cwd": there.project, "approvalPolicy": "untrusted"})).await;
    let turn = thread.start_turn("write the notes").await;
    assert_eq!(turn.item_started("fileChange").await["changes"][0]["diff"], "one\n");
    turn.next_approval().await;
    server.drop_connections();
    app.closed().await;

    let (app, _) = start_and_connect(&here).await;
    let resumed = app.resume(&thread.id).await;
    app.next_approval().await.accept().await;
    gate.reached().await;
    assert!(text(&resumed.next("turn/diff/updated").await["diff"]).contains("+one"));
    eventually("the second start to give way", async || matched_by_stop(&there).len() == 1).await;
    let codex = there.processes_named("codex");
    there.kill(matched_by_stop(&there)[0]).await;
    app.closed().await;

    let (app, _) = start_and_connect(&here).await;
    let resumed = app.resume(&thread.id).await;
    gate.release();
    assert_eq!(resumed.turn(&turn.id).ended().await["turn"]["status"], "completed");
    assert_eq!(resumed.history().await[0].item_types(), ["userMessage", "fileChange", "agentMessage"]);
    assert_eq!(there.read(notes), "one\n");
    assert!(there.is_running(codex[0].pid));

    there.run(["setup", "--uninstall", "--yes"]).await.success();
    assert_eq!(there.read(there.home.join(".profile")), profile);
    assert!(real.is_symlink() && !there.home.join(".local/share/tieline").exists());
}
