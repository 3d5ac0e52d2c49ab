use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::{Environment, Error};

/// The private folder that holds all of tieline's state. There is one hub per home.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// All that tieline puts in the folder, and so all that a purge deletes.
    pub const CONTENTS: &[&str] = &[
        "cache",
        "client.toml",
        "config.toml",
        "hooks.log",
        "hooks.log.1",
        "hub.lock",
        "hub.log",
        "hub.log.1",
        "hub.sock",
        "jobs",
        "keepers.lock",
        "keepers.lock.1",
        "newest.json",
        "recent.json",
        "scope.salt",
        "snapshots",
        "store.sqlite",
        "store.sqlite-shm",
        "store.sqlite-wal",
        "templates.toml",
        "tokens.toml",
        "window",
        "worktrees",
    ];

    /// `TIELINE_HOME`, or `~/.tieline`.
    pub fn locate(environment: &Environment) -> Self {
        let folder = environment.folder("TIELINE_HOME", ".tieline");
        Self(std::path::absolute(&folder).unwrap_or(folder))
    }

    /// Makes the folder, or makes it private if it is not.
    pub fn create(&self) -> Result<(), Error> {
        let create = || -> io::Result<()> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            if fs::metadata(&self.0)?.mode() & 0o077 != 0 {
                fs::set_permissions(&self.0, fs::Permissions::from_mode(0o700))?;
            }
            Ok(())
        };
        create().map_err(|cause| Error::new(&self.0, format_args!("{cause}; set TIELINE_HOME to a folder of your own")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn tokens(&self) -> PathBuf {
        self.0.join("tokens.toml")
    }

    pub fn templates(&self) -> PathBuf {
        self.0.join("templates.toml")
    }

    /// The workspaces that were last opened in an app window.
    pub fn recent_workspaces(&self) -> PathBuf {
        self.0.join("recent.json")
    }

    /// The browser profile of the app window.
    pub fn window_profile(&self) -> PathBuf {
        self.0.join("window")
    }

    pub fn store(&self) -> PathBuf {
        self.0.join("store.sqlite")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("hub.log")
    }

    pub fn earlier_log(&self) -> PathBuf {
        self.0.join("hub.log.1")
    }

    pub fn hook_log(&self) -> PathBuf {
        self.0.join("hooks.log")
    }

    /// Answers that are too long for a forwarder to repeat.
    pub fn worker_results(&self) -> PathBuf {
        self.cache().join("results")
    }

    /// What keeps a gateway from telling a project's path by its scope.
    pub fn scope_salt(&self) -> PathBuf {
        self.0.join("scope.salt")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    /// The link that leads from a job's worktree to the working tree that it came from.
    pub fn origin_link(worktree: &Path) -> PathBuf {
        worktree.with_extension("origin")
    }

    /// The folder whose trust and settings `cwd` has, with no link in its path: itself, unless it is in a job's worktree.
    pub fn origin_of(&self, cwd: &Path) -> PathBuf {
        let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        let origin = self.worktrees().canonicalize().ok().and_then(|all| {
            let worktree = cwd.ancestors().find(|folder| folder.parent() == Some(&all))?;
            Some(Self::origin_link(worktree).read_link().ok()?.join(cwd.strip_prefix(worktree).ok()?))
        });
        origin.unwrap_or(cwd)
    }

    /// Holds a folder for each job, with its log.
    pub fn jobs(&self) -> PathBuf {
        self.0.join("jobs")
    }

    /// Files that can be made again, such as model lists.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }
}
