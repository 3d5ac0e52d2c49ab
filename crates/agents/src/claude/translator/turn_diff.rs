//! All that a turn's edits have changed, as one diff.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use tieline_transcripts::claude_tools::hunks;

use crate::claude::inspection::Versions;

/// The whole diff is made on the runtime and sent after each edit, so a larger file is only named in it.
const MAX_FILE_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct TurnDiff(BTreeMap<PathBuf, Changed>);

struct Changed {
    /// What the file held before the turn's first edit to it.
    before: Option<String>,
    diff: String,
}

impl TurnDiff {
    /// Returns the whole diff, unless the edit has left it as it was.
    pub fn add(&mut self, Versions { path, before, after }: Versions, cwd: &Path) -> Option<String> {
        let name = path.strip_prefix(cwd).or(path.strip_prefix("/")).unwrap_or(&path).display().to_string();
        let file = self.0.entry(path).or_insert(Changed { before, diff: String::new() });
        let (mode, old) = if file.before.is_some() {
            ("", format!("a/{name}"))
        } else {
            ("new file mode 100644\n", "/dev/null".to_owned())
        };
        let (head, before) =
            (format!("diff --git a/{name} b/{name}\n{mode}"), file.before.as_deref().unwrap_or_default());
        let diff = match before.len().max(after.len()) {
            _ if file.before.as_ref() == Some(&after) => String::new(),
            0..=MAX_FILE_BYTES => format!("{head}--- {old}\n+++ b/{name}\n{}", hunks(before, &after)),
            _ => format!("{head}Binary files {old} and b/{name} differ\n"),
        };
        (std::mem::replace(&mut file.diff, diff) != file.diff)
            .then(|| self.0.values().map(|file| &*file.diff).collect())
    }
}
