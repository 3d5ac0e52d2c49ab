use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use tieline_protocol::methods::{Change, LeftAlone, OwnChange, ThreadChanges, Unclaimed};

use super::{
    Checkpoint, Step,
    claim::{Claim, with_hunks},
};
use crate::{
    Diff, Result, Snapshot, Snapshots,
    git::Difference,
    merge::{Content, Merge},
};

/// The contents of this many steps are in memory at once. Fewer would spend the time on starting git.
const STEPS_PER_READ: usize = 16;

/// The files as they would be without some turns' changes. Nothing is written until [`Rewind::apply`].
pub struct Rewind<'a> {
    snapshots: &'a Snapshots,
    owner: &'a str,
    now: Snapshot,
    merge: Merge,
    probable: HashSet<PathBuf>,
    left_alone: BTreeMap<PathBuf, Unclaimed>,
}

impl<'a> Rewind<'a> {
    /// `checkpoints` are oldest first, and all of the working tree that `snapshots` is for.
    pub fn plan(snapshots: &'a Snapshots, owner: &'a str, checkpoints: &[Checkpoint]) -> Result<Self> {
        let (now, merge) = (snapshots.take(owner)?, Merge::new(snapshots.root()));
        let mut rewind = Self { snapshots, owner, now, merge, probable: HashSet::new(), left_alone: BTreeMap::new() };
        let steps = Vec::from_iter(checkpoints.iter().flat_map(|checkpoint| &checkpoint.steps).rev());
        let files = snapshots.differences_of_each(steps.iter().map(|step| (&step.before, &step.after)))?;
        for (steps, files) in steps.chunks(STEPS_PER_READ).zip(files.chunks(STEPS_PER_READ)) {
            let changes = steps.iter().zip(files).flat_map(|(step, files)| files.iter().zip(&step.claims));
            rewind.take_back(&Vec::from_iter(changes.filter(|(_, claim)| **claim != Claim::Other)))?;
        }
        let unheld = checkpoints.iter().flat_map(|checkpoint| &checkpoint.unheld);
        rewind.left_alone.extend(unheld.map(|path| (path.into(), Unclaimed::NotHeld)));
        checkpoints.first().map_or(Ok(()), |first| rewind.name_other_changes(&first.start))?;
        Ok(rewind)
    }

    /// `changes` are newest first.
    fn take_back(&mut self, changes: &[(&Difference, &Claim)]) -> Result<()> {
        let held = self.snapshots.contents(changes.iter().map(|(file, _)| *file))?;
        for &(file, claim) in changes {
            if *claim == Claim::Shared || !file.is_held() {
                let reason = if file.is_held() { Unclaimed::Shared } else { Unclaimed::NotHeld };
                self.left_alone.insert(file.path.clone(), reason);
                continue;
            }
            let place = self.snapshots.root().join(&file.path);
            let (mut old, new) =
                (Content::of(file.old.as_ref(), &held, &place)?, Content::of(file.new.as_ref(), &held, &place)?);
            if let (
                Claim::Edited(others),
                Some(Content::File { bytes: old, .. }),
                Some(Content::File { bytes: new, .. }),
            ) = (claim, &mut old, &new)
            {
                *old = with_hunks(old, new, others);
            }
            self.probable.extend((*claim == Claim::Command).then(|| file.path.clone()));
            self.merge.add(&file.path, new, old)?;
        }
        Ok(())
    }

    /// Names each file that will still differ from how it was at `start`.
    fn name_other_changes(&mut self, start: &Snapshot) -> Result<()> {
        let files = self.snapshots.differences(start, &self.now)?;
        let held = self.snapshots.contents(files.iter().filter(|file| self.merge.wanted(&file.path).is_some()))?;
        let conflicts = self.merge.conflicts();
        for file in files.iter().filter(|file| !conflicts.contains(&file.path)) {
            let is_restored = match self.merge.wanted(&file.path) {
                Some(wanted) => {
                    Content::of(file.old.as_ref(), &held, &self.snapshots.root().join(&file.path))?.as_ref()
                        == Some(wanted)
                }
                None => false,
            };
            if !is_restored {
                self.left_alone.entry(file.path.clone()).or_insert(Unclaimed::Other);
            }
        }
        Ok(())
    }

    /// The changes that would be taken back.
    pub fn changes(&self) -> ThreadChanges {
        let (mut files, mut diff, name) = (Vec::new(), Diff::default(), |path: &Path| path.display().to_string());
        for (path, found, wanted) in self.merge.planned() {
            let change = Change::between(*wanted != Content::Absent, *found != Content::Absent);
            files.push(OwnChange { path: name(path), change, certain: !self.probable.contains(path) });
            if !diff.truncated {
                diff.extend(wanted.patch_to(found, &name(path)).as_bytes());
            }
        }
        ThreadChanges {
            root: Some(self.snapshots.root().to_owned()),
            files,
            patch: diff.patch,
            truncated: diff.truncated,
            left_alone: self.left_alone.iter().map(|(path, &reason)| LeftAlone { path: name(path), reason }).collect(),
            conflicts: self.merge.conflicts().iter().map(|path| name(path)).collect(),
            missing: None,
        }
    }

    /// Changes all the files or none. Rewinding the checkpoint that it gives puts them back.
    pub fn apply(self, cwd: &Path) -> Result<Checkpoint> {
        self.merge.write(cwd)?;
        let recorded = self
            .snapshots
            .take(self.owner)
            .and_then(|after| Ok((self.snapshots.differences(&self.now, &after)?, after)));
        let (written, after) = match recorded {
            Ok(recorded) => recorded,
            Err(error) => return self.merge.reversed().write(cwd).and(Err(error)),
        };
        let claim =
            |path: &Path| if self.merge.wanted(path).is_some() { Claim::Edited(Vec::new()) } else { Claim::Other };
        let claims = written.iter().map(|file| claim(&file.path)).collect();
        let steps = vec![Step { before: self.now.clone(), after, claims }];
        Ok(Checkpoint { root: self.snapshots.root().to_owned(), start: self.now, steps, unheld: Vec::new() })
    }
}
