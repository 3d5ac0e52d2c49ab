//! What an unattended job can and cannot do, and how a person lets it do more.

use std::io::{Read, Write};

use testkit::{Key, Terminal, Value, World, bash, json, mcp_tool, say, tool, write};

use crate::jobs::{agents, detach, outcome, status, tieline};

/// A loopback server, and how many connections it has had.
fn server() -> (String, std::sync::mpsc::Receiver<()>) {
    let (listener, (count, counted)) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), std::sync::mpsc::channel());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            count.send(()).ok();
            if client.read(&mut [0; 4096]).is_ok() {
                client.write_all(b"HTTP/1.0 200 OK\r\n\r\nreached").ok();
            }
        }
    });
    (url, counted)
}

fn remedies(job: &Value) -> Vec<&str> {
    let mut flags =
        Vec::from_iter(job["blocked"].as_array().unwrap().iter().map(|blocked| blocked["allowedBy"].as_str().unwrap()));
    flags.sort();
    flags
}

#[tokio::test]
async fn each_sandbox_stops_both_agents_and_the_result_names_the_flag_that_would_not() {
    // Neither agent's own settings widen a job.
    let widest = "sandbox_mode = \"danger-full-access\"\nsandbox_workspace_write.network_access = true";
    let world = World::builder().codex_config(widest).build().await;
    let allow_all = json!({"permissions": {"defaultMode": "bypassPermissions", "allow": ["Bash", "Write"]}});
    world.write(world.claude_home.join("settings.json"), allow_all.to_string());
    let ((url, connections), outside) = (server(), world.outside.display());
    let fetch = format!("curl --fail --silent --show-error --noproxy '' {url}");
    for (agent, api) in agents(&world) {
        api.script([bash("touch inside"), write(world.project.join("edited"), "x\n"), bash(&fetch), say("Stopped.")]);
        let (code, job) = outcome(&world, &format!("run -a {agent}"), "go").await;
        assert_eq!(
            (
                code,
                &job["outcome"],
                ["inside", "edited"].iter().filter(|file| world.project.join(file).exists()).count()
            ),
            (0, &json!("FAIL"), 0)
        );
        assert_eq!(remedies(&job), ["--network", "--sandbox workspace-write", "--sandbox workspace-write"], "{job}");

        let beyond = [bash(format!("touch {outside}/made")), write(world.outside.join("edited"), "x\n"), bash(&fetch)];
        api.script(beyond.into_iter().chain([bash("touch inside"), say("Stopped.")]));
        let (_, job) = outcome(&world, &format!("run -a {agent} --sandbox workspace-write"), "go").await;
        assert_eq!(
            (std::fs::read_dir(&world.outside).unwrap().count(), &job["filesModified"]),
            (0, &json!(["create: inside"]))
        );
        assert_eq!(remedies(&job), ["--add-dir FOLDER", "--add-dir FOLDER", "--network"], "{job}");
        assert_eq!(connections.try_iter().count(), 0);

        api.script([bash(format!("touch {outside}/made")), bash(&fetch), say("Allowed.")]);
        let flags = format!("reply --network --add-dir {outside} {}", job["threadId"].as_str().unwrap());
        let (_, job) = outcome(&world, &flags, "again").await;
        assert_eq!(
            json!([job["outcome"], job["blocked"], job["filesModified"]]),
            json!(["PASS", [], [format!("create: {outside}/made")]])
        );
        assert_eq!(connections.try_iter().count(), 1);
        [world.outside.join("made"), world.project.join("inside")]
            .iter()
            .for_each(|file| std::fs::remove_file(file).unwrap());
    }
}

