//! Moving history in and out. Where a method takes a `thread`, that is any reference that `tieline/thread/find` takes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::method;
use crate::{SessionId, ThreadId};

/// A program that keeps sessions of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Vendor {
    Claude,
    Codex,
}

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    /// The name of its agent, and of its executable.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }
}

/// Imports what is new in the native sessions of the client's folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncParams {
    /// Of every folder.
    pub all: bool,
    /// Send [`SyncProgress`] meanwhile.
    pub progress: bool,
}
method!("tieline/history/sync": SyncParams => SyncResponse);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SyncResponse {
    /// The threads that are new or have changed.
    pub threads: Vec<Imported>,
    /// How many sessions had nothing new.
    pub unchanged: usize,
    pub failures: Vec<Failure>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SyncProgress {
    pub done: usize,
    pub total: usize,
}

impl SyncProgress {
    pub const METHOD: &str = "tieline/history/sync/progress";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub path: PathBuf,
    pub message: String,
}

/// Imports all of one file's threads, or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportParams {
    pub path: PathBuf,
    #[serde(default)]
    pub replace: bool,
    /// Leave each thread in the folder that it names, where that exists.
    #[serde(default)]
    pub keep_folders: bool,
}
method!("tieline/history/import": ImportParams => ImportResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportResponse {
    /// Subagents are imported too, but not listed.
    pub threads: Vec<Imported>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub thread_id: ThreadId,
    pub status: ImportStatus,
    /// How many turns were added.
    pub turns: usize,
    /// The damaged lines of the file, which count for its first thread.
    pub skipped_lines: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ImportStatus {
    Imported,
    Updated,
    Replaced,
    /// The thread was here already.
    Skipped,
}

/// With no `thread`, it makes a bundle.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ExportParams {
    pub thread: Option<String>,
    pub format: ExportFormat,
    /// Limits a bundle to the threads in or below this folder.
    pub folder: Option<PathBuf>,
}
method!("tieline/history/export": ExportParams => ExportResponse);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ExportFormat {
    Markdown,
    #[default]
    Jsonl,
    Native,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportResponse {
    /// A private file in the home, for the caller to read and remove.
    pub path: PathBuf,
    pub threads: usize,
    pub warning: Option<String>,
}

/// Writes the thread as a new session of a vendor's own program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HandoffParams {
    pub thread: String,
    pub to: Vendor,
}
method!("tieline/history/handoff": HandoffParams => HandoffResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HandoffResponse {
    pub session_id: SessionId,
    /// For a shell.
    pub command: String,
    /// The same command, as the program's arguments and folder.
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    pub path: PathBuf,
    /// Whether anything was shortened or left out.
    pub abridged: bool,
}

/// Answers once the work is done.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactParams {
    pub thread: String,
    /// Makes a new thread in this style. Without it, the thread's own agent compacts it in place.
    pub new_thread: Option<CompactStyle>,
}
method!("tieline/history/compact": CompactParams => CompactResponse);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CompactStyle {
    /// Messages, and a summary of each tool call.
    Tools,
    Messages,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactResponse {
    /// The thread to go on in.
    pub thread_id: ThreadId,
}
