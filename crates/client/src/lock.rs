//! The file whose `flock` makes a process the hub of its home. It holds that process's id.

use std::{
    fs::{self, File, TryLockError},
    path::PathBuf,
};

use tieline_config::Home;

use crate::Error;

pub(crate) fn path(home: &Home) -> PathBuf {
    home.path().join("hub.lock")
}

/// `None` while a hub is starting, running or stopping. The lock lasts until every copy of the file is closed.
pub(crate) fn take(home: &Home) -> Result<Option<File>, Error> {
    let opened = File::options().write(true).create(true).truncate(false).open(path(home));
    let file = opened.map_err(Error::at(path(home)))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(Error::at(path(home))(cause)),
    }
}

/// Whether the hub with this process id still runs. Its id alone cannot tell, because nobody may reap it.
pub(crate) fn is_held_by(home: &Home, pid: u32) -> Result<bool, Error> {
    let holder = fs::read_to_string(path(home)).map_err(Error::at(path(home)))?;
    Ok(holder.trim() == pid.to_string() && take(home)?.is_none())
}
