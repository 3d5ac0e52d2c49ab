//! A job's files in the home: its progress log, and what is too large for a result.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tieline_agents::Context;
use tieline_config::Home;
use tieline_protocol::{
    Error, Level, ThreadId,
    methods::{JobLogParams, JobLogResponse},
    one_line,
};

use super::{changes, file, job::Plan};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
};

const PAGE_BYTES: u64 = 1 << 20;
const LINE_CHARS: usize = 1000;

pub fn folder(home: &Home, job: &ThreadId) -> PathBuf {
    home.jobs().join(job.as_str())
}

pub fn path(home: &Home, job: &ThreadId, level: Level) -> PathBuf {
    folder(home, job).join(format!("progress-{level:?}.log"))
}

pub fn line(text: &str) -> String {
    format!("{:.0} {}\n", jiff::Timestamp::now(), one_line(text, LINE_CHARS))
}

/// The thread's history has all that the log does, so a log that cannot be written stops no work.
pub async fn append(path: &Path, lines: String) {
    let path = path.to_owned();
    let append = move || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options().create(true).append(true).open(&path)?.write_all(lines.as_bytes())
    };
    if let Ok(Err(cause)) = blocking(append).await {
        tracing::warn!("cannot write a job's log: {cause}");
    }
}

/// Writes one of a job's files in one step. It blocks.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    // `tieline clean` may have removed the folder.
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(Error::failed)?;
    file::write(&file::in_real_folder(path), text)
}

pub async fn read(
    hub: &Hub,
    client: &Client,
    JobLogParams { job, offset, follow }: JobLogParams,
) -> Result<JobLogResponse> {
    let id = super::find(hub, &job).await?;
    let mut changes = hub.jobs.get(id.as_str()).filter(|_| follow).map(|live| live.shown.subscribe());
    let path = super::read(hub, &id).await?.progress_log;
    loop {
        // A job writes to its log before it shows a change.
        let running = changes.as_mut().and_then(|changes| {
            let has_ended = changes.borrow_and_update().status.has_ended();
            (!has_ended).then_some(changes)
        });
        let bytes = blocking({
            let path = path.clone();
            move || whole_lines(&path, offset)
        });
        let bytes =
            bytes.await?.map_err(|cause| Error::failed(format_args!("cannot read {}: {cause}", path.display())))?;
        let has_changed = match running.filter(|_| bytes.is_empty()) {
            Some(changes) => client.left.run_until_cancelled(changes.changed()).await.is_some(),
            None => false,
        };
        if !has_changed {
            return Ok(JobLogResponse {
                offset: offset + bytes.len() as u64,
                text: String::from_utf8_lossy(&bytes).into_owned(),
            });
        }
    }
}

fn whole_lines(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path.exists() {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.take(PAGE_BYTES).read_to_end(&mut bytes)?;
    }
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    Ok(bytes)
}

/// Removes the files of jobs that ended before a time or whose threads are gone, and counts those jobs.
pub async fn prune(hub: &Hub, context: &Arc<Context>, before_ms: i64, dry_run: bool) -> Result<usize> {
    let all = hub.home.jobs();
    let names = blocking(move || {
        Vec::from_iter(fs::read_dir(all).into_iter().flatten().flatten().map(|found| found.file_name()))
    });
    let mut count = 0;
    for id in names.await?.iter().map(|name| ThreadId::from(&*name.to_string_lossy())) {
        let _claim = hub.jobs.claim(&id).await;
        let wanted = id.clone();
        let stored = hub.store.read(move |reader| reader.job::<Plan>(&wanted)).await?;
        if stored.is_some_and(|(result, plan)| {
            !result.status.has_ended() || plan.worktree.is_some() || plan.alive_ms >= before_ms
        }) {
            continue;
        }
        count += 1;
        let (context, id) = (context.clone(), id.clone());
        let remove = move || {
            changes::release(&context, &id)?;
            fs::remove_dir_all(folder(&context.home, &id)).map_err(Error::failed)
        };
        if !dry_run {
            blocking(remove).await??;
        }
    }
    Ok(count)
}
