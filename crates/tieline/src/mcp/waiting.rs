//! A call that waits for jobs: its progress, and the approvals that come up meanwhile.

use std::time::Duration;

use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use tieline_client::Error;
use tieline_protocol::methods::{ToolCallResponse, ToolCaller, ToolWait, ToolWaitParams};
use tokio::sync::mpsc;

use super::{NAME, Tools};

/// Clients give up on a call that has been silent for long.
const HEARTBEAT: Duration = Duration::from_secs(15);

impl Tools {
    pub(super) async fn finish_wait(
        &self,
        caller: ToolCaller,
        wait: ToolWait,
        context: &RequestContext<RoleServer>,
    ) -> Result<ToolCallResponse, Error> {
        let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        let mut params = ToolWaitParams { caller, wait, asks: elicitation.is_some_and(|modes| modes.supports_form()) };
        let (mut count, mut message) = (0.0, "starting".to_owned());
        loop {
            let ((sender, mut progress), sent) = (mpsc::unbounded_channel(), params.clone());
            let mut answer = std::pin::pin!(self.hub.wait(NAME, &sent, move |progress| drop(sender.send(progress))));
            let mut unasked = self.approvals.unasked.subscribe();
            loop {
                tokio::select! {
                    answer = &mut answer => return answer,
                    // The model is then told, and can send the user to another client.
                    Ok(()) = unasked.changed(), if params.asks => break,
                    Some(progress) = progress.recv() => {
                        if let Some(question) = progress.question.as_ref().filter(|question| params.asks && question.is_approval)
                            && !self.approvals.ask(&self.hub, &context.peer, &progress.thread_id, question)
                        {
                            break;
                        }
                        message = progress.to_string();
                    }
                    () = tokio::time::sleep(HEARTBEAT) => {}
                }
                if let Some(token) = context.meta.get_progress_token() {
                    count += 1.0;
                    context
                        .peer
                        .notify_progress(ProgressNotificationParam::new(token, count).with_message(&message))
                        .await
                        .ok();
                }
            }
            params.asks = false;
        }
    }
}
