//! Commands for a shell, one file each.

pub mod clean;
pub mod hub;
mod log;
mod since;
pub mod threads;
pub mod trust;
pub mod usage;

use tieline_client::{Client, Error, Hub};
use tieline_config::Environment;
use tieline_protocol::methods::Transport;

/// A client for a command that only asks, and follows no thread.
async fn connect(overrides: Vec<String>) -> Result<Client, Error> {
    let hub = Hub::new(&Environment::current(), overrides, Transport::Socket)?;
    Ok(hub.connect("tieline").await?.0)
}
