//! A thread as a document. Comments, which a viewer hides, say where each message starts and ends and whose it is.
//!
//! A message's text is what stands between its comments. Where that could not be exact, as with a carriage return or
//! a line that looks like one of the comments, the opening comment holds the text and what is shown is a likeness.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tieline_protocol::{
    AgentId, Item, ItemBody, ItemId, ThreadId, Turn, TurnFacts, TurnId, TurnStatus, UserInput, head_and_tail,
    methods::ItemEntry, one_line, to_json,
};

use crate::{
    Detail, Entry, Head, Losses, Sink,
    codex::tool_call,
    entry::{new_thread, user_message},
    jsonl::check_version,
    lines::Lines,
    retell,
};

const VERSION: u32 = 1;
const OPENING: &str = "<!-- tieline ";
const CLOSING: &str = " -->";
/// A document is for reading. JSONL has all of a long output.
const MAX_STEP_BYTES: usize = 16 << 10;
const HEADING_CHARS: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Marker {
    Thread {
        version: u32,
        id: ThreadId,
        name: Option<String>,
        created_at: i64,
    },
    Turn {
        id: TurnId,
        status: TurnStatus,
        at: Option<i64>,
        agent: AgentId,
        model: String,
    },
    Begin {
        role: Role,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        spacing: Vec<usize>,
    },
    End,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Role {
    User,
    Assistant,
    Plan,
    Thinking,
    Summary,
    /// A tool call. It comes back as a note of what happened.
    Step,
}

pub(crate) fn is_marker(line: &[u8]) -> bool {
    Marker::parse(line).is_some()
}

impl Marker {
    fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line.trim_ascii().strip_prefix(OPENING.as_bytes())?.strip_suffix(CLOSING.as_bytes())?)
            .ok()
    }
}

impl std::fmt::Display for Marker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{OPENING}{}{CLOSING}", to_json(self).get().replace('>', "\\u003e"))
    }
}

pub struct MarkdownWriter<W> {
    out: W,
    turns: usize,
    /// Whether the text is under the user's heading or the assistant's.
    speaker: Option<bool>,
    model: String,
}

impl<W: io::Write> MarkdownWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, turns: 0, speaker: None, model: String::new() }
    }

    pub fn write(&mut self, entry: Entry) -> io::Result<()> {
        match entry {
            Entry::Thread(head) => {
                let thread = head.thread;
                let title = heading(thread.name.as_ref().unwrap_or(&thread.preview));
                let marker = Marker::Thread {
                    version: VERSION,
                    id: thread.id,
                    name: thread.name,
                    created_at: thread.created_at,
                };
                self.turns = 0;
                writeln!(self.out, "{marker}\n# {title}")
            }
            Entry::Turn(turn) => {
                let Turn { id, status, started_at: at, error, tieline: TurnFacts { agent, model, .. }, .. } = *turn;
                let time = at
                    .and_then(|at| jiff::Timestamp::from_second(at).ok())
                    .map(|time| time.strftime(" · %Y-%m-%d %H:%M UTC"));
                let ending = match (status, error) {
                    (TurnStatus::Completed, _) => String::new(),
                    (_, Some(error)) => format!(" · failed: {}", heading(&error.message)),
                    _ => " · interrupted".to_owned(),
                };
                (self.turns, self.speaker, self.model) = (self.turns + 1, None, heading(&model));
                let (marker, time) = (
                    Marker::Turn { id, status, at, agent, model },
                    time.map(|time| time.to_string()).unwrap_or_default(),
                );
                writeln!(self.out, "\n{marker}\n## Turn {}{time}{ending}", self.turns)
            }
            Entry::Item(entry) => role_and_text(&entry.item).map_or(Ok(()), |(role, text)| self.message(role, text)),
            Entry::Output(_) | Entry::Anchor(_) => Ok(()),
        }
    }

    fn message(&mut self, role: Role, text: String) -> io::Result<()> {
        let is_user = role == Role::User;
        if self.speaker.replace(is_user) != Some(is_user) {
            let assistant =
                if self.model.is_empty() { "Assistant".to_owned() } else { format!("Assistant ({})", self.model) };
            writeln!(self.out, "\n### {}", if is_user { "User" } else { &assistant })?;
        }
        let label = match role {
            Role::User | Role::Assistant | Role::Plan => None,
            Role::Thinking => Some("Thinking".to_owned()),
            Role::Summary => Some("Summary of the conversation so far".to_owned()),
            Role::Step => Some(heading(text.lines().next().unwrap_or_default().trim_matches(['[', ']']))),
        };
        let shown = likeness(&text);
        let (shown, text) = match role {
            Role::Step => (fenced(&shown), None),
            _ => {
                let shown = with_fences_closed(shown);
                let exact = (shown != text).then_some(text);
                (shown, exact)
            }
        };
        let spacing = if text.is_none() && shown.contains('\n') { spacing_of(&shown) } else { Vec::new() };
        let message = format!("{}\n\n{shown}\n\n{}", Marker::Begin { role, text, spacing }, Marker::End);
        match label {
            Some(label) => writeln!(self.out, "\n<details><summary>{label}</summary>\n{message}\n</details>"),
            None => writeln!(self.out, "{message}"),
        }
    }
}

