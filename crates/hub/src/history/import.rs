//! `tieline/history/import`: a file that the user names.

use std::sync::Arc;

use tieline_agents::Context;
use tieline_protocol::{
    Error, SessionId, ThreadId,
    methods::{ImportParams, ImportResponse, ImportStatus},
};
use tieline_store::{Source, Write};
use tieline_transcripts::{Transcript, stamp};

use super::{
    file_error,
    intake::{Folder, Intake},
    native_files, real_path,
};
use crate::{
    Result,
    hub::{Hub, blocking},
    thread::hold,
};

pub async fn run(hub: &Arc<Hub>, context: &Arc<Context>, params: ImportParams) -> Result<ImportResponse> {
    let (path, surroundings) = (context.cwd.join(&params.path), context.clone());
    let opened = blocking(move || {
        let (file, transcript) = (path.metadata()?, Transcript::open(&path)?);
        let at_home =
            transcript.session.as_ref().and_then(|own| native_files(&surroundings, |session| session == own).pop());
        let source = Source {
            path: real_path(&path),
            stamp: stamp(&file),
            cwd: transcript.cwd.as_deref().map(real_path).unwrap_or_default(),
            is_copied: true,
        };
        let is_original = at_home.as_ref().is_some_and(|(file, _)| real_path(&file.path) == source.path);
        let is_local = source.cwd.starts_with(real_path(&surroundings.cwd));
        Ok((transcript, source, at_home, is_original, is_local))
    });
    let (transcript, source, at_home, is_original, is_local) = opened.await?.map_err(file_error(&params.path))?;
    // A thread may write in its folder, so a file from elsewhere does not get to choose a wider one.
    let keeps_folder = params.keep_folders || is_original || (is_local && transcript.vendor().is_some());
    let left = transcript.cwd.clone().filter(|_| !keeps_folder);
    let folder = if keeps_folder { Folder::OwnIfThere } else { Folder::Fixed(context.cwd.clone()) };
    let mut intake = Intake {
        replace: params.replace,
        is_at_home: at_home.is_some(),
        profile: at_home.as_ref().and_then(|(_, profile)| profile.clone()),
        is_original,
        ..Intake::new(transcript, folder)
    };

    let (session, mut _hold) = (intake.transcript.session.clone(), None);
    if let Some(session) = &session {
        let thread = thread_for(hub, session, params.replace).await?;
        _hold = Some(hold(hub, &thread).await?);
        (intake.transcript.thread, intake.held) = (Some(thread.clone()), Some(thread));
    }
    let mut threads = intake.run(hub, context).await?;
    if let (Some(left), Some(thread)) = (
        left,
        threads.first_mut().filter(|thread| matches!(thread.status, ImportStatus::Imported | ImportStatus::Replaced)),
    ) {
        thread.warning.get_or_insert(format!("it worked in {}, and goes on in this folder", left.display()));
    }
    if threads.is_empty() {
        return Err(Error::invalid(format_args!(
            "{}: it holds no conversation; give a transcript that has a prompt",
            params.path.display()
        )));
    }
    // `export --format native` finds the file by this. A session that its vendor has is left for `sync` to look at.
    if let Some(session) = session.filter(|_| at_home.is_none()) {
        hub.store.write(&ThreadId::default(), [Write::Source(session.to_string(), source)].into()).await?;
    }
    Ok(ImportResponse { threads })
}

/// The thread that has the session, or else the one that it will be.
async fn thread_for(hub: &Hub, session: &SessionId, replace: bool) -> Result<ThreadId> {
    let (own, session) = (ThreadId::from(session.as_str()), session.clone());
    let owner = hub.store.read(move |reader| reader.owner(&session)?.map_or(Ok(None), |owner| reader.record(&owner)));
    match owner.await?.map(|record| record.thread.id) {
        Some(owner) if replace && owner != own => Err(Error::invalid(format_args!(
            "replace: the session {own} is only a part of the thread {owner}; import it without replacing"
        ))),
        owner => Ok(owner.unwrap_or(own)),
    }
}
