//! A client inside the hub. Side turns and jobs drive threads through it, by the same methods as any other client.

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde::Serialize;
use serde_json::value::RawValue;
use tieline_agents::Context;
use tieline_protocol::{
    Error, Fields, Json, Message, RequestId,
    methods::{ClientInfo, ClientOptions, InitializeParams, Transport},
    to_json,
};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::TaskTracker;

use crate::{
    Result,
    client::{Client, ClientId, Request},
    hub::Hub,
    methods,
    outbox::Outbox,
    registry::lock,
    thread,
};

type Waiting = Arc<Mutex<HashMap<i64, oneshot::Sender<Result<Json>>>>>;

/// It hears only of the threads that it follows. Dropping it is like a stdio client's ending.
pub struct LocalClient {
    hub: Arc<Hub>,
    client: Arc<Client>,
    waiting: Waiting,
    notifications: mpsc::UnboundedReceiver<Heard>,
}

/// A notification, or a request to a thread's followers.
pub struct Heard {
    pub request: Option<i64>,
    pub method: String,
    pub params: Fields,
}

impl LocalClient {
    pub fn new(hub: &Arc<Hub>, context: Arc<Context>) -> Self {
        Self::with(hub, context, false)
    }

    /// One whose turns go on after it is dropped.
    pub fn keeping_turns(hub: &Arc<Hub>, context: Arc<Context>) -> Self {
        Self::with(hub, context, true)
    }

    fn with(hub: &Arc<Hub>, context: Arc<Context>, keep_turns: bool) -> Self {
        let client_info = ClientInfo { name: "tieline".to_owned(), version: tieline_protocol::VERSION.to_owned() };
        let client = Arc::new(Client {
            id: ClientId(hub.next_number()),
            authority: Default::default(),
            process: None,
            overrides: context.overrides.clone(),
            context,
            transport: Transport::Stdio,
            introduction: InitializeParams {
                client_info,
                capabilities: None,
                tieline: ClientOptions { titles: Some(false), keep_turns },
            },
            outbox: Arc::default(),
            left: Default::default(),
        });
        let (waiting, (sender, notifications)) = (Waiting::default(), mpsc::unbounded_channel());
        tokio::spawn(sort(client.outbox.clone(), waiting.clone(), sender));
        Self { hub: hub.clone(), client, waiting, notifications }
    }

    pub fn call<P: Serialize>(&self, method: &str, params: P) -> impl Future<Output = Result<Json>> + use<P> {
        let (id, (sender, answer)) = (self.hub.next_number(), oneshot::channel());
        lock(&self.waiting).insert(id, sender);
        let (id, pending) = (RequestId::Number(id), TaskTracker::new().token());
        methods::dispatch(
            &self.hub,
            Request::new(self.client.clone(), id, method.to_owned(), to_json(&params), pending),
        );
        async { answer.await.unwrap_or_else(|_| Err(Error::failed("the hub is stopping; try again"))) }
    }

    /// Declines a request, or passes on a person's answer to it.
    pub fn answer(&self, id: i64, result: Result<Json>) {
        self.hub.threads.send_to_all(|| thread::Message::Answer { from: self.client.id, id, result: result.clone() });
    }

    pub fn identity(&self) -> Arc<Client> {
        self.client.clone()
    }

    pub async fn next(&mut self) -> Option<Heard> {
        self.notifications.recv().await
    }
}

impl Drop for LocalClient {
    fn drop(&mut self) {
        self.client.left.cancel();
        self.client.outbox.close();
        self.hub.threads.send_to_all(|| thread::Message::ClientLeft);
    }
}

async fn sort(outbox: Arc<Outbox>, waiting: Waiting, notifications: mpsc::UnboundedSender<Heard>) {
    let hear = |request, method: Cow<'_, str>, params: &RawValue| {
        notifications.send(Heard { request, method: method.into_owned(), params: Fields::split(params) }).ok();
    };
    while let Some(bytes) = outbox.take().await {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            match Message::parse(line) {
                Ok(Message::Response { id: Some(RequestId::Number(id)), result }) => {
                    let waiter = lock(&waiting).remove(&id);
                    waiter.map(|waiter| waiter.send(result.map(|result| result.to_owned().into())));
                }
                Ok(Message::Notification { method, params }) => hear(None, method, params),
                Ok(Message::Request { id: RequestId::Number(id), method, params }) => hear(Some(id), method, params),
                _ => {}
            }
        }
    }
    lock(&waiting).clear();
}
