use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use sha2::{Digest, Sha256};

use crate::Stamp;

/// Variables that differ between two shells or sessions of one user, by name or by the start of their name.
const INCIDENTAL: &[&str] = &[
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "COLUMNS",
    "LINES",
    "TERM",
    "COLORTERM",
    "COLORFGBG",
    "WINDOW",
    "WINDOWID",
    "STY",
    "TTY",
    "GPG_TTY",
    "SSH_TTY",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SECURITYSESSIONID",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "SYSTEMD_EXEC_PID",
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CODEX_REMOTE_PAYLOAD",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    crate::LINK_DEPTH,
    "TIELINE_LOG",
];
const INCIDENTAL_PREFIXES: &[&str] = &[
    "TERM_",
    "TMUX",
    "ITERM_",
    "KITTY_",
    "WEZTERM_",
    "ALACRITTY_",
    "GHOSTTY_",
    "KONSOLE_",
    "GNOME_TERMINAL_",
    "ZELLIJ",
    "WT_",
    "VSCODE_",
    "XDG_SESSION_",
    "STARSHIP_",
    "ATUIN_",
    "CLAUDE_CODE_SESSION_",
];

/// Endpoints' tokens from a client's own secret store: a JSON object whose keys are `NAME BASE_URL`.
const LENT_TOKENS: &str = "TIELINE_TOKENS";

/// One client's environment variables. Its `Debug` shows only the fingerprint, because they hold secrets.
#[derive(Clone)]
pub struct Environment {
    variables: Arc<BTreeMap<String, String>>,
    /// Kept apart, so that no child process gets them.
    lent_tokens: Option<Arc<str>>,
    fingerprint: Arc<str>,
    /// Where each [`Program`] was last found. One request asks many times.
    found: Arc<[Mutex<Option<Found>>; 2]>,
}

type Found = (PathBuf, Option<Stamp>);

/// An agent's executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Claude,
    Codex,
}

impl Program {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        })
    }
}

impl Environment {
    pub fn new(mut variables: BTreeMap<String, String>) -> Self {
        let incidental = |name: &str| {
            INCIDENTAL.contains(&name) || INCIDENTAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        let mut hash = Sha256::new();
        for (name, value) in variables.iter().filter(|(name, _)| !incidental(name)) {
            [name, "=", value, "\0"].iter().for_each(|part| hash.update(part));
        }
        let lent_tokens = variables.remove(LENT_TOKENS).map(Arc::from);
        let fingerprint = hex::encode(&hash.finalize()[..16]).into();
        Self { variables: Arc::new(variables), lent_tokens, fingerprint, found: Arc::default() }
    }

    /// This process's variables, without those that are not UTF-8.
    pub fn current() -> Self {
        let text = std::env::vars_os().map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::new(text.flatten().collect())
    }

    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.variables
    }

    /// With the endpoints' tokens of a client's secret store.
    #[must_use]
    pub fn lending(&self, tokens: String) -> Self {
        Self::new(self.variables().clone().into_iter().chain([(LENT_TOKENS.to_owned(), tokens)]).collect())
    }

    /// All that the hub needs to make the same environment.
    pub fn for_hub(&self) -> BTreeMap<String, String> {
        let tokens = self.lent_tokens.as_deref().map(|tokens| (LENT_TOKENS.to_owned(), tokens.to_owned()));
        self.variables().clone().into_iter().chain(tokens).collect()
    }

    pub fn lent_token(&self, endpoint: &str, base_url: &str) -> Option<String> {
        let mut tokens: BTreeMap<String, String> = serde_json::from_str(self.lent_tokens.as_deref()?).ok()?;
        tokens.remove(&format!("{endpoint} {base_url}"))
    }

    /// A variable that is set and not empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The same for environments that can share a child process. It is all that is ever stored of one.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The user's home folder.
    pub fn user_home(&self) -> PathBuf {
        self.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_else(|| "/".into())
    }

    /// `path` with a leading `~` replaced by the user's home.
    pub fn expand_home(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.user_home().join(rest))
    }

    pub(crate) fn folder(&self, variable: &str, in_home: &str) -> PathBuf {
        self.get(variable).map_or_else(|| self.user_home().join(in_home), PathBuf::from)
    }

    pub fn codex_home(&self) -> PathBuf {
        self.folder("CODEX_HOME", ".codex")
    }

    pub fn claude_home(&self) -> PathBuf {
        self.folder("CLAUDE_CONFIG_DIR", ".claude")
    }

    /// Executables called `name` on `PATH`, or the one that it names if it is an absolute path.
    /// Relative entries are passed over: they would let a project choose the executable.
    pub fn executables<'a>(&self, name: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        let folders = std::env::split_paths(self.get("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute());
        which::which_in_all(name, std::env::join_paths(folders).ok(), "/").into_iter().flatten()
    }

    /// Finds the program, or says how to get it. Like a shell, it looks again only once the file has changed.
    pub fn program(&self, program: Program) -> Result<PathBuf, String> {
        let mut found = self.found[program as usize].lock().expect("nothing panics while holding it");
        if let Some((path, _)) = found.as_ref().filter(|(path, stamp)| Stamp::of(path) == *stamp) {
            return Ok(path.clone());
        }
        let path = self.search_for(program)?;
        *found = Some((path.clone(), Stamp::of(&path)));
        Ok(path)
    }

    fn search_for(&self, program: Program) -> Result<PathBuf, String> {
        let (name, variable, package) = match program {
            Program::Claude => ("claude", "TIELINE_CLAUDE", "@anthropic-ai/claude-code"),
            Program::Codex => ("codex", "TIELINE_CODEX", "@openai/codex"),
        };
        // tieline can be linked under the name `codex`, and must not start itself.
        let is_tieline = crate::leads_to_tieline;
        let chosen = self.get(variable);
        self.executables(chosen.unwrap_or(name)).find(|path| !is_tieline(path)).ok_or_else(|| match chosen {
            Some(path) => format!("{variable} names `{path}`, which is not a `{name}` executable; correct or unset it"),
            None => format!("`{name}` is not on PATH; install it with `npm install -g {package}`, or set {variable}"),
        })
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Environment").field(&self.fingerprint).finish()
    }
}
