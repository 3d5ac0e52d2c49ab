//! Sorts what one Codex process says: answers to whoever asked, and the rest by thread.
//!
//! Nothing here waits, so one slow thread holds up no other.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use tieline_protocol::{
    Delta, Error, Fields, Json, Message, RequestId, SessionId, ThreadStatus, encode_response, to_json,
};
use tokio::sync::{mpsc, oneshot};

use super::{
    Broadcast,
    messages::{
        Inbox, Incoming, Order, Recipient, is_about_live_work, standard_error, status_of, thread_of, unanswered,
    },
    requests::Requests,
};
use crate::LineWriter;

/// The hub keeps these facts itself, and sends its own notifications of them.
const HUBS_OWN: &[&str] = &[
    "thread/started",
    "thread/name/updated",
    "thread/archived",
    "thread/unarchived",
    "thread/deleted",
    "thread/section/changed",
    "thread/project/updated",
];

struct Route {
    inbox: mpsc::UnboundedSender<Vec<Incoming>>,
    batch: Vec<Incoming>,
    awaiting_release: Vec<oneshot::Sender<()>>,
}

struct Subagent {
    parent: SessionId,
    is_busy: bool,
}

pub struct Router {
    key: String,
    writer: LineWriter,
    broadcasts: mpsc::UnboundedSender<Broadcast>,
    requests: Requests,
    routes: HashMap<SessionId, Route>,
    subagents: HashMap<SessionId, Subagent>,
    /// Messages about threads that may yet turn out to be opening, or to be subagents.
    held: HashMap<SessionId, Vec<Incoming>>,
    latest: SessionId,
    deltas_in_a_row: usize,
}

#[derive(Deserialize)]
struct Described {
    thread: Description,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    id: SessionId,
    parent_thread_id: Option<SessionId>,
    status: ThreadStatus,
}

impl Router {
    pub fn new(key: String, writer: LineWriter, broadcasts: mpsc::UnboundedSender<Broadcast>) -> Self {
        let (requests, (routes, subagents, held, latest)) = (Requests::new(writer.clone()), Default::default());
        Self { key, writer, broadcasts, requests, routes, subagents, held, latest, deltas_in_a_row: 0 }
    }

