//! A program on a pseudo-terminal. Unlike the rest of this crate it never blocks, and needs a Tokio runtime.

use std::{collections::BTreeMap, ffi::OsStr, io, os::unix::process::ExitStatusExt, path::Path};

use pty_process::{OwnedReadPty, OwnedWritePty, Size};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process_group};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};

/// The three parts are separate, so that a program which does not read its input holds up nothing else.
/// Once both `input` and `output` are dropped, or this process dies, the program gets SIGHUP.
pub struct Pty {
    pub input: PtyInput,
    pub output: PtyOutput,
    pub process: PtyProcess,
}

pub struct PtyInput(OwnedWritePty);

pub struct PtyOutput(OwnedReadPty);

/// It leads a session and a process group of its own. Dropping it while it runs kills that group.
pub struct PtyProcess {
    child: Child,
    group: Pid,
}

impl Pty {
    /// Starts `program` with exactly `environment`. `size` is rows and then columns.
    pub fn spawn(
        program: &Path,
        args: &[impl AsRef<OsStr>],
        environment: &BTreeMap<String, String>,
        cwd: &Path,
        size: (u16, u16),
    ) -> io::Result<Self> {
        let (terminal, programs_end) = pty_process::open().map_err(io::Error::other)?;
        terminal.resize(Size::new(size.0, size.1)).map_err(io::Error::other)?;
        let command = pty_process::Command::new(program).args(args).env_clear().envs(environment).current_dir(cwd);
        let child = with_default_signals(command).spawn(programs_end).map_err(io::Error::other)?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let group = group.expect("a process that was not waited for has an id");
        let (output, input) = terminal.into_split();
        Ok(Self { input: PtyInput(input), output: PtyOutput(output), process: PtyProcess { child, group } })
    }
}

/// An ignored signal is inherited, so under `nohup` or `&` no Ctrl-C or hang-up would ever reach the program.
#[allow(unsafe_code)]
fn with_default_signals(command: pty_process::Command) -> pty_process::Command {
    const SIGNALS: [Signal; 7] =
        [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::TSTP, Signal::TTIN, Signal::TTOU];
    // SAFETY: `signal` is safe to call between fork and exec, and the closure neither allocates nor locks.
    unsafe {
        command.pre_exec(|| {
            for signal in SIGNALS {
                libc::signal(signal.as_raw(), libc::SIG_DFL);
            }
            Ok(())
        })
    }
}

impl PtyInput {
    /// Waits for as long as the terminal's input queue is full.
    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await
    }

    pub fn resize(&self, (rows, columns): (u16, u16)) -> io::Result<()> {
        self.0.resize(Size::new(rows, columns)).map_err(io::Error::other)
    }
}

impl PtyOutput {
    /// Gives 0 once no process has the terminal open, which can be long after the program's end. Safe to cancel.
    pub async fn read(&mut self, buffer: &mut [u8]) -> usize {
        // Linux reports that end as an error.
        self.0.read(buffer).await.unwrap_or(0)
    }
}

impl PtyProcess {
    pub fn id(&self) -> u32 {
        self.group.as_raw_pid().cast_unsigned()
    }

    /// The exit code as a shell gives it: 128 and the signal's number if one ended it. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<i32> {
        let status = self.child.wait().await?;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
    }

    /// Signals the whole process group. Do not call it long after [`wait`](Self::wait), when the id may be another's.
    pub fn signal(&self, signal: Signal) {
        kill_process_group(self.group, signal).ok();
    }

    /// Whether any process of its group is left.
    pub fn has_group(&self) -> bool {
        rustix::process::test_kill_process_group(self.group).is_ok()
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }
}

impl Drop for PtyProcess {
    fn drop(&mut self) {
        if self.child.id().is_some() {
            self.kill();
        }
    }
}
