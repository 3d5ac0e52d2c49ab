//! A thread's sandbox, as settings for Claude Code's own.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_config::{Environment, Home};
use tieline_protocol::{PROTECTED_NAMES, Sandbox};

#[derive(Debug, Default)]
pub struct Confinement {
    /// The thread has full access.
    pub is_off: bool,
    pub has_network: bool,
    /// Why the operating system does not confine commands, although it should.
    pub fault: Option<String>,
    /// Claude Code's folder, in which it keeps its plans and its memory.
    pub claude_home: PathBuf,
    writable: Vec<PathBuf>,
    /// The writable folders that are not temporary ones.
    workspace: Vec<PathBuf>,
    closed_paths: Vec<PathBuf>,
    closed_hosts: Vec<String>,
    /// Programs that the user's settings run outside the sandbox.
    excluded: Vec<String>,
    /// Programs that the user's rules allow.
    allowed: Vec<String>,
}

/// The answer to `get_settings`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SettingsInForce {
    effective: UserSettings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserSettings {
    permissions: Lists,
    sandbox: UserSandbox,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UserSandbox {
    excluded_commands: Vec<String>,
    filesystem: Lists,
    network: Lists,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lists {
    /// Under `permissions`, each is a rule.
    allow: Vec<Value>,
    additional_directories: Vec<String>,
    allow_write: Vec<String>,
    allowed_domains: Vec<String>,
}

impl Confinement {
    /// Resolves links, so call it off the runtime.
    pub fn new(sandbox: &Sandbox, cwd: &Path, environment: &Environment, our_home: &Home) -> Self {
        let claude_home = real_path(&environment.claude_home()).unwrap_or_else(|| environment.claude_home());
        let base = Self { claude_home, ..Self::default() };
        match sandbox {
            Sandbox::DangerFullAccess | Sandbox::ExternalSandbox { .. } => {
                Self { is_off: true, has_network: true, ..base }
            }
            Sandbox::ReadOnly { network_access } => {
                Self { has_network: *network_access, closed_paths: vec![cwd.to_owned()], ..base }
            }
            Sandbox::WorkspaceWrite { writable_roots, network_access, exclude_tmpdir_env_var, exclude_slash_tmp } => {
                let temporary = [
                    environment.get("TMPDIR").filter(|_| !exclude_tmpdir_env_var),
                    Some("/tmp").filter(|_| !exclude_slash_tmp),
                ];
                let roots = [cwd].into_iter().chain(writable_roots.iter().map(PathBuf::as_path));
                let workspace = Vec::from_iter(roots.filter_map(real_path));
                let temporary = temporary.into_iter().flatten().filter_map(|folder| real_path(folder.as_ref()));
                let writable = Vec::from_iter(workspace.iter().cloned().chain(temporary));
                // Claude Code's sandbox guards its own settings, and knows nothing of Codex's or ours.
                let holds_a_root = |folder: &PathBuf| writable.iter().any(|root| root.starts_with(folder));
                let ours = real_path(our_home.path())
                    .filter(|home| !holds_a_root(home))
                    .or_else(|| real_path(&our_home.config()));
                let ours = ours.filter(|path| writable.iter().any(|root| path.starts_with(root)));
                let closed_paths = [cwd.join(".codex")].into_iter().chain(ours).collect();
                Self { has_network: *network_access, writable, workspace, closed_paths, ..base }
            }
        }
    }

    /// The `sandbox` setting. Whether a command is asked about is decided call by call, so none is allowed here.
    pub fn settings(&self) -> Value {
        self.settings_closing(&[])
    }

    /// The setting for Plan mode, in which Claude Code would still run a command that an allow rule covers.
    pub fn sealed_settings(&self) -> Value {
        self.settings_closing(&self.workspace)
    }

    pub fn can_be_sealed(&self) -> bool {
        !self.workspace.is_empty()
    }

    fn settings_closing(&self, more: &[PathBuf]) -> Value {
        let closed = [&self.closed_paths[..], more].concat();
        json!({
            "enabled": !self.is_off,
            "autoAllowBashIfSandboxed": false,
            "filesystem": {"disabled": false, "allowWrite": self.writable, "denyWrite": closed},
            "network": {"deniedDomains": self.closed_hosts},
        })
    }

    /// Claude Code opens its sandbox to each folder and host that an allow rule names. This closes them again, and
    /// says whether [`Confinement::settings`] has changed. It resolves links, so call it off the runtime.
    pub fn counter(&mut self, settings: SettingsInForce, cwd: &Path, environment: &Environment) -> bool {
        let UserSettings { permissions, sandbox } = settings.effective;
        let before = (self.closed_paths.len(), self.closed_hosts.len());
        self.excluded = sandbox.excluded_commands.iter().map(|pattern| program_of(pattern)).collect();
        let shell_rules = permissions
            .allow
            .iter()
            .filter_map(Value::as_str)
            .filter_map(|rule| rule.strip_prefix("Bash").or(rule.strip_prefix("Monitor")));
        shell_rules.for_each(|pattern| self.note_allowed(pattern.trim_start_matches('(')));
        if self.is_off {
            return false;
        }

        let rules = || permissions.allow.iter().filter_map(|rule| rule.as_str()?.strip_suffix(')'));
        let hosts = rules().filter_map(|rule| rule.strip_prefix("WebFetch(domain:")).map(str::to_owned);
        self.closed_hosts =
            hosts.filter(|host| !self.has_network && !sandbox.network.allowed_domains.contains(host)).collect();

        // In a rule, `//` starts a whole path, and `/` one from the folder of the rule's own file.
        let patterns = rules().filter_map(|rule| rule.strip_prefix("Edit(").or(rule.strip_prefix("Write(")));
        let patterns = patterns.map(|pattern| pattern.strip_prefix('/').unwrap_or(pattern));
        let granted = sandbox.filesystem.allow_write.iter().filter(|_| self.writable.is_empty());
        let patterns = patterns.chain(granted.chain(&permissions.additional_directories).map(String::as_str));
        for pattern in patterns {
            let fixed = Path::new(pattern).iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[']));
            let folder = cwd.join(environment.expand_home(&fixed.collect::<PathBuf>()));
            let Some(folder) = folder.canonicalize().ok().or_else(|| real_path(&folder)) else { continue };
            if self.writable.iter().chain(&self.closed_paths).any(|known| folder.starts_with(known)) {
                continue;
            }
            // A closed folder is closed with all that is in it.
            if self.writable.iter().any(|root| root.starts_with(&folder)) {
                self.fault = Some(format!(
                    "Your Claude Code settings let every command write in {}, which the sandbox would not, so each \
                     command asks first; narrow that rule or additional directory.",
                    folder.display()
                ));
            } else {
                self.closed_paths.push(folder);
            }
        }
        before != (self.closed_paths.len(), self.closed_hosts.len())
    }

    pub fn is_read_only(&self) -> bool {
        !self.is_off && self.writable.is_empty()
    }

    /// `path` has no links in it.
    pub fn lets_write(&self, path: &Path) -> bool {
        let root = self.writable.iter().filter(|root| path.starts_with(root)).max_by_key(|root| root.as_os_str().len());
        let inside = root.and_then(|root| path.strip_prefix(root).ok());
        // A worktree that Claude made is a checkout like any other.
        let inside = inside.map(|inside| inside.strip_prefix(".claude/worktrees").unwrap_or(inside));
        let is_protected = |part: &std::ffi::OsStr| PROTECTED_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name));
        let is_closed = self.closed_paths.iter().any(|closed| path.starts_with(closed));
        self.is_off || (!is_closed && inside.is_some_and(|inside| !inside.iter().any(is_protected)))
    }

    pub fn is_plan_file(&self, path: &Path) -> bool {
        path.starts_with(self.claude_home.join("plans"))
    }

    pub fn is_memory_file(&self, path: &Path) -> bool {
        path.strip_prefix(self.claude_home.join("projects"))
            .is_ok_and(|rest| rest.iter().nth(1).is_some_and(|part| part == "memory"))
    }

    /// Errs towards yes, because the answer only decides whether to ask.
    pub fn may_exclude(&self, command: &str) -> bool {
        Self::names_any(command, &self.excluded)
    }

    /// Errs towards yes too.
    pub fn may_allow(&self, command: &str) -> bool {
        Self::names_any(command, &self.allowed)
    }

    /// Notes an allow rule for the commands that match `pattern`.
    pub fn note_allowed(&mut self, pattern: &str) {
        self.allowed.push(program_of(pattern));
    }

    fn names_any(command: &str, programs: &[String]) -> bool {
        let unquoted = command.replace(['\'', '"', '\\'], "");
        let words = || unquoted.split(|c: char| c.is_whitespace() || ";&|()".contains(c));
        programs.iter().any(|program| words().any(|word| word.starts_with(program)))
    }
}

fn program_of(pattern: &str) -> String {
    pattern.split([' ', ':', '*', ')']).next().unwrap_or_default().to_owned()
}

/// Where a write to `path` would land, also when the file or its folder is not there yet.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    // A link to nothing exists, and cannot be resolved.
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    Some(existing.canonicalize().ok()?.components().chain(path.strip_prefix(existing).ok()?.components()).collect())
}
