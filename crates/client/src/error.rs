use std::{io, path::PathBuf};

use rustix::io::Errno;
use tieline_protocol::VERSION;

/// Each message gives the cause and, after a semicolon, the way out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The hub answered with an error.
    #[error(transparent)]
    Refused(#[from] tieline_protocol::Error),
    /// The connection ended before the answer, so the request may or may not have been carried out.
    #[error("the connection to the tieline hub was lost; try again, and a new hub will start")]
    Lost,
    #[error(
        "cannot reach the hub from inside a sandbox or with a read-only home ({0}); \
         run tieline outside the sandbox, or use the tools of `tieline mcp`"
    )]
    Sandboxed(io::Error),
    #[error("the hub does not answer; end the process whose id is in {}", .0.display())]
    Unresponsive(PathBuf),
    #[error("the hub stops as soon as it starts; see {}", .0.display())]
    Crashed(PathBuf),
    #[error("cannot read the hub's answer: {0}; run `tieline hub stop` if tieline was upgraded")]
    Unreadable(#[from] serde_json::Error),
    #[error("cannot use the current folder: {0}; change to another")]
    Folder(io::Error),
    #[error("{}: {cause}; check that it is yours to use and that the disk is not full", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot reach {0}: {1}; see whether `ssh {0}` works")]
    Unreachable(String, String),
    #[error("cannot run `ssh` to reach {0}: {1}; install OpenSSH")]
    NoSsh(String, io::Error),
    #[error("tieline is not installed on {0}; put it on the PATH there, or in ~/.cargo/bin or ~/.local/bin")]
    NotInstalled(String),
    #[error("the tieline on {0} is {1}, and this one is version {VERSION}; install the same version on both")]
    OtherVersion(String, String),
    #[error("on {0}, {1}")]
    OnHost(String, tieline_protocol::Error),
    #[error(transparent)]
    Config(#[from] tieline_config::Error),
}

impl Error {
    pub(crate) fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        // File permissions give EACCES. These two are how seccomp, Seatbelt and a read-only mount refuse.
        |cause| match Errno::from_io_error(&cause) {
            Some(Errno::PERM | Errno::ROFS) => Self::Sandboxed(cause),
            _ => Self::File { path: path.into(), cause },
        }
    }
}
