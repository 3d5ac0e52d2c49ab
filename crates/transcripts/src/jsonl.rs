//! tieline's own lossless format: a line that names the version, then one line for each [`Entry`].
//! A bundle is the same with several threads.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};
use tieline_protocol::{ThreadId, Turn, TurnId, TurnStatus, methods::ItemEntry};

use crate::{
    Entry, Head, Losses, Sink,
    entry::{new_thread, refusal},
    lines::Lines,
};

const VERSION: u32 = 1;

/// A turn names its thread and an item its turn, so that a damaged line takes no other with it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Line {
    Tieline { version: u32 },
    Thread(Box<Head>),
    Turn { thread_id: ThreadId, turn: Box<Turn> },
    Item(ItemEntry),
    Output(String),
}

pub(crate) fn is_line(line: &[u8]) -> bool {
    matches!(serde_json::from_slice(line), Ok(Line::Tieline { .. } | Line::Thread(_) | Line::Turn { .. }))
}

pub(crate) fn check_version(found: u32, known: u32) -> io::Result<()> {
    match found <= known {
        true => Ok(()),
        false => Err(refusal(format!(
            "a newer tieline wrote it (format {found}, this one reads up to {known}); upgrade tieline"
        ))),
    }
}

pub struct JsonlWriter<W> {
    out: W,
    thread: ThreadId,
}

impl<W: io::Write> JsonlWriter<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = Self { out, thread: ThreadId::default() };
        writer.line(&Line::Tieline { version: VERSION })?;
        Ok(writer)
    }

    pub fn write(&mut self, entry: Entry) -> io::Result<()> {
        let line = match entry {
            Entry::Thread(head) => {
                self.thread = head.thread.id.clone();
                Line::Thread(head)
            }
            Entry::Turn(turn) => Line::Turn { thread_id: self.thread.clone(), turn },
            Entry::Item(entry) => Line::Item(entry),
            Entry::Output(text) => Line::Output(text),
            Entry::Anchor(_) => return Ok(()),
        };
        self.line(&line)
    }

    fn line(&mut self, line: &Line) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, line)?;
        self.out.write_all(b"\n")
    }
}

pub(crate) fn read(path: &Path, sink: Sink<'_>) -> io::Result<Losses> {
    let (mut losses, mut thread, mut turn) = (Losses::default(), None::<ThreadId>, None::<TurnId>);
    let mut follows_item = false;
    Lines::open(path)?.each(|_, line| {
        let line = serde_json::from_slice(line).ok();
        let followed_item = std::mem::take(&mut follows_item);
        match line {
            Some(Line::Tieline { version }) => check_version(version, VERSION)?,
            // Both sides of a merge conflict have the thread's line.
            Some(Line::Thread(head)) if thread.as_ref() == Some(&head.thread.id) => {}
            Some(Line::Thread(head)) => {
                (thread, turn) = (Some(head.thread.id.clone()), None);
                sink(Entry::Thread(head))?;
            }
            Some(Line::Turn { thread_id, turn: next }) => {
                if thread.replace(thread_id.clone()).as_ref() != Some(&thread_id) {
                    let thread = new_thread(
                        thread_id,
                        None,
                        next.started_at.map(|at| at.saturating_mul(1000)),
                        next.tieline.agent.as_str(),
                    );
                    sink(Entry::Thread(Box::new(Head { thread, ..Head::default() })))?;
                }
                turn = Some(next.id.clone());
                sink(Entry::Turn(next))?;
            }
            Some(Line::Item(entry)) if thread.is_some() => {
                if turn.replace(entry.turn_id.clone()).as_ref() != Some(&entry.turn_id) {
                    sink(Entry::Turn(Box::new(Turn::ended(entry.turn_id.clone(), TurnStatus::Completed, None))))?;
                }
                follows_item = true;
                sink(Entry::Item(entry))?;
            }
            Some(Line::Output(text)) if followed_item => {
                follows_item = true;
                sink(Entry::Output(text))?;
            }
            _ => losses.skipped_lines += 1,
        }
        Ok(true)
    })?;
    Ok(losses)
}
