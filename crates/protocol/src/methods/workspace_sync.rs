//! The process that keeps a copy of a project on a gateway's machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::method;
use crate::AgentId;

/// The answer is null while that folder has no sync.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkspaceSyncParams {
    pub agent: AgentId,
    pub cwd: PathBuf,
    /// Start it or stop it first.
    pub run: Option<bool>,
}
method!("tieline/workspace/sync": WorkspaceSyncParams => Option<WorkspaceSyncStatus>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceSyncStatus {
    pub state: WorkspaceSyncState,
    /// As `TARGET:PATH`.
    pub remote: String,
    /// The last cycle's report, or why there is none.
    pub detail: String,
    /// The latest lines of its output.
    pub log: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WorkspaceSyncState {
    /// The first cycle is running.
    #[default]
    Starting,
    Synced,
    /// The last cycle left some files as they were.
    Conflicts,
    /// Some files could not be copied, or the process has ended and is about to be started again.
    Failed,
    Stopped,
}
