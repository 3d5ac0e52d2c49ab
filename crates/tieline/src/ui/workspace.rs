//! The folders that the page works in.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tieline_config::Host;

use crate::output;

/// Below the range from which systems pick the ports of outgoing connections.
const PORTS: std::ops::Range<u16> = 24_000..32_000;

#[derive(Serialize)]
pub struct Workspace {
    name: String,
    /// Never empty.
    roots: Vec<Root>,
}

#[derive(Serialize)]
struct Root {
    name: String,
    path: PathBuf,
}

#[derive(Deserialize)]
struct WorkspaceFile {
    folders: Vec<Folder>,
}

#[derive(Deserialize)]
struct Folder {
    /// A remote folder has a `uri` instead.
    path: Option<PathBuf>,
    name: Option<String>,
}

impl Workspace {
    pub fn open(given: &Path, home: &Path) -> anyhow::Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            anyhow!("cannot open {}: {cause}; name a folder or a .code-workspace file", given.display())
        };
        let path = given.canonicalize().map_err(|cause| unusable(&cause))?;
        if path.is_dir() {
            return Ok(Self { name: name_of(&path), roots: vec![Root { name: name_of(&path), path }] });
        }
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("code-workspace")) {
            return Err(unusable(&"it is another kind of file"));
        }
        let text = std::fs::read_to_string(&path).map_err(|cause| unusable(&cause))?;
        let file = jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default());
        let WorkspaceFile { folders } = file.map_err(|cause| unusable(&cause))?;
        let roots = Vec::from_iter(folders.into_iter().filter_map(|folder| folder.into_root(path.parent()?, home)));
        ensure!(!roots.is_empty(), "{} names no folder on this machine; add one to its `folders`", given.display());
        Ok(Self { name: name_of(&path.with_extension("")), roots })
    }

    pub fn on_host(host: &Host, path: PathBuf) -> Self {
        Self { name: format!("{}@{host}", name_of(&path)), roots: vec![Root { name: name_of(&path), path }] }
    }

    pub fn first_root(&self) -> &Path {
        &self.roots[0].path
    }

    /// A browser keeps drafts and the last thread by port, so a workspace gets the same one each time.
    pub fn usual_port(&self) -> u16 {
        let mut digest = Sha256::new_with_prefix(&self.name);
        self.roots.iter().for_each(|root| digest.update(root.path.as_os_str().as_encoded_bytes()));
        let digest = digest.finalize();
        PORTS.start + u16::from_be_bytes([digest[0], digest[1]]) % (PORTS.end - PORTS.start)
    }
}

impl Folder {
    /// A file may come from a stranger, and a root is where new threads may write.
    fn into_root(self, base: &Path, home: &Path) -> Option<Root> {
        let named = base.join(self.path?);
        let Some(path) = named.canonicalize().ok().filter(|path| path.is_dir()) else {
            output::note(format_args!("warning: {} is not a folder, and is left out", named.display()));
            return None;
        };
        if home.canonicalize().is_ok_and(|home| home.starts_with(&path)) {
            output::note(format_args!("warning: {} holds all of your files, and is left out", path.display()));
            return None;
        }
        if !base.canonicalize().is_ok_and(|base| path.starts_with(base)) {
            output::note(format_args!("{} is outside the workspace file's folder, and is a root", path.display()));
        }
        Some(Root { name: self.name.unwrap_or_else(|| name_of(&path)), path })
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
