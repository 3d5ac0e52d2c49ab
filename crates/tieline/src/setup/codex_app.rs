//! The `codex` link, in the folder that the Codex App puts first on `PATH` when it logs in.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use shlex::try_quote;
use tieline_config::{Environment, LINK_DEPTH, LINK_HEADER};

use super::{Item, Report, State, back_up, read, replace};
use crate::executable;

const FOLDER_VARIABLE: &str = "CODEX_INSTALL_DIR";
/// For when a real `codex` is in the App's folder. The login profile then names this one instead.
const OWN_FOLDER: &str = ".local/share/tieline/bin";
const LINE_MARK: &str = "# tieline setup --codex-app";

/// What `--codex-app` installs.
pub fn wanted(environment: &Environment) -> Result<Vec<Box<dyn Item>>> {
    let (usual, own) = folders(environment);
    let has_room = |link: &Link| link.state != State::Missing || link.path.symlink_metadata().is_err();
    match Link::read(environment, &usual, None)? {
        link if has_room(&link) && Link::read(environment, &own, None)?.state == State::Missing => {
            Ok(vec![Box::new(link)])
        }
        _ => {
            let profile = profiles(environment).into_iter().next().context("a shell has a profile")?;
            Ok(vec![
                Box::new(Link::read(environment, &own, Some(&usual))?),
                Box::new(ProfileLine::read(profile, &own)?),
            ])
        }
    }
}

/// All that it may have installed.
pub fn possible(environment: &Environment) -> Result<Vec<Box<dyn Item>>> {
    let ((usual, own), mut items) = (folders(environment), Vec::<Box<dyn Item>>::new());
    for folder in std::collections::BTreeSet::from([usual, own.clone(), environment.user_home().join(".local/bin")]) {
        items.push(Box::new(Link::read(environment, &folder, None)?));
    }
    for profile in profiles(environment) {
        items.push(Box::new(ProfileLine::read(profile, &own)?));
    }
    Ok(items)
}

fn folders(environment: &Environment) -> (PathBuf, PathBuf) {
    let (home, own) = (environment.user_home(), environment.user_home().join(OWN_FOLDER));
    let chosen =
        environment.get(FOLDER_VARIABLE).map(PathBuf::from).filter(|folder| folder.is_absolute() && *folder != own);
    (chosen.unwrap_or_else(|| home.join(".local/bin")), own)
}

