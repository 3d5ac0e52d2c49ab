use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{AgentId, CODEX_VERSION, ThreadId, Turn, TurnId};

/// Times are Unix seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Thread {
    pub id: ThreadId,
    pub session_id: String,
    pub forked_from_id: Option<ThreadId>,
    pub parent_thread_id: Option<ThreadId>,
    pub name: Option<String>,
    pub preview: String,
    pub ephemeral: bool,
    pub history_mode: String,
    pub model_provider: String,
    pub model: Option<String>,
    pub reasoning_effort: Option<String>,
    pub created_at: i64,
    pub updated_at: i64,
    pub recency_at: Option<i64>,
    pub status: ThreadStatus,
    pub cwd: PathBuf,
    pub cli_version: String,
    pub originator: Option<String>,
    pub source: Source,
    pub thread_source: Option<String>,
    pub can_accept_direct_input: Option<bool>,
    pub agent_nickname: Option<String>,
    pub agent_role: Option<String>,
    pub project_id: Option<String>,
    pub git_info: Option<GitInfo>,
    pub turns: Vec<Turn>,
    pub tieline: ThreadFacts,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Thread {
    /// A new, empty thread with a fresh id.
    pub fn new(cwd: PathBuf, now_ms: i64) -> Self {
        let (id, now) = (ThreadId::generate(), now_ms / 1000);
        Self {
            session_id: id.to_string(),
            id,
            history_mode: "paginated".to_owned(),
            created_at: now,
            updated_at: now,
            recency_at: Some(now),
            cwd,
            cli_version: CODEX_VERSION.to_owned(),
            ..Self::default()
        }
    }
}

/// What tieline adds to a thread.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ThreadFacts {
    /// The agent that runs its next turn.
    pub agent: AgentId,
}

/// What started a thread. Codex reports `vscode` for every app-server client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Source(Value);

impl Source {
    pub fn named(kind: &str) -> Self {
        Self(kind.into())
    }

    /// A subagent that `parent` started, `depth` levels below a person's thread.
    pub fn subagent(parent: &ThreadId, depth: u32) -> Self {
        Self(serde_json::json!({ "subAgent": { "thread_spawn": { "parent_thread_id": parent, "depth": depth } } }))
    }

    pub fn parent(&self) -> Option<ThreadId> {
        self.0.pointer("/subAgent/thread_spawn/parent_thread_id")?.as_str().map(ThreadId::from)
    }

    /// The name by which `thread/list` filters.
    pub fn kind(&self) -> &str {
        match (self.0.as_str(), self.0.get("subAgent")) {
            (Some(kind), _) => kind,
            (None, None) => "unknown",
            (None, Some(how)) if how == "review" => "subAgentReview",
            (None, Some(how)) if how == "compact" => "subAgentCompact",
            (None, Some(how)) if how.get("thread_spawn").is_some() => "subAgentThreadSpawn",
            (None, Some(_)) => "subAgentOther",
        }
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::named("vscode")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ThreadStatus {
    Idle,
    SystemError,
    Active {
        active_flags: Vec<ActiveFlag>,
    },
    #[default]
    #[serde(other)]
    NotLoaded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ActiveFlag {
    WaitingOnApproval,
    #[serde(other)]
    WaitingOnUserInput,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GitInfo {
    pub sha: Option<String>,
    pub branch: Option<String>,
    /// Never holds credentials.
    pub origin_url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadState {
    pub first_unread: Option<UnreadPosition>,
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum UnreadPosition {
    ThreadStart,
    Turn { turn_id: TurnId },
}
