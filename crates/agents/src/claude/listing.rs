//! What Claude Code has to offer, outside any thread: models, commands, MCP servers and the account's limits.
//!
//! Starting it takes half a second, so models and commands are kept on disk, and every session renews them.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tieline_protocol::{AccountKind, Error, TurnError};

use super::{
    blocking,
    client_servers::ClientServers,
    installation::Installation,
    launch::Launch,
    limits::PlanUsage,
    process::Process,
    wire::{Account, Greeting, McpServer, ModelInfo, SlashCommand},
};
use crate::{Context, Limits};

const MCP_POLL: Duration = Duration::from_millis(100);
const MCP_POLLS: usize = 100;

pub struct Listing<'a> {
    pub context: &'a Context,
    pub claude: &'a Installation,
}

/// The answer to `mcp_status`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpStatus {
    mcp_servers: Vec<McpServer>,
}

impl McpStatus {
    pub fn has(&self, name: &str) -> bool {
        self.mcp_servers.iter().any(|server| server.name == name)
    }
}

impl Listing<'_> {
    pub async fn models(&self) -> Result<Vec<ModelInfo>, Error> {
        // Clients ask several times as they start, and one process can answer them all.
        static PROBING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        if let Some(models) = load(self.file("models")).await {
            return Ok(models);
        }
        let _alone = PROBING.lock().await;
        if let Some(models) = load(self.file("models")).await {
            return Ok(models);
        }
        let (_, greeting) = self.probe(Launch::probe(self.context.home.path(), false).without_mcp_servers()).await?;
        self.keep_models(&greeting.models).await;
        Ok(greeting.models)
    }

    pub async fn keep_models(&self, models: &[ModelInfo]) {
        save(self.file("models"), &models).await;
    }

    /// The folder's commands and skills, without the built-in commands that only change Claude Code's own terminal.
    pub async fn commands(&self, cwd: &Path, trusted: bool, afresh: bool) -> Result<Vec<SlashCommand>, Error> {
        #[derive(Default, Deserialize)]
        struct Skills {
            skills: Vec<SlashCommand>,
        }
        let file = self.commands_file(cwd, trusted);
        let kept: Option<Vec<SlashCommand>> = load(file.clone()).await;
        if let Some(kept) = kept.filter(|kept| !afresh && kept.iter().any(|command| command.builtin)) {
            return Ok(kept);
        }
        let (mut process, greeting) = self.probe(Launch::probe(cwd, trusted).without_mcp_servers()).await?;
        let Skills { skills } = process.call(json!({"subtype": "reload_skills"})).await.map_err(refusal)?;
        let mut commands = greeting.commands;
        commands.retain(|command| !command.builtin || skills.iter().any(|skill| skill.name == command.name));
        // Only a session starts the MCP servers, and so learns of their prompts.
        let kept: Vec<SlashCommand> = load(file.clone()).await.unwrap_or_default();
        commands.extend(kept.into_iter().filter(SlashCommand::is_mcp_prompt));
        save(file, &commands).await;
        Ok(commands)
    }

    /// Takes a session's word for the commands that are not built in, and says whether they have changed.
    pub async fn keep_commands(&self, cwd: &Path, trusted: bool, reported: &[SlashCommand]) -> bool {
        let file = self.commands_file(cwd, trusted);
        let kept: Vec<SlashCommand> = load(file.clone()).await.unwrap_or_default();
        let (mut commands, earlier): (Vec<_>, Vec<_>) = kept.into_iter().partition(|command| command.builtin);
        let reported: Vec<_> = reported.iter().filter(|command| !command.builtin).cloned().collect();
        let has_changed = earlier.len() != reported.len() || earlier.iter().any(|command| !reported.contains(command));
        if has_changed {
            commands.extend(reported);
            save(file, &commands).await;
        }
        has_changed
    }

    pub async fn mcp_servers(&self, cwd: &Path, trusted: bool, shared: &ClientServers) -> Result<McpStatus, Error> {
        let mut launch = Launch::probe(cwd, trusted);
        launch.add_servers(shared);
        let (mut process, _) = self.probe(launch).await?;
        let mut status = McpStatus::default();
        for _ in 0..MCP_POLLS {
            status = process.call(json!({"subtype": "mcp_status"})).await.map_err(refusal)?;
            if status.mcp_servers.iter().all(|server| server.status != "pending") {
                break;
            }
            tokio::time::sleep(MCP_POLL).await;
        }
        Ok(status)
    }

    pub async fn is_signed_out(&self) -> Result<bool, Error> {
        let (_, greeting) = self.probe(Launch::probe(self.context.home.path(), false).without_mcp_servers()).await?;
        Ok(greeting.account.kind() == AccountKind::Unknown && greeting.account.token_source == "none")
    }

    pub async fn limits(&self) -> Result<Limits, Error> {
        let (mut process, _) = self.probe(Launch::probe(self.context.home.path(), false).without_mcp_servers()).await?;
        let usage: PlanUsage =
            process.call(json!({"subtype": "get_usage", "skip_behaviors": true})).await.map_err(refusal)?;
        Ok(usage.into_limits())
    }

    async fn probe(&self, launch: Launch) -> Result<(Process, Greeting), Error> {
        Process::start(self.context, self.claude, &launch).await.map_err(refusal)
    }

    fn commands_file(&self, cwd: &Path, trusted: bool) -> PathBuf {
        self.file(&format!("commands {trusted} {}", cwd.display()))
    }

    fn file(&self, subject: &str) -> PathBuf {
        self.context.home.cache().join("claude").join(self.claude.cache_key(subject) + ".json")
    }
}

