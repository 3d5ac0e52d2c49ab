//! Codex's rollouts: one record a line, in order. A fork or a revert goes on in a new file that names the old one.

mod calls;
mod compose;
mod conversation;
mod heard;
mod items;
mod refusals;

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

pub(crate) use compose::compose;
use conversation::Conversation;
pub use heard::Heard;
pub(crate) use items::{shell_words, tool_call};
use memchr::memmem;
pub use refusals::codex_failed_calls;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tieline_protocol::{
    GitInfo, ItemId, SessionId, Source, Thread, ThreadId, TurnId,
    methods::{ItemEntry, Vendor},
};

use crate::{
    Entry, Head, Losses, Sink, Transcript,
    entry::{new_thread, session_id, time_ms},
    lines::Lines,
    vendor::{session_files, walk},
};

const AGENT: &str = "codex";
/// The folders of Codex's home that hold rollouts, how deep, and whether those are archived.
pub(crate) const FOLDERS: [(&str, usize, bool); 2] = [("sessions", 3, false), ("archived_sessions", 3, true)];
/// A rollout says where it ran within its first lines.
const HEAD_LINES: usize = 40;

/// The thread in a rollout's file name, and the part of it that the file is: the thread itself, unless it was reverted.
pub(crate) fn ids_of_file(name: &str) -> Option<(SessionId, SessionId)> {
    let stem = name.strip_prefix("rollout-")?.trim_end_matches(".zst").strip_suffix(".jsonl")?;
    let (start, part) = stem.split_once('_').unwrap_or((stem, stem));
    let last_id = |text: &str| session_id(text.get(text.len().checked_sub(36)?..)?);
    last_id(start).zip(last_id(part))
}

pub(crate) fn part_of(path: &Path) -> Option<SessionId> {
    ids_of_file(path.file_name()?.to_str()?).map(|(_, part)| part)
}

#[derive(Deserialize)]
struct Record<'a> {
    timestamp: Option<&'a str>,
    ordinal: Option<u64>,
    #[serde(default)]
    r#type: &'a str,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

