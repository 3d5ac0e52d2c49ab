//! The files in which a gate keeps something from one call to the next.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use sha2::{Digest, Sha256};
use tieline_config::{Environment, Home};

pub fn path(subject: &str) -> PathBuf {
    let name = hex::encode(&Sha256::digest(subject)[..16]);
    Home::locate(&Environment::current()).cache().join("gates").join(name)
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    Home::locate(&Environment::current()).create()?;
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(path, text)?)
}

/// Reads and removes it.
pub fn take(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().filter(|_| fs::remove_file(path).is_ok())
}
