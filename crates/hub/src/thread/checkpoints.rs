//! Keeping a recording of the files in step with the thread's turns.

use std::time::Duration;

use tieline_agents::Event;
use tieline_protocol::{Approval, ItemId, SandboxMode};
use tokio::{task::JoinHandle, time::timeout};

use super::LiveThread;
use crate::{
    Result,
    checkpoints::{Pen, Recording},
};

/// The longest that an approval or a turn's end waits for a snapshot, which keeps the user's next edit out of it.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Checkpoints {
    /// A subagent has its parent's.
    pub pen: Option<Pen>,
    recording: Option<Recording>,
    /// The checkpoints of ended turns that are still being made.
    closing: Vec<JoinHandle<Result<()>>>,
    has_reported_loss: bool,
}

impl Checkpoints {
    pub fn lent(&self) -> Self {
        Self { pen: self.pen.clone(), ..Self::default() }
    }
}

impl LiveThread {
    fn find_pen(&mut self) -> Option<Pen> {
        let settings = self.conversation.settings();
        let cannot_write =
            settings.policy.sandbox.mode() == SandboxMode::ReadOnly && settings.policy.approval == Approval::Never;
        if cannot_write || self.is_side_thread() || self.link.as_ref().is_some_and(|link| link.is_lent) {
            return None;
        }
        self.checkpoints.pen = self.hub.boards.pen(&self.context, self.id(), &settings.cwd);
        self.checkpoints.pen.clone()
    }

    pub(super) fn prepare_checkpoints(&mut self) {
        self.find_pen().into_iter().for_each(Pen::warm_up);
    }

    pub(super) fn open_checkpoint(&mut self) {
        if self.checkpoints.recording.is_none() {
            self.checkpoints.recording = self.find_pen().map(|pen| Recording::start(&self.hub, pen));
        }
    }

    pub(super) fn note_for_checkpoint(&mut self, event: &Event) {
        match (event, &self.checkpoints.pen) {
            (Event::TurnStarted(_), _) => self.open_checkpoint(),
            (Event::ItemStarted { item, rest, .. }, Some(pen)) => pen.item_started(item, rest),
            (Event::ItemCompleted { item, rest, .. }, Some(pen)) => pen.item_completed(item, rest),
            (Event::Ask { params, .. }, Some(pen)) => {
                params.get("itemId").iter().for_each(|item| pen.item_paused(item))
            }
            _ => {}
        }
    }

    /// For a tool that a person is about to let go on.
    pub(super) async fn note_answer(&mut self, item: &ItemId) {
        if let Some(recording) = &self.checkpoints.recording {
            timeout(PATIENCE, recording.observe()).await.ok();
        }
        self.checkpoints.pen.iter().for_each(|pen| pen.item_resumed(item));
    }

    /// With no turn running, as when the agent has refused one, the recording is dropped.
    pub(super) fn close_checkpoint(&mut self) {
        let ended = self.checkpoints.recording.take().zip(self.conversation.active.as_ref());
        self.checkpoints.closing.extend(ended.and_then(|(recording, active)| recording.finish(active.turn.id.clone())));
    }

    pub(super) async fn settle_checkpoints_briefly(&mut self) {
        timeout(PATIENCE, self.settle_checkpoints()).await.ok();
    }

    /// Waits for all that has been seen so far to be on record.
    pub(super) async fn settle_checkpoints(&mut self) {
        while let Some(task) = self.checkpoints.closing.last_mut() {
            let result = task.await;
            self.checkpoints.closing.pop();
            if let Ok(Err(error)) = result
                && !std::mem::replace(&mut self.checkpoints.has_reported_loss, true)
            {
                self.conversation
                    .notice(format!("A turn has no checkpoint, so its changes to files cannot be rewound: {error}"));
            }
        }
        if let Some(recording) = &self.checkpoints.recording {
            recording.observe().await.ok();
        }
    }
}
