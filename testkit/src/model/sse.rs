//! A stream of server-sent events with gates in it.

use std::{convert::Infallible, fmt::Write, mem};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{Gate, reply::Block};

/// Stands in an event's template where each delta's text goes.
pub(super) const PIECE: &str = "<piece>";

#[derive(Default)]
pub(super) struct Events {
    /// Runs of events, each sent once the gate before it is open.
    runs: Vec<(Option<Gate>, String)>,
    gate: Option<Gate>,
    text: String,
}

impl Events {
    pub fn push(&mut self, event: Value) {
        self.text += &frame(&event);
    }

    pub fn wait(&mut self, gate: Option<&Gate>) {
        self.runs.push((mem::replace(&mut self.gate, gate.cloned()), mem::take(&mut self.text)));
    }

    /// Fills a template rather than encode each event, so that a benchmark does not measure the rig.
    pub fn deltas(&mut self, block: &Block, whole: &str, template: Value) {
        let template = frame(&template);
        let (before, after) = template.split_once(&format!("\"{PIECE}\"")).expect("the template has a place for text");
        let pieces = block.pieces(whole);
        for sent in 0..=pieces.len() {
            for (_, gate) in block.gates.iter().filter(|(deltas, _)| sent == pieces.len().min(*deltas)) {
                self.wait(Some(gate));
            }
            if let Some(piece) = pieces.get(sent) {
                write!(self.text, "{before}{}{after}", Value::from(*piece)).unwrap();
            }
        }
    }
}

fn frame(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().expect("an event has a type"))
}

impl IntoResponse for Events {
    fn into_response(mut self) -> Response {
        self.wait(None);
        let runs = stream::iter(self.runs).then(|(gate, text)| async move {
            if let Some(gate) = gate {
                gate.pass().await;
            }
            Ok::<_, Infallible>(text)
        });
        ([("content-type", "text/event-stream")], Body::from_stream(runs)).into_response()
    }
}
