//! The vocabulary of tieline: the Codex app-server protocol's threads, turns and items, plus our own methods.
//!
//! Only the part that tieline acts on is typed. Everything else rides along untouched in [`Fields`] or in an
//! [`Item`]'s raw JSON, so that a new Codex feature needs no tieline release. Nothing here does I/O.
//! Start with [`Message`] for the wire and [`Thread`] for the model.

mod cap;
mod delta;
mod fields;
mod goal;
mod ids;
mod item;
mod job;
mod lines;
pub mod methods;
mod model;
mod policy;
mod review;
mod rpc;
mod settings;
mod text;
mod thread;
mod turn;

pub use cap::PROTECTED_NAMES;
pub use delta::{Delta, Stream};
pub use fields::{Fields, Json, to_json};
pub use goal::{Goal, GoalStatus};
pub use ids::{AgentId, ItemId, SessionId, ThreadId, TurnId};
pub use item::{
    ChangeKind, CommandAction, FileChange, Item, ItemBody, ItemKind, ItemStatus, MAX_OUTPUT_BYTES, ToolError,
    ToolResult, UserInput,
};
pub use job::{
    Blocked, JobResult, JobStatus, JobThread, JobUsage, Level, Outcome, Question, Recovery, Stats, Toolset,
    WorktreeReport,
};
pub use lines::{Line, LineCodec, MAX_MESSAGE_BYTES};
pub use model::{EffortOption, Model};
pub use policy::{Approval, Policy, Reviewer, Sandbox, SandboxMode};
pub use review::{Finding, ReviewTarget, Severity};
pub use rpc::{Error, Message, RequestId, encode_notification, encode_request, encode_response, parse_params};
pub use settings::{CollaborationMode, Mode, ModeSettings, PermissionProfile, Settings, SettingsChange, whole_path};
pub use text::{head_and_tail, left_out, one_line};
pub use thread::{ActiveFlag, GitInfo, ReadState, Source, Thread, ThreadFacts, ThreadStatus, UnreadPosition};
pub use turn::{
    AccountKind, ErrorKind, ItemsView, Notice, PlanStep, StepStatus, TokenUsage, Tokens, Turn, TurnError, TurnFacts,
    TurnStatus,
};

/// The version of Codex whose protocol tieline speaks, and reports to clients.
pub const CODEX_VERSION: &str = "0.177.4";
/// The Claude Code that tieline is tested with.
pub const CLAUDE_VERSION: &str = "2.1.358";

/// tieline's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The time in Unix milliseconds, the unit of the protocol's `…AtMs` fields.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
