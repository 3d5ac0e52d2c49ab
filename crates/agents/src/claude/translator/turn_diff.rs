//! All that a turn's edits have changed, as one diff.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::json;
use tieline_transcripts::claude_tools::hunks;

use super::Translator;
use crate::claude::inspection::Versions;

/// The diff is made on the runtime and sent whole each time, so a file past either limit is only named in it.
const MAX_FILE_BYTES: usize = 256 << 10;
const MAX_DIFF_BYTES: usize = 1 << 20;
const PAUSE_MS: i64 = 500;

#[derive(Default)]
pub struct TurnDiff {
    files: BTreeMap<PathBuf, Changed>,
    has_news: bool,
    next_ms: i64,
}

struct Changed {
    /// What the file held before the turn's first edit to it.
    before: Option<String>,
    /// What it holds now, until `hunks` is up to date.
    after: Option<String>,
    /// `None` is a file that is too large.
    hunks: Option<String>,
}

impl TurnDiff {
    pub fn add(&mut self, Versions { path, before, after }: Versions) {
        self.files.entry(path).or_insert(Changed { before, after: None, hunks: None }).after = Some(after);
        self.has_news = true;
    }

    pub fn due_ms(&self) -> Option<i64> {
        self.has_news.then_some(self.next_ms)
    }

    fn render(&mut self, cwd: &Path) -> String {
        let mut diff = String::new();
        for (path, file) in &mut self.files {
            if let Some(after) = file.after.take() {
                let before = file.before.as_deref().unwrap_or_default();
                file.hunks = (before.len().max(after.len()) <= MAX_FILE_BYTES).then(|| hunks(before, &after));
            }
            let name = path.strip_prefix(cwd).or(path.strip_prefix("/")).unwrap_or(path).display();
            let (mode, old) = match file.before {
                Some(_) => ("", format!("a/{name}")),
                None => ("new file mode 100644\n", "/dev/null".to_owned()),
            };
            let body = match &file.hunks {
                Some(hunks) if hunks.is_empty() && file.before.is_some() => continue,
                Some(hunks) if diff.len() + hunks.len() <= MAX_DIFF_BYTES => {
                    format!("--- {old}\n+++ b/{name}\n{hunks}")
                }
                _ => format!("Binary files {old} and b/{name} differ\n"),
            };
            diff += &format!("diff --git a/{name} b/{name}\n{mode}{body}");
        }
        diff
    }
}

impl Translator {
    pub(super) fn send_diff(&mut self) {
        if let Some(diff) = self.run.as_mut().map(|run| &mut run.diff).filter(|diff| diff.has_news) {
            (diff.has_news, diff.next_ms) = (false, self.clock.now_ms + PAUSE_MS);
            self.main.notify("turn/diff/updated", &json!({"diff": diff.render(&self.setup.settings.cwd)}));
        }
    }

    pub(super) fn diff_due_ms(&self) -> Option<i64> {
        self.run.as_ref()?.diff.due_ms()
    }
}
