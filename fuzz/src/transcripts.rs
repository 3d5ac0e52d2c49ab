//! Session files, Markdown and bundles.

use std::{io, path::Path};

use tempfile::NamedTempFile;
use tieline_protocol::{
    Item, ItemBody, Turn, TurnStatus, UserInput,
    methods::{CompactStyle, ItemEntry},
};
use tieline_transcripts::{
    Detail, Entry, HandoffBuilder, JsonlWriter, MarkdownWriter, SessionFile, Transcript, condense, retell, stamp,
};

const BUDGET_BYTES: usize = 2000;

/// Whatever can be read from a file comes in order, and survives both kinds of export.
pub fn read(input: &[u8]) {
    let Ok(entries) = entries_of(input) else { return };
    assert!(matches!(entries.first(), None | Some(Entry::Thread(_))), "something comes before its thread");
    let mut turns = Vec::<Turn>::new();
    for entry in &entries {
        match entry {
            Entry::Turn(turn) => turns.push((**turn).clone()),
            Entry::Item(ItemEntry { turn_id, item, .. }) => {
                let turn = turns.last_mut().filter(|turn| turn.id == *turn_id).expect("an item is outside its turn");
                turn.items.push(item.clone());
                use_item(item);
            }
            Entry::Thread(_) | Entry::Output(_) | Entry::Anchor(_) => {}
        }
    }

    let mut handoff = HandoffBuilder::new(BUDGET_BYTES, None);
    turns.iter().enumerate().rev().all(|(index, turn)| handoff.add_older(index + 1, turn));
    let text = String::from_iter(handoff.finish(true).into_iter().flat_map(|it| it.passages).map(|it| it.text));
    assert!(text.len() <= BUDGET_BYTES, "the handoff is over its budget");

    let mut bundle = Vec::new();
    let mut writer = JsonlWriter::new(&mut bundle).unwrap();
    entries.iter().for_each(|entry| writer.write(entry.clone()).unwrap());
    let json = |entries| Vec::from_iter(items(entries).map(Item::json));
    assert_eq!(json(&entries_of(&bundle).unwrap()), json(&entries));
    if !entries.is_empty() {
        assert_eq!(messages(&entries_of(markdown(&entries).as_bytes()).unwrap()), messages(&entries));
    }
}

/// Any text comes back from Markdown as it was, also after an editor has changed the line endings.
pub fn write_markdown(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut entries = vec![Entry::Turn(Box::new(Turn::ended("turn".into(), TurnStatus::Completed, None)))];
    for body in [
        ItemBody::UserMessage { client_id: None, content: vec![UserInput::text(&*text)] },
        ItemBody::WebSearch { query: text.to_string(), action: None },
        ItemBody::AgentMessage { text: text.to_string(), phase: None },
    ] {
        let item = Item::new("item".into(), &body);
        entries.push(Entry::Item(ItemEntry {
            turn_id: "turn".into(),
            item,
            started_at_ms: None,
            completed_at_ms: None,
        }));
    }
    let document = markdown(&entries);
    for saved in [document.replace('\n', "\r\n"), document] {
        assert_eq!(messages(&entries_of(saved.as_bytes()).unwrap()), [&*text; 2]);
    }
}

/// All that is done with an item once it is stored.
pub fn use_item(item: &Item) {
    item.preview();
    for item in condense(item, CompactStyle::Tools).iter().chain([item]) {
        retell(item, Detail::Brief);
    }
}

fn entries_of(bytes: &[u8]) -> io::Result<Vec<Entry>> {
    let (file, mut entries) = (NamedTempFile::new().unwrap(), Vec::new());
    std::fs::write(&file, bytes).unwrap();
    let transcript = Transcript::open(file.path())?;
    if let Some(vendor) = transcript.vendor() {
        let (path, stamp) = (file.path().to_owned(), stamp(&file.path().metadata()?));
        let live = SessionFile { vendor, session: "session".into(), path, stamp, archived: false };
        live.glance()?;
        live.trace(0, "hello")?;
    }
    transcript.read(Path::new("/nowhere"), &mut |entry| {
        entries.push(entry);
        Ok(())
    })?;
    Ok(entries)
}

fn markdown(entries: &[Entry]) -> String {
    let mut document = Vec::new();
    let mut writer = MarkdownWriter::new(&mut document);
    entries.iter().for_each(|entry| writer.write(entry.clone()).unwrap());
    String::from_utf8(document).unwrap()
}

fn items(entries: &[Entry]) -> impl Iterator<Item = &Item> {
    entries.iter().filter_map(|entry| if let Entry::Item(entry) = entry { Some(&entry.item) } else { None })
}

fn messages(entries: &[Entry]) -> Vec<String> {
    let texts = items(entries).filter_map(|item| match item.body() {
        ItemBody::UserMessage { content, .. } => Some(UserInput::describe(&content)),
        ItemBody::AgentMessage { text, .. } => Some(text),
        _ => None,
    });
    texts.collect()
}
