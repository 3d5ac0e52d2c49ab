//! Giving a session the part of the thread that it lacks.

use tieline_agents::Command;
use tieline_protocol::{ItemKind, methods::ItemsListParams};
use tieline_transcripts::{Detail, HandoffBuilder, retell};

use super::LiveThread;
use crate::Result;

/// For a model that does not state its window.
const DEFAULT_WINDOW_TOKENS: u64 = 128_000;
/// More history than this costs more than it helps, and the model can read the rest.
const MAX_TOKENS: u64 = 200_000;
/// Code takes fewer bytes per token than prose.
const BYTES_PER_TOKEN: usize = 3;
const MIN_BYTES: usize = 4096;

impl LiveThread {
    pub(super) async fn hand_over(&mut self, prompt_bytes: usize) -> Result<()> {
        let Some(link) = self.link.as_ref().filter(|link| !link.is_synced) else { return Ok(()) };
        let window = link.ready.as_ref().and_then(|ready| ready.context_window).unwrap_or(DEFAULT_WINDOW_TOKENS);
        // The other half is for the agent's own instructions, and for the work to come.
        let budget =
            ((window / 2).min(MAX_TOKENS) as usize * BYTES_PER_TOKEN).saturating_sub(prompt_bytes).max(MIN_BYTES);
        let (held, id, can_read) = (link.held, self.id(), self.has_tools());
        let running = self.conversation.active.as_ref().map(|active| active.turn.id.clone());
        self.commit().await?;
        let handoff = self.hub.store.read(move |reader| {
            let first = ItemsListParams { thread_id: id.clone(), limit: Some(1), ..Default::default() };
            let first =
                reader.items(&first)?.data.pop().filter(|first| held == 0 && Some(&first.turn_id) != running.as_ref());
            let mut builder = HandoffBuilder::new(budget, first.and_then(|first| retell(&first.item, Detail::Whole)));
            reader.turns_after(&id, held, |number, mut turn| {
                // The running turn's prompt is about to be sent as a prompt.
                if Some(&turn.id) == running.as_ref() && turn.items[0].kind == ItemKind::UserMessage {
                    turn.items.remove(0);
                }
                builder.add_older(number, &turn)
            })?;
            Ok(builder.finish(can_read))
        });
        if let Some(handoff) = handoff.await? {
            self.conversation.record.state.handed_off |= handoff.abridged;
            self.send(Command::Handoff(handoff));
        }
        self.link.iter_mut().for_each(|link| link.is_synced = true);
        Ok(())
    }
}
