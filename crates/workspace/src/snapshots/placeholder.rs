//! A file whose content a snapshot does not hold has an id that no object has, made from its size and time.

use std::{fs::Metadata, os::unix::fs::MetadataExt};

use sha2::{Digest, Sha256};

use crate::git::{Difference, Entry};

pub(crate) const MAX_HELD_BYTES: u64 = 16 << 20;
const MARK: &str = "ffffffffffffffff";

/// A copy that keeps the time of its original has the same placeholder.
pub(crate) fn placeholder(file: &Metadata, id_length: usize) -> Entry {
    let facts = format!("{} {} {} {}", file.len(), file.mtime(), file.mtime_nsec(), file.mode() & 0o100);
    let mut id = MARK.to_owned() + &hex::encode(Sha256::digest(facts));
    id.truncate(id_length);
    Entry { mode: Entry::FILE, id }
}

impl Entry {
    pub fn is_held(&self) -> bool {
        !self.id.starts_with(MARK)
    }
}

impl Difference {
    pub fn is_held(&self) -> bool {
        self.old.iter().chain(&self.new).all(Entry::is_held)
    }
}
