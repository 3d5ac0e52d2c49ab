//! Where each request goes: to the task of the thread that it names, to a module here, or to Codex.

mod agents;
mod clean;
mod file_search;
mod file_view;
mod goal_tool;
mod groups;
mod list;
mod lookups;
mod models;
mod native_index;
mod preferences;
pub mod projects;
pub mod settings;
pub mod stand_ins;
mod tools;
mod usage;

use std::sync::Arc;

pub use clean::{prune_daily, release_checkpoints};
pub use file_search::FileSearches;
pub use file_view::{check_not_secret, holds_secrets};
pub use groups::members;
pub use list::resolve;
pub use native_index::NativeIndex;
pub use preferences::replace_token;
use serde::{Deserialize, Serialize};
use tieline_protocol::{Error, Fields, Json, ThreadId, to_json};

use crate::{
    Result, app,
    client::Request,
    history,
    host::{self, Host},
    hub::Hub,
    jobs, passthrough, thread,
};

/// Requests about one thread reach it in the order of the calls. Any other is served beside the rest.
pub fn dispatch(hub: &Arc<Hub>, request: Request) {
    if !app::takes(&request) {
        return route(hub, request);
    }
    let hub = hub.clone();
    tokio::spawn(async move {
        match app::serve(&hub, &request).await {
            Some(result) => request.reply(&result),
            None => route(&hub, request),
        }
    });
}

fn route(hub: &Arc<Hub>, request: Request) {
    match thread_of(&request) {
        Ok(Some(id)) => hub.threads.send(hub, &id, thread::Message::Request(request)),
        Ok(None) if request.method == "thread/start" => {
            drop(hub.threads.tasks.spawn(thread::start(hub.clone(), request)))
        }
        Ok(None) => {
            let hub = hub.clone();
            tokio::spawn(async move {
                let result = serve(&hub, &request).await;
                request.reply(&result);
            });
        }
        Err(error) => request.reply(&Err(error)),
    }
}

fn thread_of(request: &Request) -> Result<Option<ThreadId>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Named {
        thread_id: ThreadId,
    }
    match request.parse::<Named>() {
        Ok(named) => Ok(Some(named.thread_id)),
        Err(error) if KNOWN_THREAD_METHODS.contains(&&*request.method) => Err(error),
        Err(_) => Ok(None),
    }
}

/// For these, a missing `threadId` is the caller's mistake. Others may be new methods that need none.
const KNOWN_THREAD_METHODS: &[&str] = &[
    "turn/start",
    "turn/steer",
    "turn/interrupt",
    "thread/resume",
    "thread/fork",
    "thread/read",
    "thread/turns/list",
    "thread/items/list",
    "thread/items/read",
    "thread/timeline/list",
    "thread/metadata/list",
    "thread/attachment/add",
    "thread/attachment/list",
    "thread/attachment/remove",
    "thread/searchOccurrences",
    "thread/revert",
    "thread/rollback",
    "thread/name/set",
    "thread/archive",
    "thread/unarchive",
    "thread/delete",
    "thread/unsubscribe",
    "thread/settings/update",
    "thread/compact/start",
    "thread/shellCommand",
    "thread/goal/set",
    "thread/queue/add",
    "tieline/thread/diff",
    "tieline/thread/statistics",
    "tieline/thread/rewind",
    "tieline/thread/rewind/undo",
];

