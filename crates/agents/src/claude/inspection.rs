//! An edit set against its file as that is just before the call.

use std::path::{Path, PathBuf};

use tieline_protocol::FileChange;
use tieline_transcripts::claude_tools::Edit;

use super::sandbox::real_path;

const MAX_FILE_BYTES: u64 = 32 << 20;

/// A part is `None` where the path cannot be resolved, or the outcome cannot be foreseen.
#[derive(Debug, Default)]
pub struct Inspection {
    pub real_path: Option<PathBuf>,
    pub change: Option<FileChange>,
    pub versions: Option<Versions>,
}

#[derive(Debug)]
pub struct Versions {
    pub path: PathBuf,
    /// `None` is a file that was not there.
    pub before: Option<String>,
    pub after: String,
}

impl Inspection {
    /// Reads the file, so call it off the runtime.
    pub fn of(edit: &Edit, cwd: &Path) -> Self {
        let path = cwd.join(&edit.file_path);
        let real_path =
            real_path(&path).filter(|_| edit.file_path != Path::new("") && !edit.file_path.starts_with("~"));
        let before = match path.metadata() {
            Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES => std::fs::read_to_string(&path).ok().map(Some),
            Ok(_) => None,
            Err(_) => Some(None),
        };
        // Claude Code matches and keeps a file's own line endings.
        let before = before.map(|text| text.map(|text| text.replace("\r\n", "\n")));
        let outcome = before.and_then(|before| {
            let (change, after) = edit.against(before.as_deref(), cwd)?;
            Some((change, Versions { path, before, after }))
        });
        let (change, versions) = outcome.unzip();
        Self { real_path, change, versions }
    }
}
