//! A temporary machine for one test: homes, a project, programs and the model APIs that they reach.

mod builder;
mod commands;
mod connections;
mod hub;
mod processes;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

pub use builder::WorldBuilder;
pub use commands::Ran;
pub use hub::HubStatus;
pub use processes::Process;
use tempfile::TempDir;

use crate::{ScriptedApi, client::Inbox, wait::abridged};

/// The model in Codex's `config.toml`.
pub const CODEX_MODEL: &str = "gpt-test";

/// Dropping it ends every process that it started and deletes its files. In a failing test it prints its logs first.
///
/// Neither agent retries a failed request here. To let Claude Code, use `env_remove("CLAUDE_CODE_MAX_RETRIES")`.
pub struct World {
    /// What `claude` talks to.
    pub anthropic: ScriptedApi,
    /// What `codex` talks to. [`ScriptedApi::responses`] starts another.
    pub openai: ScriptedApi,
    pub root: PathBuf,
    pub home: PathBuf,
    /// An empty folder that nobody has trusted, where commands and threads start.
    pub project: PathBuf,
    /// A folder that no sandbox allows writes to.
    pub outside: PathBuf,
    /// First on `PATH`.
    pub bin: PathBuf,
    /// Left for tieline to create.
    pub tieline_home: PathBuf,
    pub claude_home: PathBuf,
    pub codex_home: PathBuf,
    /// The `tieline` under test.
    pub binary: PathBuf,
    environment: BTreeMap<String, OsString>,
    check_schema: bool,
    inboxes: Mutex<Vec<Inbox>>,
    _temporary: TempDir,
}

impl World {
    pub async fn new() -> Self {
        Self::builder().build().await
    }

    pub fn builder() -> WorldBuilder {
        WorldBuilder::default()
    }

    /// Writes a file and its folders, and returns its whole path. A relative path is in the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Reads a file. A relative path is in the project.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Writes tieline's `config.toml`.
    pub fn configure(&self, toml: &str) {
        self.write(self.tieline_home.join("config.toml"), toml);
    }

    fn print_report(&self, inboxes: &[Inbox]) {
        for (name, log) in [("hub.log", self.hub_log()), ("stderr", self.stderr())] {
            eprintln!("--- {name}");
            let skipped = log.lines().count().saturating_sub(60);
            log.lines().skip(skipped).for_each(|line| eprintln!("{}", abridged(line)));
        }
        eprint!("--- Anthropic API: {}--- Responses API: {}", self.anthropic.report(), self.openai.report());
        for (index, inbox) in inboxes.iter().enumerate().skip(inboxes.len().saturating_sub(3)) {
            eprint!("--- client {index}\n{}", inbox.report());
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let inboxes = std::mem::take(self.inboxes.get_mut().unwrap());
        // A bad message that came after the test's last wait has not failed it yet.
        let violation = inboxes.iter().find_map(Inbox::violation).filter(|_| !std::thread::panicking());
        if std::thread::panicking() || violation.is_some() {
            self.print_report(&inboxes);
        }
        self.kill_all();
        if let Some(violation) = violation {
            panic!("{violation}");
        }
    }
}