impl McpStatus {
    /// The answer to `mcpServerStatus/list`. Claude Code does not tell a tool's schema.
    pub fn into_response(mut self, only: Option<String>) -> Value {
        self.mcp_servers.retain(|server| only.as_ref().is_none_or(|name| *name == server.name));
        let servers = self.mcp_servers.into_iter().map(|server| {
            let (runtime, auth) = match server.status.as_str() {
                "connected" => ("connected", "unsupported"),
                "pending" => ("starting", "unknown"),
                "needs-auth" => ("authenticationRequired", "notLoggedIn"),
                "disabled" => ("disabled", "unknown"),
                _ => ("failed", "unknown"),
            };
            let tools = server.tools.into_iter().map(|tool| {
                let entry =
                    json!({"name": tool.name, "description": tool.description, "inputSchema": {"type": "object"}, "_meta": tool.meta});
                (tool.name, entry)
            });
            json!({
                "name": server.name, "runtimeStatus": runtime, "authStatus": auth, "toolsError": server.error,
                "serverInfo": server.server_info, "tools": Value::Object(tools.collect()), "resources": [], "resourceTemplates": [],
            })
        });
        json!({"data": servers.collect::<Vec<_>>(), "nextCursor": null})
    }
}

impl ModelInfo {
    /// Claude Code takes this name, but lists it only once it has been chosen.
    pub fn opus_plan(listed: &[Self]) -> Option<Self> {
        let named = |name: &str| listed.iter().find(|info| info.value == name);
        let sonnet = named("opus").and(named("sonnet")).filter(|_| named("opusplan").is_none())?;
        Some(Self {
            value: "opusplan".to_owned(),
            display_name: "Opus Plan".to_owned(),
            description: "Opus in Plan mode, and Sonnet otherwise".to_owned(),
            ..sonnet.clone()
        })
    }
}

impl Account {
    pub fn kind(&self) -> AccountKind {
        match self.api_provider.as_deref() {
            Some("gateway") => AccountKind::Endpoint,
            Some(provider) if provider != "firstParty" => AccountKind::CloudProvider,
            _ if self.key().is_some() => AccountKind::ApiKey,
            _ if self.has_subscription() => AccountKind::Subscription,
            _ => AccountKind::Unknown,
        }
    }

    /// Claude Code prefers a key to a subscription without asking.
    pub fn billing_notice(&self) -> Option<String> {
        let key = self.key().filter(|_| self.has_subscription() && self.kind() == AccountKind::ApiKey)?;
        Some(format!(
            "The API key in {key} pays for this thread, not your Claude subscription; unset it to use the subscription."
        ))
    }

    fn key(&self) -> Option<&str> {
        let token =
            Some(&*self.token_source).filter(|source| ["ANTHROPIC_AUTH_TOKEN", "apiKeyHelper"].contains(source));
        self.api_key_source.as_deref().filter(|source| *source != "none").or(token)
    }

    fn has_subscription(&self) -> bool {
        self.subscription_type.is_some() || self.token_source == "claude.ai" || self.token_source.contains("OAUTH")
    }
}

fn refusal(error: TurnError) -> Error {
    Error::failed(error.message)
}

async fn load<T: DeserializeOwned>(file: PathBuf) -> Option<T> {
    serde_json::from_slice(&tokio::fs::read(file).await.ok()?).ok()
}

/// A listing that cannot be kept is asked for again next time.
async fn save(file: PathBuf, listing: &impl Serialize) {
    let text = json!(listing).to_string();
    let write = move || -> std::io::Result<()> {
        let folder = file.parent().unwrap_or(&file);
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        Ok(draft.persist(&file).map(drop)?)
    };
    if let Err(cause) = blocking(write).await {
        tracing::warn!("cannot keep what Claude Code listed: {cause}");
    }
}
