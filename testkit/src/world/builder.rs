//! Lays out a world's folders, programs and environment.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use super::{CODEX_MODEL, World, processes::MARKER};
use crate::{ScriptedApi, pinned};

const SYSTEM_FOLDERS: [&str; 2] = ["/usr/bin", "/bin"];

#[derive(Default)]
pub struct WorldBuilder {
    binary: Option<PathBuf>,
    left_out: Vec<String>,
    stubs: Vec<(String, String)>,
    variables: Vec<(String, Option<OsString>)>,
    config: Option<String>,
    codex_config: String,
    unchecked: bool,
}

impl WorldBuilder {
    /// The `tieline` under test. By default it is the one that was built with the running test.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = Some(path.into());
        self
    }

    /// Keeps a program off `PATH`: `claude`, `codex`, or one of the system's such as `bwrap` and `socat`.
    pub fn without(mut self, program: &str) -> Self {
        self.left_out.push(program.to_owned());
        self
    }

    /// Puts a shell script first on `PATH` under this name. It finds the world's root in `$TESTKIT_WORLD`.
    pub fn stub(mut self, program: &str, script: &str) -> Self {
        let shebang = if script.starts_with("#!") { "" } else { "#!/bin/sh\n" };
        self.stubs.push((program.to_owned(), format!("{shebang}{script}")));
        self.without(program)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.variables.push((name.to_owned(), None));
        self
    }

    /// tieline's `config.toml`. For one that names a URL or a path of the world, see [`World::configure`].
    pub fn config(mut self, toml: &str) -> Self {
        self.config = Some(toml.to_owned());
        self
    }

    /// More keys and tables for Codex's `config.toml`.
    pub fn codex_config(mut self, toml: &str) -> Self {
        self.codex_config += &format!("{toml}\n");
        self
    }

    /// Turns the schema check off, so that a benchmark does not time it.
    pub fn unchecked(mut self) -> Self {
        self.unchecked = true;
        self
    }

    pub async fn build(self) -> World {
        // Sandboxes leave /tmp writable, and Codex refuses it as a home. A short path leaves room for socket names.
        let parent = Path::new("/var/tmp").canonicalize().expect("/var/tmp exists");
        let temporary = tempfile::Builder::new().prefix("tl-").tempdir_in(parent).expect("/var/tmp is writable");
        let root = temporary.path().to_owned();
        let folder = |name: &str| {
            fs::create_dir(root.join(name)).unwrap();
            root.join(name)
        };
        let mut world = World {
            anthropic: ScriptedApi::anthropic().await,
            openai: ScriptedApi::responses().await,
            home: folder("home"),
            project: folder("project"),
            outside: folder("outside"),
            bin: folder("bin"),
            claude_home: folder("home/.claude"),
            codex_home: folder("home/.codex"),
            tieline_home: root.join("home/.tieline"),
            binary: self.binary.clone().unwrap_or_else(built_binary),
            environment: BTreeMap::new(),
            // What another version of Codex says passes through, and need not fit the pinned one's schema.
            check_schema: !self.unchecked && env::var_os(pinned::OTHER_TOOLS).is_none(),
            inboxes: Default::default(),
            root: root.clone(),
            _temporary: temporary,
        };
        world.environment = environment(&world, &self.install_programs(&world), &folder("tmp"));
        for (name, value) in self.variables {
            match value {
                Some(value) => world.environment.insert(name, value),
                None => world.environment.remove(&name),
            };
        }
        world.write(world.codex_home.join("config.toml"), codex_config(&world.openai.url) + &self.codex_config);
        if let Some(config) = &self.config {
            world.configure(config);
        }
        world
    }

    /// Fills the world's `bin`, and returns its `PATH`.
    fn install_programs(&self, world: &World) -> OsString {
        let wanted = |name: &OsStr| !self.left_out.iter().any(|left_out| name == left_out.as_str());
        for (name, path) in
            [("claude", pinned::claude()), ("codex", pinned::codex()), ("tieline", world.binary.clone())]
        {
            if wanted(name.as_ref()) {
                symlink(path, world.bin.join(name)).unwrap();
            }
        }
        for (name, script) in &self.stubs {
            let path = world.write(world.bin.join(name), script);
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        if self.left_out.is_empty() {
            return env::join_paths([world.bin.clone()].into_iter().chain(SYSTEM_FOLDERS.map(PathBuf::from))).unwrap();
        }
        // The only way to hide one of a folder's programs is to link all the others.
        let system = world.root.join("system");
        fs::create_dir(&system).unwrap();
        let programs = SYSTEM_FOLDERS.iter().flat_map(|folder| fs::read_dir(folder).unwrap().flatten());
        let programs = BTreeMap::from_iter(programs.map(|program| (program.file_name(), program.path())));
        for (name, path) in programs.iter().filter(|(name, _)| wanted(name)) {
            symlink(path, system.join(name)).unwrap();
        }
        env::join_paths([&world.bin, &system]).unwrap()
    }
}

/// Cargo puts a test in `deps`, one level below the binaries.
fn built_binary() -> PathBuf {
    let executable = env::current_exe().unwrap();
    executable.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().join("tieline")
}

fn environment(world: &World, path: &OsStr, temporary: &Path) -> BTreeMap<String, OsString> {
    let variables: [(&str, &OsStr); _] = [
        (MARKER, world.root.as_ref()),
        ("PATH", path),
        ("HOME", world.home.as_ref()),
        ("TMPDIR", temporary.as_ref()),
        ("SHELL", "/bin/bash".as_ref()),
        ("LANG", "C.UTF-8".as_ref()),
        ("TERM", "xterm-256color".as_ref()),
        ("TIELINE_HOME", world.tieline_home.as_ref()),
        ("CODEX_HOME", world.codex_home.as_ref()),
        ("CLAUDE_CONFIG_DIR", world.claude_home.as_ref()),
        ("CLAUDE_CODE_TMPDIR", temporary.as_ref()),
        ("ANTHROPIC_BASE_URL", world.anthropic.url.as_ref()),
        ("ANTHROPIC_API_KEY", "sk-ant-scripted".as_ref()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".as_ref()),
        ("DISABLE_AUTOUPDATER", "1".as_ref()),
        // The Codex terminal UI fetches tips from GitHub even with its update check off. The scripted API refuses to
        // be a proxy, so HTTPS fails there and nothing leaves loopback.
        ("HTTPS_PROXY", world.anthropic.url.as_ref()),
        ("NO_PROXY", "127.0.0.1,localhost".as_ref()),
        // A scripted error should reach the test at once, not after minutes of backing off.
        ("CLAUDE_CODE_MAX_RETRIES", "0".as_ref()),
    ];
    variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Dotted keys only, so that a test can append both keys and tables.
fn codex_config(url: &str) -> String {
    format!(
        r#"model = "{CODEX_MODEL}"
model_provider = "scripted"
model_providers.scripted.name = "Scripted"
model_providers.scripted.base_url = "{url}"
model_providers.scripted.wire_api = "responses"
model_providers.scripted.experimental_bearer_token = "sk-scripted"
model_providers.scripted.request_max_retries = 0
model_providers.scripted.stream_max_retries = 0
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false
features.remote_plugin = false
features.daemon_auto_start = false
features.daemon_updates = false
features.shell_snapshot = false
features.unbounded_connection_retries = false
"#
    )
}
