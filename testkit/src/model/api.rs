//! The HTTP server that plays a script and records what it was asked.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode, Uri},
    response::Response,
    routing::{MethodRouter, get, post},
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Reply, Request, anthropic, computed, http_error,
    reply::{Answer, Message},
    responses, say, tool,
};
use crate::wait::{abridged, watch_for};

/// Part of the prompt with which the Codex terminal UI asks for a thread's title.
const TITLE_PROMPT: &str = "single-line task title";
const HUB_TITLE_PROMPT: &str = "Write a title of at most";

/// A model API on loopback. A request that nothing was scripted for gets a 400, which no agent retries.
#[derive(Clone)]
pub struct ScriptedApi {
    /// The base URL as its clients want it: with `/v1` for a Responses API, without for Anthropic's.
    pub url: String,
    script: Shared,
    _server: Arc<AbortOnDropHandle<()>>,
}

type Shared = watch::Sender<Script>;

#[derive(Default)]
struct Script {
    rules: Vec<Rule>,
    queue: VecDeque<Reply>,
    pages: HashMap<String, Value>,
    requests: Vec<Request>,
    /// How many requests `next_request` has handed out.
    taken: usize,
}

struct Rule {
    marker: String,
    replies: Box<dyn Iterator<Item = Reply> + Send + Sync>,
}

impl ScriptedApi {
    /// Starts an Anthropic Messages API.
    pub async fn anthropic() -> Self {
        let routes = Router::new()
            .route("/v1/messages", replies(anthropic::render))
            .route("/v1/messages/count_tokens", post(async |_: String| Json(json!({"input_tokens": 100}))));
        Self::serve(routes, "").await
    }

    /// Starts a Responses API.
    pub async fn responses() -> Self {
        let routes = Router::new().route("/v1/responses", replies(responses::render)).fallback(get(page));
        Self::serve(routes, "/v1").await
    }

    async fn serve(routes: Router<Shared>, base: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a loopback port is free");
        let url = format!("http://{}{base}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let script = Shared::default();
        let app = routes.layer(DefaultBodyLimit::disable()).with_state(script.clone());
        let server = tokio::spawn(async move { axum::serve(listener, app).await.unwrap() });
        Self { url, script, _server: Arc::new(AbortOnDropHandle::new(server)) }
    }

    /// Queues replies. Each request that no rule answers takes the next one.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.send_modify(|script| script.queue.extend(replies));
    }

    /// A rule: requests that [contain](Request::contains) `marker` take these replies, until they run out.
    /// Rules go before the queue, the oldest first.
    pub fn when(&self, marker: &str, replies: impl IntoIterator<Item = Reply>) {
        self.rule(marker, Vec::from_iter(replies).into_iter());
    }

    /// A rule that never runs out. The empty marker matches every request.
    pub fn always(&self, marker: &str, reply: Reply) {
        self.rule(marker, std::iter::repeat(reply));
    }

    /// Rules for the hidden turns in which the Codex terminal UI and the hub ask for a title.
    pub fn answer_titles(&self, title: &str) {
        let title = json!({"title": title});
        self.always(TITLE_PROMPT, say(title.to_string()));
        self.answer_side_turns(HUB_TITLE_PROMPT, title);
    }

    /// A rule for the hub's hidden turns whose prompt holds `marker`.
    pub fn answer_side_turns(&self, marker: &str, answer: Value) {
        let reply = move |request: &Request| match request.tool_names() == ["StructuredOutput"] {
            true if request.tool_results().is_empty() => tool("StructuredOutput", answer.clone()),
            _ => say(answer.to_string()),
        };
        self.always(marker, computed(reply));
    }

    fn rule(&self, marker: &str, replies: impl Iterator<Item = Reply> + Send + Sync + 'static) {
        let rule = Rule { marker: marker.to_owned(), replies: Box::new(replies) };
        self.script.send_modify(|script| script.rules.push(rule));
    }

