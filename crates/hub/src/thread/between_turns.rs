//! What a thread does by itself once a turn has ended.

use tieline_protocol::TurnStatus;

use super::{LiveThread, conversation::Purpose};

impl LiveThread {
    pub(super) async fn take_up_work(&mut self) {
        if self.is_dismissing || self.hub.stopping.is_cancelled() {
            return;
        }
        let has_subagents = self.conversation.outcomes.last().is_some_and(|outcome| outcome.turn.tieline.quiet);
        for outcome in std::mem::take(&mut self.conversation.outcomes) {
            // As in Codex, whoever stops a turn does not want the next to start.
            self.pause_inbox(outcome.turn.status == TurnStatus::Interrupted);
            if outcome.purpose == Purpose::Chat {
                self.count_towards_goal(&outcome);
            }
            if outcome.turn.status == TurnStatus::Completed {
                self.request_title();
            }
        }
        if self.is_idle() {
            self.follow_background_work(has_subagents);
        }
        if (self.inbox.is_empty() && !self.pursuit.is_due) || !self.is_idle() || self.conversation.record.archived {
            return;
        }
        // A client that has gone has no say in the turns that start now.
        self.starter.take_if(|starter| starter.left.is_cancelled());
        self.deliver_inbox().await;
        if self.inbox.is_empty() {
            self.pursue_goal();
        }
    }
}
