//! How other programs, and models, are to start this one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tieline_config::Environment;

const NAME: &str = "tieline";

pub fn is_this(path: &Path) -> bool {
    let this = std::env::current_exe().and_then(|this| this.canonicalize());
    path.is_absolute() && path.canonicalize().is_ok_and(|path| this.is_ok_and(|this| this == path))
}

fn on_path(environment: &Environment) -> Option<PathBuf> {
    environment.executables(NAME).next().filter(|path| is_this(path))
}

/// Its whole path. A link on `PATH` is preferred, since a package manager keeps that across upgrades.
pub fn path(environment: &Environment) -> Result<String> {
    let path = on_path(environment).map_or_else(std::env::current_exe, Ok)?;
    path.into_os_string().into_string().ok().context("the path of tieline is not UTF-8; move it")
}

/// The first word of a shell command.
pub fn as_typed(environment: &Environment) -> Result<String> {
    match on_path(environment) {
        Some(_) => Ok(NAME.to_owned()),
        None => Ok(shlex::try_quote(&path(environment)?)?.into_owned()),
    }
}
