//! A job's approval, put to the user of the MCP client. The model that made the call never sees it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use rmcp::{
    Peer, RoleServer,
    model::{ClientResult, ElicitRequest, ElicitationAction, ServerRequest},
};
use serde_json::json;
use tieline_client::Hub;
use tieline_protocol::{Question, ThreadId, methods::JobApproveParams};
use tokio::sync::watch;

#[derive(Default)]
pub struct Approvals {
    /// Those that were put to the user, and whether the client showed each. A form outlasts the call that opened it.
    asked: Mutex<HashMap<(ThreadId, i64), bool>>,
    /// Changes when a form comes back with no answer.
    pub unasked: watch::Sender<()>,
}

impl Approvals {
    fn asked(&self) -> MutexGuard<'_, HashMap<(ThreadId, i64), bool>> {
        self.asked.lock().expect("nothing panics while holding it")
    }

    /// Opens a form, once for each approval. Returns false if that has come back with no answer.
    pub fn ask(self: &Arc<Self>, hub: &Hub, peer: &Peer<RoleServer>, job: &ThreadId, question: &Question) -> bool {
        let key = (job.clone(), question.id);
        if let Some(&is_shown) = self.asked().get(&key) {
            return is_shown;
        }
        self.asked().insert(key.clone(), true);
        let (approvals, hub, peer) = (self.clone(), hub.clone(), peer.clone());
        let message = format!("The tieline job {job} needs your approval.\n{}", question.text);
        tokio::spawn(async move {
            match elicit(&peer, message).await {
                // It may have been answered in another client meanwhile.
                Some(allow) => {
                    drop(super::ask(&hub, &JobApproveParams { job: key.0.to_string(), question: key.1, allow }).await)
                }
                None => {
                    approvals.asked().insert(key, false);
                    approvals.unasked.send_replace(());
                }
            }
        });
        true
    }
}

async fn elicit(peer: &Peer<RoleServer>, message: String) -> Option<bool> {
    // A client may accept a form that has no fields without showing it.
    let allow = json!({"type": "boolean", "title": "Allow it, this once"});
    let form = json!({"type": "object", "properties": {"allow": allow}, "required": ["allow"]});
    let params = serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": form})).ok()?;
    match peer.send_request(ServerRequest::ElicitRequest(ElicitRequest::new(params))).await.ok()? {
        ClientResult::ElicitResult(result) if result.action == ElicitationAction::Accept => {
            result.content?.get("allow")?.as_bool()
        }
        ClientResult::ElicitResult(result) if result.action == ElicitationAction::Decline => Some(false),
        _ => None,
    }
}
