//! What goes into and comes out of the [`router`](super::router), and the little that it reads of each message.

use serde::Deserialize;
use serde_json::value::RawValue;
use tieline_protocol::{Delta, Error, Fields, Json, RequestId, SessionId, ThreadStatus};
use tokio::sync::{mpsc, oneshot};

use crate::CallId;

/// What reaches one thread's session, in the order in which Codex said it.
#[derive(Debug)]
pub enum Incoming {
    Delta(Delta),
    Notification {
        method: String,
        params: Json,
    },
    Request {
        id: RequestId,
        method: String,
        params: Json,
    },
    Reply {
        call: CallId,
        result: Result<Json, Error>,
    },
    /// The answer to `thread/backgroundTerminals/list`.
    Terminals(Json),
    Subagent {
        thread: Json,
        inbox: Inbox,
    },
    /// How many subagents below the thread are working.
    BusySubagents(usize),
    /// The process has gone.
    Exited(Error),
}

/// It closes when Codex has closed the thread.
pub type Inbox = mpsc::UnboundedReceiver<Vec<Incoming>>;

#[derive(Debug)]
pub enum Order {
    Request {
        method: String,
        params: Json,
        recipient: Recipient,
    },
    Respond {
        id: RequestId,
        result: Result<Json, Error>,
    },
    /// Has Codex close a thread and its subagents.
    Release(SessionId),
    /// Stops routing a thread's messages.
    Forget(SessionId),
    /// The sender is dropped once the thread has no route.
    AwaitRelease(SessionId, oneshot::Sender<()>),
    Stop(oneshot::Sender<()>),
}

#[derive(Debug)]
pub enum Recipient {
    Nobody,
    Caller(oneshot::Sender<Result<Json, Error>>),
    /// The answer names a thread, whose messages then go to the inbox.
    Opener(oneshot::Sender<Result<(Json, Inbox), Error>>),
    Session(SessionId, CallId),
    Terminals(SessionId),
    /// The answer says whose subagent a thread is, if anyone's.
    Enquiry(SessionId),
}

pub fn thread_of(params: &RawValue) -> Option<SessionId> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct About {
        thread_id: SessionId,
    }
    serde_json::from_str::<About>(params.get()).ok().map(|about| about.thread_id)
}

pub fn status_of(params: &RawValue) -> ThreadStatus {
    Fields::split(params).get("status").unwrap_or_default()
}

/// Such a message is only for those who follow its thread.
pub fn is_about_live_work(method: &str) -> bool {
    ["turn/", "item/", "hook/", "thread/status/", "thread/tokenUsage/", "serverRequest/", "error", "warning"]
        .iter()
        .any(|start| method.starts_with(start))
}

pub fn unanswered() -> Error {
    Error::failed("no client is there to answer")
}

/// Codex reports an unknown method as a bad request. An unknown value of a field reads alike, but lists no methods.
pub fn standard_error(error: Error) -> Error {
    let method = error.message.strip_prefix("Invalid request: unknown variant `").and_then(|rest| rest.split_once('`'));
    match method {
        Some((method, known)) if known.contains("`thread/start`") => Error::unsupported(method),
        _ => error,
    }
}
