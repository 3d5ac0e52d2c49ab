//! The process that owns tieline's threads. It alone writes the store and starts agents.
//!
//! [`serve`] accepts connections. `methods` answers requests, or passes them to the task in `thread` that owns the
//! thread which they name. That task is a thin shell around `thread::conversation`, a state machine with no I/O.

mod app;
mod authority;
mod catalog;
mod checkpoints;
mod client;
mod connection;
mod dialect;
mod history;
mod host;
mod hub;
mod jobs;
mod leader;
mod local;
mod methods;
mod outbox;
mod passthrough;
mod registry;
mod relay;
mod serve;
mod side_turn;
mod terminals;
mod thread;
mod workbench;

pub use authority::SESSION_VARIABLES;
pub use serve::serve;

type Result<T> = std::result::Result<T, tieline_protocol::Error>;
