//! Rewinding a thread together with its changes to files, and taking that back.

use serde::{Deserialize, Serialize};
use tieline_protocol::{
    Error, Fields, ItemKind, Json, Thread, ThreadId, TurnId,
    methods::{ItemsListParams, RewindParams, RewindResponse, RewindUndoParams, ThreadChanges},
    now_ms, to_json,
};
use tieline_store::{Record, Write};
use tieline_workspace::Checkpoint;

use super::{LiveThread, fork::copies, requests::Answer};
use crate::{Result, checkpoints::Files, client::Request};

const CUT_SHORT: &str = "the rewind was cut short, so take it back with --undo before another";

/// What the last rewind took away.
#[derive(Serialize, Deserialize)]
struct Undo {
    /// A hidden thread that has the turns.
    holder: ThreadId,
    /// The turn that was last once they had gone.
    after: Option<TurnId>,
    files: Option<Checkpoint>,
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
        self.settle_checkpoints_briefly().await;
        self.commit().await.ok();
        let (files, observed) = (self.files(), self.next_snapshot());
        Ok(Answer::Later(Box::pin(async move {
            observed.await;
            let (checkpoints, missing) = files.checkpoints_from(0).await?;
            Ok(to_json(&ThreadChanges { missing, ..files.take_back(checkpoints, false).await?.0 }))
        })))
    }

    fn files(&self) -> Files {
        Files {
            store: self.hub.store.clone(),
            context: self.context.clone(),
            id: self.id(),
            cwd: self.conversation.settings().cwd.clone(),
        }
    }

    pub(super) async fn rewind(&mut self, request: &Request) -> Result<Answer> {
        let RewindParams { to, dry_run, keep_files, .. } = request.parse()?;
        self.fill_from_agent().await?;
        self.check_idle()?;
        self.check_last_rewind_ended().await?;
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
        let index = index.ok_or_else(unknown)?;
        let (turns, after) = (turns.split_off(index), turns.pop().map(|(id, _)| id));
        let (first, position) = turns[0].clone();
        let mut response =
            RewindResponse { turns: turns.len(), input: self.input_of(first).await?, ..RewindResponse::default() };

        // What subagents have done since the last turn is on record up to here.
        self.follow_background_work(true);
        self.settle_checkpoints().await;
        self.commit().await?;
        let (checkpoints, missing) =
            if keep_files { Default::default() } else { self.files().checkpoints_from(position).await? };
        response.changes = ThreadChanges { missing, ..self.files().take_back(checkpoints.clone(), false).await?.0 };
        if dry_run {
            return Ok(Answer::of(&response));
        }
        check_possible(&response.changes)?;
        // Background commands must not write into the files as they are put back.
        self.close_link();
        self.link_closed().await;
        let files = self.files().take_back(checkpoints, true).await?.1;
        // The undo is stored first, so that it also serves a rewind that is cut short.
        let prepared = async {
            let holder = self.set_aside(&turns).await?;
            self.keep_undo(Some(Undo { holder, after, files: files.clone() })).await
        };
        if let Err(error) = prepared.await {
            return self.files().take_back(Vec::from_iter(files), true).await.and(Err(error));
        }
        self.cut_back(position).await.map_err(|cause| Error::failed(format_args!("{cause}; {CUT_SHORT}")))?;
        Ok(Answer::of(&response))
    }

    pub(super) async fn undo_rewind(&mut self, request: &Request) -> Result<Answer> {
        let RewindUndoParams { dry_run, .. } = request.parse()?;
        self.check_idle()?;
        let Undo { holder, after, files } =
            self.stored_undo().ok_or_else(|| Error::invalid("this thread has no rewind to undo"))?;
        let held_by = holder.clone();
        let held =
            self.hub.store.read(move |reader| Ok((reader.turn_positions(&held_by)?, reader.last_position(&held_by)?)));
        let (mut turns, last) = held.await.unwrap_or_default();
        // The thread has some of them if the rewind, or an undo, was cut short. If it has gone on, none comes back.
        let ends = [after].into_iter().chain(turns.iter().map(|(id, _)| Some(id.clone())));
        let present = ends.take_while(|end| *end != self.conversation.last_turn).count();
        turns.drain(..present.min(turns.len()));
        let changes = self.files().take_back(Vec::from_iter(files), !dry_run).await?.0;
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
            self.keep_undo(None).await?;
        }
        Ok(Answer::of(&RewindResponse { turns: turns.len(), input: None, changes }))
    }

    /// Another would take the place of its undo, which alone has the turns that it did remove.
    async fn check_last_rewind_ended(&self) -> Result<()> {
        let Some((holder, last)) = self.undo_holder().zip(self.conversation.last_turn.clone()) else { return Ok(()) };
        match self.hub.store.read(move |reader| reader.turn_position(&holder, &last)).await {
            Ok(_) => Err(Error::invalid(CUT_SHORT)),
            Err(_) => Ok(()),
        }
    }

    async fn input_of(&mut self, turn: TurnId) -> Result<Option<Json>> {
        let params =
            ItemsListParams { thread_id: self.id(), turn_id: Some(turn), limit: Some(1), ..Default::default() };
        let first = self.query(move |reader, _| reader.items(&params)).await?.data.pop().map(|entry| entry.item);
        Ok(first.filter(|item| item.kind == ItemKind::UserMessage).and_then(|item| Fields::of(&item).get("content")))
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

    /// The hidden thread that has the turns of the last rewind.
    pub(super) fn undo_holder(&self) -> Option<ThreadId> {
        self.stored_undo().map(|undo| undo.holder)
    }

    /// Only the last rewind can be undone.
    async fn keep_undo(&mut self, undo: Option<Undo>) -> Result<()> {
        let (earlier, mut record) = (self.undo_holder(), self.conversation.record.clone());
        record.state.undo = undo.map(|undo| to_json(&undo));
        self.replace_record(record).await?;
        if let Some(earlier) = earlier {
            self.hub.store.delete(&earlier).await.ok();
        }
        Ok(())
    }
}
