//! `--host`, through the real `ssh`.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use testkit::{
    Background, CODEX_MODEL, Gate, Ran, Terminal, Value, World, bash, eventually, json, say, stream, within_deadline,
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::machine;

#[tokio::test]
async fn a_job_on_a_host_outlasts_a_cut_link_and_gets_none_of_this_environment() {
    let here = World::builder().env("ONLY_HERE", "a secret").config("hosts = [\"box\"]").build().await;
    let (there, sshd) = machine("box", &here).await;
    let halfway = Gate::new();
    there.openai.script([
        bash("cat notes.txt; echo \"[$ONLY_HERE]\""),
        stream(["One half, ", "and the other."]).held_after(1, &halfway),
    ]);
    // The same place in the other home is where it works.
    let counterpart = here.write(here.home.join("app/notes.txt"), "").with_file_name("");
    let mut run = here.tieline(["run", "--host", "box", "-a", "codex", "--name", "far", "read the notes"]);
    let mut run = Background::spawn(run.current_dir(&counterpart));

    halfway.reached().await;
    eventually("the link that waits", async || there.hub_status().await.clients == Some(1) && sshd.connections() == 1)
        .await;
    sshd.set_down(true);
    sshd.drop_connections();
    run.line_with("The link to box is down").await;
    halfway.release();
    assert_eq!(there.run(["wait", "far"]).await.success(), "One half, and the other.\n");
    sshd.set_down(false);
    run.line_with("and the other.").await;
    assert!(run.exit_status().await.success());
    assert_eq!(run.output().matches("One half, and the other.").count(), 1, "{}", run.output());
    assert_eq!(there.openai.requests().len(), 2);
    assert!(there.openai.last_request().tool_results()[0].contains("notes on box\n[]"));
    assert!(!here.hub_status().await.running);

    let job = here.run(["status", "far@box", "--json"]).await.json();
    assert_eq!((&job["host"], &job["cwd"]), (&json!("box"), &json!(there.home.join("app"))));
    assert!(here.run(["threads", "list", "--host", "box:app"]).await.success().contains("far"));

    // Files that these two name are this machine's.
    here.run(["threads", "export", "far@box", "-o", "far.md"]).await.success();
    assert!(here.read("far.md").contains("One half, and the other."));
    let again = here.run(["--host", "box:app", "threads", "import", "far.md", "--json"]).await.json();
    assert_eq!((&again[0]["threadId"], &again[0]["status"]), (&job["threadId"], &json!("skipped")));
}

#[tokio::test]
async fn a_session_on_a_host_is_a_peer_and_takes_messages_from_a_shell_and_from_a_model() {
    let here = World::builder().config("hosts = [\"box\"]\nhost_timeout = \"50s\"").build().await;
    let (there, _sshd) = machine("box", &here).await;
    there.openai.always("", say("Noted."));
    let client = here.connect(&mut here.tieline(["app-server", "--host", "box:app"])).initialized().await;
    let thread = client.start_thread_with(CODEX_MODEL, json!({"cwd": null, "sandbox": "read-only"})).await;
    assert_eq!(thread.opened["cwd"], json!(there.home.join("app")));

    let address = here.run(["peers", "--json"]).await.json()[0]["address"].as_str().unwrap().to_owned();
    assert!(address.contains(&thread.id) && address.ends_with("@box"), "{address}");
    let receipt = here.run(["send", &address, "which port?", "--wait"]).await.success();
    assert!(receipt.starts_with("delivered ") && there.openai.request(0).await.contains("which port?"), "{receipt}");

    // An agent's message is marked as one there, and its chain goes on being counted.
    let sender = here.client().await.start_thread_with(CODEX_MODEL, json!({"sandbox": "danger-full-access"})).await;
    // Codex's login shell drops the folder that has this world's `ssh`.
    here.openai
        .script([bash(format!("PATH={} tieline send {address} 'from afar' --wait", here.bin.display())), say("Sent.")]);
    sender.run_turn("[relay/1 from=a to=b id=c hop=3 want=none] pass it on").await;
    let relayed = there.openai.request_with("from afar").await.conversation();
    assert!(relayed.contains("from=agent@remote") && relayed.contains(" hop=4 "), "{relayed}");

    let mut server = here.tieline(["mcp", "--host", "box:app"]);
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let run = json!({"name": "run", "arguments": {"agent": "codex", "prompt": "a far task"}});
    let mut answer = Value::Null;
    for (method, params) in [("initialize", hello), ("tools/call", run)] {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        answer = serde_json::from_str(&within_deadline(method, output.next_line()).await.unwrap().unwrap()).unwrap();
    }
    assert!(answer["result"]["isError"] == false && answer.to_string().contains("Noted."), "{answer}");
    there.openai.request_with("a far task").await;
}

