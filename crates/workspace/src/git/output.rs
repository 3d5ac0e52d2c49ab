//! Git's `-z` formats. A file's name is bytes, and need not be UTF-8.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::{Change, ChangedFile};

/// A file in an index or a tree.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub mode: u32,
    pub id: String,
}

impl Entry {
    pub const FILE: u32 = 0o100644;
    pub const EXECUTABLE: u32 = 0o100755;
    pub const LINK: u32 = 0o120000;
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Difference {
    pub fn summary(&self) -> ChangedFile {
        ChangedFile { path: self.path.clone(), change: Change::between(self.old.is_some(), self.new.is_some()) }
    }
}

pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub(crate) fn to_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn paths(output: &[u8]) -> impl Iterator<Item = &Path> {
    records(output).map(to_path)
}

pub(crate) fn path_list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// A record for `update-index -z --index-info`. Mode 0 removes the path.
pub(crate) fn index_line(mode: u32, id: &str, path: &Path) -> Vec<u8> {
    [format!("{mode:o} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
}

/// Reads `--raw -z --no-renames`.
pub(crate) fn differences(mut output: &[u8]) -> Vec<Difference> {
    take_differences(&mut output)
}

/// Takes such records from the start of `output`, up to anything else.
pub(crate) fn take_differences(output: &mut &[u8]) -> Vec<Difference> {
    let entry = |mode: &str, id: &str| {
        u32::from_str_radix(mode, 8).ok().filter(|&mode| mode != 0).map(|mode| Entry { mode, id: id.to_owned() })
    };
    std::iter::from_fn(|| {
        let mut parts = (*output).strip_prefix(b":")?.splitn(3, |&byte| byte == 0);
        let mut fields = str::from_utf8(parts.next()?).ok()?.split(' ');
        let [old_mode, new_mode, old_id, new_id] = [fields.next()?, fields.next()?, fields.next()?, fields.next()?];
        let path = to_path(parts.next()?).to_owned();
        *output = parts.next().unwrap_or_default();
        Some(Difference { path, old: entry(old_mode, old_id), new: entry(new_mode, new_id) })
    })
    .collect()
}
