//! Rewinding a thread together with its changes to files, and taking that back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tieline_protocol::{
    Error, Fields, ItemKind, Json, Thread, ThreadId, TurnId, TurnStatus,
    methods::{ItemsListParams, RewindParams, RewindResponse, RewindUndoParams, ThreadChanges},
    now_ms, to_json,
};
use tieline_store::{Reader, Record, Write};
use tieline_workspace::{Checkpoint, Rewind, Snapshots, root_of};

use super::{LiveThread, opening::copies, requests::Answer};
use crate::{Result, checkpoints::tool_of, client::Request, hub::blocking};

/// What the last rewind took away.
#[derive(Serialize, Deserialize)]
struct Undo {
    /// A hidden thread that has the turns.
    holder: ThreadId,
    /// The turn that was last once they had gone.
    after: Option<TurnId>,
    files: Option<Checkpoint>,
}

/// The checkpoints of some turns, oldest first.
struct Found {
    checkpoints: Vec<Checkpoint>,
    /// The number of the first turn that may have written and has none.
    lacking: Option<usize>,
}

fn find_checkpoints(reader: Reader<'_>, id: &ThreadId, from: i64) -> tieline_store::Result<Found> {
    let (mut stored, mut found) = (reader.checkpoints(id)?, Found { checkpoints: Vec::new(), lacking: None });
    reader.turns_after(id, from, |number, turn| {
        match stored.remove(&turn.id) {
            Some(checkpoint) => found.checkpoints.insert(0, checkpoint),
            None if turn.status == TurnStatus::InProgress => {}
            None => found.lacking = turn.items.iter().find_map(tool_of).map(|_| number).or(found.lacking),
        }
        true
    })?;
    Ok(found)
}

fn check_possible(ThreadChanges { missing, conflicts, .. }: &ThreadChanges) -> Result<()> {
    let conflict = || {
        (!conflicts.is_empty()).then(|| format!("the thread's lines have changed again in {}", conflicts.join(", ")))
    };
    missing.clone().or_else(conflict).map_or(Ok(()), |cause| {
        Err(Error::invalid(format_args!(
            "nothing was changed, because {cause}; --keep-files rewinds only the conversation"
        )))
    })
}

impl LiveThread {
    pub(super) async fn diff(&mut self) -> Result<Answer> {
        self.fill_from_agent().await?;
        let (checkpoints, missing) = self.checkpoints_from(0).await?;
        Ok(Answer::of(&ThreadChanges { missing, ..self.take_back(checkpoints, false).await?.0 }))
    }

    pub(super) async fn rewind(&mut self, request: &Request) -> Result<Answer> {
        let RewindParams { to, dry_run, keep_files, .. } = request.parse()?;
        self.fill_from_agent().await?;
        self.check_idle()?;
        let mut turns = self.query(|reader, id| reader.turn_positions(id)).await?;
        let numbered = to
            .trim()
            .parse::<usize>()
            .ok()
            .and_then(|number| number.checked_sub(1))
            .filter(|&index| index < turns.len());
        let index = turns.iter().position(|(id, _)| id.as_str().eq_ignore_ascii_case(to.trim())).or(numbered);
        let unknown = || {
            Error::invalid(format_args!(
                "to: the thread has no turn {to:?}; give a turn's id, or a number from 1 to {}",
                turns.len()
            ))
        };
        let turns = turns.split_off(index.ok_or_else(unknown)?);
        let (first, position) = turns[0].clone();
        let mut response =
            RewindResponse { turns: turns.len(), input: self.input_of(first).await?, ..RewindResponse::default() };

        let (checkpoints, missing) =
            if keep_files { Default::default() } else { self.checkpoints_from(position).await? };
        response.changes = ThreadChanges { missing, ..self.take_back(checkpoints.clone(), false).await?.0 };
        if dry_run {
            return Ok(Answer::of(&response));
        }
        check_possible(&response.changes)?;
        // Background commands must not write into the files as they are put back.
        self.close_link();
        self.link_closed().await;
        let files = self.take_back(checkpoints, true).await?.1;
        let cut = async {
            let holder = self.set_aside(&turns).await?;
            self.cut_back(position).await.map(|()| holder)
        };
        let holder = match cut.await {
            Ok(holder) => holder,
            Err(error) => return self.take_back(Vec::from_iter(files), true).await.and(Err(error)),
        };
        self.keep_undo(Some(Undo { holder, after: self.conversation.last_turn.clone(), files })).await;
        Ok(Answer::of(&response))
    }

