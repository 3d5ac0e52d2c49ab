use std::path::PathBuf;

use rusqlite::ErrorCode;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{} was written by a newer tieline (format {found}, this one reads up to {known}); upgrade tieline", path.display())]
    Newer { path: PathBuf, found: i64, known: i64 },
    #[error(
        "history cannot be saved, because the disk is full or cannot be written ({0}); free some space and try again"
    )]
    Disk(String),
    #[error("the store is damaged ({0}); restore store.sqlite from a backup, or move it aside to start afresh")]
    Damaged(String),
    #[error("the store failed: {0}")]
    Failed(String),
    /// The caller asked for something that is not there.
    #[error("{0}")]
    Invalid(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Disk(error.to_string()),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<Error> for tieline_protocol::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) => Self::invalid(error),
            _ => Self::failed(error),
        }
    }
}

/// So that a failure can pass through a reader or a writer of files.
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
