//! Claude Code's commands and skills as entries of `skills/list`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tieline_transcripts::claude_tools::normalized;

use super::wire::SlashCommand;

const MCP_SUFFIX: &str = " (MCP)";

/// Codex clients have commands of these names themselves.
const CLIENTS_OWN: [&str; 12] = [
    "init",
    "compact",
    "review",
    "review-mode",
    "plan",
    "pin",
    "archive",
    "read-aloud",
    "hotkey-window-new",
    "model",
    "status",
    "mcp",
];

/// A skill must have a file. A command whose own is not known gets a page in `cache` that describes it.
pub fn entries(commands: &[SlashCommand], cwd: &Path, claude_home: &Path, cache: &Path) -> io::Result<Vec<Value>> {
    let pages =
        cache.join("claude-commands").join(hex::encode(&Sha256::digest(cwd.as_os_str().as_encoded_bytes())[..8]));
    fs::create_dir_all(&pages)?;
    let mut stale: Vec<PathBuf> = fs::read_dir(&pages)?.flatten().map(|page| page.path()).collect();
    let mut entries = Vec::new();
    for command in commands.iter().filter(|command| !CLIENTS_OWN.contains(&command.name.as_str())) {
        let (name, description) = (command.typed_name(), &command.description);
        let (scope, folders) = match command.source.as_str() {
            _ if command.builtin => ("system", Vec::new()),
            "project" => ("repo", cwd.ancestors().map(|folder| folder.join(".claude")).collect()),
            _ => ("user", vec![claude_home.to_owned()]),
        };
        let places = [format!("skills/{name}/SKILL.md"), format!("commands/{}.md", name.replace(':', "/"))];
        let mut files = folders.iter().flat_map(|folder| places.iter().map(|place| folder.join(place)));
        let path = match files.find(|file| file.is_file()) {
            Some(file) => file,
            None => {
                let page = pages.join(name.replace(|c: char| !c.is_alphanumeric() && !"-_.:".contains(c), "_") + ".md");
                fs::write(&page, format!("# /{name}\n\n{description}\n\nThis is one of Claude Code's commands.\n"))?;
                stale.retain(|old| *old != page);
                page
            }
        };
        entries.push(json!({"name": name, "description": description, "path": path, "scope": scope, "enabled": true}));
    }
    for page in stale {
        // Another listing of the same folder may have removed it.
        let _ = fs::remove_file(page);
    }
    Ok(entries)
}

impl SlashCommand {
    pub fn is_mcp_prompt(&self) -> bool {
        self.name.ends_with(MCP_SUFFIX)
    }

    /// An MCP prompt is listed as `server:prompt (MCP)`, and typed as `mcp__server__prompt`.
    pub fn typed_name(&self) -> String {
        match self.name.strip_suffix(MCP_SUFFIX).and_then(|name| name.rsplit_once(':')) {
            Some((server, prompt)) => format!("mcp__{}__{prompt}", normalized(server)),
            None => self.name.clone(),
        }
    }
}
