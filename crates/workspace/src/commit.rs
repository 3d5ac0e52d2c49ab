//! What is uncommitted, and committing and pushing it when a person asks.

use std::{
    collections::BTreeMap,
    io::{Read, Seek, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};
use tieline_config::Environment;
use tieline_protocol::{
    head_and_tail,
    methods::{Change, GitFile, GitOutcome, GitStatus},
};

use crate::{
    Error, Result,
    error::At,
    git::{Git, Repository, path_list, records, root_of},
};

const MAX_FILES: usize = 20_000;
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_READ_BYTES: u64 = 16 << 20;
/// A hook may run a whole test suite.
const PATIENCE: Duration = Duration::from_mins(15);
/// A client inside a git hook has these, for its own repository.
const FOREIGN_VARIABLES: [&str; 5] = ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"];
const PATHS_ON_STDIN: [&str; 2] = ["--pathspec-from-file=-", "--pathspec-file-nul"];

pub fn git_status(environment: &Environment, cwd: &Path, trusted: bool) -> Result<GitStatus> {
    let git = Repository::open(environment, cwd, trusted)?.git;
    let options =
        ["--porcelain=v2", "-z", "--branch", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];
    let output = git.run(&[&["status"], &options[..]].concat())?;
    let (mut status, mut files) = (GitStatus { root: git.root, ..GitStatus::default() }, BTreeMap::new());
    for record in records(&output).map(String::from_utf8_lossy) {
        if let Some(branch) = record.strip_prefix("# branch.head ") {
            status.branch = (branch != "(detached)").then(|| branch.to_owned());
        } else if let Some(counts) = record.strip_prefix("# branch.ab +") {
            status.ahead = counts.split(' ').next().and_then(|count| count.parse().ok());
        } else if let Some(file) = changed_file(&record) {
            files.entry(file.path.clone()).or_insert(file);
        }
    }
    status.truncated = files.len() > MAX_FILES;
    status.files = files.into_values().take(MAX_FILES).collect();
    Ok(status)
}

fn changed_file(record: &str) -> Option<GitFile> {
    let (kind, rest) = record.split_once(' ')?;
    let (states, path) = match kind {
        "?" => (".A", rest),
        "1" => (rest.get(..2)?, rest.splitn(8, ' ').nth(7)?),
        "u" => (".M", rest.splitn(10, ' ').nth(9)?),
        _ => return None,
    };
    let change = Change::between(!states.contains('A') || states.contains('D'), !states.contains('D'));
    Some(GitFile {
        path: path.to_owned(),
        change,
        staged: !states.starts_with('.'),
        partly_staged: !states.contains('.'),
        conflicted: kind == "u",
    })
}

/// The subjects of the latest commits, from which a model can take their style.
pub fn recent_subjects(environment: &Environment, cwd: &Path) -> Option<String> {
    let git = Git::new(environment, &root_of(cwd)?).ok()?;
    git.line(&["log", "-8", "--no-merges", "--no-show-signature", "--format=%<(100,trunc)%s"]).ok()
}

/// Git as the user would run it in a shell: with their hooks, filters, signing and credentials.
pub struct UsersGit {
    environment: Environment,
    root: PathBuf,
}

impl UsersGit {
    pub fn open(environment: &Environment, cwd: &Path) -> Result<Self> {
        let root = root_of(cwd).ok_or_else(|| Error::NotARepository(cwd.to_owned()))?;
        Ok(Self { environment: environment.clone(), root })
    }

    /// Commits `paths` as they are on disk. The rest of the index stays as it is, and on a failure all of it does.
    pub fn commit(&self, paths: &[String], message: &str) -> Result<GitOutcome> {
        if paths.is_empty() || message.trim().is_empty() {
            return Err(Error::Refused("a commit needs a message and at least one file".to_owned()));
        }
        let git = Git::new(&self.environment, &self.root)?;
        let chosen = std::collections::BTreeSet::from_iter(paths.iter().map(String::as_bytes));
        let among = |args: &[&str]| -> Result<Vec<String>> {
            let listed = git.run(args)?;
            let listed = records(&listed).filter(|path| chosen.contains(path));
            Ok(listed.map(|path| String::from_utf8_lossy(path).into_owned()).collect())
        };
        // Git would commit such a file's content, which is the opposite of what was staged.
        let removed = among(&["diff", "--cached", "--name-only", "-z", "--no-renames", "--diff-filter=D"])?;
        if let Some(path) = removed.iter().find(|path| self.root.join(path).is_file()) {
            let hint = "leave it out, or run `git commit` in a terminal";
            return Err(Error::Refused(format!("{path} is staged for removal and is still on disk; {hint}")));
        }
        // Outside a merge, as after `git stash pop`, git would commit the conflict markers.
        if let Some(path) = among(&["diff", "--cached", "--name-only", "-z", "--diff-filter=U"])?.first() {
            return Err(Error::Refused(format!("{path} has a conflict; resolve it, and mark that with `git add`")));
        }
        let literal = |paths: &[String]| path_list(paths.iter().map(|path| format!(":(literal){path}")));
        let untracked = among(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        if !untracked.is_empty() {
            let added = self.run(&[&["add", "--intent-to-add"], &PATHS_ON_STDIN[..]].concat(), &literal(&untracked))?;
            if !added.succeeded {
                return Ok(added);
            }
        }
        let outcome =
            self.run(&[&["commit", "--only", "--message", message], &PATHS_ON_STDIN[..]].concat(), &literal(paths));
        if outcome.as_ref().is_ok_and(|outcome| outcome.succeeded) {
            // What a formatting hook added went to git's temporary index, and the real one would undo it next time.
            self.run(&[&["reset", "--quiet"], &PATHS_ON_STDIN[..]].concat(), &literal(paths)).ok();
        } else if !untracked.is_empty() {
            self.run(&["update-index", "-z", "--force-remove", "--stdin"], &path_list(&untracked))?;
        }
        outcome
    }

    pub fn push(&self) -> Result<GitOutcome> {
        let git = Git::new(&self.environment, &self.root)?;
        let detached = |_| Error::Refused("no branch is checked out; make one with `git switch -c NAME`".to_owned());
        let reference = git.line(&["symbolic-ref", "HEAD"]).map_err(detached)?;
        let branch = reference.trim_start_matches("refs/heads/");
        let setting = |key: &str| git.line(&["config", "--get", key]).ok().filter(|remote| remote != ".");
        let upstream = setting(&format!("branch.{branch}.merge"));
        let tracked = setting(&format!("branch.{branch}.remote"));
        let remotes = git.line(&["remote"])?;
        let usual = remotes.lines().find(|&name| name == "origin" || name == remotes).map(str::to_owned);
        let remote = setting(&format!("branch.{branch}.pushRemote")).or_else(|| setting("remote.pushDefault"));
        let no_remote =
            || Error::Refused("there is no remote to push to; add one with `git remote add origin URL`".to_owned());
        let remote = remote.or_else(|| tracked.clone()).or(usual).ok_or_else(no_remote)?;
        let other_name = upstream.as_ref().filter(|name| **name != reference && tracked.as_ref() == Some(&remote));
        let target = match (other_name, setting("push.default").as_deref()) {
            (None, _) | (_, Some("current" | "matching")) => &reference,
            (Some(upstream), Some("upstream" | "tracking")) => upstream,
            (Some(upstream), _) => {
                let (upstream, hint) =
                    (upstream.trim_start_matches("refs/heads/"), "choose with `git push` in a terminal");
                return Err(Error::Refused(format!(
                    "`{branch}` follows `{remote}/{upstream}`, which has another name; {hint}"
                )));
            }
        };
        // With both sides named, no `+` among the remote's settings can make it force.
        let refspec = format!("{reference}:{target}");
        let mut args = vec!["push"];
        args.extend(upstream.is_none().then_some("--set-upstream"));
        args.extend(["--", &remote, &refspec]);
        self.run(&args, &[])
    }

    /// Its streams are files, because a hook may leave a daemon that would hold a pipe open.
    fn run(&self, args: &[&str], input: &[u8]) -> Result<GitOutcome> {
        let mut command = Command::new(self.environment.executables("git").next().ok_or(Error::NoGit)?);
        let variables =
            self.environment.variables().iter().filter(|(name, _)| !FOREIGN_VARIABLES.contains(&name.as_str()));
        command.args(args).current_dir(&self.root).env_clear().envs(variables).env("GIT_TERMINAL_PROMPT", "0");
        let mut run = || -> std::io::Result<GitOutcome> {
            let (mut stdin, mut printed) = (tempfile::tempfile()?, tempfile::tempfile()?);
            stdin.write_all(input).and_then(|()| stdin.rewind())?;
            command.stdin(stdin).stdout(printed.try_clone()?).stderr(printed.try_clone()?);
            let (mut child, started) = (command.process_group(0).spawn()?, Instant::now());
            while child.try_wait()?.is_none() && started.elapsed() < PATIENCE {
                thread::sleep(Duration::from_millis(10));
            }
            let status = child.try_wait()?;
            if status.is_none() {
                // On this signal git removes its lock files.
                kill_process_group(Pid::from_child(&child), Signal::TERM)?;
                child.wait()?;
                writeln!(printed, "It was stopped after {} minutes.", PATIENCE.as_secs() / 60)?;
            }
            let mut output = Vec::new();
            printed.rewind().and_then(|()| printed.take(MAX_READ_BYTES).read_to_end(&mut output))?;
            let output = head_and_tail(String::from_utf8_lossy(&output).trim(), MAX_OUTPUT_BYTES).into_owned();
            Ok(GitOutcome { succeeded: status.is_some_and(|status| status.success()), output })
        };
        run().at(&self.root)
    }
}
