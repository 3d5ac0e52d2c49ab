//! Starting a hub, from both sides.
//!
//! The front that gets the lock binds the socket, and passes both to `tieline hub serve` as its stdout and stdin.
//! So fronts can connect at once, and their greetings wait in the socket until the hub is ready.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{
            fs::{FileExt, OpenOptionsExt},
            net::{UnixListener, UnixStream},
        },
    },
    process::Command,
};

use rustix::fs::Access;
use tieline_config::{Config, Home};

use crate::{Error, SocketPath, lock, newest::Executable};

pub(crate) const SOCKET_NAME: &str = "hub.sock";

/// All that the hub keeps of its starter's environment. Agents get that of the client that asks for them.
const KEPT_VARIABLES: [&str; 4] = ["HOME", "TMPDIR", "TIELINE_LOG", "RUST_BACKTRACE"];

/// Starts a hub and connects to it, unless another process has the lock.
pub(crate) fn launch(home: &Home, socket: &SocketPath) -> Result<Option<UnixStream>, Error> {
    // Asked first, so that a sandbox is not reported as a fault of the home.
    let nearest = home.path().ancestors().find(|folder| folder.exists()).unwrap_or(home.path());
    if let Err(cause) = rustix::fs::access(nearest, Access::WRITE_OK)
        && let sandboxed @ Error::Sandboxed(_) = Error::at(nearest)(cause.into())
    {
        return Err(sandboxed);
    }
    home.create()?;
    let Some(lock) = lock::take(home)? else { return Ok(None) };
    lock.set_len(0).map_err(Error::at(lock::path(home)))?;
    Config::create(home).map_err(Error::at(home.config()))?;
    let log = open_log(home).map_err(Error::at(home.log()))?;
    let (listener, stream) = bind(socket).map_err(Error::at(home.path().join(SOCKET_NAME)))?;
    let program = Executable::newest(home).map_err(Error::at("tieline"))?.path;

    // A caller's pipe that stayed open in the hub would keep that caller waiting.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let variables = KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(&program);
    command.args(["hub", "serve"]).current_dir("/").env_clear().envs(variables).env("TIELINE_HOME", home.path());
    // It returns as soon as the hub has detached. A failure shows as a greeting that is not answered.
    command.stdin(OwnedFd::from(listener)).stdout(lock).stderr(log).status().map_err(Error::at(program))?;
    Ok(Some(stream))
}

fn bind(socket: &SocketPath) -> io::Result<(UnixListener, UnixStream)> {
    // Only the lock's holder gets here, so a socket that exists is stale.
    fs::remove_file(socket)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    Ok((UnixListener::bind(socket)?, UnixStream::connect(socket)?))
}

/// Opens the hub's log for appending.
pub fn open_log(home: &Home) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(home.log())
}

/// Takes over what a front passed to `tieline hub serve`, and detaches from that front. No thread may exist yet.
///
/// The lock is held until the process ends. Children inherit neither it nor the listener.
pub fn inherit(home: &Home) -> io::Result<UnixListener> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.local_addr()?;
    let lock = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    // Leaves the front's process tree as well as its session: callers end a front by ending its descendants too.
    fork::daemon(true, true)?;
    // On a full disk these notes are lost, and history can still be read.
    lock.write_all_at(format!("{}\n", std::process::id()).as_bytes(), 0).ok();
    Executable::current()?.record(home).ok();
    std::mem::forget(lock);
    Ok(listener)
}
