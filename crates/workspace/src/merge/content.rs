use std::{
    collections::HashMap,
    fs,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use similar::TextDiff;

use super::lines;
use crate::{
    Result,
    error::{At, if_present},
    git::Entry,
    snapshots::{MAX_HELD_BYTES, placeholder},
};

/// What is at a path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Content {
    Absent,
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    Link(Vec<u8>),
    /// A file that is too large to read, and where it can be copied from.
    Elsewhere(PathBuf),
    /// A device, a pipe or the like, which nothing may replace.
    Special,
}

impl Content {
    /// A folder reads as absent, since a file can take its place once it is empty.
    pub fn read(path: &Path, max_bytes: u64) -> Result<Self> {
        Ok(match if_present(path.symlink_metadata()).at(path)? {
            Some(file) if file.is_symlink() => Self::Link(path.read_link().at(path)?.into_os_string().into_vec()),
            Some(file) if file.is_file() && file.len() > max_bytes.max(MAX_HELD_BYTES) => {
                Self::Elsewhere(path.to_owned())
            }
            Some(file) if file.is_file() => {
                Self::File { bytes: fs::read(path).at(path)?, executable: file.mode() & 0o100 != 0 }
            }
            Some(file) if !file.is_dir() => Self::Special,
            _ => Self::Absent,
        })
    }

    /// One side of a difference. The content of a placeholder is known only while the file at `place` still fits it.
    pub fn of(entry: Option<&Entry>, held: &HashMap<String, Vec<u8>>, place: &Path) -> Result<Option<Self>> {
        let Some(entry) = entry else { return Ok(Some(Self::Absent)) };
        let fits = |file: fs::Metadata| placeholder(&file, entry.id.len()) == *entry;
        Ok(match held.get(&entry.id).cloned() {
            Some(target) if entry.mode == Entry::LINK => Some(Self::Link(target)),
            Some(bytes) => Some(Self::File { bytes, executable: entry.mode == Entry::EXECUTABLE }),
            None if place.symlink_metadata().is_ok_and(fits) => Some(Self::read(place, 0)?),
            None => None,
        })
    }

    pub fn size(&self) -> u64 {
        if let Self::File { bytes, .. } = self { bytes.len() as u64 } else { 0 }
    }

    /// The change from this content to `new` in git's format, for reading.
    pub fn patch_to(&self, new: &Self, path: &str) -> String {
        let side = |content: &Self, prefix: &str| {
            if *content == Self::Absent { "/dev/null".to_owned() } else { format!("{prefix}/{path}") }
        };
        let (old_name, new_name) = (side(self, "a"), side(new, "b"));
        let body = match self.text().zip(new.text()) {
            Some((old, new)) => TextDiff::configure()
                .timeout(lines::COMPARE_TIME)
                .diff_lines(old, new)
                .unified_diff()
                .header(&old_name, &new_name)
                .to_string(),
            None => format!("Binary files {old_name} and {new_name} differ\n"),
        };
        format!("diff --git a/{path} b/{path}\n{body}")
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::Absent => Some(""),
            Self::File { bytes, .. } | Self::Link(bytes) => {
                str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
            }
            Self::Elsewhere(_) | Self::Special => None,
        }
    }

    /// This content with the change from `from` to `to` made to it, unless that conflicts.
    pub fn merged(&self, from: &Self, to: Self) -> Option<Self> {
        match (self, from, &to) {
            _ if self == from || *self == to => Some(to),
            (
                Self::File { bytes: ours, executable },
                Self::File { bytes: base, executable: was_executable },
                Self::File { bytes: theirs, executable: becomes_executable },
            ) => {
                let bytes = match () {
                    () if ours == base => theirs.clone(),
                    () if theirs == base || theirs == ours => ours.clone(),
                    () => lines::merge(base, ours, theirs)?,
                };
                Some(Self::File {
                    bytes,
                    executable: *if executable == was_executable { becomes_executable } else { executable },
                })
            }
            _ => None,
        }
    }
}
