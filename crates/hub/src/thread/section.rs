//! A thread's section of the list, such as the pinned one. The sections themselves are Codex's.

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_protocol::{Error, Fields, ThreadId};

use super::{LiveThread, field, requests::Answer};
use crate::{Result, client::Request, passthrough};

/// The section that every Codex has. Knowing it lets a thread be pinned where there is no Codex.
const PINNED: &str = "01984de2-8f74-7c91-a3b2-5c5e937cf318";

impl LiveThread {
    pub(super) async fn move_to_section(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            section_id: Option<String>,
            before_thread_id: Option<ThreadId>,
        }
        let Params { section_id, before_thread_id } = request.parse()?;
        if before_thread_id.is_some()
            && self
                .conversation
                .record
                .state
                .own_sessions
                .values()
                .all(|session| session.as_str() != self.id().as_str())
        {
            return Err(Error::invalid("beforeThreadId: only threads that began on Codex keep an order; leave it out"));
        }
        let mut section = section_id.as_ref().map(|_| json!({"id": PINNED, "name": "Pinned", "appearance": null}));
        if let Some(id) = section_id.as_ref().filter(|id| *id != PINNED) {
            let sections = match passthrough::has_codex(&request.client) {
                true => {
                    passthrough::call(&self.hub, &request.client, "threadSection/list", field("limit", 1000)).await?
                }
                false => return Err(Error::invalid("sectionId: with no Codex installed, a thread can only be pinned")),
            };
            let sections: Vec<Value> = Fields::split(&sections).get("data").unwrap_or_default();
            let found = sections.into_iter().find(|section| Fields::of(section).get("id").as_ref() == Some(id));
            section = Some(found.ok_or_else(|| Error::invalid(format_args!("sectionId: section not found: {id}")))?);
        }
        self.mirror(&request.method, request.fields()).await?;
        let facts = &mut self.conversation.record.thread.rest;
        facts.insert("sectionEnteredAt".to_owned(), section.as_ref().map(|_| self.conversation.now / 1000).into());
        facts.insert("section".to_owned(), section.into());
        self.conversation.save();
        self.conversation.notify_to(
            self.conversation.onlookers(),
            "thread/section/changed",
            field("sectionId", section_id),
        );
        Ok(Answer::empty())
    }
}
