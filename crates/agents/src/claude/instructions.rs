//! What a project tells its agents, where Claude Code would not read it by itself.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

const MAX_FILE_BYTES: u64 = 64 << 10;
const CLAUDES_FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const NEEDS_TRUST: [&str; 7] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".mcp.json",
    ".claude/skills",
    ".claude/commands",
    ".claude/agents",
    ".claude/rules",
];

/// A thread's folder and those above it, up to the root of its repository.
pub struct Project {
    /// The root comes first.
    folders: Vec<PathBuf>,
    trusted: bool,
}

impl Project {
    pub fn at(cwd: &Path, trusted: bool) -> Self {
        let depth = cwd.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let mut folders: Vec<_> = cwd.ancestors().take(depth + 1).map(Path::to_owned).collect();
        folders.reverse();
        Self { folders, trusted }
    }

    pub fn instructions(&self) -> Vec<String> {
        let own = self.read(&CLAUDES_FILES);
        let wants_agents = own.is_empty() || (!self.trusted && own.iter().any(|text| text.contains("@AGENTS.md")));
        let agents = if wants_agents { self.read(&["AGENTS.md"]) } else { Vec::new() };
        own.into_iter().filter(|_| !self.trusted).chain(agents).collect()
    }

    /// Names what does not apply until the folder is trusted. In a home folder, those files are the user's own.
    pub fn left_out(&self, claude_home: &Path) -> Option<String> {
        let is_projects = |path: PathBuf| path.exists() && !path.starts_with(claude_home);
        let is_there = |name: &&str| self.folders.iter().any(|folder| is_projects(folder.join(name)));
        let names: Vec<_> = NEEDS_TRUST.into_iter().filter(is_there).collect();
        (!self.trusted && !names.is_empty()).then(|| {
            let names = names.join(", ");
            format!(
                "This folder is not trusted, so Claude runs without its {names}; run `tieline trust` there to use them."
            )
        })
    }

    fn is_own_page(&self, real: &Path) -> bool {
        let inside = real.strip_prefix(&self.folders[0]);
        inside.is_ok_and(|inside| !inside.starts_with(".git") && inside.extension().is_some_and(|kind| kind == "md"))
    }

    fn read(&self, names: &[&str]) -> Vec<String> {
        let paths = self.folders.iter().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        // A link must not let a stranger's repository send one of the user's files to the model.
        let paths = paths.filter(|path| path.canonicalize().is_ok_and(|real| self.trusted || self.is_own_page(&real)));
        let texts = paths.filter_map(|path| Some((read_start(&path)?, path)));
        texts.map(|(text, path)| format!("The project's instructions, from {}:\n\n{text}", path.display())).collect()
    }
}

/// The start of a text file, with a note if there is more.
pub fn read_start(path: &Path) -> Option<String> {
    let length = path.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    let rest = if length > MAX_FILE_BYTES { "\n[The file goes on. Read the rest of it there.]" } else { "" };
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n") + rest)
}
