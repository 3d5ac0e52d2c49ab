//! The Linux desktop entry, its icon, and the recent workspaces in its menu.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use sha2::{Digest, Sha256};
use tieline_config::{Environment, Home};

use super::{Item, Report, State, read, replace};
use crate::ui::WINDOW_CLASS;

const ICON: &str = include_str!("../../../../web/src/icon.svg");
const MAX_RECENT: usize = 6;
/// Tells our entry from one that the user wrote. A digest follows it.
const MARK: &str = "X-Tieline-Generated=";

pub struct Desktop {
    entry: PathBuf,
    icon: PathBuf,
    wanted: String,
    found: Option<String>,
}

impl Desktop {
    pub fn read(environment: &Environment) -> Result<Self> {
        let data = environment
            .get("XDG_DATA_HOME")
            .map_or_else(|| environment.user_home().join(".local/share"), PathBuf::from);
        let (entry, icon) =
            (data.join("applications/tieline.desktop"), data.join("icons/hicolor/scalable/apps/tieline.svg"));
        let found = read(&entry)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Self { wanted: entry_text(environment, &icon)?, entry, icon, found })
    }

    fn is_ours(&self) -> bool {
        self.found.as_ref().is_some_and(|text| text.contains(MARK))
    }
}

impl Item for Desktop {
    fn report(&self) -> Report {
        let state = match self.is_ours() {
            false => State::Missing,
            true if self.found.as_ref() == Some(&self.wanted) && self.icon.exists() => State::Ok,
            true => State::Drift,
        };
        Report { state, item: "the desktop entry and its icon".to_owned(), path: self.entry.clone() }
    }

    fn check_room(&self) -> Result<()> {
        anyhow::ensure!(
            self.found.is_none() || self.is_ours(),
            "{} is not tieline's; move it away first",
            self.entry.display()
        );
        Ok(())
    }

    fn install(&self) -> Result<()> {
        replace(&self.icon, ICON.as_bytes())?;
        replace(&self.entry, self.wanted.as_bytes())
    }

    fn remove(&self) -> Result<()> {
        fs::remove_file(&self.icon).ok();
        Ok(fs::remove_file(&self.entry)?)
    }
}

/// Newest first, without those that have gone.
fn recent(environment: &Environment) -> Vec<PathBuf> {
    let bytes = fs::read(Home::locate(environment).recent_workspaces()).unwrap_or_default();
    serde_json::from_slice::<Vec<PathBuf>>(&bytes)
        .unwrap_or_default()
        .into_iter()
        .filter(|path| path.exists())
        .collect()
}

/// Puts a workspace first among the recent ones, and in the desktop entry if that is installed.
pub fn remember_workspace(environment: &Environment, workspace: &Path) -> Result<()> {
    let others = recent(environment).into_iter().filter(|other| other != workspace);
    let all = Vec::from_iter([workspace.to_owned()].into_iter().chain(others).take(MAX_RECENT));
    replace(&Home::locate(environment).recent_workspaces(), &serde_json::to_vec(&all)?)?;
    let desktop = Desktop::read(environment)?;
    // An entry that another tieline wrote, or that the user has edited, is left to `tieline setup --desktop`.
    let launcher = launcher(environment)?;
    let is_untouched = desktop.found.as_ref().is_some_and(|found| *found == sealed(found, &launcher));
    if is_untouched { desktop.install() } else { Ok(()) }
}

/// What a desktop entry opens in place of a workspace that has gone.
pub fn or_latest_workspace(environment: &Environment, workspace: PathBuf) -> PathBuf {
    recent(environment).into_iter().next().filter(|_| !workspace.exists()).unwrap_or(workspace)
}

/// `text` with a mark that covers its other lines, and who wrote them.
fn sealed(text: &str, launcher: &str) -> String {
    let lines = || text.split_inclusive('\n');
    let digest = Sha256::digest(String::from_iter(lines().filter(|line| !line.starts_with(MARK)).chain([launcher])));
    let mark = format!("{MARK}{}\n", hex::encode(&digest[..8]));
    lines().map(|line| if line.starts_with(MARK) { mark.as_str() } else { line }).collect()
}

/// The start of each `Exec`.
fn launcher(environment: &Environment) -> Result<String> {
    // The hub's home must be the same one, though a desktop session lacks the variable.
    let home =
        environment.get("TIELINE_HOME").map(|_| format!("TIELINE_HOME={}", Home::locate(environment).path().display()));
    let prefix = home.map(|pair| format!("env {} ", argument(&pair))).unwrap_or_default();
    Ok(prefix + &argument(&std::env::current_exe()?.to_string_lossy()))
}

fn entry_text(environment: &Environment, icon: &Path) -> Result<String> {
    let (launcher, recent) = (launcher(environment)?, recent(environment));
    let opening =
        |workspace: &Path| format!("Exec={launcher} ui --from-desktop -- {}\n", argument(&workspace.to_string_lossy()));
    let latest = recent.first().cloned().map_or_else(std::env::current_dir, Ok)?;
    let mut text = format!(
        "[Desktop Entry]\nType=Application\nName=tieline\nComment=Claude Code and Codex in one workspace\n{}Icon={}\n\
         Terminal=false\nCategories=Development;\nStartupWMClass={WINDOW_CLASS}\n{MARK}\n",
        opening(&latest),
        value(&icon.to_string_lossy()),
    );
    if !recent.is_empty() {
        text +=
            &format!("Actions={}\n", String::from_iter((1..=recent.len()).map(|number| format!("recent{number};"))));
    }
    for (workspace, number) in recent.iter().zip(1..) {
        let name = workspace.file_name().unwrap_or(workspace.as_os_str()).to_string_lossy();
        text += &format!("\n[Desktop Action recent{number}]\nName={}\n{}", value(&name), opening(workspace));
    }
    Ok(sealed(&text, &launcher))
}

fn value(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r").replace('\t', r"\t")
}

/// One word of `Exec`, whose own quoting lies inside that of every value.
fn argument(text: &str) -> String {
    let escaped = ['\\', '"', '`', '$']
        .iter()
        .fold(text.replace('%', "%%"), |text, &sign| text.replace(sign, &format!("\\{sign}")));
    value(&format!("\"{escaped}\""))
}
