//! One `codex app-server`, as a process or behind a socket, and the handle through which tasks use it.

use std::{
    collections::HashSet,
    os::unix::process::ExitStatusExt,
    sync::{Arc, Mutex},
    time::Duration,
};

use rustix::process::Signal;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tieline_config::Program;
use tieline_protocol::{Error, Json, RequestId, SessionId, VERSION, encode_notification, to_json};
use tokio::{
    io::{AsyncRead, AsyncWrite, DuplexStream, duplex},
    process::ChildStderr,
    sync::{mpsc, oneshot},
};

use super::{
    Broadcast, Codex,
    messages::{Order, Recipient},
    router::Router,
    user_config::Remembered,
};
use crate::{Child, Context, LineReader, LineWriter, child::last_lines};

/// Codex writes each delta by itself. In a fast stream, this pause gathers dozens into one message for the hub,
/// the front and the client, and is too short to fill the pipe.
const STREAM_PAUSE: Duration = Duration::from_millis(1);
const PIPE_BYTES: usize = 64 << 10;
const STOP_GRACE: Duration = Duration::from_secs(2);

/// The process ends when the last clone is dropped.
#[derive(Clone)]
pub struct Server {
    orders: mpsc::UnboundedSender<Order>,
    /// It is on another machine, and was started by somebody else.
    pub is_remote: bool,
    pub shared: Arc<Shared>,
}

/// What the threads in one process have in common.
#[derive(Default)]
pub struct Shared {
    pub config: Remembered,
    /// The entries of the MCP servers whose tools it has been made to keep.
    pub tool_lists: Mutex<HashSet<String>>,
}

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

        let router = greet(Codex::server_key(context), pipes.stdin, broadcasts);
        let (sender, orders) = mpsc::unbounded_channel();
        tokio::spawn(serve(child, pipes.stdout, pipes.stderr, router, orders));
        Ok(Self::new(sender, false))
    }

    fn new(orders: mpsc::UnboundedSender<Order>, is_remote: bool) -> Self {
        Self { orders, is_remote, shared: Arc::default() }
    }

    /// `carry` reads our lines from its first stream and writes Codex's to its second, until it says why it cannot.
    pub fn remote<F: Future<Output = Error> + Send + 'static>(
        key: String,
        broadcasts: mpsc::UnboundedSender<Broadcast>,
        carry: impl FnOnce(DuplexStream, DuplexStream) -> F,
    ) -> Self {
        let ((input, lines_out), (lines_in, output)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
        let (mut router, mut carrier) = (greet(key, input, broadcasts), tokio::spawn(carry(lines_out, lines_in)));
        let (sender, mut orders) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let _stopping = exchange(output, &mut router, &mut orders).await;
            if carrier.is_finished() {
                return end(router, orders, &carrier.await.unwrap_or_else(Error::failed));
            }
            end(router, orders, &gone());
            // Our last lines may interrupt a turn, which would otherwise run on there.
            tokio::time::timeout(STOP_GRACE, &mut carrier).await.ok();
            carrier.abort();
        });
        Self::new(sender, true)
    }

    pub fn has_ended(&self) -> bool {
        self.orders.is_closed()
    }

    pub fn order(&self, order: Order) {
        self.orders.send(order).ok();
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

fn greet(
    key: String,
    input: impl AsyncWrite + Unpin + Send + 'static,
    broadcasts: mpsc::UnboundedSender<Broadcast>,
) -> Router {
    let writer = LineWriter::new(input);
    let mut router = Router::new(key, writer.clone(), broadcasts);
    let greeting = json!({
        "clientInfo": { "name": "tieline", "version": VERSION },
        "capabilities": { "experimentalApi": true },
    });
    router.request("initialize", &greeting, Recipient::Nobody);
    writer.send(encode_notification("initialized", &json!({})));
    router
}

async fn serve(
    mut child: Child,
    mut output: tokio::process::ChildStdout,
    stderr: ChildStderr,
    mut router: Router,
    mut orders: mpsc::UnboundedReceiver<Order>,
) {
    let last_words = tokio::spawn(last_lines(stderr));
    let _stopping = exchange(&mut output, &mut router, &mut orders).await;
    // A successor must not meet this process's locks, so nobody hears of the end until it has gone.
    child.stop(STOP_GRACE).await;
    let status = child.wait().await;
    // What it wrote before it was killed is about something else.
    let was_killed = status.as_ref().is_ok_and(|status| status.signal() == Some(Signal::KILL.as_raw()));
    let last_words = last_words.await.ok().filter(|_| !was_killed).unwrap_or_default();
    let status = status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
    let cause = Error::failed(format_args!("Codex exited ({status}){last_words}; the next turn starts it again"));
    end(router, orders, &cause);
}

/// Runs until either side has ended. Whoever asked for the end waits on what this returns.
async fn exchange(
    output: impl AsyncRead + Unpin,
    router: &mut Router,
    orders: &mut mpsc::UnboundedReceiver<Order>,
) -> Option<oneshot::Sender<()>> {
    let mut output = LineReader::new(output);
    loop {
        let is_streaming = router.is_streaming();
        let lines = async {
            if is_streaming {
                tokio::time::sleep(STREAM_PAUSE).await;
            }
            output.next().await
        };
        tokio::select! {
            order = orders.recv() => match order? {
                Order::Stop(done) => return Some(done),
                order => router.obey(order),
            },
            lines = lines => lines?.iter().for_each(|line| router.read(line)),
        }
        router.flush();
    }
}

fn end(mut router: Router, mut orders: mpsc::UnboundedReceiver<Order>, cause: &Error) {
    orders.close();
    while let Ok(order) = orders.try_recv() {
        router.obey(order);
    }
    router.end(cause);
}
