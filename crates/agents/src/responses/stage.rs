//! What the tests and the fuzzer put in the hub's place, to hold the translator to its promises.

use tieline_protocol::Item;

use super::translate::{Failure, Translator};
use crate::Event;

/// Plays the data of one event a line.
pub fn play(stream: &str) {
    outcome(stream.lines().map(str::to_owned)).ok();
}

/// Panics unless each item starts, streams exactly its text, and completes before the next.
pub fn outcome(stream: impl Iterator<Item = String>) -> Result<String, Failure> {
    let (mut translator, mut events) = (Translator::new("turn".into(), "item".to_owned(), 1), Vec::new());
    stream.for_each(|data| translator.translate(&data, &mut events));
    let outcome = translator.finish(&mut events);
    let mut open: Option<Item> = None;
    for event in events {
        match event {
            Event::ItemStarted { item, .. } => assert!(open.replace(item).is_none()),
            Event::Delta(delta) => open = Some(open.unwrap().extended(delta.stream, &delta.text)),
            Event::ItemCompleted { item, .. } => assert_eq!(open.take().unwrap().body(), item.body()),
            _ => {}
        }
    }
    assert!(open.is_none());
    outcome
}
