//! The review gate's two hooks in Codex's `hooks.json`. Codex runs them once the user has trusted them.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tieline_config::Environment;

use super::{Item, Report, State, back_up, bundle, read_json, replace};
use crate::output;

pub const HOOK: &str = "codex-review-gate";
pub const TRUST: &str = "type /hooks in Codex, and trust tieline's two hooks";

pub struct CodexGate {
    path: PathBuf,
    found: File,
    wanted: [(&'static str, Value); 2],
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct File {
    #[serde(default)]
    hooks: BTreeMap<String, Vec<Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// An entry to which the user has added a hook is theirs.
fn is_ours(entry: &Value) -> bool {
    let hooks = entry["hooks"].as_array().map(Vec::as_slice);
    matches!(hooks, Some([hook]) if hook["command"].as_str().is_some_and(|command| command.ends_with(HOOK)))
}

impl CodexGate {
    pub fn read(environment: &Environment) -> Result<Self> {
        let (path, tieline) = (environment.codex_home().join("hooks.json"), bundle::quoted_path(environment)?);
        let entry = |(event, seconds)| (event, bundle::hook_entry(&tieline, "", HOOK, seconds));
        Ok(Self { found: read_json(&path)?, path, wanted: [("UserPromptSubmit", 30), ("Stop", 600)].map(entry) })
    }

    fn write(&self, file: &File) -> Result<()> {
        back_up(&self.path)?;
        let text = serde_json::to_string_pretty(file)? + "\n";
        replace(&self.path.canonicalize().unwrap_or_else(|_| self.path.clone()), text.as_bytes())
    }
}

impl Item for CodexGate {
    fn report(&self) -> Report {
        let is_there =
            |(event, entry): &(&str, Value)| self.found.hooks.get(*event).is_some_and(|all| all.contains(entry));
        let state = match self.found.hooks.values().flatten().any(is_ours) {
            false => State::Missing,
            true if self.wanted.iter().all(is_there) => State::Ok,
            true => State::Drift,
        };
        Report { state, item: "Codex's review gate".to_owned(), path: self.path.clone() }
    }

    fn install(&self) -> Result<()> {
        let mut file = self.found.clone();
        for (event, wanted) in self.wanted.clone() {
            // Codex trusts a hook by its position, so no other may move.
            let entries = file.hooks.entry(event.to_owned()).or_default();
            match entries.iter().position(is_ours) {
                Some(index) => entries[index] = wanted,
                None => entries.push(wanted),
            }
        }
        self.write(&file)?;
        output::note(format_args!("To have Claude review Codex's turns, {TRUST}."));
        Ok(())
    }

    fn remove(&self) -> Result<()> {
        let mut file = self.found.clone();
        file.hooks
            .retain(|_, entries| entries.extract_if(.., |entry| is_ours(entry)).count() == 0 || !entries.is_empty());
        self.write(&file)
    }
}
