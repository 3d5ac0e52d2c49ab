use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::AgentId;

/// The changes that a review is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ReviewTarget {
    /// Staged, unstaged and untracked.
    #[default]
    UncommittedChanges,
    /// tieline's own.
    StagedChanges,
    /// All changes to tracked files since the current branch left this one, committed or not.
    BaseBranch { branch: String },
    /// One commit, against its first parent.
    Commit { sha: String },
    /// No diff: the reviewer finds what the instructions name.
    Custom { instructions: String },
}

impl fmt::Display for ReviewTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UncommittedChanges => write!(formatter, "the uncommitted changes"),
            Self::StagedChanges => write!(formatter, "the staged changes"),
            Self::BaseBranch { branch } => write!(formatter, "the changes against {branch}"),
            Self::Commit { sha } => write!(formatter, "commit {sha}"),
            Self::Custom { instructions } => write!(formatter, "{instructions}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub file: PathBuf,
    pub line: Option<u64>,
    pub severity: Severity,
    pub title: String,
    pub body: String,
    /// With two, they agree.
    #[serde(default)]
    pub reviewers: Vec<AgentId>,
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.file.display())?;
        self.line.iter().try_for_each(|line| write!(formatter, ":{line}"))?;
        write!(formatter, ": {}: {}", self.severity, self.title)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    pub const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
