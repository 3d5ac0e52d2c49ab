//! One file into the store. New threads are filled hidden and then published, so a failure leaves nothing behind.

use std::{collections::HashSet, io, path::PathBuf, sync::Arc};

use tieline_agents::Context;
use tieline_protocol::{
    AgentId, ThreadId, ThreadStatus, TurnId,
    methods::{ImportStatus, Imported, Vendor},
};
use tieline_store::{Store, Write};
use tieline_transcripts::{Entry, Head, Losses, Transcript, thread_id_for};
use tokio::runtime::Handle;

use super::{
    file_error,
    filling::{Filling, Origin},
    news::News,
    publish::Publishing,
    vendor_home,
};
use crate::{
    Result,
    hub::{Hub, blocking},
    thread::at_work,
};

#[derive(Clone)]
pub struct Intake {
    pub transcript: Transcript,
    /// The thread that the caller holds. If it exists, it gets the turns that it lacks.
    pub held: Option<ThreadId>,
    /// Put the file's threads in place of those that exist.
    pub replace: bool,
    pub folder: Folder,
    /// It is a native session that its agent can resume.
    pub is_at_home: bool,
    /// That agent, if it is a profile. The thread goes on with it, and so on its account.
    pub profile: Option<AgentId>,
    /// It is the very file that its agent writes, so it has the last word on which branch is live.
    pub is_original: bool,
    /// What the vendor keeps apart from the session.
    pub archived: bool,
    pub name: Option<String>,
}

/// Which folder a thread gets.
#[derive(Clone)]
pub enum Folder {
    /// The one that it names, if it names any.
    Own,
    /// The one that it names, if that exists.
    OwnIfThere,
    Fixed(PathBuf),
}

/// One thread of the file.
enum Taken {
    Filled(Box<Filling>, Option<News>),
    Skipped(Box<Head>),
}

struct Reading {
    intake: Intake,
    store: Store,
    by_turns: bool,
    threads: Vec<Taken>,
}

impl Intake {
    pub fn new(transcript: Transcript, folder: Folder) -> Self {
        Self {
            transcript,
            held: None,
            replace: false,
            folder,
            is_at_home: false,
            profile: None,
            is_original: false,
            archived: false,
            name: None,
        }
    }

    /// A thread that cannot be changed must show before any other has been.
    async fn check_may_change(&self, hub: &Hub, threads: &[Taken]) -> Result<()> {
        for taken in threads {
            let Taken::Filled(filling, _) = taken else { continue };
            let id = &filling.head.thread.id;
            if matches!(hub.threads.status(id), ThreadStatus::Active { .. }) {
                return Err(at_work(id));
            }
            if self.replace {
                crate::jobs::check_may_delete(hub, id).await?;
            }
        }
        Ok(())
    }

    /// Says what became of each thread but the subagents. A native session with no turn has none.
    pub async fn run(self, hub: &Arc<Hub>, context: &Arc<Context>) -> Result<Vec<Imported>> {
        let (mut threads, mut losses) = self.read(hub, context, false).await?;
        if let Some(Taken::Filled(_, Some(news))) = threads.first()
            && news.has_branched()
        {
            if self.is_original {
                self.leave_branch(hub, threads, &losses).await?;
                (threads, losses) = self.read(hub, context, true).await?;
            } else {
                losses.warning =
                    Some("it has gone another way than its thread, so those turns were left out".to_owned());
            }
        }
        let mut failure = self.check_may_change(hub, &threads).await.err();
        let (mut results, mut ids) = (Vec::new(), HashSet::new());
        for taken in threads {
            let (head, status, turns) = match taken {
                Taken::Skipped(head) => (*head, ImportStatus::Skipped, 0),
                Taken::Filled(filling, _)
                    if failure.is_some()
                        || (filling.is_draft() && !filling.has_grown && self.transcript.vendor().is_some()) =>
                {
                    discard(&hub.store, &filling).await;
                    continue;
                }
                Taken::Filled(filling, _) => match (Publishing { hub, context, intake: &self }).publish(&filling).await
                {
                    Ok(ImportStatus::Skipped) => {
                        discard(&hub.store, &filling).await;
                        (filling.head, ImportStatus::Skipped, 0)
                    }
                    Ok(status) => (filling.head, status, filling.new_turns),
                    Err(error) => {
                        discard(&hub.store, &filling).await;
                        failure = Some(error);
                        continue;
                    }
                },
            };
            if !head.thread.parent_thread_id.is_some_and(|parent| ids.contains(&parent)) {
                let Losses { skipped_lines, warning } = std::mem::take(&mut losses);
                results.push(Imported { thread_id: head.thread.id.clone(), status, turns, skipped_lines, warning });
            }
            ids.insert(head.thread.id);
        }
        failure.map_or(Ok(results), Err)
    }

