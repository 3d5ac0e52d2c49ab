//! Which of a transcript's records are the conversation as it now stands.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    path::Path,
};

use memchr::memmem;
use serde::Deserialize;

use super::conversation;
use crate::{
    entry::time_ms,
    lines::{Lines, parse_js_line},
};

#[derive(Default)]
pub(super) struct Tree {
    nodes: Vec<Node>,
    /// The subagents whose records are in this file: the hash of the prompt, the time, and the first node.
    side_roots: Vec<(u64, Option<i64>, usize)>,
    /// By how much each is to be preferred.
    titles: [Option<String>; 3],
    pub first_id: String,
    pub created_ms: Option<i64>,
    pub branch: Option<String>,
    pub damaged: usize,
}

struct Node {
    offset: u64,
    /// Always an earlier node.
    parent: Option<usize>,
    root: usize,
    kind: Kind,
    is_side: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Prompt,
    /// One block of the model's message with this hash.
    Answer(u64),
    /// The result of a call in the message with this hash.
    Result(u64),
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    r#type: String,
    uuid: Option<String>,
    parent_uuid: Option<String>,
    /// A compaction starts a new chain, and names the end of the old one here.
    logical_parent_uuid: Option<String>,
    is_sidechain: Option<bool>,
    message: Option<Message>,
    timestamp: Option<String>,
    git_branch: Option<String>,
    custom_title: Option<String>,
    ai_title: Option<String>,
    summary: Option<serde_json::Value>,
    leaf_uuid: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
}

fn hash(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}

/// The parent of a record that was cut short, which is the first thing on its line.
fn parent_of_damaged(line: &[u8]) -> Option<u64> {
    let id = line.strip_prefix(br#"{"parentUuid":""#)?.get(..36)?;
    str::from_utf8(id).ok().map(hash)
}

impl Tree {
    pub fn read(path: &Path) -> io::Result<Self> {
        let (mut tree, mut known, mut summaries) = (Self::default(), HashMap::new(), Vec::new());
        // Where a chain goes on when its next link is missing: among the main records, and among subagents'.
        let mut bridges = [None, None];
        Lines::open(path)?.each(|offset, line| {
            let Some(mut record) = parse_js_line::<Record>(line) else {
                tree.damaged += 1;
                bridges[0] = parent_of_damaged(line).and_then(|id| known.get(&id).copied()).or(bridges[0]);
                return Ok(true);
            };
            let [custom, generated, _] = &mut tree.titles;
            (*custom, *generated) =
                (record.custom_title.take().or(custom.take()), record.ai_title.take().or(generated.take()));
            summaries.extend(record.leaf_uuid.as_deref().map(hash).zip(record.summary.take()));
            // Older versions wrote the earlier records again when they resumed.
            if let Some(id) = record.uuid.as_deref().map(hash).filter(|id| !known.contains_key(id)) {
                let bridge = &mut bridges[usize::from(record.is_sidechain == Some(true))];
                let parent = record.parent_uuid.as_deref().or(record.logical_parent_uuid.as_deref());
                let parent = parent.and_then(|parent| known.get(&hash(parent)).copied().or(*bridge));
                *bridge = Some(tree.nodes.len());
                known.insert(id, tree.nodes.len());
                tree.add(record, parent, offset, line);
            }
            Ok(true)
        })?;
        // A file may also hold the summaries of other sessions.
        let own = summaries.iter().rfind(|(leaf, _)| known.contains_key(leaf));
        tree.titles[2] = own.and_then(|(_, summary)| summary.as_str()).map(str::to_owned);
        Ok(tree)
    }

    fn add(&mut self, record: Record, parent: Option<usize>, offset: u64, line: &[u8]) {
        let (index, is_side) = (self.nodes.len(), record.is_sidechain == Some(true));
        let kind = match (&*record.r#type, parent.map(|parent| self.nodes[parent].kind)) {
            ("assistant", _) => {
                Kind::Answer(record.message.and_then(|message| message.id).map_or(offset, |id| hash(&id)))
            }
            // Inside a text, the quotes would be escaped.
            ("user", Some(Kind::Answer(id) | Kind::Result(id)))
                if memmem::find(line, br#""tool_result""#).is_some() =>
            {
                Kind::Result(id)
            }
            ("user", _) => Kind::Prompt,
            _ => Kind::Other,
        };
        let at_ms = || record.timestamp.as_deref().and_then(time_ms);
        if is_side && parent.is_none() && kind == Kind::Prompt {
            let prompt = parse_js_line::<conversation::Record>(line).map(|record| record.text()).unwrap_or_default();
            self.side_roots.push((hash(&prompt), at_ms(), index));
        }
        if index == 0 {
            (self.created_ms, self.first_id) = (at_ms(), record.uuid.unwrap_or_default());
        }
        self.branch = record.git_branch.or(self.branch.take());
        let root = parent.map_or(index, |parent| self.nodes[parent].root);
        self.nodes.push(Node { offset, parent, root, kind, is_side });
    }

    pub fn title(&self) -> Option<String> {
        self.titles.iter().flatten().find(|title| !title.trim().is_empty()).cloned()
    }

    /// The offsets of the records that lead to the last message. In a subagent's own file, those are all on the side.
    pub fn conversation(&self) -> Option<Vec<u64>> {
        self.lines_to_last(|node| !node.is_side).or_else(|| self.lines_to_last(|_| true))
    }

    /// The first record of the subagent that was given `prompt` by a call at that time.
    pub fn side_root(&self, prompt: &str, called_ms: Option<i64>) -> Option<usize> {
        let prompt = hash(prompt);
        self.side_roots.iter().find(|(given, at_ms, _)| *given == prompt && *at_ms >= called_ms).map(|(.., root)| *root)
    }

    pub fn side_chain(&self, prompt: &str, called_ms: Option<i64>) -> Option<Vec<u64>> {
        let root = self.side_root(prompt, called_ms)?;
        self.lines_to_last(|node| node.root == root)
    }

    fn lines_to_last(&self, wanted: impl Fn(&Node) -> bool) -> Option<Vec<u64>> {
        let last = self.nodes.iter().rposition(|node| node.kind != Kind::Other && wanted(node))?;
        let mut live = vec![false; self.nodes.len()];
        std::iter::successors(Some(last), |&index| self.nodes[index].parent).for_each(|index| live[index] = true);
        let (mut lines, mut end) = (Vec::new(), last);
        for (index, node) in self.nodes.iter().enumerate() {
            if index > last && node.parent == Some(end) {
                (live[index], end) = (true, index);
            }
            // Calls that ran side by side, and their results, hang beside the chain.
            live[index] |= node.parent.is_some_and(|parent| match (self.nodes[parent].kind, node.kind) {
                (Kind::Answer(above) | Kind::Result(above), Kind::Answer(own) | Kind::Result(own)) => {
                    live[parent] && above == own
                }
                _ => false,
            });
            lines.extend(live[index].then_some(node.offset));
        }
        Some(lines)
    }
}
