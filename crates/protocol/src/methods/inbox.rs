//! The messages that wait for a thread's turn to end.

use serde::{Deserialize, Serialize};

use super::method;
use crate::{Json, ThreadId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueuedSubmission {
    pub id: String,
    pub client_user_message_id: String,
    /// A list of `UserInput`, as it was sent.
    pub input: Json,
    pub responsesapi_client_metadata: Option<Json>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueAddParams {
    pub thread_id: ThreadId,
    /// A repeat with the same id adds nothing, even once the message has been delivered.
    pub client_user_message_id: String,
    pub input: Json,
    pub responsesapi_client_metadata: Option<Json>,
}
method!("thread/queue/add": QueueAddParams => QueueEntryResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueEntryResponse {
    pub queued_submission: QueuedSubmission,
}
