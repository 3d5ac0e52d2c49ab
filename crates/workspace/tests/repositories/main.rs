//! The library on real git repositories.

mod project;
mod reviews;
mod snapshots;
mod worktrees;
