use std::{os::unix::process::CommandExt, process::Command};

use anyhow::anyhow;
use tieline_client::{Client, Hub};
use tieline_config::{Environment, Program};
use tieline_protocol::methods::{HandoffParams, Vendor};

use crate::{output, usage_error};

/// Write a thread as a new Claude Code or Codex session, and print the command that resumes it
#[derive(clap::Args)]
pub struct Args {
    /// Its id, a unique start or end of the id, its name, or the id of a session behind it
    pub(super) thread: String,
    /// The program to go on in
    #[arg(long, ignore_case = true)]
    to: Target,
    /// Run the command
    #[arg(long, conflicts_with = "json")]
    open: bool,
    /// Print JSON: `{"sessionId", "command", …}`
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    Claude,
    Codex,
}

pub async fn run(args: Args, hub: &Hub, client: &Client) -> anyhow::Result<()> {
    if let Some(host) = hub.host().filter(|_| args.open) {
        return Err(usage_error(format!("the session will be on {host}; leave --open out, and run its command there")));
    }
    let (to, program) = match args.to {
        Target::Claude => (Vendor::Claude, Program::Claude),
        Target::Codex => (Vendor::Codex, Program::Codex),
    };
    let executable =
        args.open.then(|| Environment::current().program(program)).transpose().map_err(|cause| anyhow!(cause))?;
    let written = client.call(&HandoffParams { thread: args.thread, to }).await?;
    if written.abridged {
        output::note("The session has the latest turns in full, and the earlier ones shortened or summarised.");
    }
    if args.json {
        return Ok(output::json(&written)?);
    }
    output::line(&written.command)?;
    output::note("Afterwards, `tieline threads sync` brings the new turns back.");
    match executable {
        Some(executable) => {
            Err(anyhow!(Command::new(&executable).args(written.arguments).current_dir(written.cwd).exec())
                .context(format!("cannot run {}", executable.display())))
        }
        None => Ok(()),
    }
}
