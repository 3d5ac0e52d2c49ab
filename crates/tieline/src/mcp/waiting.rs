//! A call that waits for jobs: its progress, and the approvals that come up meanwhile.

use std::time::Duration;

use rmcp::{
    RoleServer,
    model::{CallToolResponse, ProgressNotificationParam},
    service::RequestContext,
};
use tieline_client::Error;
use tieline_protocol::methods::ToolWaitParams;
use tokio::sync::mpsc;

use super::{NAME, Tools, approval::Form, complete};

/// Clients give up on a call that has been silent for long.
const HEARTBEAT: Duration = Duration::from_secs(15);

impl Tools {
    pub(super) async fn finish_wait(
        &self,
        mut params: ToolWaitParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Error> {
        let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        params.asks &= elicitation.is_some_and(|modes| modes.supports_form());
        let takes_requests = context.protocol_version().is_none_or(|version| version.has_initialize());
        let (mut count, mut message) = (0.0, "starting".to_owned());
        loop {
            let ((sender, mut progress), sent) = (mpsc::unbounded_channel(), params.clone());
            let mut answer = std::pin::pin!(self.hub.wait(NAME, &sent, move |progress| drop(sender.send(progress))));
            let mut unanswered = self.forms.unanswered.subscribe();
            loop {
                tokio::select! {
                    answer = &mut answer => return answer.map(complete),
                    Ok(()) = unanswered.changed(), if params.asks => break,
                    Some(progress) = progress.recv() => {
                        if let Some(question) = progress.question.as_ref().filter(|question| params.asks && question.is_approval) {
                            let form = Form::new(&progress.thread_id, question);
                            if !takes_requests {
                                return Ok(form.into_result(&params.wait).into());
                            } else if !self.forms.send(&self.hub, &context.peer, form) {
                                break;
                            }
                        }
                        message = progress.to_string();
                    }
                    () = tokio::time::sleep(HEARTBEAT) => {}
                }
                if let Some(token) = context.meta.get_progress_token() {
                    count += 1.0;
                    let progress = ProgressNotificationParam::new(token, count).with_message(&message);
                    context.peer.notify_progress(progress).await.ok();
                }
            }
            // The form was not answered, so the model is told, and can send the user to another client.
            params.asks = false;
        }
    }
}
