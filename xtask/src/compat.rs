//! The tests of what tieline assumes about `claude` and `codex`, run on other versions than the pinned ones.

use anyhow::Result;
use testkit::pinned::{self, CLAUDE_VERSION, CODEX_VERSION, OTHER_TOOLS};
use xshell::{Shell, cmd};

use crate::fetch;

const CONFORMANCE: &str = "test(/^(claude_|codex_|endpoints|vendor_switch|jobs|history::native|relay::plain)/)";

#[derive(clap::Args)]
pub struct Args {
    /// A version or tag of Claude Code on npm, such as `latest`
    #[arg(long, default_value = CLAUDE_VERSION)]
    claude: String,
    /// The same for Codex
    #[arg(long, default_value = CODEX_VERSION)]
    codex: String,
    /// Passed on to `cargo nextest run`
    #[arg(last = true)]
    nextest: Vec<String>,
}

pub fn run(sh: &Shell, Args { claude, codex, nextest }: Args) -> Result<()> {
    fetch::agents(sh)?;
    fetch::system_packages(sh, false)?;
    let tools = pinned::workspace().join("target/compat");
    // A tag may have moved since the last run.
    sh.remove_path(&tools)?;
    fetch::programs(sh, &tools, &claude, &codex)?;
    Ok(cmd!(sh, "cargo nextest run --workspace --test e2e -E {CONFORMANCE} {nextest...}")
        .env(OTHER_TOOLS, tools)
        .run()?)
}
