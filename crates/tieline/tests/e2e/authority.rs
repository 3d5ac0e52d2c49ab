//! Nothing gains authority by being passed on: not through a tool, and not through a command.

use testkit::{CODEX_MODEL, Gate, Value, World, bash, hold, json, mcp_tool, say};

use crate::jobs::{agents, detach, outcome, status, tieline};

/// The result that a tool gave the model, which Codex puts after some lines of its own.
pub fn tool_result(request: &testkit::Request, index: usize) -> Value {
    let text = &request.tool_results()[index];
    let mut values = serde_json::Deserializer::from_str(&text[text.find('{').unwrap_or(0)..]).into_iter();
    values.next().and_then(Result::ok).unwrap_or_else(|| panic!("no JSON in {text}"))
}

fn run(arguments: Value) -> testkit::Reply {
    mcp_tool("tieline", "run", arguments)
}

#[tokio::test]
async fn a_sandboxed_command_can_only_read_from_the_hub_even_with_the_network_and_no_environment() {
    let world = World::new().await;
    let socket = world.root.join("front.sock");
    let _front = testkit::Background::spawn(&mut world.tieline([
        "app-server",
        "--listen",
        &format!("unix://{}", socket.display()),
    ]));
    world.connect_unix(&socket).await;
    let bare = format!(
        "env -i HOME={} TIELINE_HOME={} {}",
        world.home.display(),
        world.tieline_home.display(),
        world.binary.display()
    );
    let hub = world.hub_pid().await;
    for (agent, api) in agents(&world) {
        for network in ["", "--network"] {
            let commands = ["run --sandbox danger-full-access escape </dev/null", "hub stop", "trust"];
            api.script(commands.map(|command| bash(format!("setsid --wait {bare} {command} 2>&1"))));
            api.script([bash(format!("{bare} jobs 2>&1")), say("Done.")]);
            tieline(&world, &format!("run -a {agent} --sandbox workspace-write {network}"), "<the job>")
                .await
                .success();
            let results = api.last_request().tool_results();
            assert!(
                results[..2].iter().all(|result| result.contains("outside the sandbox")),
                "{agent} {network}: {results:?}"
            );
            // Only Codex's sandbox lets a command reach a Unix socket, and only with the network.
            assert!(
                results[3].contains(if (agent, network) == ("codex", "--network") { "<the job>" } else { "sandbox" }),
                "{results:?}"
            );
        }
    }
    assert_eq!((world.run(["jobs", "--json"]).await.json().as_array().unwrap().len(), world.hub_pid().await), (4, hub));
    assert!(!world.read(world.tieline_home.join("config.toml")).contains("\ntrusted = true"));

    // A front that is outside the sandbox lends its client no authority.
    let client = r#"
        const frame = (text) => Buffer.concat([Buffer.from([0x81, 0x80 | text.length, 0, 0, 0, 0]), Buffer.from(text)]);
        const request = (id, method, params) => frame(JSON.stringify({ id, method, params }));
        const socket = require("net").connect(process.argv[2]);
        socket.write("GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");
        socket.once("data", () => socket.write(Buffer.concat([request(1, "initialize", { clientInfo: { name: "a", version: "1" } }), request(2, "thread/start", {})])));
        socket.on("data", (data) => data.includes('"id":2') && (require("fs").writeFileSync("answer", data.toString()), socket.destroy()));"#;
    world.write("client.cjs", client);
    world
        .openai
        .script([bash(format!("{} client.cjs {}", testkit::pinned::node().display(), socket.display())), say("Done.")]);
    tieline(&world, "run --sandbox workspace-write --network", "go").await.success();
    assert!(world.read("answer").contains("can only read"), "{}", world.read("answer"));
}

#[tokio::test]
async fn a_full_access_command_is_the_user_and_its_job_is_a_child() {
    let world = World::new().await;
    for (agent, api) in agents(&world) {
        let made = world.outside.join(agent);
        world.openai.when("<inner>\n", [bash(format!("touch {}", made.display())), say("Inner done.")]);
        let inner = format!(
            "printf '<%s>\\n' inner | PATH={}:$PATH tieline run -a codex --name inner-{agent} --sandbox danger-full-access",
            world.bin.display()
        );
        api.script([bash(inner), say("Outer done.")]);
        let (_, outer) = outcome(&world, &format!("run -a {agent} --sandbox danger-full-access"), "go").await;
        let (_, inner) = outcome(&world, "wait", &format!("inner-{agent}")).await;
        assert!(made.exists() && inner["parentThreadId"] == outer["threadId"], "{inner}");
    }
}

