//! `tieline/history/export`. It writes into the home alone, and the caller takes the file from there.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufWriter},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tempfile::NamedTempFile;
use tieline_protocol::{
    Error, ItemKind, ItemsView, MAX_OUTPUT_BYTES, Thread, ThreadId,
    methods::{
        Direction, ExportFormat, ExportParams, ExportResponse, ItemEntry, ItemsCursor, ItemsListParams,
        OutputListParams, TurnsListParams,
    },
};
use tieline_store::{Reader, Record};
use tieline_transcripts::{Entry, Head, JsonlWriter, MarkdownWriter, SessionTip, Sink};

use super::{file_error, native_files, real_path, sync::sync_sessions, sync_session};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
    methods::resolve,
};

/// A file that its caller has not taken by then, it never will.
const FILE_LIFE: Duration = Duration::from_hours(1);

pub async fn run(hub: &Arc<Hub>, client: &Client, params: ExportParams) -> Result<ExportResponse> {
    let roots = match (&params.thread, params.format) {
        (Some(_), _) if params.folder.is_some() => {
            return Err(Error::invalid("folder: it limits a bundle; give either it or a thread"));
        }
        (Some(reference), _) => vec![with_history(hub, client, reference).await?.thread.id],
        (None, ExportFormat::Jsonl) => {
            let folder = params.folder.map(|folder| real_path(&client.context.cwd.join(folder)));
            hub.store.read(move |reader| reader.roots(folder.as_deref())).await?
        }
        (None, _) => return Err(Error::invalid("format: a bundle is always JSONL; name a thread for another format")),
    };
    let unread =
        if params.format == ExportFormat::Jsonl { copy_listed(hub, client, &roots).await? } else { Vec::new() };
    let left_out = (!unread.is_empty()).then(|| {
        let ids = Vec::from_iter(unread.iter().map(ThreadId::as_str));
        format!("these sessions cannot be read, and are left out: {}", ids.join(", "))
    });
    let (native, warning) = match params.format {
        ExportFormat::Native => {
            native_file(hub, client, &roots[0]).await.map(|(path, warning)| (Some(path), warning))?
        }
        ExportFormat::Markdown | ExportFormat::Jsonl => (None, left_out),
    };
    let (folder, threads) = (hub.home.cache().join("exports"), roots.iter().filter(|id| !unread.contains(id)).count());
    let place = native.clone().unwrap_or_else(|| folder.clone());
    let write = move |reader: Reader<'_>| -> io::Result<PathBuf> {
        let mut out = BufWriter::new(new_file(&folder)?);
        match native {
            Some(native) => io::copy(&mut File::open(native)?, &mut out).map(drop)?,
            None if params.format == ExportFormat::Markdown => {
                let mut writer = MarkdownWriter::new(&mut out);
                play(reader, &roots[0], &mut |entry| writer.write(entry))?;
            }
            None => {
                let mut writer = JsonlWriter::new(&mut out)?;
                play_families(reader, roots, &mut |entry| writer.write(entry))?;
            }
        }
        Ok(out.into_inner()?.keep()?.1)
    };
    let path = hub.store.read(move |reader| Ok(write(reader))).await?.map_err(file_error(&place))?;
    Ok(ExportResponse { path, threads, warning })
}

/// The thread that `reference` names, with its history copied if it was only listed.
pub async fn with_history(hub: &Arc<Hub>, client: &Client, reference: &str) -> Result<Record> {
    let record = resolve(hub, client, reference).await?;
    if !record.state.indexed_only {
        return Ok(record);
    }
    sync_session(hub, &client.context, record.thread.id.as_str()).await?;
    let record = resolve(hub, client, record.thread.id.as_str()).await?;
    match record.state.indexed_only {
        true => Err(Error::invalid(format_args!(
            "thread: the session of {} cannot be read; open the thread once",
            record.thread.id
        ))),
        false => Ok(record),
    }
}

/// Copies the history of those among `roots` and their descendants that are only listed. Gives those that cannot be read.
async fn copy_listed(hub: &Arc<Hub>, client: &Client, roots: &[ThreadId]) -> Result<Vec<ThreadId>> {
    let uncopied = |threads: Vec<ThreadId>| hub.store.read(move |reader| reader.uncopied_among(&threads));
    let listed = uncopied(roots.to_vec()).await?;
    if !listed.is_empty() {
        sync_sessions(hub, &client.context, listed.iter().map(|id| id.as_str().into()).collect()).await?;
    }
    Ok(uncopied(listed).await?)
}

