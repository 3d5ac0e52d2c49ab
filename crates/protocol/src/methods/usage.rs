//! What was spent, and what is left.

use serde::{Deserialize, Serialize};

use super::method;
use crate::{AccountKind, AgentId, ThreadId, Tokens};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UsageParams {
    pub since_ms: Option<i64>,
    pub by: UsageGrouping,
    /// The IANA name of the zone in which days are counted; UTC without one.
    pub time_zone: Option<String>,
    /// Asking for the limits starts the agents.
    pub without_limits: bool,
}
method!("tieline/usage/read": UsageParams => UsageResponse);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UsageGrouping {
    #[default]
    Model,
    Day,
    Project,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageResponse {
    pub rows: Vec<UsageRow>,
    pub limits: Vec<AgentLimits>,
}

/// One group's turns on one agent and kind of account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageRow {
    /// The model, day or folder.
    pub key: String,
    pub agent: AgentId,
    pub account: AccountKind,
    pub turns: u64,
    pub tokens: Tokens,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentLimits {
    pub agent: AgentId,
    pub windows: Vec<LimitWindow>,
    /// The balance that pays once a limit is reached, or `unlimited`.
    pub credits: Option<String>,
    /// Why there are no windows, when the agent could not say.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitWindow {
    /// What it limits, such as one model. Without a name it is the whole account.
    pub name: Option<String>,
    pub used_percent: f64,
    pub window_duration_mins: Option<u64>,
    /// Unix seconds.
    pub resets_at: Option<i64>,
}

/// Adds up one whole thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StatisticsParams {
    pub thread_id: ThreadId,
}
method!("tieline/thread/statistics": StatisticsParams => ThreadStatistics);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ThreadStatistics {
    pub turns: u64,
    pub tokens: Tokens,
    pub messages: ItemTotal,
    pub commands: ItemTotal,
    pub edits: ItemTotal,
    /// Of every type.
    pub items: ItemTotal,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ItemTotal {
    pub count: u64,
    /// As they are stored.
    pub bytes: u64,
}
