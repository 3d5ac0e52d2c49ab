//! What is written into a project, and only where the user's settings ask for it: a mirror of its threads, and a
//! record of each prompt.

use std::{
    collections::HashSet,
    fs,
    io::{self, BufWriter},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::json;
use tempfile::NamedTempFile;
use tieline_agents::Context;
use tieline_config::{Config, Observations};
use tieline_protocol::{
    Fields, Item, ItemBody, ItemId, ItemKind, Thread, ThreadId, TurnId, TurnStatus, UserInput,
    methods::{Failure, ImportStatus, Imported, SyncResponse},
};
use tieline_store::{Record, Source, Write};
use tieline_transcripts::{Entry, Format, JsonlWriter, Transcript, session_id, stamp};

use super::{
    export::play_families,
    file_error,
    intake::{Folder, Intake},
};
use crate::{
    Result,
    hub::{Hub, blocking},
    thread::hold,
};

const THREADS: &str = ".tieline/threads";
const OBSERVATIONS: &str = ".tieline/observations";
const CHANGES: [&str; 7] = [
    "turn/completed",
    "thread/started",
    "thread/reverted",
    "thread/name/updated",
    "thread/archived",
    "thread/unarchived",
    "thread/deleted",
];

/// One file is read or written at a time, so that an older state never replaces a newer.
#[derive(Default)]
pub struct Mirrors(tokio::sync::Mutex<()>);

/// Hears each notification about a thread, once what it tells of is stored.
pub fn notice(hub: &Arc<Hub>, context: &Arc<Context>, record: &Record, method: &str, params: &Fields) {
    #[derive(Deserialize)]
    struct Typed {
        r#type: ItemKind,
    }
    let is_prompt = method == "item/completed"
        && params.get("item").is_some_and(|item: Typed| item.r#type == ItemKind::UserMessage);
    let thread = &record.thread;
    if !(is_prompt || CHANGES.contains(&method))
        || !record.state.begun
        || thread.ephemeral
        || thread.parent_thread_id.is_some()
    {
        return;
    }
    let (owned_hub, context, thread, prompt) =
        (hub.clone(), context.clone(), thread.clone(), is_prompt.then(|| params.clone()));
    hub.threads.tasks.spawn(async move {
        let done = match prompt {
            Some(params) => blocking(move || observe(&context, &thread, &params)).await.flatten(),
            None => match Mirror::of(&owned_hub, &context, &thread.cwd).await {
                Ok(Some(mirror)) => mirror.refresh(&thread.id, true).await.map(drop),
                other => other.map(drop),
            },
        };
        done.unwrap_or_else(|error| tracing::warn!("cannot write into the project: {error}"));
    });
}

/// Makes a folder inside the project. A link that came with a clone cannot lead it elsewhere.
fn folder_in(project: &Path, inner: &str) -> io::Result<PathBuf> {
    Path::new(inner).iter().try_fold(project.to_owned(), |outer, name| {
        let folder = outer.join(name);
        match fs::create_dir(&folder) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
            _ if folder.symlink_metadata()?.is_dir() => Ok(folder),
            _ => Err(io::Error::other(format!("{} is a link or a file; move it aside", folder.display()))),
        }
    })
}

fn observe(context: &Context, thread: &Thread, params: &Fields) -> Result<()> {
    let wanted =
        Config::load(&context.home)?.for_folder(&context.environment, &thread.cwd, |folder| folder.observations);
    let Some(wanted @ (Observations::WithText | Observations::WithoutText)) = wanted else { return Ok(()) };
    let mut record = json!({
        "version": 1, "at": jiff::Timestamp::now().to_string(), "threadId": thread.id, "turnId": params.get::<TurnId>("turnId"),
        "agent": thread.tieline.agent, "model": thread.model, "effort": thread.reasoning_effort, "cwd": thread.cwd,
        "client": thread.originator,
    });
    if let (Observations::WithText, Some(ItemBody::UserMessage { content, .. })) =
        (wanted, params.get::<Item>("item").map(|item| item.body()))
    {
        record["prompt"] = UserInput::describe(&content).into();
    }
    let write = || {
        let folder = folder_in(&thread.cwd, OBSERVATIONS)?;
        let file = NamedTempFile::new_in(&folder)?;
        fs::write(&file, format!("{record}\n"))?;
        Ok(file.persist_noclobber(folder.join(format!("{}.json", ItemId::generate()))).map(drop)?)
    };
    write().map_err(file_error(&thread.cwd))
}

/// Takes in what came with a copy or a pull, and writes what the mirror of the client's folder lacks.
pub async fn sync_mirror(hub: &Arc<Hub>, context: &Arc<Context>, response: &mut SyncResponse) -> Result<()> {
    let Some(mirror) = Mirror::of(hub, context, &context.cwd).await? else { return Ok(()) };
    let (project, folder) = (context.cwd.clone(), mirror.folder.clone());
    let mut ids = hub
        .store
        .read(move |reader| {
            let files = fs::read_dir(folder).into_iter().flatten().flatten();
            let filed = files.filter_map(|file| {
                Some(session_id(file.file_name().to_str()?.strip_suffix(".jsonl")?)?.as_str().into())
            });
            Ok(Vec::from_iter(filed.chain(reader.roots(Some(&project))?)))
        })
        .await?;
    ids.sort();
    ids.dedup();
    let changed: HashSet<ThreadId> = response.threads.iter().map(|thread| thread.thread_id.clone()).collect();
    for id in ids {
        match mirror.refresh(&id, changed.contains(&id)).await {
            Ok(imported) => response.threads.extend(imported),
            Err(error) => response.failures.push(Failure { path: mirror.file(&id), message: error.message }),
        }
    }
    Ok(())
}

struct Mirror<'a> {
    hub: &'a Arc<Hub>,
    context: &'a Arc<Context>,
    project: PathBuf,
    folder: PathBuf,
}

