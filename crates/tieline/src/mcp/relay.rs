//! Keeping a session's messages and results safe from the loss of a hub.

use tieline_client::Error;
use tieline_protocol::{
    ItemId,
    methods::{MessageExpectParams, ToolCallParams, ToolCallResponse},
};

use super::{NAME, Tools};

/// The hub holds these calls while they wait, and must see their connection close when they are cancelled.
pub const WAITING_TOOLS: [&str; 2] = ["send", "receipt"];
const STARTING_TOOLS: [&str; 3] = ["run", "reply", "review"];

impl Tools {
    /// With an id, a message can be sent again to the next hub.
    pub(super) async fn relay(&self, mut call: ToolCallParams) -> Result<ToolCallResponse, Error> {
        if call.name == "send" && call.arguments.get("id").is_none_or(|id| id.is_null()) {
            call.arguments.insert("id".to_owned(), ItemId::generate().to_string().into());
        }
        self.hub.wait(NAME, &call, drop).await
    }

    /// An idle plain session makes no call, so nothing else would start the hub that finishes its jobs after a crash.
    pub(super) fn expect_results(&self, ToolCallParams { caller, name, .. }: ToolCallParams) {
        if caller.thread.is_some() || !STARTING_TOOLS.contains(&&*name) {
            return;
        }
        let (hub, session) = (self.hub.clone(), caller.session.clone());
        let task = tokio::spawn(async move { hub.wait(NAME, &MessageExpectParams { caller }, drop).await });
        let earlier =
            self.expecting.lock().expect("nothing panics while holding it").insert(session, task.abort_handle());
        earlier.inspect(tokio::task::AbortHandle::abort);
    }
}
