//! A thread's settings as ACP's modes and configuration options.

use agent_client_protocol::v1::schema::{self as acp, SessionConfigOptionCategory as Category};
use tieline_protocol::{
    Approval, CollaborationMode, Fields, Mode, ModeSettings, Model, SandboxMode, Settings, methods::AgentEntry,
};

use super::{Result, invalid};

pub const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "effort";

struct Preset {
    id: &'static str,
    name: &'static str,
    description: &'static str,
    /// Plan mode leaves the permissions as they are.
    permissions: Option<(SandboxMode, Approval)>,
}

/// Those of the web UI, and plan mode.
const PRESETS: [Preset; 5] = [
    Preset {
        id: "read-only",
        name: "Read only",
        description: "Asks before it changes anything",
        permissions: Some((SandboxMode::ReadOnly, Approval::OnRequest)),
    },
    Preset {
        id: "ask-first",
        name: "Ask first",
        description: "Asks before each edit, and each command that is not known to be harmless",
        permissions: Some((SandboxMode::WorkspaceWrite, Approval::Untrusted)),
    },
    Preset {
        id: "workspace",
        name: "Workspace",
        description: "Works freely in this folder, and asks to go beyond it",
        permissions: Some((SandboxMode::WorkspaceWrite, Approval::OnRequest)),
    },
    Preset {
        id: "full-access",
        name: "Full access",
        description: "No sandbox and no questions",
        permissions: Some((SandboxMode::DangerFullAccess, Approval::Never)),
    },
    Preset { id: "plan", name: "Plan", description: "Looks around and proposes a plan", permissions: None },
];

pub struct Choices {
    pub agents: Vec<AgentEntry>,
    pub settings: Settings,
}

impl Choices {
    /// The preset that is nearest to the settings.
    pub fn mode(&self) -> &'static str {
        let Settings { policy, collaboration_mode, .. } = &self.settings;
        match (collaboration_mode.mode, policy.sandbox.mode(), policy.approval) {
            (Mode::Plan, ..) => "plan",
            (_, SandboxMode::ReadOnly, _) => "read-only",
            (_, SandboxMode::WorkspaceWrite, Approval::Untrusted) => "ask-first",
            (_, SandboxMode::WorkspaceWrite, _) => "workspace",
            (_, SandboxMode::DangerFullAccess, _) => "full-access",
        }
    }

    pub fn modes(&self) -> acp::SessionModeState {
        let modes =
            PRESETS.iter().map(|preset| acp::SessionMode::new(preset.id, preset.name).description(preset.description));
        acp::SessionModeState::new(self.mode(), modes.collect())
    }

    pub fn options(&self) -> Vec<acp::SessionConfigOption> {
        let presets = Vec::from_iter(PRESETS.iter().map(|preset| option(preset.id, preset.name, preset.description)));
        let mut options = vec![
            acp::SessionConfigOption::select(MODE, "Mode", self.mode(), presets).category(Category::Mode),
            acp::SessionConfigOption::select(MODEL, "Model", self.settings.model.clone(), self.models())
                .category(Category::Model),
        ];
        if let Some(model) =
            self.model(&self.settings.model).filter(|model| model.supported_reasoning_efforts.len() > 1)
        {
            let levels = model.supported_reasoning_efforts.iter();
            let levels = Vec::from_iter(
                levels.map(|level| option(&level.reasoning_effort, &level.reasoning_effort, &level.description)),
            );
            let chosen = self.settings.effort.as_ref().filter(|effort| has_effort(model, effort));
            let current = chosen.unwrap_or(&model.default_reasoning_effort).clone();
            options.push(
                acp::SessionConfigOption::select(EFFORT, "Effort", current, levels).category(Category::ThoughtLevel),
            );
        }
        options
    }

    /// The parameters of the `thread/settings/update` that makes this choice.
    pub fn change(&self, id: &str, value: &str) -> Result<Fields> {
        let unknown =
            || invalid(format_args!("{value:?} is no value of the option {id:?}; pick one that the session lists"));
        let Settings { mut model, mut effort, collaboration_mode: CollaborationMode { mut mode, .. }, .. } =
            self.settings.clone();
        let mut change = Fields::default();
        match id {
            MODE => {
                let preset = PRESETS.iter().find(|preset| preset.id == value).ok_or_else(unknown)?;
                mode = if preset.permissions.is_some() { Mode::Default } else { Mode::Plan };
                if let Some((sandbox, approval)) = preset.permissions {
                    change = change.with("permissions", sandbox.profile()).with("approvalPolicy", approval);
                }
            }
            MODEL if value == model => {}
            MODEL => {
                let picked = self.model(value).ok_or_else(unknown)?;
                (model, effort) = (picked.model.clone(), effort.filter(|effort| has_effort(picked, effort)));
            }
            EFFORT if self.model(&model).is_some_and(|model| has_effort(model, value)) => {
                effort = Some(value.to_owned())
            }
            _ => return Err(unknown()),
        }
        change = change.with("model", &model).with("effort", &effort);
        let settings = ModeSettings { model, reasoning_effort: effort, developer_instructions: None };
        Ok(change.with("collaborationMode", CollaborationMode { mode, settings }))
    }

    fn model(&self, id: &str) -> Option<&Model> {
        self.agents.iter().flat_map(|agent| &agent.models).find(|model| model.model == id)
    }

    fn models(&self) -> Vec<acp::SessionConfigSelectGroup> {
        let groups = self.agents.iter().filter(|agent| !agent.models.is_empty()).map(|agent| {
            let name = match agent.id.as_str() {
                "claude" => "Claude Code",
                "codex" => "Codex",
                other => other,
            };
            let models = agent.models.iter().map(|model| option(&model.model, &model.display_name, &model.description));
            acp::SessionConfigSelectGroup::new(agent.id.to_string(), name, models.collect())
        });
        let current = &self.settings.model;
        let unlisted = self.model(current).is_none().then(|| {
            acp::SessionConfigSelectGroup::new(
                "tieline/unlisted",
                "Other",
                vec![option(current, current, "This thread's model")],
            )
        });
        groups.chain(unlisted).collect()
    }
}

fn has_effort(model: &Model, effort: &str) -> bool {
    model.supported_reasoning_efforts.iter().any(|level| level.reasoning_effort == effort)
}

fn option(value: &str, name: &str, description: &str) -> acp::SessionConfigSelectOption {
    acp::SessionConfigSelectOption::new(value.to_owned(), name).description(description)
}
