use std::{fs::File, io::Read, path::Path};

/// The bytes of a plain file of at most `limit`. A folder from anywhere can name any other kind, such as one with no end.
pub(crate) fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= limit)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
