//! Claude Code's transcripts: one record a line, each naming its parent, so that a file is a tree.

mod compose;
mod conversation;
mod tree;

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

pub(crate) use compose::compose;
use conversation::{Conversation, Spawn};
use serde::Deserialize;
use tieline_protocol::{GitInfo, SessionId, Source, Thread};
use tree::Tree;

use crate::{
    Entry, Head, Losses, Sink, Transcript,
    entry::{new_thread, session_id},
    lines::{Lines, parse_js_line},
};

const AGENT: &str = "claude";
const MAX_SUBAGENT_DEPTH: u32 = 16;

/// Claude Code may keep its last messages beside a summary instead of in it, and then says so in the summary.
pub fn omits_latest_messages(summary: &str) -> bool {
    summary.contains("The summary was written without seeing them")
}

pub(crate) fn session_of_file(name: &str) -> Option<SessionId> {
    session_id(name.strip_suffix(".jsonl")?)
}

/// The session and its folder. The name of the folder that the file is in cannot be turned back into a path.
pub(crate) fn identify(path: &Path) -> io::Result<(Option<SessionId>, Option<PathBuf>)> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Place {
        session_id: String,
        cwd: Option<PathBuf>,
        is_sidechain: bool,
    }
    let mut place = Place::default();
    Lines::open(path)?.each(|_, line| {
        place = parse_js_line(line).filter(|place: &Place| place.cwd.is_some()).unwrap_or_default();
        Ok(place.cwd.is_none())
    })?;
    let named = path.file_name().and_then(|name| session_of_file(name.to_str()?));
    Ok((named.or_else(|| session_id(&place.session_id).filter(|_| !place.is_sidechain)), place.cwd))
}

pub(crate) fn read(transcript: &Transcript, sink: Sink<'_>) -> io::Result<Losses> {
    let tree = Tree::read(&transcript.path)?;
    let Some(lines) = tree.conversation() else { return Ok(Losses { skipped_lines: tree.damaged, warning: None }) };
    let id = transcript.thread_id(&tree.first_id);
    let mut thread = new_thread(id, transcript.cwd.as_deref(), tree.created_ms, AGENT);
    (thread.source, thread.name) = (Source::named("cli"), tree.title());
    let branch = tree.branch.clone().filter(|branch| !["", "HEAD"].contains(&&**branch));
    thread.git_info = branch.map(|branch| GitInfo { branch: Some(branch), ..GitInfo::default() });

    let mut reading = Reading { transcript, tree: &tree, sink, skipped_lines: tree.damaged, agents: HashSet::new() };
    reading.thread(Head { thread, ..Head::default() }, &transcript.path, &lines, 0)?;
    Ok(Losses { skipped_lines: reading.skipped_lines, warning: None })
}

struct Reading<'a> {
    transcript: &'a Transcript,
    tree: &'a Tree,
    sink: Sink<'a>,
    skipped_lines: usize,
    agents: HashSet<String>,
}

/// A subagent's records are in a folder named for the session. They used to be beside it, and at first inside it.
fn subagent_file(transcript: &Path, spawn: &Spawn) -> Option<PathBuf> {
    let name = format!("agent-{}.jsonl", spawn.agent.as_ref().filter(|id| !id.contains('/'))?);
    let places = [transcript.with_extension("").join("subagents").join(&name), transcript.with_file_name(name)];
    places.into_iter().find(|place| place.is_file())
}

impl Reading<'_> {
    fn thread(&mut self, head: Head, path: &Path, offsets: &[u64], depth: u32) -> io::Result<()> {
        let (thread, own, tree) = (head.thread.clone(), &self.transcript.path, self.tree);
        (self.sink)(Entry::Thread(Box::new(head)))?;
        let session = self.transcript.session.clone().filter(|_| depth == 0);
        let has_records = |spawn: &Spawn| {
            depth < MAX_SUBAGENT_DEPTH
                && (subagent_file(own, spawn).is_some() || tree.side_root(&spawn.prompt, spawn.at_ms).is_some())
        };
        let mut conversation = Conversation::new(&mut *self.sink, &thread, session, &has_records);
        let mut file = Lines::open(path)?;
        for &offset in offsets {
            file.skip_to(offset)?;
            match file.next()?.and_then(|(_, text)| parse_js_line(text)) {
                Some(record) => conversation.take(record)?,
                None => self.skipped_lines += 1,
            }
        }
        conversation.finish()?.into_iter().try_for_each(|spawn| self.subagent(&thread, spawn, depth + 1))
    }

    fn subagent(&mut self, parent: &Thread, spawn: Spawn, depth: u32) -> io::Result<()> {
        let (own, file) = (&self.transcript.path, subagent_file(&self.transcript.path, &spawn));
        // One that was given more work is named by several calls, and has all of it in its first thread.
        if spawn.agent.clone().is_some_and(|agent| !self.agents.insert(agent)) {
            return Ok(());
        }
        let lines = match &file {
            Some(file) => {
                let tree = Tree::read(file)?;
                self.skipped_lines += tree.damaged;
                tree.conversation()
            }
            None => self.tree.side_chain(&spawn.prompt, spawn.at_ms),
        };
        let Some(lines) = lines else { return Ok(()) };
        let mut thread = new_thread(spawn.thread, Some(&parent.cwd), spawn.at_ms, AGENT);
        (thread.source, thread.parent_thread_id) = (Source::subagent(&parent.id, depth), Some(parent.id.clone()));
        (thread.name, thread.agent_role, thread.can_accept_direct_input) = (Some(spawn.name), spawn.role, Some(false));
        let head = Head { thread, spawned_in: Some(spawn.turn), ..Head::default() };
        self.thread(head, file.as_ref().unwrap_or(own), &lines, depth)
    }
}
