//! The checks and unit tests of `web/`. Its browser tests are among the Rust ones, which set the scene for them.

use anyhow::Result;
use xshell::{Shell, cmd};

pub fn install(sh: &Shell) -> Result<()> {
    let _inside = sh.push_dir("web");
    Ok(cmd!(sh, "node bundle.js").run()?)
}

pub fn check(sh: &Shell) -> Result<()> {
    install(sh)?;
    crate::typescript::generate(&sh.current_dir())?;
    crate::extension::install(sh)?;
    let _inside = sh.push_dir("web");
    let others = ["../plugin/workflows", "../editors/vscode"];
    cmd!(sh, "node_modules/.bin/biome check --error-on-warnings --config-path . . {others...}").run()?;
    cmd!(sh, "node_modules/.bin/tsc --project ../editors/vscode").run()?;
    Ok(cmd!(sh, "node_modules/.bin/tsc").run()?)
}

pub fn test(sh: &Shell) -> Result<()> {
    let _inside = sh.push_dir("web");
    Ok(cmd!(sh, "node_modules/.bin/vitest run").run()?)
}
