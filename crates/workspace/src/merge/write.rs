use std::{
    fs, io,
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use super::{Content, Merge};
use crate::{Error, Result, error::At, git::to_path};

impl Merge {
    /// Makes all the planned changes, or none. Folders that this empties go too, except `cwd`.
    pub fn write(&self, cwd: &Path) -> Result<()> {
        let mut conflicts = self.conflicts();
        for (path, file) in self.changing() {
            if self.read(path, file.found.size())? != file.found {
                conflicts.push(path.to_owned());
            }
        }
        if !conflicts.is_empty() {
            return Err(Error::Conflict(conflicts));
        }
        // New and old versions wait on the same file system, so each step is a rename, which can be taken back.
        let stage = tempfile::Builder::new().prefix(".tieline-").tempdir_in(&self.root).at(&self.root)?;
        fs::write(stage.path().join(".gitignore"), "*\n").at(&self.root)?;
        let (mut removals, mut arrivals) = (Vec::new(), Vec::new());
        for (number, (path, file)) in self.changing().enumerate() {
            let (place, new) = (self.root.join(path), stage.path().join(format!("{number}.new")));
            if file.wanted != Content::Absent {
                let replaced = matches!(file.found, Content::File { .. }).then_some(place.as_path());
                create(&new, &file.wanted, replaced).at(&place)?;
                arrivals.push((new, place.clone()));
            }
            if file.found != Content::Absent {
                removals.push((place, stage.path().join(format!("{number}.old"))));
            }
        }
        let mut done = Vec::new();
        let outcome = removals.iter().chain(&arrivals).try_for_each(|(from, to)| {
            let place = if from.starts_with(stage.path()) { to } else { from };
            rename(from, to).map(|()| done.push((from, to))).at(place)
        });
        if outcome.is_err() && done.iter().rev().filter(|(from, to)| rename(to, from).is_err()).count() > 0 {
            let kept = stage.keep();
            return Err(Error::Refused(format!("some files could not be put back; they are in {}", kept.display())));
        }
        let cwd = cwd.canonicalize().unwrap_or_default();
        for (vacated, _) in
            removals.iter().chain(&arrivals).map(|(from, to)| if outcome.is_ok() { (from, to) } else { (to, from) })
        {
            let folders = vacated.ancestors().skip(1).take_while(|folder| *folder != self.root && *folder != cwd);
            folders.map(fs::remove_dir).find(Result::is_err);
        }
        outcome
    }
}

/// Makes the folders above `to`, and removes empty ones in its place.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove_empty_folders(to.to_owned())?;
    }
    fs::rename(from, to)
}

fn remove_empty_folders(folder: PathBuf) -> io::Result<()> {
    for child in fs::read_dir(&folder)? {
        let child = child?;
        if child.file_type()?.is_dir() {
            remove_empty_folders(child.path())?;
        }
    }
    fs::remove_dir(folder)
}

/// The new file has the permissions of the one that it replaces.
fn create(path: &Path, content: &Content, replaced: Option<&Path>) -> io::Result<()> {
    match content {
        Content::File { bytes, executable } => {
            let mode = if *executable { 0o777 } else { 0o666 };
            let mut file = fs::File::options().write(true).create_new(true).mode(mode).open(path)?;
            io::Write::write_all(&mut file, bytes)?;
            let Some(mode) = replaced.map(fs::metadata).transpose()?.map(|old| old.mode()) else { return Ok(()) };
            let mode = match (*executable, mode & 0o100 != 0) {
                (true, false) => mode | (mode & 0o444) >> 2,
                (false, true) => mode & !0o111,
                _ => mode,
            };
            file.set_permissions(fs::Permissions::from_mode(mode))
        }
        Content::Link(target) => symlink(to_path(target), path),
        Content::Elsewhere(original) => copy_file(original, path),
        Content::Absent | Content::Special => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Copies a link as a link, and a file with its time, so that it keeps its placeholder.
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let original = from.symlink_metadata()?;
    if original.is_symlink() {
        return symlink(from.read_link()?, to);
    }
    fs::copy(from, to)?;
    fs::File::open(to)?.set_modified(original.modified()?)
}