fn role_and_text(item: &Item) -> Option<(Role, String)> {
    Some(match item.body() {
        ItemBody::UserMessage { content, .. } => (Role::User, UserInput::describe(&content)),
        ItemBody::AgentMessage { text, .. } => (Role::Assistant, text),
        ItemBody::Plan { text } => (Role::Plan, text),
        ItemBody::Reasoning { summary, content } => {
            (Role::Thinking, Some([summary, content].concat().join("\n\n")).filter(|text| !text.is_empty())?)
        }
        ItemBody::ContextCompaction => (Role::Summary, item.summary().unwrap_or_default()),
        _ => (Role::Step, head_and_tail(&retell(item, Detail::Whole)?.text, MAX_STEP_BYTES).into_owned()),
    })
}

/// How many lines each paragraph has. Each blank line after the first between two is a paragraph of none.
fn spacing_of(text: &str) -> Vec<usize> {
    Vec::from_iter(text.split('\n')).split(|line| line.is_empty()).map(<[_]>::len).collect()
}

/// `shown` with the blank lines that it was written with, unless lines of text have been added or removed.
fn respaced(shown: &str, spacing: &[usize]) -> String {
    let mut lines = shown.lines().filter(|line| !line.is_empty());
    if spacing.iter().try_fold(0_usize, |sum, count| sum.checked_add(*count)) != Some(lines.clone().count()) {
        return shown.trim_matches('\n').to_owned();
    }
    let paragraphs =
        spacing.iter().flat_map(|&count| Vec::from_iter([""].into_iter().chain(lines.by_ref().take(count))));
    Vec::from_iter(paragraphs.skip(1)).join("\n")
}

fn heading(text: &str) -> String {
    one_line(text, HEADING_CHARS).replace('&', "&amp;").replace('<', "&lt;")
}

/// `text` without what an editor would change, a terminal would obey, or the reader would take for a marker.
fn likeness(text: &str) -> String {
    let plain = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    let lines = plain.lines().map(|line| line.trim_end().replace(OPENING.trim_end(), "&lt;!-- tieline"));
    Vec::from_iter(lines).join("\n").trim_matches('\n').to_owned()
}

/// A block of code that is left open would swallow the rest of the document.
fn with_fences_closed(text: String) -> String {
    let mut open: Option<&str> = None;
    for line in text.lines().map(str::trim_start) {
        let Some(mark) = line.chars().next().filter(|mark| matches!(mark, '`' | '~')) else { continue };
        let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        match open {
            None if fence.len() >= 3 && !rest.contains('`') => open = Some(fence),
            Some(opening) if fence.starts_with(opening) && rest.is_empty() => open = None,
            _ => {}
        }
    }
    open.map_or_else(|| text.clone(), |fence| format!("{text}\n{fence}"))
}

