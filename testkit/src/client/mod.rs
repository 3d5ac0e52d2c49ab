//! A client of the app-server protocol.

mod inbox;
mod outcome;
mod thread;
mod transport;
mod turn;

use std::{
    path::PathBuf,
    process::ExitStatus,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::StreamExt;
pub(crate) use inbox::Inbox;
pub use outcome::{Outcome, Status};
use serde::Deserialize;
use serde_json::{Value, json};
pub use thread::Thread;
use tokio::{
    process::Child,
    sync::{Mutex, watch},
};
use tokio_util::task::AbortOnDropHandle;
pub(crate) use transport::{Outgoing, Transport, lines};
pub use turn::{Approval, Turn};

use crate::within_deadline;

/// One connection. Clones share it, and it closes when the last clone, [`Thread`] or [`Turn`] is dropped.
#[derive(Clone)]
pub struct Client(Arc<Connection>);

struct Connection {
    inbox: Inbox,
    outgoing: Mutex<Outgoing>,
    child: Mutex<Option<Child>>,
    reading: watch::Sender<bool>,
    next_id: AtomicU64,
    project: PathBuf,
    _reader: AbortOnDropHandle<()>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

impl Client {
    pub(crate) fn new(transport: Transport, inbox: Inbox, project: PathBuf) -> Self {
        let Transport { mut incoming, outgoing, child } = transport;
        let (reading, mut may_read) = watch::channel(true);
        let log = inbox.clone();
        let reader = tokio::spawn(async move {
            while let Some(line) = incoming.next().await {
                drop(may_read.wait_for(|reading| *reading).await);
                log.receive(&line);
            }
            log.close();
        });
        Self(Arc::new(Connection {
            inbox,
            outgoing: Mutex::new(outgoing),
            child: Mutex::new(child),
            reading,
            // Leaves the small ids to lines that a test writes by hand.
            next_id: AtomicU64::new(1000),
            project,
            _reader: AbortOnDropHandle::new(reader),
        }))
    }

    /// Does the opening handshake, with the experimental API on.
    pub async fn initialized(self) -> Self {
        self.initialize(json!({})).await;
        self
    }

    /// Does the opening handshake with `params` laid over the usual ones, and returns the server's answer.
    pub async fn initialize(&self, params: Value) -> Value {
        let usual = json!({
            "clientInfo": {"name": "testkit", "version": "1"},
            "capabilities": {"experimentalApi": true},
            // A title's request would take a reply that was scripted for the next turn.
            "tieline": {"titles": false},
        });
        let answer = self.call("initialize", overlaid(usual, params)).await;
        self.send(json!({"method": "initialized"})).await;
        answer
    }

    /// Makes a request and returns its result. An error fails the test.
    pub async fn call(&self, method: &str, params: Value) -> Value {
        self.try_call(method, params).await.unwrap_or_else(|error| panic!("`{method}` failed: {error:?}"))
    }

    pub async fn try_call(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        let (id, from) = (self.0.next_id.fetch_add(1, Ordering::Relaxed), self.0.inbox.len());
        self.send(json!({"id": id, "method": method, "params": params})).await;
        let is_answer = |message: &Value| message["id"] == id && message.get("method").is_none();
        let mut answer = self.0.inbox.take(&format!("the answer to `{method}`"), from, is_answer).await;
        match answer.get("error") {
            Some(error) => Err(RpcError::deserialize(error).expect("errors are checked on arrival")),
            None => Ok(answer["result"].take()),
        }
    }

    /// The `data` of every page of a list method.
    pub async fn list_all(&self, method: &str, mut params: Value) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let mut page = self.call(method, params.clone()).await;
            all.append(page["data"].as_array_mut().expect("a page has data"));
            params["cursor"] = page["nextCursor"].take();
            if params["cursor"].is_null() {
                return all;
            }
        }
    }

    /// Sends any message, and waits for no answer.
    pub async fn send(&self, message: Value) {
        self.expect_answer(&message);
        self.write(message.to_string().as_bytes()).await;
    }

    /// Sends any bytes as one line or frame.
    pub async fn send_line(&self, line: impl AsRef<[u8]>) {
        let line = line.as_ref();
        if let Ok(message) = serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
            self.expect_answer(&message);
        }
        self.write(line).await;
    }

    fn expect_answer(&self, message: &Value) {
        if let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) {
            self.0.inbox.expect_answer(id, method);
        }
    }

    async fn write(&self, line: &[u8]) {
        let written = within_deadline("the server to read", async { self.0.outgoing.lock().await.send(line).await });
        written.await.unwrap_or_else(|error| panic!("cannot write to the server: {error}"));
    }

    /// Takes the oldest `method` notification not taken yet, waiting for one if need be, and returns its `params`.
    pub async fn next(&self, method: &str) -> Value {
        self.next_where(method, |_| true).await
    }

    /// Like [`next`](Self::next), for a notification whose `params` are `wanted`.
    pub async fn next_where(&self, method: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let is_wanted = |message: &Value| message["method"] == method && wanted(&message["params"]);
        self.next_message(&format!("`{method}`"), is_wanted).await["params"].take()
    }

    /// Takes the oldest whole message of any kind that is `wanted`, such as the answer to a raw line.
    pub async fn next_message(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        self.0.inbox.take(what, 0, wanted).await
    }

    /// Takes the oldest request from the server, whichever thread it is for.
    pub async fn next_approval(&self) -> Approval {
        Approval::new(self.clone(), self.next_message("a request from the server", is_request).await)
    }

    /// Every message so far, taken or not, in order.
    pub fn received(&self) -> Vec<Value> {
        self.0.inbox.select(0, |_| true)
    }

    /// The `params` of every `method` notification or request so far.
    pub fn seen(&self, method: &str) -> Vec<Value> {
        let messages = self.0.inbox.select(0, |message| message["method"] == method);
        messages.into_iter().map(|mut message| message["params"].take()).collect()
    }

    /// Exempts a method from the schema check.
    pub fn allow(&self, method: &str) {
        self.0.inbox.allow(method);
    }

    /// Stops reading, as a stalled client does, so that the server's writes back up.
    pub fn pause_reading(&self) {
        self.0.reading.send_replace(false);
    }

    pub fn resume_reading(&self) {
        self.0.reading.send_replace(true);
    }

    /// Hangs up, and waits for the server to do the same.
    pub async fn close(&self) {
        self.0.outgoing.lock().await.close().await;
        self.closed().await;
    }

    /// Waits for the server to hang up.
    pub async fn closed(&self) {
        self.0.inbox.closed().await;
    }

    /// The id of the stdio server's process.
    pub async fn pid(&self) -> u32 {
        self.with_child(async |child| child.id().expect("the server has exited")).await
    }

    /// Ends the stdio server's process with SIGKILL.
    pub async fn kill(&self) {
        self.with_child(async |child| child.kill().await.unwrap()).await;
    }

    /// Waits for the stdio server's process to end.
    pub async fn exit_status(&self) -> ExitStatus {
        within_deadline("the server to exit", self.with_child(async |child| child.wait().await.unwrap())).await
    }

    async fn with_child<T>(&self, act: impl AsyncFnOnce(&mut Child) -> T) -> T {
        act(self.0.child.lock().await.as_mut().expect("only a stdio client has a process")).await
    }
}

fn is_request(message: &Value) -> bool {
    message.get("id").is_some() && message.get("method").is_some()
}

fn overlaid(mut base: Value, top: Value) -> Value {
    let Value::Object(top) = top else { panic!("parameters must be an object, not {top}") };
    base.as_object_mut().expect("the usual parameters are an object").extend(top);
    base
}

fn text_at(value: &Value, pointer: &str) -> String {
    value
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_else(|| panic!("no text at {pointer} in {value}"))
        .to_owned()
}
