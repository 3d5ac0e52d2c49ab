use std::path::Path;

use tieline_config::Environment;
use tieline_protocol::ReviewTarget;

use crate::{
    Diff, Error, Result,
    diff::PLAIN_PATCH,
    error::At,
    git::{Difference, Entry, Git, Repository, differences, index_line, paths},
};

/// The diff over the whole repository that holds `cwd`. It has no files when there is nothing to review.
/// A custom target has no diff.
pub fn review_diff(
    target: &ReviewTarget,
    environment: &Environment,
    cwd: &Path,
    trusted: bool,
) -> Result<Option<Diff>> {
    if matches!(target, ReviewTarget::Custom { .. }) {
        return Ok(None);
    }
    let repository = Repository::open(environment, cwd, trusted)?;
    let (git, _scratch) = with_spare_index(&repository)?;
    let head = || repository.commit("HEAD").map_or_else(|| empty(&git, "tree"), Ok);
    let named = |name: &str, hint: &str| {
        let unknown = || Error::Refused(format!("this repository has no branch or commit `{name}`; {hint}"));
        repository.commit(name).ok_or_else(unknown)
    };
    let range = match target {
        ReviewTarget::UncommittedChanges | ReviewTarget::Custom { .. } => {
            list_untracked_files(&git)?;
            vec![head()?]
        }
        ReviewTarget::StagedChanges => vec!["--cached".to_owned(), head()?],
        ReviewTarget::BaseBranch { branch } => {
            let base = named(branch, "`git branch --all` lists its branches")?;
            let hint = "in a shallow clone, run `git fetch --unshallow` first";
            let unrelated = |_| Error::Refused(format!("`{branch}` shares no history with HEAD; {hint}"));
            vec![git.line(&["merge-base", "HEAD", &base]).map_err(unrelated)?]
        }
        ReviewTarget::Commit { sha: name } => {
            let commit = named(name, "`git log` lists its commits")?;
            vec![parent(&repository, &commit)?, commit]
        }
    };
    diff(&git, &range, "--find-renames", &[]).map(Some)
}

/// What committing `paths` would change, file by file. They are relative to the root, and none stands for all.
pub fn uncommitted_diff(environment: &Environment, cwd: &Path, trusted: bool, paths: &[String]) -> Result<Diff> {
    let repository = Repository::open(environment, cwd, trusted)?;
    let (git, _scratch) = with_spare_index(&repository)?;
    list_untracked_files(&git)?;
    let head = repository.commit("HEAD").map_or_else(|| empty(&git, "tree"), Ok)?;
    let paths = Vec::from_iter(paths.iter().map(String::as_str));
    diff(&git.variable("GIT_LITERAL_PATHSPECS", "1"), &[head], "--no-renames", &paths)
}

/// The newest commit of HEAD's that a remote has, and all that the working tree has changed since.
pub fn diff_to_remote(environment: &Environment, cwd: &Path, trusted: bool) -> Result<(String, Diff)> {
    let repository = Repository::open(environment, cwd, trusted)?;
    let (git, _scratch) = with_spare_index(&repository)?;
    let unpushed = git.line(&["rev-list", "--boundary", "HEAD", "--not", "--remotes", "--"])?;
    let base = match unpushed.is_empty() {
        true => repository.commit("HEAD"),
        false => unpushed.lines().find_map(|line| line.strip_prefix('-')).map(str::to_owned),
    };
    let base =
        base.ok_or_else(|| Error::Refused("no remote has any commit of this branch; push it first".to_owned()))?;
    list_untracked_files(&git)?;
    Ok((base.clone(), diff(&git, &[base], "--find-renames", &[])?))
}

/// `git diff` refreshes the index, so it gets a copy.
fn with_spare_index(repository: &Repository) -> Result<(Git, tempfile::TempDir)> {
    let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
    repository.copy_index(scratch.path())?;
    let git = repository.git.clone().variable("GIT_INDEX_FILE", scratch.path().join("index"));
    Ok((git.setting("diff.autoRefreshIndex", "true"), scratch))
}

fn diff(git: &Git, range: &[String], renames: &str, paths: &[&str]) -> Result<Diff> {
    // To see whether a submodule is dirty, git would run in it, under that repository's settings.
    let mut args = vec!["diff", "--ignore-submodules=dirty", "--submodule=short"];
    args.extend(range.iter().map(String::as_str));
    let listed = git.run(&[&args[..], &["--raw", "-z", "--no-renames", "--"], paths].concat())?;
    let mut diff = Diff { files: differences(&listed).iter().map(Difference::summary).collect(), ..Diff::default() };
    diff.extend(&git.head(&[&args, PLAIN_PATCH, &[renames, "--"], paths].concat(), Diff::MAX_BYTES)?);
    Ok(diff)
}

fn empty(git: &Git, kind: &str) -> Result<String> {
    git.line(&["hash-object", "-t", kind, "--stdin"])
}

/// Gives each untracked file an entry that looks stale, so that git reads the file and needs no object for it.
fn list_untracked_files(git: &Git) -> Result<()> {
    let (blob, untracked) = (empty(git, "blob")?, git.run(&["ls-files", "-z", "--others", "--exclude-standard"])?);
    let files = paths(&untracked).filter(|path| !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
    let entries = Vec::from_iter(files.flat_map(|path| index_line(Entry::FILE, &blob, path)));
    git.feed(&["update-index", "-z", "--index-info"], &entries).map(drop)
}

/// A shallow clone shows its oldest commit as a first one, so this reads the commit's own text.
fn parent(repository: &Repository, commit: &str) -> Result<String> {
    let text = repository.git.line(&["cat-file", "commit", commit])?;
    let Some(parent) = text.lines().nth(1).and_then(|line| line.strip_prefix("parent ")) else {
        return empty(&repository.git, "tree");
    };
    let missing = || Error::Refused(format!("this clone lacks the parent of {commit}; run `git fetch --deepen=1`"));
    repository.commit(parent).ok_or_else(missing)
}
