use std::{fmt::Display, ops::AddAssign};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{AgentId, Item, SessionId, TurnId};

/// `started_at` and `completed_at` are Unix seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Turn {
    pub id: TurnId,
    pub root_turn_id: Option<TurnId>,
    pub items: Vec<Item>,
    pub items_view: ItemsView,
    pub status: TurnStatus,
    pub error: Option<TurnError>,
    pub started_at: Option<i64>,
    pub completed_at: Option<i64>,
    pub duration_ms: Option<i64>,
    pub tieline: TurnFacts,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Turn {
    /// A turn in progress. The hub fills in the times and the facts.
    pub fn new(id: TurnId) -> Self {
        Self { root_turn_id: Some(id.clone()), id, ..Self::default() }
    }

    /// A turn that has ended.
    pub fn ended(id: TurnId, status: TurnStatus, error: Option<TurnError>) -> Self {
        Self { status, error, ..Self::new(id) }
    }
}

/// What tieline adds to a turn: who ran it, and who paid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnFacts {
    pub agent: AgentId,
    pub model: String,
    pub account: AccountKind,
    pub tokens: Tokens,
    /// The model that began the turn and hit a usage limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_over_from: Option<String>,
    /// It left subagents running, so the answer that the user waits for comes in a later turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub quiet: bool,
    /// The native session that the turn was copied from, if it ran outside tieline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copied_from: Option<SessionId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// The agent's to-do list, as it last stood.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checklist: Vec<PlanStep>,
}

/// A warning or a retry. Clients hear of one as it happens, and no item records it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notice {
    pub message: String,
    pub detail: Option<String>,
    pub is_retry: bool,
    /// How many of its turn's items came before it.
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    pub step: String,
    pub status: StepStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepStatus {
    Pending,
    InProgress,
    Completed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AccountKind {
    Subscription,
    ApiKey,
    CloudProvider,
    Endpoint,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemsView {
    #[default]
    NotLoaded,
    /// The first user message and the last agent message.
    Summary,
    Full,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnStatus {
    #[default]
    InProgress,
    Completed,
    Interrupted,
    #[serde(other)]
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    /// The cause and the remedy. Clients show little else.
    pub message: String,
    pub codex_error_info: Option<Value>,
    pub additional_details: Option<String>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// The error codes that tieline itself reports. Those that make a client offer a ChatGPT plan are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ErrorKind {
    ContextWindowExceeded,
    RateLimitExceeded,
    ServerOverloaded,
    ModelNotFound,
    BadRequest,
    InternalServerError,
    HttpConnectionFailed { http_status_code: Option<u16> },
    ResponseStreamDisconnected { http_status_code: Option<u16> },
    Other,
}

impl TurnError {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let codex_error_info = serde_json::to_value(kind).ok();
        Self { message: message.to_string(), codex_error_info, additional_details: None, rest: Map::new() }
    }

    pub fn other(message: impl Display) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    /// Marks it as the end of the agent's session, after which the same turn may well succeed.
    #[must_use]
    pub fn of_lost_session(mut self) -> Self {
        self.rest.insert("tieline".to_owned(), serde_json::json!({"sessionLost": true}));
        self
    }

    pub fn is_lost_session(&self) -> bool {
        self.rest.get("tieline").is_some_and(|ours| ours.get("sessionLost").is_some())
    }

    /// Whether the account can make no more requests for now.
    pub fn is_usage_limit(&self) -> bool {
        let code = self.codex_error_info.as_ref().and_then(Value::as_str);
        code.is_some_and(|code| code.ends_with("LimitExceeded"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenUsage {
    pub total: Tokens,
    /// The main agent's latest request. Over the window, it is the context gauge.
    pub last: Tokens,
    pub model_context_window: Option<u64>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// `input_tokens` includes the cached ones, and `output_tokens` the reasoning ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    pub total_tokens: u64,
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_input_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_output_tokens: u64,
}

impl Tokens {
    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            total_tokens: operation(self.total_tokens, other.total_tokens),
            input_tokens: operation(self.input_tokens, other.input_tokens),
            cached_input_tokens: operation(self.cached_input_tokens, other.cached_input_tokens),
            cache_write_input_tokens: operation(self.cache_write_input_tokens, other.cache_write_input_tokens),
            output_tokens: operation(self.output_tokens, other.output_tokens),
            reasoning_output_tokens: operation(self.reasoning_output_tokens, other.reasoning_output_tokens),
        }
    }

    /// What a running total has grown by since `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}
