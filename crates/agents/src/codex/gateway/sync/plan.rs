//! Where one project is synced to, and the command line that does it.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tieline_config::{Config, Conflict, WorkspaceSync};
use tieline_protocol::{AgentId, Error, PROTECTED_NAMES};

use crate::{
    Context,
    codex::gateway::{nested, secrets::holds_a_home},
};

/// With these, the far side could choose what runs on this machine. The rest of `.git` is the history, which it needs.
const PROTECTED_IN_GIT: [&str; 5] =
    [".git/config", ".git/config.worktree", ".git/commondir", ".git/hooks", ".git/modules"];

#[derive(PartialEq)]
pub struct Plan {
    /// With no link in it.
    pub folder: PathBuf,
    pub remote_path: String,
    /// By this the gateway finds the copy. A fixed path has none.
    pub workspace_id: Option<String>,
    pub settings: WorkspaceSync,
}

impl Plan {
    /// Resolves links, so call it off the runtime.
    pub fn new(context: &Context, gateway: &AgentId, folder: &Path) -> Result<Self, Error> {
        let refusal = |what: &str| Error::invalid(format_args!("gateways.{gateway}.sync in config.toml {what}"));
        let real = |path: &Path| context.environment.expand_home(path).canonicalize().unwrap_or_else(|_| path.into());
        let mut config = Config::load(&context.home)?;
        let settings = config.gateways.remove(gateway.as_str()).and_then(|gateway| gateway.sync);
        let (settings, folder) = (settings.ok_or_else(|| refusal("is not there; add it"))?, real(folder));
        let allowed = config.for_folder(&context.environment, &folder, |entry| entry.agents.as_ref());
        if allowed.is_some_and(|names| !names.iter().any(|name| name.eq_ignore_ascii_case(gateway.as_str()))) {
            return Err(refusal("may not copy this folder; `agents` under [folders] keeps the gateway out of it"));
        }
        if holds_a_home(context, &folder) {
            return Err(refusal("would copy your logins; work in a project's folder"));
        }
        let fixed = settings.remote_paths.iter().find(|(local, _)| real(local) == folder);
        let (remote_path, workspace_id) = match (fixed, &settings.remote_root) {
            (Some((_, path)), _) => (path.clone(), None),
            (None, Some(root)) => {
                let id = format!("ws-{}", hex::encode(&Sha256::digest(folder.as_os_str().as_encoded_bytes())[..10]));
                (format!("{}/{id}", root.trim_end_matches('/')), Some(id))
            }
            (None, None) => {
                return Err(refusal("has no place for this folder; set remote_root, or add to remote_paths"));
            }
        };
        if !remote_path.starts_with('/') {
            return Err(refusal("names a relative path; write it from /"));
        }
        Ok(Self { folder, remote_path, workspace_id, settings })
    }

    pub fn remote(&self) -> String {
        format!("{}:{}", self.settings.target, self.remote_path)
    }

    /// What decides which programs git runs, in the project and in each repository inside it.
    fn git_settings(&self) -> Vec<String> {
        let repositories = [self.folder.clone()].into_iter().chain(nested::repositories(&self.folder, &[]));
        let paths = repositories.flat_map(|folder| {
            // A submodule's or a worktree's is a file, which says where the rest is.
            let names = if folder.join(".git").is_file() { &[".git"][..] } else { &PROTECTED_IN_GIT[..] };
            names.iter().map(move |name| folder.join(name))
        });
        paths.filter_map(|path| Some(path.strip_prefix(&self.folder).ok()?.to_string_lossy().into_owned())).collect()
    }

    /// Reads the project, so call it off the runtime.
    pub fn arguments(&self) -> Vec<String> {
        let WorkspaceSync { target, ignore, ignore_vcs, conflict, interval_seconds, .. } = &self.settings;
        let conflict = match conflict {
            Conflict::Safe => "safe",
            Conflict::Local => "local",
            Conflict::Remote => "remote",
            Conflict::Newest => "newest",
        };
        let of_git = self.git_settings();
        let protected =
            PROTECTED_NAMES.into_iter().filter(|name| *name != ".git").chain(of_git.iter().map(String::as_str));
        let mut arguments = vec!["sync".to_owned(), "--batch".to_owned(), format!("--conflict={conflict}")];
        arguments.extend(interval_seconds.map(|seconds| format!("--interval={seconds}")));
        arguments.extend(ignore.iter().map(String::as_str).chain(protected).map(|name| format!("--ignore={name}")));
        arguments.extend(ignore_vcs.then(|| "--ignore-vcs".to_owned()));
        arguments.extend(["--", target, &self.folder.to_string_lossy(), &self.remote_path].map(str::to_owned));
        arguments
    }
}
