//! Searching, importing and syncing, on made-up Claude Code sessions. A command is timed from its start to its exit,
//! with the hub running.

use std::{fmt::Write, fs, path::PathBuf};

use testkit::{Ran, Value, World, json};
use tokio::process::Command;

use super::{
    memory::peak_megabytes,
    sampling::{interleaved, timed},
    table::{Pair, Row, Target},
};

const VOCABULARY: f64 = 50_000.0;
const SYLLABLES: [&str; 16] =
    ["re", "con", "ta", "in", "fig", "er", "lo", "ad", "par", "se", "mo", "de", "al", "ing", "ex", "ut"];

/// A transcript, and the text of its messages. The text is seeded, and its words are as unevenly common as real ones.
pub struct Session {
    id: String,
    cwd: PathBuf,
    lines: String,
    text: String,
    records: usize,
    random: u64,
}

/// The word that is `rank`th most common.
pub fn word(rank: usize) -> String {
    format!("{rank:x}").chars().filter_map(|digit| Some(SYLLABLES[digit.to_digit(16)? as usize])).collect()
}

impl Session {
    pub fn new(world: &World, number: usize) -> Self {
        let id = format!("00000000-0000-4000-8000-{number:012}");
        Self {
            id,
            cwd: world.project.clone(),
            lines: String::new(),
            text: String::new(),
            records: 0,
            random: number as u64,
        }
    }

    pub fn words(&mut self, count: usize) -> String {
        let mut next = || {
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            word(VOCABULARY.powf((self.random >> 11) as f64 / (1_u64 << 53) as f64) as usize)
        };
        Vec::from_iter((1..=count).map(|at| next() + if at % 12 == 0 { ".\n" } else { " " })).concat()
    }

    fn record(&mut self, role: &str, content: Value, details: Value) {
        let uuid = |number: usize| format!("00000001-0000-4000-8000-{number:012}");
        let message = json!({"id": format!("msg_{}", self.records), "role": role, "model": "claude-sonnet-4-5", "content": content});
        let record = json!({
            "parentUuid": self.records.checked_sub(1).map(uuid), "uuid": uuid(self.records), "type": role, "message": message,
            "isSidechain": false, "cwd": self.cwd, "sessionId": self.id, "timestamp": "2026-05-01T10:00:00.000Z", "toolUseResult": details,
        });
        writeln!(self.lines, "{record}").unwrap();
        self.records += 1;
    }

    pub fn say(&mut self, role: &str, words: usize) {
        let text = self.words(words);
        writeln!(self.text, "{}", text.replace('\n', " ")).unwrap();
        self.record(role, json!([{"type": "text", "text": text}]), Value::Null);
    }

    fn run_command(&mut self) {
        let (id, command, output) = (format!("toolu_{}", self.records), self.words(6), self.words(200));
        self.record(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]),
            Value::Null,
        );
        self.record(
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "content": output}]),
            json!({"stdout": output, "stderr": ""}),
        );
    }

    pub fn save(&self, world: &World, folder: usize) -> PathBuf {
        world.write(world.claude_home.join(format!("projects/{folder}/{}.jsonl", self.id)), &self.lines)
    }
}

async fn run(mut command: Command) -> (f64, String) {
    let (time, ran) = timed(Ran::of(&mut command)).await;
    (time, ran.success())
}

/// Filling a store can take longer than the rig waits for a command.
pub async fn prepare(world: &World, args: &[&str]) {
    assert!(world.tieline(args).output().await.unwrap().status.success());
}

/// 1,000 threads of 100 messages, and one text file for each. The word is in about 0.75% of the messages.
pub async fn measure_search() -> Vec<Row> {
    let (world, term) = (World::builder().unchecked().build().await, word(0x9d2));
    for number in 0..1000 {
        let mut session = Session::new(&world, number);
        [("user", 24), ("assistant", 96)]
            .into_iter()
            .cycle()
            .take(100)
            .for_each(|(role, words)| session.say(role, words));
        session.save(&world, 0);
        world.write(format!("text/{number}"), &session.text);
    }
    prepare(&world, &["threads", "sync"]).await;
    prepare(&world, &["threads", "search", &term]).await;
    let client = world.client().await;

    let rg = async || {
        let (time, lines) = run(world.command("rg", ["--ignore-case", "--fixed-strings", &term, "text"])).await;
        assert!((100..1000).contains(&lines.lines().count()), "{} messages match", lines.lines().count());
        [time]
    };
    let request = async || {
        let (time, found) = timed(client.call("tieline/history/search", json!({"text": term, "limit": 20}))).await;
        assert_eq!(found["data"].as_array().map(Vec::len), Some(20));
        [time]
    };
    let command = async || [run(world.tieline(["threads", "search", &term])).await.0];
    let ([request], [command]) = (interleaved(51, request, rg).await, interleaved(51, command, rg).await);
    vec![
        Row::new("Search 100,000 messages, on an open connection", "rg", request, "ms", Target::AtMost(0.5)),
        Row::new("Search 100,000 messages, as a command", "rg", command, "ms", Target::AtMost(0.5)),
    ]
}

/// Turns of a prompt, five commands and an answer, each time into an empty store. The memory is the hub's peak.
pub async fn measure_import() -> Vec<Row> {
    let world = World::new().await;
    let mut session = Session::new(&world, 0);
    while session.lines.len() < 100_000_000 {
        session.say("user", 24);
        (0..5).for_each(|_| session.run_command());
        session.say("assistant", 96);
    }
    let file = session.save(&world, 0).display().to_string();
    let import = async || {
        prepare(&world, &["threads", "list"]).await;
        let (time, _) = run(world.tieline(["threads", "import", &file])).await;
        let peak = peak_megabytes(world.hub_pid().await);
        world.stop_hub().await;
        fs::remove_dir_all(&world.tieline_home).unwrap();
        [time, peak]
    };
    let [time, memory] =
        interleaved(5, import, async || [run(world.command("jq", ["empty", &file])).await.0, 0.0]).await;
    vec![
        Row::new("Import a 100 MB transcript", "jq empty", time, "ms", Target::AtMost(2.0)),
        Row::new("Its memory", "the limit", Pair { peer: 100.0, ..memory }, "MB", Target::AtMost(1.0)),
    ]
}

/// The sessions are in 50 folders.
pub async fn measure_sync() -> Vec<Row> {
    let world = World::new().await;
    for number in 0..5000 {
        let mut session = Session::new(&world, number);
        session.say("user", 8);
        session.save(&world, number % 50);
    }
    prepare(&world, &["threads", "sync", "--all"]).await;
    prepare(&world, &["threads", "search", "indexed"]).await;
    let sync = async || {
        let (time, report) = run(world.tieline(["threads", "sync", "--all"])).await;
        assert!(report.contains("Nothing changed (5000"), "{report}");
        [time]
    };
    let projects = world.claude_home.join("projects").display().to_string();
    let [time] =
        interleaved(31, sync, async || [run(world.command("find", [&projects, "-type", "f", "-size", "+0"])).await.0])
            .await;
    vec![Row::new("Sync 5,000 unchanged sessions", "find", time, "ms", Target::AtMost(2.0))]
}