impl<'a> Mirror<'a> {
    async fn of(hub: &'a Arc<Hub>, context: &'a Arc<Context>, project: &Path) -> Result<Option<Self>> {
        let (asking, cwd) = (context.clone(), project.to_owned());
        let folder = blocking(move || -> Result<_> {
            let is_on =
                Config::load(&asking.home)?.for_folder(&asking.environment, &cwd, |folder| folder.mirror) == Some(true);
            is_on.then(|| folder_in(&cwd, THREADS).map_err(file_error(&cwd))).transpose()
        });
        Ok(folder.await??.map(|folder| Self { hub, context, project: project.to_owned(), folder }))
    }

    fn file(&self, id: &ThreadId) -> PathBuf {
        self.folder.join(format!("{id}.jsonl"))
    }

    /// Makes a thread and its file agree. A file that someone else has changed is read before it is replaced.
    async fn refresh(&self, id: &ThreadId, has_changed: bool) -> Result<Option<Imported>> {
        let (_turn, path) = (self.hub.mirrors.0.lock().await, self.file(id));
        let (thread, file) = (id.clone(), path.clone());
        let found = self.hub.store.read(move |reader| {
            let now = file.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|file| stamp(&file));
            let is_ours = reader.owner(&thread.as_str().into())?.is_some();
            Ok((
                reader.record(&thread)?,
                now,
                reader.source(&file.to_string_lossy())?.map(|source| source.stamp),
                is_ours,
            ))
        });
        let (record, now, last, was_here) = found.await?;
        let is_foreign = now.is_some() && now != last;
        match record {
            // It was deleted here. What someone has added to the file since is not ours to remove.
            None if last.is_some() || was_here => {
                if now.is_some() && !is_foreign {
                    tokio::fs::remove_file(&path).await.map_err(file_error(&path))?;
                }
                Ok(None)
            }
            Some(record) if record.state.indexed_only || (record.thread.cwd != self.project && now.is_none()) => {
                Ok(None)
            }
            record => {
                let imported = if is_foreign { self.read(id, &path).await? } else { None };
                let is_stale = record.is_some_and(|record| {
                    has_changed
                        || now.is_none()
                        || (!is_foreign && now.is_some_and(|now| now.1 / 1_000_000_000 < record.thread.updated_at))
                });
                let stamp = if is_stale { Some(self.write(id, &path).await?) } else { now };
                let source = stamp.filter(|_| stamp != last).map(|stamp| Source {
                    path: path.clone(),
                    stamp,
                    cwd: self.project.clone(),
                    is_copied: true,
                });
                self.hub
                    .store
                    .write(
                        id,
                        source.map(|source| Write::Source(path.to_string_lossy().into(), source)).into_iter().collect(),
                    )
                    .await?;
                Ok(imported)
            }
        }
    }

    async fn read(&self, id: &ThreadId, path: &Path) -> Result<Option<Imported>> {
        let file = path.to_owned();
        let transcript = blocking(move || Transcript::open(&file)).await?.map_err(file_error(path))?;
        if transcript.format != Format::Jsonl {
            return Err(file_error(path)(io::Error::other("it is not tieline's JSONL; move it out of the mirror")));
        }
        let _hold = hold(self.hub, id).await?;
        let intake = Intake { held: Some(id.clone()), ..Intake::new(transcript, Folder::Fixed(self.project.clone())) };
        Ok(intake.run(self.hub, self.context).await?.into_iter().find(|thread| thread.status != ImportStatus::Skipped))
    }

    async fn write(&self, id: &ThreadId, path: &Path) -> Result<(i64, i64)> {
        let (id, folder, file) = (id.clone(), self.folder.clone(), path.to_owned());
        let written = self.hub.store.read(move |reader| {
            Ok(NamedTempFile::new_in(folder).and_then(|new| {
                let mut out = BufWriter::new(new);
                let (mut writer, mut is_running) = (JsonlWriter::new(&mut out)?, false);
                // Another copy of the project takes each turn once, so it must not get half of one.
                play_families(reader, vec![id], &mut |entry| {
                    is_running = match &entry {
                        Entry::Thread(_) => false,
                        Entry::Turn(turn) => turn.status == TurnStatus::InProgress,
                        _ => is_running,
                    };
                    if is_running { Ok(()) } else { writer.write(entry) }
                })?;
                Ok(stamp(&out.into_inner()?.persist(file)?.metadata()?))
            }))
        });
        written.await?.map_err(file_error(path))
    }
}