/// The file that the user's login shell reads comes first.
fn profiles(environment: &Environment) -> Vec<PathBuf> {
    let home = environment.user_home();
    let zsh = environment.get("ZDOTDIR").map_or_else(|| home.clone(), PathBuf::from).join(".zprofile");
    let fish =
        environment.get("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from).join("fish/config.fish");
    let [bash, login, plain] = [".bash_profile", ".bash_login", ".profile"].map(|name| home.join(name));
    let first = match environment.get("SHELL").and_then(|shell| shell.rsplit('/').next()) {
        Some("zsh") => &zsh,
        Some("fish") => &fish,
        Some("bash") => [&bash, &login].into_iter().find(|file| file.exists()).unwrap_or(&plain),
        _ => &plain,
    }
    .clone();
    let mut all = vec![zsh, fish, bash, login, plain];
    all.sort_by_key(|file| *file != first);
    all
}

fn quoted(path: &Path) -> Result<String> {
    Ok(try_quote(path.to_str().context("a path is not UTF-8; move it")?)?.into_owned())
}

/// A script, because a symbolic link would leave `codex` broken once tieline is gone.
struct Link {
    path: PathBuf,
    script: String,
    state: State,
}

impl Link {
    /// `passed_over` is the folder that the App would have added to `PATH`, where the real `codex` is.
    fn read(environment: &Environment, folder: &Path, passed_over: Option<&Path>) -> Result<Self> {
        let (path, tieline) = (folder.join("codex"), quoted(executable::path(environment)?.as_ref())?);
        let more_path =
            passed_over.map(quoted).transpose()?.map(|real| format!("PATH=\"$PATH\":{real}\n")).unwrap_or_default();
        let script = format!(
            r#"{LINK_HEADER} `tieline setup --uninstall` removes it.
{more_path}[ -x {tieline} ] && exec {tieline} codex "$@"
# tieline is gone, so run the next `codex` on PATH.
export {LINK_DEPTH}=$((${{{LINK_DEPTH}:-0}} + 1))
set -f; IFS=:
for folder in $PATH; do
  case $folder in /*) ;; *) continue ;; esac
  [ "${LINK_DEPTH}" -le 8 ] && [ -x "$folder/codex" ] && ! [ "$folder/codex" -ef "$0" ] && exec "$folder/codex" "$@"
done
echo "codex: neither tieline nor Codex is installed; remove $0" >&2
exit 127
"#
        );
        // A real `codex` is too large to read for this.
        let is_small = fs::symlink_metadata(&path).is_ok_and(|file| file.is_file() && file.len() < 1 << 16);
        let state = match is_small.then(|| read(&path)).transpose()?.flatten() {
            Some(found) if found == script.as_bytes() => State::Ok,
            Some(found) if found.starts_with(LINK_HEADER.as_bytes()) => State::Drift,
            _ => State::Missing,
        };
        Ok(Self { path, script, state })
    }
}

impl Item for Link {
    fn report(&self) -> Report {
        Report { state: self.state, item: "the `codex` link".to_owned(), path: self.path.clone() }
    }

    fn check_room(&self) -> Result<()> {
        let is_free = self.state != State::Missing || self.path.symlink_metadata().is_err();
        ensure!(is_free, "{} is not tieline's; move it away first", self.path.display());
        Ok(())
    }

    fn install(&self) -> Result<()> {
        replace(&self.path, self.script.as_bytes())?;
        Ok(fs::set_permissions(&self.path, fs::Permissions::from_mode(0o755))?)
    }

    fn remove(&self) -> Result<()> {
        fs::remove_file(&self.path)?;
        if let Some(own) = self.path.parent().filter(|folder| folder.ends_with(OWN_FOLDER)) {
            // They stay if the user has put anything else there.
            own.ancestors().take(2).for_each(|folder| drop(fs::remove_dir(folder)));
        }
        Ok(())
    }
}

/// It applies only over SSH, since Codex's installer reads the variable too.
struct ProfileLine {
    path: PathBuf,
    line: String,
    found: Vec<u8>,
}

impl ProfileLine {
    fn read(path: PathBuf, folder: &Path) -> Result<Self> {
        let line = format!("test -z \"$SSH_CONNECTION\" || export {FOLDER_VARIABLE}={} {LINE_MARK}\n", quoted(folder)?);
        Ok(Self { found: read(&path)?.unwrap_or_default(), path, line })
    }

    fn without_ours(&self) -> Vec<u8> {
        let lines = self.found.split_inclusive(|&byte| byte == b'\n');
        lines.filter(|line| !line.trim_ascii_end().ends_with(LINE_MARK.as_bytes())).flatten().copied().collect()
    }

    /// In place, which keeps its mode and any link that leads to it.
    fn write(&self, bytes: &[u8]) -> Result<()> {
        back_up(&self.path)?;
        fs::create_dir_all(self.path.parent().context("a file has a folder")?)?;
        Ok(fs::write(&self.path, bytes)?)
    }
}

impl Item for ProfileLine {
    fn report(&self) -> Report {
        let state = match self.without_ours() == self.found {
            true => State::Missing,
            false if self.found.split_inclusive(|&byte| byte == b'\n').any(|line| line == self.line.as_bytes()) => {
                State::Ok
            }
            false => State::Drift,
        };
        Report { state, item: format!("a line that sets {FOLDER_VARIABLE}"), path: self.path.clone() }
    }

    fn install(&self) -> Result<()> {
        let mut text = self.without_ours();
        text.extend(text.last().filter(|&&last| last != b'\n').map(|_| b'\n'));
        self.write(&[&text, self.line.as_bytes()].concat())
    }

    fn remove(&self) -> Result<()> {
        match self.without_ours() {
            // An empty `.bash_profile` is there to keep `.profile` from being read, and we never make one.
            rest if rest.is_empty() && self.path.ends_with(".profile") && !self.path.is_symlink() => {
                Ok(fs::remove_file(&self.path)?)
            }
            rest => self.write(&rest),
        }
    }
}
