use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};
use tieline_config::{Environment, Home};

use crate::{
    ChangedFile, Diff, Error, Result, Snapshot, Snapshots,
    error::{At, if_present},
    git::{Repository, paths},
    merge::{Content, Merge, copy_file},
    release_snapshots,
};

/// A job's own branch and checkout, in tieline's home. This value is all that is needed to find it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worktree {
    /// The top of the checkout.
    pub path: PathBuf,
    /// The folder in it that stands for the one where the job was started.
    pub cwd: PathBuf,
    pub branch: String,
    /// The top of the working tree that it came from, and that [`Worktree::apply`] changes.
    pub source: PathBuf,
    commit: String,
    start: Snapshot,
}

impl Worktree {
    /// Makes the branch `tieline/NAME` at HEAD, with the files as they are now: what is staged, unstaged or untracked
    /// here is so there too. Ignored files come along if they match one of `ignored`, patterns as in `.gitignore`.
    pub fn create(home: &Home, environment: &Environment, cwd: &Path, name: &str, ignored: &[String]) -> Result<Self> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Error::Refused(format!("`{name}` cannot name a worktree; use letters, digits, `-` and `_`")));
        }
        let repository = Repository::open(environment, cwd, false)?;
        let source = repository.git.root.clone();
        let unborn = || Error::Refused("a worktree needs a commit to start from; make a first commit".to_owned());
        let commit = repository.commit("HEAD").ok_or_else(unborn)?;
        fs::create_dir_all(home.worktrees()).at(home.path())?;
        let (path, branch) = (home.worktrees().canonicalize().at(home.path())?.join(name), format!("tieline/{name}"));
        let inner = cwd.canonicalize().at(cwd)?;
        let cwd = path.components().chain(inner.components().skip(source.components().count())).collect::<PathBuf>();

        let add = ["worktree", "add", "--quiet", "--no-checkout", "-b", &branch].map(OsStr::new);
        with_worktree_list(&repository, || {
            repository.git.run(&[&add[..], &[path.as_ref(), commit.as_ref()]].concat())
        })?;
        let fill = || {
            // Copying runs no filter, and brings submodules and the contents of LFS files with no network.
            copy_files(&repository, home, ignored, &path)?;
            fs::create_dir_all(&cwd).at(&cwd)?;
            std::os::unix::fs::symlink(home.origin_of(&source), Home::origin_link(&path)).at(&path)?;
            repository.copy_index(&Repository::open(environment, &path, false)?.own_folder)?;
            Snapshots::open(home, environment, &path)?.take(&branch)
        };
        let start = fill().inspect_err(|_| drop(remove(home, environment, &source, &path, &branch)))?;
        Ok(Self { path, cwd, branch, source, commit, start })
    }

    fn snapshot(&self, home: &Home, environment: &Environment) -> Result<(Snapshots, Snapshot)> {
        let snapshots = Snapshots::open(home, environment, &self.path)?;
        let now = snapshots.take(&self.branch)?;
        Ok((snapshots, now))
    }

    /// What has changed in it since it was made, committed or not.
    pub fn diff(&self, home: &Home, environment: &Environment) -> Result<Diff> {
        let (snapshots, now) = self.snapshot(home, environment)?;
        snapshots.diff(&self.start, &now)
    }

    /// Whether it has no changed file and no commit of its own. Ignored files do not count.
    pub fn is_empty(&self, home: &Home, environment: &Environment) -> Result<bool> {
        let repository = Repository::open(environment, &self.path, false)?;
        let tips = ["HEAD".to_owned(), format!("refs/heads/{}", self.branch)].map(|name| repository.commit(&name));
        Ok(tips.iter().flatten().all(|tip| *tip == self.commit) && self.snapshot(home, environment)?.1 == self.start)
    }

    /// Makes its changes in the source's files, beside any made there since, and gives the files that this changed.
    /// On [`Error::Conflict`] nothing has changed. The worktree stays either way.
    pub fn apply(&self, home: &Home, environment: &Environment) -> Result<Vec<ChangedFile>> {
        let (snapshots, now) = self.snapshot(home, environment)?;
        let differences = snapshots.differences(&self.start, &now)?;
        let held = snapshots.contents(&differences)?;
        let mut merge = Merge::new(&self.source);
        for difference in &differences {
            let from = Content::of(difference.old.as_ref(), &held, &self.source.join(&difference.path))?;
            let to = Content::of(difference.new.as_ref(), &held, &self.path.join(&difference.path))?;
            merge.add(&difference.path, from, to)?;
        }
        merge.write(&self.source.join(self.cwd.strip_prefix(&self.path).unwrap_or(Path::new(""))))?;
        Ok(merge.changes())
    }

    /// Removes the checkout and the branch, with all that they hold. What is already gone is no error.
    pub fn remove(&self, home: &Home, environment: &Environment) -> Result<()> {
        remove(home, environment, &self.source, &self.path, &self.branch)
    }
}

