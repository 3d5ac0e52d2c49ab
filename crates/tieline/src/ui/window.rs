//! The page in a browser window of its own, like an app.

use std::{
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tieline_config::{Environment, Home};
use tokio::{sync::watch, time::timeout};

/// Windows with this class are shown under the desktop entry's icon.
pub const CLASS: &str = "tieline";
const BROWSERS: [&str; 8] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "microsoft-edge",
    "brave-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
const QUIET: [&str; 6] = [
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-mode",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const OPENING_TIME: Duration = Duration::from_secs(120);
/// Long enough for a reload, or for the page to find a hub that was started again.
const CLOSING_TIME: Duration = Duration::from_secs(6);

/// The command that opens `url`, found before anything is served.
pub fn command(environment: &Environment, url: &str) -> Result<Command> {
    let browser = BROWSERS.iter().find_map(|name| environment.executables(name).next());
    let mut command =
        Command::new(browser.context("no Chromium or Chrome is on PATH; install one, or leave out --app")?);
    let profile = Home::locate(environment).window_profile();
    command.args([
        format!("--app={url}"),
        format!("--user-data-dir={}", profile.display()),
        format!("--class={CLASS}"),
    ]);
    // On Wayland an app window takes no class.
    command.args(QUIET).args(environment.get("DISPLAY").map(|_| "--ozone-platform=x11"));
    // Other workspaces' windows join this process, so Ctrl-C here must not end it.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    Ok(command)
}

/// Returns once the window has closed. The process says nothing about that, since one browser holds every window of
/// a profile, so this goes by the number of open `pages`.
pub async fn show(command: Command, mut pages: watch::Receiver<usize>) -> Result<()> {
    let name = command.get_program().display().to_string();
    let mut browser = tokio::process::Command::from(command).spawn().with_context(|| format!("cannot start {name}"))?;
    let failed = async { browser.wait().await.ok().filter(|status| !status.success()) };
    tokio::select! {
        opened = timeout(OPENING_TIME, pages.changed()) => drop(opened.context("the window did not open; leave out --app")?),
        Some(status) = failed => bail!("{name} ended with {status}; run it yourself to see why, or leave out --app"),
    }
    while pages.wait_for(|&count| count == 0).await.is_ok() && timeout(CLOSING_TIME, pages.changed()).await.is_ok() {}
    Ok(())
}

/// A desktop session lacks what the user's profile sets, such as the `PATH` to their agents. Returns only on failure.
pub fn reopen_in_login_shell(environment: &Environment, workspace: &Path) -> Result<()> {
    let words = [&std::env::current_exe()?.to_string_lossy(), "ui", "--app", "--", &workspace.to_string_lossy()]
        .map(str::to_owned);
    let (shell, line) =
        (environment.get("SHELL").unwrap_or("/bin/sh"), shlex::try_join(words.iter().map(String::as_str))?);
    // Version managers are often set up for interactive shells only.
    let cause = Command::new(shell).args(["-l", "-i", "-c", &format!("exec {line}")]).stdin(Stdio::null()).exec();
    Err(cause).with_context(|| format!("cannot start {shell}"))
}
