use std::path::PathBuf;

use anyhow::ensure;
use tieline_config::{Config, Environment, Home, set_trusted};

use crate::output;

/// Let a folder's own hooks, MCP servers and agent settings apply
///
/// They can run programs, so they are left out until you trust the folder here, in Claude Code or in Codex. The
/// answer covers all below the folder, and applies to agents that start from now on.
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "DIR", default_value = ".", help = "The folder")]
    folder: PathBuf,
    /// Do not trust it, whatever Claude Code or Codex was told
    #[arg(long)]
    revoke: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    ensure!(args.folder.is_dir(), "{} is not a folder; name one that exists", args.folder.display());
    let folder = args.folder.canonicalize()?;
    ensure!(folder.to_str().is_some(), "the path {} is not UTF-8; rename the folder", folder.display());
    let environment = Environment::current();
    let home = Home::locate(&environment);
    home.create()?;
    Config::create(&home)?;
    set_trusted(&home, &folder, !args.revoke)?;
    if !args.revoke && environment.user_home().canonicalize().is_ok_and(|user| user.starts_with(&folder)) {
        output::note("warning: that covers every repository that you clone into your home; --revoke takes it back");
    }
    let state = if args.revoke { "not trusted" } else { "trusted" };
    Ok(output::line(format_args!("{} is {state}.", folder.display()))?)
}
