//! The tools that read and change files. All of this blocks.

use std::{
    fmt::Write,
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use tieline_protocol::{
    ChangeKind, FileChange,
    methods::{FileContent, Place},
    whole_path,
};
use tieline_transcripts::claude_tools::hunks;
use tieline_workspace::{list_folder, open_file, read_bounded, save_file};

use crate::{Context, claude::real_path, codex::gateway::secrets::holds_a_home};

/// The most that one call gives the model.
pub const MAX_RESULT_BYTES: usize = 32 << 10;
const MAX_SEARCH_TIME: Duration = Duration::from_secs(10);
const MAX_MATCH_BYTES: usize = 300;

pub struct Project {
    /// With no link in it.
    pub root: PathBuf,
}

/// A change that is worked out and not yet made.
pub struct Edit {
    pub change: FileChange,
    project: Project,
    text: String,
    /// Of the file that it was worked out from. A new file has the empty one.
    version: String,
}

impl Project {
    pub fn at(context: &Context, cwd: &Path) -> Result<Self, String> {
        let root = cwd.canonicalize().map_err(|cause| format!("the project cannot be opened: {cause}"))?;
        match holds_a_home(context, &root) {
            true => Err("this folder holds the user's logins; the user must start the thread in a project".to_owned()),
            false => Ok(Self { root }),
        }
    }

    /// The whole path with no link in it. It need not exist.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, String> {
        let real = real_path(&whole_path(&self.root, path)).filter(|real| real.starts_with(&self.root));
        real.ok_or_else(|| format!("{} leads outside the project; give a path from its root", path.display()))
    }

    fn place(&self, real: &Path) -> Place {
        Place { roots: vec![self.root.clone()], path: real.to_owned() }
    }

    /// The gateway is not told where the project is.
    fn fault(&self, cause: impl ToString) -> String {
        cause.to_string().replace(&format!("{}/", self.root.display()), "")
    }

    /// Its text with plain line endings, and its version.
    fn open(&self, real: &Path) -> Result<(String, String), String> {
        let opened = open_file(&self.place(real), None).map_err(|cause| self.fault(cause))?;
        match opened.content {
            Some(FileContent::Text { text }) => Ok((text, opened.version)),
            Some(FileContent::Image { .. }) | None => Err("it is an image; use `run` on it".to_owned()),
        }
    }

    pub fn list(&self, path: &Path) -> Result<String, String> {
        let listing = list_folder(&self.place(&self.resolve(path)?)).map_err(|cause| self.fault(cause))?;
        let folders = listing.folders.into_iter().map(|name| name + "/");
        Ok(bounded(folders.chain(listing.files), |_| "more names".to_owned()))
    }

    pub fn read(&self, path: &Path, first_line: Option<usize>, count: Option<usize>) -> Result<String, String> {
        let ((text, _), skipped) = (self.open(&self.resolve(path)?)?, first_line.unwrap_or(1).saturating_sub(1));
        let lines = text.lines().skip(skipped).take(count.unwrap_or(usize::MAX));
        Ok(bounded(lines, |given| format!("more from line {}", skipped + given + 1)))
    }

    pub fn search(&self, pattern: &str, path: &Path) -> Result<String, String> {
        let (pattern, started) = (regex::Regex::new(pattern).map_err(|cause| cause.to_string())?, Instant::now());
        let mut walk = ignore::WalkBuilder::new(self.resolve(path)?);
        walk.hidden(false).sort_by_file_name(Ord::cmp).filter_entry(|found| found.file_name() != ".git");
        let found = walk.build().flatten().take_while(|_| started.elapsed() < MAX_SEARCH_TIME);
        // A link is not a file here, and is not followed.
        let files = found.filter(|found| found.file_type().is_some_and(|kind| kind.is_file()));
        let matches = files.flat_map(|file| {
            let bytes = File::open(file.path()).and_then(read_bounded).ok().filter(|bytes| !bytes.contains(&0));
            let (bytes, name) =
                (bytes.unwrap_or_default(), file.path().strip_prefix(&self.root).unwrap_or(file.path()));
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| pattern.is_match(line));
            let shown = lines.map(|(line, number): (&str, usize)| {
                format!("{}:{number}:{}", name.display(), &line[..line.floor_char_boundary(MAX_MATCH_BYTES)])
            });
            Vec::from_iter(shown.take(MAX_RESULT_BYTES))
        });
        let text = bounded(matches, |_| "more matches".to_owned());
        let is_cut_short = started.elapsed() >= MAX_SEARCH_TIME;
        Ok(if is_cut_short { text + "[the time ran out; search a smaller folder]" } else { text })
    }

    pub fn write(self, path: &Path, content: &str) -> Result<Edit, String> {
        let (path, text) = (self.resolve(path)?, content.replace("\r\n", "\n"));
        if !path.exists() {
            let change = FileChange { path, kind: ChangeKind::Add, diff: content.to_owned() };
            return Ok(Edit { change, project: self, text: content.to_owned(), version: String::new() });
        }
        let (before, version) = self.open(&path)?;
        Ok(self.update(path, &before, text, version))
    }

    pub fn replace(self, path: &Path, old: &str, new: &str, all: bool) -> Result<Edit, String> {
        let (path, [old, new]) = (self.resolve(path)?, [old, new].map(|text| text.replace("\r\n", "\n")));
        let (before, version) = self.open(&path)?;
        match if old.is_empty() { 0 } else { before.matches(&old).count() } {
            0 => Err("the file does not have `old`; read it again".to_owned()),
            count @ 2.. if !all => Err(format!("the file has `old` {count} times; give more of it, or set `all`")),
            count if count.saturating_mul(new.len()) > tieline_protocol::MAX_MESSAGE_BYTES => {
                Err("the file would be too large".to_owned())
            }
            _ => Ok(self.update(path, &before, before.replace(&old, &new), version)),
        }
    }

    fn update(self, path: PathBuf, before: &str, text: String, version: String) -> Edit {
        let change = FileChange { path, kind: ChangeKind::Update { move_path: None }, diff: hunks(before, &text) };
        Edit { change, project: self, text, version }
    }
}

impl Edit {
    pub fn relative_path(&self) -> &Path {
        self.change.path.strip_prefix(&self.project.root).unwrap_or(&self.change.path)
    }

    /// The file keeps its line endings, its byte order mark and its mode.
    pub fn save(self) -> Result<(), String> {
        let (project, path) = (&self.project, &self.change.path);
        let changed = || "the file has changed meanwhile, and was left as it is; read it again".to_owned();
        if project.resolve(path)? != *path {
            return Err(changed());
        }
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(|cause| project.fault(cause))?;
        let saved = save_file(&project.place(path), &self.text, &self.version).map_err(|cause| project.fault(cause))?;
        saved.conflict.map_or(Ok(()), |_| Err(changed()))
    }
}

/// As many lines as fit, and then what `rest` says, given how many that was.
fn bounded(lines: impl Iterator<Item = impl AsRef<str>>, rest: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    for (given, line) in lines.enumerate() {
        let line = tieline_protocol::head_and_tail(line.as_ref(), MAX_RESULT_BYTES / 2);
        if text.len() + line.len() > MAX_RESULT_BYTES {
            return format!("{text}[… {}]\n", rest(given));
        }
        writeln!(text, "{line}").ok();
    }
    if text.is_empty() { "[nothing]".to_owned() } else { text }
}
