use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering},
    },
};

use bytes::Bytes;
use futures_util::StreamExt;
use serde::Serialize;
use tieline_protocol::{
    Json, Line, LineCodec, MAX_MESSAGE_BYTES, Message, RequestId, VERSION, encode_request, encode_response,
    methods::{ClientCapabilities, ClientInfo, ClientOptions, InitializeParams, Method},
};
use tokio::{
    io::AsyncWriteExt,
    net::UnixStream,
    sync::{mpsc, oneshot},
};
use tokio_util::codec::FramedRead;

use crate::Error;

type Answer = oneshot::Sender<Result<Json, tieline_protocol::Error>>;

/// An initialized connection. Calls can overlap, and it closes when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Client {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    next_id: Arc<AtomicI64>,
}

struct Outgoing {
    line: Bytes,
    call: Option<(RequestId, Answer)>,
}

/// A notification or a request from the hub.
#[derive(Clone, Debug)]
pub struct Event {
    /// A request has one, for [`Client::answer`].
    pub id: Option<RequestId>,
    pub method: String,
    pub params: Json,
}

/// What the hub sends unasked, in order. Unread events queue up without delaying calls; drop this to discard them.
#[derive(Debug)]
pub struct Events(mpsc::UnboundedReceiver<Event>);

impl Events {
    /// `None` once the connection has ended.
    pub async fn next(&mut self) -> Option<Event> {
        self.0.recv().await
    }
}

impl Client {
    pub(crate) async fn initialize(stream: UnixStream, name: &str, unwanted: &[&str]) -> Result<(Self, Events), Error> {
        let ((outgoing, queued), (events, received)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        tokio::spawn(exchange(stream, queued, events));
        let client = Self { outgoing, next_id: Arc::default() };
        let params = InitializeParams {
            client_info: ClientInfo { name: name.to_owned(), version: VERSION.to_owned() },
            capabilities: Some(ClientCapabilities {
                experimental_api: true,
                opt_out_notification_methods: Some(unwanted.iter().map(ToString::to_string).collect()),
            }),
            tieline: ClientOptions { keep_turns: true, titles: None },
        };
        client.call(&params).await?;
        Ok((client, Events(received)))
    }

    pub async fn call<M: Method>(&self, params: &M) -> Result<M::Response, Error> {
        Ok(serde_json::from_str(self.call_raw(M::NAME, params).await?.get())?)
    }

    /// Calls a method that has no [`Method`] type.
    pub async fn call_raw(&self, method: &str, params: &(impl Serialize + ?Sized)) -> Result<Json, Error> {
        let id = RequestId::Number(self.next_id.fetch_add(1, Ordering::Relaxed));
        let (answer, answered) = oneshot::channel();
        self.send(encode_request(&id, method, params), Some((id, answer)))?;
        Ok(answered.await.map_err(|_| Error::Lost)??)
    }

    /// Answers a request from the hub.
    pub fn answer(
        &self,
        id: &RequestId,
        result: &Result<impl Serialize, tieline_protocol::Error>,
    ) -> Result<(), Error> {
        self.send(encode_response(Some(id), result), None)
    }

    fn send(&self, line: Bytes, call: Option<(RequestId, Answer)>) -> Result<(), Error> {
        // The hub's own refusal could not name the request, which would then wait for ever.
        if line.len() > MAX_MESSAGE_BYTES {
            return Err(tieline_protocol::Error::too_long().into());
        }
        self.outgoing.send(Outgoing { line, call }).map_err(|_| Error::Lost)
    }
}

/// Ends when the hub or every client has gone, which fails the calls that still wait.
async fn exchange(
    mut stream: UnixStream,
    mut queued: mpsc::UnboundedReceiver<Outgoing>,
    events: mpsc::UnboundedSender<Event>,
) {
    let (reader, mut writer) = stream.split();
    let calls = Mutex::new(HashMap::<RequestId, Answer>::new());
    let calls = || calls.lock().expect("nothing panics while holding it");
    let write = async {
        while let Some(Outgoing { line, call }) = queued.recv().await {
            calls().extend(call);
            // A hub that has gone may have left answers, so it is the reader that ends the exchange.
            writer.write_all(&line).await.ok();
        }
    };
    let read = async {
        let mut lines = FramedRead::new(reader, LineCodec::new(usize::MAX));
        while let Some(Ok(Line::Text(line))) = lines.next().await {
            let (id, method, params) = match Message::parse(&line) {
                Ok(Message::Request { id, method, params }) => (Some(id), method, params),
                Ok(Message::Notification { method, params }) => (None, method, params),
                Ok(Message::Response { id, result }) => {
                    if let Some(answer) = id.and_then(|id| calls().remove(&id)) {
                        answer.send(result.map(|json| json.to_owned().into())).ok();
                    }
                    continue;
                }
                Err(_) => break,
            };
            events.send(Event { id, method: method.into_owned(), params: params.to_owned().into() }).ok();
        }
    };
    tokio::select! {
        () = write => {}
        () = read => {}
    }
}