    async fn read(&self, hub: &Hub, context: &Context, by_turns: bool) -> Result<(Vec<Taken>, Losses)> {
        let mut reading = Reading { intake: self.clone(), store: hub.store.clone(), by_turns, threads: Vec::new() };
        let (transcript, codex_home) = (self.transcript.clone(), vendor_home(context, Vendor::Codex));
        let read = blocking(move || {
            let losses = transcript.read(&codex_home, &mut |entry| reading.take(entry).map_err(io::Error::other));
            let losses = losses.and_then(|losses| reading.close().map(|()| losses).map_err(io::Error::other));
            (reading.threads, losses)
        });
        match read.await? {
            (threads, Ok(losses)) => Ok((threads, losses)),
            (threads, Err(cause)) => {
                discard_all(&hub.store, threads).await;
                Err(file_error(&self.transcript.path)(cause))
            }
        }
    }

    /// Takes out the copies of turns that the session has taken back, unless a damaged line may be why they are missing.
    async fn leave_branch(&self, hub: &Hub, mut threads: Vec<Taken>, losses: &Losses) -> Result<()> {
        let first = threads.remove(0);
        discard_all(&hub.store, threads).await;
        if let (Taken::Filled(filling, Some(news)), Some(session), 0) =
            (first, self.transcript.session.clone(), losses.skipped_lines)
        {
            let thread = filling.into.clone();
            let position = hub.store.read(move |reader| news.abandoned_from(reader, &thread, &session)).await?;
            hub.store.write(&filling.into, position.map(Write::Truncate).into_iter().collect()).await?;
        }
        Ok(())
    }
}

/// What cannot be deleted now is hidden, and goes when the store next opens.
pub async fn discard(store: &Store, filling: &Filling) {
    if filling.is_draft() {
        store.delete(&filling.into).await.ok();
    }
}

async fn discard_all(store: &Store, threads: Vec<Taken>) {
    for taken in threads {
        if let Taken::Filled(filling, _) = taken {
            discard(store, &filling).await;
        }
    }
}

impl Reading {
    fn take(&mut self, mut entry: Entry) -> tieline_store::Result<()> {
        match (&mut entry, self.intake.profile.clone()) {
            (Entry::Thread(head), Some(profile)) => {
                (head.thread.model, head.thread.tieline.agent) = (Some(profile.to_string()), profile);
            }
            (Entry::Turn(turn), Some(profile)) => turn.tieline.agent = profile,
            _ => {}
        }
        match (entry, self.threads.last_mut()) {
            (Entry::Thread(head), _) => {
                self.close()?;
                let taken = self.begin(*head)?;
                self.threads.push(taken);
                Ok(())
            }
            (entry, Some(Taken::Filled(filling, news))) => match news.as_mut().is_none_or(|news| news.admits(&entry)) {
                true => filling.take(entry),
                false => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn close(&mut self) -> tieline_store::Result<()> {
        match self.threads.last_mut() {
            Some(Taken::Filled(filling, _)) => filling.finish(),
            _ => Ok(()),
        }
    }

    /// Whether a subagent's parent turn was taken in just now.
    fn has_taken(&self, turn: &TurnId) -> bool {
        self.threads.iter().any(|taken| matches!(taken, Taken::Filled(filling, _) if filling.turns.contains(turn)))
    }

    fn begin(&mut self, mut head: Head) -> tieline_store::Result<Taken> {
        let Intake { transcript, held, replace, is_at_home, profile, .. } = &self.intake;
        let thread = &mut head.thread;
        // Ids become file names.
        thread.id = thread_id_for(thread.id.as_str());
        thread.parent_thread_id = thread.parent_thread_id.as_ref().map(|parent| thread_id_for(parent.as_str()));
        let native = transcript.vendor().zip(transcript.session.clone()).filter(|_| self.threads.is_empty());
        let source = native.map(|(vendor, session)| {
            let agent = profile.clone().unwrap_or_else(|| vendor.name().into());
            Origin { vendor, agent, session, holds_all: *is_at_home }
        });
        let (id, native, by_turns) = (thread.id.clone(), source.clone(), self.by_turns);
        let origin = |is_held: bool| source.map(|source| Origin { holds_all: is_held && source.holds_all, ..source });
        let adds = self.threads.is_empty() && held.as_ref() == Some(&id) && !replace;
        let (state, news) = Handle::current().block_on(self.store.read(move |reader| {
            let state = reader.record(&id)?.map(|record| record.state).filter(|state| !state.indexed_only);
            let news = if adds && state.is_some() { News::read(reader, &id, native, by_turns)? } else { None };
            Ok((state, news))
        }))?;
        if let Some((news, end)) = news {
            return Ok(Taken::Filled(
                Box::new(Filling::onwards(&self.store, head, origin(end.is_held), end.position, end.open)),
                Some(news),
            ));
        }
        let is_wanted = match (state, &head.spawned_in) {
            (None, None) => true,
            (None, Some(turn)) => self.has_taken(turn),
            (Some(state), spawned_in) => *replace || (spawned_in.is_some() && state.unfinished_copy.is_some()),
        };
        Ok(match is_wanted {
            true => Taken::Filled(Box::new(Filling::draft(&self.store, head, origin(true))), None),
            false => Taken::Skipped(Box::new(head)),
        })
    }
}
