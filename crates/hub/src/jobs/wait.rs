//! Waiting for jobs, with no polling on either side.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tieline_protocol::{
    Error, JobResult, Question, ThreadId,
    methods::{JobList, JobProgress, JobWaitParams},
    now_ms,
};

use super::{Caller, find, findings, finish, read, registry::Live};
use crate::{Result, client::Client, hub::Hub};

/// The wait of a person or a command. What it fetches for a session does not come to that session again.
pub async fn for_client(hub: &Arc<Hub>, client: &Arc<Client>, params: JobWaitParams) -> Result<JobList> {
    let caller = Caller::of_client(hub, client).await?.with_plain_session().await?;
    let list = wait(hub, client, &caller, params).await?;
    for job in list.jobs.iter().filter(|_| !client.left.is_cancelled()) {
        finish::note_as_fetched(hub, &caller, job).await;
    }
    Ok(list)
}

pub async fn wait(hub: &Hub, client: &Client, caller: &Caller, params: JobWaitParams) -> Result<JobList> {
    let (model, mut ids) = (caller.model.as_ref().map(|_| caller), Vec::new());
    for reference in &params.jobs {
        let id = find(hub, reference).await?;
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    let own = model.and_then(|caller| caller.thread.as_ref());
    if ids.is_empty() || own.is_some_and(|own| ids.contains(own)) {
        return Err(Error::invalid("name one or more jobs to wait for, other than yourself"));
    }
    let watched = Vec::from_iter(ids.iter().map(|id| hub.jobs.get(id.as_str()).map(|live| Watched::new(live, caller))));
    // A model can do nothing about a question but pass it on, so it is told of each one once.
    let stops_for = |live: &Live, question: &Question| {
        let is_news = || model.is_none() || live.told_question.swap(question.id, Ordering::Relaxed) != question.id;
        !(params.asks && question.is_approval) && is_news()
    };
    let settled = async {
        let follows =
            watched.iter().map(|watched| follow(client, watched.as_ref().map(|watched| &*watched.live), &stops_for));
        let mut follows = FuturesUnordered::from_iter(follows);
        while follows.next().await.is_some_and(|has_ended| has_ended && !params.any) {}
    };
    let patience =
        params.until_ms.map(|until| Duration::from_millis(u64::try_from(until.saturating_sub(now_ms())).unwrap_or(0)));
    client.left.run_until_cancelled(tokio::time::timeout(patience.unwrap_or(Duration::MAX), settled)).await;

    let mut jobs = Vec::new();
    for (id, watched) in ids.iter().zip(&watched) {
        // A reply may have begun the job again since the end that was waited for.
        jobs.push(match watched {
            Some(watched) => watched.live.result(),
            None => read(hub, id).await?,
        });
    }
    Ok(findings::merged(jobs))
}

pub async fn until_ended(hub: &Hub, id: &ThreadId) -> Result<JobResult> {
    if let Some(live) = hub.jobs.get(id.as_str()) {
        live.ended().await;
    }
    read(hub, id).await
}

/// Tells the client of each change. Returns true when the job has ended, and false when it needs a person.
async fn follow(client: &Client, live: Option<&Live>, stops_for: impl Fn(&Live, &Question) -> bool) -> bool {
    let Some(live) = live else { return true };
    let (mut changes, mut told) = (live.shown.subscribe(), None);
    loop {
        let progress = JobProgress::of(&changes.borrow_and_update());
        if progress.status.has_ended() || progress.question.as_ref().is_some_and(|question| stops_for(live, question)) {
            return progress.status.has_ended();
        }
        if told.as_ref() != Some(&progress) {
            client.notify(JobProgress::METHOD, told.insert(progress));
        }
        changes.changed().await.ok();
    }
}

/// While a job's parent waits for it, the result need not go to the parent's inbox.
struct Watched {
    live: Arc<Live>,
    by_parent: usize,
}

impl Watched {
    fn new(live: Arc<Live>, waiter: &Caller) -> Self {
        let by_parent = usize::from(waiter.started(live.parent.as_ref(), live.reports_to.as_ref()));
        live.parent_waits.fetch_add(by_parent, Ordering::Relaxed);
        Self { live, by_parent }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.live.parent_waits.fetch_sub(self.by_parent, Ordering::Relaxed);
    }
}
