//! Which changes in a shared working tree are one turn's, and taking those back.
//!
//! A [`Recorder`] takes snapshots as the turn runs. Each file that differs between two of them is claimed by what the
//! tools of all threads were doing when it changed. A [`Rewind`] then merges the claimed changes out, newest first.

mod claim;
mod recorder;
mod rewind;

use std::path::PathBuf;

use claim::Claim;
pub use claim::{Activity, Tool};
pub use recorder::Recorder;
pub use rewind::Rewind;
use serde::{Deserialize, Serialize};

use crate::Snapshot;

/// What one turn did to the files of one working tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub root: PathBuf,
    start: Snapshot,
    steps: Vec<Step>,
    /// Files that an edit tool changed, and that no snapshot holds.
    unheld: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Step {
    before: Snapshot,
    after: Snapshot,
    /// One for each file that differs, in order of path.
    claims: Vec<Claim>,
}
