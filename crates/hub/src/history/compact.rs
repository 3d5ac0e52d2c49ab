//! `tieline/history/compact`: in place, by the thread's own agent, or as a shorter copy.

use std::sync::Arc;

use tieline_protocol::{
    Error, Thread, ThreadId, Turn, TurnStatus,
    methods::{CompactParams, CompactResponse, CompactStyle, ItemEntry},
    now_ms,
};
use tieline_store::{Record, Write};
use tieline_transcripts::{Entry, Head, condense};

use super::{
    export::{play, with_history},
    filling::Filling,
    intake::discard,
};
use crate::{
    Result,
    client::Client,
    hub::Hub,
    local::{Heard, LocalClient},
    thread::{field, hold},
};

pub async fn run(hub: &Arc<Hub>, client: &Client, params: CompactParams) -> Result<CompactResponse> {
    let record = with_history(hub, client, &params.thread).await?;
    if !record.state.begun {
        return Err(Error::invalid("thread: it has nothing to compact; send it a message first"));
    }
    let thread_id = match params.new_thread {
        Some(style) => as_new_thread(hub, record, style).await?,
        None => in_place(hub, client, record.thread.id).await?,
    };
    Ok(CompactResponse { thread_id })
}

async fn in_place(hub: &Arc<Hub>, client: &Client, id: ThreadId) -> Result<ThreadId> {
    drop(hold(hub, &id).await?);
    let mut local = LocalClient::new(hub, client.context.clone());
    local.call("thread/compact/start", field("threadId", &id)).await?;
    while let Some(Heard { method, params, .. }) = local.next().await {
        match params
            .get::<Turn>("turn")
            .filter(|_| method == "turn/completed" && params.get("threadId").as_ref() == Some(&id))
        {
            Some(Turn { status: TurnStatus::Completed, .. }) => return Ok(id),
            Some(Turn { error: Some(error), .. }) => return Err(Error::failed(error.message)),
            Some(_) => break,
            None => {}
        }
    }
    Err(Error::failed("the compaction was interrupted; try again"))
}

async fn as_new_thread(hub: &Arc<Hub>, source: Record, style: CompactStyle) -> Result<ThreadId> {
    let (Record { thread: old, state, .. }, store) = (source, hub.store.clone());
    let _hold = hold(hub, &old.id).await?;
    let thread = Thread {
        forked_from_id: Some(old.id.clone()),
        // The old name must still find the old thread alone.
        name: old.name.map(|name| format!("{name} (compacted)")),
        model: old.model,
        model_provider: old.model_provider,
        reasoning_effort: old.reasoning_effort,
        git_info: old.git_info,
        project_id: old.project_id,
        tieline: old.tieline,
        ..Thread::new(old.cwd, now_ms())
    };
    let copied = hub.store.read(move |reader| {
        let mut filling = Filling::draft(&store, Head { thread, ..Head::default() }, None);
        let played = play(reader, &old.id, &mut |entry| {
            let kept = match entry {
                Entry::Turn(_) => Some(entry),
                Entry::Item(entry) => condense(&entry.item, style).map(|item| Entry::Item(ItemEntry { item, ..entry })),
                Entry::Thread(_) | Entry::Output(_) | Entry::Anchor(_) => None,
            };
            Ok(kept.map_or(Ok(()), |entry| filling.take(entry))?)
        });
        let result = played.and_then(|()| Ok(filling.finish()?));
        Ok((filling, result))
    });
    let (filling, result) = copied.await?;
    if let Err(cause) = result {
        discard(&hub.store, &filling).await;
        return Err(Error::failed(cause));
    }
    let mut record = Record::new(filling.head.thread, state.settings);
    (record.state.begun, record.state.params) = (true, state.params);
    let id = record.thread.id.clone();
    hub.store.write(&id, [Write::Publish { draft: filling.into }, Write::Record(Box::new(record))].into()).await?;
    Ok(id)
}
