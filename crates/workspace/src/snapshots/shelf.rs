//! Where one folder's snapshots are stored, and who still needs them.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Write,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use tieline_config::{Environment, Home};

use super::Snapshot;
use crate::{
    Result,
    error::{At, if_present},
    git::Git,
};

/// Holds `git/`, and in `owners/` a file for each owner that lists its snapshots.
pub(super) struct Shelf(PathBuf);

impl Shelf {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn git_folder(&self) -> PathBuf {
        self.0.join("git")
    }

    pub fn newest_change(&self) -> PathBuf {
        self.git_folder().join("newest-change")
    }

    /// Makes `git` use this shelf, and no settings but ours.
    pub fn adopt(&self, git: Git) -> Git {
        git.variable("GIT_DIR", self.git_folder())
            .variable("GIT_CONFIG_GLOBAL", "/dev/null")
            .variable("GIT_CONFIG_NOSYSTEM", "1")
            .setting("index.skipHash", "true")
    }

    pub fn lock(&self) -> Result<File> {
        loop {
            fs::create_dir_all(&self.0).at(&self.0)?;
            let Some(lock) = if_present(File::open(&self.0)).at(&self.0)? else { continue };
            lock.lock().at(&self.0)?;
            // The last holder may have removed the folder.
            if self.0.metadata().is_ok_and(|now| lock.metadata().is_ok_and(|held| held.ino() == now.ino())) {
                return Ok(lock);
            }
        }
    }

    fn list(&self, owner: &str) -> PathBuf {
        self.0.join("owners").join(hex::encode(owner))
    }

    /// With no snapshot it only names the owner, so that even a failed attempt is cleared away with it.
    pub fn keep(&self, owner: &str, snapshot: Option<&Snapshot>) -> Result<()> {
        let (list, line) = (self.list(owner), snapshot.map(|snapshot| format!("{}\n", snapshot.0)).unwrap_or_default());
        fs::create_dir_all(self.0.join("owners")).at(&self.0)?;
        File::options()
            .create(true)
            .append(true)
            .open(&list)
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .at(&list)
    }

    fn owners(&self) -> Vec<String> {
        let decode = |list: PathBuf| String::from_utf8(hex::decode(list.file_name()?.as_encoded_bytes()).ok()?).ok();
        children(&self.0.join("owners")).filter_map(decode).collect()
    }

    fn release(&self, environment: &Environment, owners: &[String]) -> Result<()> {
        let _lock = self.lock()?;
        let (leaving, staying): (Vec<_>, Vec<_>) = self.owners().into_iter().partition(|owner| owners.contains(owner));
        if staying.is_empty() {
            return fs::remove_dir_all(&self.0).at(&self.0);
        }
        leaving.iter().try_for_each(|owner| fs::remove_file(self.list(owner)).at(&self.0))?;
        let lists = staying.iter().map(|owner| fs::read_to_string(self.list(owner)).at(&self.0));
        let lists = lists.collect::<Result<String>>()?;
        let kept = BTreeSet::from_iter(lists.lines());
        if kept.is_empty() {
            return if_present(fs::remove_dir_all(self.git_folder())).map(drop).at(&self.0);
        }
        let git = self.adopt(Git::new(environment, &self.0)?);
        let entries = String::from_iter(kept.iter().map(|id| format!("040000 tree {id}\t{id}\n")));
        let all = git.feed(&["mktree", "--missing"], entries.as_bytes())?;
        git.run(&["prune", "--expire=now", String::from_utf8_lossy(&all).trim_end()]).map(drop)
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

/// All who have snapshots, of any folder.
pub fn snapshot_owners(home: &Home) -> BTreeSet<String> {
    children(&home.snapshots()).flat_map(|folder| Shelf(folder).owners()).collect()
}

/// Removes the snapshots that only these owners have, and the contents that only those hold.
pub fn release_snapshots(home: &Home, environment: &Environment, owners: &[String]) -> Result<()> {
    let shelves = children(&home.snapshots()).map(Shelf);
    let used = shelves.filter(|shelf| owners.iter().any(|owner| shelf.list(owner).exists()));
    // One shelf's failure does not spare the others.
    Vec::from_iter(used.map(|shelf| shelf.release(environment, owners))).into_iter().collect()
}
