use testkit::{Client, Value, World, bash, eventually, json, say};

use super::{refusal, with_codex};

#[tokio::test]
async fn a_terminal_outlives_its_window_and_a_flood_slows_nothing() {
    let world = with_codex().build().await;
    world.write(world.home.join(".bashrc"), r"PS1='\[\e[34m\]\W\[\e[0m\] $ '");
    world.openai.answer_titles("Chat beside a flood");
    world.openai.script([say("Still here.")]);
    let ui = world.ui(".").await;
    world.browse(&ui, "terminal", &[]).finished().await;
}

async fn send(client: &Client, terminal: &Value, action: Value) {
    client.call("tieline/terminal/send", json!({"terminal": terminal["id"], "action": action})).await;
}

async fn enter(client: &Client, terminal: &Value, line: &str) {
    send(client, terminal, json!({"type": "write", "text": format!("{line}\r")})).await;
}

#[tokio::test]
async fn a_viewer_that_draws_nothing_gets_little_and_no_shell_outlives_the_hub() {
    let world = World::new().await;
    // A hub that was started with these ignored must not pass that on.
    let mut front = world.command("sh", ["-c", "trap '' INT HUP; exec tieline app-server"]);
    let client = world.connect(&mut front).initialized().await;
    let terminal = client.call("tieline/terminal/open", json!({"cwd": "."})).await;
    send(&client, &terminal, json!({"type": "attach"})).await;
    client.next("tieline/terminal/output").await;

    enter(&client, &terminal, r"yes $'\e[0m\e[0m\e[0m\e[0m\e[0m\e[0m\e[0m' | head -c 1500000; sleep 600").await;
    eventually("the end of the flood", async || !world.processes_named("sleep").is_empty()).await;
    let sent = || client.seen("tieline/terminal/output");
    assert!(sent().iter().map(|output| output["data"].as_str().unwrap().len()).sum::<usize>() < 500_000);
    send(&client, &terminal, json!({"type": "write", "text": "\x03"})).await;
    eventually("the interrupt", async || world.processes_named("sleep").is_empty()).await;
    for _ in sent() {
        send(&client, &terminal, json!({"type": "drawn"})).await;
    }
    client.next_where("tieline/terminal/output", |output| !output["fresh"].is_null()).await;

    let size = json!({"terminal": terminal["id"], "action": {"type": "resize", "size": {"rows": 0, "columns": 9000}}});
    assert!(refusal(&client, "tieline/terminal/send", size).await.contains("from 2 to 500"));
    assert!(refusal(&client, "tieline/terminal/open", json!({"cwd": "missing"})).await.contains("is not a folder"));
    assert!(refusal(&client, "tieline/hub/stop", json!({"onlyIfIdle": true})).await.contains("work running"));

    enter(&client, &terminal, "sleep 601 & sleep 602").await;
    client.call("tieline/run/start", json!({"cwd": ".", "commands": {"run": "trap '' HUP; sleep 603; true"}})).await;
    eventually("the jobs and the run", async || world.processes_named("sleep").len() == 3).await;
    world.kill_hub().await;
    let are_gone = async || ["sleep", "bash"].iter().all(|name| world.processes_named(name).is_empty());
    eventually("the end of the shell and its jobs", are_gone).await;
}

#[tokio::test]
async fn a_sandboxed_command_gets_none_of_the_panels_methods() {
    let world = World::new().await;
    let _hub = world.client().await;
    let methods = "terminal/list terminal/open terminal/send run/detect run/suggest run/save run/start run/stop \
                   file/list file/open file/save git/status git/diff git/subject git/commit git/push turn/explain \
                   voice/read voice/save voice/transcribe";
    let introduction =
        json!({"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "a", "version": "1"}}});
    let requests =
        methods.split(' ').map(|name| json!({"id": name, "method": format!("tieline/{name}"), "params": {}}));
    world.write(
        "requests",
        String::from_iter([introduction].into_iter().chain(requests).map(|line| format!("{line}\n"))),
    );
    world.openai.script([bash(format!("{} app-server <requests >answers", world.binary.display())), say("Done.")]);
    world.run(["run", "-a", "codex", "--sandbox", "workspace-write", "--network", "go"]).await.success();
    assert_eq!(world.read("answers").matches("can only read").count(), methods.split(' ').count());
}