async fn serve(hub: &Arc<Hub>, request: &Request) -> Result<Json> {
    if let Some(answer) = crate::workbench::serve(hub, request).await? {
        return Ok(answer);
    }
    let client = &request.client;
    match &*request.method {
        "thread/list" => json(list::threads(hub, client, request.parse()?).await),
        "thread/loaded/list" => json(list::loaded(hub, request.parse()?)),
        "tieline/thread/find" => json(list::find(hub, client, request.parse()?).await),
        "threadSection/delete" | "project/delete" | "project/import" => groups::change(hub, request).await,
        "thread/attachmentOwner/list" => json(lookups::attachment_owners(hub, request).await),
        "getConversationSummary" => json(lookups::summary(hub, request).await),
        "gitDiffToRemote" => json(host::diff_to_remote(hub, request).await),
        "thread/search" | "thread/search/stream" => json(history::search::listed(hub, client, request.parse()?).await),
        // A search is over too soon to be worth stopping, and the protocol lets it win that race.
        "thread/search/cancel" | "thread/search/stream/cancel" => json(Ok(tieline_protocol::methods::Empty {})),
        method if method.starts_with("tieline/history/") => history::serve(hub, request).await,
        "model/list" => json(models::list(hub, request).await),
        "modelProvider/list" => json(models::providers(hub, request).await),
        "account/read" => json(models::account(hub, request).await),
        "skills/list" => json(models::skills(hub, request).await),
        "config/read" => json(settings::read(hub, request).await),
        "config/batchWrite" | "config/value/write" => settings::write(hub, request).await,
        "fuzzyFileSearch" => json(file_search::once(request.parse()?).await),
        "fuzzyFileSearch/sessionStart" => json(hub.file_searches.start(client, request.parse()?)),
        "fuzzyFileSearch/sessionUpdate" => json(hub.file_searches.update(client, request.parse()?)),
        "fuzzyFileSearch/sessionStop" => json(hub.file_searches.stop(client, request.parse()?)),
        "tieline/clean" => json(clean::clean(hub, &client.context, request.parse()?).await),
        "tieline/agent/list" => json(agents::list(hub, client, request.parse()?).await),
        "tieline/file/read" => json(file_view::read(hub, client, request.parse()?).await),
        "tieline/settings/read" => json(preferences::read(&hub.home)),
        "tieline/settings/write" => json(preferences::write(&hub.home, &request.parse()?)),
        "tieline/endpoint/save" => json(preferences::save_endpoint(&client.context, request.parse()?).await),
        "tieline/endpoint/delete" => json(preferences::delete_endpoint(&client.context, request.parse()?).await),
        "tieline/template/list" => json(preferences::list_templates(&hub.home)),
        "tieline/template/change" => json(preferences::change_template(&hub.home, request.parse()?)),
        "tieline/workspace/sync" => json(hub.agents.codex.syncs.serve(&client.context, request.parse()?).await),
        "tieline/usage/read" => json(usage::read(hub, client, request.parse()?).await),
        method if method.starts_with("tieline/job/") || method == "tieline/review/start" => {
            jobs::serve(hub, request).await
        }
        method if method.starts_with("tieline/peer/") || method.starts_with("tieline/message/") => {
            crate::relay::serve(hub, request).await
        }
        "tieline/tool/wait" => json(jobs::tools::finish_wait(hub, client, request.parse()?).await),
        "tieline/tool/list" => json(Ok(tools::list(hub, &request.parse()?))),
        "tieline/tool/call" => json(tools::call(hub, client, request.parse()?).await),
        "project/list" if passthrough::has_codex(client) => json(projects::list_codexs(hub, request).await),
        method if passthrough::has_codex(client) => passthrough::call(hub, client, method, request.fields()).await,
        _ => serve_without_codex(hub, request).await,
    }
}

async fn serve_without_codex(hub: &Hub, request: &Request) -> Result<Json> {
    let has_claude = || request.client.context.environment.program(tieline_config::Program::Claude).is_ok();
    match &*request.method {
        method if Host::has(method) => host::serve(hub, request).await,
        method if method.starts_with("project/") => json(projects::serve(hub, request).await),
        "mcpServerStatus/list" if has_claude() => settings::claude_servers(hub, request).await,
        "memory/reset" => {
            Err(Error::invalid("tieline never deletes Claude Code's memories; use /memory in Claude Code"))
        }
        method => json(stand_ins::answer(hub, request).ok_or_else(|| Error::unsupported(method))),
    }
}

/// The page of a short list that `cursor` and `limit` in `params` ask for.
pub fn page_of(all: Vec<impl Serialize>, params: &Fields) -> Result<Fields> {
    #[derive(Deserialize)]
    struct Params {
        cursor: Option<String>,
        limit: Option<usize>,
    }
    let Params { cursor, limit } = params.parse()?;
    let start = cursor.map_or(Ok(0), |cursor| cursor.parse());
    let start: usize = start.map_err(|_| Error::invalid("cursor: it is not one that this method gave"))?;
    let end = limit.map_or(usize::MAX, |limit| limit.max(1).saturating_add(start)).min(all.len());
    let page = thread::field("data", all.get(start..end).unwrap_or_default());
    Ok(page.with("nextCursor", (end < all.len()).then(|| end.to_string())))
}

pub fn json(result: Result<impl Serialize>) -> Result<Json> {
    result.map(|value| to_json(&value))
}