#[tokio::test]
async fn a_read_only_job_gains_nothing_by_handing_work_to_a_host() {
    let here = World::new().await;
    let (there, _sshd) = machine("box", &here).await;
    let entry = format!(
        "[mcp_servers.far]\ncommand = {:?}\nargs = [\"mcp\", \"--host\", \"box:app\"]\nenv_vars = [\"TIELINE_HOME\"]\nstartup_timeout_sec = 50\nrequired = true",
        here.binary
    );
    let config = here.codex_home.join("config.toml");
    here.write(&config, here.read(&config) + &entry);
    let task = json!({"agent": "codex", "prompt": "write", "sandboxMode": "workspace-write"});
    here.openai.script([testkit::mcp_tool("far", "run", task), say("Handed on.")]);
    there.openai.always("", say("Done."));

    here.run(["run", "-a", "codex", "--mcp", "far", "go"]).await.success();
    assert_eq!(there.run(["jobs", "--json"]).await.json()[0]["policy"]["sandboxPolicy"]["type"], "readOnly");
}

#[tokio::test]
async fn the_web_ui_works_on_a_host_and_shows_a_turn_once_across_a_cut_link() {
    let here = World::new().await;
    let (there, sshd) = machine("box", &here).await;
    there.configure(&format!("model = \"{CODEX_MODEL}\""));
    there.openai.answer_titles("A far thread");
    let halfway = Gate::new();
    there.openai.script([stream(["One half, ", "and the other."]).held_after(1, &halfway)]);
    let process = Background::spawn(&mut here.tieline(["ui", "--host", "box", "~/app", "--no-open", "--port", "0"]));
    let ui = testkit::Ui { url: process.line_with("http://").await, process };
    let browser = here.browse(&ui, "host", &[]);

    browser.reached("cue: cut the link").await;
    sshd.set_down(true);
    sshd.drop_connections();
    browser.reached("cue: mend it").await;
    halfway.release();
    eventually("the turn to end", async || there.hub_status().await.turns == Some(0)).await;
    sshd.set_down(false);
    browser.finished().await;
    assert_eq!(there.run(["threads", "list", "--all", "--json"]).await.json()[0]["cwd"], json!(there.home.join("app")));
}

#[tokio::test]
async fn the_terminal_ui_works_on_a_host_and_catches_up_after_a_cut_link() {
    let here = World::new().await;
    let (there, sshd) = machine("box", &here).await;
    there.openai.answer_titles("A far thread");
    let halfway = Gate::new();
    there.openai.script([stream(["One half.\n\n", "And the other."]).held_after(1, &halfway)]);
    there.run(["trust", "../home/app"]).await.success();
    let terminal = Terminal::open(&here.tieline(["tui", "--host", "box:app", "-m", CODEX_MODEL, "begin"]));

    terminal.wait_for_text("One half.").await;
    sshd.drop_connections();
    halfway.release();
    terminal.wait_for_text("And the other.").await;
    assert_eq!(terminal.screen().matches("One half.").count(), 1, "{}", terminal.screen());
    assert_eq!(there.run(["threads", "list", "--all", "--json"]).await.json()[0]["cwd"], json!(there.home.join("app")));
}

