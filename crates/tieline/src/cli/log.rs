//! The hub's log. It is the process's stderr, so that a panic lands there too.

use std::{fs, io};

use tieline_config::Home;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// The log and the one before it each stay near this size.
const MAX_BYTES: u64 = 4 << 20;

/// `filter` is such as `debug` or `info,tieline_agents=trace`.
pub fn start(home: Home, filter: Option<&str>) {
    let chosen = filter.map(str::parse::<Targets>).transpose();
    let usual = Targets::new().with_default(Level::INFO);
    let targets = chosen.as_ref().ok().and_then(Option::clone).unwrap_or(usual);
    let writer = move || {
        rotate(&home).ok();
        io::stderr()
    };
    // Reporting a failed write would write to stderr again, and panic on a full disk.
    tracing_subscriber::registry()
        .with(fmt::layer().log_internal_errors(false).with_writer(writer))
        .with(targets)
        .init();
    if let Err(cause) = chosen {
        tracing::warn!("TIELINE_LOG is not a filter such as `debug`: {cause}");
    }
}

fn rotate(home: &Home) -> io::Result<()> {
    let stderr = io::stderr().lock();
    if rustix::fs::fstat(&stderr)?.st_size.unsigned_abs() > MAX_BYTES {
        // The user may have deleted it.
        fs::rename(home.log(), home.earlier_log()).ok();
        rustix::stdio::dup2_stderr(tieline_client::open_log(home)?)?;
    }
    Ok(())
}
