//! Terminals that the hub owns, and running a project in one.
//!
//! A terminal belongs to the workspace of the client that opened it, which is that client's folder.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Empty, method};
use crate::ThreadId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TerminalInfo {
    pub id: i64,
    /// The shell's name, or the command that it runs.
    pub title: String,
    pub cwd: PathBuf,
    /// Set if it runs the project. Such a terminal stays after its command has ended.
    pub run: Option<RunState>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunState {
    /// The first address on this machine that it printed.
    pub url: Option<String>,
    pub exit_code: Option<i32>,
    /// It runs, or has left something behind for its stop command.
    pub can_stop: bool,
    pub is_stopping: bool,
}

/// From then on the client gets the whole list again, as `tieline/terminal/changed`, whenever it changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TerminalListParams {}
method!("tieline/terminal/list": TerminalListParams => TerminalList);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TerminalList {
    pub terminals: Vec<TerminalInfo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// Starts the user's shell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TerminalOpenParams {
    pub cwd: PathBuf,
    pub size: Option<TerminalSize>,
}
method!("tieline/terminal/open": TerminalOpenParams => TerminalInfo);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TerminalSendParams {
    pub terminal: i64,
    pub action: TerminalAction,
}
method!("tieline/terminal/send": TerminalSendParams => Empty);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum TerminalAction {
    /// Asks for `tieline/terminal/output`, which starts with the screen and the scrollback.
    Attach,
    Detach,
    /// Says that one more `tieline/terminal/output` has been drawn.
    Drawn,
    /// Typed or pasted text.
    Write {
        text: String,
    },
    Resize {
        size: TerminalSize,
    },
    /// Ends what runs in it.
    Close,
}

/// `tieline/terminal/output`. A client that falls behind gets none until it has drawn all, and then a fresh screen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TerminalOutput {
    pub terminal: i64,
    /// In base64.
    pub data: String,
    /// Set when `data` draws everything, on an empty terminal of this size.
    pub fresh: Option<TerminalSize>,
}

/// Commands for `sh`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunCommands {
    pub run: String,
    pub stop: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunPlan {
    pub commands: RunCommands,
    /// The file that they follow from, or a model's reason.
    pub source: String,
}

/// Runs nothing, and asks no model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunDetectParams {
    pub cwd: PathBuf,
}
method!("tieline/run/detect": RunDetectParams => RunDetectResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunDetectResponse {
    pub plan: Option<RunPlan>,
}

/// Asks a model, which sees the names of files and no source. Nothing is run or saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSuggestParams {
    pub cwd: PathBuf,
    /// Its model is the one that is asked, and sees its latest messages too.
    pub thread: Option<ThreadId>,
    pub model: Option<String>,
}
method!("tieline/run/suggest": RunSuggestParams => RunPlan);

/// Keeps the user's own commands for a folder. Null goes back to detecting them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSaveParams {
    pub cwd: PathBuf,
    pub commands: Option<RunCommands>,
}
method!("tieline/run/save": RunSaveParams => Empty);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStartParams {
    pub cwd: PathBuf,
    pub commands: RunCommands,
    pub size: Option<TerminalSize>,
}
method!("tieline/run/start": RunStartParams => TerminalInfo);

/// Runs the stop command, interrupts what is left, and then kills it. A second call kills at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStopParams {
    pub terminal: i64,
}
method!("tieline/run/stop": RunStopParams => Empty);
