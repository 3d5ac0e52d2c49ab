use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Approval, Fields, Policy, Reviewer, Sandbox, SandboxMode};

/// What a thread's next turn runs with: the protocol's `ThreadSettings`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub cwd: PathBuf,
    pub model: String,
    pub model_provider: String,
    pub effort: Option<String>,
    /// `none` hides the model's thinking.
    pub summary: Option<String>,
    #[serde(flatten)]
    pub policy: Policy,
    pub active_permission_profile: Option<PermissionProfile>,
    pub collaboration_mode: CollaborationMode,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PermissionProfile {
    pub id: String,
    pub extends: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CollaborationMode {
    pub mode: Mode,
    pub settings: ModeSettings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Default,
    Plan,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModeSettings {
    pub model: String,
    pub reasoning_effort: Option<String>,
    pub developer_instructions: Option<String>,
}

/// The settings that a request names. Thread calls, `turn/start` and `thread/settings/update` all carry them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SettingsChange {
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub summary: Option<String>,
    pub approval_policy: Option<Approval>,
    pub approvals_reviewer: Option<Reviewer>,
    pub sandbox: Option<SandboxMode>,
    pub sandbox_policy: Option<Sandbox>,
    /// The id of a permission profile.
    pub permissions: Option<String>,
    pub collaboration_mode: Option<CollaborationMode>,
}

impl SettingsChange {
    /// The model that is asked for. As in Codex, the collaboration mode's wins.
    pub fn model(&self) -> Option<&str> {
        let of_mode = self.collaboration_mode.as_ref().map(|mode| mode.settings.model.as_str());
        of_mode.into_iter().chain(self.model.as_deref()).find(|model| !model.is_empty())
    }
}

/// `path` taken from `base`, with no `.` or `..` left. As in Codex, links are not followed.
pub fn whole_path(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in base.join(path).components() {
        if part == Component::ParentDir {
            whole.pop();
        } else {
            whole.push(part);
        }
    }
    whole
}

impl Settings {
    /// Applies `change`. A relative folder is taken from `base`.
    pub fn apply(&mut self, change: &SettingsChange, base: &Path) {
        if let Some(cwd) = &change.cwd {
            self.cwd = whole_path(base, cwd);
        }
        if let Some(model) = change.model() {
            model.clone_into(&mut self.model);
        }
        self.effort = change.effort.clone().or(self.effort.take());
        self.summary = change.summary.clone().or(self.summary.take());
        self.policy.approval = change.approval_policy.unwrap_or(self.policy.approval);
        self.policy.reviewer = change.approvals_reviewer.unwrap_or(self.policy.reviewer);
        if let Some(mode) = &change.collaboration_mode {
            self.effort = mode.settings.reasoning_effort.clone().or(change.effort.clone());
            self.collaboration_mode = mode.clone();
        }
        self.collaboration_mode.settings.model.clone_from(&self.model);
        self.collaboration_mode.settings.reasoning_effort.clone_from(&self.effort);
        self.apply_sandbox(change);
    }

    /// The parameters of a `thread/settings/update` that gives a thread these settings.
    pub fn as_change(&self) -> Fields {
        let mut change = Fields::of(&self.policy).with("cwd", &self.cwd).with("model", &self.model);
        if let Some(profile) = &self.active_permission_profile {
            change.remove("sandboxPolicy");
            change.set("permissions", &profile.id);
        }
        change.with("effort", &self.effort).with("summary", &self.summary)
    }

    fn apply_sandbox(&mut self, change: &SettingsChange) {
        if let Some(id) = &change.permissions {
            // Only Codex can say what one of the user's own profiles allows, so until it has, nothing is.
            if self.active_permission_profile.as_ref().is_none_or(|active| active.id != *id) {
                self.policy.sandbox = SandboxMode::of_profile(id).unwrap_or(SandboxMode::ReadOnly).into();
                self.active_permission_profile = Some(PermissionProfile { id: id.clone(), extends: None });
            }
        } else if let Some(sandbox) = &change.sandbox_policy {
            self.policy.sandbox = sandbox.clone();
            self.active_permission_profile = None;
        } else if let Some(mode) = change.sandbox.filter(|&mode| mode != self.policy.sandbox.mode()) {
            self.policy.sandbox = mode.into();
            self.active_permission_profile = None;
        }
    }
}