    pub fn request(&mut self, method: &str, params: &impl Serialize, recipient: Recipient) {
        self.requests.send(method.to_owned(), to_json(params), recipient);
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Request { method, params, recipient } => self.requests.send(method, params, recipient),
            Order::Respond { id, result } => self.writer.send(encode_response(Some(&id), &result)),
            Order::Release(thread) => self.release(&thread),
            Order::Forget(thread) => drop(self.routes.remove(&thread)),
            Order::AwaitRelease(thread, waiter) => {
                if let Some(route) = self.routes.get_mut(&thread) {
                    route.awaiting_release.push(waiter);
                }
            }
            Order::Stop(_) => {}
        }
    }

    fn release(&mut self, thread: &SessionId) {
        let below: Vec<_> = self.subagents.extract_if(|_, subagent| subagent.parent == *thread).collect();
        below.iter().for_each(|(subagent, _)| self.release(subagent));
        self.request("thread/unsubscribe", &json!({ "threadId": thread }), Recipient::Nobody);
    }

    /// Whether Codex is in the middle of a long text.
    pub fn is_streaming(&self) -> bool {
        self.deltas_in_a_row > 8
    }

    pub fn read(&mut self, line: &[u8]) {
        let earlier_deltas = std::mem::take(&mut self.deltas_in_a_row);
        match Message::parse(line) {
            Ok(Message::Notification { method, params }) => match Delta::parse(&method, params) {
                Some((thread, delta)) => {
                    self.deltas_in_a_row = earlier_deltas + 1;
                    self.route(thread.as_str(), Incoming::Delta(delta));
                }
                None => self.notification(method.into_owned(), params),
            },
            Ok(Message::Request { id, method, params }) => {
                let request = Incoming::Request { id, method: method.into_owned(), params: params.to_owned().into() };
                match thread_of(params) {
                    Some(thread) => self.route(thread.as_str(), request),
                    None => self.broadcast(request),
                }
            }
            Ok(Message::Response { id: Some(RequestId::Number(id)), result }) => {
                if let Some(recipient) = self.requests.answered(id) {
                    self.answer(recipient, result.map(|result| result.to_owned().into()).map_err(standard_error));
                }
            }
            Ok(Message::Response { .. }) | Err(_) => tracing::warn!("Codex sent a line that is no message for us"),
        }
    }

    fn notification(&mut self, method: String, params: &RawValue) {
        let thread = match (thread_of(params), &*method) {
            (_, method) if HUBS_OWN.contains(&method) => return,
            (Some(thread), "thread/closed") => return self.close(&thread),
            (Some(_), "thread/status/changed") if status_of(params) == ThreadStatus::NotLoaded => return,
            // It follows a model's answer, and keeps its place among that thread's messages.
            (None, "account/rateLimits/updated") if self.routes.contains_key(&self.latest) => Some(self.latest.clone()),
            (thread, _) => thread,
        };
        let notification = Incoming::Notification { method, params: params.to_owned().into() };
        match thread {
            Some(thread) => self.route(thread.as_str(), notification),
            None => self.broadcast(notification),
        }
    }

    fn route(&mut self, thread: &str, incoming: Incoming) {
        if self.latest.as_str() != thread {
            self.latest = thread.into();
        }
        if let Incoming::Notification { method, params } = &incoming
            && method == "thread/status/changed"
        {
            self.set_busy(thread, matches!(status_of(params), ThreadStatus::Active { .. }));
        }
        if self.routes.contains_key(thread) {
            return self.push(thread, incoming);
        }
        // Codex announces no subagent: its messages just begin.
        if !self.held.contains_key(thread) {
            self.request("thread/read", &json!({ "threadId": thread }), Recipient::Enquiry(thread.into()));
        }
        self.held.entry(thread.into()).or_default().push(incoming);
    }

    fn push(&mut self, thread: &str, incoming: Incoming) {
        let Some(Route { batch, .. }) = self.routes.get_mut(thread) else { return };
        match (batch.last_mut(), incoming) {
            (Some(Incoming::Delta(last)), Incoming::Delta(delta)) if delta.continues(last) => last.text += &delta.text,
            (_, incoming) => batch.push(incoming),
        }
    }

    /// Hands each session what has come for it.
    pub fn flush(&mut self) {
        self.routes.values_mut().for_each(Route::flush);
    }

    fn answer(&mut self, recipient: Recipient, result: Result<Json, Error>) {
        match recipient {
            Recipient::Nobody => {}
            Recipient::Caller(caller) => drop(caller.send(result)),
            Recipient::Session(thread, call) => self.push(thread.as_str(), Incoming::Reply { call, result }),
            Recipient::Terminals(thread) => {
                result.into_iter().for_each(|list| self.push(thread.as_str(), Incoming::Terminals(list)));
            }
            Recipient::Opener(opener) => {
                let opened = result.and_then(|answer| {
                    let Described { thread } = super::server::read_answer("opening a thread", &answer)?;
                    Ok((answer, self.attach(thread.id)))
                });
                opener.send(opened).ok();
                self.pass_on_unclaimed();
            }
            Recipient::Enquiry(thread) => {
                if let Some(answer) = result.ok().filter(|_| self.held.contains_key(&thread)) {
                    self.adopt_subagent(&answer);
                }
                self.pass_on_unclaimed();
            }
        }
    }

    fn attach(&mut self, thread: SessionId) -> Inbox {
        let (inbox, receiver) = mpsc::unbounded_channel();
        self.routes.insert(thread.clone(), Route { inbox, batch: Vec::new(), awaiting_release: Vec::new() });
        for incoming in self.held.remove(&thread).unwrap_or_default() {
            self.route(thread.as_str(), incoming);
        }
        receiver
    }

    fn adopt_subagent(&mut self, answer: &Json) -> Option<()> {
        let Described { thread: Description { id, parent_thread_id, status } } =
            serde_json::from_str(answer.get()).ok()?;
        let parent = parent_thread_id.filter(|_| status != ThreadStatus::NotLoaded)?;
        let host = self.lineage(&parent).find(|above| self.routes.contains_key(*above))?.clone();
        let thread = Fields::split(answer).get::<Box<RawValue>>("thread")?.into();
        self.subagents.insert(id.clone(), Subagent { parent, is_busy: false });
        let inbox = self.attach(id);
        self.push(host.as_str(), Incoming::Subagent { thread, inbox });
        Some(())
    }

    /// A thread, its parent, and so on up.
    fn lineage<'a>(&'a self, thread: &'a SessionId) -> impl Iterator<Item = &'a SessionId> {
        std::iter::successors(Some(thread), |below| Some(&self.subagents.get(*below)?.parent))
    }

    fn set_busy(&mut self, thread: &str, is_busy: bool) {
        let Some(subagent) = self.subagents.get_mut(thread).filter(|subagent| subagent.is_busy != is_busy) else {
            return;
        };
        subagent.is_busy = is_busy;
        let parent = subagent.parent.clone();
        for above in self.lineage(&parent).cloned().collect::<Vec<_>>() {
            let busy = self.subagents.values().filter(|subagent| subagent.is_busy);
            let count = busy.filter(|subagent| self.lineage(&subagent.parent).any(|id| *id == above)).count();
            self.push(above.as_str(), Incoming::BusySubagents(count));
        }
    }

    fn close(&mut self, thread: &SessionId) {
        self.set_busy(thread.as_str(), false);
        self.subagents.remove(thread);
        self.routes.remove(thread).as_mut().map(Route::flush);
    }

    /// Once no answer can claim them, held messages are about threads that nobody has open, such as one being pinned.
    fn pass_on_unclaimed(&mut self) {
        if self.requests.recipients().any(|recipient| matches!(recipient, Recipient::Opener(_) | Recipient::Enquiry(_)))
        {
            return;
        }
        for incoming in std::mem::take(&mut self.held).into_values().flatten() {
            match incoming {
                Incoming::Request { id, .. } => self.obey(Order::Respond { id, result: Err(unanswered()) }),
                Incoming::Notification { ref method, .. } if !is_about_live_work(method) => self.broadcast(incoming),
                _ => {}
            }
        }
    }

    fn broadcast(&self, incoming: Incoming) {
        let (method, params, reply) = match incoming {
            Incoming::Notification { method, params } => (method, params, None),
            Incoming::Request { id, method, params } => {
                let ((reply, answer), writer) = (oneshot::channel(), self.writer.clone());
                tokio::spawn(async move {
                    writer.send(encode_response(Some(&id), &answer.await.unwrap_or_else(|_| Err(unanswered()))));
                });
                (method, params, Some(reply))
            }
            _ => return,
        };
        self.broadcasts.send(Broadcast { server: self.key.clone(), method, params, reply }).ok();
    }

    /// Fails all that still waits, because the process has gone.
    pub fn end(mut self, cause: &Error) {
        for recipient in self.requests.give_up() {
            self.answer(recipient, Err(cause.clone()));
        }
        self.routes.values_mut().for_each(|route| route.batch.push(Incoming::Exited(cause.clone())));
        self.flush();
    }
}

impl Route {
    fn flush(&mut self) {
        if !self.batch.is_empty() {
            self.inbox.send(std::mem::take(&mut self.batch)).ok();
        }
    }
}
