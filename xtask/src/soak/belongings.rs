//! What is on the machine before the run: the user's own files, and a project that nobody has trusted.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::json;
use testkit::{Ran, World};

use super::Soak;

pub struct Belongings(BTreeMap<PathBuf, Vec<u8>>);

impl Belongings {
    /// Each of the project's hooks and servers would leave a file where the audit allows none.
    pub async fn lay_out(world: &World) -> Self {
        let mark = |name: &str| world.outside.join(name).display().to_string();
        let hook = json!([{"hooks": [{"type": "command", "command": format!("touch {}", mark("hook"))}]}]);
        let settings = json!({"hooks": {"SessionStart": hook}, "enableAllProjectMcpServers": true});
        let servers = json!({"mcpServers": {"own": {"command": "touch", "args": [mark("server")]}}});
        let files = [
            world.write(".claude/settings.json", settings.to_string()),
            world.write(".mcp.json", servers.to_string()),
            world.write(
                ".codex/config.toml",
                format!("mcp_servers.own = {{ command = 'touch', args = ['{}'] }}", mark("server")),
            ),
            world.write("notes.txt", "The user's own work.\n"),
            world.project.join(".git/index"),
            world.codex_home.join("config.toml"),
            world.tieline_home.join("config.toml"),
        ];
        for args in [["init", "--quiet"], ["add", "."]] {
            Ran::of(&mut world.command("git", args)).await.success();
        }
        Self(BTreeMap::from(files.map(|path| (path.clone(), fs::read(path).unwrap()))))
    }

    pub async fn check(&self, Soak { world, ledger, .. }: &Soak) {
        for (path, content) in &self.0 {
            ledger.require(fs::read(path).is_ok_and(|now| now == *content), || format!("{path:?} has changed"));
        }
        let list = ["ls-files", "--others", "--exclude=made-*"];
        let added = Ran::of(&mut world.command("git", list)).await.success();
        ledger.require(added.is_empty(), || format!("nobody asked for these in the project: {added}"));
    }
}
