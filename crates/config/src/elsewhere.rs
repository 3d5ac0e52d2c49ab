//! Agents that run somewhere else: on an SSH host, behind a gateway, or behind a bridge.

use std::{collections::BTreeMap, fmt, num::NonZeroU32, path::PathBuf, str::FromStr, time::Duration};

use serde::Deserialize;

use crate::settings::duration;

/// Another machine, written as `HOST` or `HOST:FOLDER`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Host {
    /// What `ssh` is given.
    pub name: String,
    /// Where to work there. A relative one is in the user's home.
    pub folder: Option<PathBuf>,
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, folder) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        let is_plain = |c: char| c.is_alphanumeric() || "@.-_+%".contains(c);
        if name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain) || folder.starts_with("//") {
            return Err(format!(
                "{text:?} is no host; write HOST or USER@HOST:FOLDER, and put a port in ~/.ssh/config"
            ));
        }
        Ok(Self { name: name.to_owned(), folder: (!folder.is_empty()).then(|| folder.into()) })
    }
}

impl TryFrom<String> for Host {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// A Codex app-server that is reached over WebSocket.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gateway {
    pub url: String,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    /// Certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    pub models: Option<Vec<String>>,
    #[serde(default = "yes")]
    pub local_workspace: bool,
    /// Whether it gets the tools that a client offers, which answer to no policy.
    #[serde(default)]
    pub client_tools: bool,
    pub sync: Option<WorkspaceSync>,
}

/// How `sshai sync` keeps a copy of a project on a gateway's machine.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceSync {
    pub target: String,
    /// Each project gets a folder of its own in here.
    pub remote_root: Option<String>,
    /// For a local folder, a fixed place instead.
    #[serde(default)]
    pub remote_paths: BTreeMap<PathBuf, String>,
    #[serde(default)]
    pub ignore: Vec<String>,
    #[serde(default)]
    pub ignore_vcs: bool,
    #[serde(default)]
    pub conflict: Conflict,
    pub interval_seconds: Option<NonZeroU32>,
}

/// Which side wins when both have changed a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conflict {
    /// Neither.
    #[default]
    Safe,
    Local,
    Remote,
    Newest,
}

/// An interactive Claude Code that another program drives.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bridge {
    pub kind: BridgeKind,
    /// Where an HTTP bridge listens, and the folder in which its Claude Code runs.
    pub url: Option<String>,
    pub folder: Option<PathBuf>,
    /// These three are `claude-p`'s.
    pub executable: Option<PathBuf>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub models: Vec<String>,
    #[serde(default = "half_an_hour", deserialize_with = "duration")]
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BridgeKind {
    ClaudeP,
    AgentHttp,
    Agentapi,
}

fn yes() -> bool {
    true
}

fn half_an_hour() -> Duration {
    Duration::from_mins(30)
}
