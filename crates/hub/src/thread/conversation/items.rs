//! Items: started, streamed into, completed.

use tieline_protocol::{Delta, Fields, Item, ItemKind, MAX_OUTPUT_BYTES, Stream, TurnId, head_and_tail};
use tieline_store::Write;

use super::{ActiveTurn, Conversation, Waiting};

pub(super) struct OpenItem {
    item: Item,
    position: i64,
    streamed: Vec<(Stream, String)>,
}

impl OpenItem {
    /// The item with all that was streamed into it, as it reads when nothing will complete it.
    pub(super) fn abandoned(self) -> Item {
        self.streamed.iter().fold(self.item, |item, (stream, text)| item.extended(*stream, text)).abandoned().bounded()
    }
}

impl Conversation {
    /// The id that clients know a turn by.
    pub fn resolve(&self, turn: &TurnId) -> TurnId {
        self.active.as_ref().filter(|active| active.is(turn)).map_or(turn, |active| &active.turn.id).clone()
    }

    fn running(&mut self, turn: &TurnId) -> Option<&mut ActiveTurn> {
        self.announce_turn();
        self.active.as_mut().filter(|active| active.is(turn))
    }

    pub fn start_item(&mut self, turn: &TurnId, item: Item, rest: Fields) {
        let (turn, mut position, was_urgent) = (self.resolve(turn), self.position, self.effects.urgent);
        if let Some(active) = self.running(&turn) {
            let is_known =
                active.completed.contains(&item.id) || active.open.iter().any(|open| open.item.id == item.id);
            if is_known || (active.expects_echo && item.kind == ItemKind::UserMessage) {
                return;
            }
            position += 1;
            active.used_tools |= matches!(item.kind, ItemKind::CommandExecution | ItemKind::Other);
            active.open.push(OpenItem { item: item.clone(), position, streamed: Vec::new() });
            self.position = position;
            // From here on it is stored as an item, whatever becomes of the turn.
            if item.kind == ItemKind::UserMessage || self.waiting.iter().any(|waiting| waiting.item.id == item.id) {
                self.receive_message(&item);
            }
        }
        self.notify_item("item/started", "startedAtMs", &turn, &item, rest);
        // Words do not wait for the disk: a prompt is there already, as waiting. What acts on the world is on record
        // before it does.
        self.effects.urgent =
            was_urgent || !matches!(item.kind, ItemKind::UserMessage | ItemKind::AgentMessage | ItemKind::Reasoning);
        self.effects.store_soon(Write::Item { turn, position, item, started_ms: Some(self.now), completed_ms: None });
    }

    pub fn complete_item(&mut self, turn: &TurnId, item: Item, rest: Fields) {
        let (turn, item) = (self.resolve(turn), item.bounded());
        if let Some(active) = self.running(&turn) {
            if item.kind == ItemKind::UserMessage && std::mem::take(&mut active.expects_echo) {
                return;
            }
            if !active.completed.contains(&item.id) && !active.open.iter().any(|open| open.item.id == item.id) {
                self.start_item(&turn, item.clone(), Fields::default());
            }
        }
        let mut position = self.position;

        if let Some(active) = self.running(&turn) {
            if let Some(index) = active.open.iter().position(|open| open.item.id == item.id) {
                position = active.open.remove(index).position;
            }
            if item.kind == ItemKind::AgentMessage {
                active.last_message = Some(item.clone());
            }
            if item.kind == ItemKind::ContextCompaction {
                active.compaction = item.summary().is_none().then(|| item.clone());
            }
            active.completed.insert(item.id.clone());
        }
        self.notify_item("item/completed", "completedAtMs", &turn, &item, rest);
        self.store_completed(turn, position, item);
    }

    pub(super) fn hush_app(&mut self, turn: &TurnId, message: &Item) {
        let params = super::field("completedAtMs", self.now).with("turnId", turn);
        self.notify_to(
            super::Audience::App,
            "item/completed",
            params.with("item", message.extended(Stream::Message, crate::app::HEARTBEAT)),
        );
    }