#[tokio::test]
async fn what_is_wrong_on_a_host_is_named() {
    let here = World::new().await;
    let (there, _sshd) = machine("box", &here).await;
    let error = async |args: &[&str]| here.run(args).await.failure();
    assert!(error(&["run", "--host", "box:gone", "go"]).await.contains("on box, there is no folder"));
    assert!(error(&["trust", "--host", "box"]).await.contains("ssh box tieline"));
    assert!(error(&["jobs", "--host=-oProxyCommand=x"]).await.contains("is no host"));

    let program = there.bin.join("tieline");
    fs::remove_file(&program).unwrap();
    assert!(error(&["jobs", "--host", "box"]).await.contains("tieline is not installed on box"));
    // A login script's own output does no harm, and Cargo's folder need not be on PATH.
    let program = there.home.join(".cargo/bin/tieline");
    let install = |script: &str| {
        fs::set_permissions(there.write(&program, format!("#!/bin/sh\n{script}")), fs::Permissions::from_mode(0o755))
    };
    install(&format!("echo Welcome; exec {} \"$@\"", there.binary.display())).unwrap();
    assert_eq!(Ran::of(&mut here.tieline(["jobs", "--host", "box", "--json"])).await.json(), json!([]));
    install("echo tieline-attach 7.0.0; cat").unwrap();
    assert!(error(&["jobs", "--host", "box"]).await.contains("the tieline on box is version 7.0.0"));
}

#[tokio::test]
async fn an_acp_prompt_outlasts_a_cut_link_with_nothing_lost_or_doubled() {
    let (here, halfway) = (World::new().await, Gate::new());
    let (there, sshd) = machine("box", &here).await;
    there.anthropic.answer_titles("Far");
    let words = stream(["One half, ", "and the other."]).held_after(1, &halfway);
    there.anthropic.script([testkit::read(there.home.join("app/notes.txt")), words]);
    let editor = here.connect(&mut here.tieline(["acp", "--host", "box:app", "-m", "sonnet"]));
    ["initialize", "session/new", "session/prompt", "session/update"].iter().for_each(|method| editor.allow(method));
    let ask = async |id: u64, method: &str, params: Value| {
        editor.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await;
        editor.next_message(method, |message| message["id"] == id).await
    };
    ask(1, "initialize", json!({"protocolVersion": 1})).await;
    let session = ask(2, "session/new", json!({"cwd": here.project, "mcpServers": []})).await;
    let id = session["result"]["sessionId"].as_str().unwrap();

    let cut = async {
        editor.next_where("session/update", |params| params["update"]["content"]["text"] == "One half, ").await;
        sshd.set_down(true);
        sshd.drop_connections();
        halfway.release();
        let onlooker = there.client().await;
        eventually("the turn to end", async || onlooker.history(id).await[0].status == testkit::Status::Completed)
            .await;
        sshd.set_down(false);
    };
    let prompt = json!({"sessionId": id, "prompt": [{"type": "text", "text": "read the notes"}]});
    let (answer, ()) = tokio::join!(ask(3, "session/prompt", prompt), cut);

    assert_eq!(answer["result"]["stopReason"], "end_turn", "{answer}");
    let updates = editor.seen("session/update");
    let of_kind = |kind: &'static str| {
        updates.iter().map(|params| &params["update"]).filter(move |update| update["sessionUpdate"] == kind)
    };
    let said =
        String::from_iter(of_kind("agent_message_chunk").filter_map(|update| update["content"]["text"].as_str()));
    assert!(said.ends_with("One half, and the other.") && said.matches("One half").count() == 1, "{said}");
    assert_eq!([of_kind("tool_call").count(), of_kind("user_message_chunk").count()], [1, 0]);
}
