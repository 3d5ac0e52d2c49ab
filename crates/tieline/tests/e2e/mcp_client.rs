//! Every tool, as the official TypeScript client drives it.

use std::process::Stdio;

use testkit::{Gate, Value, World, bash, hold, http_error, json, pinned, say, within_deadline};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout},
};

use crate::jobs::{outcome, sh, structured, tieline};

pub struct Sdk {
    process: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    tools: Value,
}

impl Sdk {
    pub async fn start(world: &World, shows_forms: bool, flags: &[&str]) -> Self {
        let script = world.write(world.root.join("client.mjs"), include_str!("mcp_client.mjs"));
        let mut command = world.command(pinned::node(), [script, pinned::mcp_sdk()]);
        command.args([&shows_forms.to_string(), "tieline", "mcp"]).args(flags);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()).lines());
        let mut sdk = Self { process, input, output, tools: Value::Null };
        sdk.tools = sdk.next("tools").await;
        sdk
    }

    pub async fn send(&mut self, order: Value) {
        self.input.write_all(format!("{order}\n").as_bytes()).await.unwrap();
    }

    /// The next thing of this kind that the client prints, past any progress.
    pub async fn next(&mut self, kind: &str) -> Value {
        loop {
            let line = within_deadline(kind, self.output.next_line()).await.unwrap().expect("the client is running");
            let mut printed: Value = serde_json::from_str(&line).unwrap();
            if printed.get(kind).is_some() {
                return printed[kind].take();
            }
            assert!(printed.get("progress").is_some(), "expected {kind}: {printed}");
        }
    }

    pub async fn begin(&mut self, name: &str, arguments: Value) {
        self.send(json!({"call": {"name": name, "arguments": arguments}})).await;
    }

    async fn result(&mut self) -> Value {
        let mut result = self.next("result").await;
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(
            result["isError"] == false && serde_json::from_str::<Value>(text).unwrap() == result["structuredContent"],
            "{result}"
        );
        result["structuredContent"].take()
    }

    async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.begin(name, arguments).await;
        self.result().await
    }

    pub async fn text(&mut self, name: &str, arguments: Value, is_error: bool) -> String {
        self.begin(name, arguments).await;
        let result = self.next("result").await;
        assert_eq!(result["isError"], is_error, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

#[tokio::test]
async fn the_official_client_drives_every_tool() {
    let world = World::new().await;
    sh(&world, "git init -q").await;
    let mut sdk = Sdk::start(&world, false, &[]).await;
    let tools = sdk.tools.as_array().unwrap();
    assert_eq!(
        Vec::from_iter(tools.iter().map(|tool| &tool["name"])),
        ["run", "reply", "wait", "status", "cancel", "list", "review", "read", "search", "peers", "send", "receipt"]
    );
    assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"].is_boolean()));

    let long = format!("<start>{}<end>", "word ".repeat(20_000));
    world.openai.script([
        bash("echo x >made"),
        say("Made."),
        say(&long),
        http_error(401, "the key has expired"),
        hold(&Gate::new()),
    ]);
    let limits = json!({"level": "L3", "stallTimeoutMinutes": 2.5, "maxRecoveryAttempts": 1});
    let mut arguments = json!({"prompt": "make it", "cwd": world.project, "model": "gpt-other", "sandboxMode": "danger-full-access", "approvalPolicy": "on-failure"});
    arguments.as_object_mut().unwrap().extend(limits.as_object().unwrap().clone());
    let job = sdk.call("run", arguments).await;
    let (id, sandbox) = (&job["threadId"], &job["policy"]["sandboxPolicy"]["type"]);
    assert_eq!(
        json!([job["content"], job["level"], job["filesModified"], sandbox]),
        json!(["Made.", "L3", ["create: made"], "workspaceWrite"])
    );
    assert_eq!(
        (world.openai.last_request().model(), &sdk.call("status", json!({"threadId": id})).await),
        ("gpt-other", &job)
    );

    let large = sdk.call("reply", json!({"threadId": id, "prompt": "tell all", "level": "L1"})).await;
    assert!(large["content"].as_str().unwrap().starts_with("<start>") && large.to_string().len() < 12_000);
    assert_eq!(world.read(large["contentFile"].as_str().unwrap()), long);
    assert!(sdk.text("read", json!({"threadId": id}), false).await.contains("echo x >made"));
    assert!(sdk.text("read", json!({"threadId": id, "turn": 2}), false).await.contains("read turn 2 with offset"));
    assert!(sdk.text("reply", json!({"threadId": id, "prompt": "more"}), true).await.contains("the key has expired"));
    assert!(sdk.text("run", json!({"prompt": "go", "sandbox": "read-only"}), true).await.contains("sandboxMode"));

    let slow = sdk.call("run", json!({"prompt": "<slow>", "background": true})).await["threadId"].take();
    world.openai.request_with("<slow>").await;
    assert_eq!(sdk.call("list", json!({"unfinished": true})).await["jobs"][0]["threadId"], slow);
    let waited = sdk.call("wait", json!({"threadId": slow, "timeoutSeconds": 0.01})).await;
    assert_eq!(waited["status"], "running");
    assert_eq!(sdk.call("cancel", json!({"threadId": slow})).await["status"], "interrupted");

    let finding = json!({"file": "made", "line": 1, "severity": "high", "title": "An x", "body": "Why."});
    world.openai.script([structured("codex", json!({"summary": "One.", "findings": [finding]}))]);
    assert_eq!(sdk.call("review", json!({})).await["findings"][0]["title"], "An x");
}

#[tokio::test]
async fn a_call_sends_progress_rides_out_a_crash_and_is_cancelled_only_when_the_client_says_so() {
    let world = World::new().await;
    let gates = [(); 3].map(|()| Gate::new());
    world.openai.script([hold(&gates[0]), say("Resumed."), hold(&gates[1]), hold(&gates[2]).and(say("Outlasted."))]);
    let latest = async || world.run(["jobs", "--json"]).await.json()[0]["threadId"].as_str().unwrap().to_owned();
    let mut sdk = Sdk::start(&world, false, &[]).await;
    sdk.begin("run", json!({"prompt": "go"})).await;
    assert!(sdk.next("progress").await["message"].is_string());
    gates[0].reached().await;
    world.kill_hub().await;
    assert_eq!(sdk.result().await["content"], "Resumed.");

    sdk.begin("run", json!({"prompt": "go"})).await;
    gates[1].reached().await;
    sdk.send(json!({"abort": true})).await;
    sdk.next("error").await;
    assert_eq!(outcome(&world, "wait", &latest().await).await.1["status"], "interrupted");

    sdk.begin("run", json!({"prompt": "go"})).await;
    gates[2].reached().await;
    drop(sdk.input);
    within_deadline("the client to exit", sdk.process.wait()).await.unwrap();
    gates[2].release();
    assert_eq!(tieline(&world, "wait", &latest().await).await.success(), "Outlasted.\n");
}

#[tokio::test]
async fn a_call_returns_before_its_clients_timeout_with_the_call_that_waits_on() {
    let world = World::new().await;
    let gate = Gate::new();
    world.openai.script([hold(&gate).and(say("Late."))]);
    let mut sdk = Sdk::start(&world, false, &["--wait", "100ms"]).await;
    let job = sdk.call("run", json!({"prompt": "go", "cwd": world.home, "sandboxMode": "workspace-write"})).await;
    let wait = json!({"threadId": job["threadId"]});
    assert!(
        job["content"] == "" && job["next"].as_str().unwrap().contains(&format!("Call `wait` with {wait}")),
        "{job}"
    );
    assert_eq!(job["policy"]["sandboxPolicy"]["type"], "readOnly", "the home holds the ceiling itself");
    gate.release();
    outcome(&world, "wait", job["threadId"].as_str().unwrap()).await;
    assert_eq!(sdk.call("wait", wait).await["content"], "Late.");
}

#[tokio::test]
async fn an_approval_goes_to_the_user_in_a_form_and_never_to_the_model() {
    let world = World::new().await;
    world.openai.script([bash("touch allowed"), bash("touch declined"), bash("touch unanswered")]);
    let mut sdk = Sdk::start(&world, true, &[]).await;
    sdk.begin("run", json!({"prompt": "go", "sandboxMode": "workspace-write", "approvalPolicy": "untrusted"})).await;
    let answers = [
        json!({"action": "accept", "content": {"allow": true}}),
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
    ];
    for (file, answer) in ["allowed", "declined", "unanswered"].into_iter().zip(answers) {
        assert!(sdk.next("form").await["message"].to_string().contains(file));
        sdk.send(json!({"form": answer})).await;
    }
    let job = sdk.result().await;
    assert!(
        job["status"] == "waiting"
            && job["needsUserInput"] == true
            && job["next"].to_string().contains("Only the user"),
        "{job}"
    );
    assert_eq!(sh(&world, "ls").await, "allowed\n");
}
