//! The entry for `tieline mcp` in a program's own settings, which its own commands add and remove.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Error, Result, ensure};
use tieline_agents::McpServer;
use tieline_config::{Environment, McpEntry, Program};
use tieline_protocol::one_line;

use super::{Item, Report, State, back_up};
use crate::executable;

const NAME: &str = McpServer::NAME;

pub struct Server {
    environment: Environment,
    program: Program,
    command: String,
    found: Option<McpEntry>,
}

impl Server {
    pub fn read(environment: &Environment, program: Program) -> Result<Self> {
        let found = McpEntry::read(environment, program, NAME)?;
        Ok(Self { environment: environment.clone(), program, command: executable::path(environment)?, found })
    }

    fn ours(&self) -> Option<&McpEntry> {
        let is_tieline = |command: &str| command == self.command || Path::new(command).ends_with("tieline");
        self.found.as_ref().filter(|entry| is_tieline(&entry.command) && entry.args.iter().any(|arg| arg == "mcp"))
    }

    fn mcp(&self, args: &[&str]) -> Result<()> {
        let program = self.environment.program(self.program).map_err(Error::msg)?;
        // No project's settings apply in the root folder.
        let ran = Command::new(&program).arg("mcp").args(args).current_dir("/").stdin(Stdio::null()).output()?;
        let said = one_line(&String::from_utf8_lossy(&[ran.stderr, ran.stdout].concat()), 500);
        ensure!(ran.status.success(), "`{} mcp {}` failed: {said}", program.display(), args[0]);
        Ok(())
    }

    /// Claude Code's file can hold its login, and only Claude Code edits it.
    fn back_up(&self) -> Result<()> {
        if self.program == Program::Codex { back_up(&self.report().path) } else { Ok(()) }
    }

    fn remove_entry(&self) -> Result<()> {
        match self.program {
            Program::Claude => self.mcp(&["remove", "--scope", "user", NAME]),
            Program::Codex => self.mcp(&["remove", NAME]),
        }
    }
}

impl Item for Server {
    fn report(&self) -> Report {
        let is_whole = |entry: &McpEntry| self.program == Program::Claude || entry.has_codex_options();
        let state = match self.ours() {
            None => State::Missing,
            Some(entry) if executable::is_this(Path::new(&entry.command)) && is_whole(entry) => State::Ok,
            Some(_) => State::Drift,
        };
        let path = McpEntry::file(&self.environment, self.program);
        Report { state, item: format!("{}'s MCP server", self.program), path }
    }

    fn check_room(&self) -> Result<()> {
        let (is_free, path) = (self.found.is_none() || self.ours().is_some(), self.report().path);
        ensure!(is_free, "another server is called `{NAME}` in {}; rename that one", path.display());
        Ok(())
    }

    fn install(&self) -> Result<()> {
        self.back_up()?;
        match (self.program, &self.found) {
            (Program::Claude, None) => self.mcp(&["add", "--scope", "user", NAME, "--", &self.command, "mcp"]),
            // It has no command that changes an entry. What the user has added to this one stays.
            (Program::Claude, Some(entry)) => {
                let entry = serde_json::to_string(&McpEntry { command: self.command.clone(), ..entry.clone() })?;
                self.remove_entry()?;
                self.mcp(&["add-json", "--scope", "user", NAME, &entry])
            }
            (Program::Codex, found) => {
                if found.is_none() {
                    self.mcp(&["add", NAME, "--", &self.command, "mcp"])?;
                }
                Ok(McpEntry::complete_for_codex(&self.environment, NAME, &self.command)?)
            }
        }
    }

    fn remove(&self) -> Result<()> {
        let is_installed = self.environment.program(self.program).is_ok();
        ensure!(is_installed, "{} is not installed any more; delete the entry `{NAME}` by hand", self.program);
        self.back_up()?;
        self.remove_entry()
    }
}
