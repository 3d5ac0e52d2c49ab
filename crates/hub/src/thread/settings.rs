//! Changing what a thread runs with, which may change its agent.

use std::{path::Path, sync::Arc};

use serde_json::{Map, Value};
use tieline_agents::Agent;
use tieline_config::{ClientSettings, Config};
use tieline_protocol::{Error, Fields, JobThread, Settings, SettingsChange};

use super::{LiveThread, link::Call, requests::Answer};
use crate::{Result, catalog::Catalog, client::Request};

/// The threads that clients start for a title or a summary, and those of tieline's own side turns.
const SIDE_SOURCES: [&str; 4] = ["thread_title", "thread_description", "thread_summary", crate::side_turn::SOURCE];

pub const TIER: &str = "serviceTier";

pub fn is_side_source(source: Option<&str>) -> bool {
    source.is_some_and(|source| SIDE_SOURCES.contains(&source))
}

pub fn check_folder(cwd: &Path) -> Result<()> {
    match cwd.is_dir() {
        true => Ok(()),
        false => {
            Err(Error::invalid(format_args!("cwd: {} is not a folder; create it, or name another", cwd.display())))
        }
    }
}

/// Applies a request's `config` over `base`, and then the settings that it names.
pub fn apply(settings: &mut Settings, mut base: ClientSettings, params: &Fields, folder: &Path) -> Result<()> {
    let config = params.get::<Map<String, Value>>("config").unwrap_or_default();
    config.into_iter().for_each(|(key, value)| base.set(&key, value));
    settings.apply(&base.thread_defaults().map_err(Error::invalid)?, folder);
    settings.apply(&params.parse::<SettingsChange>()?, folder);
    Ok(())
}

/// The fields of a request that only a native agent can read.
pub fn unread_fields(params: &Fields) -> Fields {
    const READ: &[&str] = &[
        "threadId",
        "cwd",
        "model",
        "effort",
        "summary",
        "approvalPolicy",
        "approvalsReviewer",
        "sandbox",
        "sandboxPolicy",
        "permissions",
        "collaborationMode",
        "modelProvider",
        "excludeTurns",
    ];
    let mut rest = params.clone();
    rest.retain(|name, _| !READ.contains(&name));
    rest
}

/// Fits settings that were made for another agent to `agent`.
pub fn fit(settings: &mut Settings, agent: &Arc<dyn Agent>) {
    settings.model_provider.clone_from(&agent.capabilities().provider);
    settings.rest.clear();
}

impl LiveThread {
    pub(super) fn is_side_thread(&self) -> bool {
        let thread = &self.conversation.record.thread;
        thread.ephemeral && is_side_source(thread.thread_source.as_deref())
    }

    pub(super) fn job(&self) -> Option<JobThread> {
        self.params.get::<Fields>("tieline")?.get("job")
    }

    /// The service tier that its agent last reported, as a parameter. Tiers differ in price.
    pub(super) fn tier(&self) -> Fields {
        Fields::default().with(TIER, self.conversation.settings().rest.get(TIER))
    }

