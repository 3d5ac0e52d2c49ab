//! Listing, opening and saving the files of a workspace, and none outside it.

mod endings;
mod inside;

use std::{fs, path::Path, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
pub use inside::read_bounded;
use sha2::{Digest, Sha256};
use similar::TextDiff;
use tieline_protocol::methods::{FileContent, FolderListing, OpenedFile, Place, SavedFile};

use self::inside::{Inside, MAX_FILE_BYTES, resolve};
use crate::{Error, Result, error::At};

const MAX_NAMES: usize = 200_000;
const MAX_CONFLICT_BYTES: usize = 1 << 20;
/// After this a diff gets coarser, and stays right.
const DIFF_TIME: Duration = Duration::from_secs(1);
const NOT_UTF8: &str = "it is not UTF-8, so saving it here would damage it";

pub fn list_folder(place: &Place) -> Result<FolderListing> {
    let (_, folder) = resolve(place)?;
    let (mut entries, mut listing) = (fs::read_dir(&folder).at(&folder)?.flatten(), FolderListing::default());
    for entry in entries.by_ref().take(MAX_NAMES) {
        let is_folder =
            entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
        let names = if is_folder { &mut listing.folders } else { &mut listing.files };
        names.extend(entry.file_name().into_string().ok().filter(|name| name != ".git"));
    }
    listing.truncated = entries.next().is_some();
    for names in [&mut listing.folders, &mut listing.files] {
        names.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
    }
    Ok(listing)
}

pub fn open_file(place: &Place, known_version: Option<&str>) -> Result<OpenedFile> {
    let file = Inside::reach(place)?;
    let bytes = file.read()?.ok_or_else(|| Error::Refused(format!("{} does not exist", place.path.display())))?;
    let version = version_of(&bytes);
    let content = (known_version != Some(&version)).then(|| file_content(&file.path, &bytes)).transpose();
    Ok(OpenedFile { content: content.at(&place.path)?, read_only: obstacle(&file, &bytes).map(str::to_owned), version })
}

/// A file that was deleted is made again once `version` is empty.
pub fn save_file(place: &Place, text: &str, version: &str) -> Result<SavedFile> {
    let refuse = |reason| Err(Error::Refused(format!("{} was not saved: {reason}", place.path.display())));
    let file = Inside::reach(place)?;
    let on_disk = file.read()?;
    if let Some(reason) = on_disk.as_ref().and_then(|bytes| obstacle(&file, bytes)) {
        return refuse(reason);
    }
    let current = on_disk.as_deref().map(version_of).unwrap_or_default();
    let earlier = String::from_utf8_lossy(on_disk.as_deref().unwrap_or_default());
    if current != version {
        let earlier = endings::plain(&earlier);
        let hunks =
            TextDiff::configure().timeout(DIFF_TIME).diff_lines(earlier.as_str(), text).unified_diff().to_string();
        let conflict = hunks[..hunks.floor_char_boundary(MAX_CONFLICT_BYTES)].to_owned();
        return Ok(SavedFile { version: current, conflict: Some(conflict) });
    }
    let saved = endings::like(&earlier, text);
    if saved.len() as u64 > MAX_FILE_BYTES {
        return refuse("it would be over 8 MB");
    }
    // Working out the endings takes long enough for another program to write.
    if file.read()? != on_disk {
        return refuse("another program is writing to it; try again");
    }
    file.replace(saved.as_bytes()).at(&place.path)?;
    Ok(SavedFile { version: version_of(saved.as_bytes()), conflict: None })
}

fn obstacle(file: &Inside, bytes: &[u8]) -> Option<&'static str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => (!file.is_writable()).then_some("it is write-protected"),
        _ => Some(NOT_UTF8),
    }
}

fn version_of(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

/// A file as it is shown.
pub fn file_content(path: &Path, bytes: &[u8]) -> std::io::Result<FileContent> {
    match image_type(path) {
        Some(kind) => {
            Ok(FileContent::Image { url: format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes)) })
        }
        None if bytes.contains(&0) => {
            Err(std::io::Error::other("it is neither UTF-8 text nor an image; open it in its own program"))
        }
        None => Ok(FileContent::Text { text: endings::plain(&String::from_utf8_lossy(bytes)) }),
    }
}

pub fn image_type(path: &Path) -> Option<&'static str> {
    Some(match &*path.extension()?.to_str()?.to_ascii_lowercase() {
        "png" => "png",
        "jpg" | "jpeg" => "jpeg",
        "gif" => "gif",
        "webp" => "webp",
        "svg" => "svg+xml",
        _ => return None,
    })
}
