use std::{fs::Metadata, os::unix::fs::MetadataExt, path::Path};

/// What tells, without reading a file, that it has been written or replaced since an earlier look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    bytes: u64,
    changed_ns: i64,
}

impl Stamp {
    /// A link is followed. `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(Self::from)
    }

    pub fn changed_ms(self) -> i64 {
        self.changed_ns / 1_000_000
    }
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        let changed_ns = file.ctime().saturating_mul(1_000_000_000).saturating_add(file.ctime_nsec());
        Self { inode: file.ino(), bytes: file.len(), changed_ns }
    }
}
