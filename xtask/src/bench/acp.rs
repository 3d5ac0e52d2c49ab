//! From a prompt to its first delta through `tieline acp`, beside the same through `tieline app-server`.

use std::process::Stdio;

use testkit::{CODEX_MODEL, Value, World, json, say, within_deadline};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::{
    first_delta::{ANSWER, PROMPT, RUNS, converse, served},
    sampling::{interleaved, timed},
    server::{Server, quiet},
    table::{Row, Target},
};

pub async fn measure() -> Vec<Row> {
    let server = Server::tieline().await;
    [&server.world.anthropic, &server.world.openai].into_iter().for_each(|api| api.always("", say(ANSWER)));
    let mut rows = Vec::new();
    for (vendor, model) in [("Claude", "sonnet"), ("Codex", CODEX_MODEL)] {
        let figures =
            interleaved(RUNS, async || in_editor(&server.world, model).await, async || served(&server, model).await);
        rows.extend(["first turn", "follow-up"].into_iter().zip(figures.await).map(|(turn, figures)| {
            Row::new(
                format!("First delta through ACP, {vendor}, {turn}"),
                "app-server",
                figures,
                "ms",
                Target::Within(1.0, 2.0),
            )
        }));
    }
    rows
}

async fn in_editor(world: &World, model: &str) -> [f64; 2] {
    // No sandbox, as on the other side.
    let args = ["-c", "sandbox_mode=danger-full-access", "acp", "--model", model];
    let mut process = world.tieline(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut editor = Editor { output: BufReader::new(process.stdout.take().unwrap()).lines(), process };
    editor.send("initialize", json!({"protocolVersion": 1})).await;
    editor.answer().await;
    editor.send("session/new", json!({"cwd": world.project, "mcpServers": []})).await;
    let session = editor.answer().await["sessionId"].take();
    editor.until(|message| message["params"]["update"]["sessionUpdate"] == "available_commands_update").await;
    let times = converse(async || {
        let (time, _) = timed(async {
            editor
                .send("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": PROMPT}]}))
                .await;
            editor.until(|message| message["params"]["update"]["content"]["text"] == ANSWER).await
        })
        .await;
        assert_eq!(editor.answer().await["stopReason"], "end_turn");
        time
    })
    .await;
    editor.process.wait().await.unwrap();
    world.stop_hub().await;
    quiet(world).await;
    times
}

struct Editor {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Editor {
    /// One request at a time.
    async fn send(&mut self, method: &str, params: Value) {
        let line = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
    }

    async fn answer(&mut self) -> Value {
        self.until(|message| message.get("result").is_some()).await["result"].take()
    }

    async fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = within_deadline("tieline acp", self.output.next_line()).await.unwrap().expect("it is running");
            let message: Value = serde_json::from_str(&line).unwrap();
            assert!(message.get("error").is_none(), "{message}");
            if is_wanted(&message) {
                return message;
            }
        }
    }
}
