//! Whether a folder's own hooks, MCP servers and agent settings may apply.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use crate::{Config, Environment, Error, Home, McpEntry, Program, file};

/// The part of `.claude.json` and of Codex's `config.toml` that records the user's answers.
#[derive(Default, Deserialize)]
struct Answers {
    #[serde(default)]
    projects: BTreeMap<PathBuf, Answer>,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(rename = "hasTrustDialogAccepted")]
    claude: Option<bool>,
    #[serde(rename = "trust_level")]
    codex: Option<String>,
}

/// Whether the user trusts `cwd`: by `tieline trust`, whose word is final, or else in Claude Code or Codex.
///
/// Their answers count for a folder up to the root of its repository, so that trusting a home folder there
/// does not trust each repository cloned below it.
pub fn is_trusted(config: &Config, environment: &Environment, cwd: &Path) -> bool {
    if let Some(trusted) = config.for_folder(environment, cwd, |folder| folder.trusted) {
        return trusted;
    }
    let claude_file = McpEntry::file(environment, Program::Claude);
    let claude = std::fs::read(claude_file).ok().and_then(|bytes| serde_json::from_slice::<Answers>(&bytes).ok());
    let codex = file::read::<Answers>(&environment.codex_home().join("config.toml")).ok();
    let cwd = Home::locate(environment).origin_of(cwd);
    let root = cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&cwd);
    let mut answers = claude.into_iter().chain(codex).flat_map(|answers| answers.projects);
    answers.any(|(folder, answer)| {
        let yes = answer.claude == Some(true) || answer.codex.as_deref() == Some("trusted");
        yes && cwd.starts_with(&folder) && folder.starts_with(root)
    })
}

/// Records the user's answer for `folder` and all below it.
pub fn set_trusted(home: &Home, folder: &Path, trusted: bool) -> Result<(), Error> {
    let folder = folder.canonicalize().map_err(|cause| Error::new(folder, cause))?;
    let keys = ["folders", &folder.to_string_lossy(), "trusted"];
    file::edit(&home.config(), |document| file::set(document, &keys, toml_edit::value(trusted)))
}
