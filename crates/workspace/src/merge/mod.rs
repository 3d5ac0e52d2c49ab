//! Brings changes into a folder that may have others: worked out in memory first, then written all or not at all.

mod content;
pub(crate) mod lines;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

pub(crate) use content::Content;
pub(crate) use write::copy_file;

use crate::{Change, ChangedFile, Result};

pub(crate) struct Merge {
    root: PathBuf,
    files: BTreeMap<PathBuf, Planned>,
    conflicts: BTreeSet<PathBuf>,
}

struct Planned {
    found: Content,
    wanted: Content,
}

impl Merge {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), files: BTreeMap::new(), conflicts: BTreeSet::new() }
    }

    /// Plans one file's change, on top of those planned before. A side that is not known is a conflict.
    pub fn add(&mut self, path: &Path, from: Option<Content>, to: Option<Content>) -> Result<()> {
        let Some((from, to)) = from.zip(to) else {
            self.conflicts.insert(path.to_owned());
            return Ok(());
        };
        let planned = match self.files.remove(path) {
            Some(planned) => planned,
            None => {
                let found = self.read(path, from.size())?;
                Planned { wanted: found.clone(), found }
            }
        };
        let wanted = planned.wanted.merged(&from, to).unwrap_or_else(|| {
            self.conflicts.insert(path.to_owned());
            planned.wanted
        });
        self.files.insert(path.to_owned(), Planned { found: planned.found, wanted });
        Ok(())
    }

    /// What lies beyond a link is not this folder's.
    fn read(&self, path: &Path, max_bytes: u64) -> Result<Content> {
        match self.obstacle(path) {
            Some(_) => Ok(Content::Absent),
            None => Content::read(&self.root.join(path), max_bytes),
        }
    }

    /// The file or link that stands where `path` needs a folder.
    fn obstacle<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_obstacle = |folder: &&Path| self.root.join(folder).symlink_metadata().is_ok_and(|found| !found.is_dir());
        path.ancestors().skip(1).filter(is_obstacle).last()
    }

    fn changing(&self) -> impl Iterator<Item = (&Path, &Planned)> {
        self.files.iter().map(|(path, file)| (path.as_path(), file)).filter(|(_, file)| file.found != file.wanted)
    }

    /// Each file that is to change, with what it holds and what it is to hold.
    pub fn planned(&self) -> impl Iterator<Item = (&Path, &Content, &Content)> {
        self.changing().map(|(path, file)| (path, &file.found, &file.wanted))
    }

    /// What takes this back, once it is written.
    pub fn reversed(mut self) -> Self {
        self.files.values_mut().for_each(|file| std::mem::swap(&mut file.found, &mut file.wanted));
        self
    }

    pub fn wanted(&self, path: &Path) -> Option<&Content> {
        self.files.get(path).map(|file| &file.wanted)
    }

    pub fn changes(&self) -> Vec<ChangedFile> {
        let summary = |(path, file): (&Path, &Planned)| ChangedFile {
            path: path.to_owned(),
            change: Change::between(file.found != Content::Absent, file.wanted != Content::Absent),
        };
        self.changing().map(summary).collect()
    }

    pub fn conflicts(&self) -> Vec<PathBuf> {
        let blocked = self.changing().filter(|(path, file)| file.wanted != Content::Absent && !self.has_room(path));
        let all = BTreeSet::from_iter(blocked.map(|(path, _)| path).chain(self.conflicts.iter().map(PathBuf::as_path)));
        all.into_iter().map(Path::to_owned).collect()
    }

    /// Whether all that is in the way of a file at `path` is to be removed.
    fn has_room(&self, path: &Path) -> bool {
        let leaves = |path: &Path| self.files.get(path).is_some_and(|file| file.wanted == Content::Absent);
        let place = self.root.join(path);
        if let Some(obstacle) = self.obstacle(path) {
            return leaves(obstacle);
        }
        let inside = || ignore::WalkBuilder::new(&place).standard_filters(false).build();
        !place.symlink_metadata().is_ok_and(|found| found.is_dir())
            || inside().all(|found| {
                found.is_ok_and(|found| {
                    found.file_type().is_some_and(|kind| kind.is_dir())
                        || found.path().strip_prefix(&self.root).is_ok_and(leaves)
                })
            })
    }
}
