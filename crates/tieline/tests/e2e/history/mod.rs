//! `tieline threads sync|import|export|handoff|search|compact`.

mod compaction;
mod formats;
mod native;
mod pitfalls;
mod project;
mod search;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use testkit::{Ran, Value, World, json};

const SESSION: &str = "5e551011-0000-4000-8000-000000000001";

/// Runs `tieline threads … --json`.
async fn threads(world: &World, args: &[&str]) -> Value {
    world.run(["threads"].iter().chain(args).chain(&["--json"])).await.json()
}

async fn import(world: &World, file: &Path) -> Value {
    threads(world, &["import", file.to_str().unwrap()]).await[0].take()
}

/// Each turn's items.
async fn turns(world: &World, thread: &str) -> Vec<Vec<Value>> {
    let shown = threads(world, &["show", thread]).await;
    shown["turns"].as_array().unwrap().iter().map(|turn| turn["items"].as_array().unwrap().clone()).collect()
}

/// The text of each prompt and answer.
async fn messages(world: &World, thread: &str) -> Vec<String> {
    let text = |item: &Value| match item["type"].as_str()? {
        "userMessage" => item["content"][0]["text"].as_str().map(str::to_owned),
        "agentMessage" => item["text"].as_str().map(str::to_owned),
        _ => None,
    };
    turns(world, thread).await.concat().iter().filter_map(text).collect()
}

/// What [`messages`] gives for the turns of these names.
fn exchanges(names: &[&str]) -> Vec<String> {
    names.iter().flat_map(|name| [format!("ask-{name}"), format!("said-{name}")]).collect()
}

async fn listed(world: &World) -> Vec<Value> {
    threads(world, &["list", "--all"]).await.as_array().unwrap().clone()
}

/// One prompt in the stock `claude`.
async fn in_claude(world: &World, args: &[&str]) {
    Ran::of(world.claude(["-p", "--permission-mode", "acceptEdits"].iter().chain(args)).stdin(Stdio::null()))
        .await
        .success();
}

/// One prompt in the stock `codex`.
async fn in_codex(world: &World, args: &[&str]) {
    Ran::of(world.codex(["exec", "--skip-git-repo-check"].iter().chain(args)).stdin(Stdio::null())).await.success();
}

/// A transcript in Claude Code's form.
struct Session {
    id: String,
    cwd: PathBuf,
    lines: Vec<String>,
    /// The record that the next one follows.
    tip: Option<String>,
    time: &'static str,
}

impl Session {
    fn new(id: &str, cwd: &Path) -> Self {
        Self { id: id.to_owned(), cwd: cwd.to_owned(), lines: Vec::new(), tip: None, time: "2026-05-01T10:00:00.000Z" }
    }

    fn add(&mut self, kind: &str, fields: Value) -> &mut Self {
        let uuid = format!("00000000-0000-4000-8000-{:012}", self.lines.len());
        let mut record = json!({
            "type": kind, "uuid": uuid, "sessionId": self.id, "cwd": self.cwd, "timestamp": self.time, "isSidechain": false,
        });
        record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.lines.push(format!(r#"{{"parentUuid":{},{}"#, json!(self.tip), &record.to_string()[1..]));
        self.tip = Some(uuid);
        self
    }

    fn user(&mut self, content: Value) -> &mut Self {
        self.add("user", json!({"message": {"role": "user", "content": content}}))
    }

    fn assistant(&mut self, block: Value) -> &mut Self {
        let (id, usage) = (format!("msg_{}", self.lines.len()), json!({"input_tokens": 1, "output_tokens": 1}));
        let message = json!({"id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [block], "usage": usage});
        self.add("assistant", json!({"message": message}))
    }

    fn exchange(&mut self, prompt: &str, answer: &str) -> &mut Self {
        self.user(json!(prompt)).assistant(json!({"type": "text", "text": answer}))
    }

    fn talk(&mut self, names: &[&str]) -> &mut Self {
        names.iter().fold(self, |session, name| session.exchange(&format!("ask-{name}"), &format!("said-{name}")))
    }

    fn command(&mut self, command: &str, output: &str) -> &mut Self {
        let id = format!("toolu_{}", self.lines.len());
        self.assistant(json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}))
            .user(json!([{"type": "tool_result", "tool_use_id": id, "content": output}]))
    }

    fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }

    /// Writes it where Claude Code keeps its sessions.
    fn save(&self, world: &World) -> PathBuf {
        let folder = self.cwd.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        world.write(world.claude_home.join(format!("projects/{folder}/{}.jsonl", self.id)), self.text())
    }
}
