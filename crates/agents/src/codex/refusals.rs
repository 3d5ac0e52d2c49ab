//! Adds the steps that Codex stopped without showing them, which a job's result must name.

use std::{collections::HashSet, path::PathBuf};

use tieline_protocol::ItemId;
use tieline_transcripts::codex_failed_calls;

use crate::{Event, Open, Ready};

pub struct Refusals {
    rollout: PathBuf,
    /// Where the running turn's records begin.
    offset: u64,
    cwd: PathBuf,
    shown: HashSet<ItemId>,
}

impl Refusals {
    /// Only a job gets them. In a chat, a person reads what the model says, and clients expect just Codex's items.
    pub async fn of(open: &Open, ready: &Ready) -> Option<Self> {
        open.toolset.as_ref()?;
        let rollout = super::rollout_of(ready)?;
        let offset = tokio::fs::metadata(&rollout).await.map_or(0, |file| file.len());
        Some(Self { rollout, offset, cwd: open.settings.cwd.clone(), shown: HashSet::new() })
    }

    /// They go at the end of their turn, since only then is it sure that Codex will show no item for them.
    pub async fn add_to(&mut self, events: Vec<Event>) -> Vec<Event> {
        let mut all = Vec::with_capacity(events.len());
        for event in events {
            match &event {
                Event::ItemStarted { item, .. } | Event::ItemCompleted { item, .. } => {
                    self.shown.extend([item.id.clone()])
                }
                Event::TurnEnded { turn, .. } => {
                    let (rollout, mut offset, cwd) = (self.rollout.clone(), self.offset, self.cwd.clone());
                    let read = move || codex_failed_calls(&rollout, &mut offset, &cwd).map(|items| (items, offset));
                    if let Ok(Ok((items, offset))) = tokio::task::spawn_blocking(read).await {
                        self.offset = offset;
                        let unshown = items.into_iter().filter(|item| !self.shown.contains(&item.id));
                        all.extend(unshown.map(|item| Event::item_completed(&turn.id, item)));
                    }
                }
                _ => {}
            }
            all.push(event);
        }
        all
    }
}
