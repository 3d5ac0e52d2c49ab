//! Finding threads.

use std::sync::Arc;

use serde::Deserialize;
use tieline_protocol::{
    Error, Fields, ThreadId,
    methods::{Folders, SortKey, ThreadFindParams, ThreadListParams, ThreadListResponse, ThreadReadResponse},
};
use tieline_store::Record;

use crate::{Result, client::Client, history, hub::Hub, thread::field};

pub async fn threads(hub: &Arc<Hub>, client: &Client, mut params: ThreadListParams) -> Result<ThreadListResponse> {
    let absolute = |folder: &std::path::PathBuf| tieline_protocol::whole_path(&client.context.cwd, folder);
    params.cwd = params.cwd.map(|folders| match folders {
        Folders::One(folder) => Folders::One(absolute(&folder)),
        Folders::Many(folders) => Folders::Many(folders.iter().map(absolute).collect()),
    });
    // Clients ask for their default provider's threads, meaning those that they can resume. Here that is all of them.
    params.model_providers = params.model_providers.filter(|_| !client.is_codex_ui());
    params.include_attached_threads.get_or_insert(false);
    hub.native_index.refresh(hub, client).await;
    let mut page = match (params.sort_key, &params.section_id) {
        (Some(SortKey::SectionPosition), Some(Some(_))) => super::groups::section_page(hub, client, params).await?,
        _ => hub.store.read(move |reader| reader.list(&params)).await?,
    };
    page.data.iter_mut().for_each(|thread| thread.status = hub.threads.status(&thread.id));
    Ok(page)
}

#[derive(Deserialize)]
pub struct LoadedParams {
    cursor: Option<ThreadId>,
    limit: Option<usize>,
}

pub fn loaded(hub: &Hub, LoadedParams { cursor, limit }: LoadedParams) -> Result<Fields> {
    let mut ids = hub.threads.loaded();
    ids.retain(|id| cursor.as_ref().is_none_or(|cursor| id >= cursor));
    let rest = ids.split_off(limit.unwrap_or(usize::MAX).max(1).min(ids.len()));
    Ok(field("data", ids).with("nextCursor", rest.first()))
}

pub async fn find(hub: &Arc<Hub>, client: &Client, params: ThreadFindParams) -> Result<ThreadReadResponse> {
    let Record { mut thread, read_state, .. } = resolve(hub, client, &params.reference).await?;
    thread.status = hub.threads.status(&thread.id);
    Ok(ThreadReadResponse { thread, read_state: Some(read_state) })
}

/// The one thread that `reference` names: by id, a unique start or end of one, its name, or a native session's id.
pub async fn resolve(hub: &Arc<Hub>, client: &Client, reference: &str) -> Result<Record> {
    let reference = reference.trim();
    let search = || {
        let reference = reference.to_owned();
        hub.store.read(move |reader| {
            let ids = if reference.is_empty() { Vec::new() } else { reader.find(&reference)? };
            ids.iter().filter_map(|id| reader.record(id).transpose()).collect::<tieline_store::Result<Vec<Record>>>()
        })
    };
    let mut found = search().await?;
    if found.is_empty() {
        history::sync_session(hub, &client.context, reference).await?;
        found = search().await?;
    }
    if found.is_empty() {
        hub.native_index.refresh(hub, client).await;
        found = search().await?;
    }
    if found.len() > 1 {
        let ids: Vec<&str> = found.iter().map(|record| record.thread.id.as_str()).collect();
        return Err(Error::invalid(format_args!(
            "{reference:?} matches several threads; use one of: {}",
            ids.join(", ")
        )));
    }
    let hint = "`tieline threads list --all` shows every folder's threads";
    found.pop().ok_or_else(|| Error::invalid(format_args!("no thread matches {reference:?}; {hint}")))
}
