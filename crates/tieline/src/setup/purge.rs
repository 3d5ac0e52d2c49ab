//! Deleting tieline's own data. `TIELINE_HOME` can name any folder, so only the names that we use are deleted.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};
use tieline_client::Hub;
use tieline_config::{Config, Environment, Home, KeyringEntry, McpEntry, Program, SavedToken, Voice};

use super::BACKUP;
use crate::output;

/// A worktree may hold the only copy of a job's work, and has a branch in the user's repository.
pub fn check(home: &Home) -> Result<()> {
    let mut paths = fs::read_dir(home.worktrees()).into_iter().flatten().flatten().map(|entry| entry.path());
    match paths.find(|path| !path.is_symlink() && path.is_dir()) {
        Some(path) => bail!("a job still has the worktree {}; first `tieline apply` or `discard` it", path.display()),
        None => Ok(()),
    }
}

pub fn delete(environment: &Environment, home: &Home) -> Result<()> {
    Hub::for_upkeep(environment).stop()?;
    let Config { endpoints, voice, .. } = Config::load(home).unwrap_or_default();
    for (name, endpoint) in endpoints.into_iter().chain(voice.endpoint().map(|server| (Voice::NAME.to_owned(), server)))
    {
        if endpoint.saved_token == Some(SavedToken::InKeyring) {
            KeyringEntry::new(environment, &name, &endpoint.base_url).clear();
        }
    }
    let backups = Program::ALL.map(|program| McpEntry::file(environment, program).with_added_extension(BACKUP));
    for path in Home::CONTENTS.iter().map(|name| home.path().join(name)).chain(backups) {
        remove(&path).with_context(|| format!("cannot delete {}", path.display()))?;
    }
    if fs::remove_dir(home.path()).is_err() && home.path().exists() {
        output::note(format_args!("{} stays, with the files that tieline did not make.", home.path().display()));
    }
    Ok(())
}

fn remove(path: &Path) -> std::io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
