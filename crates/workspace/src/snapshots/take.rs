use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{MutexGuard, PoisonError},
    thread,
};

use ignore::WalkBuilder;
use tieline_config::Stamp;

use super::{MAX_HELD_BYTES, OWN_FOLDERS, Snapshot, Snapshots, placeholder};
use crate::{
    Error, Result,
    error::{At, if_present},
    git::{Entry, differences, index_line, path_list, paths},
};

/// One snapshot stores at most this much that is new. Further files get placeholders.
const MAX_NEW_BYTES: u64 = 256 << 20;
/// A log or a database can differ in every snapshot. One turn stores at most this much of a file's versions.
const MAX_BYTES_OF_ONE_FILE: u64 = 3 * MAX_HELD_BYTES;
const MAX_CHANGED_FILES: usize = 200_000;
const MAX_FILES_OUTSIDE_GIT: usize = 20_000;

/// A file that may have changed, and what the index has for it.
type Candidate = (PathBuf, Option<Entry>);

impl Snapshots {
    /// Records the files as they are now, and keeps the record for `owner`.
    pub fn take(&self, owner: &str) -> Result<Snapshot> {
        if !self.hold_contents() {
            self.check_size_outside_git()?;
        }
        let _lock = self.shelf.lock()?;
        self.shelf.keep(owner, None)?;
        self.prepare()?;
        // We hold the lock, so this was left by a git that was killed.
        let stale = self.shelf.git_folder().join("index.lock");
        if_present(fs::remove_file(&stale)).at(&stale)?;

        let (known, new) = thread::scope(|scope| {
            let known = scope.spawn(|| self.git.run(&["diff-files", "--raw", "-z", "--no-renames"]));
            let new = self.new_files();
            (known.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), new)
        });
        let (present, gone): (Vec<_>, Vec<_>) = differences(&known?).into_iter().partition(|known| known.new.is_some());
        let (new, mut probes) = self.enter_nested_repositories(new?)?;
        probes.extend(gone.into_iter().map(|gone| gone.path));
        let present = present.into_iter().map(|known| (known.path, known.old));
        self.record(present.chain(new.into_iter().map(|path| (path, None))).collect(), probes)?;

        let snapshot = Snapshot(self.git.line(&["write-tree", "--missing-ok"])?);
        self.shelf.keep(owner, Some(&snapshot))?;
        Ok(snapshot)
    }

    /// Such a folder can be a whole home, and git cannot be told to stop counting.
    fn check_size_outside_git(&self) -> Result<()> {
        let mut walk = WalkBuilder::new(self.root());
        walk.standard_filters(false).git_ignore(true).require_git(false);
        if walk.filter_entry(|found| found.file_name() != ".git").build().nth(MAX_FILES_OUTSIDE_GIT).is_none() {
            return Ok(());
        }
        let root = self.root().display();
        Err(Error::Refused(format!("{root} is outside git and has more than {MAX_FILES_OUTSIDE_GIT} files")))
    }

    pub(super) fn is_private(&self, path: &Path) -> bool {
        self.private.iter().any(|private| path.starts_with(private))
            || path.parent().is_some_and(|folder| OWN_FOLDERS.iter().any(|own| folder.ends_with(own)))
    }

    fn new_files(&self) -> Result<Vec<PathBuf>> {
        let listed = self.git.run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        Ok(paths(&listed).filter(|path| !self.is_private(path)).map(Path::to_owned).collect())
    }

    /// Git lists a repository inside another as `folder/`, but looks into any folder that has an entry in the index.
    /// Gives all new files, and the entries that were made up to find them.
    fn enter_nested_repositories(&self, mut new: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let mut probes = Vec::new();
        loop {
            let folders = new.iter().filter(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"));
            let unseen = folders.map(|folder| folder.join(".tieline-probe")).filter(|probe| !probes.contains(probe));
            let unseen = Vec::from_iter(unseen);
            if unseen.is_empty() {
                return Ok((new, probes));
            }
            let id = "f".repeat(self.id_length());
            self.edit_index(&Vec::from_iter(unseen.iter().flat_map(|probe| index_line(Entry::FILE, &id, probe))))?;
            probes.extend(unseen);
            new = self.new_files()?;
        }
    }

    /// Brings the index up to date for these files.
    pub(super) fn record(&self, candidates: Vec<Candidate>, gone: Vec<PathBuf>) -> Result<()> {
        if candidates.len() > MAX_CHANGED_FILES {
            let (root, hint) = (self.root().display(), "add generated folders to .gitignore");
            return Err(Error::Refused(format!("{root} has more than {MAX_CHANGED_FILES} changed files; {hint}")));
        }
        let touched =
            Vec::from_iter(candidates.iter().map(|(path, _)| path).chain(&gone).map(|path| self.root().join(path)));
        let removal = |path: &Path| index_line(0, &"0".repeat(self.id_length()), path);
        let mut edits = Vec::from_iter(gone.iter().flat_map(|path| removal(path)));
        let (mut held, mut room, mut stored) = (Vec::new(), MAX_NEW_BYTES, self.stored());
        for (path, known) in candidates {
            let place = self.root().join(&path);
            let Some(file) = place.symlink_metadata().ok().filter(|file| file.is_file() || file.is_symlink()) else {
                edits.extend(known.map(|_| removal(&path)).unwrap_or_default());
                continue;
            };
            let noted = placeholder(&file, self.id_length());
            if known.as_ref() == Some(&noted) {
                continue;
            }
            let with_earlier = stored.get(&path).unwrap_or(&0) + file.len();
            let fits =
                self.hold_contents() && file.len() <= MAX_HELD_BYTES.min(room) && with_earlier <= MAX_BYTES_OF_ONE_FILE;
            if fits && (file.is_symlink() || rustix::fs::access(&place, rustix::fs::Access::READ_OK).is_ok()) {
                room -= file.len();
                stored.insert(path.clone(), with_earlier);
                held.push(path);
            } else {
                edits.extend(index_line(noted.mode, &noted.id, &path));
            }
        }
        drop(stored);
        self.edit_index(&edits)?;
        if !held.is_empty() {
            self.git.feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &path_list(held))?;
        }
        match touched.iter().map(|place| changed_ms(place)).max().filter(|&newest| newest > self.newest_change_ms()) {
            Some(newest) => fs::write(self.shelf.newest_change(), newest.to_string()).at(&self.shelf.newest_change()),
            None => Ok(()),
        }
    }

    pub(crate) fn stored(&self) -> MutexGuard<'_, HashMap<PathBuf, u64>> {
        self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// No snapshot so far holds a change that was made after this time.
    pub(crate) fn newest_change_ms(&self) -> i64 {
        // It reads as empty while another snapshot rewrites it.
        fs::read_to_string(self.shelf.newest_change()).map_or(0, |time| time.parse().unwrap_or(i64::MAX))
    }

    fn edit_index(&self, lines: &[u8]) -> Result<()> {
        if !lines.is_empty() {
            self.git.feed(&["update-index", "-z", "--index-info"], lines)?;
        }
        Ok(())
    }

    fn id_length(&self) -> usize {
        if self.repository.as_ref().is_some_and(|repository| repository.object_format == "sha256") { 64 } else { 40 }
    }
}

/// A program cannot set this time, as it can the other. A removed file's is that of the folder that it left.
pub(crate) fn changed_ms(path: &Path) -> i64 {
    let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
    nearest.map_or(0, |found| Stamp::from(found).changed_ms())
}
