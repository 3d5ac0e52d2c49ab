//! The settings of Codex clients that tieline applies for an agent that cannot read them: MCP servers, web search
//! and memories.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use tieline_agents::{Context, Extras, McpServer};
use tieline_config::{AppTools, ClientSettings, Config};
use tieline_protocol::{Error, Fields};

use super::{LiveThread, field, requests::Answer};
use crate::{Result, app, client::Request};

/// The parameter in which a thread keeps its own choice about memories.
pub const MEMORY_MODE: &str = "memoryMode";
const MEMORY_SWITCHES: [&str; 2] = ["memories.generate_memories", "memories.use_memories"];

#[derive(PartialEq, serde::Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum MemoryMode {
    Enabled,
    Disabled,
}

/// `settings` under a client's `-c` overrides, and a thread's `config` over both.
fn overridden(mut settings: ClientSettings, context: &Context, params: &Fields) -> ClientSettings {
    context.overrides.iter().for_each(|pair| drop(settings.set_override(pair)));
    let config = params.get::<Map<String, Value>>("config").unwrap_or_default();
    config.into_iter().for_each(|(key, value)| settings.set(&key, value));
    settings
}

/// The servers in Codex's settings that the user shares, and those that the client brings.
pub fn shared_servers(config: &Config, context: &Context, params: &Fields) -> Result<BTreeMap<String, Value>> {
    let settings = overridden(ClientSettings::load(&context.home, &context.environment)?, context, params);
    Ok(servers_in(&settings, config, context, params))
}

fn servers_in(
    settings: &ClientSettings,
    config: &Config,
    context: &Context,
    params: &Fields,
) -> BTreeMap<String, Value> {
    let servers =
        |settings: &ClientSettings| settings.get::<BTreeMap<String, Value>>("mcp_servers").unwrap_or_default();
    let (brought, mut all) = (servers(&overridden(ClientSettings::default(), context, params)), servers(settings));
    let is_brought =
        |name| brought.get(name).is_some_and(|entry: &Value| entry["command"].is_string() || entry["url"].is_string());
    let names = Vec::from_iter(all.keys().filter(|name| config.shares_mcp_server(name) || is_brought(*name)).cloned());
    all.retain(|name, _| names.contains(name) && name != McpServer::NAME && !app::OWN_SERVERS.contains(&&**name));
    all
}

/// What a thread's `config` says about memories. That is not stored, so the choice is kept apart.
pub fn memory_mode_in(params: &Fields) -> Fields {
    let mut settings = ClientSettings::default();
    params.get::<Map<String, Value>>("config").into_iter().flatten().for_each(|(key, value)| settings.set(&key, value));
    match MEMORY_SWITCHES.map(|key| settings.get::<bool>(key)) {
        switches if switches.contains(&Some(false)) => field(MEMORY_MODE, MemoryMode::Disabled),
        [Some(true), Some(true)] => field(MEMORY_MODE, MemoryMode::Enabled),
        _ => Fields::default(),
    }
}

impl LiveThread {
    /// As the settings stand now. A job has only what it was given, and a side turn nothing.
    pub(super) fn extras(&self, config: &Config) -> Result<Extras> {
        let (thread, context) = (&self.conversation.record.thread, &*self.context);
        if self.is_side_thread() || self.job().is_some() {
            return Ok(Extras { client_tools: AppTools::Allow, ..Extras::default() });
        }
        let settings = overridden(ClientSettings::load(&context.home, &context.environment)?, context, &self.params);
        let switches_allow = || MEMORY_SWITCHES.iter().all(|key| settings.get(key) != Some(false));
        let remembers = settings.get("features.memories") == Some(true)
            && self.params.get(MEMORY_MODE).map_or_else(switches_allow, |mode: MemoryMode| mode == MemoryMode::Enabled);
        Ok(Extras {
            mcp_servers: servers_in(&settings, config, context, &self.params),
            client_tools: if self.conversation.record.state.tool_owner.as_deref().is_some_and(app::is_app) {
                config.app.tools
            } else {
                AppTools::Allow
            },
            forbids_web_search: settings.get::<String>("web_search").is_some_and(|mode| mode == "disabled"),
            forbids_memory: app::has_started(thread) && config.app.memories && !remembers,
            instructions: app::instructions(context, thread),
        })
    }

    pub(super) fn set_memory_mode(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        struct Params {
            mode: MemoryMode,
        }
        let Params { mode } = request.parse()?;
        if !Config::load(&self.hub.home)?.app.memories || !app::has_started(&self.conversation.record.thread) {
            return Err(Error::invalid(
                "Claude Code's own settings decide what this thread remembers; for the App's chats, set `memories` under [app] in config.toml",
            ));
        }
        self.keep_params(&field(MEMORY_MODE, mode));
        Ok(Answer::empty())
    }
}
