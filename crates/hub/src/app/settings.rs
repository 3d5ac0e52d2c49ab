//! The App's Settings pages.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use tieline_agents::Agent;
use tieline_config::{ClientSettings, Config};
use tieline_protocol::{Approval, Error, Fields, Json, SandboxMode};

use crate::{Result, client::Request, hub::Hub, methods::settings, passthrough::has_codex};

/// The App sets these up for its Codex chats at each start (`cfg-own-mcp`).
pub const OWN_SERVERS: [&str; 3] = ["node_repl", "cua_repl", "codex_app"];

/// Names the defaults, without which the App preselects "Custom" permissions (`ask-default-preset`).
pub async fn read(hub: &Hub, request: &Request) -> Result<Fields> {
    let answer = settings::read(hub, request).await?;
    let mut config = answer.get::<Fields>("config").unwrap_or_default();
    config.retain(|name, value| value.get() != "null" || !["approval_policy", "sandbox_mode"].contains(&name));
    let mut defaults =
        Fields::default().with("approval_policy", Approval::default()).with("sandbox_workspace_write", ());
    if config.get::<String>("default_permissions").is_none() {
        defaults.set("sandbox_mode", SandboxMode::WorkspaceWrite);
    }
    if !has_codex(&request.client) {
        defaults.set("model_provider", &hub.agents.claude.capabilities().provider);
    }
    Ok(answer.with("config", defaults.merged(config)))
}

/// An MCP server that is added here is for Claude too (`cfg-mcp`).
pub async fn write(hub: &Hub, request: &Request) -> Result<Json> {
    let (client, edits) = (&request.client, settings::edits(request)?);
    if !has_codex(client) && edits.iter().any(|edit| edit.keys() == ["model_verbosity"] && !edit.value.is_null()) {
        return Err(Error::invalid("model_verbosity: only Codex has this setting; install it first"));
    }
    let servers = || -> Result<BTreeMap<String, IgnoredAny>> {
        Ok(ClientSettings::load(&hub.home, &client.context.environment)?.get("mcp_servers").unwrap_or_default())
    };
    let before = servers()?;
    let answer = settings::write(hub, request).await?;
    let (after, earlier) = (servers()?, Config::load(&hub.home)?.shared_mcp_servers);
    let mut shared = earlier.clone();
    shared.retain(|name| after.contains_key(name) || !before.contains_key(name));
    let is_new =
        |name: &String| !before.contains_key(name) && !earlier.contains(name) && !OWN_SERVERS.contains(&&**name);
    shared.extend(after.into_keys().filter(is_new));
    if shared != earlier {
        Config::save_shared_mcp_servers(&hub.home, &shared)?;
    }
    Ok(answer)
}
