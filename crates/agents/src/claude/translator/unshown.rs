//! Calls that may write and have no item: those of a workflow's agents, and of a subagent that has shown too much.
//!
//! Checkpoints must still hear of them, and only hooks tell when they start and end.

use tieline_protocol::{ItemId, ItemStatus};
use tieline_transcripts::claude_tools::{Tool, ToolCall, ToolEnd};

use super::Translator;
use crate::Event;

impl Translator {
    pub(super) fn start_if_unshown(&mut self, agent: Option<&str>, call: &ToolCall) {
        let is_shown = self.lane(agent).and_then(|lane| lane.call(call.id.as_str())).is_some_and(|open| open.is_shown);
        if agent.is_some() && !is_shown && matches!(call.tool, Tool::Shell(_) | Tool::Edit(_)) {
            // An approval may show a copy under the call's own id, which ends before the call does.
            let stand_in = ToolCall { id: ItemId::generate(), ..call.clone() };
            self.main.events.extend(stand_in.started().map(|item| Event::Unshown { item, has_ended: false }));
            self.unshown.insert(call.id.to_string(), stand_in);
        }
    }

    pub(super) fn end_if_unshown(&mut self, id: &str, status: ItemStatus) {
        let item = self.unshown.remove(id).and_then(|call| call.ended(&ToolEnd::saying(status, "")));
        self.main.events.extend(item.map(|item| Event::Unshown { item, has_ended: true }));
    }
}
