//! Commands for a shell, one file each.

pub mod clean;
pub mod duration;
mod hosts;
pub mod hub;
pub mod jobs;
mod log;
pub mod relay;
mod since;
pub mod threads;
pub mod trust;
pub mod usage;

use tieline_client::{Client, Error, Hub};
use tieline_config::Environment;
use tieline_protocol::methods::Transport;

/// A client for a command that only asks, and follows no thread.
async fn connect(overrides: Vec<String>) -> Result<Client, Error> {
    Ok(Hub::new(&Environment::current(), overrides, Transport::Socket)?.anywhere().connect("tieline").await?.0)
}
