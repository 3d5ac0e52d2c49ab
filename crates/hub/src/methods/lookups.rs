//! Questions about threads that name none in `threadId`.

use serde::Deserialize;
use tieline_protocol::{Fields, Thread, ThreadId};
use tieline_store::AttachmentOwner;

use super::page_of;
use crate::{
    Result,
    client::Request,
    hub::Hub,
    passthrough::{self, has_codex},
    thread::{Identity, field, not_found},
};

/// A client removes a worktree that has no owner, so those that only Codex knows of count too.
pub async fn attachment_owners(hub: &Hub, request: &Request) -> Result<Fields> {
    let (identity, params): (Identity, _) = (request.parse()?, request.fields());
    let mut query = Fields::of(&identity).with("limit", 100);
    let ours =
        hub.store.read(move |reader| reader.attachment_owners(&identity.attachment_type, &identity.identity_key));
    let mut owners = ours.await?;
    while has_codex(&request.client) {
        let page = Fields::split(&passthrough::call(hub, &request.client, &request.method, query.clone()).await?);
        let mut more = page.get::<Vec<AttachmentOwner>>("data").unwrap_or_default();
        more.retain(|other| owners.iter().all(|owner| owner.thread_id != other.thread_id));
        owners.extend(more);
        let Some(cursor) = page.get::<String>("nextCursor") else { break };
        query.set("cursor", cursor);
    }
    owners.retain(|owner| params.get::<bool>("archived").is_none_or(|archived| archived == owner.archived));
    page_of(owners, &params)
}

/// Serves `getConversationSummary`.
pub async fn summary(hub: &Hub, request: &Request) -> Result<Fields> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        conversation_id: ThreadId,
    }
    let Params { conversation_id: id } = request.parse()?;
    let missing = not_found(&id);
    let record = hub.store.read(move |reader| reader.record(&id)).await?.ok_or(missing)?;
    let Thread {
        id, preview, created_at, updated_at, model_provider, cwd, cli_version, source, git_info, rest, ..
    } = record.thread;
    let time = |seconds| jiff::Timestamp::from_second(seconds).ok().map(|time| time.to_string());
    let git_info =
        git_info.map(|git| field("sha", git.sha).with("branch", git.branch).with("origin_url", git.origin_url));
    let summary = field("conversationId", id)
        .with("path", rest.get("path").and_then(|path| path.as_str()).unwrap_or_default())
        .with("preview", preview)
        .with("timestamp", time(created_at))
        .with("updatedAt", time(updated_at))
        .with("modelProvider", model_provider)
        .with("cwd", cwd)
        .with("cliVersion", cli_version)
        .with("source", source)
        .with("gitInfo", git_info);
    Ok(field("summary", summary))
}
