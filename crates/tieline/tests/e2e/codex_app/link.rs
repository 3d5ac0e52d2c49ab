//! tieline under the name `codex`.

use std::path::PathBuf;

use testkit::*;

const REAL: &str = r#"printf '[%s]' "$@"; cat; exit 3"#;

async fn linked(world: &World) -> PathBuf {
    world.run(["setup", "--codex-app", "--yes"]).await.success();
    world.home.join(".local/bin/codex")
}

/// Runs a script with the link first on `PATH`.
async fn shell(world: &World, script: &str) -> Ran {
    Ran::of(&mut world.command("sh", ["-c", &format!("PATH=$HOME/.local/bin:$PATH; {script}")])).await
}

#[tokio::test]
async fn all_but_the_server_goes_to_the_real_codex_also_once_tieline_is_gone() {
    let world = World::builder().stub("codex", REAL).build().await;
    assert_eq!(world.run(["setup", "--codex-app", "--check"]).await.status.code(), Some(2));
    let link = linked(&world).await;
    world.run(["setup", "--codex-app", "--check"]).await.success();
    let passes_on = async || {
        let ran = shell(&world, "echo input | codex exec 'a  b' app-server").await;
        assert_eq!((ran.status.code(), &*ran.stdout), (Some(3), "[exec][a  b][app-server]input\n"));
    };

    passes_on().await;
    assert!(shell(&world, "codex -V").await.success().starts_with("codex-cli 0."));
    std::fs::remove_file(world.bin.join("tieline")).unwrap();
    passes_on().await;

    world.run(["setup", "--codex-app", "--uninstall", "--yes"]).await.success();
    assert!(!link.exists() && !world.tieline_home.join("store.sqlite").exists());
}

#[tokio::test]
async fn a_missing_codex_or_a_wrapper_that_leads_back_is_named() {
    let (without, wrapped) = (World::builder().without("codex"), World::builder().stub("codex", r#"codex "$@""#));
    for (world, words) in [(without.build().await, "npm install"), (wrapped.build().await, "leads back to tieline")] {
        linked(&world).await;
        let complaint = shell(&world, "codex exec hello").await.failure();
        assert!(complaint.contains(words), "{complaint}");
    }
}

#[tokio::test]
async fn the_probes_open_no_state_and_the_daemon_starts_and_stops() {
    let world = World::builder().without("codex").build().await;
    linked(&world).await;
    let daemon = async |action: &str| shell(&world, &format!("codex app-server daemon {action} -c a=1")).await;

    let probe = shell(&world, "codex -c a=1 app-server --print-startup-config --startup-client-info {} --new x").await;
    let expected = json!({"appServerVersion": pinned::CODEX_VERSION, "configRequirements": {"requirements": null}});
    assert_eq!((probe.json(), daemon("version").await.status.code()), (expected, Some(1)));
    assert!(!world.tieline_home.join("store.sqlite").exists());

    assert_eq!(daemon("start").await.json()["status"], "started");
    assert_eq!(daemon("start").await.json()["status"], "alreadyRunning");
    let running = daemon("version").await.json();
    assert_eq!([&running["status"], &running["appServerVersion"]], ["running", pinned::CODEX_VERSION]);
    let client = world.connect_unix(running["socketPath"].as_str().unwrap().as_ref()).await.initialized().await;
    assert_eq!(daemon("stop").await.json()["status"], "stopped");
    client.closed().await;
    assert_eq!(daemon("stop").await.json()["status"], "notRunning");
}

#[tokio::test]
async fn codexs_own_daemon_is_reported_and_left_running() {
    let world = World::new().await;
    let codex = Background::spawn(&mut world.codex(["app-server", "--listen", "unix://"]));
    let socket = world.codex_home.join("app-server-control/app-server-control.sock");
    let client = world.connect_unix(&socket).await.initialized().await;

    assert!(world.run(["setup", "--codex-app", "--yes"]).await.stderr.contains("Codex's own daemon"));
    let real = &format!("{}/codex app-server daemon stop", world.bin.display());
    for command in ["--listen unix://", "daemon stop"] {
        assert!(shell(&world, &format!("codex app-server {command}")).await.failure().contains(real));
    }

    client.call("thread/list", json!({})).await;
    assert!(world.is_running(codex.pid));
    let probe = shell(&world, "codex app-server --print-startup-config").await.json();
    assert_eq!(probe["configRequirements"]["supportsIndependentSpeedModes"], true);
}
