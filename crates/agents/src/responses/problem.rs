//! What a server says has gone wrong. Servers agree on little here, so it is read from wherever they put it.

use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::ErrorKind;

#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub struct Problem {
    /// Its `code` and its `type`.
    names: Vec<String>,
    message: Option<String>,
}

impl From<Value> for Problem {
    fn from(json: Value) -> Self {
        let inner = json.get("error").filter(|inner| !inner.is_null()).unwrap_or(&json);
        let text = |name: &str| inner.get(name)?.as_str().map(str::to_owned);
        let message = inner.as_str().map(str::to_owned).or(["message", "detail", "reason"].into_iter().find_map(text));
        Self { names: ["code", "type"].into_iter().filter_map(text).collect(), message }
    }
}

impl Problem {
    /// The body of a refusal, which need not be JSON.
    pub fn in_body(body: &[u8]) -> Self {
        let Self { names, message } = serde_json::from_slice(body).unwrap_or_default();
        Self { names, message: message.or_else(|| Some(String::from_utf8_lossy(body).into_owned())) }
    }

    pub fn reason(&self) -> &str {
        self.message.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or("it gave no reason")
    }

    pub fn kind(&self) -> Option<ErrorKind> {
        self.names.iter().find_map(|name| match name.as_str() {
            "rate_limit_exceeded" | "insufficient_quota" => Some(ErrorKind::RateLimitExceeded),
            "context_length_exceeded" | "exceed_context_size_error" => Some(ErrorKind::ContextWindowExceeded),
            _ => None,
        })
    }

    /// With its semicolon, or empty.
    pub fn remedy(&self) -> &'static str {
        match self.kind() {
            Some(ErrorKind::ContextWindowExceeded) => "; set its context_window in config.toml to the model's",
            _ => "",
        }
    }

    /// Whether waiting will not help, whatever the status says.
    pub fn is_lasting(&self) -> bool {
        self.kind() == Some(ErrorKind::ContextWindowExceeded)
            || self.names.iter().any(|name| name == "insufficient_quota")
    }
}
