use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize, Serializer};
pub use tieline_protocol::methods::Change;

/// Options that make git print a plain patch and run nothing, whatever its settings say.
pub(crate) const PLAIN_PATCH: &[&str] =
    &["--patch", "--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub files: Vec<ChangedFile>,
    /// In git's format, for reading: binary files are only named, and files that no snapshot holds are left out.
    pub patch: String,
    /// The patch stops at [`Diff::MAX_BYTES`]. `files` is always whole.
    pub truncated: bool,
}

/// It displays as `modify: src/main.rs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    /// Relative to the repository's root, or outside git to the folder.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub change: Change,
}

impl Diff {
    pub const MAX_BYTES: usize = 4 << 20;

    /// Adds to the patch, in whole lines, as far as there is room.
    pub(crate) fn extend(&mut self, patch: &[u8]) {
        let room = Self::MAX_BYTES.saturating_sub(self.patch.len());
        self.truncated |= patch.len() > room;
        let lines = patch[..room.min(patch.len())].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        self.patch += &String::from_utf8_lossy(&patch[..lines]);
    }
}

impl fmt::Display for ChangedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.change {
            Change::Create => "create",
            Change::Modify => "modify",
            Change::Delete => "delete",
        };
        write!(formatter, "{verb}: {}", self.path.display())
    }
}

fn lossy<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
