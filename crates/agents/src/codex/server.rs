//! One `codex app-server` process, and the handle through which tasks use it.

use std::{collections::VecDeque, os::unix::process::ExitStatusExt, time::Duration};

use anstream::adapter::strip_str;
use rustix::process::Signal;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tieline_config::Program;
use tieline_protocol::{Error, Json, RequestId, SessionId, VERSION, encode_notification, one_line, to_json};
use tokio::{
    process::ChildStderr,
    sync::{mpsc, oneshot},
};

use super::{
    Broadcast, Codex,
    messages::{Order, Recipient},
    router::Router,
};
use crate::{Child, Context, LineReader, LineWriter};

/// Codex writes each delta by itself. In a fast stream, this pause gathers dozens into one message for the hub,
/// the front and the client, and is too short to fill the pipe.
const STREAM_PAUSE: Duration = Duration::from_millis(1);
const STOP_GRACE: Duration = Duration::from_secs(2);

/// The process ends when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Server(mpsc::UnboundedSender<Order>);

impl Server {
    pub fn start(context: &Context, broadcasts: mpsc::UnboundedSender<Broadcast>) -> Result<Self, Error> {
        let program = context.environment.program(Program::Codex).map_err(Error::invalid)?;
        // Otherwise a thread stays loaded, and locked against plain `codex`, long after we have left it.
        let overrides = context.overrides.iter().map(String::as_str).chain(["thread_unload_delay_secs=0"]);
        let args: Vec<_> = ["app-server"].into_iter().chain(overrides.flat_map(|pair| ["-c", pair])).collect();
        // Codex reads the project settings of its own folder, and may let commands write there. So it gets an empty one.
        let folder = context.home.cache().join("codex");
        let mut variables = context.environment.variables().clone();
        variables.entry(tieline_config::LINK_DEPTH.to_owned()).or_insert_with(|| "1".to_owned());
        let (child, pipes) = std::fs::create_dir_all(&folder)
            .and_then(|()| Child::spawn(context, &program, &args, &variables, &folder))
            .map_err(|cause| Error::failed(format_args!("cannot start {}: {cause}", program.display())))?;

        let writer = LineWriter::new(pipes.stdin);
        let mut router = Router::new(Codex::server_key(context), writer.clone(), broadcasts);
        let greeting = json!({
            "clientInfo": { "name": "tieline", "version": VERSION },
            "capabilities": { "experimentalApi": true },
        });
        router.request("initialize", &greeting, Recipient::Nobody);
        writer.send(encode_notification("initialized", &json!({})));

        let (sender, orders) = mpsc::unbounded_channel();
        tokio::spawn(serve(child, LineReader::new(pipes.stdout), pipes.stderr, router, orders));
        Ok(Self(sender))
    }

    pub fn has_ended(&self) -> bool {
        self.0.is_closed()
    }

    pub fn order(&self, order: Order) {
        self.0.send(order).ok();
    }

    /// Sends a request now. Its answer goes to `recipient`.
    pub fn send(&self, method: &str, params: impl Serialize, recipient: Recipient) {
        self.order(Order::Request { method: method.to_owned(), params: to_json(&params), recipient });
    }

    pub fn respond(&self, id: RequestId, result: Result<Json, Error>) {
        self.order(Order::Respond { id, result });
    }

    pub async fn call(&self, method: &str, params: impl Serialize) -> Result<Json, Error> {
        let (sender, answer) = oneshot::channel();
        self.send(method, params, Recipient::Caller(sender));
        answer.await.map_err(|_| gone())?
    }

    pub async fn ask<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Result<T, Error> {
        read_answer(method, &self.call(method, params).await?)
    }

    /// Waits until no session has `thread`. While Codex is closing one, it refuses or loses requests about it.
    pub async fn released(&self, thread: &SessionId) {
        let (sender, done) = oneshot::channel();
        self.order(Order::AwaitRelease(thread.clone(), sender));
        done.await.ok();
    }

    pub async fn stop(&self) {
        let (sender, done) = oneshot::channel();
        self.order(Order::Stop(sender));
        done.await.ok();
    }
}

pub fn gone() -> Error {
    Error::failed("Codex has exited; try again")
}

pub fn read_answer<T: DeserializeOwned>(method: &str, answer: &Json) -> Result<T, Error> {
    serde_json::from_str(answer.get()).map_err(|cause| {
        Error::failed(format_args!("cannot read Codex's answer to {method}: {cause}; update tieline or Codex"))
    })
}

async fn serve(
    mut child: Child,
    mut output: LineReader<tokio::process::ChildStdout>,
    stderr: ChildStderr,
    mut router: Router,
    mut orders: mpsc::UnboundedReceiver<Order>,
) {
    let last_words = tokio::spawn(last_lines(stderr));
    let _stopping = loop {
        let lines = async {
            if router.is_streaming() {
                tokio::time::sleep(STREAM_PAUSE).await;
            }
            output.next().await
        };
        tokio::select! {
            order = orders.recv() => match order {
                Some(Order::Stop(done)) => break Some(done),
                Some(order) => router.obey(order),
                None => break None,
            },
            lines = lines => match lines {
                Some(lines) => lines.iter().for_each(|line| router.read(line)),
                None => break None,
            },
        }
        router.flush();
    };
    // A successor must not meet this process's locks, so nobody hears of the end until it has gone.
    child.stop(STOP_GRACE).await;
    let status = child.wait().await;
    // What it wrote before it was killed is about something else.
    let was_killed = status.as_ref().is_ok_and(|status| status.signal() == Some(Signal::KILL.as_raw()));
    let last_words = last_words.await.ok().filter(|_| !was_killed).unwrap_or_default();
    let status = status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
    orders.close();
    while let Ok(order) = orders.try_recv() {
        router.obey(order);
    }
    router.end(&Error::failed(format_args!("Codex exited ({status}){last_words}; the next turn starts it again")));
}

async fn last_lines(stderr: ChildStderr) -> String {
    const KEPT: usize = 4;
    let (mut reader, mut kept) = (LineReader::new(stderr), VecDeque::new());
    while let Some(lines) = reader.next().await {
        kept.extend(lines.iter().map(|line| one_line(&strip_str(&String::from_utf8_lossy(line)).to_string(), 300)));
        kept.drain(..kept.len().saturating_sub(KEPT));
    }
    if kept.is_empty() { String::new() } else { format!(": {}", Vec::from(kept).join(" ")) }
}
