//! What clients attach to a thread. They are stored here, and those that it got in Codex itself stay there.

use serde::{Deserialize, Serialize};
use tieline_protocol::{Error, Fields, ItemId, Json};
use tieline_store::{Attachment, Write};

use super::{LiveThread, field, requests::Answer};
use crate::{Result, client::Request, methods::page_of};

const MAX_ATTACHMENTS: usize = 100;
const MAX_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub attachment_type: String,
    pub identity_key: String,
}

impl Identity {
    fn names(&self, attachment: &Attachment) -> bool {
        (&self.attachment_type, &self.identity_key) == (&attachment.attachment_type, &attachment.identity_key)
    }
}

impl LiveThread {
    pub(super) async fn serve_attachments(&mut self, request: &Request) -> Result<Answer> {
        let mut ours = self.query(|reader, id| reader.attachments(id)).await?;
        // A session that Codex has lost has none.
        let listed = self.ask_codex("thread/attachment/list", field("limit", MAX_ATTACHMENTS)).await.ok().flatten();
        let mut all: Vec<Attachment> = listed.and_then(|listed| Fields::split(&listed).get("data")).unwrap_or_default();
        let in_codex = all.len();
        all.append(&mut ours);
        let find = || {
            request.parse::<Identity>().map(|identity| (all.iter().position(|known| identity.names(known)), identity))
        };
        match &*request.method {
            "thread/attachment/list" => Ok(Answer::of(&page_of(all, &request.fields())?)),
            "thread/attachment/add" => match find()? {
                (Some(index), _) => Ok(Answer::of(&field("outcome", "existing").with("attachment", &all[index]))),
                (None, _) if all.len() >= MAX_ATTACHMENTS || request.params.get().len() > MAX_BYTES => {
                    Err(Error::invalid("a thread takes up to 100 attachments of 64 KiB; remove one, or send less"))
                }
                (None, identity) => self.attach(identity, request.fields().get("payload")),
            },
            "thread/attachment/remove" => {
                if let (Some(index), identity) = find()? {
                    if index < in_codex {
                        self.mirror(&request.method, Fields::of(&identity)).await?;
                    }
                    self.conversation.effects.store(Write::Detach(all[index].id.clone()));
                    self.announce_attachment(&all[index], "deleted");
                }
                Ok(Answer::empty())
            }
            method => Err(Error::unsupported(method)),
        }
    }

    fn attach(
        &mut self,
        Identity { attachment_type, identity_key }: Identity,
        payload: Option<Json>,
    ) -> Result<Answer> {
        let payload = payload.ok_or_else(|| Error::invalid("payload: it is missing"))?;
        let (id, created_at) = (ItemId::generate().to_string(), self.conversation.now / 1000);
        let attachment = Attachment { id, attachment_type, identity_key, payload, created_at };
        self.conversation.effects.store(Write::Attach(attachment.clone()));
        self.announce_attachment(&attachment, "created");
        Ok(Answer::of(&field("outcome", "created").with("attachment", attachment)))
    }

    fn announce_attachment(&mut self, attachment: &Attachment, operation: &str) {
        let news = field("attachmentId", &attachment.id).with("attachmentType", &attachment.attachment_type);
        let news = news.with("identityKey", &attachment.identity_key).with("operation", operation);
        self.conversation.notify_to(self.conversation.onlookers(), "thread/attachment/updated", news);
    }

    /// A fork has its own copies, so that a worktree stays while either thread does.
    pub(super) async fn attachments_for_fork(&mut self) -> Result<Vec<Write>> {
        let copy = |attachment| Write::Attach(Attachment { id: ItemId::generate().to_string(), ..attachment });
        Ok(self.query(|reader, id| reader.attachments(id)).await?.into_iter().map(copy).collect())
    }
}
