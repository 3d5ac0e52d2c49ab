//! The settings for the Codex App, and the `codex` link through which it starts tieline.

use std::{fs::File, io::Read, path::Path};

use serde::Deserialize;
use toml_edit::{Array, value};

use crate::{Config, Error, Home, file};

/// How the script that `tieline setup --codex-app` installs begins.
pub const LINK_HEADER: &str = "#!/bin/sh\n# tieline's `codex` link.";
/// Counts how often the link has been passed. A wrapper that starts `codex` by name would otherwise loop.
pub const LINK_DEPTH: &str = "TIELINE_LINK_DEPTH";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct App {
    pub tools: AppTools,
    pub real_account: bool,
    pub memories: bool,
    pub plugin_servers: Vec<String>,
}

/// How Claude gets the tools that a client runs itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AppTools {
    Off,
    #[default]
    Ask,
    Allow,
}

/// Whether running `path` would run tieline.
pub fn leads_to_tieline(path: &Path) -> bool {
    let mut start = [0; LINK_HEADER.len()];
    let is_this = |real: &Path| std::env::current_exe().is_ok_and(|this| this == real);
    path.canonicalize().is_ok_and(|real| real.ends_with("tieline") || is_this(&real))
        || (File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == LINK_HEADER.as_bytes())
}

impl Config {
    pub fn shares_mcp_server(&self, name: &str) -> bool {
        self.shared_mcp_servers.iter().any(|shared| shared == name || shared == "*")
    }

    pub fn save_shared_mcp_servers(home: &Home, names: &[String]) -> Result<(), Error> {
        let names = value(Array::from_iter(names));
        file::edit(&home.config(), |document| file::set(document, &["shared_mcp_servers"], names))
    }
}
