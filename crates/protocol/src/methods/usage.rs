//! What was spent, and what is left.

use serde::{Deserialize, Serialize};

use super::method;
use crate::{AccountKind, AgentId, Tokens};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UsageParams {
    pub since_ms: Option<i64>,
    pub by: UsageGrouping,
    /// The IANA name of the zone in which days are counted; UTC without one.
    pub time_zone: Option<String>,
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
    /// Why there are no windows, when the agent could not say.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitWindow {
    pub used_percent: f64,
    pub window_duration_mins: Option<u64>,
    /// Unix seconds.
    pub resets_at: Option<i64>,
}