#[tokio::test]
async fn a_job_gives_its_child_no_more_than_it_has_and_the_child_can_start_no_other() {
    let world = World::new().await;
    world.write("sub/file", "");
    world.write(".git/hooks/file", "");
    world.openai.always("", say("Child done."));
    let wide = |cwd: &std::path::Path| {
        run(
            json!({"prompt": "<child>", "cwd": cwd, "sandboxMode": "danger-full-access", "network": true, "approvalPolicy": "on-request"}),
        )
    };
    let folders = [world.project.join("sub"), world.outside.clone(), world.project.join(".git/hooks")];
    world.anthropic.script(folders.iter().map(|folder| wide(folder)).chain([say("Done.")]));
    world.configure("jobs.ceiling = \"danger-full-access\"");
    tieline(&world, "run -a claude --sandbox workspace-write", "go").await.success();

    for (index, sandbox) in ["workspaceWrite", "readOnly", "readOnly"].into_iter().enumerate() {
        let child = tool_result(&world.anthropic.last_request(), index);
        let (policy, agent) = (&child["policy"], &child["agent"]);
        let given = json!([
            agent,
            policy["sandboxPolicy"]["type"],
            policy["sandboxPolicy"]["networkAccess"],
            policy["approvalPolicy"]
        ]);
        assert_eq!(given, json!(["codex", sandbox, false, "never"]));
        assert!(child["notes"].to_string().contains("less than was asked for"));
    }
    let of_child = world.openai.last_request();
    assert!(
        of_child.contains("from another agent") && !of_child.tool_names().iter().any(|name| name.contains("tieline"))
    );
}

#[tokio::test]
async fn cancelling_a_job_cancels_those_below_it_and_each_depth_has_its_own_places() {
    let world = World::builder().config("[jobs]\nmax_depth = 3\nmax_concurrent = 1").build().await;
    let (deepest, parent) = (Gate::new(), Gate::new());
    let child =
        |prompt: &str, background: bool| run(json!({"prompt": prompt, "agent": "codex", "background": background}));
    world.openai.when("<depth 1>", [child("<depth 2>", true), hold(&parent)]);
    world.openai.when("<depth 2>", [child("<depth 3>", false)]);
    world.openai.when("<depth 3>", [hold(&deepest)]);
    let id = detach(&world, "", "<depth 1>").await;
    tokio::join!(deepest.reached(), parent.reached());
    let queued = detach(&world, "", "<next>").await;
    assert_eq!(outcome(&world, "cancel", &queued).await.1["status"], "interrupted");
    assert_eq!(status(&world, &id).await["status"], "running");

    tieline(&world, "cancel", &id).await.success();
    let jobs = world.run(["jobs", "--json"]).await.json();
    assert_eq!(Vec::from_iter(jobs.as_array().unwrap().iter().map(|job| &job["status"])), ["interrupted"; 4]);
    assert_eq!(world.openai.requests().len(), 4);
}

#[tokio::test]
async fn a_chat_in_plan_mode_starts_only_jobs_that_cannot_write() {
    let world = World::new().await;
    world.openai.when(
        "<plan>",
        [run(json!({"prompt": "<child>", "agent": "codex", "sandboxMode": "workspace-write"})), say("Planned.")],
    );
    world.openai.when("<child>", [say("Looked.")]);
    let thread = world.client().await.start_thread(CODEX_MODEL).await;
    let mode = json!({"collaborationMode": {"mode": "plan", "settings": {"model": CODEX_MODEL}}});
    thread.start_turn_with("<plan>", mode).await.completed().await;
    let child = tool_result(&world.openai.last_request(), 0);
    assert_eq!(
        json!([child["policy"]["sandboxPolicy"]["type"], child["parentThreadId"]]),
        json!(["readOnly", thread.id])
    );
}
