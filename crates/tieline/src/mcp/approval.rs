//! A job's approval, put to the user of the MCP client as a form. The model that made the call never sees it.
//!
//! From the protocol of 2026 on, a call returns with the form and is made again with the answer. Before that, the
//! server sends a request of its own while the call goes on.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use rmcp::{
    Peer, RoleServer,
    model::{
        CallToolRequestParams, ClientResult, ElicitRequest, ElicitResult, ElicitationAction, InputRequest,
        InputRequiredResult, ServerRequest,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tieline_client::Hub;
use tieline_protocol::{
    Question, ThreadId,
    methods::{JobApproveParams, ToolWait},
    to_json,
};
use tokio::sync::watch;

const FORM_NAME: &str = "approval";

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Approval {
    job: ThreadId,
    question: i64,
}

pub struct Form {
    approval: Approval,
    request: ElicitRequest,
}

impl Form {
    pub fn new(job: &ThreadId, question: &Question) -> Self {
        let message = format!("The tieline job {job} needs your approval.\n{}", question.text);
        // A client may accept a form that has no fields without showing it.
        let allow = json!({"type": "boolean", "title": "Allow it, this once"});
        let schema = json!({"type": "object", "properties": {"allow": allow}, "required": ["allow"]});
        let params = serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": schema}));
        let request = ElicitRequest::new(params.expect("the form is a valid one"));
        Self { approval: Approval { job: job.clone(), question: question.id }, request }
    }

    /// The answer to a call, which the client then makes again. It carries all that is needed to go on.
    pub fn into_result(self, wait: &ToolWait) -> InputRequiredResult {
        let requests = [(FORM_NAME.to_owned(), InputRequest::Elicitation(self.request))];
        InputRequiredResult::new(Some(requests.into()), Some(to_json(&(self.approval, wait)).to_string()))
    }
}

/// For a call that is made again: passes its answer on, and gives its wait and whether it had an answer.
pub async fn take_up(hub: &Hub, request: &CallToolRequestParams) -> Option<(ToolWait, bool)> {
    let (approval, wait): (Approval, ToolWait) = serde_json::from_str(request.request_state.as_deref()?).ok()?;
    let result = request.input_responses.as_ref().and_then(|responses| responses.get(FORM_NAME));
    Some((wait, approval.answer(hub, result.and_then(|result| ElicitResult::deserialize(result).ok())).await))
}

impl Approval {
    /// Returns false if the user said neither yes nor no.
    async fn answer(&self, hub: &Hub, result: Option<ElicitResult>) -> bool {
        let allow = result.and_then(|result| match result.action {
            ElicitationAction::Accept => result.content?.get("allow")?.as_bool(),
            ElicitationAction::Decline => Some(false),
            _ => None,
        });
        let Some(allow) = allow else { return false };
        // It may have been answered in another client meanwhile.
        hub.call(super::NAME, &JobApproveParams { job: self.job.to_string(), question: self.question, allow })
            .await
            .ok();
        true
    }
}

/// The forms that were sent as requests. Such a form outlasts the call that opened it.
#[derive(Default)]
pub struct Requests {
    /// True until it has come back with no answer.
    sent: Mutex<HashMap<Approval, bool>>,
    /// Changes when one does.
    pub unanswered: watch::Sender<()>,
}

impl Requests {
    fn sent(&self) -> MutexGuard<'_, HashMap<Approval, bool>> {
        self.sent.lock().expect("nothing panics while holding it")
    }

    /// Sends each form once. Returns false if it has come back with no answer.
    pub fn send(self: &Arc<Self>, hub: &Hub, peer: &Peer<RoleServer>, Form { approval, request }: Form) -> bool {
        if let Some(&is_open) = self.sent().get(&approval) {
            return is_open;
        }
        self.sent().insert(approval.clone(), true);
        let (requests, hub, peer) = (self.clone(), hub.clone(), peer.clone());
        tokio::spawn(async move {
            let result = match peer.send_request(ServerRequest::ElicitRequest(request)).await {
                Ok(ClientResult::ElicitResult(result)) => Some(result),
                _ => None,
            };
            if !approval.answer(&hub, result).await {
                requests.sent().insert(approval, false);
                requests.unanswered.send_replace(());
            }
        });
        true
    }
}
