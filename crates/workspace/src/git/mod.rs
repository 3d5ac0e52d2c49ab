//! The user's own git, run so that a repository cannot make it start another program.

mod info;
mod output;
mod repository;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io::{Read, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

pub use info::{git_info, without_credentials};
pub(crate) use output::{
    Difference, Entry, differences, index_line, path_list, paths, records, take_differences, to_path,
};
pub(crate) use repository::Repository;
use rustix::process::{Pid, Signal, kill_process_group};
use tieline_config::Environment;

use crate::{Error, Result, error::At};

const PATIENCE: Duration = Duration::from_mins(2);

/// The `GIT_` variables that say where git and the user's settings are. A client inside a git hook has others, which
/// name its repository and index.
const KEPT_VARIABLES: &[&str] = &["GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

#[derive(Clone)]
pub(crate) struct Git {
    program: PathBuf,
    /// The top of the working tree, where commands run.
    pub root: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    settings: usize,
}

/// The top of the working tree that holds `cwd`.
pub fn root_of(cwd: &Path) -> Option<PathBuf> {
    // Sandboxes leave empty stand-ins for `.git`.
    let is_root = |folder: &&Path| {
        folder.join(".git/HEAD").exists()
            || folder.join(".git").metadata().is_ok_and(|git| git.is_file() && git.len() > 0)
    };
    cwd.canonicalize().ok()?.ancestors().find(is_root).map(Path::to_owned)
}

impl Git {
    pub fn new(environment: &Environment, root: &Path) -> Result<Self> {
        let program = environment.executables("git").next().ok_or(Error::NoGit)?;
        let variables = environment.variables().iter();
        let variables =
            variables.filter(|(name, _)| !name.starts_with("GIT_") || KEPT_VARIABLES.contains(&name.as_str()));
        let variables = variables.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { program, root: root.to_owned(), variables, settings: 0 }
            // A repository's `core.worktree` could name any folder.
            .variable("GIT_WORK_TREE", root)
            // A partial clone fetches missing objects, by a command of its own choice.
            .variable("GIT_NO_LAZY_FETCH", "1")
            .variable("GIT_ALLOW_PROTOCOL", "")
            .variable("GIT_OPTIONAL_LOCKS", "0")
            .setting("core.fsmonitor", "")
            .setting("core.hooksPath", "/dev/null")
            .setting("core.splitIndex", "false")
            .setting("core.quotePath", "false"))
    }

    pub fn variable(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Overrides a setting. Unlike `-c`, this takes a key that holds `=`.
    pub fn setting(mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let index = self.settings;
        self.settings += 1;
        self.variable(format!("GIT_CONFIG_KEY_{index}"), key)
            .variable(format!("GIT_CONFIG_VALUE_{index}"), value)
            .variable("GIT_CONFIG_COUNT", (index + 1).to_string())
    }

    fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(&self.root).env_clear().envs(&self.variables).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.feed(args, &[])
    }

    /// The output as one line of text.
    pub fn line(&self, args: &[impl AsRef<OsStr>]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().to_owned())
    }

    pub fn feed(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        self.exchange(args, input, u64::MAX)
    }

    /// Stops git once it has printed more than `max_bytes`.
    pub fn head(&self, args: &[impl AsRef<OsStr>], max_bytes: usize) -> Result<Vec<u8>> {
        self.exchange(args, &[], max_bytes as u64 + 1)
    }

    fn exchange(&self, args: &[impl AsRef<OsStr>], input: &[u8], enough: u64) -> Result<Vec<u8>> {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().at(&self.root)?;
        let group = Pid::from_child(&child);
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) = pipes else { unreachable!("all three are piped") };
        let (mut output, mut complaint) = (Vec::new(), Vec::new());
        let (finish, finished) = mpsc::channel::<()>();
        let (read, timed_out) = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            let watchdog = scope.spawn(move || {
                finished.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout)
                    && kill_process_group(group, Signal::KILL).is_ok()
            });
            scope.spawn(|| (stderr.read_to_end(&mut complaint), drop(finish)));
            // Closing the pipe early ends git.
            let read = stdout.take(enough).read_to_end(&mut output);
            (read, watchdog.join().unwrap_or_default())
        });
        let status = child.wait().at(&self.program)?;
        if read.at(&self.program)? as u64 == enough || status.success() {
            return Ok(output);
        }
        let message = match String::from_utf8_lossy(&complaint).trim() {
            _ if timed_out => format!("it was still running after {} seconds", PATIENCE.as_secs()),
            "" => status.to_string(),
            complaint => tieline_protocol::one_line(complaint, 600),
        };
        Err(Error::Git { command: args[0].as_ref().to_string_lossy().into_owned(), message })
    }
}
