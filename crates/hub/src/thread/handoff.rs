//! Giving a session the part of the thread that it lacks.

use tieline_agents::Command;
use tieline_protocol::{ItemKind, ThreadId, TurnId, methods::ItemsListParams};
use tieline_store::Reader;
use tieline_transcripts::{Detail, Handoff, HandoffBuilder, Heard, omits_latest_messages, retell};

use super::{LiveThread, link::Link};
use crate::Result;

/// For a model that does not state its window.
const DEFAULT_WINDOW_TOKENS: u64 = 128_000;
/// More history than this costs more than it helps, and the model can read the rest.
const MAX_TOKENS: u64 = 200_000;
/// Code takes fewer bytes per token than prose.
const BYTES_PER_TOKEN: usize = 3;
const MIN_BYTES: usize = 4096;

/// What of a thread to tell a model, and in how much room.
pub struct Retelling {
    budget: usize,
    /// The position up to which the model has the thread.
    held: i64,
    /// What it may have beyond that, from a turn that was cut off.
    heard: Heard,
    running: Option<TurnId>,
    can_read: bool,
}

impl Retelling {
    /// All of the thread.
    pub fn within(window_tokens: u64, prompt_bytes: usize) -> Self {
        // The other half is for the agent's own instructions, and for the work to come.
        let room = (window_tokens / 2).min(MAX_TOKENS) as usize * BYTES_PER_TOKEN;
        Self {
            budget: room.saturating_sub(prompt_bytes).max(MIN_BYTES),
            held: 0,
            heard: Heard::default(),
            running: None,
            can_read: false,
        }
    }

    pub fn read(self, reader: Reader<'_>, id: &ThreadId) -> tieline_store::Result<Option<Handoff>> {
        let Self { budget, held, mut heard, running, can_read } = self;
        let (after, mut builder) = match reader.summary_after(id, held)? {
            Some((position, summary)) if omits_latest_messages(&summary) => {
                let after = reader.answered_before(id, position)?.unwrap_or(position).max(held);
                (after, HandoffBuilder::after_summary(budget, &summary))
            }
            Some((position, summary)) => (position, HandoffBuilder::after_summary(budget, &summary)),
            None => {
                let first = ItemsListParams { thread_id: id.clone(), limit: Some(1), ..Default::default() };
                let first = reader
                    .items(&first)?
                    .data
                    .pop()
                    .filter(|first| held == 0 && Some(&first.turn_id) != running.as_ref());
                (held, HandoffBuilder::new(budget, first.and_then(|first| retell(&first.item, Detail::Whole))))
            }
        };
        let last_held_turn = reader.turns_up_to(id, held)?;
        reader.turns_after(id, after, |number, mut turn| {
            // The running turn's prompt is about to be sent as a prompt.
            if Some(&turn.id) == running.as_ref() && turn.items[0].kind == ItemKind::UserMessage {
                turn.items.remove(0);
            }
            if number == last_held_turn {
                turn.items.retain(|item| !heard.take(item));
            }
            builder.add_older(number, &turn)
        })?;
        Ok(builder.finish(can_read))
    }
}

impl LiveThread {
    /// Stores the summary of the running turn's last compaction, for later handoffs to start from.
    pub(super) async fn store_summary(&mut self) -> Option<()> {
        let (active, link) = self.conversation.active.as_mut().zip(self.link.as_ref())?;
        let (turn, item) = (active.turn.id.clone(), active.compaction.take()?);
        let summary = link.agent.summary(&self.context, link.ready.as_ref()?.session.as_ref()?, &item.id).await?;
        self.conversation.store_completed(turn, self.conversation.position, item.with_summary(&summary));
        Some(())
    }

    pub(super) async fn hand_over(&mut self, prompt_bytes: usize) -> Result<()> {
        let Some(link) = self.link.as_ref().filter(|link| !link.is_synced) else { return Ok(()) };
        let window = link.ready.as_ref().and_then(|ready| ready.context_window).unwrap_or(DEFAULT_WINDOW_TOKENS);
        let (id, running) = (self.id(), self.conversation.active.as_ref().map(|active| active.turn.id.clone()));
        let held = link.held;
        self.commit().await?;
        let is_in_doubt = held > 0 && self.query(move |reader, id| reader.has_later_prompt(id, held)).await?;
        let heard = match self.link.as_ref().filter(|_| is_in_doubt) {
            Some(Link { agent, ready: Some(ready), .. }) => agent.heard(&self.context, ready).await,
            _ => None,
        };
        let retelling = Retelling {
            held,
            heard: heard.unwrap_or_default(),
            running,
            can_read: self.has_tools(),
            ..Retelling::within(window, prompt_bytes)
        };
        let handoff = self.hub.store.read(move |reader| retelling.read(reader, &id));
        if let Some(handoff) = handoff.await? {
            self.conversation.record.state.handed_off |= handoff.abridged;
            if let Some(link) = self.link.as_ref().filter(|link| link.is_native()) {
                self.conversation.record.state.unmarked_handoff =
                    link.ready.as_ref().and_then(|ready| ready.session.clone());
                self.conversation.save();
                self.commit().await?;
            }
            self.send(Command::Handoff(handoff));
        }
        self.link.iter_mut().for_each(|link| link.is_synced = true);
        Ok(())
    }
}
