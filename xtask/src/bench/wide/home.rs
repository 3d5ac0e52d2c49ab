//! A home that is filled from outside, as years of use would fill it.

use std::{cell::RefCell, fs};

use futures_util::future::join_all;
use testkit::{Thread, Value, json};

use super::bundle::{self, Bundle};
use crate::bench::{
    sampling::timed,
    server::{Server, start_thread},
    transcripts::{Session, prepare, word},
};

const JOBS_AT_ONCE: usize = 20;

pub struct Home {
    pub server: Server,
    /// It has had the messages, and is the caller of the tools.
    pub live: Thread,
    pub import_ms: f64,
    pub index_ms: f64,
    names: Vec<(&'static str, String)>,
    /// The thread that an answer last named.
    new: RefCell<String>,
}

impl Home {
    /// For each 100 threads there are 10,000 items, 10 native sessions, 10 messages and 10 jobs.
    pub async fn filled(threads: usize) -> Self {
        let server = Server::tieline_on_replay().await;
        let world = &server.world;
        // What it does to answer is not what is measured.
        fs::remove_file(world.bin.join("codex")).unwrap();
        world.configure(&format!(
            "jobs.max_concurrent = {JOBS_AT_ONCE}\njobs.leaders = true\nrelay.max_per_minute = 1000000\n"
        ));
        for number in 0..threads / 10 {
            let mut session = Session::new(world, number);
            ["user", "assistant"].into_iter().for_each(|role| session.say(role, 20));
            session.save(world, number % 50);
        }
        prepare(world, &["threads", "sync", "--all"]).await;
        let bundle = Bundle::new(world, threads);
        let (all, one) =
            (bundle.save("all.jsonl", 0..threads), bundle.save("one.jsonl", bundle::SPARE..bundle::SPARE + 1));
        let (import_ms, ()) = timed(prepare(world, &["threads", "import", "--keep-folders", &all])).await;
        let (index_ms, ()) = timed(prepare(world, &["threads", "search", "zeppelin"])).await;
        fs::remove_file(all).unwrap();

        let client = world.client().await;
        let mut job = String::new();
        for _ in 0..(threads / 10).div_ceil(JOBS_AT_ONCE) {
            let start = json!({"prompt": {"text": "Hello"}, "options": {"agent": "claude"}, "name": "probe"});
            let started = join_all((0..JOBS_AT_ONCE).map(|_| client.call("tieline/job/start", start.clone()))).await;
            let jobs = Vec::from_iter(started.iter().map(|started| text(&started["threadId"])));
            client.call("tieline/job/wait", json!({"jobs": jobs})).await;
            job.clone_from(&jobs[0]);
        }
        let (live, mut message) = (start_thread(&client, "sonnet").await, String::new());
        for _ in 0..threads / 10 {
            message = text(&client.call("tieline/message/send", json!({"to": live.id, "text": "Hello"})).await["id"]);
            live.next("turn/completed").await;
        }
        // The web UI opens on this thread, and gets a full page of it in any home.
        for _ in 0..30 {
            live.run_turn("Hello").await;
        }
        prepare(world, &["threads", "search", "zeppelin"]).await;

        let ending = |id: &str| id[id.len() - 8..].to_owned();
        let names = vec![
            ("$LONG", bundle::id(bundle::LONG)),
            ("$SHORT", bundle::id(bundle::SHORT)),
            ("$ENDING", ending(&bundle::id(bundle::SHORT))),
            ("$RARE", bundle.rare_folder().display().to_string()),
            ("$COMMON", word(0x21)),
            ("$FILE", one),
            ("$LIVE", live.id.clone()),
            ("$MESSAGE", message),
            ("$JOB_ENDING", ending(&job)),
            ("$JOB", job),
        ];
        Self { live, import_ms, index_ms, names, new: RefCell::default(), server }
    }

    /// How many milliseconds the steps of a row take. Each must succeed.
    pub async fn time(&self, steps: &str) -> f64 {
        let steps = self.names.iter().fold(steps.to_owned(), |steps, (name, value)| steps.replace(name, value));
        let run = async {
            for step in steps.split("; ") {
                let step = step.replace("$NEW", &self.new.borrow());
                self.step(&step).await;
            }
        };
        timed(run).await.0
    }

    async fn step(&self, step: &str) {
        let Some(start) = step.find(" {") else {
            self.server.world.run(step.split(' ')).await.success();
            return;
        };
        let (name, params) = (&step[..start], serde_json::from_str::<Value>(&step[start..]).unwrap());
        let answer = match name.strip_prefix("tool ") {
            Some(tool) => {
                let call =
                    json!({"caller": {"thread": self.live.id, "client": "bench"}, "name": tool, "arguments": params});
                self.live.client.call("tieline/tool/call", call).await
            }
            None => self.live.client.call(name, params).await,
        };
        assert_ne!(answer["isError"], true, "{step}: {answer}");
        if let Some(id) = answer["thread"]["id"].as_str().or(answer["structured"]["threadId"].as_str()) {
            self.new.replace(id.to_owned());
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().expect("text").to_owned()
}
