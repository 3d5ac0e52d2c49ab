//! Which agents there are for a client, and which of them a model belongs to.

use std::{path::Path, sync::Arc};

use tieline_agents::{Agent, Bridge, Broadcast, Claude, Codex, Context, Responses};
use tieline_config::{ClientSettings, Config, Endpoint, Gateway, Profile, Program};
use tieline_protocol::{AgentId, Error};
use tokio::sync::mpsc;

use crate::{Result, client::Client, hub::Hub};

/// The two agents that need no configuration, and that share processes or caches between clients.
pub struct Agents {
    pub claude: Arc<Claude>,
    pub codex: Arc<Codex>,
}

impl Agents {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Broadcast>) {
        let (codex, broadcasts) = Codex::new();
        (Self { claude: Arc::new(Claude::new()), codex: Arc::new(codex) }, broadcasts)
    }
}

/// What `config.toml` says of one agent. A session lasts only as long as that stays the same.
#[derive(Default, PartialEq)]
pub struct Definition(Option<Profile>, Option<Endpoint>, Option<Gateway>, Option<tieline_config::Bridge>);

impl Definition {
    pub fn of(agent: &AgentId, Config { profiles, endpoints, gateways, bridges, .. }: &Config) -> Self {
        let name = agent.as_str();
        Self(
            profiles.get(name).cloned(),
            endpoints.get(name).cloned(),
            gateways.get(name).cloned(),
            bridges.get(name).cloned(),
        )
    }
}

/// The agents as the settings stand now. It is loaded for each use, so that an edit needs no restart.
pub struct Catalog<'a> {
    hub: &'a Hub,
    context: &'a Context,
    pub config: Config,
}

impl<'a> Catalog<'a> {
    pub fn load(hub: &'a Hub, context: &'a Context) -> Result<Self> {
        Ok(Self { hub, context, config: Config::load(&hub.home)? })
    }

    pub fn has(&self, program: Program) -> bool {
        self.context.environment.program(program).is_ok()
    }

    pub fn agent(&self, id: &AgentId) -> Result<Arc<dyn Agent>> {
        let (name, Agents { claude, codex }) = (id.as_str(), &self.hub.agents);
        match (self.config.profiles.get(name), self.config.endpoints.get(name)) {
            (Some(profile), _) => Ok(Arc::new(Claude::profile(name, profile.clone()))),
            (_, Some(endpoint)) if endpoint.tools => Ok(Arc::new(codex.with_provider(name, endpoint.clone()))),
            (_, Some(endpoint)) => Ok(Arc::new(Responses::new(name, endpoint.clone()))),
            _ if let Some(gateway) = self.config.gateways.get(name) => {
                Ok(Arc::new(codex.gateway(name, gateway.clone())))
            }
            _ if let Some(bridge) = self.config.bridges.get(name) => Ok(Arc::new(Bridge::new(name, bridge.clone()))),
            _ if id == claude.id() => Ok(claude.clone()),
            _ if id == codex.id() => Ok(codex.clone()),
            _ => Err(Error::invalid(format_args!(
                "`{name}` is no longer in config.toml; put it back, or pick another model"
            ))),
        }
    }

    /// Every agent that can run here, in the order of the model menu.
    pub fn available(&self) -> Vec<Arc<dyn Agent>> {
        let Agents { claude, codex } = &self.hub.agents;
        let built_in = [(claude.id(), Program::Claude), (codex.id(), Program::Codex)];
        let installed = built_in.into_iter().filter(|(_, program)| self.has(*program)).map(|(id, _)| id.clone());
        installed.chain(self.config.agent_names().map(AgentId::from)).filter_map(|id| self.agent(&id).ok()).collect()
    }

