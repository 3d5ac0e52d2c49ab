use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What an agent may do, and who is asked about the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    #[serde(rename = "sandboxPolicy")]
    pub sandbox: Sandbox,
    #[serde(rename = "approvalPolicy")]
    pub approval: Approval,
    #[serde(rename = "approvalsReviewer")]
    pub reviewer: Reviewer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Sandbox {
    ReadOnly {
        #[serde(default)]
        network_access: bool,
    },
    /// The thread's folder is writable too.
    WorkspaceWrite {
        #[serde(default)]
        writable_roots: Vec<PathBuf>,
        #[serde(default)]
        network_access: bool,
        #[serde(default)]
        exclude_tmpdir_env_var: bool,
        #[serde(default)]
        exclude_slash_tmp: bool,
    },
    /// The client says that it confines the whole process itself.
    ExternalSandbox {
        #[serde(default = "restricted")]
        network_access: String,
    },
    DangerFullAccess,
}

fn restricted() -> String {
    "restricted".to_owned()
}

impl Sandbox {
    pub fn mode(&self) -> SandboxMode {
        match self {
            Self::ReadOnly { .. } => SandboxMode::ReadOnly,
            Self::WorkspaceWrite { .. } => SandboxMode::WorkspaceWrite,
            Self::ExternalSandbox { .. } | Self::DangerFullAccess => SandboxMode::DangerFullAccess,
        }
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        SandboxMode::WorkspaceWrite.into()
    }
}

/// Ordered from least to most authority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

impl SandboxMode {
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::DangerFullAccess];

    /// The id of Codex's built-in permission profile for this mode.
    pub fn profile(self) -> &'static str {
        match self {
            Self::ReadOnly => ":read-only",
            Self::WorkspaceWrite => ":workspace",
            Self::DangerFullAccess => ":danger-full-access",
        }
    }

    pub fn of_profile(id: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.profile() == id)
    }
}

impl From<SandboxMode> for Sandbox {
    fn from(mode: SandboxMode) -> Self {
        match mode {
            SandboxMode::ReadOnly => Self::ReadOnly { network_access: false },
            SandboxMode::WorkspaceWrite => Self::WorkspaceWrite {
                writable_roots: Vec::new(),
                network_access: false,
                exclude_tmpdir_env_var: false,
                exclude_slash_tmp: false,
            },
            SandboxMode::DangerFullAccess => Self::DangerFullAccess,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    /// Ask before anything that is not known to be harmless.
    Untrusted,
    /// Ask only to go beyond the sandbox.
    #[default]
    #[serde(alias = "on-failure")]
    OnRequest,
    /// Like `OnRequest`, but a kind of request that is false is declined unasked.
    Granular {
        sandbox_approval: bool,
        rules: bool,
        #[serde(default)]
        skill_approval: bool,
        #[serde(default)]
        request_permissions: bool,
        mcp_elicitations: bool,
    },
    /// Decline whatever would need asking.
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reviewer {
    #[default]
    User,
    #[serde(alias = "guardian_subagent")]
    AutoReview,
}
