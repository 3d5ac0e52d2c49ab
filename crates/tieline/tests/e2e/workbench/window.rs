#![cfg(target_os = "linux")]

use testkit::{Background, World, eventually, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// The real browser, with no screen and no way off this machine.
fn headless_chromium() -> String {
    let options = "--headless --no-sandbox --disable-gpu --proxy-server=$HTTPS_PROXY";
    let noting = r#"echo "$$ $FROM_PROFILE $*" >"$TESTKIT_WORLD/browser""#;
    format!("{noting}\nTMPDIR=/tmp exec {} {options} \"$@\"", testkit::chromium().unwrap().display())
}

#[tokio::test]
async fn the_desktop_entry_opens_a_window_in_the_login_environment_and_serving_ends_with_it() {
    let world =
        World::builder().without("claude").without("codex").stub("chromium", &headless_chromium()).build().await;
    // The system's profile may set `PATH` anew.
    world.write(
        world.home.join(".profile"),
        format!("export FROM_PROFILE=login PATH={}:/usr/bin:/bin", world.bin.display()),
    );
    let older = Vec::from_iter((1..=6).map(|number| world.write(format!("{number}.code-workspace"), "")));
    let odd = world.write("50% \"of\" $it/file", "").parent().unwrap().to_owned();
    world.write(world.tieline_home.join("recent.json"), json!([&odd]).to_string());
    world.run(["setup", "--desktop", "--yes"]).await.success();
    let entry = world.home.join(".local/share/applications/tieline.desktop");
    assert!(world.read(world.home.join(".local/share/icons/hicolor/scalable/apps/tieline.svg")).starts_with("<svg"));
    let exec = world
        .read(&entry)
        .lines()
        .find_map(|line| line.strip_prefix("Exec="))
        .unwrap()
        .replace(r"\\", r"\")
        .replace("%%", "%");
    world.write(world.tieline_home.join("recent.json"), json!(older).to_string());

    let client = world.connect(world.tieline(["app-server"]).current_dir(&odd)).initialized().await;
    let terminal = client.call("tieline/terminal/open", json!({"cwd": "."})).await;
    let mut ui = Background::spawn(&mut world.command("sh", ["-c", &format!("exec {exec}")]));
    // Once it answers, its own check of the hub is over, and the page is the only client to come.
    let url = ui.line_with("http://").await;
    let mut probe = TcpStream::connect(url.split('/').nth(2).unwrap()).await.unwrap();
    probe.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    probe.read_to_end(&mut Vec::new()).await.unwrap();
    eventually("the page", async || world.hub_status().await.clients == Some(2) && world.root.join("browser").exists())
        .await;
    let started = world.read(world.root.join("browser"));
    let profile = format!("--user-data-dir={}/window --class=tieline", world.tieline_home.display());
    assert!(started.contains(" login --app=http://127.0.0.1:") && started.contains(&profile), "{started}");
    let text = world.read(&entry);
    let names = Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("Name=")));
    assert_eq!((names.len(), names[1], names[6]), (7, "50% \"of\" $it", "5.code-workspace"));

    world.kill(started.split(' ').next().unwrap().parse().unwrap()).await;
    assert!(ui.exit_status().await.success(), "{}", ui.output());
    assert_eq!(client.call("tieline/terminal/list", json!({})).await["terminals"], json!([terminal]));

    let edited = text.replace("Name=tieline", "Name=Mine");
    world.write(&entry, &edited);
    world.write(world.bin.join("chromium"), "#!/bin/sh\nexit 3");
    assert!(world.run(["ui", "--app"]).await.failure().contains("ended with exit status: 3"));
    assert_eq!(world.read(&entry), edited);
    world.run(["setup", "--uninstall", "--yes"]).await.success();
    assert!(!entry.exists());
}