    /// A model that is neither Claude's nor a configured one is Codex's, as is the empty one, which means its default.
    pub fn owner(&self, model: &str) -> AgentId {
        let Config { profiles, endpoints, gateways, bridges, .. } = &self.config;
        match model.split_once('/') {
            Some((name, _))
                if endpoints.contains_key(name) || gateways.contains_key(name) || bridges.contains_key(name) =>
            {
                name.into()
            }
            _ if profiles.contains_key(model) || bridges.contains_key(model) => model.into(),
            _ if Claude::owns(model) => self.hub.agents.claude.id().clone(),
            _ => self.hub.agents.codex.id().clone(),
        }
    }

    pub fn is_codex_model(&self, model: &str) -> bool {
        self.owner(model) == *self.hub.agents.codex.id()
    }

    /// Refuses an agent that the user keeps out of `cwd`.
    pub fn check_allowed(&self, id: &AgentId, cwd: &Path) -> Result<()> {
        match self.config.for_folder(&self.context.environment, cwd, |folder| folder.agents.as_ref()) {
            Some(allowed) if !allowed.iter().any(|name| name.eq_ignore_ascii_case(id.as_str())) => {
                let (cwd, allowed) = (cwd.display(), allowed.join(", "));
                Err(Error::invalid(format_args!(
                    "model: config.toml keeps `{id}` out of {cwd}; pick a model of: {allowed}"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The agent, if it may work in `cwd`.
    pub fn allowed_agent(&self, id: &AgentId, cwd: &Path) -> Result<Arc<dyn Agent>> {
        self.check_allowed(id, cwd)?;
        self.agent(id)
    }

    /// The agent for `model`, if it can and may work in `cwd`.
    pub fn for_model(&self, model: &str, cwd: &Path) -> Result<Arc<dyn Agent>> {
        let id = self.owner(model);
        self.check_allowed(&id, cwd)?;
        if self.is_codex_model(model)
            && let Err(missing) = self.context.environment.program(Program::Codex)
        {
            return Err(Error::invalid(format_args!(
                "model: `{model}` is not Claude's or in config.toml, so it needs Codex, but {missing}"
            )));
        }
        self.agent(&id)
    }

    /// The user's Codex settings under ours, and the client's overrides over both.
    /// With no model chosen it is Claude's default, or else left to Codex.
    pub fn client_settings(&self, client: &Client, cwd: &Path) -> Result<ClientSettings> {
        let mut settings = ClientSettings::load(&self.hub.home, &self.context.environment)?;
        if let Some(model) = &self.config.model {
            settings.set("model", model.as_str().into());
            settings.set("model_reasoning_effort", self.config.effort.clone().into());
        }
        let chosen = settings.thread_defaults().map_err(Error::invalid)?.model;
        if chosen.is_none_or(|model| self.for_model(&model, cwd).is_err()) {
            let claude = self.has(Program::Claude) || !self.has(Program::Codex);
            let claude = claude && self.for_model(Claude::DEFAULT_MODEL, cwd).is_ok();
            settings.set("model", claude.then_some(Claude::DEFAULT_MODEL).into());
        }
        client.overrides.iter().try_for_each(|pair| settings.set_override(pair)).map_err(Error::invalid)?;
        Ok(settings)
    }

    /// Like [`Self::client_settings`], but where neither program can work, the model is the first in the menu that can.
    pub async fn settings_with_a_usable_model(&self, client: &Client, cwd: &Path) -> Result<ClientSettings> {
        let mut settings = self.client_settings(client, cwd)?;
        let owner = self.owner(&settings.thread_defaults().map_err(Error::invalid)?.model.unwrap_or_default());
        let mut usable = self.available();
        usable.retain(|agent| self.check_allowed(agent.id(), cwd).is_ok());
        if let Some(first) = usable.first()
            && !client.overrides_model()
            && !usable.iter().any(|agent| *agent.id() == owner)
            && let Some(model) = first.models(&client.context).await?.first()
        {
            settings.set("model", model.model.as_str().into());
        }
        Ok(settings)
    }
}
