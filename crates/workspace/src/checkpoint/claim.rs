//! Whose a change is. Nothing here does I/O.

use std::{collections::HashSet, ops::Range, path::Path};

use serde::{Deserialize, Serialize};
use tieline_protocol::{ChangeKind, FileChange};

use crate::merge::lines::{hunks, lines};

/// An edit is told by its lines, so its time need only be near. Its report can come after the file has changed.
const EDIT_SLACK_MS: i64 = 2000;

/// A stretch of time in which one of any thread's tools may have written.
#[derive(Clone, Debug)]
pub struct Activity {
    pub is_own: bool,
    /// Unix milliseconds.
    pub time: Range<i64>,
    pub tool: Tool,
}

#[derive(Clone, Debug)]
pub enum Tool {
    Command,
    Edit(Vec<FileChange>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Claim {
    /// An edit tool made it, but for these hunks: lines of the old content, and the lines of the new in their place.
    Edited(Vec<(Range<usize>, Range<usize>)>),
    Command,
    Shared,
    Other,
}

/// A file that differs between two snapshots.
pub(super) struct Seen<'a> {
    pub path: &'a Path,
    /// From the start of the first snapshot to the end of the second.
    pub between: Range<i64>,
    /// When it last changed, by the file system. Past `between`, it has changed again since.
    pub changed_ms: i64,
}

fn overlap(one: &Range<i64>, other: &Range<i64>) -> bool {
    one.start <= other.end && other.start <= one.end
}

impl Activity {
    fn edits_to<'a>(&'a self, seen: &'a Seen) -> impl Iterator<Item = &'a FileChange> {
        let is_near = overlap(&(self.time.start - EDIT_SLACK_MS..self.time.end), &seen.between);
        let changes = match &self.tool {
            Tool::Edit(changes) if is_near => &changes[..],
            _ => &[],
        };
        changes.iter().filter(|change| change.path == seen.path || moved_to(change) == Some(seen.path))
    }
}

pub(super) fn moved_to(change: &FileChange) -> Option<&Path> {
    if let ChangeKind::Update { move_path } = &change.kind { move_path.as_deref() } else { None }
}

impl Seen<'_> {
    pub fn is_edited(&self, activities: &[Activity]) -> bool {
        activities.iter().any(|activity| activity.is_own && activity.edits_to(self).next().is_some())
    }

    /// `contents` are the old and the new, for a file that [`is_edited`](Self::is_edited).
    pub fn claim(&self, activities: &[Activity], contents: Option<(&[u8], &[u8])>) -> Claim {
        let own = activities.iter().filter(|activity| activity.is_own);
        let edits = Vec::from_iter(own.flat_map(|activity| activity.edits_to(self)));
        let by_edit = contents.and_then(|(old, new)| unexplained(&edits, old, new));
        match (by_edit, self.claim_by_time(activities)) {
            (Some(others), by_time) if others.is_empty() || by_time != Claim::Command => Claim::Edited(others),
            (_, by_time) => by_time,
        }
    }

    fn claim_by_time(&self, activities: &[Activity]) -> Claim {
        let commands = |is_own: bool| {
            let is_command =
                move |activity: &&Activity| activity.is_own == is_own && matches!(activity.tool, Tool::Command);
            activities.iter().filter(is_command).map(|activity| &activity.time)
        };
        let is_dated = self.changed_ms <= self.between.end;
        let when = if is_dated { self.changed_ms..self.changed_ms } else { self.between.clone() };
        if !commands(true).any(|time| overlap(time, &when)) {
            return Claim::Other;
        }
        let is_covered = commands(true).any(|time| time.start <= when.start && when.end <= time.end);
        // A file's time tells only of its last change, so whoever was at work before that may have a part in it.
        let had_company = commands(false).any(|time| overlap(time, &(self.between.start..when.end)))
            || activities.iter().any(|activity| !activity.is_own && activity.edits_to(self).next().is_some());
        if is_covered && !had_company { Claim::Command } else { Claim::Shared }
    }
}

/// The hunks from `old` to `new` that `edits` did not make. `None` if they made none of them.
fn unexplained(edits: &[&FileChange], old: &[u8], new: &[u8]) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    // A moved file is whole on one side, and the patch names only its changed lines.
    if edits.iter().any(|edit| moved_to(edit).is_some()) && (old.is_empty() || new.is_empty()) {
        return Some(Vec::new());
    }
    let mut marked = HashSet::<(u8, &[u8])>::new();
    for edit in edits {
        marked.extend(lines(edit.diff.as_bytes()).into_iter().map(|line| match edit.kind {
            ChangeKind::Add => (b'+', bare(line)),
            ChangeKind::Delete => (b'-', bare(line)),
            ChangeKind::Update { .. } => (line[0], bare(&line[1..])),
        }));
    }
    let (old, mut shift) = (lines(old), 0isize);
    let all = hunks(&old, &lines(new));
    let mut others = Vec::new();
    for hunk in &all {
        let removed = old[hunk.old.clone()].iter().map(|line| (b'-', bare(line)));
        let changed = Vec::from_iter(removed.chain(hunk.new.iter().map(|line| (b'+', bare(line)))));
        // Two diffs of one change can differ in which lines they call context.
        let is_explained = changed.iter().any(|line| marked.contains(line))
            && changed.iter().all(|line| marked.contains(line) || marked.contains(&(b' ', line.1)));
        let start = hunk.old.start.saturating_add_signed(shift);
        others.extend((!is_explained).then(|| (hunk.old.clone(), start..start + hunk.new.len())));
        shift += hunk.new.len().cast_signed() - hunk.old.len().cast_signed();
    }
    (others.is_empty() || others.len() < all.len()).then_some(others)
}

/// Agents report a patch without the file's byte order mark and line endings.
fn bare(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end()
}

/// `old` with only these hunks of `new` made to it.
pub(super) fn with_hunks(old: &[u8], new: &[u8], chosen: &[(Range<usize>, Range<usize>)]) -> Vec<u8> {
    let (mut result, new) = (lines(old), lines(new));
    for (old_lines, new_lines) in chosen.iter().rev() {
        result.splice(old_lines.clone(), new[new_lines.clone()].iter().copied());
    }
    result.concat()
}
