//! The first index comes from the user's, so that a large repository is neither read nor copied.

use std::{collections::HashSet, fs, os::unix::fs::symlink};

use super::Snapshots;
use crate::{
    Result,
    error::{At, if_present},
    git::{Repository, path_list, paths, records, to_path},
};

const NO_CONVERSION: &str = "* -text -filter -ident -working-tree-encoding\n";

impl Snapshots {
    /// Makes the git folder, unless an earlier call finished doing so.
    pub(super) fn prepare(&self) -> Result<()> {
        let folder = self.shelf.git_folder();
        let ready = folder.join("ready");
        if ready.exists() {
            return Ok(());
        }
        if_present(fs::remove_dir_all(&folder)).at(&folder)?;
        fs::create_dir_all(folder.join("info")).at(&folder)?;
        let format = self.repository.as_ref().map_or("sha1", |repository| &repository.object_format);
        self.git.run(&["init", "--quiet", "--template=", "--object-format", format])?;
        fs::write(folder.join("info/attributes"), NO_CONVERSION).at(&folder)?;
        if let Some(repository) = &self.repository {
            for (theirs, ours) in [("info/exclude", "info/exclude"), ("objects", "objects/borrowed")] {
                symlink(repository.common_folder.join(theirs), folder.join(ours)).at(&folder)?;
            }
            fs::write(folder.join("objects/info/alternates"), "borrowed\n").at(&folder)?;
            self.seed(repository)?;
        }
        fs::write(&ready, "").at(&ready)
    }

    fn seed(&self, repository: &Repository) -> Result<()> {
        repository.copy_index(&self.shelf.git_folder())?;
        let filtered = repository.git.run(&["ls-files", "-z", "--", ":(exclude,attr:!filter)"])?;
        let filtered = HashSet::<_>::from_iter(paths(&filtered));
        let listed = self.git.run(&["ls-files", "-z", "-v", "--stage"])?;
        let entries = Vec::from_iter(records(&listed).filter_map(|record| {
            let (facts, path) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
            let mut facts = str::from_utf8(facts).ok()?.split(' ');
            Some((facts.next()?, facts.nth(1)?, to_path(&path[1..])))
        }));
        let ids = String::from_iter(entries.iter().flat_map(|(_, id, _)| [id, "\n"]));
        let sizes = self.git.feed(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], ids.as_bytes())?;

        // An object may differ from its file by line endings or a filter, or be a submodule or missing. And git does not
        // look at a file whose tag is not `H`. All these are read afresh.
        let sizes = String::from_utf8_lossy(&sizes);
        let doubtful = entries.iter().zip(sizes.lines()).filter(|((tag, _, path), size)| {
            let file = self.root().join(path).symlink_metadata();
            let is_same_size = file.is_ok_and(|file| !file.is_dir() && size.parse() == Ok(file.len()));
            !is_same_size || *tag != "H" || filtered.contains(path) || self.is_private(path)
        });
        let doubtful = Vec::from_iter(doubtful.map(|((_, _, path), _)| *path));
        self.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], &path_list(&doubtful))?;
        self.git.run(&["update-index", "-q", "--refresh"])?;
        let is_real = |path: &std::path::Path| {
            let folder = self.root().join(path.parent().unwrap_or(path));
            folder.canonicalize().is_ok_and(|real| real == folder)
        };
        let present = doubtful.into_iter().filter(|path| is_real(path) && !self.is_private(path));
        self.record(present.map(|path| (path.to_owned(), None)).collect(), Vec::new())
    }
}
