use std::{
    io,
    path::{Path, PathBuf},
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`git` is not on PATH; install it")]
    NoGit,
    #[error("{} is not in a git repository; run `git init` there, or choose another folder", .0.display())]
    NotARepository(PathBuf),
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// What was asked for cannot be done. The text says why, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("nothing was changed, because these files have other changes in the same places: {}", list(.0))]
    Conflict(Vec<PathBuf>),
}

impl From<Error> for tieline_protocol::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Git { .. } | Error::File { .. } => Self::failed(error),
            _ => Self::invalid(error),
        }
    }
}

fn list(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(", ")
}

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { path: path.to_owned(), cause })
    }
}

/// Makes a missing file `None`. A file that stands where a folder was expected means the same.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}
