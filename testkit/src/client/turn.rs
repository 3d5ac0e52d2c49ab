use serde_json::{Value, json};

use super::{Client, Inbox, Outcome, Status, Thread, is_request, text_at, thread::input};

/// A turn that has started. Waiting for something that it ends without fails the test at once.
#[derive(Clone)]
pub struct Turn {
    pub thread: Thread,
    pub id: String,
    /// No message before this index is about the turn.
    pub(super) from: usize,
}

/// A request from the server: an approval, a question or a call to one of the client's tools.
pub struct Approval {
    pub id: Value,
    pub method: String,
    pub params: Value,
    client: Client,
}

impl Turn {
    /// Takes this turn's next `method` notification, and returns its `params`.
    pub async fn next(&self, method: &str) -> Value {
        self.take(&format!("`{method}`"), |message| message["method"] == method).await["params"].take()
    }

    /// Takes the next `item/started` of this type, such as `commandExecution`, and returns the item.
    pub async fn item_started(&self, kind: &str) -> Value {
        self.next_item("item/started", kind).await
    }

    pub async fn item_completed(&self, kind: &str) -> Value {
        self.next_item("item/completed", kind).await
    }

    async fn next_item(&self, method: &str, kind: &str) -> Value {
        let wanted = |message: &Value| message["method"] == method && message["params"]["item"]["type"] == kind;
        self.take(&format!("`{method}` of a {kind}"), wanted).await["params"]["item"].take()
    }

    pub async fn next_approval(&self) -> Approval {
        Approval::new(self.thread.client.clone(), self.take("an approval", is_request).await)
    }

    /// Waits until the answer's deltas hold `text`.
    pub async fn wait_for_text(&self, text: &str) {
        let (what, mut streamed) = (format!("the text {text:?}"), String::new());
        let arrived = |message: &Value| {
            let is_delta = message["method"] == "item/agentMessage/delta" && self.owns(message);
            streamed.extend(message["params"]["delta"].as_str().filter(|_| is_delta));
            (is_delta && streamed.contains(text)) || self.ends_with(message)
        };
        let last = self.inbox().find(&what, self.from, arrived).await;
        assert!(!self.ends_with(&last), "the turn ended without {what}: {last}");
    }

    pub async fn steer(&self, text: &str) -> Value {
        self.thread.call("turn/steer", json!({"expectedTurnId": self.id, "input": input(text)})).await
    }

    pub async fn interrupt(&self) {
        self.thread.call("turn/interrupt", json!({"turnId": self.id})).await;
    }

    /// Waits for the end, however it comes, and returns its `turn/completed` parameters without gathering the rest.
    pub async fn ended(&self) -> Value {
        self.inbox().find("the turn to end", self.from, |message| self.ends_with(message)).await["params"].take()
    }

    /// Waits for the end, however it comes.
    pub async fn finished(&self) -> Outcome {
        let turn = self.ended().await["turn"].take();
        Outcome::live(turn, self.inbox().select(self.from, |message| self.owns(message)))
    }

    /// Waits for the end, and fails the test unless the turn completed.
    pub async fn completed(&self) -> Outcome {
        let outcome = self.finished().await;
        assert_eq!(outcome.status, Status::Completed, "the turn's error: {:?}", outcome.error);
        outcome
    }

    async fn take(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let settles = |message: &Value| (self.owns(message) && wanted(message)) || self.ends_with(message);
        let message = self.inbox().take(what, self.from, settles).await;
        assert!(wanted(&message), "the turn ended without {what}: {message}");
        message
    }

    fn inbox(&self) -> &Inbox {
        &self.thread.client.0.inbox
    }

    fn owns(&self, message: &Value) -> bool {
        let params = &message["params"];
        match params["turnId"].as_str().or(params["turn"]["id"].as_str()) {
            Some(id) => id == self.id,
            // An elicitation need not name its turn.
            None => is_request(message) && params["threadId"] == self.thread.id,
        }
    }

    fn ends_with(&self, message: &Value) -> bool {
        message["method"] == "turn/completed" && self.owns(message)
    }
}

impl Approval {
    pub(super) fn new(client: Client, mut request: Value) -> Self {
        Self {
            method: text_at(&request, "/method"),
            id: request["id"].take(),
            params: request["params"].take(),
            client,
        }
    }

    pub async fn accept(&self) {
        self.decide("accept").await;
    }

    pub async fn accept_for_session(&self) {
        self.decide("acceptForSession").await;
    }

    pub async fn decline(&self) {
        self.decide("decline").await;
    }

    /// Declines, and interrupts the turn.
    pub async fn cancel(&self) {
        self.decide("cancel").await;
    }

    /// Answers with any result.
    pub async fn answer(&self, result: Value) {
        self.client.send(json!({"id": self.id, "result": result})).await;
    }

    /// Waits until the server says that the request is settled or withdrawn.
    pub async fn resolved(&self) {
        self.client.next_where("serverRequest/resolved", |params| params["requestId"] == self.id).await;
    }

    async fn decide(&self, decision: &str) {
        self.answer(json!({"decision": decision})).await;
    }
}
