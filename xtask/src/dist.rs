//! What a release is made of, in `target/dist`. Each package is installed elsewhere and made to run a job.

use std::{
    env::consts::{ARCH, OS},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde_json::json;
use testkit::{World, pinned, say};
use xshell::{Shell, cmd};

use crate::{extension, fetch};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMPLETIONS: [(&str, &str); 3] = [("bash", "tieline.bash"), ("fish", "tieline.fish"), ("zsh", "_tieline")];

pub async fn run(sh: &Shell) -> Result<()> {
    fetch::agents(sh)?;
    cmd!(sh, "cargo build --locked --release --package tieline").run()?;
    extension::package(sh)?;
    let target = pinned::workspace().join("target");
    package(sh, &target.join("release/tieline"), &target.join("dist")).await
}

/// Puts the archive and the npm package of `binary` into the folder `dist`.
pub async fn package(sh: &Shell, binary: &Path, dist: &Path) -> Result<()> {
    // The workspace's own `.cargo` and `node_modules` must be of no help to what is installed.
    let scratch = tempfile::tempdir()?;
    let name = format!("tieline-{VERSION}-{OS}-{ARCH}");
    let (stage, installed) = (scratch.path().join(&name), scratch.path().join("installed"));
    lay_out(sh, binary, &stage).await?;
    let _outside = sh.push_dir(scratch.path());
    sh.create_dir(&installed)?;

    let archive = dist.join(format!("{name}.tar.gz"));
    cmd!(sh, "tar -czf {archive} {name}").run()?;
    cmd!(sh, "tar -xzf {archive} -C {installed}").run()?;
    run_a_job(installed.join(&name).join("bin/tieline")).await?;

    let package = dist.join(format!("{name}-npm.tgz"));
    sh.write_file(stage.join("package.json"), format!("{:#}\n", npm_manifest()))?;
    sh.copy_file(cmd!(sh, "npm pack --silent {stage}").read()?, &package)?;
    cmd!(sh, "npm install --global --offline --no-audit --no-fund --prefix {installed} {package}").run()?;
    run_a_job(installed.join("bin/tieline")).await
}

async fn lay_out(sh: &Shell, built: &Path, stage: &Path) -> Result<()> {
    let binary = sh.create_dir(stage.join("bin"))?.join("tieline");
    sh.copy_file(built, &binary)?;
    for file in ["README.md", "CHANGELOG.md", "LICENSE"] {
        sh.copy_file(file, stage)?;
    }
    let world = World::builder().binary(binary).build().await;
    let manual = sh.create_dir(stage.join("share/man/man1"))?;
    world.run(["setup".as_ref(), "--man".as_ref(), manual.as_os_str()]).await.success();
    for (shell, file) in COMPLETIONS {
        let script = world.run(["setup", "--completions", shell]).await.success();
        sh.write_file(stage.join("share/completions").join(file), script)?;
    }
    Ok(())
}

/// The command is the binary itself, so a hook pays for no start of Node.js.
fn npm_manifest() -> serde_json::Value {
    json!({
        "name": "tieline",
        "version": VERSION,
        "description": "Claude Code, Codex and Responses endpoints as one set of threads, in any client",
        "license": env!("CARGO_PKG_LICENSE"),
        "bin": {"tieline": "bin/tieline"},
        "os": [if OS == "macos" { "darwin" } else { OS }],
        "cpu": [if ARCH == "aarch64" { "arm64" } else { "x64" }],
    })
}

async fn run_a_job(binary: PathBuf) -> Result<()> {
    let world = World::builder().binary(&binary).build().await;
    for (agent, api) in [("claude", &world.anthropic), ("codex", &world.openai)] {
        api.script([say("Installed.")]);
        let answer = world.run(["run", "-a", agent, "Are you there?"]).await.success();
        ensure!(answer == "Installed.\n", "{} answered {answer:?} for {agent}", binary.display());
    }
    Ok(())
}
