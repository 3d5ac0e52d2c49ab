//! Of a long output Claude Code reports only the start, and saves the rest. The end is what a reader needs most.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use tieline_protocol::left_out;

const TAIL_BYTES: u64 = 30_000;

/// What to show after the first `shown` bytes. Reads the file, so call it off the runtime.
pub fn rest_of(saved: &Path, shown: u64) -> io::Result<String> {
    let file = File::open(saved)?;
    let size = file.metadata()?.len();
    let from = size.saturating_sub(TAIL_BYTES).max(shown.min(size));
    let mut tail = vec![0; (size - from) as usize];
    file.read_exact_at(&mut tail, from)?;
    let gap = if from > shown { left_out(from - shown) } else { String::new() };
    Ok(gap + &String::from_utf8_lossy(&tail))
}
