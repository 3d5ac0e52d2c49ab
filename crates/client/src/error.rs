use std::{io, path::PathBuf};

use rustix::io::Errno;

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
