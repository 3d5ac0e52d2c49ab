//! Notices, retries and the checklist. None is an item, so the turn keeps them for those who read it later.

use tieline_protocol::{Fields, Notice, TurnError, head_and_tail};

use super::{Audience, Conversation, field};

const MAX_NOTICES_PER_TURN: usize = 5;
/// An agent's own warnings and retries count too.
const MAX_KEPT_PER_TURN: usize = 20;
const MAX_KEPT_BYTES: usize = 2000;

impl Conversation {
    /// Shows something that does not end the turn. Each message shows once a turn, and a turn shows only a few.
    pub fn notice(&mut self, message: String) {
        if self.notices.len() < MAX_NOTICES_PER_TURN && !self.notices.contains(&message) {
            self.notify("warning", field("message", &message));
            self.show_notice_row(&message);
            self.keep_notice(&message, None, false);
            self.notices.push(message);
        }
    }

    pub(super) fn show_notice_row(&mut self, message: &str) {
        if let Some(active) = self.active.as_ref().filter(|active| active.announced) {
            let error = field("message", message).with("codexErrorInfo", ()).with("additionalDetails", ());
            let params = field("turnId", &active.turn.id).with("error", error).with("willRetry", true);
            self.notify_to(Audience::NoticeRows, "error", params);
        }
    }

    /// Keeps what an agent's notification says, if it is one of the three.
    pub(super) fn keep_from(&mut self, method: &str, params: &Fields) {
        match method {
            "warning" => {
                if let Some(message) = params.get::<String>("message") {
                    self.keep_notice(&message, None, false);
                }
            }
            "error" if self.active.is_some() && params.get("willRetry") == Some(true) => {
                if let Some(error) = params.get::<TurnError>("error") {
                    self.keep_notice(&error.message, error.additional_details.as_deref(), true);
                }
            }
            "turn/plan/updated" => {
                if let Some((active, plan)) = self.active.as_mut().zip(params.get("plan")) {
                    active.turn.tieline.checklist = plan;
                    self.save_turn();
                }
            }
            _ => {}
        }
    }

    fn keep_notice(&mut self, message: &str, detail: Option<&str>, is_retry: bool) {
        let (kept, position) = match &mut self.active {
            Some(active) => (&mut active.turn.tieline.notices, active.completed.len() + active.open.len()),
            None => (&mut self.early_notices, 0),
        };
        let bounded = |text: &str| head_and_tail(text, MAX_KEPT_BYTES).to_string();
        let notice = Notice { message: bounded(message), detail: detail.map(bounded), is_retry, position };
        // A run of retries is one row.
        kept.retain(|earlier| match is_retry {
            true => !earlier.is_retry || earlier.position != position,
            false => earlier.message != notice.message,
        });
        if kept.len() < MAX_KEPT_PER_TURN {
            kept.push(notice);
            self.save_turn();
        }
    }
}
