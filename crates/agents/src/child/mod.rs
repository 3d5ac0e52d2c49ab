//! Child processes that cannot outlive the hub.
//!
//! A [`Child`] runs under a keeper, which is tieline's own executable. The keeper's stdin is a socket to the hub.
//! Over it go the program's three pipes and a request to stop, and back comes the program's exit status.

mod keeper;
mod lines;
mod os;
mod succession;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{self, IoSlice},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::ExitStatusExt,
    },
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

pub use keeper::keep;
pub use lines::{LineReader, LineWriter, TextReader, last_lines};
use rustix::{
    net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags},
    process::{Pid, Signal},
};
pub use succession::succeed_keepers;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::{oneshot, watch},
};

use crate::Context;

/// How long a program gets between SIGTERM and SIGKILL when nobody said otherwise.
const DEFAULT_GRACE: Duration = Duration::from_secs(1);

/// A running program. Dropping it ends the program and all that it started.
#[derive(Debug)]
pub struct Child {
    keeper: u32,
    stop: Option<oneshot::Sender<Duration>>,
    status: watch::Receiver<Option<ExitStatus>>,
}

/// The program's own standard streams. The keeper is not between them and the hub.
#[derive(Debug)]
pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Child {
    /// Starts `program` with exactly `environment`. One that cannot be run says why on stderr and exits with 127.
    pub fn spawn(
        context: &Context,
        program: &Path,
        args: &[impl AsRef<OsStr>],
        environment: &BTreeMap<String, String>,
        cwd: &Path,
    ) -> io::Result<(Self, Pipes)> {
        let (line, keepers_end) = std::os::unix::net::UnixStream::pair()?;
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        // The keeper holds all that matters from here on, so these do not wait for it to start.
        let streams = [input.0.as_fd(), output.1.as_fd(), errors.1.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&streams));
        rustix::net::sendmsg(&line, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        line.set_nonblocking(true)?;
        let line = UnixStream::from_std(line)?;
        let pipes = Pipes {
            stdin: ChildStdin::from_std(OwnedFd::from(input.1).into())?,
            stdout: ChildStdout::from_std(OwnedFd::from(output.0).into())?,
            stderr: ChildStderr::from_std(OwnedFd::from(errors.0).into())?,
        };

        let keeper = tokio::process::Command::new(&context.executable)
            .arg("keeper")
            .arg(context.home.path())
            .arg(program)
            .args(args)
            .env_clear()
            .envs(environment)
            .current_dir(cwd)
            .stdin(OwnedFd::from(keepers_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = keeper.id().expect("a process that was not waited for has an id");
        let ((stop, stopped), (report, status)) = (oneshot::channel(), watch::channel(None));
        tokio::spawn(async move { report.send(supervise(keeper, line, stopped).await.ok()) });
        Ok((Self { keeper: id, stop: Some(stop), status }, pipes))
    }

    /// The keeper's process id. On Linux, all that the program starts descends from it.
    pub fn id(&self) -> u32 {
        self.keeper
    }

    /// The program's own status, once it and all that it started have ended. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.status.wait_for(Option::is_some).await.ok().and_then(|status| *status);
        status.ok_or_else(|| io::Error::other("the process could not be waited for"))
    }

    /// Sends SIGTERM, and SIGKILL after `grace`. Returns once nothing is left.
    pub async fn stop(&mut self, grace: Duration) {
        if let Some(stop) = self.stop.take() {
            let _ = stop.send(grace);
        }
        let _ = self.wait().await;
    }
}

async fn supervise(
    mut keeper: tokio::process::Child,
    mut line: UnixStream,
    stopped: oneshot::Receiver<Duration>,
) -> io::Result<ExitStatus> {
    let (mut from_keeper, mut to_keeper) = line.split();
    let ask_to_stop = async {
        let grace = stopped.await.unwrap_or(DEFAULT_GRACE);
        let _ = to_keeper.write_u32(grace.as_millis().try_into().unwrap_or(u32::MAX)).await;
        std::future::pending().await
    };
    let reported = tokio::select! {
        status = from_keeper.read_i32() => status.ok(),
        never = ask_to_stop => never,
    };
    // Until the keeper is waited for, its id cannot name another process group.
    if let (None, Some(group)) = (reported, keeper.id().and_then(|id| Pid::from_raw(id.cast_signed()))) {
        // The keeper was killed. The program gets the chance to end its own children.
        let _ = rustix::process::kill_process_group(group, Signal::TERM);
        tokio::time::sleep(DEFAULT_GRACE).await;
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
    let keepers_status = keeper.wait().await?;
    Ok(reported.map_or(keepers_status, ExitStatus::from_raw))
}
