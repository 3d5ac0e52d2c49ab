//! The rig against the real programs, so that a failure elsewhere is tieline's.

mod claude;
mod codex;
mod schema;
mod terminal;
mod world;
