//! Everything that one connection received, in order, checked as it arrives.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use tokio::sync::watch;

use crate::{
    schema,
    wait::{abridged, watch_for},
};

#[derive(Clone)]
pub(crate) struct Inbox(watch::Sender<Log>);

#[derive(Default)]
struct Log {
    messages: Vec<Value>,
    /// The indexes of the messages that a test has taken.
    taken: HashSet<usize>,
    /// The method of each unanswered request, by its id.
    asked: HashMap<String, String>,
    allowed: HashSet<String>,
    check_schema: bool,
    violation: Option<String>,
    closed: bool,
}

impl Inbox {
    pub fn new(check_schema: bool) -> Self {
        Self(watch::Sender::new(Log { check_schema, ..Log::default() }))
    }

    pub fn allow(&self, method: &str) {
        self.0.send_if_modified(|log| log.allowed.insert(method.to_owned()));
    }

    pub fn expect_answer(&self, id: &Value, method: &str) {
        self.0.send_modify(|log| drop(log.asked.insert(id.to_string(), method.to_owned())));
    }

    pub fn receive(&self, line: &str) {
        self.0.send_modify(|log| {
            let verdict = serde_json::from_str(line).map_err(|error| error.to_string()).and_then(|message| {
                let verdict = log.check(&message);
                log.messages.push(message);
                verdict
            });
            if let Err(why) = verdict {
                log.violation.get_or_insert(format!("the server broke the protocol: {why}\nin {}", abridged(line)));
            }
        });
    }

    pub fn close(&self) {
        self.0.send_modify(|log| log.closed = true);
    }

    pub fn len(&self) -> usize {
        self.0.borrow().messages.len()
    }

    pub fn select(&self, from: usize, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        self.0.borrow().messages[from..].iter().filter(|message| wanted(message)).cloned().collect()
    }

    /// Shows `wanted` each message from index `from` on, once, and returns the first that it accepts.
    pub async fn find(&self, what: &str, from: usize, wanted: impl FnMut(&Value) -> bool) -> Value {
        self.search(what, from, false, wanted).await.1
    }

    /// Like [`find`](Self::find), but a message is only ever taken once.
    pub async fn take(&self, what: &str, from: usize, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        loop {
            let (index, message) = self.search(what, from, true, &mut wanted).await;
            if self.0.send_if_modified(|log| log.taken.insert(index)) {
                return message;
            }
        }
    }

    async fn search(
        &self,
        what: &str,
        mut next: usize,
        skip_taken: bool,
        mut wanted: impl FnMut(&Value) -> bool,
    ) -> (usize, Value) {
        self.wait(what, |log| {
            let unseen = std::mem::replace(&mut next, log.messages.len())..log.messages.len();
            let mut candidates = unseen.filter(|index| !(skip_taken && log.taken.contains(index)));
            candidates.find(|index| wanted(&log.messages[*index])).map(|index| (index, log.messages[index].clone()))
        })
        .await
    }

    pub async fn closed(&self) {
        self.wait("the connection to close", |log| log.closed.then_some(())).await;
    }

    async fn wait<T>(&self, what: &str, mut look: impl FnMut(&Log) -> Option<T>) -> T {
        let outcome = watch_for(&self.0, |log| match &log.violation {
            Some(violation) => Some(Err(violation.clone())),
            None => look(log).map(Ok).or_else(|| log.closed.then(|| Err("the connection closed".to_owned()))),
        });
        match outcome.await.unwrap_or_else(|| Err("timed out".to_owned())) {
            Ok(found) => found,
            Err(why) => panic!("waiting for {what}: {why}\n{}", self.report()),
        }
    }

    pub fn violation(&self) -> Option<String> {
        self.0.borrow().violation.clone()
    }

    /// The latest messages, for a failure report.
    pub fn report(&self) -> String {
        let messages = &self.0.borrow().messages;
        let latest = &messages[messages.len().saturating_sub(20)..];
        latest.iter().map(|message| format!("  < {}\n", abridged(&message.to_string()))).collect()
    }
}

impl Log {
    fn check(&mut self, message: &Value) -> Result<(), String> {
        let exempt = |method: &str| !self.check_schema || schema::is_exempt(method) || self.allowed.contains(method);
        if let Some(method) = message["method"].as_str() {
            return if exempt(method) { Ok(()) } else { schema::check_call(method, message) };
        }
        let asked = self.asked.remove(&message["id"].to_string());
        match (message.get("result"), message.get("error"), asked) {
            (Some(_), None, Some(method)) if exempt(&method) => Ok(()),
            (Some(result), None, Some(method)) => {
                schema::check_result(&method, result).map_err(|why| format!("the result of `{method}` {why}"))
            }
            (Some(_), None, None) => {
                Err("a result for a request that was not made, or was answered already".to_owned())
            }
            // A line that could not be parsed is answered too, so an error needs no known request.
            (None, Some(error), _) => schema::check_error(error),
            _ => Err("a message needs one of `method`, `result` and `error`".to_owned()),
        }
    }
}
