use std::{sync::Arc, time::Instant};

use axum::http::HeaderMap;
use serde_json::Value;

/// What a model was asked.
#[derive(Clone, Debug)]
pub struct Request {
    pub body: Arc<Value>,
    pub at: Instant,
    pub(super) headers: HeaderMap,
    /// Unique among all the APIs of this process, so that no two replies share an id.
    pub(super) serial: usize,
}

impl Request {
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether any text in the request holds `marker`, the system prompt and the tools included.
    pub fn contains(&self, marker: &str) -> bool {
        text_of([&*self.body]).contains(marker)
    }

    /// The conversation part: Anthropic's `messages`, or the Responses API's `input`.
    pub fn messages(&self) -> &[Value] {
        match self.body.get("messages").or(self.body.get("input")) {
            Some(Value::Array(messages)) => messages,
            Some(text) => std::slice::from_ref(text),
            None => &[],
        }
    }

    /// Every string in the conversation part, one per line, in order.
    pub fn conversation(&self) -> String {
        text_of(self.messages())
    }

    /// Claude's first prompt, without the reminders that go before it.
    pub fn prompt(&self) -> String {
        let content = &self.messages()[0]["content"];
        members(content).last().map_or(content, |block| &block["text"]).as_str().unwrap_or_default().to_owned()
    }

    /// How often `marker` occurs in the conversation part.
    pub fn count(&self, marker: &str) -> usize {
        self.conversation().matches(marker).count()
    }

    /// The text of each tool result in the conversation, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let blocks = self.messages().iter().flat_map(|message| members(&message["content"]).iter().chain([message]));
        let results = blocks.filter_map(|block| match block["type"].as_str()? {
            "tool_result" => Some(text_of([&block["content"]])),
            "function_call_output" | "custom_tool_call_output" => Some(text_of([&block["output"]])),
            _ => None,
        });
        results.collect()
    }

    /// The tools on offer. One in a namespace is named `NAMESPACE__NAME`.
    pub fn tool_names(&self) -> Vec<String> {
        let name = |tool: &Value| tool["name"].as_str().or(tool["type"].as_str()).unwrap_or_default().to_owned();
        let names = members(&self.body["tools"]).iter().flat_map(|tool| match members(&tool["tools"]) {
            [] => vec![name(tool)],
            inner => inner.iter().map(|inner| format!("{}__{}", name(tool), name(inner))).collect(),
        });
        names.collect()
    }

    pub(super) fn id(&self, prefix: &str, index: usize) -> String {
        format!("{prefix}_{:04}{index:02}", self.serial)
    }
}

fn members(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text_of<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    fn collect<'a>(value: &'a Value, strings: &mut Vec<&'a str>) {
        match value {
            Value::String(text) => strings.push(text),
            Value::Array(values) => values.iter().for_each(|value| collect(value, strings)),
            Value::Object(fields) => fields.values().for_each(|value| collect(value, strings)),
            _ => {}
        }
    }
    let mut strings = Vec::new();
    values.into_iter().for_each(|value| collect(value, &mut strings));
    strings.join("\n")
}
