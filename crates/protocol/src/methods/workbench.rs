//! What a graphical client needs around its threads: the agents, the user's settings and templates, and files to show.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Empty, method};
use crate::{AgentId, Error, Model, Settings};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentListParams {
    pub cwd: Option<PathBuf>,
    /// Also ask each agent whether it is signed in, which starts it.
    pub check_logins: bool,
}
method!("tieline/agent/list": AgentListParams => AgentListResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentListResponse {
    /// Claude Code and Codex, installed or not, and then those of `config.toml`.
    pub agents: Vec<AgentEntry>,
    /// What a thread in `cwd` starts with. An empty model means Codex's default.
    pub defaults: Settings,
    /// The agent of that model, which may be in no list.
    pub default_agent: AgentId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentEntry {
    pub id: AgentId,
    pub models: Vec<Model>,
    /// Why it cannot work, and what to do about it.
    pub problem: Option<String>,
    /// Clients hide these, and the hub refuses them.
    pub lacks: Vec<Ability>,
    /// It works on a copy of the project, which `tieline/workspace/sync` reports on.
    pub syncs: bool,
}

/// Something that most agents can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ability {
    /// Keeping to a sandbox, and so to plan mode.
    Sandbox,
    Approvals,
    Steering,
    Images,
    Compaction,
    /// Showing anything of a turn before its end.
    Progress,
}

impl Ability {
    pub fn refusal(self, agent: &AgentId) -> Error {
        let lack = match self {
            Self::Sandbox => {
                "keep to a sandbox or to plan mode; give it full access (--sandbox danger-full-access), or pick another model"
            }
            Self::Approvals => "ask for approval; set the approval policy to `never`, or pick another model",
            Self::Steering => "be steered; send the message once the turn has ended",
            Self::Progress => "show its progress; wait for the turn to end",
            Self::Images => "take an image; name the file in the text instead",
            Self::Compaction => "compact a thread; `tieline threads compact --new tools` makes a shorter copy",
        };
        Error::invalid(format_args!("`{agent}` cannot {lack}"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PreferencesReadParams {}
method!("tieline/settings/read": PreferencesReadParams => PreferencesResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreferencesResponse {
    /// Where they are kept.
    pub path: PathBuf,
    pub preferences: Preferences,
    pub endpoints: Vec<EndpointEntry>,
}

/// The top-level keys of `config.toml` that choose models. Null removes one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preferences {
    pub model: Option<String>,
    pub fallback_model: Option<String>,
    pub keep_agent: bool,
}
method!("tieline/settings/write": Preferences => Empty);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointEntry {
    pub name: String,
    pub base_url: String,
    pub models: Vec<String>,
    pub tools: bool,
    pub token_env: Option<String>,
    /// A saved token is never read back.
    pub has_token: bool,
}

/// Adds or changes an endpoint. It has no `Debug`, because of the token.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointSaveParams {
    pub name: String,
    pub base_url: String,
    /// With none, the server is asked.
    pub models: Vec<String>,
    pub tools: bool,
    /// Null keeps the saved token, and the empty text removes it. A token is only ever sent to the URL that it was saved for.
    pub token: Option<String>,
}
method!("tieline/endpoint/save": EndpointSaveParams => Empty);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndpointDeleteParams {
    pub name: String,
}
method!("tieline/endpoint/delete": EndpointDeleteParams => Empty);

/// A prompt that is kept for reuse.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TemplateListParams {}
method!("tieline/template/list": TemplateListParams => Vec<Template>);

/// Removes the template called `remove`, then adds `add`: both for an edit. Answers with all of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TemplateChangeParams {
    pub remove: Option<String>,
    pub add: Option<Template>,
}
method!("tieline/template/change": TemplateChangeParams => Vec<Template>);

/// Reads a text file or an image, to show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileReadParams {
    pub path: PathBuf,
    /// For a path that a model chose, and no person has pressed.
    #[serde(default)]
    pub image_only: bool,
}
method!("tieline/file/read": FileReadParams => FileContent);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum FileContent {
    Text {
        text: String,
    },
    Image {
        /// A `data:` URL.
        url: String,
    },
}
