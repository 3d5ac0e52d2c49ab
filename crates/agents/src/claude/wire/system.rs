//! What Claude Code says about itself and its tasks.

use serde::Deserialize;

use super::{McpServer, SlashCommand};

#[derive(Debug, Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum System {
    /// Opens each run of the model, whatever caused it.
    Init {
        #[serde(default)]
        mcp_servers: Vec<McpServer>,
    },
    Status {
        status: Option<String>,
        compact_result: Option<String>,
        compact_error: Option<String>,
    },
    CompactBoundary {
        #[serde(default)]
        compact_metadata: Compaction,
    },
    ApiRetry(Retry),
    PermissionDenied(Denial),
    Informational {
        content: String,
        level: String,
    },
    Notification {
        text: String,
        priority: String,
    },
    #[serde(alias = "model_refusal_no_fallback", alias = "model_refusal_fallback")]
    ModelFallback {
        content: String,
    },
    SessionWritesLost,
    CommandsChanged {
        commands: Vec<SlashCommand>,
    },
    BackgroundTasksChanged {
        #[serde(default)]
        tasks: Vec<Task>,
    },
    TaskStarted(Task),
    TaskProgress(Task),
    TaskUpdated {
        task_id: String,
        patch: TaskPatch,
    },
    TaskNotification(Task),
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Default, Deserialize)]
pub struct Compaction {
    pub post_tokens: Option<u64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Retry {
    pub agent_id: String,
    pub attempt: u32,
    pub max_retries: u32,
    pub retry_delay_ms: f64,
    pub error_status: Option<u16>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Denial {
    pub tool_use_id: String,
    pub decision_reason_type: String,
    pub decision_reason: Option<String>,
    pub message: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RateLimit {
    pub status: String,
    pub resets_at: Option<i64>,
}

/// A shell command, subagent or workflow that Claude Code keeps track of.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Task {
    pub task_id: String,
    pub task_type: String,
    pub tool_use_id: String,
    pub parent_task_id: Option<String>,
    pub description: String,
    pub subagent_type: Option<String>,
    pub prompt: String,
    pub is_backgrounded: bool,
    /// Claude Code's own housekeeping.
    pub ambient: bool,
    pub status: String,
    pub summary: String,
    pub workflow_progress: Vec<WorkflowAgent>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct TaskPatch {
    pub error: Option<String>,
    pub is_backgrounded: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkflowAgent {
    pub index: u64,
    /// Each attempt has its own.
    pub agent_id: Option<String>,
    pub label: String,
    pub state: String,
    pub prompt_preview: String,
    pub result_preview: String,
    pub error: Option<String>,
}
