//! Facts about a project's folder: [`git_info`] for its branch and commit, [`FileIndex`] to find its files by name.
//!
//! Everything here blocks, so call it off the runtime. Nothing here runs a program that the project chose.

mod files;
mod git;

pub use files::{FileIndex, FileMatch, MatchType};
pub use git::git_info;
