//! The repositories inside a project. Their hooks and settings run on this machine, as the project's own do.

use std::path::{Path, PathBuf};

use tieline_protocol::PROTECTED_NAMES;

/// The folders below `root` that have a `.git`, ignored or not. It reads the whole tree, and follows no link.
///
/// It enters no folder that is `closed` or protected, since all of such a folder is out of reach.
pub fn repositories(root: &Path, closed: &[PathBuf]) -> Vec<PathBuf> {
    let (mut unread, mut found) = (vec![root.to_owned()], Vec::new());
    while let Some(folder) = unread.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name == ".git" && folder != root {
                found.push(folder.clone());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !PROTECTED_NAMES.iter().any(|protected| name == *protected)
            {
                unread.extend(Some(entry.path()).filter(|path| !closed.contains(path)));
            }
        }
    }
    found.sort();
    found
}
