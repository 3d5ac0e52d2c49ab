use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, mpsc},
    time::Duration,
};

use rusqlite::{Connection, TransactionBehavior, params};
use tieline_protocol::ThreadId;
use tokio::sync::oneshot;

use crate::{Error, Reader, Result, Write, open, search};

/// Keeps one transaction short when many threads write at once.
const MAX_GROUP: usize = 64;
const LULL: Duration = Duration::from_secs(1);
/// About this many items are deleted in one transaction.
const DELETED_AT_ONCE: i64 = 1000;
const MAX_IDLE_READERS: usize = 3;

#[derive(Clone)]
pub struct Store {
    batches: mpsc::Sender<Batch>,
    readers: Arc<Readers>,
}

struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

struct Batch {
    thread: ThreadId,
    writes: Arc<[Write]>,
    done: oneshot::Sender<Result<()>>,
}

impl Store {
    /// Opens or makes the store. Turns that were running when it was last open now read as interrupted.
    pub fn open(path: &Path) -> Result<Self> {
        let mut connection = open::writing(path)?;
        let (batches, queue) = mpsc::channel();
        let writer = std::thread::Builder::new().name("store".to_owned()).spawn(move || {
            while let Ok(first) = index_until_next(&mut connection, &queue) {
                commit_group(&mut connection, std::iter::once(first).chain(queue.try_iter().take(MAX_GROUP)).collect());
            }
        });
        writer.map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Self { batches, readers: Arc::new(Readers { path: path.to_owned(), idle: Mutex::default() }) })
    }

    /// Queues changes to one thread, which are made all or not at all, in the order of the calls.
    /// Once the future is done, they survive a crash of this process.
    pub fn write(&self, thread: &ThreadId, writes: Arc<[Write]>) -> impl Future<Output = Result<()>> + use<> {
        let (done, committed) = oneshot::channel();
        self.batches.send(Batch { thread: thread.clone(), writes, done }).ok();
        async { committed.await.unwrap_or_else(|_| Err(Error::Failed("its writer has stopped".to_owned()))) }
    }

    /// Removes the turns from a position on.
    pub async fn truncate(&self, thread: &ThreadId, position: i64) -> Result<()> {
        self.remove_in_steps(thread, position, Write::Truncate(position)).await
    }

    pub async fn delete(&self, thread: &ThreadId) -> Result<()> {
        self.remove_in_steps(thread, 0, Write::Delete).await
    }

    /// Works from the thread's end back to `position`, so that it holds up no other's writes. `last` removes the rest.
    async fn remove_in_steps(&self, thread: &ThreadId, position: i64, last: Write) -> Result<()> {
        let sql = "SELECT turn FROM items WHERE thread = (SELECT key FROM threads WHERE id = ?) AND turn >= ?
            ORDER BY turn DESC, position DESC LIMIT 1 OFFSET ?";
        loop {
            let id = thread.clone();
            match self.read(move |reader| reader.first(sql, params![id.as_str(), position, DELETED_AT_ONCE])).await? {
                Some(step) => self.write(thread, [Write::Truncate(step)].into()).await?,
                None => return self.write(thread, [last].into()).await,
            }
        }
    }

    /// Gives the space of what was deleted back to the disk.
    pub async fn shrink(&self) -> Result<()> {
        self.on_file(open::shrink).await
    }

    /// Leaves all that is stored in the one file, which is what a user backs up.
    pub async fn settle(&self) -> Result<()> {
        self.on_file(open::empty_log).await
    }

    async fn on_file(&self, work: fn(&Path) -> Result<()>) -> Result<()> {
        let path = self.readers.path.clone();
        tokio::task::spawn_blocking(move || work(&path)).await.map_err(|error| Error::Failed(error.to_string()))?
    }

    /// Like [`Store::read`], once the search index has all that is stored.
    pub async fn read_indexed<T: Send + 'static>(
        &self,
        query: impl Fn(Reader<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let query = Arc::new(query);
        loop {
            let query = query.clone();
            match self.read(move |reader| reader.is_indexed()?.then(|| query(reader)).transpose()).await? {
                Some(answer) => return Ok(answer),
                None => self.write(&ThreadId::default(), [Write::Index].into()).await?,
            }
        }
    }

    /// Runs `query` on one snapshot, off the runtime.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let readers = self.readers.clone();
        let task = tokio::task::spawn_blocking(move || {
            let idle = || readers.idle.lock().unwrap_or_else(PoisonError::into_inner);
            let spare = idle().pop();
            let mut connection = spare.map_or_else(|| open::reading(&readers.path), Ok)?;
            let result = query(Reader(&*connection.transaction()?));
            let mut idle = idle();
            if idle.len() < MAX_IDLE_READERS {
                idle.push(connection);
            }
            result
        });
        task.await.map_err(|error| Error::Failed(error.to_string()))?
    }
}

/// Waits for the next batch, and uses a lull to bring the search index up to date.
fn index_until_next(
    connection: &mut Connection,
    queue: &mpsc::Receiver<Batch>,
) -> std::result::Result<Batch, mpsc::RecvError> {
    let mut step = || -> Result<bool> {
        let transaction = connection.transaction()?;
        let was_behind = search::index::step(&transaction)?;
        Ok(transaction.commit().map(|()| was_behind)?)
    };
    let mut next = queue.recv_timeout(LULL);
    // A search meets the same failure, and reports it.
    while matches!(next, Err(mpsc::RecvTimeoutError::Timeout)) && step().unwrap_or(false) {
        next = queue.recv_timeout(Duration::ZERO);
    }
    next.or_else(|_| queue.recv())
}

fn commit_group(connection: &mut Connection, group: Vec<Batch>) {
    let mut commit = |batches: &[Batch]| -> Result<()> {
        // Only a transaction that begins as a write waits for another writer.
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for batch in batches {
            batch.writes.iter().try_for_each(|write| write.apply(&transaction, &batch.thread))?;
        }
        Ok(transaction.commit()?)
    };
    let together = commit(&group);
    let alone = group.len() == 1;
    for batch in group {
        // One batch's failure is not the others'.
        let result = if together.is_ok() || alone { together.clone() } else { commit(std::slice::from_ref(&batch)) };
        batch.done.send(result).ok();
    }
}
