//! `tieline/history/sync`: the sessions in the vendors' homes. A file is opened only if its size or time has changed.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    io,
    path::Path,
    sync::Arc,
};

use tieline_agents::Context;
use tieline_protocol::{
    SessionId, ThreadId,
    methods::{Failure, ImportStatus, Imported, SyncParams, SyncProgress, SyncResponse, Vendor},
};
use tieline_store::{Source, Write};
use tieline_transcripts::{SessionFile, Transcript, codex_names, session_id};

use super::{
    NativeFile, file_error,
    intake::{Folder, Intake},
    native_files, project, real_path, vendor_home,
};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
    thread::hold,
};

struct Syncing<'a> {
    hub: &'a Arc<Hub>,
    context: &'a Arc<Context>,
    /// The only folder whose sessions are wanted.
    folder: Option<&'a Path>,
    names: Option<HashMap<SessionId, String>>,
    /// The caller is the task of the thread that the session would become.
    is_held: bool,
}

enum Outcome {
    Changed(Imported),
    Unchanged,
    Elsewhere,
}

pub async fn run(hub: &Arc<Hub>, client: &Client, params: SyncParams) -> Result<SyncResponse> {
    let context = client.context.clone();
    let walk = blocking(move || (real_path(&context.cwd), native_files(&context, |_| true)));
    let (walked, sources) = tokio::join!(walk, hub.store.read(|reader| reader.sources()));
    let ((here, mut files), sources, mut response) = (walked?, sources?, SyncResponse::default());
    let folder = Some(&*here).filter(|_| !params.all);
    files.retain(|(file, _)| {
        let Some(source) = sources.get(file.session.as_str()) else { return true };
        let (is_same, is_wanted) = (source.stamp == file.stamp, folder.is_none_or(|folder| source.cwd == folder));
        response.unchanged += usize::from(is_wanted && is_same && source.is_copied);
        // A session names its folder only once it has had a prompt.
        if is_wanted { !(is_same && source.is_copied) } else { !is_same && source.cwd.as_os_str().is_empty() }
    });
    files.sort_by_key(|(file, _)| Reverse(file.stamp.1));

    let mut syncing = Syncing { hub, context: &client.context, folder, names: None, is_held: false };
    let total = files.len();
    for (done, file) in files.into_iter().enumerate() {
        if params.progress {
            client.notify(SyncProgress::METHOD, &SyncProgress { done, total });
        }
        match syncing.take_in(&file).await {
            Ok(Outcome::Changed(thread)) => response.threads.push(thread),
            Ok(Outcome::Unchanged) => response.unchanged += 1,
            Ok(Outcome::Elsewhere) => {}
            Err(error) => response.failures.push(Failure { path: file.0.path, message: error.message }),
        }
    }
    project::sync_mirror(hub, &client.context, &mut response).await?;
    Ok(response)
}

/// Brings in one session, if `name` is the id of one.
pub async fn sync_session(hub: &Arc<Hub>, context: &Arc<Context>, name: &str) -> Result<()> {
    Syncing { hub, context, folder: None, names: None, is_held: false }.take_in_named(name).await
}

/// Brings in those of these sessions that can be read, with one walk of the homes.
pub async fn sync_sessions(hub: &Arc<Hub>, context: &Arc<Context>, wanted: HashSet<SessionId>) -> Result<()> {
    let (mut syncing, context) = (Syncing { hub, context, folder: None, names: None, is_held: false }, context.clone());
    for file in blocking(move || native_files(&context, |session| wanted.contains(session))).await? {
        syncing.take_in(&file).await.ok();
    }
    Ok(())
}

/// Brings in one session for the task of a thread that the store lacks.
pub async fn adopt_session(hub: &Arc<Hub>, context: &Arc<Context>, id: &ThreadId) -> Result<()> {
    Syncing { hub, context, folder: None, names: None, is_held: true }.take_in_named(id.as_str()).await
}

impl Syncing<'_> {
    async fn take_in_named(mut self, name: &str) -> Result<()> {
        let (Some(wanted), context) = (session_id(name), self.context.clone()) else { return Ok(()) };
        match blocking(move || native_files(&context, |session| *session == wanted).pop()).await? {
            Some(file) => self.take_in(&file).await.map(drop),
            None => Ok(()),
        }
    }

    async fn take_in(&mut self, (file, profile): &NativeFile) -> Result<Outcome> {
        let path = file.path.clone();
        let opened = blocking(move || {
            Transcript::open(&path).map(|transcript| (transcript.cwd.as_deref().map(real_path), transcript))
        })
        .await?;
        let (cwd, mut transcript) = match opened {
            Ok((cwd, transcript)) => (cwd.unwrap_or_default(), transcript),
            Err(cause) if cause.kind() != io::ErrorKind::InvalidData => return Err(file_error(&file.path)(cause)),
            // It will read no better next time, so it is reported once. An empty one is about to be written.
            Err(cause) => {
                self.remember(file, Path::new(""), true).await?;
                return if file.stamp.0 == 0 { Ok(Outcome::Elsewhere) } else { Err(file_error(&file.path)(cause)) };
            }
        };
        if self.folder.is_some_and(|folder| cwd != folder) {
            return self.remember(file, &cwd, false).await.map(|()| Outcome::Elsewhere);
        }

        let (session, own) = (file.session.clone(), ThreadId::from(file.session.as_str()));
        let owner = self.hub.store.read(move |reader| {
            reader.owner(&session)?.map(|owner| Ok((reader.record(&owner)?.is_some(), owner))).transpose()
        });
        let thread = match owner.await? {
            None => own,
            Some((true, owner)) if !self.is_held => owner,
            // Its thread was deleted, or is not the one that is asked for.
            Some(_) if self.is_held => return Ok(Outcome::Unchanged),
            Some(_) => return self.remember(file, &cwd, true).await.map(|()| Outcome::Unchanged),
        };
        let _hold = match self.is_held {
            true => None,
            // A thread that is at work is writing this very file, most likely. The next sync looks again.
            false => match hold(self.hub, &thread).await {
                Ok(hold) => Some(hold),
                Err(_) => return Ok(Outcome::Unchanged),
            },
        };
        (transcript.session, transcript.thread) = (Some(file.session.clone()), Some(thread.clone()));
        let name = self.name_of(file).await?;
        let intake = Intake {
            held: Some(thread),
            is_at_home: true,
            profile: profile.clone(),
            is_original: true,
            archived: file.archived,
            name,
            ..Intake::new(transcript, Folder::Own)
        };
        let thread = intake.run(self.hub, self.context).await?.into_iter().next();
        self.remember(file, &cwd, true).await?;
        Ok(thread.filter(|thread| thread.status != ImportStatus::Skipped).map_or(Outcome::Unchanged, Outcome::Changed))
    }

    async fn name_of(&mut self, file: &SessionFile) -> Result<Option<String>> {
        if file.vendor == Vendor::Codex && self.names.is_none() {
            let home = vendor_home(self.context, Vendor::Codex);
            self.names = Some(blocking(move || codex_names(&home)).await?);
        }
        Ok(self.names.as_ref().and_then(|names| names.get(&file.session).cloned()))
    }

    /// The stamp is from before the file was read, so what was added meanwhile is found next time.
    async fn remember(&self, file: &SessionFile, cwd: &Path, is_copied: bool) -> Result<()> {
        let source = Source { path: file.path.clone(), stamp: file.stamp, cwd: cwd.to_owned(), is_copied };
        Ok(self.hub.store.write(&ThreadId::default(), [Write::Source(file.session.to_string(), source)].into()).await?)
    }
}
