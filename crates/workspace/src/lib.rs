//! All that tieline does with a project's files.
//!
//! - [`git_info`] reads a folder's branch and commit, and [`FileIndex`] finds its files by name.
//! - [`Snapshots`] records a folder's files in tieline's home: [`take`](Snapshots::take) one before some work and one
//!   after, then ask for the [`changes`](Snapshots::changes) or the [`diff`](Snapshots::diff) between them. A snapshot
//!   stays until its owner, a thread, is given to [`release_snapshots`].
//! - A [`Recorder`] makes a turn's [`Checkpoint`] from such snapshots, and a [`Rewind`] takes its changes back.
//! - [`Worktree`] is a job's own branch and checkout: `create`, `diff`, `is_empty`, `apply` and `remove`.
//! - [`review_diff`] gives what a reviewer reads, and [`confined`] holds a command to a sandbox.
//! - [`Pty`] runs a program on a pseudo-terminal, and a [`Screen`] keeps what it shows.
//! - [`open_file`] and [`save_file`] serve an editor, [`detect_run`] finds how a project starts, and [`UsersGit`] commits.
//!
//! Everything else here blocks, so call it off the runtime. Git runs with no hooks and no file monitor, and with filters only
//! in a trusted folder, so a project cannot choose a program. Only a worktree adds anything to the user's repository.
//! [`UsersGit`] is the exception to both, and is for what a person has asked for.

mod checkpoint;
mod commit;
mod confine;
mod diff;
mod editing;
mod error;
mod files;
mod git;
mod merge;
mod placeholders;
mod pty;
mod review;
mod run;
mod screen;
mod small_file;
mod snapshots;
mod worktree;

pub use checkpoint::{Activity, Checkpoint, Recorder, Rewind, Tool};
pub use commit::{UsersGit, git_status, recent_subjects};
pub use confine::{confined, confined_without};
pub use diff::{Change, ChangedFile, Diff};
pub use editing::{file_content, image_type, list_folder, open_file, read_bounded, save_file};
pub use error::{Error, Result};
pub use files::{FileIndex, FileMatch, MatchType, files_below};
pub use git::{git_info, root_of, without_credentials};
pub use placeholders::Placeholders;
pub use pty::{Pty, PtyInput, PtyOutput, PtyProcess, Signal};
pub use review::{diff_to_remote, review_diff, uncommitted_diff};
pub use run::{AddressFinder, detect_run, summary_for_run};
pub use screen::Screen;
pub use snapshots::{Snapshot, Snapshots, release_snapshots, snapshot_owners};
pub use worktree::Worktree;
