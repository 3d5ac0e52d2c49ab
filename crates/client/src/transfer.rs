//! Files that pass between a front and its hub, which knows them only by path and may be on another machine.

use std::{
    fs::File,
    io::{self, Read, Seek},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
};

use crate::{
    Error, Hub,
    attach::{Errand, take},
};

/// A file that the hub can read for as long as this lasts.
pub struct Lent {
    pub path: PathBuf,
    _link: Option<UnixStream>,
}

impl Hub {
    /// Opens a file that the hub has made for its caller, and removes it there.
    pub async fn take_file(&self, path: PathBuf) -> Result<File, Error> {
        self.off_runtime(move |hub| {
            let Some(remote) = &hub.remote else { return take(&path).map_err(Error::at(path)) };
            let (size, stream): (u64, _) = remote.open(&Errand::Take(path), io::empty())?;
            let fetch = || -> io::Result<_> {
                let mut file = tempfile::tempfile()?;
                let is_whole = io::copy(&mut stream.take(size), &mut file)? == size;
                file.rewind().map(|()| is_whole.then_some(file))
            };
            fetch().map_err(Error::at(std::env::temp_dir()))?.ok_or(Error::Lost)
        })
        .await
    }

    /// Lets the hub read a file of this machine.
    pub async fn lend_file(&self, path: &Path) -> Result<Lent, Error> {
        let path = path.to_owned();
        self.off_runtime(move |hub| {
            let Some(remote) = &hub.remote else { return Ok(Lent { path, _link: None }) };
            let opened = File::open(&path).and_then(|file| match file.metadata()? {
                found if found.is_file() => Ok((found.len(), file)),
                _ => Err(io::Error::other("it is not a file")),
            });
            let (size, file) = opened.map_err(Error::at(path))?;
            let (path, link) = remote.open(&Errand::Hold(size), file.take(size))?;
            Ok(Lent { path, _link: Some(link) })
        })
        .await
    }
}
