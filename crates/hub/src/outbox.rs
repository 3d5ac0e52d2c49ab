//! What waits to be written to one client. Adding never blocks, so a slow client holds up nobody.

use std::sync::Mutex;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::registry::lock;

/// A client that is this far behind is cut off. It can catch up from the store.
const MAX_BACKLOG_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Outbox {
    backlog: Mutex<Backlog>,
    filled: Notify,
    emptied: Notify,
    pub overflowed: CancellationToken,
    pub closed: CancellationToken,
}

#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    /// If the last line is a delta: where it starts, and where its text ends.
    last_delta: Option<(usize, usize)>,
    /// One line can be larger than the limit, and says nothing of its reader.
    longest_line: usize,
    /// The reader has taken all that there was, and waits for more.
    is_awaited: bool,
    closed: bool,
}

/// A delta's line in three pieces, encoded once for all followers.
pub struct DeltaLine {
    opening: String,
    escaped_text: String,
    closing: String,
}

impl DeltaLine {
    pub fn new(thread: &tieline_protocol::ThreadId, delta: &tieline_protocol::Delta) -> Self {
        let quoted = tieline_protocol::to_json(&delta.text);
        Self {
            opening: delta.opening(thread),
            escaped_text: quoted.get()[1..quoted.get().len() - 1].to_owned(),
            closing: format!("\"}},\"emittedAtMs\":{}}}\n", tieline_protocol::now_ms()),
        }
    }
}

impl Outbox {
    fn add(&self, write: impl FnOnce(&mut Backlog)) {
        let mut backlog = lock(&self.backlog);
        if !backlog.is_awaited && backlog.bytes.len() - backlog.longest_line > MAX_BACKLOG_BYTES {
            *backlog = Backlog { closed: true, ..Backlog::default() };
            self.overflowed.cancel();
            self.closed.cancel();
        } else if !backlog.closed {
            write(&mut backlog);
        }
        self.filled.notify_one();
    }

    pub fn push(&self, line: &[u8]) {
        self.add(|backlog| {
            (backlog.last_delta, backlog.longest_line) = (None, backlog.longest_line.max(line.len()));
            backlog.bytes.extend_from_slice(line);
        });
    }

    /// Joins the delta to the one before it, if that is for the same item and has not left yet.
    pub fn push_delta(&self, line: &DeltaLine) {
        self.add(|Backlog { bytes, last_delta, .. }| {
            let start = match *last_delta {
                Some((start, text_end)) if bytes[start..].starts_with(line.opening.as_bytes()) => {
                    bytes.truncate(text_end);
                    start
                }
                _ => {
                    bytes.extend_from_slice(line.opening.as_bytes());
                    bytes.len() - line.opening.len()
                }
            };
            bytes.extend_from_slice(line.escaped_text.as_bytes());
            *last_delta = Some((start, bytes.len()));
            bytes.extend_from_slice(line.closing.as_bytes());
        });
    }

    /// Takes no more. What is there can still be taken.
    pub fn close(&self) {
        self.add(|backlog| backlog.closed = true);
        self.closed.cancel();
    }

    /// Waits while much is unwritten, for a source that can be held back.
    pub async fn has_room(&self) {
        let emptied = self.emptied.notified();
        if lock(&self.backlog).bytes.len() > MAX_BACKLOG_BYTES / 32 {
            self.closed.run_until_cancelled(emptied).await;
        }
    }

    /// Waits for whole lines. There are none once it is closed and empty.
    pub async fn take(&self) -> Option<Vec<u8>> {
        loop {
            {
                let mut backlog = lock(&self.backlog);
                backlog.is_awaited = backlog.bytes.is_empty();
                if !backlog.is_awaited {
                    (backlog.last_delta, backlog.longest_line) = (None, 0);
                    self.emptied.notify_waiters();
                    return Some(std::mem::take(&mut backlog.bytes));
                }
                if backlog.closed {
                    return None;
                }
            }
            self.filled.notified().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use tieline_protocol::{Delta, Message, Stream};

    use super::*;

    #[tokio::test]
    async fn deltas_that_wait_are_merged_item_by_item() {
        let outbox = Outbox::default();
        for (item, text) in [("a", "say \"x\""), ("a", "\\\n"), ("b", "other"), ("a", "later")] {
            let delta = Delta { turn: "turn".into(), item: item.into(), stream: Stream::Message, text: text.into() };
            outbox.push_delta(&DeltaLine::new(&"thread".into(), &delta));
        }

        let bytes = outbox.take().await.unwrap();
        let texts = bytes.split_inclusive(|&byte| byte == b'\n').map(|line| match Message::parse(line).unwrap() {
            Message::Notification { method, params } => Delta::parse(&method, params).unwrap().1.text,
            other => panic!("{other:?}"),
        });
        assert_eq!(texts.collect::<Vec<_>>(), ["say \"x\"\\\n", "other", "later"]);
    }

    #[tokio::test]
    async fn a_client_that_is_far_behind_is_cut_off() {
        let outbox = Outbox::default();
        (0..35).for_each(|_| outbox.push(&vec![b'\n'; 1 << 20]));
        assert!(outbox.overflowed.is_cancelled());
        assert_eq!(outbox.take().await, None);
    }
}
