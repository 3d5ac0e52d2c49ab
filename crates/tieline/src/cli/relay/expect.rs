//! A session that has detached a job may run no other command, so after a crash nothing would start the hub that
//! finishes the job and wakes the session. A process stays behind for that, with the job's environment.

use std::{
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::methods::{MessageExpectParams, ToolCaller, Transport};

use super::{NAME, is_run_by_session};
use crate::output;

pub fn stay_behind(hub: &Hub) {
    if hub.host().is_some() || !is_run_by_session() {
        return;
    }
    // A pipe of the caller's that stayed open would keep the caller waiting.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let started = std::env::current_exe().and_then(|tieline| {
        let mut command = Command::new(tieline);
        command.args(hub.overrides().iter().map(|pair| format!("--config={pair}"))).args(["hub", "expect"]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()
    });
    if let Err(cause) = started {
        output::note(format_args!("warning: if the hub crashes, the job will wait for `tieline wait`: {cause}"));
    }
}

/// It lasts until the session has all its results, or has ended.
pub async fn run(overrides: Vec<String>) -> anyhow::Result<()> {
    let hub = Hub::new(&Environment::current(), overrides, Transport::Socket)?;
    let caller = ToolCaller { thread: None, client: NAME.to_owned(), session: None };
    Ok(hub.wait(NAME, &MessageExpectParams { caller }, drop).await.map(drop)?)
}
