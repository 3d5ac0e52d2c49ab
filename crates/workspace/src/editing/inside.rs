//! A file that is known to be inside a root, and stays so while it is used.

use std::{
    ffi::{OsStr, OsString},
    fs::{File, Permissions},
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, accessat, openat, renameat, statat, unlinkat};
use tieline_protocol::methods::Place;

use crate::{
    Error, Result,
    error::{At, if_present},
};

pub const MAX_FILE_BYTES: u64 = 8 << 20;
/// Without `NONBLOCK`, opening a pipe would wait for ever.
const CAREFULLY: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

pub struct Inside {
    /// With no link in it.
    pub path: PathBuf,
    folder: OwnedFd,
    name: OsString,
}

/// The root that holds the place, and the place, both without links. Its last part need not exist.
pub fn resolve(Place { roots, path }: &Place) -> Result<(PathBuf, PathBuf)> {
    let real = match (if_present(path.canonicalize()).at(path)?, path.parent(), path.file_name()) {
        (Some(real), ..) => real,
        (None, Some(folder), Some(name)) => folder.canonicalize().at(path)?.join(name),
        (None, ..) => return Err(io::Error::from(io::ErrorKind::NotFound)).at(path),
    };
    let root = roots.iter().filter_map(|root| root.canonicalize().ok()).find(|root| real.starts_with(root));
    let outside =
        || Error::Refused(format!("{} leads outside the workspace; open its folder to edit it", path.display()));
    Ok((root.ok_or_else(outside)?, real))
}

/// All of a regular file, unless it is over the limit.
pub fn read_bounded(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is over 8 MB; open it in an editor"));
    }
    Ok(bytes)
}

impl Inside {
    /// Walks down from the root and follows no link, since a sandboxed command could swap one in after the check.
    pub fn reach(place: &Place) -> Result<Self> {
        let (root, path) = resolve(place)?;
        let mut names = Vec::from_iter(path.iter().skip(root.iter().count()));
        let name = names.pop().unwrap_or(OsStr::new(".")).to_owned();
        let flags = CAREFULLY | OFlags::DIRECTORY;
        let folder = openat(CWD, &root, flags, Mode::empty()).and_then(|root| {
            names.into_iter().try_fold(root, |folder, name| openat(folder, name, flags, Mode::empty()))
        });
        Ok(Self { folder: folder.map_err(io::Error::from).at(&place.path)?, name, path })
    }

    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        let file = openat(&self.folder, &self.name, CAREFULLY, Mode::empty()).map_err(io::Error::from);
        if_present(file.map(File::from).and_then(read_bounded)).at(&self.path)
    }

    /// Root may write to any file, so the mode is heeded as well.
    pub fn is_writable(&self) -> bool {
        accessat(&self.folder, &self.name, Access::WRITE_OK, AtFlags::empty()).is_ok()
            && statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|file| file.st_mode & 0o222 != 0)
    }

    /// A reader sees the old file or the new one. The mode stays, and the owner where we may set it.
    pub fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        let earlier = if_present(statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).map_err(io::Error::from))?;
        let draft =
            format!(".tieline-{}.tmp", SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos());
        let mode = Mode::from_raw_mode(if earlier.is_some() { 0o600 } else { 0o666 });
        let flags = CAREFULLY | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let mut file = File::from(openat(&self.folder, Path::new(&draft), flags, mode)?);
        let mut publish = || -> io::Result<()> {
            file.write_all(bytes)?;
            if let Some(earlier) = earlier {
                std::os::unix::fs::fchown(&file, Some(earlier.st_uid), Some(earlier.st_gid)).ok();
                // It is 16 bits wide on macOS.
                #[allow(clippy::useless_conversion)]
                file.set_permissions(Permissions::from_mode(earlier.st_mode.into()))?;
            }
            file.sync_all()?;
            Ok(renameat(&self.folder, Path::new(&draft), &self.folder, &self.name)?)
        };
        publish().inspect_err(|_| unlinkat(&self.folder, Path::new(&draft), AtFlags::empty()).unwrap_or_default())
    }
}
