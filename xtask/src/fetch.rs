//! Installs what the tests need. Each step does nothing when it has been done.

use std::{
    env::consts::{ARCH, OS},
    os::unix::fs::symlink,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use testkit::pinned::{self, ACP_SDK_VERSION, CLAUDE_VERSION, CODE_SERVER_VERSION, CODEX_VERSION, MCP_SDK_VERSION};
use xshell::{Shell, cmd};

pub fn everything(sh: &Shell) -> Result<()> {
    agents(sh)?;
    system_packages(sh, true)?;
    code_server(sh)?;
    crate::web::install(sh)?;
    if which::which("cargo-nextest").is_err() {
        cmd!(sh, "cargo install --locked cargo-nextest").run()?;
    }
    Ok(())
}

/// The pinned `claude` and `codex`, the schema which that `codex` writes, and the official MCP and ACP clients.
pub fn agents(sh: &Shell) -> Result<()> {
    let tools = pinned::folder();
    let clients = [
        format!("@modelcontextprotocol/sdk@{MCP_SDK_VERSION}"),
        format!("@agentclientprotocol/sdk@{ACP_SDK_VERSION}"),
        "ajv@8".to_owned(),
    ];
    // The links are absolute, so a checkout that has moved needs new ones.
    let installed = format!("{CLAUDE_VERSION} {CODEX_VERSION} {} in {}\n", clients.join(" "), tools.display());
    let stamp = tools.join("installed");
    if sh.read_file(&stamp).is_ok_and(|stamp| stamp == installed) {
        return Ok(());
    }
    npm_install(sh, &tools, &clients)?;
    programs(sh, &tools, CLAUDE_VERSION, CODEX_VERSION)?;

    let home = tempfile::tempdir_in(&tools)?;
    let generated = Command::new(pinned::codex())
        .args(["app-server", "generate-json-schema", "--experimental", "--out"])
        .arg(tools.join("schema"))
        .env_clear()
        .envs([("HOME", home.path()), ("CODEX_HOME", home.path())])
        .status()?;
    ensure!(generated.success(), "codex could not write its schema");
    Ok(sh.write_file(stamp, installed)?)
}

/// Installs these versions in `tools`, and links them from its `bin`.
pub fn programs(sh: &Shell, tools: &Path, claude: &str, codex: &str) -> Result<()> {
    npm_install(sh, tools, &[format!("@anthropic-ai/claude-code@{claude}"), format!("@openai/codex@{codex}")])?;
    sh.create_dir(tools.join("bin"))?;
    // The packages' own commands are launchers. The native programs are in one package per platform.
    let (os, target) = if OS == "macos" { ("darwin", "apple-darwin") } else { ("linux", "unknown-linux-musl") };
    let cpu = if ARCH == "aarch64" { "arm64" } else { "x64" };
    for (name, native) in [
        ("claude", format!("@anthropic-ai/claude-code-{os}-{cpu}/claude")),
        ("codex", format!("@openai/codex-{os}-{cpu}/vendor/{ARCH}-{target}/bin/codex")),
    ] {
        let (native, link) = (tools.join("node_modules").join(native), tools.join("bin").join(name));
        ensure!(native.exists(), "npm did not install {}: are optional dependencies turned off?", native.display());
        std::fs::remove_file(&link).ok();
        symlink(native, link)?;
    }
    Ok(())
}

fn npm_install(sh: &Shell, folder: &Path, packages: &[String]) -> Result<()> {
    ensure!(which::which("npm").is_ok(), "npm is missing: install Node.js, which brings it");
    sh.create_dir(folder)?;
    let options = ["--ignore-scripts", "--save-exact", "--no-package-lock", "--no-audit", "--no-fund"];
    Ok(cmd!(sh, "npm install --prefix {folder} {options...} {packages...}").run()?)
}

/// A real VS Code that a browser can drive, with the Node.js that it needs.
fn code_server(sh: &Shell) -> Result<()> {
    let folder = pinned::folder().join("code-server");
    let (stamp, installed) = (folder.join("installed"), format!("{CODE_SERVER_VERSION} in {}\n", folder.display()));
    if sh.read_file(&stamp).is_ok_and(|stamp| stamp == installed) {
        return Ok(());
    }
    ensure!(
        which::which("micromamba").is_ok(),
        "micromamba is missing, and the extension's tests get code-server from conda-forge with it: \
         install micromamba, then run this again"
    );
    sh.remove_path(&folder)?;
    let options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
    cmd!(sh, "micromamba create {options...} --prefix {folder} code-server={CODE_SERVER_VERSION}").run()?;
    Ok(sh.write_file(stamp, installed)?)
}

/// What Claude Code's sandbox needs on Linux, tmux, OpenSSH, Django, and a browser.
pub fn system_packages(sh: &Shell, with_browser: bool) -> Result<()> {
    let needed = [
        ("bwrap", "bubblewrap"),
        ("socat", "socat"),
        ("tmux", "tmux"),
        ("django-admin", "python3-django"),
        ("parallel", "parallel"),
        ("openssl", "openssl"),
        ("ssh", "openssh-client"),
        (testkit::SSHD, "openssh-server"),
    ]
    .into_iter();
    let missing = needed.filter(|(tool, _)| which::which(tool).is_err()).map(|(_, package)| package);
    let missing = &Vec::from_iter(missing.chain((with_browser && testkit::chromium().is_none()).then_some("chromium")));
    if OS != "linux" || missing.is_empty() {
        return Ok(());
    }
    let as_root: &[&str] = if rustix::process::geteuid().is_root() { &[] } else { &["sudo", "--non-interactive"] };
    let apt = |args: &[&str]| cmd!(sh, "env DEBIAN_FRONTEND=noninteractive {as_root...} apt-get {args...}").run();
    apt(&["update"])
        .and_then(|()| apt(&[&["install", "--yes", "--no-install-recommends"], &missing[..]].concat()))
        .with_context(|| {
            format!("the tests need {}: install with your package manager, then run this again", missing.join(" and "))
        })
}
