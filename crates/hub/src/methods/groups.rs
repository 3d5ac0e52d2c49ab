//! Sections and projects. Codex keeps the groups, and our list says which threads are in them.

use std::sync::Arc;

use futures_util::future::join_all;

use tieline_protocol::{
    Error, Fields, Json, ThreadId,
    methods::{SortKey, ThreadListParams, ThreadListResponse},
};

use crate::{
    Result,
    client::{Client, Request},
    hub::Hub,
    local::LocalClient,
    passthrough,
    thread::field,
};

/// Serves a request that changes the group of many threads at once.
pub async fn change(hub: &Arc<Hub>, request: &Request) -> Result<Json> {
    let (client, params) = (&request.client, request.fields());
    let answer = match request.method.starts_with("project/") && !passthrough::has_codex(client) {
        true => super::json(super::projects::serve(hub, request).await)?,
        false => {
            // Codex refuses a thread that it does not have. Each tells it of its own project below.
            let mut own = params.clone();
            own.remove("threads");
            passthrough::call(hub, client, &request.method, own).await?
        }
    };
    let (threads, method, change) = match &*request.method {
        "threadSection/delete" => {
            (members(hub, request.parse()?).await?, "thread/section/move", field("sectionId", ()))
        }
        "project/delete" => (members(hub, request.parse()?).await?, "thread/metadata/update", field("projectId", "")),
        _ => {
            let project =
                Fields::split(&answer).get::<Fields>("project").and_then(|project| project.get::<String>("id"));
            (params.get("threads").unwrap_or_default(), "thread/metadata/update", field("projectId", project))
        }
    };
    let local = LocalClient::new(hub, client.context.clone());
    join_all(threads.iter().map(|id| local.call(method, change.clone().with("threadId", id)))).await;
    Ok(answer)
}

/// The threads that `filter` picks, archived or not.
pub async fn members(hub: &Hub, mut filter: ThreadListParams) -> Result<Vec<ThreadId>> {
    let found = hub.store.read(move |reader| {
        let mut ids = Vec::new();
        for archived in [false, true] {
            filter.archived = Some(archived);
            ids.extend(reader.list_whole(filter.clone())?.data.into_iter().map(|thread| thread.id));
        }
        Ok(ids)
    });
    Ok(found.await?)
}

/// A page of one section, in the order that Codex keeps for it. Threads that Codex does not have come last.
pub async fn section_page(hub: &Hub, client: &Client, mut params: ThreadListParams) -> Result<ThreadListResponse> {
    let start = params.cursor.take().map_or(Ok(0), |cursor| cursor.parse());
    let start: usize = start.map_err(|_| Error::invalid("cursor: it is not one that this method gave"))?;
    let (limit, ours) = (params.limit.unwrap_or(25).max(1) as usize, params.clone());
    let mut page = hub.store.read(move |reader| reader.list_whole(ours)).await?;
    if page.data.len() > 1 {
        (params.sort_key, params.limit, params.model_providers) =
            (Some(SortKey::SectionPosition), Some(100), Some(Vec::new()));
        let mut order = Vec::new();
        loop {
            let listed = super::native_index::codex_page(hub, &client.context, &params, true).await?;
            order.extend(listed.data);
            params.cursor = listed.next_cursor;
            if params.cursor.is_none() {
                break;
            }
        }
        page.data
            .sort_by_cached_key(|thread| order.iter().position(|listed| listed.id == thread.id).unwrap_or(usize::MAX));
    }
    page.next_cursor = start.checked_add(limit).filter(|end| *end < page.data.len()).map(|end| end.to_string());
    page.data = page.data.into_iter().skip(start).take(limit).collect();
    Ok(page)
}
