use std::{
    cell::LazyCell,
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Deserializer};
use tieline_protocol::SandboxMode;
use toml_edit::Item;

use crate::{Bridge, Environment, Error, Gateway, Home, Host, SavedToken, file};

const TEMPLATE: &str = include_str!("config.toml");

/// `config.toml` in the home. The file that [`Config::create`] writes explains each key.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub fallback_model: Option<String>,
    pub keep_agent: bool,
    pub keep_awake: bool,
    pub review_gate: bool,
    pub allow_workers: bool,
    pub shared_mcp_servers: Vec<String>,
    pub app: crate::App,
    #[serde(deserialize_with = "duration")]
    pub agent_idle: Duration,
    #[serde(deserialize_with = "duration")]
    pub hub_idle: Duration,
    pub jobs: Jobs,
    pub relay: Relay,
    pub voice: Voice,
    pub folders: BTreeMap<PathBuf, Folder>,
    pub endpoints: BTreeMap<String, Endpoint>,
    pub profiles: BTreeMap<String, Profile>,
    pub gateways: BTreeMap<String, Gateway>,
    pub bridges: BTreeMap<String, Bridge>,
    pub hosts: Vec<Host>,
    #[serde(deserialize_with = "duration")]
    pub host_timeout: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model: None,
            effort: None,
            fallback_model: None,
            keep_agent: false,
            keep_awake: false,
            review_gate: false,
            allow_workers: false,
            shared_mcp_servers: Vec::new(),
            app: crate::App::default(),
            agent_idle: Duration::from_mins(10),
            hub_idle: Duration::from_mins(10),
            jobs: Jobs::default(),
            relay: Relay::default(),
            voice: Voice::default(),
            folders: BTreeMap::new(),
            endpoints: BTreeMap::new(),
            profiles: BTreeMap::new(),
            gateways: BTreeMap::new(),
            bridges: BTreeMap::new(),
            hosts: Vec::new(),
            host_timeout: Duration::from_secs(5),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Jobs {
    pub ceiling: SandboxMode,
    pub ceiling_network: bool,
    pub ceiling_mcp: Vec<String>,
    pub in_chats: bool,
    pub leaders: bool,
    pub max_led: NonZeroUsize,
    pub max_depth: u32,
    pub max_concurrent: NonZeroUsize,
    pub worktree_files: Vec<String>,
}

impl Default for Jobs {
    fn default() -> Self {
        Self {
            ceiling: SandboxMode::WorkspaceWrite,
            ceiling_network: false,
            ceiling_mcp: Vec::new(),
            in_chats: true,
            leaders: false,
            max_led: const { NonZeroUsize::new(4).unwrap() },
            max_depth: 2,
            max_concurrent: const { NonZeroUsize::new(8).unwrap() },
            worktree_files: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Relay {
    pub max_hops: u32,
    pub max_per_minute: usize,
}

impl Default for Relay {
    fn default() -> Self {
        Self { max_hops: 8, max_per_minute: 30 }
    }
}

/// Where dictated speech goes: to this server, or else to Codex Realtime.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Voice {
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub language: Option<String>,
    pub token_env: Option<String>,
    #[serde(skip)]
    pub saved_token: Option<SavedToken>,
}

impl Voice {
    /// What its token is saved under. No agent can have this name.
    pub const NAME: &str = "voice input";

    pub fn endpoint(&self) -> Option<Endpoint> {
        let Self { base_url, token_env, saved_token, .. } = self.clone();
        Some(Endpoint {
            base_url: base_url?,
            models: None,
            token_env,
            saved_token,
            tools: false,
            string_input: false,
            context_window: None,
        })
    }
}

/// Settings for a folder and all below it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folder {
    pub trusted: Option<bool>,
    pub agents: Option<Vec<String>>,
    pub mirror: Option<bool>,
    pub observations: Option<Observations>,
    /// These two are for the folder alone, and not for those below it.
    pub run: Option<String>,
    pub stop: Option<String>,
}

/// Whether a record of each prompt is written into the project.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Observations {
    Off,
    WithoutText,
    WithText,
}

/// A server that speaks the Responses API.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub base_url: String,
    pub models: Option<Vec<String>>,
    pub token_env: Option<String>,
    /// From the settings page. It goes before `token_env`.
    #[serde(skip)]
    pub saved_token: Option<SavedToken>,
    #[serde(default)]
    pub tools: bool,
    /// It takes `input` only as one string.
    #[serde(default)]
    pub string_input: bool,
    pub context_window: Option<u64>,
}

/// Claude Code with another executable, provider or account.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub executable: Option<PathBuf>,
    pub model: Option<String>,
    pub description: Option<String>,
    pub env: BTreeMap<String, String>,
    pub env_file: Option<PathBuf>,
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    parsed.ok_or_else(|| serde::de::Error::custom(format!("`{text}` is not a duration such as \"90s\" or \"10m\"")))
}

impl Config {
    pub fn load(home: &Home) -> Result<Self, Error> {
        let mut config: Self = file::read(&home.config())?;
        for name in config.agent_names() {
            Self::check_name(home, name, config.agent_names().filter(|other| *other == name).count() > 1)?;
        }
        // It would match no folder, and so keep no agent out.
        if let Some(path) = config.folders.keys().find(|path| !path.is_absolute() && !path.starts_with("~")) {
            let remedy = "write it from `/` or `~/`";
            return Err(Error::new(&home.config(), format_args!("[folders.{path:?}] is a relative path; {remedy}")));
        }
        config.load_tokens(home)?;
        Ok(config)
    }

    /// The agents that it defines, in the order of the model menu.
    pub fn agent_names(&self) -> impl Iterator<Item = &str> {
        let names = self.profiles.keys().chain(self.endpoints.keys());
        names.chain(self.gateways.keys()).chain(self.bridges.keys()).map(String::as_str)
    }

    pub(crate) fn check_name(home: &Home, name: &str, is_taken: bool) -> Result<(), Error> {
        let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !plain || is_taken || ["claude", "codex"].contains(&name) {
            let rule = "use letters, digits, `-` and `_`, and a name that no other agent has";
            return Err(Error::new(&home.config(), format_args!("`{name}` cannot name an agent; {rule}")));
        }
        Ok(())
    }

    /// Writes the commented defaults, unless there is a file already.
    pub fn create(home: &Home) -> std::io::Result<()> {
        match std::fs::File::create_new(home.config()) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
            file => std::io::Write::write_all(&mut file?, TEMPLATE.as_bytes()),
        }
    }

    /// Sets a top-level key, or removes it.
    pub fn save(home: &Home, key: &str, value: Option<&str>) -> Result<(), Error> {
        file::edit(&home.config(), |document| file::set(document, &[key], value.map_or(Item::None, toml_edit::value)))
    }

    /// What the nearest entry at or above `cwd` that sets it has for one setting.
    pub fn for_folder<'a, T>(
        &'a self,
        environment: &Environment,
        cwd: &Path,
        setting: impl Fn(&'a Folder) -> Option<T>,
    ) -> Option<T> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        // Each turn asks, so links are resolved only for the entries that matter.
        let cwd = LazyCell::new(|| Home::locate(environment).origin_of(cwd));
        let values = self
            .folders
            .iter()
            .filter_map(|(path, folder)| Some((setting(folder)?, real(&environment.expand_home(path)))));
        let above = values.filter(|(_, path)| cwd.starts_with(path));
        above.max_by_key(|(_, path)| path.components().count()).map(|(value, _)| value)
    }
}
