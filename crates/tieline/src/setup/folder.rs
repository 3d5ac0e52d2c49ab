//! A folder of files that we install. It lists them with their hashes, which tells ours from the user's.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::{Item, Report, State, back_up, bundle::Files, read, replace};

const LIST: &str = ".tieline-files.json";

pub struct Folder {
    name: String,
    path: PathBuf,
    wanted: Files,
    listed: BTreeMap<String, String>,
    /// The hash of each wanted or listed file that is there.
    found: BTreeMap<String, String>,
}

impl Folder {
    pub fn read(name: String, path: PathBuf, wanted: Files) -> Result<Self> {
        let list = read(&path.join(LIST))?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        let damaged =
            || format!("{} is damaged; delete its folder, and run `tieline setup`", path.join(LIST).display());
        let mut listed: BTreeMap<String, String> = list.ok().with_context(damaged)?.unwrap_or_default();
        listed.retain(|file, _| Path::new(file).components().all(|part| matches!(part, Component::Normal(_))));
        let mut found = BTreeMap::new();
        for file in wanted.keys().chain(listed.keys()) {
            found.extend(read(&path.join(file))?.map(|bytes| (file.clone(), hash(bytes))));
        }
        Ok(Self { name, path, wanted, listed, found })
    }

    fn wanted_hashes(&self) -> BTreeMap<String, String> {
        self.wanted.iter().map(|(file, text)| (file.clone(), hash(text))).collect()
    }

    fn keep_edits(&self, file: &str) -> Result<()> {
        if self.found.get(file) == self.listed.get(file) { Ok(()) } else { back_up(&self.path.join(file)) }
    }

    fn delete(&self, file: &str) -> Result<()> {
        let path = self.path.join(file);
        if path.exists() {
            self.keep_edits(file)?;
            fs::remove_file(&path)?;
        }
        // A folder that holds anything else refuses to go.
        path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.path)).try_for_each(fs::remove_dir).ok();
        Ok(())
    }
}

impl Item for Folder {
    fn report(&self) -> Report {
        let state = match self.wanted_hashes() {
            _ if self.listed.is_empty() => State::Missing,
            wanted if wanted == self.found && wanted == self.listed => State::Ok,
            _ => State::Drift,
        };
        Report { state, item: self.name.clone(), path: self.path.clone() }
    }

    fn install(&self) -> Result<()> {
        let hashes = self.wanted_hashes();
        for (file, text) in self.wanted.iter().filter(|(file, _)| self.found.get(*file) != hashes.get(*file)) {
            self.keep_edits(file)?;
            replace(&self.path.join(file), text.as_bytes())?;
        }
        self.listed.keys().filter(|file| !hashes.contains_key(*file)).try_for_each(|file| self.delete(file))?;
        replace(&self.path.join(LIST), &serde_json::to_vec_pretty(&hashes)?)
    }

    fn remove(&self) -> Result<()> {
        self.listed.keys().try_for_each(|file| self.delete(file))?;
        self.delete(LIST)
    }
}

fn hash(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}
