//! Writing a file where a job may have put links in the way.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, fchmod, openat, renameat, statat, unlinkat};
use tieline_protocol::{Error, TurnId};

use super::caller::real;
use crate::Result;

/// A folder may let us pass and not list it.
#[cfg(target_os = "linux")]
const PASS: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS: OFlags = OFlags::RDONLY;

/// The path with no link among its folders.
pub fn in_real_folder(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| real(folder).join(name))
}

/// Writes in one step, and follows no link in any part of `path`. It blocks.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let (folder, draft) = (open_folder(folder)?, format!(".tieline-{}", TurnId::generate()));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(openat(&folder, &draft, flags, Mode::from_raw_mode(0o666))?);
        let mut fill = || -> io::Result<()> {
            let earlier = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok().map(|earlier| earlier.st_mode);
            if let Some(mode) = earlier.filter(|&mode| FileType::from_raw_mode(mode) == FileType::RegularFile) {
                fchmod(&file, Mode::from_raw_mode(mode))?;
            }
            file.write_all(text.as_bytes())?;
            Ok(renameat(&folder, &draft, &folder, name)?)
        };
        fill().inspect_err(|_| unlinkat(&folder, &draft, AtFlags::empty()).unwrap_or_default())
    };
    write().map_err(|cause| Error::failed(format_args!("cannot write {}: {cause}", path.display())))
}

fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    let flags = PASS | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let root = openat(CWD, "/", flags, Mode::empty())?;
    let opened = path.iter().try_fold(root, |above, part| openat(above, part, flags, Mode::empty()));
    opened.map_err(|cause| io::Error::other(format!("its folder has gone, or has become a link ({cause})")))
}