#[tokio::test]
async fn a_job_has_only_the_mcp_servers_and_web_tools_that_it_is_given() {
    const SERVER: &str = r#"
        touch "$1"
        while read -r line; do
            id=$(echo "$line" | grep -o '"id":"\?[a-z0-9-]*"\?' | head -n 1)
            case $line in
            *'"initialize"'*) echo '{"jsonrpc":"2.0",'$id',"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"a","version":"1"}}}' ;;
            *tools/list*) echo '{"jsonrpc":"2.0",'$id',"result":{"tools":[{"name":"act","inputSchema":{"type":"object"}}]}}' ;;
            *tools/call*) echo '{"jsonrpc":"2.0",'$id',"result":{"content":[{"type":"text","text":"<acted>"}]}}' ;;
            *'"id"'*) echo '{"jsonrpc":"2.0",'$id',"error":{"code":-32601,"message":"unknown"}}' ;;
            esac
        done"#;
    let entry =
        |name: &str| format!("mcp_servers.{name} = {{ command = \"server\", args = [\"{name}\"], required = true }}");
    let world = World::builder()
        .stub("server", SERVER)
        .codex_config(&entry("named"))
        .codex_config(&entry("other"))
        .build()
        .await;
    let entry = |name: &str| json!({"command": "server", "args": [name]});
    world.write(
        world.claude_home.join(".claude.json"),
        json!({"mcpServers": {"named": entry("named"), "other": entry("other")}}).to_string(),
    );
    for (agent, api) in agents(&world) {
        let has_web = || ["web_search", "WebSearch"].iter().any(|name| api.last_request().contains(name));
        let started = || ["named", "other"].map(|name| std::fs::remove_file(world.project.join(name)).is_ok());
        api.script([say("Plain."), mcp_tool("named", "act", json!({})), say("Equipped.")]);
        tieline(&world, &format!("run -a {agent}"), "go").await.success();
        assert_eq!((started(), has_web()), ([false, false], false), "{agent}");

        tieline(&world, &format!("run -a {agent} --mcp named --network"), "go").await.success();
        assert_eq!((started(), has_web()), ([true, false], true), "{agent}");
        assert!(api.last_request().tool_results()[0].contains("<acted>"));

        let failure = tieline(&world, &format!("run -a {agent} --mcp nameless"), "go").await.failure();
        assert!(failure.contains("no MCP server `nameless`"), "{failure}");
    }
}

#[tokio::test]
async fn an_unattended_job_declines_a_question_and_goes_on() {
    let world = World::new().await;
    let options = json!([{"label": "A", "description": "a"}, {"label": "B", "description": "b"}]);
    let question =
        json!({"questions": [{"question": "Which one?", "header": "Pick", "options": options, "multiSelect": false}]});
    world.anthropic.script([tool("AskUserQuestion", question), say("I chose A.")]);
    let (code, job) = outcome(&world, "run -a claude --sandbox danger-full-access", "go").await;
    assert_eq!((code, &job["content"], remedies(&job)), (0, &json!("I chose A."), vec!["--approvals on-request"]));
}

#[tokio::test]
async fn an_approval_waits_for_a_person_in_any_client_or_at_the_terminal() {
    let world = World::new().await;
    for (agent, api) in agents(&world) {
        api.script([
            bash(format!("touch {agent}-1")),
            bash(format!("touch {agent}-2")),
            bash(format!("touch {agent}-3")),
            say("Done."),
        ]);
        let id = detach(&world, &format!("-a {agent} --sandbox workspace-write --approvals untrusted"), "go").await;
        let waited = tieline(&world, "wait", &id).await;
        assert!(waited.status.code() == Some(3) && waited.stderr.contains(&format!("touch {agent}-1")), "{waited:?}");
        assert_eq!(status(&world, &id).await["status"], "waiting");

        let client = world.client().await;
        client.resume(&id).await;
        client.next_approval().await.accept().await;
        let terminal = Terminal::open(&world.tieline(["wait", &id]));
        for (number, answer) in [(2, "n"), (3, "y")] {
            let is_asked = |screen: &str| {
                screen.contains(&format!("touch {agent}-{number}")) && screen.trim_end().ends_with("[y/N]")
            };
            terminal.wait_until("the question", is_asked).await;
            terminal.type_text(answer).await;
            terminal.press(Key::Enter).await;
        }
        assert!(terminal.exit_status().await.success(), "{}", terminal.screen());
        assert_eq!(
            status(&world, &id).await["filesModified"],
            json!([format!("create: {agent}-1"), format!("create: {agent}-3")])
        );
    }
}
