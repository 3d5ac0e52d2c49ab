use serde_json::{Value, json};

use super::{Client, Outcome, RpcError, Turn, overlaid, text_at};

/// A thread, as one client follows it.
#[derive(Clone)]
pub struct Thread {
    pub client: Client,
    pub id: String,
    /// The result of the `thread/start`, `thread/resume` or `thread/fork` that gave this handle.
    pub opened: Value,
}

impl Client {
    /// Starts a thread that may write in the project, and asks before a command or an edit (`untrusted`).
    pub async fn start_thread(&self, model: &str) -> Thread {
        self.start_thread_with(model, json!({"sandbox": "workspace-write", "approvalPolicy": "untrusted"})).await
    }

    /// Starts a thread in the project with only `params`, so the server's own defaults apply to the rest.
    pub async fn start_thread_with(&self, model: &str, params: Value) -> Thread {
        self.open("thread/start", overlaid(json!({"model": model, "cwd": self.0.project}), params)).await
    }

    pub async fn resume(&self, id: &str) -> Thread {
        self.resume_with(id, json!({})).await
    }

    pub async fn resume_with(&self, id: &str, params: Value) -> Thread {
        self.open("thread/resume", overlaid(json!({"threadId": id}), params)).await
    }

    /// A thread's stored turns with all their items, oldest first. The thread need not be open.
    pub async fn history(&self, id: &str) -> Vec<Outcome> {
        let params = json!({"threadId": id, "sortDirection": "asc", "itemsView": "full"});
        self.list_all("thread/turns/list", params).await.into_iter().map(Outcome::stored).collect()
    }

    async fn open(&self, method: &str, params: Value) -> Thread {
        let opened = self.call(method, params).await;
        Thread { client: self.clone(), id: text_at(&opened, "/thread/id"), opened }
    }
}

impl Thread {
    /// Makes a request with this thread's id added to `params`.
    pub async fn call(&self, method: &str, params: Value) -> Value {
        self.client.call(method, self.named_in(params)).await
    }

    pub async fn try_call(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        self.client.try_call(method, self.named_in(params)).await
    }

    /// Takes this thread's next `method` notification, and returns its `params`.
    pub async fn next(&self, method: &str) -> Value {
        self.client.next_where(method, |params| params["threadId"] == self.id).await
    }

    pub async fn start_turn(&self, prompt: &str) -> Turn {
        self.start_turn_with(prompt, json!({})).await
    }

    /// Starts a turn with more `params`, such as a `model`, or an `input` in place of the prompt.
    pub async fn start_turn_with(&self, prompt: &str, params: Value) -> Turn {
        let from = self.client.0.inbox.len();
        let started = self.call("turn/start", overlaid(json!({"input": input(prompt)}), params)).await;
        Turn { thread: self.clone(), id: text_at(&started, "/turn/id"), from }
    }

    /// Runs a turn that needs no approval, and fails the test unless it completes.
    pub async fn run_turn(&self, prompt: &str) -> Outcome {
        self.start_turn(prompt).await.completed().await
    }

    /// A turn that another client started, as this one sees it.
    pub fn turn(&self, id: &str) -> Turn {
        Turn { thread: self.clone(), id: id.to_owned(), from: 0 }
    }

    /// Takes the next `turn/started`, whoever caused it.
    pub async fn next_turn(&self) -> Turn {
        self.turn(&text_at(&self.next("turn/started").await, "/turn/id"))
    }

    pub async fn fork(&self, params: Value) -> Thread {
        self.client.open("thread/fork", self.named_in(params)).await
    }

    pub async fn history(&self) -> Vec<Outcome> {
        self.client.history(&self.id).await
    }

    fn named_in(&self, params: Value) -> Value {
        overlaid(json!({"threadId": self.id}), params)
    }
}

pub(super) fn input(text: &str) -> Value {
    json!([{"type": "text", "text": text, "text_elements": []}])
}