    /// Applies the settings that a request names, or refuses and changes nothing.
    /// Returns the earlier ones if a native agent, which is to get the same request, has the last word.
    pub(super) fn change_settings(&mut self, params: &mut Fields) -> Result<Option<Settings>> {
        if self.is_side_thread() {
            params.retain(|name, _| !["model", "collaborationMode"].contains(&name));
        }
        let earlier = self.conversation.settings().clone();
        let mut settings = earlier.clone();
        apply(&mut settings, ClientSettings::default(), params, &self.context.cwd)?;
        if params.get::<String>("cwd").is_some() {
            // A native agent would take a relative one from its own folder.
            params.set("cwd", &settings.cwd);
        }
        // A job names its sandbox in each turn, which Codex may know as the stock profile for the same.
        let stock = earlier
            .active_permission_profile
            .as_ref()
            .filter(|profile| profile.id == earlier.policy.sandbox.mode().profile());
        if self.job().is_some() && settings.policy.sandbox == earlier.policy.sandbox {
            settings.active_permission_profile = settings.active_permission_profile.or(stock.cloned());
        }
        if settings == earlier {
            return Ok(None);
        }
        // Codex may run any model through a provider of its own, so only a change of model picks the agent.
        let catalog = Catalog::load(&self.hub, &self.context)?;
        let agent = match settings.model == earlier.model {
            true => catalog.allowed_agent(&self.conversation.record.thread.tieline.agent, &settings.cwd)?,
            false => catalog.for_model(&settings.model, &settings.cwd)?,
        };
        if settings.cwd != earlier.cwd {
            check_folder(&settings.cwd)?;
        }
        if *agent.id() != self.conversation.record.thread.tieline.agent {
            self.check_may_switch_to(&agent)?;
            // A native agent has a prompt, and has yet to say which turn that is.
            if self.conversation.active.is_none() && !self.is_idle() {
                return Err(Error::invalid("model: a turn is starting on another agent; try again once it has begun"));
            }
            self.conversation.record.thread.tieline.agent = agent.id().clone();
            self.keep_params(&self.tier());
            fit(&mut settings, &agent);
            self.conversation.record.thread.can_accept_direct_input = Some(true);
            self.conversation.record.state.ran_elsewhere = false;
            match &mut self.link {
                Some(link) if self.conversation.active.is_some() => link.is_stale = true,
                _ => self.close_link(),
            }
        }
        if self.has_native_link() {
            self.conversation.adopt_settings(settings);
            return Ok(Some(earlier));
        }
        self.conversation.set_settings(settings);
        Ok(None)
    }

    /// Whether the settings are a native agent's to confirm.
    pub(super) fn has_native_link(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.is_native() && !link.is_stale)
    }

    pub(super) fn check_may_switch_to(&self, agent: &Arc<dyn Agent>) -> Result<()> {
        let (current, other) = (&self.conversation.record.thread.tieline.agent, agent.id());
        if current != other && self.conversation.position > 0 && Config::load(&self.hub.home)?.keep_agent {
            return Err(Error::invalid(format_args!(
                "model: `keep_agent` in config.toml keeps this thread on {current}; start a new thread for {other}"
            )));
        }
        Ok(())
    }

    pub(super) fn update_settings(&mut self, request: &Request) -> Result<Answer> {
        let mut params = request.fields();
        let earlier = self.change_settings(&mut params)?;
        let needs_link = || {
            self.link.is_none()
                && !unread_fields(&params).is_empty()
                && self.agent().is_ok_and(|agent| agent.capabilities().native)
        };
        if self.has_native_link() || needs_link() {
            self.enqueue_call(&request.method, params, Call { earlier, ..Call::default() });
            return Ok(Answer::FromAgent);
        }
        if self.conversation.active.is_none() && !self.has_allowed_background_work() {
            self.close_unfit_link(&Config::load(&self.hub.home)?);
            self.start_ahead();
        }
        Ok(Answer::empty())
    }

    pub(super) fn update_turn_settings(&mut self, request: &Request) -> Result<Answer> {
        if let Some(model) = request.fields().get::<String>("model")
            && Catalog::load(&self.hub, &self.context)?.owner(&model) != *self.agent()?.id()
        {
            let remedy = "thread/settings/update picks it for the next turn";
            return Err(Error::invalid(format_args!("model: `{model}` belongs to another agent; {remedy}")));
        }
        if self.conversation.active.is_none() && !self.agent()?.capabilities().native {
            return Ok(Answer::of(&super::field("status", "targetUnavailable")));
        }
        Ok(self.forward(request, Call::default()))
    }

    /// Has an agent that is slow to start do so before the turn that needs it.
    pub(super) fn start_ahead(&mut self) {
        let thread = &self.conversation.record.thread;
        let takes_turns = !self.is_side_thread() && thread.can_accept_direct_input != Some(false) && self.is_followed();
        // A job's thread opens with its first turn, which may have to wait, and brings a schema.
        let takes_turns = takes_turns && self.job().is_none();
        self.wants_link = takes_turns && self.agent().is_ok_and(|agent| agent.capabilities().process_per_session);
    }
}
