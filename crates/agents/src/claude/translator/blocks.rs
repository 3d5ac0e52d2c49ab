//! What the main agent says, thinks and calls, block by block as it streams.

use serde_json::{Value, json};
use tieline_protocol::{Item, ItemBody, ItemId, Stream};
use tieline_transcripts::claude_tools::{Block, Edit, Tool, ToolCall};

use super::Translator;
use crate::{
    Event,
    claude::{
        launch::shows_thinking,
        wire::{Said, StreamEvent},
    },
};

const PREVIEW_MS: i64 = 500;
const MAX_PATH_BYTES: usize = 4096;
/// Each preview is the whole edit so far. Past this size they thin out, so that their sum stays in proportion.
const SMALL_EDIT_BYTES: usize = 64 << 10;

pub enum OpenBlock {
    /// Its item starts with the first piece, because many blocks of thinking have none.
    Words {
        id: ItemId,
        stream: Stream,
        text: String,
    },
    Edit {
        id: String,
        name: String,
        json: String,
        previewed_bytes: usize,
        due_ms: i64,
    },
}

#[derive(Default)]
pub enum Compaction {
    #[default]
    None,
    Running(ItemId),
    /// Its summary comes next.
    Passed(ItemId),
}

impl OpenBlock {
    pub fn due_ms(&self) -> Option<i64> {
        let Self::Edit { json, previewed_bytes, due_ms, .. } = self else { return None };
        let least_growth = if json.len() > SMALL_EDIT_BYTES { previewed_bytes / 4 } else { 0 };
        (json.len() > previewed_bytes + least_growth).then_some(*due_ms)
    }
}

pub fn message(text: String) -> ItemBody {
    ItemBody::AgentMessage { text, phase: None }
}

pub fn words(stream: Stream, text: String) -> ItemBody {
    let part = |text: String| Vec::from_iter(Some(text).filter(|text| !text.is_empty()));
    match stream {
        Stream::Summary(_) => ItemBody::Reasoning { summary: part(text), content: Vec::new() },
        Stream::Reasoning(_) => ItemBody::Reasoning { summary: Vec::new(), content: part(text) },
        Stream::Message | Stream::Plan | Stream::Output => message(text),
    }
}

impl Translator {
    /// Clients draw a summary, and hide raw reasoning.
    pub(super) fn thinking(&self) -> Stream {
        if shows_thinking(&self.setup.settings) { Stream::Summary(0) } else { Stream::Reasoning(0) }
    }

    pub(super) fn take_stream_event(&mut self, event: StreamEvent) {
        if self.run.is_none() {
            return;
        }
        match event {
            StreamEvent::MessageStart { message } => {
                self.retract_block();
                self.complete_compaction(None);
                self.meter.open_request(message.usage);
                self.mark();
            }
            StreamEvent::ContentBlockStart { content_block } => {
                self.retract_block();
                self.note_progress();
                let open = |stream| OpenBlock::Words { id: ItemId::generate(), stream, text: String::new() };
                self.block = match content_block {
                    Block::Text { .. } => Some(open(Stream::Message)),
                    Block::Thinking { .. } => Some(open(self.thinking())),
                    Block::ToolUse { id, name, .. } if Edit::is_tool(&name) => {
                        Some(OpenBlock::Edit { id, name, json: String::new(), previewed_bytes: 0, due_ms: 0 })
                    }
                    _ => None,
                };
            }
            StreamEvent::ContentBlockDelta { delta } if !delta.text.is_empty() => self.extend_block(&delta.text),
            StreamEvent::MessageDelta { usage } => self.meter.close_request(usage, &mut self.main),
            StreamEvent::ContentBlockDelta { .. } | StreamEvent::Unknown => {}
        }
    }

    pub(super) fn extend_block(&mut self, piece: &str) {
        self.note_progress();
        match &mut self.block {
            Some(OpenBlock::Words { id, stream, text }) => {
                if text.is_empty() {
                    self.main.start(Item::new(id.clone(), &words(*stream, String::new())));
                    if let Stream::Summary(part) = stream {
                        self.main
                            .notify("item/reasoning/summaryPartAdded", &json!({"itemId": id, "summaryIndex": part}));
                    }
                }
                text.push_str(piece);
                Event::push_delta(&mut self.main.events, &self.main.turn, id, *stream, piece);
            }
            Some(OpenBlock::Edit { json, .. }) => json.push_str(piece),
            None => {}
        }
    }

