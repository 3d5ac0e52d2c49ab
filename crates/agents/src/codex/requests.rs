//! Our requests to one Codex, until each is answered.
//!
//! While 128 wait in its queue, Codex refuses the next, or drops it with no answer. It takes them out in order, so an
//! answer shows that all earlier requests have left the queue, however long they take.

use std::collections::{HashMap, VecDeque};

use serde_json::json;
use tieline_protocol::{Json, RequestId, encode_request, to_json};

use super::messages::Recipient;
use crate::LineWriter;

const MAX_QUEUED: i64 = 64;

pub struct Requests {
    writer: LineWriter,
    unsent: VecDeque<(String, Json, Recipient)>,
    open: HashMap<i64, Recipient>,
    last_sent: i64,
    last_taken: i64,
    last_probe: i64,
}

impl Requests {
    pub fn new(writer: LineWriter) -> Self {
        Self { writer, unsent: VecDeque::new(), open: HashMap::new(), last_sent: 0, last_taken: 0, last_probe: 0 }
    }

    pub fn send(&mut self, method: String, params: Json, recipient: Recipient) {
        self.unsent.push_back((method, params, recipient));
        self.send_what_fits();
    }

    /// Whom an answer is for.
    pub fn answered(&mut self, id: i64) -> Option<Recipient> {
        let recipient = self.open.remove(&id)?;
        self.last_taken = self.last_taken.max(id);
        self.send_what_fits();
        Some(recipient)
    }

    fn send_what_fits(&mut self) {
        while self.last_sent - self.last_taken < MAX_QUEUED
            && let Some((method, params, recipient)) = self.unsent.pop_front()
        {
            self.write(&method, &params, recipient);
        }
        // All that were sent may be slow ones, and this is answered at once.
        if !self.unsent.is_empty() && self.last_probe <= self.last_taken {
            self.write("thread/loaded/list", &to_json(&json!({ "limit": 1 })), Recipient::Nobody);
            self.last_probe = self.last_sent;
        }
    }

    fn write(&mut self, method: &str, params: &Json, recipient: Recipient) {
        self.last_sent += 1;
        self.open.insert(self.last_sent, recipient);
        self.writer.send(encode_request(&RequestId::Number(self.last_sent), method, params));
    }

    pub fn recipients(&self) -> impl Iterator<Item = &Recipient> {
        self.open.values().chain(self.unsent.iter().map(|(.., recipient)| recipient))
    }

    pub fn give_up(&mut self) -> Vec<Recipient> {
        let unsent = self.unsent.drain(..).map(|(.., recipient)| recipient);
        self.open.drain().map(|(_, recipient)| recipient).chain(unsent).collect()
    }
}
