//! A file of any format that tieline reads, told apart by its content.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::IgnoredAny};
use tieline_protocol::{SessionId, ThreadId, methods::Vendor};

use crate::{
    Losses, Sink, claude, codex,
    entry::{refusal, thread_id_for},
    jsonl,
    lines::{Lines, parse_js_line},
    markdown,
};

/// A file is refused once it has had this many lines and none was of a format that we know.
const MAX_STRANGE_LINES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Native(Vendor),
    Markdown,
    /// One thread, or a bundle of them.
    Jsonl,
}

#[derive(Clone, Debug)]
pub struct Transcript {
    pub path: PathBuf,
    pub format: Format,
    /// The native session that it is, if its agent could resume it.
    pub session: Option<SessionId>,
    /// The folder that a native session worked in.
    pub cwd: Option<PathBuf>,
    /// The thread to read a native session as. Without one, the thread has the session's id.
    pub thread: Option<ThreadId>,
}

/// The fields whose presence tells the formats apart.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Signs {
    r#type: Option<String>,
    #[serde(alias = "leafUuid", alias = "messageId")]
    uuid: Option<IgnoredAny>,
    session_id: Option<IgnoredAny>,
    payload: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
    timestamp: Option<IgnoredAny>,
    #[serde(rename = "record_type")]
    record_type: Option<IgnoredAny>,
}

fn format_of(line: &[u8]) -> Option<Format> {
    if markdown::is_marker(line) {
        return Some(Format::Markdown);
    }
    if jsonl::is_line(line) {
        return Some(Format::Jsonl);
    }
    let signs: Signs = parse_js_line(line).filter(|_| line.trim_ascii_start().starts_with(b"{"))?;
    let is_codex = match signs.r#type.as_deref() {
        Some(_) if signs.uuid.is_some() || signs.session_id.is_some() => return Some(Format::Native(Vendor::Claude)),
        Some("session_meta" | "response_item" | "event_msg" | "turn_context") => signs.payload.is_some(),
        Some(_) => false,
        None => signs.record_type.is_some() || (signs.id.is_some() && signs.timestamp.is_some()),
    };
    is_codex.then_some(Format::Native(Vendor::Codex))
}

impl Transcript {
    /// Reads only the start of the file.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut format, mut count) = (None, 0);
        Lines::open(path)?.each(|_, line| {
            (format, count) = (format_of(line), count + 1);
            Ok(format.is_none() && count < MAX_STRANGE_LINES)
        })?;
        let Some(format) = format else {
            let what = if count == 0 { "it is empty" } else { "it is not a transcript" };
            let expected =
                "a Claude Code transcript, a Codex rollout, or Markdown or JSONL from `tieline threads export`";
            return Err(refusal(format!("{what}; give {expected}")));
        };
        let (session, cwd) = match format {
            Format::Native(Vendor::Claude) => claude::identify(path)?,
            Format::Native(Vendor::Codex) => codex::identify(path)?,
            Format::Markdown | Format::Jsonl => (None, None),
        };
        Ok(Self { path: path.to_owned(), format, session, cwd, thread: None })
    }

    pub fn vendor(&self) -> Option<Vendor> {
        if let Format::Native(vendor) = self.format { Some(vendor) } else { None }
    }

    /// `fallback` is anything in the file that tells it from others.
    pub(crate) fn thread_id(&self, fallback: &str) -> ThreadId {
        self.thread.clone().unwrap_or_else(|| thread_id_for(self.session.as_ref().map_or(fallback, SessionId::as_str)))
    }

    /// Gives `sink` the file's threads. A native session is one thread, and then its subagents.
    /// The earlier parts of a Codex rollout are looked for beside it and in `codex_home`.
    pub fn read(&self, codex_home: &Path, sink: Sink<'_>) -> io::Result<Losses> {
        match self.format {
            Format::Native(Vendor::Claude) => claude::read(self, sink),
            Format::Native(Vendor::Codex) => codex::read(self, codex_home, sink),
            Format::Markdown => markdown::read(&self.path, sink),
            Format::Jsonl => jsonl::read(&self.path, sink),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
    use serde_json::json;

    use super::*;
    use crate::Entry;

    /// The prompts of a file with these lines, and how many lines were skipped.
    fn prompts(lines: &[String]) -> io::Result<(Vec<String>, usize)> {
        let (file, mut prompts) = (tempfile::NamedTempFile::new()?, Vec::new());
        std::fs::write(&file, lines.join("\n"))?;
        let losses = Transcript::open(file.path())?.read(Path::new("/nowhere"), &mut |entry| {
            if let Entry::Item(entry) = entry {
                prompts.extend(entry.item.preview());
            }
            Ok(())
        })?;
        Ok((prompts, losses.skipped_lines))
    }

    fn claude_prompt(number: usize, parent: Option<usize>) -> String {
        let uuid = |number: usize| format!("{number:036}");
        let rest = json!({"uuid": uuid(number), "type": "user", "message": {"content": number.to_string()}});
        format!(r#"{{"parentUuid":{},{}"#, json!(parent.map(uuid)), &rest.to_string()[1..])
    }

    fn codex_prompt(number: usize) -> String {
        json!({"type": "event_msg", "payload": {"type": "user_message", "message": number.to_string()}}).to_string()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_tree_reads_as_the_path_to_its_last_record(parents: Vec<Index>) {
            let parent = |number: usize| number.checked_sub(1).map(|index| parents[index].index(number));
            let lines = Vec::from_iter((0..=parents.len()).map(|number| claude_prompt(number, parent(number))));
            let mut path = Vec::from_iter(std::iter::successors(Some(parents.len()), |&number| parent(number)).map(|number| number.to_string()));
            path.reverse();
            prop_assert_eq!(prompts(&lines)?, (path, 0));
        }

        #[test]
        fn a_line_that_is_cut_anywhere_takes_no_other_with_it(count in 2..30usize, line: Index, cut: Index, is_claude: bool) {
            let prompt = |number: usize| if is_claude { claude_prompt(number, number.checked_sub(1)) } else { codex_prompt(number) };
            let (mut lines, damaged) = (Vec::from_iter((0..count).map(prompt)), line.index(count));
            let length = 1 + cut.index(lines[damaged].len() - 1);
            lines[damaged].truncate(length);
            let rest = (0..count).filter(|&number| number != damaged).map(|number| number.to_string());
            prop_assert_eq!(prompts(&lines)?, (rest.collect(), 1));
        }
    }
}
