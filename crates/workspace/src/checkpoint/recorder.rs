use std::{
    collections::HashSet,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use tieline_protocol::{ChangeKind, now_ms};

use super::{
    Activity, Checkpoint, Step, Tool,
    claim::{Claim, Seen, moved_to},
};
use crate::{
    Error, Result, Snapshot, Snapshots,
    git::{Difference, Entry},
    snapshots::changed_ms,
};

/// The snapshots of one running turn.
pub struct Recorder {
    snapshots: Arc<Snapshots>,
    owner: String,
    start: Snapshot,
    /// `start` holds nothing that was done after this.
    ready_ms: i64,
    last: Snapshot,
    last_begun_ms: i64,
    intervals: Vec<Interval>,
}

/// Two snapshots that differ. Claims wait for the turn's end, because a tool may be reported after it has written.
struct Interval {
    before: Snapshot,
    after: Snapshot,
    between: Range<i64>,
    /// With the time of each one's last change.
    files: Vec<(Difference, i64)>,
}

impl Recorder {
    pub fn start(snapshots: Arc<Snapshots>, owner: &str) -> Result<Self> {
        snapshots.stored().clear();
        let (last_begun_ms, start) = (now_ms(), snapshots.take(owner)?);
        let (owner, last) = (owner.to_owned(), start.clone());
        let ready_ms = snapshots.newest_change_ms().min(now_ms());
        Ok(Self { snapshots, owner, start, ready_ms, last, last_begun_ms, intervals: Vec::new() })
    }

    /// Takes another snapshot. The nearer one is to each tool's start and end, the surer the claims.
    pub fn observe(&mut self) -> Result<()> {
        let (begun_ms, after) = (now_ms(), self.snapshots.take(&self.owner)?);
        let between = std::mem::replace(&mut self.last_begun_ms, begun_ms)..now_ms();
        let before = std::mem::replace(&mut self.last, after.clone());
        let dated = |difference: Difference| {
            let changed_ms = changed_ms(&self.snapshots.root().join(&difference.path));
            (difference, changed_ms)
        };
        let files = Vec::from_iter(self.snapshots.differences(&before, &after)?.into_iter().map(dated));
        self.intervals.extend((!files.is_empty()).then_some(Interval { before, after, between, files }));
        Ok(())
    }

    /// `activities` are those of every thread in the working tree, and must all be reported before this is called.
    pub fn finish(mut self, mut activities: Vec<Activity>) -> Result<Checkpoint> {
        let own_times = || activities.iter().filter(|activity| activity.is_own).map(|activity| &activity.time);
        if own_times().any(|time| time.start <= self.ready_ms) {
            return Err(Error::Refused("its first tool ran before the checkpoint was ready".to_owned()));
        }
        if own_times().any(|time| time.end >= self.last_begun_ms) {
            self.observe()?;
        }
        let root = self.snapshots.root();
        let mut edited = Vec::new();
        for activity in &mut activities {
            let Tool::Edit(changes) = &mut activity.tool else { continue };
            for change in changes {
                change.path = relative(root, &change.path);
                if let ChangeKind::Update { move_path: Some(path) } = &mut change.kind {
                    *path = relative(root, path);
                }
                edited.extend(activity.is_own.then(|| moved_to(change).unwrap_or(&change.path).to_owned()));
            }
        }
        let steps =
            self.intervals.iter().map(|interval| self.claim(interval, &activities)).collect::<Result<Vec<_>>>()?;
        let seen = HashSet::<&PathBuf>::from_iter(
            self.intervals.iter().flat_map(|interval| &interval.files).map(|(file, _)| &file.path),
        );
        Ok(Checkpoint {
            root: root.to_owned(),
            unheld: edited.iter().filter(|path| !seen.contains(path)).map(|path| path.display().to_string()).collect(),
            steps: steps.into_iter().filter(|step| step.claims.iter().any(|claim| *claim != Claim::Other)).collect(),
            start: self.start,
        })
    }

    fn claim(&self, interval: &Interval, activities: &[Activity]) -> Result<Step> {
        let Interval { before, after, between, files } = interval;
        let seen = Vec::from_iter(files.iter().map(|(file, changed_ms)| {
            (file, Seen { path: &file.path, between: between.clone(), changed_ms: *changed_ms })
        }));
        let held = self
            .snapshots
            .contents(seen.iter().filter(|(_, seen)| seen.is_edited(activities)).map(|(file, _)| *file))?;
        let bytes = |entry: &Option<Entry>| {
            entry.as_ref().map_or(Some(&[][..]), |entry| held.get(&entry.id).map(Vec::as_slice))
        };
        let claim = |(file, seen): &(&Difference, Seen)| {
            seen.claim(activities, bytes(&file.old).zip(bytes(&file.new)).filter(|_| seen.is_edited(activities)))
        };
        Ok(Step { before: before.clone(), after: after.clone(), claims: seen.iter().map(claim).collect() })
    }
}

/// The path as snapshots name it. It may lead through links, and its last parts may be gone.
fn relative(root: &Path, path: &Path) -> PathBuf {
    let real = path.ancestors().find_map(|above| Some((above.canonicalize().ok()?, path.strip_prefix(above).ok()?)));
    let real: PathBuf = real.map_or_else(|| path.to_owned(), |(above, below)| above.join(below).components().collect());
    real.strip_prefix(root).unwrap_or(&real).to_owned()
}