/// Git can fail when it reads a worktree that another git is just adding or removing.
fn with_worktree_list<T>(repository: &Repository, change: impl FnOnce() -> Result<T>) -> Result<T> {
    let lock = fs::File::open(&repository.common_folder).at(&repository.common_folder)?;
    lock.lock().at(&repository.common_folder)?;
    change()
}

fn remove(home: &Home, environment: &Environment, source: &Path, path: &Path, branch: &str) -> Result<()> {
    if_present(fs::remove_dir_all(path)).at(path)?;
    if_present(fs::remove_file(Home::origin_link(path))).at(path)?;
    release_snapshots(home, environment, &[branch.to_owned()])?;
    let repository = match Repository::open(environment, source, false) {
        Err(Error::NotARepository(_)) => return Ok(()),
        repository => repository?,
    };
    with_worktree_list(&repository, || {
        // This fails if git has already forgotten the checkout. If it has not, deleting the branch fails and says why.
        let _ = repository.git.run(&[OsStr::new("worktree"), "remove".as_ref(), "--force".as_ref(), path.as_ref()]);
        match repository.commit(&format!("refs/heads/{branch}")) {
            Some(_) => repository.git.run(&["branch", "--quiet", "-D", branch]).map(drop),
            None => Ok(()),
        }
    })
}

fn copy_files(repository: &Repository, home: &Home, ignored: &[String], destination: &Path) -> Result<()> {
    let root = &repository.git.root;
    let mut listed = repository.git.run(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    if !ignored.is_empty() {
        let mut args = Vec::from(["ls-files", "-z", "--others", "--ignored"].map(str::to_owned));
        args.extend(ignored.iter().map(|pattern| format!("--exclude={pattern}")));
        listed.extend(repository.git.run(&args)?);
    }
    let mut files = BTreeSet::new();
    for place in paths(&listed).map(|path| root.join(path)) {
        match place.symlink_metadata() {
            // A submodule, or another repository.
            Ok(found) if found.is_dir() => {
                let mut walk = WalkBuilder::new(&place);
                walk.hidden(false).ignore(false).filter_entry(|found| found.file_name() != ".git");
                files.extend(walk.build().flatten().map(ignore::DirEntry::into_path));
            }
            _ => drop(files.insert(place)),
        }
    }
    let own_home = home.path().canonicalize().at(home.path())?;
    let (mut folders, mut links) = (HashSet::new(), HashSet::new());
    for file in files.iter().filter(|file| !file.starts_with(&own_home) || root.starts_with(&own_home)) {
        let (Ok(found), Ok(path)) = (file.symlink_metadata(), file.strip_prefix(root)) else { continue };
        // The index may still list files in a folder that is now a link.
        if path.ancestors().any(|folder| links.contains(folder)) {
            continue;
        }
        let copy = destination.join(path);
        let folder = if found.is_dir() { &copy } else { copy.parent().unwrap_or(destination) };
        if folders.insert(folder.to_owned()) {
            fs::create_dir_all(folder).at(folder)?;
        }
        if found.is_symlink() {
            links.insert(path);
        }
        if found.is_file() || found.is_symlink() {
            if_present(copy_file(file, &copy)).at(file)?;
        }
    }
    Ok(())
}