    pub(super) fn preview_edit(&mut self) {
        let now_ms = self.clock.now_ms;
        let due = self.block.as_mut().filter(|block| block.due_ms().is_some_and(|due| due <= now_ms));
        let Some(OpenBlock::Edit { id, name, json, previewed_bytes, due_ms }) = due else { return };
        let edit = Edit::of_partial(json);
        // The file is named early in the input, and the first preview does not wait for its turn.
        let pause_ms = if edit.is_none() && json.len() < MAX_PATH_BYTES { 0 } else { PREVIEW_MS };
        (*previewed_bytes, *due_ms) = (json.len(), now_ms + pause_ms);
        let Some(edit) = edit else { return };
        let call = ToolCall { tool: Tool::Edit(edit), ..ToolCall::new(id, name, Value::Null, &self.cwd, &[]) };
        let id = call.id.clone();
        self.note_call(None, call);
        self.main.preview(id.as_str());
    }

    pub(super) fn assistant_said(&mut self, said: Said) {
        let Some(run) = &mut self.run else { return };
        let blocks = said.message.content.into_blocks();
        if let Some(kind) = said.error {
            run.clues.api_error = Some((kind, Block::text_of(&blocks)));
            return self.advance(said.uuid);
        }
        run.has_spoken |= blocks.iter().any(|block| matches!(block, Block::Text { .. }));
        self.note_progress();
        self.meter.observe(said.message.usage);
        for block in blocks {
            match block {
                Block::Text { text } => self.complete_words(Stream::Message, text),
                Block::Thinking { thinking } => self.complete_words(self.thinking(), thinking),
                Block::ToolUse { id, name, input } => {
                    self.block.take_if(|block| matches!(block, OpenBlock::Edit { id: open, .. } if *open == id));
                    self.retract_block();
                    self.start_call(None, &id, &name, input);
                }
                _ => {}
            }
        }
        self.advance(said.uuid);
    }

    fn complete_words(&mut self, kind: Stream, whole: String) {
        let open = self.block.take_if(
            |block| matches!(block, OpenBlock::Words { stream, text, .. } if *stream == kind && !text.is_empty()),
        );
        self.retract_block();
        match open {
            Some(OpenBlock::Words { id, text, .. }) => {
                self.main.complete(Item::new(id, &words(kind, if whole.is_empty() { text } else { whole })));
            }
            _ if whole.trim().is_empty() => {}
            // It did not stream. Clients that draw only deltas still need one.
            _ => {
                self.block = Some(OpenBlock::Words { id: ItemId::generate(), stream: kind, text: String::new() });
                self.extend_block(&whole);
                self.close_block();
            }
        }
    }

    /// Ends the open block as far as it got.
    pub(super) fn close_block(&mut self) {
        match self.block.take() {
            Some(OpenBlock::Words { id, stream, text }) if !text.is_empty() => {
                self.main.complete(Item::new(id, &words(stream, text)))
            }
            Some(OpenBlock::Edit { id, .. }) => self.main.abandon(&id),
            Some(OpenBlock::Words { .. }) | None => {}
        }
    }

    /// Takes back a block whose stream broke off. Claude asks again, and its words would otherwise show twice.
    fn retract_block(&mut self) {
        if let Some(OpenBlock::Words { id, stream, text }) =
            self.block.take_if(|block| matches!(block, OpenBlock::Words { .. }))
            && !text.is_empty()
        {
            self.main.complete(Item::new(id, &words(stream, String::new())));
        }
        self.close_block();
    }

    pub(super) fn begin_compaction(&mut self) {
        if let Some(run) = self.run.as_mut().filter(|run| matches!(run.compaction, Compaction::None)) {
            let id = ItemId::generate();
            self.main.start(Item::new(id.clone(), &ItemBody::ContextCompaction));
            run.compaction = Compaction::Running(id);
        }
    }

    pub(super) fn pass_compaction(&mut self, tokens_left: Option<u64>) {
        self.begin_compaction();
        let Some(run) = &mut self.run else { return };
        if let Compaction::Running(id) = &run.compaction {
            run.compaction = Compaction::Passed(id.clone());
        }
        tokens_left.into_iter().for_each(|tokens| self.meter.shrink_to(tokens, &mut self.main));
    }

    pub(super) fn complete_compaction(&mut self, summary: Option<&str>) {
        let Some(run) = &mut self.run else { return };
        if let Compaction::Passed(id) = &run.compaction {
            self.main.complete(Item::compaction(id.clone(), summary));
            run.compaction = Compaction::None;
        }
    }

    pub(super) fn fail_compaction(&mut self, cause: Option<&str>) {
        self.close_compaction();
        self.notice(&format!(
            "Claude Code could not compact the conversation: {}",
            cause.unwrap_or("it gave no reason")
        ));
    }

    /// A completed compaction reads as done, so one that was not becomes an item that clients do not draw.
    pub(super) fn close_compaction(&mut self) {
        self.complete_compaction(None);
        if let Some(Compaction::Running(id)) = self.run.as_mut().map(|run| std::mem::take(&mut run.compaction)) {
            self.main.complete(Item::new(id, &words(Stream::Summary(0), String::new())));
        }
    }
}
