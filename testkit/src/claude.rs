//! The real `claude`, driven over its stream-json protocol with no tieline between.

use futures_util::{StreamExt, stream::BoxStream};
use serde_json::{Value, json};

use crate::{
    World,
    client::{Outgoing, Transport},
    within_deadline,
};

const STREAM_JSON: &str = "-p --input-format stream-json --output-format stream-json --verbose \
    --include-partial-messages --replay-user-messages --permission-prompt-tool stdio --permission-mode manual";

/// Allows every tool that Claude asks about, and exits when dropped.
pub struct Claude {
    incoming: BoxStream<'static, String>,
    outgoing: Outgoing,
}

impl Claude {
    /// Starts it in the project with more `args`, and waits until it is ready for a prompt.
    pub async fn start(world: &World, args: &[&str]) -> Self {
        let Transport { incoming, outgoing, .. } = Transport::stdio(world.claude(STREAM_JSON.split(' ')).args(args));
        let mut claude = Self { incoming, outgoing };
        claude.send(json!({"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}})).await;
        claude.until("its answer to initialize", |message| message["type"] == "control_response").await;
        claude
    }

    pub async fn prompt(&mut self, text: &str) {
        self.send(json!({"type": "user", "message": {"role": "user", "content": text}, "parent_tool_use_id": null}))
            .await;
    }

    /// Reads on to the end of the turn, and returns the `result` message.
    pub async fn result(&mut self) -> Value {
        self.until("its result", |message| message["type"] == "result").await
    }

    /// Reads on to the next message that is `wanted`.
    pub async fn until(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = within_deadline(what, self.incoming.next()).await;
            let line = line.unwrap_or_else(|| panic!("claude exited before {what}"));
            let message: Value = serde_json::from_str(&line).expect("claude writes JSON");
            if message["request"]["subtype"] == "can_use_tool" {
                let allow = json!({"behavior": "allow", "updatedInput": message["request"]["input"]});
                let response = json!({"subtype": "success", "request_id": message["request_id"], "response": allow});
                self.send(json!({"type": "control_response", "response": response})).await;
            }
            if wanted(&message) {
                return message;
            }
        }
    }

    async fn send(&mut self, message: Value) {
        self.outgoing.send(message.to_string().as_bytes()).await.expect("claude reads its input");
    }
}