/// A code block that the text cannot close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

struct Reader<'a> {
    sink: Sink<'a>,
    has_thread: bool,
    turn: Option<(TurnId, Option<i64>)>,
    open: Option<(Role, Option<String>, Vec<usize>)>,
    shown: String,
    items: usize,
}

pub(crate) fn read(path: &Path, sink: Sink<'_>) -> io::Result<Losses> {
    let mut reader = Reader { sink, has_thread: false, turn: None, open: None, shown: String::new(), items: 0 };
    let (mut lines, mut losses) = (Lines::open(path)?, Losses::default());
    while let Some((_, line)) = lines.next()? {
        match Marker::parse(line) {
            Some(marker) => reader.take(marker)?,
            None if line.trim_ascii_start().starts_with(OPENING.trim_end().as_bytes()) => {
                losses.skipped_lines += 1;
                reader.close()?;
            }
            None if reader.open.is_some() => reader.shown.extend([String::from_utf8_lossy(line).trim_end(), "\n"]),
            None => {}
        }
    }
    reader.close()?;
    Ok(losses)
}

impl Reader<'_> {
    fn take(&mut self, marker: Marker) -> io::Result<()> {
        self.close()?;
        match marker {
            Marker::Thread { version, id, name, created_at } => {
                check_version(version, VERSION)?;
                self.begin_thread(id, name, Some(created_at))
            }
            Marker::Turn { id, status, at, agent, model } => {
                let tieline = TurnFacts { agent, model, ..TurnFacts::default() };
                self.begin_turn(Turn { started_at: at, completed_at: at, tieline, ..Turn::ended(id, status, None) })
            }
            Marker::Begin { role, text, spacing } => {
                self.open = Some((role, text, spacing));
                Ok(())
            }
            Marker::End => Ok(()),
        }
    }

    fn begin_thread(&mut self, id: ThreadId, name: Option<String>, created_at: Option<i64>) -> io::Result<()> {
        (self.has_thread, self.turn) = (true, None);
        let thread =
            tieline_protocol::Thread { name, ..new_thread(id, None, created_at.map(|at| at.saturating_mul(1000)), "") };
        (self.sink)(Entry::Thread(Box::new(Head { thread, ..Head::default() })))
    }

    fn begin_turn(&mut self, turn: Turn) -> io::Result<()> {
        if !self.has_thread {
            self.begin_thread(turn.id.as_str().into(), None, turn.started_at)?;
        }
        self.turn = Some((turn.id.clone(), turn.started_at.map(|at| at.saturating_mul(1000))));
        (self.sink)(Entry::Turn(Box::new(turn)))
    }

    fn close(&mut self) -> io::Result<()> {
        let Some((role, exact, spacing)) = self.open.take() else { return Ok(()) };
        if self.turn.is_none() {
            self.begin_turn(Turn::ended(TurnId::generate(), TurnStatus::Completed, None))?;
        }
        let text = exact.unwrap_or_else(|| respaced(&self.shown, &spacing));
        (self.shown, self.items) = (String::new(), self.items + 1);
        let id = ItemId::from(format!("item-{}", self.items));
        let item = match role {
            Role::User => user_message(id, vec![UserInput::text(text)]),
            Role::Assistant => Item::new(id, &ItemBody::AgentMessage { text, phase: None }),
            Role::Plan => Item::new(id, &ItemBody::Plan { text }),
            Role::Thinking => Item::new(id, &ItemBody::Reasoning { summary: vec![text], content: Vec::new() }),
            Role::Summary => Item::compaction(id, Some(&text)),
            Role::Step => {
                let unfenced = text.trim_matches('`').trim_matches('\n').to_owned();
                Item::new(id, &tool_call("transcript", "step", json!({}), Some(unfenced)))
            }
        };
        let (turn_id, at_ms) = self.turn.clone().unwrap_or_default();
        (self.sink)(Entry::Item(ItemEntry { turn_id, item, started_at_ms: at_ms, completed_at_ms: at_ms }))
    }
}
