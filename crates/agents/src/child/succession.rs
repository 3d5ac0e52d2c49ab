//! The agents of a hub that was killed take a moment to end, and hold their sessions until then.
//!
//! So each keeper holds a lock for its hub's generation, and waits for the last generation's before it starts anything.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
    thread,
    time::{Duration, Instant},
};

const CURRENT: &str = "keepers.lock";
const EARLIER: &str = "keepers.lock.1";
const PATIENCE: Duration = Duration::from_secs(10);

/// For a hub that has just started.
pub fn succeed_keepers(home: &Path) {
    // The first hub of a home has none to succeed.
    fs::rename(home.join(CURRENT), home.join(EARLIER)).ok();
}

/// For a keeper, which holds the file until all its descendants have ended.
pub fn join(home: &Path) -> io::Result<File> {
    let own = File::create(home.join(CURRENT))?;
    own.lock_shared()?;
    if let Ok(earlier) = File::open(home.join(EARLIER)) {
        let began = Instant::now();
        while matches!(earlier.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(10));
        }
    }
    Ok(own)
}