    /// Sets what `GET /models` lists.
    pub fn list_models(&self, ids: impl IntoIterator<Item = impl Into<String>>) {
        let data = Vec::from_iter(ids.into_iter().map(|id| json!({"id": id.into(), "object": "model"})));
        self.page("/v1/models", json!({"object": "list", "data": data}));
    }

    /// Sets what a Responses API answers to a `GET` of `path`.
    pub fn page(&self, path: &str, body: Value) {
        self.script.send_modify(|script| drop(script.pages.insert(path.to_owned(), body)));
    }

    /// Every request for a reply so far.
    pub fn requests(&self) -> Vec<Request> {
        self.script.borrow().requests.clone()
    }

    /// Frees the requests so far, which a long run has no room for.
    pub fn forget_requests(&self) {
        self.script.send_modify(|script| script.requests.clear());
    }

    pub fn last_request(&self) -> Request {
        self.script.borrow().requests.last().cloned().expect("the model has not been asked yet")
    }

    /// Waits for the request at `index`, counted from 0.
    pub async fn request(&self, index: usize) -> Request {
        self.find(&format!("request {index}"), |requests| requests.get(index).cloned()).await
    }

    /// Waits for the oldest request that this method has not returned yet.
    pub async fn next_request(&self) -> Request {
        let mut index = 0;
        self.script.send_modify(|script| (index, script.taken) = (script.taken, script.taken + 1));
        self.request(index).await
    }

    /// Waits for the first request that contains `marker`.
    pub async fn request_with(&self, marker: &str) -> Request {
        let first = |requests: &[Request]| requests.iter().find(|request| request.contains(marker)).cloned();
        self.find(&format!("a request with {marker:?}"), first).await
    }

    async fn find(&self, what: &str, pick: impl Fn(&[Request]) -> Option<Request>) -> Request {
        let found = watch_for(&self.script, |script| pick(&script.requests)).await;
        found.unwrap_or_else(|| panic!("timed out waiting for {what} to the model\n{}", self.report()))
    }

    /// The end of the latest requests, for a failure report.
    pub(crate) fn report(&self) -> String {
        let script = self.script.borrow();
        let mut report = format!("{} requests, {} queued replies unused\n", script.requests.len(), script.queue.len());
        for (index, request) in script.requests.iter().enumerate().skip(script.requests.len().saturating_sub(5)) {
            let last = request.messages().last().map(Value::to_string).unwrap_or_default();
            report += &format!("{index}: {} … {}\n", request.model(), abridged(&last));
        }
        report
    }
}

impl Script {
    fn reply_to(&mut self, request: &Request) -> Option<Reply> {
        self.requests.push(request.clone());
        let mut matching = self.rules.iter_mut().filter(|rule| request.contains(&rule.marker));
        matching.find_map(|rule| rule.replies.next()).or_else(|| self.queue.pop_front())
    }
}

fn replies(render: fn(&Message, &Request) -> Response) -> MethodRouter<Shared> {
    static SERIAL: AtomicUsize = AtomicUsize::new(0);
    post(move |State(script): State<Shared>, headers: HeaderMap, Json(body): Json<Value>| async move {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let request = Request { body: Arc::new(body), at: Instant::now(), headers, serial };
        let mut reply = None;
        script.send_modify(|script| reply = script.reply_to(&request));
        match reply.unwrap_or_else(|| http_error(400, "the test scripted no reply to this request")).answer(&request) {
            Answer::Message(message) => render(&message, &request),
            Answer::Refusal(refusal) => {
                let start = Response::builder().status(refusal.status).header("content-type", "application/json");
                let response =
                    refusal.headers.iter().fold(start, |response, (name, value)| response.header(name, value));
                response.body(refusal.body.into()).expect("the scripted status and headers are valid")
            }
        }
    })
}

async fn page(State(script): State<Shared>, uri: Uri) -> Result<Json<Value>, StatusCode> {
    script.borrow().pages.get(uri.path()).cloned().map(Json).ok_or(StatusCode::NOT_FOUND)
}
