use std::path::Path;

use testkit::{World, json};

use super::{refusal, sh};

#[tokio::test]
async fn the_run_command_follows_from_the_projects_files_unless_the_user_has_set_one() {
    let world = World::new().await;
    let client = world.client().await;
    let dev = r#"{"scripts": {"start": "a", "dev": "b", "dev:stop": "c"}}"#;
    let (marked, named) =
        (format!("\u{feff}{dev}\r\n"), r#"{"packageManager": "yarn@4.1.0", "scripts": {"start": "a", "stop": "b"}}"#);
    let projects: [(&[(&str, &str)], &str); _] = [
        (&[("package.json", &marked), ("Makefile", "run:")], "npm run dev | npm run dev:stop"),
        (&[("package.json", dev), ("pnpm-lock.yaml", "")], "pnpm run dev | pnpm run dev:stop"),
        (&[("package.json", dev), ("../bun.lock", ""), ("../.git/HEAD", "")], "bun run dev | bun run dev:stop"),
        (&[("package.json", named), ("pnpm-lock.yaml", "")], "yarn run start | yarn run stop"),
        (&[("package.json", r#"{"packageManager": "./trap@1", "scripts": {"serve": "a"}}"#)], "npm run serve"),
        (
            &[("package.json", "{broken"), ("compose.yaml", ""), ("Makefile", "run:")],
            "docker compose up | docker compose stop",
        ),
        (&[("Makefile", "dev := 1\r\n.PHONY: serve\r\nrun stop: all\r\n\techo dev:\r\n")], "make run | make stop"),
        (&[("Makefile", "all:"), ("Cargo.toml", ""), ("src/main.rs", "")], "cargo run"),
        (&[("Cargo.toml", ""), ("src/lib.rs", "")], ""),
        (&[("manage.py", ""), ("main.py", ""), (".venv/bin/python", "")], ".venv/bin/python manage.py runserver"),
        (&[("app.py", ""), ("uv.lock", "")], "uv run python app.py"),
        (&[("go.mod", ""), ("main.go", "")], "go run ."),
        (&[("go.mod", ""), ("cmd/a; b/main.go", "")], "go run './cmd/a; b'"),
        (&[("Shop.csproj", "")], "dotnet run"),
    ];
    let detected = async |cwd: &Path| {
        let commands = client.call("tieline/run/detect", json!({"cwd": cwd})).await["plan"]["commands"].clone();
        Vec::from_iter(["run", "stop"].iter().filter_map(|key| commands[key].as_str())).join(" | ")
    };
    for (index, (files, commands)) in projects.into_iter().enumerate() {
        let cwd = world.project.join(format!("{index}/app"));
        files.iter().for_each(|(name, text)| drop(world.write(cwd.join(name), text)));
        assert_eq!(detected(&cwd).await, commands, "{files:?}");
    }

    let cwd = world.project.join("7/app");
    client.call("tieline/run/save", json!({"cwd": cwd, "commands": {"run": " ./own \"x\" ", "stop": ""}})).await;
    assert_eq!((detected(&cwd).await, detected(&cwd.join("src")).await), ("./own \"x\"".into(), String::new()));
    let hidden = json!({"cwd": cwd, "commands": {"run": "true\nfalse"}});
    assert!(refusal(&client, "tieline/run/save", hidden).await.contains("one line"));
    client.call("tieline/run/save", json!({"cwd": cwd})).await;
    assert_eq!(detected(&cwd).await, "cargo run");
}

#[tokio::test]
async fn a_daemon_gets_its_stop_command_and_a_group_that_ignores_signals_is_killed() {
    let world = World::new().await;
    let client = world.client().await;
    client.call("tieline/terminal/list", json!({})).await;
    let reaches = async |terminal: &testkit::Value, key: &str, value: testkit::Value| {
        let is_it = |each: &testkit::Value| each["id"] == terminal["id"] && each["run"][key] == value;
        client
            .next_where("tieline/terminal/changed", |list| list["terminals"].as_array().unwrap().iter().any(is_it))
            .await
    };

    let start = json!({"cwd": ".", "commands": {"run": "touch up", "stop": "test -e tried && rm up || { touch tried; false; }"}});
    let daemon = client.call("tieline/run/start", start.clone()).await;
    reaches(&daemon, "exitCode", json!(0)).await;
    client.call("tieline/run/stop", json!({"terminal": daemon["id"]})).await;
    let is_stopping = |list: &testkit::Value| list["terminals"][0]["run"]["isStopping"] == true;
    client.next_where("tieline/terminal/changed", is_stopping).await;
    testkit::eventually("the first try", async || !is_stopping(&client.call("tieline/terminal/list", json!({})).await))
        .await;
    assert!(refusal(&client, "tieline/run/start", start.clone()).await.contains("running already"));
    client.call("tieline/terminal/send", json!({"terminal": daemon["id"], "action": {"type": "close"}})).await;
    testkit::eventually("the second try", async || !world.project.join("up").exists()).await;

    let daemon = client.call("tieline/run/start", start).await;
    reaches(&daemon, "exitCode", json!(0)).await;
    client.call("tieline/run/stop", json!({"terminal": daemon["id"]})).await;
    reaches(&daemon, "canStop", json!(false)).await;
    assert!(!world.project.join("up").exists());

    let run = "trap '' INT TERM HUP; sleep 600 & echo on http://0.0.0.0:81/; sleep 601";
    let stubborn = client.call("tieline/run/start", json!({"cwd": ".", "commands": {"run": run}})).await;
    let list = reaches(&stubborn, "url", json!("http://localhost:81/")).await;
    assert!(list["terminals"].as_array().unwrap().iter().all(|each| each["id"] != daemon["id"]));
    client.call("tieline/run/stop", json!({"terminal": stubborn["id"]})).await;
    reaches(&stubborn, "canStop", json!(false)).await;
    testkit::eventually("the end of the group", async || world.processes_named("sleep").is_empty()).await;
}

#[tokio::test]
async fn each_kind_of_project_runs_in_a_terminal_and_a_model_is_asked_about_an_unknown_one() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let node = testkit::pinned::node().parent().unwrap().display().to_string();
    let world = World::builder()
        .without("codex")
        .stub("cargo", &format!("PATH={toolchain}:$PATH exec cargo --offline \"$@\""))
        .stub("npm", &format!("PATH={node}:$PATH exec npm --no-update-notifier \"$@\""))
        .build()
        .await;
    let server = "require('http').createServer((_, answer) => answer.end('shop')).listen(0, '127.0.0.1', function () { \
                  console.log(`Local: http://127.0.0.1:\\x1b[1m${this.address().port}\\x1b[22m/`) })";
    for (path, text) in [
        ("shop/package.json", r#"{"scripts": {"dev": "node server.js", "dev:stop": "touch stopped"}}"#),
        ("shop/server.js", server),
        ("make/Makefile", "run:\n\t@echo made by $(MAKE)\n"),
        ("cargo/Cargo.toml", "[package]\nname = \"a\"\nedition = \"2024\"\n"),
        ("cargo/src/main.rs", "fn main() { println!(\"made by rust {}\", 6 * 7) }"),
        ("python/main.py", "print('made by python', 6 * 7)\nraise SystemExit(3)"),
        ("unknown/launch.sh", "# <the source>\necho launched $((6 * 7))"),
    ] {
        world.write(path, text);
    }
    // Port 8000 may be taken.
    let any_port = "from django.core.management.commands.runserver import Command; Command.default_port = '0'";
    sh(
        &world,
        &format!(
            "mkdir django; django-admin startproject site_ django; echo \"{any_port}\" >>django/site_/settings.py"
        ),
    )
    .await;
    let folders = ["shop", "make", "cargo", "python", "django", "unknown"].map(|path| json!({"path": path}));
    world.write("all.code-workspace", json!({"folders": folders}).to_string());
    let suggestion = json!({"run": "sh launch.sh", "stop": "", "reason": "It has one script."});
    world.anthropic.answer_side_turns("Suggest the shell command", suggestion);

    let ui = world.ui("all.code-workspace").await;
    world.browse(&ui, "run", &[]).finished().await;
    let asked = world.anthropic.request(0).await;
    assert!(asked.contains("launch.sh") && !asked.contains("<the source>"));
    assert!(world.read(world.tieline_home.join("config.toml")).contains("run = \"sh launch.sh\""));
}

#[tokio::test]
async fn a_suggestion_knows_what_was_said_in_the_thread_and_not_what_its_commands_printed() {
    let world = World::new().await;
    world.anthropic.script([testkit::bash("echo $((6 * 7))-printed"), testkit::say("Use ./serve, then.")]);
    let thread = world.client().await.start_thread("sonnet").await;
    thread.run_turn("how does it start?").await;
    world.anthropic.answer_side_turns("Suggest the shell command", json!({"run": "./serve", "stop": "", "reason": ""}));
    let plan =
        world.client().await.call("tieline/run/suggest", json!({"cwd": world.project, "thread": thread.id})).await;
    let asked = world.anthropic.last_request();
    assert!(plan.to_string().contains("./serve") && asked.contains("how does it start?\n\nUse ./serve"), "{plan}");
    assert!(!asked.contains("42-printed"));
}