    /// The terminal UI's list of background terminals is the commands of this source that it has not seen end.
    pub fn show_terminal(&mut self, turn: &TurnId, item: &Item, has_ended: bool) {
        let (method, time) =
            if has_ended { ("item/completed", "completedAtMs") } else { ("item/started", "startedAtMs") };
        let item = item.edited(|fields| fields.set("source", "unifiedExecStartup"));
        let params = super::field(time, self.now).with("turnId", self.resolve(turn)).with("item", item);
        self.notify_to(super::Audience::TerminalUi, method, params);
    }

    pub fn store_completed(&mut self, turn: TurnId, position: i64, item: Item) {
        self.effects.store(Write::Item {
            turn,
            position,
            item,
            started_ms: Some(self.now),
            completed_ms: Some(self.now),
        });
    }

    fn receive_message(&mut self, message: &Item) {
        if !self.waiting.is_empty() {
            // Codex gives a message an id of its own, and may take two that came together in either order.
            let is_same =
                |waiting: &Waiting| waiting.item.id == message.id || waiting.item.preview() == message.preview();
            self.waiting.remove(self.waiting.iter().position(is_same).unwrap_or(0));
            self.save_turn();
        }
        self.take_preview(message);
    }

    pub fn take_preview(&mut self, message: &Item) {
        if self.record.thread.preview.is_empty()
            && let Some(preview) = message.preview()
        {
            self.record.thread.preview = preview;
            self.save();
        }
    }

    fn notify_item(&mut self, method: &str, time_field: &str, turn: &TurnId, item: &Item, rest: Fields) {
        self.notify(method, super::field(time_field, self.now).merged(rest).with("turnId", turn).with("item", item));
    }

    pub fn stream(&mut self, mut delta: Delta) {
        if let Some(active) = self.running(&delta.turn) {
            delta.turn = active.turn.id.clone();
            match active.open.iter_mut().find(|open| open.item.id == delta.item) {
                Some(open) => keep(&mut open.streamed, &delta),
                // Only a command goes on after its item.
                None if delta.stream == Stream::Output && active.completed.contains(&delta.item) => {}
                None => return,
            }
        } else if delta.stream != Stream::Output {
            return;
        }
        self.effects.stream(delta);
    }
}

fn keep(streamed: &mut Vec<(Stream, String)>, delta: &Delta) {
    let Some((_, text)) = streamed.iter_mut().find(|(stream, _)| *stream == delta.stream) else {
        return streamed.push((delta.stream, delta.text.clone()));
    };
    text.push_str(&delta.text);
    if delta.stream == Stream::Output && text.len() > 4 * MAX_OUTPUT_BYTES {
        *text = head_and_tail(text, 2 * MAX_OUTPUT_BYTES).into_owned();
    }
}

#[cfg(test)]
mod tests {
    use tieline_protocol::{ItemBody, Turn, TurnStatus, UserInput};
    use tieline_store::Record;

    use super::*;
    use crate::thread::conversation::Ender;

    #[test]
    fn a_prompt_whose_item_had_only_started_when_its_agent_died_is_stored_once() {
        let body = ItemBody::UserMessage { client_id: None, content: vec![UserInput::text("hello")] };
        let (mut conversation, turn) = (Conversation::new(Record::default(), 0, 0, 0), TurnId::generate());
        let prompt = tieline_agents::Prompt { input: Vec::new(), context: Vec::new() };
        conversation.waiting.push(Waiting {
            item: Item::new("ours".into(), &body),
            prompt,
            call: None,
            is_steer: false,
        });
        conversation.turn_started(Turn::new(turn.clone()));

        conversation.start_item(&turn, Item::new("the agent's".into(), &body), Fields::default());
        conversation.end_turn(Turn::ended(turn, TurnStatus::Failed, None), Ender::Other);

        let mut stored = Vec::from_iter(conversation.effects.writes.iter().filter_map(|write| match write {
            Write::Item { item, .. } => Some(item.id.as_str()),
            _ => None,
        }));
        stored.dedup();
        assert_eq!(stored, ["the agent's"]);
    }
}
