//! The clients that watch one terminal. None of them can slow its program, or have much waiting for it.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use tieline_protocol::methods::{TerminalOutput, TerminalSize};

use crate::client::{Client, ClientId};

/// What a client may have left to draw. Chat messages share its connection, and wait behind no more than this.
const WINDOW_BYTES: usize = 256 << 10;
/// What a message costs besides its data.
const ENVELOPE_BYTES: usize = 256;

#[derive(Default)]
pub struct Viewers(BTreeMap<ClientId, Viewer>);

struct Viewer {
    client: Arc<Client>,
    /// The cost of each message that it has not drawn yet.
    undrawn: VecDeque<usize>,
    /// It has missed output, so only a fresh screen is of use to it.
    is_behind: bool,
}

impl Viewer {
    fn awaits_screen(&self) -> bool {
        self.is_behind && self.undrawn.is_empty()
    }

    fn send(&mut self, output: &TerminalOutput, cost: usize) {
        self.undrawn.push_back(cost);
        self.client.notify("tieline/terminal/output", output);
    }
}

impl Viewers {
    pub fn attach(&mut self, client: Arc<Client>) {
        self.0.insert(client.id, Viewer { client, undrawn: VecDeque::new(), is_behind: true });
    }

    pub fn detach(&mut self, client: ClientId) {
        self.0.remove(&client);
    }

    pub fn drawn(&mut self, client: ClientId) {
        self.0.get_mut(&client).map(|viewer| viewer.undrawn.pop_front());
    }

    /// Returns whether anybody got it.
    pub fn show(&mut self, terminal: i64, bytes: &[u8]) -> bool {
        self.0.retain(|_, viewer| !viewer.client.left.is_cancelled());
        let mut output = None;
        for viewer in self.0.values_mut() {
            viewer.is_behind |= viewer.undrawn.iter().sum::<usize>() > WINDOW_BYTES;
            if !viewer.is_behind {
                let encode = || TerminalOutput { terminal, data: BASE64_STANDARD.encode(bytes), fresh: None };
                viewer.send(output.get_or_insert_with(encode), bytes.len() + ENVELOPE_BYTES);
            }
        }
        output.is_some()
    }

    pub fn await_screen(&self) -> bool {
        self.0.values().any(Viewer::awaits_screen)
    }

    pub fn show_screen(&mut self, terminal: i64, drawing: &[u8], size: TerminalSize) {
        let output = TerminalOutput { terminal, data: BASE64_STANDARD.encode(drawing), fresh: Some(size) };
        for viewer in self.0.values_mut().filter(|viewer| viewer.awaits_screen()) {
            viewer.is_behind = false;
            // A long scrollback must not count as falling behind again.
            viewer.send(&output, ENVELOPE_BYTES);
        }
    }
}