    pub(super) async fn undo_rewind(&mut self, request: &Request) -> Result<Answer> {
        let RewindUndoParams { dry_run, .. } = request.parse()?;
        self.check_idle()?;
        let Undo { holder, after, files } =
            self.stored_undo().ok_or_else(|| Error::invalid("this thread has no rewind to undo"))?;
        let (held_by, has_gone_on) = (holder.clone(), after != self.conversation.last_turn);
        let held =
            self.hub.store.read(move |reader| Ok((reader.turn_positions(&held_by)?, reader.last_position(&held_by)?)));
        let (turns, last) = held.await.ok().filter(|_| !has_gone_on).unwrap_or_default();
        let changes = self.take_back(Vec::from_iter(files), !dry_run).await?.0;
        if !dry_run {
            if !turns.is_empty() {
                self.close_link();
                self.link_closed().await;
                for write in copies(&holder, &turns, last + 1) {
                    self.conversation.effects.store(write);
                    self.commit().await?;
                }
                self.history_replaced().await?;
            }
            self.keep_undo(None).await;
        }
        Ok(Answer::of(&RewindResponse { turns: turns.len(), input: None, changes }))
    }

    async fn input_of(&mut self, turn: TurnId) -> Result<Option<Json>> {
        let params =
            ItemsListParams { thread_id: self.id(), turn_id: Some(turn), limit: Some(1), ..Default::default() };
        let first = self.query(move |reader, _| reader.items(&params)).await?.data.pop().map(|entry| entry.item);
        Ok(first.filter(|item| item.kind == ItemKind::UserMessage).and_then(|item| Fields::of(&item).get("content")))
    }

    /// The checkpoints of the turns from a position on, and why they do not cover them if they do not.
    async fn checkpoints_from(&mut self, position: i64) -> Result<(Vec<Checkpoint>, Option<String>)> {
        self.settle_checkpoints().await;
        let Found { mut checkpoints, lacking } =
            self.query(move |reader, id| find_checkpoints(reader, id, position)).await?;
        let cwd = &self.conversation.settings().cwd;
        let root = root_of(cwd);
        let elsewhere = checkpoints.extract_if(.., |checkpoint| Some(&checkpoint.root) != root.as_ref()).last();
        let missing = match (lacking, elsewhere) {
            (_, Some(other)) => Some(format!(
                "some of these turns worked in {}, which is not the thread's repository now",
                other.root.display()
            )),
            (Some(_), _) if root.is_none() => {
                Some(format!("{} is not in a git repository, so it has no checkpoints", cwd.display()))
            }
            (number, None) => {
                number.map(|number| format!("turn {number} may have changed files and has no checkpoint"))
            }
        };
        Ok((checkpoints, missing))
    }

    /// Works out the files without these checkpoints' changes. If it `writes` them, it gives what undoes that.
    async fn take_back(
        &self,
        checkpoints: Vec<Checkpoint>,
        writes: bool,
    ) -> Result<(ThreadChanges, Option<Checkpoint>)> {
        let Some(root) = checkpoints.first().map(|first| first.root.clone()) else { return Ok(Default::default()) };
        let (context, id, cwd): (_, _, PathBuf) =
            (self.context.clone(), self.id(), self.conversation.settings().cwd.clone());
        let work = move || -> tieline_workspace::Result<_> {
            let snapshots = Snapshots::open(&context.home, &context.environment, &root)?;
            let rewind = Rewind::plan(&snapshots, id.as_str(), &checkpoints)?;
            Ok((rewind.changes(), writes.then(|| rewind.apply(&cwd)).transpose()?))
        };
        Ok(blocking(work).await??)
    }

    /// Copies the last turns into a hidden thread. Like any that never began, it goes after a week.
    async fn set_aside(&mut self, turns: &[(TurnId, i64)]) -> Result<ThreadId> {
        let settings = self.conversation.settings().clone();
        let holder = Record::new(Thread::new(settings.cwd.clone(), now_ms()), settings);
        let id = holder.thread.id.clone();
        for write in std::iter::once(Write::Record(Box::new(holder))).chain(copies(
            &self.id(),
            turns,
            self.conversation.position + 1,
        )) {
            self.hub.store.write(&id, [write].into()).await?;
        }
        Ok(id)
    }

    fn stored_undo(&self) -> Option<Undo> {
        serde_json::from_str(self.conversation.record.state.undo.as_ref()?.get()).ok()
    }

    /// Only the last rewind can be undone.
    pub(super) async fn forget_undo(&mut self) {
        if let Some(earlier) = self.stored_undo() {
            self.hub.store.write(&earlier.holder, [Write::Delete].into()).await.ok();
        }
    }

    async fn keep_undo(&mut self, undo: Option<Undo>) {
        self.forget_undo().await;
        self.conversation.record.state.undo = undo.map(|undo| to_json(&undo));
        self.conversation.save();
    }
}
