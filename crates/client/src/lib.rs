//! Finds or starts the hub, and talks to it.
//!
//! Start with [`Hub`]. [`Hub::connect`] gives a [`Client`] for typed calls and its [`Events`]; when those end the hub
//! was lost, and connecting again starts another. [`Hub::link`] gives a bare socket with no runtime, for a front that
//! only moves messages. [`inherit`] is the other half of starting a hub, and runs in the hub's own process.
//! With a host, the same calls reach another machine's hub through `ssh`, at whose far end [`attach`] runs.

mod attach;
mod client;
mod error;
mod hub;
mod launch;
mod link;
mod lock;
mod newest;
mod socket;
mod ssh;
mod transfer;
mod waiting;

pub use attach::attach;
pub use client::{Client, Event, Events};
pub use error::Error;
pub use hub::Hub;
pub use launch::{inherit, open_log};
pub use link::Link;
pub use socket::SocketPath;
pub use transfer::Lent;
