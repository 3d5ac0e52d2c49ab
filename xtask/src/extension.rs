//! The VS Code extension in `editors/vscode`.

use anyhow::Result;
use testkit::pinned;
use xshell::{Shell, cmd};

const FOLDER: &str = "editors/vscode";

pub fn install(sh: &Shell) -> Result<()> {
    let _inside = sh.push_dir(FOLDER);
    let (stamp, lock) = ("node_modules/.installed", sh.read_file("package-lock.json")?);
    if !sh.read_file(stamp).is_ok_and(|installed| installed == lock) {
        cmd!(sh, "npm ci --include=dev --prefer-offline --loglevel=error").run()?;
        sh.write_file(stamp, lock)?;
    }
    Ok(())
}

pub fn package(sh: &Shell) -> Result<()> {
    install(sh)?;
    let vsix = pinned::vsix();
    sh.create_dir(vsix.with_file_name(""))?;
    let _inside = sh.push_dir(FOLDER);
    Ok(cmd!(sh, "node pack.mjs {vsix}").run()?)
}
