//! The settings of Claude Code and Codex that turn off what is installed.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tieline_agents::McpServer;
use tieline_client::Hub;
use tieline_config::{Config, Environment, Home, McpEntry, Program};
use tieline_protocol::methods::Method;

use super::{Check, Status};
use crate::setup::{self, codex_gate};

const PLUGIN: &str = "tieline@skills-dir";
const MANAGED: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeSettings {
    disable_all_hooks: Option<bool>,
    allow_managed_hooks_only: Option<bool>,
    enabled_plugins: HashMap<String, serde_json::Value>,
}

/// A check for each thing that is off.
pub async fn checks(environment: &Environment) -> Vec<Check> {
    let mut outcomes = Vec::new();
    if environment.program(Program::Claude).is_ok() {
        outcomes.push(("Claude Code's settings", claude(environment)));
    }
    if environment.program(Program::Codex).is_ok() {
        outcomes.push(("Codex's settings", codex(environment).await));
    }
    let faults = outcomes.into_iter().filter_map(|(check, outcome)| Some((check, outcome.err()?)));
    faults.map(|(check, fault)| Check::of(check, Status::Fail, Err(fault))).collect()
}

fn claude(environment: &Environment) -> Result<()> {
    let project = std::env::current_dir().unwrap_or_default().join(".claude");
    // The first that has a key decides.
    let files = [
        PathBuf::from(MANAGED).join("managed-settings.json"),
        project.join("settings.local.json"),
        project.join("settings.json"),
        environment.claude_home().join("settings.json"),
    ];
    let layers = files.iter().map(|file| Ok((file.display(), setup::read_json(file)?)));
    let layers: Vec<(_, ClaudeSettings)> = layers.collect::<Result<_>>()?;
    let set_in = |is_set: fn(&ClaudeSettings) -> Option<bool>| {
        layers.iter().find_map(|(file, settings)| Some(is_set(settings)?.then_some(file))).flatten()
    };
    if let Some(file) = set_in(|settings| settings.enabled_plugins.get(PLUGIN).map(|is_on| *is_on == false)) {
        bail!("{file} turns tieline's plugin off; run `claude plugin enable {PLUGIN}`");
    }
    if let Some(file) = set_in(|settings| settings.disable_all_hooks) {
        bail!("{file} turns hooks off, so no gate checks a worker; remove `disableAllHooks` from it");
    }
    let only_managed = layers[0].1.allow_managed_hooks_only == Some(true);
    ensure!(!only_managed, "`allowManagedHooksOnly` is set, so no gate checks a worker; ask your administrator");
    Ok(())
}

async fn codex(environment: &Environment) -> Result<()> {
    // A file that does not parse has a check of its own.
    if let Ok(Some(entry)) = McpEntry::read(environment, Program::Codex, McpServer::NAME)
        && entry.rest.get("enabled").is_some_and(|is_on| *is_on == false)
    {
        let file = McpEntry::file(environment, Program::Codex);
        bail!("{} turns tieline's MCP server off; remove `enabled = false` from its entry", file.display());
    }
    if Config::load(&Home::locate(environment)).is_ok_and(|config| config.review_gate) {
        let listed = Hub::for_upkeep(environment).call("tieline", &HooksList {}).await?;
        let mut hooks = listed.data.iter().flat_map(|folder| &folder.hooks);
        let is_idle =
            |hook: &Hook| hook.command.ends_with(codex_gate::HOOK) && !(hook.enabled && hook.trust_status == "trusted");
        ensure!(!hooks.any(is_idle), "Codex does not run the review gate yet; {}", codex_gate::TRUST);
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct HooksList {}

impl Method for HooksList {
    const NAME: &'static str = "hooks/list";
    type Response = Listed;
}

#[derive(Serialize, Deserialize)]
struct Listed {
    data: Vec<FolderHooks>,
}

#[derive(Serialize, Deserialize)]
struct FolderHooks {
    hooks: Vec<Hook>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hook {
    command: String,
    enabled: bool,
    trust_status: String,
}
