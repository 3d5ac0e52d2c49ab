//! The commands for a shell.

use std::process::Stdio;

use testkit::{Ran, Value, World, bash, json, say};

fn ids(threads: &Value) -> Vec<&str> {
    threads.as_array().unwrap().iter().map(|thread| thread["id"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn threads_are_listed_by_folder_and_archive() {
    let world = World::new().await;
    world.anthropic.always("", say("Done."));
    let client = world.client().await;
    let mut threads = Vec::new();
    for (cwd, prompt) in [(&world.project, "shelved"), (&world.project, "here\nand now"), (&world.outside, "elsewhere")]
    {
        let thread = client.start_thread_with("sonnet", json!({"cwd": cwd})).await;
        thread.run_turn(prompt).await;
        threads.push(thread);
    }
    threads[0].call("thread/archive", json!({})).await;
    let [shelved, here, elsewhere] = [0, 1, 2].map(|index| threads[index].id.as_str());
    let list = async |flags: &[&str]| world.run([&["threads", "list", "--json"], flags].concat()).await.json();

    assert_eq!(ids(&list(&[]).await), [here]);
    assert_eq!(ids(&list(&["--all"]).await), [elsewhere, here]);
    assert_eq!(ids(&list(&["--all", "--limit", "1"]).await), [elsewhere]);
    assert_eq!(ids(&list(&["--archived"]).await), [shelved]);
    let table = world.run(["threads", "list"]).await.success();
    let row = table.lines().nth(1).unwrap();
    assert!(row.starts_with(here) && row.ends_with("sonnet  here and now"), "{table}");
}

#[tokio::test]
async fn a_thread_is_shown_by_name_with_its_escapes_made_harmless() {
    let world = World::new().await;
    let answer = "Plain \x1b]0;title\x07 \u{9b}2J done";
    world.anthropic.script([bash("echo printed; touch made"), say(answer), say("Second answer.")]);
    let thread = world.client().await.start_thread("sonnet").await;
    let turn = thread.start_turn("first prompt").await;
    turn.next_approval().await.accept().await;
    turn.completed().await;
    thread.run_turn("second prompt").await;
    thread.call("thread/name/set", json!({"name": "my work"})).await;
    world.stop_hub().await;

    let text = world.run(["threads", "show", "my work"]).await.success();
    let parts =
        ["> first prompt", "touch made", "  printed", r"Plain \u{1b}]0;title\u{7} \u{9b}2J done", "Second answer."];
    let places = parts.map(|part| text.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");

    let shown = world.run(["threads", "show", &thread.id[thread.id.len() - 8..], "--json"]).await.json();
    assert_eq!((&shown["thread"]["id"], shown["turns"].as_array().unwrap().len()), (&json!(thread.id), 2));
    assert_eq!(shown["turns"][0]["items"].as_array().unwrap().last().unwrap()["text"], answer);
}

#[tokio::test]
async fn a_thread_longer_than_a_page_is_shown_whole() {
    let world = World::new().await;
    world.openai.always("", say("Done."));
    world.configure(&format!("[endpoints.local]\nbase_url = \"{}\"\nmodels = [\"small\"]", world.openai.url));
    let thread = world.client().await.start_thread("local/small").await;
    let mut turns = Vec::new();
    for number in 0..120 {
        turns.push(thread.run_turn(&format!("prompt {number}")).await.id);
    }

    assert_eq!(ids(&world.run(["threads", "show", &thread.id, "--json"]).await.json()["turns"]), turns);
}

#[tokio::test]
async fn an_unknown_thread_gets_an_error_and_a_hint() {
    let error = World::new().await.run(["threads", "show", "a3f9"]).await.failure();
    let lines = Vec::from_iter(error.lines());
    assert!(lines[0].starts_with("error: ") && lines[0].contains("a3f9") && lines[1].starts_with("hint: "), "{error}");
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let world = World::new().await;
    let (_, closed) = std::io::pipe().unwrap();
    let child = world.tieline(["hub", "status"]).stdout(closed).stderr(Stdio::piped()).spawn().unwrap();
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[tokio::test]
async fn bad_usage_exits_with_two_and_starts_nothing() {
    let world = World::new().await;
    for (line, advice) in [
        ("thread list", "threads"),
        ("-c model app-server", "KEY=VALUE"),
        ("app-server --listen ws://localhost", "IP address and a port"),
        ("app-server --ws-auth capability-token", "--listen ws://"),
        ("usage --since 7", "7h or 7d"),
        ("threads list --limit 0", "--limit"),
        ("tui --remote unix://x", "sets --remote itself"),
    ] {
        let Ran { status, stderr, .. } = world.run(line.split(' ')).await;
        assert!(status.code() == Some(2) && stderr.contains(advice), "{line}: {stderr}");
    }
    assert!(!world.tieline_home.exists());
}

#[tokio::test]
async fn settings_saved_with_a_byte_order_mark_and_crlf_apply() {
    let world = World::builder().config("\u{feff}# mine\r\n\r\nmodel = \"haiku\"\r\n").build().await;
    assert_eq!(world.client().await.call("thread/start", json!({})).await["model"], "haiku");
}

#[tokio::test]
async fn an_unknown_setting_is_named_by_every_front_and_the_hub_can_still_be_stopped() {
    let world = World::builder().config("hub_idel = \"1m\"").build().await;
    for line in ["threads list", "tui", "app-server --listen ws://127.0.0.1:0"] {
        let error = world.run(line.split(' ')).await.failure();
        assert!(error.contains("`hub_idel`\nhint: the nearest valid key is `hub_idle`"), "{line}: {error}");
    }
    let client = world.connect(&mut world.tieline(["app-server"]));
    let refusal = client.try_call("initialize", json!({"clientInfo": {"name": "a", "version": "1"}})).await;
    assert!(refusal.unwrap_err().message.contains("hub_idel"));
    world.stop_hub().await;
}

#[tokio::test]
async fn trust_decides_whether_a_projects_hook_runs() {
    let world = World::builder().config("# my note\nkeep_agent = false\n").build().await;
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    world.write(".claude/settings.json", hooks.to_string());
    world.anthropic.always("", say("Done."));
    let client = world.client().await;
    let hook_runs = async || {
        client.start_thread("sonnet").await.run_turn("hi").await;
        std::fs::remove_file(world.project.join("hooked")).is_ok()
    };

    assert!(!hook_runs().await);
    assert_eq!(world.run(["trust"]).await.success(), format!("{} is trusted.\n", world.project.display()));
    assert!(hook_runs().await);
    world.run(["trust", "../project", "--revoke"]).await.success();
    assert!(!hook_runs().await);

    assert!(world.read(world.tieline_home.join("config.toml")).starts_with("# my note\n"));
    assert!(world.run(["trust", "missing"]).await.failure().contains("missing is not a folder"));
}

#[tokio::test]
async fn a_setting_of_the_first_file_can_be_uncommented_after_a_table_was_saved() {
    let world = World::new().await;
    for folder in [&world.project, &world.outside] {
        world.run(["trust", folder.to_str().unwrap()]).await.success();
    }
    let saved = world.read(world.tieline_home.join("config.toml"));
    assert!(saved.starts_with("# tieline's settings") && saved.matches("\ntrusted = true").count() == 2, "{saved}");
    world.configure(&saved.replace("# review_gate =", "review_gate ="));
    world.run(["jobs"]).await.success();
}

#[tokio::test]
async fn usage_is_summed_by_group_and_from_a_time() {
    let world = World::new().await;
    world.anthropic.script([say("One.").usage(100, 10), say("Two.").usage(200, 20)]);
    let thread = world.client().await.start_thread("sonnet").await;
    thread.run_turn("one").await;
    thread.run_turn("two").await;

    let table = world.run(["usage", "--since", "1h", "--by", "project"]).await.success();
    let row = table.lines().nth(1).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(row, format!("{} claude API key 2 300 0 30", world.project.display()), "{table}");
    assert_eq!(world.run(["usage", "--since", "0s", "--json"]).await.json()["rows"], json!([]));
}
