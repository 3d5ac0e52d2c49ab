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

    pub fn store(&self) -> PathBuf {
        self.0.join("store.sqlite")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("hub.log")
    }

    pub fn earlier_log(&self) -> PathBuf {
        self.0.join("hub.log.1")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    /// Files that can be made again, such as model lists.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }
}
