//! Commands for a shell, one file each.

pub mod clean;
pub mod duration;
pub mod hub;
pub mod jobs;
mod log;
pub mod relay;
mod since;
pub mod threads;
pub mod trust;
pub mod usage;

use tieline_client::{Client, Error, Events, Hub};
use tieline_config::Environment;
use tieline_protocol::methods::Transport;

/// A client for a command that only asks, and follows no thread.
async fn connect(overrides: Vec<String>) -> Result<Client, Error> {
    Ok(connect_with_events(overrides).await?.0)
}

async fn connect_with_events(overrides: Vec<String>) -> Result<(Client, Events), Error> {
    Hub::new(&Environment::current(), overrides, Transport::Socket)?.connect("tieline").await
}