/// The file of the session that holds most of the thread.
async fn native_file(hub: &Hub, client: &Client, thread: &ThreadId) -> Result<(PathBuf, Option<String>)> {
    let id = thread.clone();
    let stored = hub.store.read(move |reader| {
        let tips = reader.tips(&id)?.into_iter().map(|tip| Ok((reader.source(tip.session.as_str())?, tip)));
        let (tips, end) = (tips.collect::<tieline_store::Result<Vec<_>>>()?, reader.last_position(&id)?);
        // A tip has no position if its session is from elsewhere, but also once a rewind has left it behind.
        let Record { thread, state, .. } = reader.record(&id)?.unwrap_or_default();
        let was_rewound =
            end == 0 || state.undo.is_some() || !reader.marks(&id, &thread.tieline.agent, end + 1)?.is_empty();
        Ok((tips.len() == 1 && !was_rewound, tips, end))
    });
    let ((is_only_source, tips, end), context) = (stored.await?, client.context.clone());
    let found = blocking(move || {
        let files = native_files(&context, |session| tips.iter().any(|(_, tip)| tip.session == *session));
        tips.into_iter().find_map(|(source, tip)| {
            let at_home = files.iter().find(|(file, _)| file.session == tip.session).map(|(file, _)| file.path.clone());
            let path = at_home.or_else(|| source.map(|source| source.path).filter(|path| path.is_file()))?;
            Some((path, tip.position.map_or(is_only_source, |position| position == end)))
        })
    });
    let hint = "use `--format jsonl`, or `tieline threads handoff` to write a session";
    let (path, is_whole) = found.await?.ok_or_else(|| {
        Error::invalid(format_args!("format: no native session of {thread} is on this machine; {hint}"))
    })?;
    Ok((
        path,
        (!is_whole).then(|| "the native session and the thread differ; JSONL has the thread as it is".to_owned()),
    ))
}

fn new_file(folder: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)?.flatten() {
        if entry
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > FILE_LIFE))
        {
            fs::remove_file(entry.path()).ok();
        }
    }
    NamedTempFile::new_in(folder)
}

/// Gives `sink` stored threads, each followed by its subagents and jobs.
pub fn play_families(reader: Reader<'_>, mut threads: Vec<ThreadId>, sink: Sink<'_>) -> io::Result<()> {
    let mut played = HashSet::new();
    threads.reverse();
    while let Some(id) = threads.pop() {
        if played.insert(id.clone()) {
            play(reader, &id, sink)?;
            threads.extend(reader.children(&id)?.into_iter().rev());
        }
    }
    Ok(())
}

/// Gives `sink` one stored thread, a page at a time.
pub fn play(reader: Reader<'_>, id: &ThreadId, sink: Sink<'_>) -> io::Result<()> {
    let has_history = |record: &Record| !record.thread.ephemeral && !record.state.indexed_only;
    let Some(Record { thread, archived, .. }) = reader.record(id)?.filter(has_history) else { return Ok(()) };
    let tips = reader.tips(id)?.into_iter().filter(|tip| tip.anchor.is_some());
    let sessions = tips.map(|tip| SessionTip { id: tip.session, anchor: tip.anchor }).collect();
    let thread = Thread { status: Default::default(), ..thread };
    sink(Entry::Thread(Box::new(Head { thread, archived, sessions, spawned_in: None })))?;
    let (sort_direction, items_view) = (Some(Direction::Asc), Some(ItemsView::NotLoaded));
    let mut turns =
        TurnsListParams { thread_id: id.clone(), sort_direction, items_view, limit: Some(u32::MAX), cursor: None };
    loop {
        let page = reader.turns(&turns)?;
        for turn in page.data {
            let mut items = ItemsListParams {
                thread_id: id.clone(),
                turn_id: Some(turn.id.clone()),
                limit: Some(u32::MAX),
                ..Default::default()
            };
            sink(Entry::Turn(Box::new(turn)))?;
            loop {
                let page = reader.items(&items)?;
                page.data.into_iter().try_for_each(|entry| play_item(reader, id, entry, sink))?;
                let Some(cursor) = page.next_cursor else { break };
                items.cursor = Some(ItemsCursor::Page(cursor));
            }
        }
        let Some(cursor) = page.next_cursor else { return Ok(()) };
        turns.cursor = Some(cursor);
    }
}

fn play_item(reader: Reader<'_>, thread: &ThreadId, entry: ItemEntry, sink: Sink<'_>) -> io::Result<()> {
    let mut may_have_more =
        entry.item.kind == ItemKind::CommandExecution && entry.item.json().len() > MAX_OUTPUT_BYTES / 2;
    let mut params = OutputListParams {
        thread_id: thread.clone(),
        turn_id: entry.turn_id.clone(),
        item_id: entry.item.id.clone(),
        cursor: None,
    };
    sink(Entry::Item(entry))?;
    while may_have_more {
        let page = reader.output(&params)?;
        page.data.into_iter().try_for_each(|text| sink(Entry::Output(text)))?;
        (may_have_more, params.cursor) = (page.next_cursor.is_some(), page.next_cursor);
    }
    Ok(())
}
