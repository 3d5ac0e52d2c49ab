//! Taking a thread's turns back, with what they did to files.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::method;
use crate::{Json, ThreadId};

/// Removes a turn and all after it, and takes back their changes to files: all of them, or nothing.
/// If a crash or a full disk cuts it short, its undo brings everything back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RewindParams {
    pub thread_id: ThreadId,
    /// A turn's id, or its number from 1.
    pub to: String,
    /// Only say what would happen.
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub keep_files: bool,
}
method!("tieline/thread/rewind": RewindParams => RewindResponse);

/// Takes the last rewind back: its files, and its turns unless the thread has gone on since.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RewindUndoParams {
    pub thread_id: ThreadId,
    #[serde(default)]
    pub dry_run: bool,
}
method!("tieline/thread/rewind/undo": RewindUndoParams => RewindResponse);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RewindResponse {
    /// How many turns go, or come back.
    pub turns: usize,
    /// The input of the first turn that goes, to be edited and sent again.
    pub input: Option<Json>,
    #[serde(flatten)]
    pub changes: ThreadChanges,
}

/// All that a thread has changed in files, and that is still there. It waits for the checkpoint in progress.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadDiffParams {
    pub thread_id: ThreadId,
}
method!("tieline/thread/diff": ThreadDiffParams => ThreadChanges);

/// What some turns did to files. Paths are relative to `root`, unless they are outside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadChanges {
    pub root: Option<PathBuf>,
    /// A rewind does the opposite of each.
    pub files: Vec<OwnChange>,
    /// The same changes as a unified diff. It stops at 4 MiB.
    pub patch: String,
    pub truncated: bool,
    pub left_alone: Vec<LeftAlone>,
    /// Files whose changed lines have since changed again. Any of these stops a rewind.
    pub conflicts: Vec<String>,
    /// Why the changes of some turn are not known. Only the conversation can then be rewound.
    pub missing: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnChange {
    pub path: String,
    pub change: Change,
    /// Made by an edit tool. If not, it was seen during one of the thread's commands, and is probably theirs.
    pub certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Create,
    Modify,
    Delete,
}

impl Change {
    pub fn between(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Create,
            (true, true) => Self::Modify,
            (true, false) => Self::Delete,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftAlone {
    pub path: String,
    pub reason: Unclaimed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Unclaimed {
    /// It changed when none of the thread's tools was at work on it.
    Other,
    /// It changed during one of the thread's commands, but someone else was at work too.
    Shared,
    /// No checkpoint holds it: it is ignored, outside the repository or too large.
    NotHeld,
}

/// Shows what takes up space in tieline's home, and frees what can go. It never removes a thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CleanParams {
    /// Unix milliseconds. What was last used before then goes.
    pub before_ms: i64,
    #[serde(default)]
    pub dry_run: bool,
}
method!("tieline/clean": CleanParams => CleanResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CleanResponse {
    pub rows: Vec<CleanRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CleanRow {
    pub kind: String,
    pub bytes: u64,
    /// How many files go, or for checkpoints, how many threads lose theirs.
    pub removed: usize,
    /// Not known in a dry run.
    pub freed_bytes: Option<u64>,
}
