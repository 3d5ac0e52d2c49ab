use std::{
    fs::Permissions,
    io,
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::SocketAddr,
    },
    path::{Path, PathBuf},
};

use tempfile::TempDir;

/// A name for a socket that fits in a socket address, which holds only about 100 bytes.
///
/// The socket itself stays in its folder. A long path is reached through a link that lasts as long as this value.
#[derive(Debug)]
pub struct SocketPath {
    path: PathBuf,
    _link: Option<TempDir>,
}

impl SocketPath {
    pub fn new(folder: &Path, name: &str) -> io::Result<Self> {
        let path = folder.join(name);
        if SocketAddr::from_pathname(&path).is_ok() {
            return Ok(Self { path, _link: None });
        }
        // Not TMPDIR, which may be just as long.
        let private = Permissions::from_mode(0o700);
        let link = tempfile::Builder::new().prefix("tieline-").permissions(private).tempdir_in("/tmp")?;
        symlink(folder, link.path().join("home"))?;
        Ok(Self { path: link.path().join("home").join(name), _link: Some(link) })
    }
}

impl AsRef<Path> for SocketPath {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}
