//! What one of Claude's file tools is about to change, as a diff.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;
use similar::TextDiff;
use tieline_protocol::{ChangeKind, FileChange};

use super::read;

/// After this, a diff is still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Edit {
    #[serde(alias = "notebook_path")]
    pub file_path: PathBuf,
    /// Only `Write` has it.
    content: Option<String>,
    #[serde(flatten)]
    only: Replacement,
    edits: Vec<Replacement>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Replacement {
    old_string: String,
    #[serde(alias = "new_source")]
    new_string: String,
    replace_all: bool,
}

impl Edit {
    pub fn is_tool(name: &str) -> bool {
        ["Write", "Edit", "MultiEdit", "NotebookEdit"].contains(&name)
    }

    pub fn of(input: &Value) -> Self {
        read(input)
    }

    /// What has streamed of an input so far, once it names the file.
    pub fn of_partial(json: &str) -> Option<Self> {
        let text_fields = |mode| {
            let jiter::JsonValue::Object(fields) =
                jiter::JsonValue::parse_with_config(json.as_bytes(), false, mode).ok()?
            else {
                return None;
            };
            let texts = fields.iter().filter_map(|(name, value)| match value {
                jiter::JsonValue::Str(text) => Some((name.to_string(), Value::from(&**text))),
                _ => None,
            });
            Some(Self::of(&Value::Object(texts.collect())))
        };
        // The path counts only when it is whole, and the rest as far as it goes.
        text_fields(jiter::PartialMode::On).filter(|edit| edit.file_path != Path::new(""))?;
        text_fields(jiter::PartialMode::TrailingStrings)
    }

    /// The change as far as the input alone shows it.
    pub fn preview(&self, cwd: &Path) -> FileChange {
        let path = cwd.join(&self.file_path);
        if let Some(content) = &self.content {
            return FileChange { path, kind: ChangeKind::Add, diff: content.clone() };
        }
        let lines = |text: &str| text.lines().flat_map(|line| [line, "\n"]).collect::<String>();
        let diff = self.replacements().iter().map(|edit| hunks(&lines(&edit.old_string), &lines(&edit.new_string)));
        FileChange { path, kind: ChangeKind::Update { move_path: None }, diff: diff.collect() }
    }

    /// The true change to a file that holds `before`, or is not there, and what the file holds afterwards.
    /// It is `None` where the outcome cannot be foreseen.
    pub fn against(&self, before: Option<&str>, cwd: &Path) -> Option<(FileChange, String)> {
        let (path, after) = (cwd.join(&self.file_path), self.apply(before.unwrap_or(""))?);
        let change = match before {
            None => FileChange { path, kind: ChangeKind::Add, diff: after.clone() },
            Some(before) => {
                FileChange { path, kind: ChangeKind::Update { move_path: None }, diff: hunks(before, &after) }
            }
        };
        Some((change, after))
    }

    fn apply(&self, before: &str) -> Option<String> {
        if let Some(content) = &self.content {
            return Some(content.clone());
        }
        self.replacements().iter().try_fold(
            before.to_owned(),
            |text, Replacement { old_string, new_string, replace_all }| {
                if old_string.is_empty() {
                    return text.is_empty().then(|| new_string.clone());
                }
                // Deleting a line's text deletes its line break too.
                let with_break = format!("{old_string}\n");
                let takes_break = new_string.is_empty() && !old_string.ends_with('\n') && text.contains(&with_break);
                let old = if takes_break { &with_break } else { old_string };
                text.contains(old).then(|| text.replacen(old, new_string, if *replace_all { usize::MAX } else { 1 }))
            },
        )
    }

    fn replacements(&self) -> &[Replacement] {
        if self.edits.is_empty() { std::slice::from_ref(&self.only) } else { &self.edits }
    }
}

pub fn hunks(before: &str, after: &str) -> String {
    TextDiff::configure().timeout(DIFF_TIME).diff_lines(before, after).unified_diff().to_string()
}
