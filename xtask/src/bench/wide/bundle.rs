//! Made-up threads as a bundle: in many folders and projects, of both agents, named, archived, and each other's children.
//! The oldest 100 are the same in every bundle, but for the length of the long ones.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    ops::Range,
    path::PathBuf,
};

use testkit::{World, json};

use crate::bench::transcripts::Session;

pub const SHORT: usize = 8;
pub const SPARE: usize = 12;
/// It and the two before it each have a twentieth of all the items.
pub const LONG: usize = 32;
const ITEMS_PER_TURN: usize = 10;
const FIRST_SECOND: usize = 1_700_000_000;

pub struct Bundle<'a> {
    world: &'a World,
    threads: usize,
    /// Each text is a stretch of this.
    words: String,
}

pub fn id(number: usize) -> String {
    format!("01900000-0000-7000-8000-{:012x}", fastrand::Rng::with_seed(number as u64).u64(..1 << 48))
}

impl<'a> Bundle<'a> {
    pub fn new(world: &'a World, threads: usize) -> Self {
        Self { world, threads, words: Session::new(world, 1).words(500_000).replace('\n', " ") }
    }

    /// It has the three oldest threads, and no other.
    pub fn rare_folder(&self) -> PathBuf {
        self.world.outside.join("rare")
    }

    pub fn save(&self, name: &str, numbers: Range<usize>) -> String {
        let path = self.world.root.join(name);
        let mut out = BufWriter::new(File::create(&path).unwrap());
        writeln!(out, "{}", json!({"tieline": {"version": 1}})).unwrap();
        numbers.into_iter().try_for_each(|number| self.write_thread(&mut out, number)).and(out.flush()).unwrap();
        path.display().to_string()
    }

    fn write_thread(&self, out: &mut impl Write, number: usize) -> io::Result<()> {
        let mut random = fastrand::Rng::with_seed(number as u64);
        let mut text = |bytes: usize| &self.words[random.usize(..self.words.len() - bytes)..][..bytes];
        let cwd = match number {
            0..3 => self.rare_folder(),
            _ if number < 90 || number.is_multiple_of(7) => self.world.project.clone(),
            _ => self.world.outside.join(format!("folder-{}", number % (self.threads / 20))),
        };
        fs::create_dir_all(&cwd)?;
        let (agent, model) = if number % 3 == 1 { ("codex", "gpt-test") } else { ("claude", "sonnet") };
        let parent = (number % 10 == 9).then(|| id(number - 1));
        let source = parent.as_ref().map_or(
            json!("cli"),
            |parent| json!({"subAgent": {"thread_spawn": {"parent_thread_id": parent, "depth": 1}}}),
        );
        let name = if number == SHORT { Some("Needle") } else { number.is_multiple_of(2).then(|| text(40)) };
        let project =
            if number < 3 { Some("rare".to_owned()) } else { (number % 5 == 1).then(|| (number % 100).to_string()) };
        let (id, at) = (id(number), FIRST_SECOND + number * 600);
        let thread = json!({
            "id": id, "name": name, "cwd": cwd, "createdAt": at, "updatedAt": at, "model": model, "tieline": {"agent": agent},
            "source": source, "parentThreadId": parent, "projectId": project, "historyMode": "paginated",
        });
        writeln!(out, "{}", json!({"thread": {"thread": thread, "archived": number % 10 == 5}}))?;

        let turns = if (LONG - 2..=LONG).contains(&number) { self.threads / 2 } else { 1 + number % 16 };
        for turn in 1..=turns {
            let facts =
                format!(r#""status":"completed","startedAt":{at},"tieline":{{"agent":"{agent}","model":"{model}"}}"#);
            writeln!(out, r#"{{"turn":{{"threadId":"{id}","turn":{{"id":"turn-{turn}",{facts}}}}}}}"#)?;
            for index in 0..ITEMS_PER_TURN {
                let rare = if number < 20 && turn == 1 { "zeppelin " } else { "" };
                // Spelled out, for speed.
                let body = match index {
                    0 => format!(r#""type":"userMessage","content":[{{"type":"text","text":"{rare}{}"}}]"#, text(150)),
                    1 | 5 => format!(r#""type":"reasoning","summary":["{}"],"content":[]"#, text(100)),
                    2..5 | 6 => format!(
                        r#""type":"commandExecution","command":"{}","cwd":"/","source":"agent","status":"completed","commandActions":[],"aggregatedOutput":"{}","exitCode":0"#,
                        text(30),
                        text(120),
                    ),
                    7 => format!(
                        r#""type":"fileChange","status":"completed","changes":[{{"path":"/a","kind":{{"type":"add"}},"diff":"{}"}}]"#,
                        text(100),
                    ),
                    _ => format!(r#""type":"agentMessage","text":"{}""#, text(200)),
                };
                let times = format!(r#""startedAtMs":{at}000,"completedAtMs":{at}000"#);
                writeln!(
                    out,
                    r#"{{"item":{{"turnId":"turn-{turn}",{times},"item":{{"id":"item-{index}",{body}}}}}}}"#
                )?;
            }
        }
        Ok(())
    }
}
