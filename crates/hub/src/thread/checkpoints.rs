//! Keeping a recording of the files in step with the thread's turns.

use std::time::Duration;

use futures_util::future::OptionFuture;
use tieline_agents::Event;
use tieline_protocol::{Approval, Fields, SandboxMode};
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
    pub(super) fn cannot_write(&self) -> bool {
        let policy = &self.conversation.settings().policy;
        policy.sandbox.mode() == SandboxMode::ReadOnly && policy.approval == Approval::Never
    }

    fn find_pen(&mut self) -> Option<Pen> {
        if self.cannot_write() || self.is_side_thread() || self.link.as_ref().is_some_and(|link| link.is_lent) {
            return None;
        }
        self.checkpoints.pen = self.hub.boards.pen(&self.context, self.id(), &self.conversation.settings().cwd);
        self.checkpoints.pen.clone()
    }

    pub(super) fn prepare_checkpoints(&mut self) {
        self.find_pen().into_iter().for_each(Pen::warm_up);
    }

    /// For a turn that is about to begin.
    pub(super) fn open_checkpoint(&mut self) {
        self.close_checkpoint();
        self.checkpoints.recording = self.find_pen().map(|pen| Recording::start(&self.hub, pen));
    }

    pub(super) fn note_for_checkpoint(&mut self, event: &Event) {
        match (event, &self.checkpoints.pen) {
            (Event::TurnStarted(_), _) if self.is_idle() => self.open_checkpoint(),
            (Event::ItemStarted { item, rest, .. }, Some(pen)) => pen.item_started(item, rest),
            (Event::ItemCompleted { item, rest, .. }, Some(pen)) => pen.item_completed(item, rest),
            (Event::Unshown { item, has_ended: false }, Some(pen)) => pen.item_started(item, &Fields::default()),
            (Event::Unshown { item, has_ended: true }, Some(pen)) => pen.item_completed(item, &Fields::default()),
            (Event::Terminal { item, has_ended, .. }, Some(pen)) => pen.item_in_background(item, *has_ended),
            (Event::Ask { .. }, Some(pen)) => pen.pause(),
            (Event::AskWithdrawn(_), Some(pen)) => pen.resume(),
            _ => {}
        }
    }

    /// For a tool that a person is about to let go on.
    pub(super) async fn note_answer(&mut self) {
        timeout(PATIENCE, self.next_snapshot()).await.ok();
        self.checkpoints.pen.iter().for_each(Pen::resume);
    }

    pub(super) fn close_checkpoint(&mut self) {
        let ended = self.checkpoints.recording.take().zip(self.conversation.last_turn.clone());
        self.checkpoints.closing.extend(ended.and_then(|(recording, turn)| recording.finish(turn)));
    }

    /// For an idle thread. What subagents do after a turn counts as that turn's.
    pub(super) fn follow_background_work(&mut self, has_subagents: bool) {
        match self.link.as_ref().is_some_and(|link| link.background > 0) {
            true if has_subagents => self.open_checkpoint(),
            true => {}
            false => self.close_checkpoint(),
        }
    }

    pub(super) async fn settle_checkpoints_briefly(&mut self) {
        timeout(PATIENCE, self.settle_checkpoints()).await.ok();
    }

    /// Resolves once the running turn's next snapshot is done.
    pub(super) fn next_snapshot(&self) -> impl Future<Output = ()> + use<> {
        let observed = self.checkpoints.recording.as_ref().map(Recording::observe);
        async {
            OptionFuture::from(observed).await;
        }
    }

    /// Waits for the checkpoints of ended turns to be stored.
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
    }
}
