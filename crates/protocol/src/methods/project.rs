//! Editing a workspace's files, and committing them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Change, FileContent, method};
use crate::ThreadId;

/// Once its links are followed, `path` must be inside one of `roots`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub roots: Vec<PathBuf>,
    pub path: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileListParams {
    pub place: Place,
}
method!("tieline/file/list": FileListParams => FolderListing);

/// Names, sorted without regard to case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FolderListing {
    pub folders: Vec<String>,
    pub files: Vec<String>,
    pub truncated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileOpenParams {
    pub place: Place,
    /// With this version on disk, no content is sent.
    pub known_version: Option<String>,
}
method!("tieline/file/open": FileOpenParams => OpenedFile);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenedFile {
    /// Text has no BOM, and `\n` for each line ending.
    pub content: Option<FileContent>,
    pub version: String,
    /// Why it cannot be saved.
    pub read_only: Option<String>,
}

/// Replaces a text file in one step, if it is still at `version`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSaveParams {
    pub place: Place,
    pub text: String,
    pub version: String,
}
method!("tieline/file/save": FileSaveParams => SavedFile);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedFile {
    /// What is on disk now. Empty if the file has gone.
    pub version: String,
    /// Set if nothing was saved, because the file has changed: the hunks that would turn it into `text`.
    pub conflict: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitStatusParams {
    pub cwd: PathBuf,
}
method!("tieline/git/status": GitStatusParams => GitStatus);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitStatus {
    /// The top of the working tree.
    pub root: PathBuf,
    pub branch: Option<String>,
    /// Commits that its upstream lacks, if it has one.
    pub ahead: Option<u32>,
    pub files: Vec<GitFile>,
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GitFile {
    /// Relative to the root.
    pub path: String,
    pub change: Change,
    /// The index has a change to it.
    pub staged: bool,
    /// What is staged differs from the file, so committing the file would replace it.
    pub partly_staged: bool,
    pub conflicted: bool,
}

/// From the last commit to the working tree, with untracked files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitDiffParams {
    pub cwd: PathBuf,
    /// Relative to the root.
    pub paths: Vec<String>,
}
method!("tieline/git/diff": GitDiffParams => GitDiff);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitDiff {
    pub patch: String,
    pub truncated: bool,
}

/// Has a model draft a subject, from the files' diff and the thread's last request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitSubjectParams {
    pub cwd: PathBuf,
    pub paths: Vec<String>,
    pub thread: Option<ThreadId>,
    pub model: Option<String>,
}
method!("tieline/git/subject": GitSubjectParams => GitSubject);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitSubject {
    pub subject: String,
}

/// Commits these files as they are on disk. Whatever else is staged stays so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitCommitParams {
    pub cwd: PathBuf,
    pub paths: Vec<String>,
    pub message: String,
}
method!("tieline/git/commit": GitCommitParams => GitOutcome);

/// Pushes the branch, and never forces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitPushParams {
    pub cwd: PathBuf,
}
method!("tieline/git/push": GitPushParams => GitOutcome);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitOutcome {
    pub succeeded: bool,
    /// What git and its hooks printed.
    pub output: String,
}
