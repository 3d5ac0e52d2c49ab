//! MCP servers from Codex's settings, in Claude Code's terms.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_config::Environment;
use tieline_transcripts::claude_tools::normalized;

#[derive(Default)]
pub struct ClientServers {
    pub entries: BTreeMap<String, Value>,
    /// By the names that Claude knows them by.
    pub disabled_tools: Vec<String>,
    /// Why each of the rest was left out.
    pub notices: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    enabled: Option<bool>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    cwd: Option<String>,
    url: Option<String>,
    http_headers: Option<BTreeMap<String, String>>,
    env_http_headers: Option<BTreeMap<String, String>>,
    bearer_token_env_var: Option<String>,
    tool_timeout_sec: Option<f64>,
    enabled_tools: Option<Vec<String>>,
    disabled_tools: Option<Vec<String>>,
}

impl ClientServers {
    pub fn of(servers: &BTreeMap<String, Value>, environment: &Environment) -> Self {
        let mut all = Self::default();
        for (name, entry) in servers {
            // The parser's own words could quote a secret.
            let entry = Entry::deserialize(entry).map_err(|_| "a setting of it has the wrong type".to_owned());
            if entry.as_ref().is_ok_and(|entry| entry.enabled == Some(false)) {
                continue;
            }
            let added = entry.and_then(|mut entry| {
                let disabled = entry.disabled_tools.take().into_iter().flatten();
                all.entries.insert(name.clone(), entry.translate(environment)?);
                all.disabled_tools.extend(disabled.map(|tool| normalized(&format!("mcp__{name}__{tool}"))));
                Ok(())
            });
            all.notices
                .extend(added.err().map(|cause| format!("Claude does not have the MCP server {name}: {cause}.")));
        }
        all
    }
}

impl Entry {
    fn translate(self, environment: &Environment) -> Result<Value, String> {
        if self.enabled_tools.is_some() {
            return Err("Claude Code cannot hold it to `enabled_tools`; use `disabled_tools`".to_owned());
        }
        let mut server = match (self.command, self.url) {
            (Some(command), _) => {
                // Claude Code has no setting for a server's folder.
                let enter = |cwd| ["/bin/sh".into(), "-c".into(), r#"cd "$0" && exec "$@""#.into(), cwd];
                let words = self.cwd.filter(|cwd| !cwd.is_empty()).into_iter().flat_map(enter).chain([command]);
                let words = Vec::from_iter(words.chain(self.args.into_iter().flatten()));
                json!({"command": words[0], "args": words[1..], "env": self.env.unwrap_or_default()})
            }
            (None, Some(url)) => {
                let mut headers = self.http_headers.unwrap_or_default();
                let named = self.env_http_headers.into_iter().flatten();
                headers.extend(named.filter_map(|(header, name)| Some((header, environment.get(&name)?.to_owned()))));
                if let Some(name) = self.bearer_token_env_var.filter(|name| !name.is_empty()) {
                    let token =
                        environment.get(&name).ok_or_else(|| format!("{name}, which holds its token, is not set"))?;
                    headers.insert("Authorization".to_owned(), format!("Bearer {token}"));
                }
                json!({"type": "http", "url": url, "headers": headers})
            }
            (None, None) => return Err("it has neither a command nor a URL".to_owned()),
        };
        if let Some(seconds) = self.tool_timeout_sec {
            server["timeout"] = json!((seconds * 1000.0) as u64);
        }
        Ok(server)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_server_gets_its_headers_and_one_that_cannot_be_honoured_is_named() {
        let environment = Environment::new([("TOKEN".into(), "secret".into()), ("TEAM".into(), "blue".into())].into());
        let servers = json!({
            "far": {"url": "https://example.test", "bearer_token_env_var": "TOKEN", "env_http_headers": {"X-Team": "TEAM"},
                "disabled_tools": ["wipe.all"]},
            "narrow": {"command": "x", "enabled_tools": ["a"]},
            "off": {"command": "x", "enabled": false},
            "unset": {"url": "https://example.test", "bearer_token_env_var": "NONE"},
        });

        let all = ClientServers::of(&serde_json::from_value(servers).unwrap(), &environment);

        let headers = json!({"Authorization": "Bearer secret", "X-Team": "blue"});
        assert_eq!(
            json!(all.entries),
            json!({"far": {"type": "http", "url": "https://example.test", "headers": headers}})
        );
        assert_eq!(all.disabled_tools, ["mcp__far__wipe_all"]);
        assert!(all.notices[0].contains("narrow") && all.notices[1].contains("NONE"), "{:?}", all.notices);
    }
}
