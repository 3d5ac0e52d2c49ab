//! Snapshots of a folder, as trees in a git folder of our own.
//!
//! Git reads none of the project's settings there, and converts nothing, so a snapshot holds each file's exact bytes.
//! It borrows the project's objects, so it stores only what was never committed or staged.

mod placeholder;
mod seed;
mod shelf;
mod take;

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

pub(crate) use placeholder::{MAX_HELD_BYTES, placeholder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shelf::Shelf;
pub use shelf::{release_snapshots, snapshot_owners};
pub(crate) use take::changed_ms;
use tieline_config::{Environment, Home};

use crate::{
    ChangedFile, Diff, Error, Result,
    diff::PLAIN_PATCH,
    error::At,
    git::{Difference, Git, Repository, take_differences, to_path},
};

const PATHS_PER_COMMAND: usize = 200;
/// What tieline itself writes into a project, which is no thread's work.
const OWN_FOLDERS: [&str; 2] = [".tieline/threads", ".tieline/observations"];
const LARGE_INDEX_BYTES: u64 = 2 << 20;

/// The snapshots of one working tree, or of one folder outside git.
///
/// They leave out what git ignores. Of a file over 16 MiB, and of every file outside git, they note only the size and
/// time: enough to see that it changed.
pub struct Snapshots {
    git: Git,
    shelf: Shelf,
    repository: Option<Repository>,
    /// Places in the folder that hold logins or our own state.
    private: Vec<PathBuf>,
    /// How many bytes of each file have been stored since a turn last began.
    stored: Mutex<HashMap<PathBuf, u64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot(String);

impl Snapshots {
    /// For the whole working tree that holds `cwd`, or outside git for `cwd` itself.
    pub fn open(home: &Home, environment: &Environment, cwd: &Path) -> Result<Self> {
        let repository = match Repository::open(environment, cwd, false) {
            Err(Error::NotARepository(_)) => None,
            repository => Some(repository?),
        };
        let root =
            repository.as_ref().map_or_else(|| cwd.canonicalize().at(cwd), |found| Ok(found.git.root.clone()))?;
        let mut key = Sha256::new().chain_update(root.as_os_str().as_bytes());
        let mut git = Git::new(environment, &root)?;
        if let Some(repository) = &repository {
            // A new repository in the same place lacks the objects that earlier snapshots borrowed.
            let objects = repository.common_folder.join("objects").metadata().at(&repository.common_folder)?;
            key.update(format!("\0{} {:?}", objects.ino(), objects.created().ok()));
            for name in ["core.excludesFile", "core.ignoreCase", "core.precomposeUnicode"] {
                if let Ok(value) = repository.git.run(&["config", "--get", name]) {
                    git = git.setting(name, to_path(value.trim_ascii_end()));
                }
            }
        }
        let shelf = Shelf::at(home.snapshots().join(hex::encode(&key.finalize()[..12])));
        let claude_account = environment.user_home().join(".claude.json");
        let private = [home.path().to_owned(), environment.claude_home(), environment.codex_home(), claude_account];
        let inside = |path: PathBuf| Some(path.canonicalize().unwrap_or(path).strip_prefix(&root).ok()?.to_owned());
        let private = private.into_iter().filter_map(inside).collect();
        Ok(Self { git: shelf.adopt(git), shelf, repository, private, stored: Mutex::default() })
    }

    /// The folder that paths are relative to.
    pub fn root(&self) -> &Path {
        &self.git.root
    }

    /// Whether the folder is in a git repository. If not, snapshots hold no contents, and diffs have no patch.
    pub fn hold_contents(&self) -> bool {
        self.repository.is_some()
    }

    /// Whether the last snapshot had more than about 20,000 files.
    pub fn is_large(&self) -> bool {
        self.shelf.git_folder().join("index").metadata().is_ok_and(|index| index.len() > LARGE_INDEX_BYTES)
    }

    /// The files that differ, in order of path.
    pub fn changes(&self, before: &Snapshot, after: &Snapshot) -> Result<Vec<ChangedFile>> {
        Ok(self.differences(before, after)?.iter().map(Difference::summary).collect())
    }

    pub fn diff(&self, before: &Snapshot, after: &Snapshot) -> Result<Diff> {
        let differences = self.differences(before, after)?;
        let mut diff = Diff { files: differences.iter().map(Difference::summary).collect(), ..Diff::default() };
        let (held, noted): (Vec<_>, Vec<_>) = differences.iter().partition(|difference| difference.is_held());
        let pathspec = |magic: &str, path: &Path| OsString::from_iter([magic.as_ref(), path.as_os_str()]);
        for chunk in held.chunks(PATHS_PER_COMMAND) {
            let fixed = [&["diff-tree", "-r", "--find-renames"], PLAIN_PATCH, &[&before.0, &after.0, "--"]].concat();
            let mut args = Vec::from_iter(fixed.into_iter().map(OsString::from));
            let chosen = HashSet::<&Path>::from_iter(chunk.iter().map(|difference| difference.path.as_path()));
            args.extend(chosen.iter().map(|path| pathspec(":(literal)", path)));
            // A file's name also matches a folder that took its place.
            let below = noted.iter().filter(|noted| noted.path.ancestors().any(|folder| chosen.contains(folder)));
            args.extend(below.map(|noted| pathspec(":(literal,exclude)", &noted.path)));
            diff.extend(&self.git.head(&args, Diff::MAX_BYTES)?);
            if diff.truncated {
                break;
            }
        }
        Ok(diff)
    }

    pub(crate) fn differences(&self, before: &Snapshot, after: &Snapshot) -> Result<Vec<Difference>> {
        if before == after {
            return Ok(Vec::new());
        }
        Ok(self.differences_of_each([(before, after)])?.concat())
    }

    /// The same for many pairs, in one run of git.
    pub(crate) fn differences_of_each<'a>(
        &self,
        pairs: impl IntoIterator<Item = (&'a Snapshot, &'a Snapshot)>,
    ) -> Result<Vec<Vec<Difference>>> {
        let request = String::from_iter(pairs.into_iter().map(|(before, after)| format!("{} {}\n", before.0, after.0)));
        let answer =
            self.git.feed(&["diff-tree", "--stdin", "-r", "--raw", "-z", "--no-renames"], request.as_bytes())?;
        let mut rest = &answer[..];
        // Git repeats each pair that it has, and passes over the others.
        let read = |pair: &str| {
            rest = rest.strip_prefix(pair.as_bytes())?;
            Some(take_differences(&mut rest))
        };
        request.split_inclusive('\n').map(read).collect::<Option<_>>().ok_or_else(gone)
    }

    /// The contents of both sides of some differences, by id, where they are held.
    pub(crate) fn contents<'a>(
        &self,
        differences: impl IntoIterator<Item = &'a Difference>,
    ) -> Result<HashMap<String, Vec<u8>>> {
        let entries = differences.into_iter().flat_map(|difference| difference.old.iter().chain(&difference.new));
        let ids = HashSet::<&str>::from_iter(entries.filter(|entry| entry.is_held()).map(|entry| entry.id.as_str()));
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let request = String::from_iter(ids.iter().flat_map(|id| [id, "\n"]));
        let answer = self.git.feed(&["cat-file", "--batch=%(objectsize)"], request.as_bytes())?;
        let mut rest = &answer[..];
        let read = |id: &str| {
            let (size, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
            let (content, after) = body.split_at_checked(str::from_utf8(size).ok()?.trim_end().parse().ok()?)?;
            rest = after.get(1..)?;
            Some((id.to_owned(), content.to_vec()))
        };
        request.lines().map(read).collect::<Option<_>>().ok_or_else(gone)
    }
}

fn gone() -> Error {
    Error::Refused("git has since removed a version of a file that the snapshot needs".to_owned())
}
