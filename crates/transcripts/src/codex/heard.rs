//! The prompts that a session's model has from its last turn.
//!
//! Codex records a prompt first and shows it afterwards. A turn that is cut off between the two lists no item for a
//! prompt that its model goes on to get, so only the rollout can tell.

use std::{io, path::Path};

use tieline_protocol::{Item, ItemBody, UserInput};

use super::{conversation::Payload, each_record, parts};

#[derive(Default)]
pub struct Heard(Vec<Prompt>);

struct Prompt {
    texts: Vec<String>,
    /// Known once it was shown.
    client_id: Option<String>,
}

impl Heard {
    pub fn of_codex(rollout: &Path, codex_home: &Path) -> io::Result<Self> {
        let mut prompts = Vec::new();
        each_record(&parts(rollout, codex_home)?.0, |record, payload| {
            let payload: Payload = serde_json::from_slice(payload).unwrap_or_default();
            match (record.r#type, &*payload.r#type) {
                ("event_msg", "task_started" | "turn_started") => prompts.clear(),
                ("response_item", "message") if payload.role == "user" => {
                    let texts = payload.content.into_iter().flatten().filter_map(|part| part.text).collect();
                    prompts.push(Prompt { texts, client_id: None });
                }
                ("event_msg", "item_completed") => {
                    if let Some((prompt, id)) = prompts.last_mut().zip(payload.item.and_then(|item| item.client_id())) {
                        prompt.client_id = Some(id);
                    }
                }
                _ => {}
            }
            Ok(true)
        })?;
        Ok(Self(prompts))
    }

    /// Whether the model has this message of that turn. Each prompt accounts for one message only.
    pub fn take(&mut self, message: &Item) -> bool {
        let ItemBody::UserMessage { client_id, content } = message.body() else { return false };
        let texts = Vec::from_iter(content.into_iter().filter_map(|part| match part {
            UserInput::Text { text, .. } => Some(text),
            _ => None,
        }));
        let is_same = |prompt: &Prompt| match &prompt.client_id {
            Some(id) => Some(id) == client_id.as_ref(),
            None => !texts.is_empty() && texts.iter().all(|text| prompt.texts.contains(text)),
        };
        self.0.iter().position(is_same).map(|index| self.0.remove(index)).is_some()
    }
}
