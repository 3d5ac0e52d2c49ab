//! The library on real git repositories.

mod checkpoints;
mod project;
mod reviews;
mod snapshots;
mod worktrees;