impl<'a> Record<'a> {
    /// The first rollouts had no envelope: their first line is the metadata, and the rest are response items.
    fn parse(line: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let record: Self = serde_json::from_slice(line).ok()?;
        Some(match (record.payload, record.r#type) {
            (Some(payload), _) => (record, payload.get().as_bytes()),
            (None, "") => (Self { r#type: "session_meta", ..record }, line),
            (None, _) => (Self { r#type: "response_item", ..record }, line),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    id: String,
    timestamp: String,
    cwd: Option<PathBuf>,
    originator: Option<String>,
    source: Value,
    model_provider: Option<String>,
    forked_from_id: Option<ThreadId>,
    agent_nickname: Option<String>,
    agent_role: Option<String>,
    git: Option<Git>,
    history_mode: Option<String>,
    history_base: Option<Base>,
}

#[derive(Deserialize)]
struct Git {
    commit_hash: Option<String>,
    branch: Option<String>,
}

#[derive(Deserialize)]
struct Base {
    thread_id: SessionId,
    end_ordinal_exclusive: u64,
}

impl Meta {
    /// What a damaged first line would have said is pieced together from the next ones.
    fn read(path: &Path) -> io::Result<Self> {
        let (mut meta, mut count) = (Self::default(), 0);
        Lines::open(path)?.each(|_, line| {
            if let Some((record, payload)) = Record::parse(line) {
                let found: Self = serde_json::from_slice(payload).unwrap_or_default();
                let mentioned = || {
                    str::from_utf8(payload).ok()?.split_once("<cwd>")?.1.split_once("</cwd>").map(|(cwd, _)| cwd.into())
                };
                if record.r#type == "session_meta" && meta.id.is_empty() {
                    meta = found;
                } else {
                    meta.cwd = found.cwd.or_else(mentioned);
                    meta.history_mode = record.ordinal.map(|_| "paginated".to_owned());
                }
                if meta.timestamp.is_empty() {
                    meta.timestamp = record.timestamp.unwrap_or_default().to_owned();
                }
            }
            count += 1;
            Ok(meta.cwd.is_none() && count < HEAD_LINES)
        })?;
        Ok(meta)
    }

    fn thread(&self, transcript: &Transcript) -> Thread {
        let id = transcript.thread_id(&format!("{} {}", self.id, self.timestamp));
        let mut thread = new_thread(id, self.cwd.as_deref(), time_ms(&self.timestamp), AGENT);
        let source = match (self.source.as_str(), self.source.get("subagent")) {
            (Some("vscode" | "exec"), _) => self.source.clone(),
            (Some("mcp"), _) => json!("appServer"),
            (_, Some(how)) => json!({ "subAgent": how }),
            _ => json!("cli"),
        };
        let parent = self.source.pointer("/subagent/thread_spawn/parent_thread_id").and_then(Value::as_str);
        let git_info = self.git.as_ref().map(|git| GitInfo {
            sha: git.commit_hash.clone(),
            branch: git.branch.clone(),
            origin_url: None,
        });
        thread.source = Source::deserialize(source).unwrap_or_default();
        Thread {
            parent_thread_id: parent.map(ThreadId::from),
            forked_from_id: self.forked_from_id.clone(),
            originator: self.originator.clone(),
            model_provider: self.model_provider.clone().unwrap_or_default(),
            agent_nickname: self.agent_nickname.clone(),
            agent_role: self.agent_role.clone(),
            git_info,
            ..thread
        }
    }
}

pub(crate) fn identify(path: &Path) -> io::Result<(Option<SessionId>, Option<PathBuf>)> {
    let (meta, named) = (Meta::read(path)?, path.file_name().and_then(|name| ids_of_file(name.to_str()?)));
    Ok((session_id(&meta.id).or(named.map(|(session, _)| session)), meta.cwd))
}

/// The names that the user gave to threads. Codex keeps them apart from the rollouts.
pub fn codex_names(codex_home: &Path) -> HashMap<SessionId, String> {
    #[derive(Deserialize)]
    struct Named {
        id: SessionId,
        thread_name: String,
    }
    let index = std::fs::read(codex_home.join("session_index.jsonl")).unwrap_or_default();
    let entries = index.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    entries.map(|Named { id, thread_name }| (id, thread_name)).collect()
}

/// The summary of a compaction, which Codex records and does not report. One that OpenAI's servers made is encrypted.
pub fn codex_summary(codex_home: &Path, session: &SessionId, compaction: &ItemId) -> Option<String> {
    let (file, mut summary) = (session_files(Vendor::Codex, codex_home, |found| found == session).pop()?, None);
    let mut look = |entry| {
        if let Entry::Item(ItemEntry { item, .. }) = entry
            && item.id == *compaction
        {
            summary = item.summary();
        }
        Ok(())
    };
    Transcript::open(&file.path).and_then(|transcript| transcript.read(codex_home, &mut look)).ok()?;
    summary
}

/// A file, as far as the thread includes it.
struct Part {
    path: PathBuf,
    end: u64,
}

/// The files that hold the thread, oldest first, and what is wrong if one of them is missing.
fn parts(path: &Path, codex_home: &Path) -> io::Result<(Vec<Part>, Option<String>)> {
    let (mut parts, mut base) = (vec![Part { path: path.to_owned(), end: u64::MAX }], Meta::read(path)?.history_base);
    while let Some(Base { thread_id: wanted, end_ordinal_exclusive: end }) = base.take() {
        let mut found = None;
        let beside = (path.with_file_name(""), 0);
        for (folder, depth) in
            [beside].into_iter().chain(FOLDERS.map(|(name, depth, _)| (codex_home.join(name), depth)))
        {
            if found.is_none() {
                walk(&folder, depth, &mut |name, entry| {
                    found = found
                        .take()
                        .or_else(|| ids_of_file(name).filter(|(_, part)| *part == wanted).map(|_| entry.path()));
                });
            }
        }
        let Some(path) = found.filter(|path| parts.iter().all(|part| part.path != *path)) else {
            let warning = format!(
                "its earlier turns are in the rollout {wanted}, which is neither beside it nor in Codex's home"
            );
            return Ok((parts, Some(warning)));
        };
        base = Meta::read(&path)?.history_base;
        parts.insert(0, Part { path, end: end.min(parts[0].end) });
    }
    Ok((parts, None))
}

/// `visit` says whether it could read a record. Returns how many lines could not be read.
fn each_record(parts: &[Part], mut visit: impl FnMut(&Record<'_>, &[u8]) -> io::Result<bool>) -> io::Result<usize> {
    let mut skipped_lines = 0;
    for part in parts {
        Lines::open(&part.path)?.each(|_, line| {
            match Record::parse(line) {
                Some((record, _)) if record.ordinal >= Some(part.end) => return Ok(false),
                Some((record, payload)) => skipped_lines += usize::from(!visit(&record, payload)?),
                None => skipped_lines += 1,
            }
            Ok(true)
        })?;
    }
    Ok(skipped_lines)
}

pub(crate) fn read(transcript: &Transcript, codex_home: &Path, sink: Sink<'_>) -> io::Result<Losses> {
    let (meta, (parts, warning)) = (Meta::read(&transcript.path)?, parts(&transcript.path, codex_home)?);
    let (thread, is_paginated) = (meta.thread(transcript), meta.history_mode.as_deref() == Some("paginated"));
    let play = |sink: Sink<'_>| {
        let mut conversation = Conversation::new(sink, &thread, transcript.session.clone(), is_paginated);
        let skipped_lines = each_record(&parts, |record, payload| conversation.take(record, payload))?;
        io::Result::Ok((conversation.finish()?, skipped_lines))
    };
    // A rollback is recorded after the turns that it takes back, so finding those needs a reading of its own.
    let dead: HashSet<TurnId> =
        if !is_paginated && has_rollback(&transcript.path)? { play(&mut |_| Ok(()))?.0 } else { HashSet::new() };
    sink(Entry::Thread(Box::new(Head { thread: thread.clone(), ..Head::default() })))?;
    let mut is_dead = false;
    let (_, skipped_lines) = play(&mut |entry| {
        if let Entry::Turn(turn) = &entry {
            is_dead = dead.contains(&turn.id);
        }
        if is_dead { Ok(()) } else { sink(entry) }
    })?;
    Ok(Losses { skipped_lines, warning })
}

fn has_rollback(path: &Path) -> io::Result<bool> {
    let (finder, mut found) = (memmem::Finder::new(br#""thread_rolled_back""#), false);
    Lines::open(path)?.each(|_, line| {
        found = finder.find(line).is_some();
        Ok(!found)
    })?;
    Ok(found)
}
