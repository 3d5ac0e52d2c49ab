//! The `config` overrides of one thread: trust, tools, instructions and provider.

use std::path::Path;

use serde_json::{Map, Value, json};
use tieline_protocol::Toolset;

use super::{Provider, user_config::UserConfig};
use crate::{McpServer, Open};

/// The features that give a model tools, or run something beside it.
const TOOL_FEATURES: &[&str] = &[
    "apps",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "model_catalog_lookup",
    "multi_agent",
    "plugins",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "view_image",
];

impl Provider {
    /// Its id in Codex, which no provider of the user's own has.
    pub fn id(&self) -> String {
        format!("tieline-{}", self.name)
    }
}

/// The client's own overrides with ours over them. `cwd` has no symbolic link in it.
pub fn build(
    open: &Open,
    cwd: &Path,
    user: &UserConfig,
    provider: Option<&Provider>,
    token: Option<String>,
) -> Map<String, Value> {
    let mut config = Overrides(open.params.get("config").unwrap_or_default());
    if let Some(effort) = open.settings.effort.as_ref().filter(|_| !open.keeps_settings) {
        config.set("model_reasoning_effort", effort.as_str());
    }
    if user.project_doc_fallback_filenames.as_ref().is_none_or(Vec::is_empty) {
        config.0.entry("project_doc_fallback_filenames").or_insert(json!(["CLAUDE.md"]));
    }
    let mut trust = |folder: &Path, level| {
        config.set_entry("projects", &folder.to_string_lossy(), json!({ "trust_level": level }));
    };
    if !open.trusted || open.bare {
        user.above(cwd, "trusted").for_each(|folder| trust(folder, "untrusted"));
    } else if user.above(cwd, "untrusted").next().is_none() {
        trust(cwd, "trusted");
    }
    if let Some(provider @ Provider { name, endpoint }) = provider {
        let mut table = json!({ "name": name, "base_url": endpoint.base_url, "wire_api": "responses" });
        let is_lent = open.context.environment.lent_token(name, &endpoint.base_url).is_some();
        match (is_lent || endpoint.saved_token.is_some(), &endpoint.token_env) {
            (true, _) => table["experimental_bearer_token"] = token.into(),
            // Codex reads the token from the environment itself, so it is not in the request.
            (false, Some(variable)) => table["env_key"] = variable.as_str().into(),
            (false, None) => {}
        }
        config.set_entry("model_providers", &provider.id(), table);
        // Only OpenAI's own servers run this tool.
        config.set("web_search", "disabled");
        endpoint.context_window.into_iter().for_each(|tokens| config.set("model_context_window", tokens));
    }
    if let Some(toolset) = &open.toolset {
        config.limit(user, toolset);
    }
    if open.bare {
        config.strip(user);
    } else if let Some(tools) = &open.tools {
        config.add(tools);
    }
    config.0
}

/// For a thread that only loads `tools`.
pub fn for_tools_alone(user: &UserConfig, tools: &McpServer) -> Map<String, Value> {
    const NOWHERE: &str = "tieline.nowhere";
    let mut config = Overrides(Map::new());
    config.strip(user);
    config.add(tools);
    // A new thread runs the user's shell, and connects to its provider if that takes WebSockets.
    config.set_entry("features", "shell_snapshot", false.into());
    config.set_entry("model_providers", NOWHERE, json!({ "name": NOWHERE, "base_url": "nowhere:" }));
    config.set("model_provider", NOWHERE);
    config.0
}

struct Overrides(Map<String, Value>);

impl Overrides {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    /// Codex applies overrides in no fixed order, and a whole table replaces the client's dotted keys below it.
    /// So those are folded into the table, which also lets `name` have dots.
    fn set_entry(&mut self, table: &str, name: &str, value: Value) {
        let mut entries = self.0.remove(table).filter(Value::is_object).unwrap_or_else(|| json!({}));
        let prefix = format!("{table}.");
        self.0.retain(|key, value| {
            let Some(path) = key.strip_prefix(&prefix) else { return true };
            *path.split('.').fold(&mut entries, member) = value.take();
            false
        });
        entries[name] = value;
        self.set(table, entries);
    }

    fn add(&mut self, tools: &McpServer) {
        let mut server = json!(tools);
        server["default_tools_approval_mode"] = "approve".into();
        tools.guarded.iter().for_each(|tool| server["tools"][tool]["approval_mode"] = "auto".into());
        if !tools.withheld.is_empty() {
            server["disabled_tools"] = json!(tools.withheld);
        }
        // A call can wait for a job, and returns by itself well before this.
        server["tool_timeout_sec"] = 3600.into();
        server["enabled"] = true.into();
        // Codex keeps a server's list of tools for each folder that it runs in.
        server["cwd"] = "/".into();
        self.set_entry("mcp_servers", McpServer::NAME, server);
    }

    /// Naming a server for a job is consent to its tools, since nobody is there to ask.
    fn limit(&mut self, user: &UserConfig, toolset: &Toolset) {
        for (name, transport) in user.mcp_servers() {
            let named = json!({ "enabled": true, "default_tools_approval_mode": "approve" });
            let entry = if toolset.mcp_servers.contains(name) { named } else { transport.disabled() };
            self.set_entry("mcp_servers", name, entry);
        }
        // These bring servers of their own.
        ["apps", "plugins"].iter().for_each(|feature| self.set_entry("features", feature, false.into()));
        if !toolset.web {
            self.set("web_search", "disabled");
        }
    }

    /// Takes away every tool, server and instruction that can be.
    fn strip(&mut self, user: &UserConfig) {
        self.0.retain(|key, _| !key.starts_with("mcp_servers"));
        for (name, transport) in user.mcp_servers() {
            self.set_entry("mcp_servers", name, transport.disabled());
        }
        TOOL_FEATURES.iter().for_each(|feature| self.set_entry("features", feature, false.into()));
        for key in ["agents.enabled", "skills.include_instructions", "tools.experimental_request_user_input.enabled"] {
            self.set(key, false);
        }
        self.set("web_search", "disabled");
        self.set("project_doc_max_bytes", 0);
        self.set("notify", json!([]));
    }
}

fn member<'a>(table: &'a mut Value, key: &str) -> &'a mut Value {
    if !table.is_object() {
        *table = json!({});
    }
    &mut table[key]
}
