//! Search for people, for the protocol's clients and for models.

use std::{collections::HashMap, fmt::Write, path::Path, time::Duration};

use serde_json::{Value, json};
use tieline_agents::Agent;
use tieline_config::Config;
use tieline_protocol::{
    Fields, ThreadId,
    methods::{Page, SearchHit, SearchParams, SearchResponse, ThreadListParams, ThreadSearchResult, ToolCallResponse},
};
use tieline_transcripts::{READ_TOOL, as_data};
use tokio::time::timeout;

use super::real_path;
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
    passthrough::has_codex,
    thread::field,
};

pub const TOOL: &str = "search";
const TOOL_HITS: u32 = 10;
const MAX_TOOL_HITS: u32 = 40;
/// How many hits are looked through for those that a model may read.
const MAX_FILTERED_HITS: u32 = 200;
/// How long a search waits for Codex to look through the threads that only it has.
const PATIENCE: Duration = Duration::from_secs(5);

pub async fn ranked(hub: &Hub, client: &Client, mut params: SearchParams) -> Result<SearchResponse> {
    params.folder = params.folder.map(|folder| real_path(&client.context.cwd.join(folder)));
    Ok(SearchResponse { data: hub.store.read_indexed(move |reader| reader.search(&params)).await? })
}

/// Serves `thread/search`.
pub async fn listed(hub: &Hub, client: &Client, params: ThreadListParams) -> Result<Page<ThreadSearchResult>> {
    let has_uncopied = hub.store.read(|reader| reader.has_uncopied()).await? && has_codex(client);
    let elsewhere =
        if has_uncopied { found_by_codex(hub, client, &params).await.unwrap_or_default() } else { HashMap::new() };
    let mut page = hub.store.read_indexed(move |reader| reader.search_list(params.clone(), &elsewhere)).await?;
    page.data.iter_mut().for_each(|found| found.thread.status = hub.threads.status(&found.thread.id));
    Ok(page)
}

async fn found_by_codex(hub: &Hub, client: &Client, params: &ThreadListParams) -> Option<HashMap<ThreadId, String>> {
    let asked = field("searchTerm", &params.search_term)
        .with("archived", params.archived)
        .with("sourceKinds", &params.source_kinds);
    let answer = timeout(PATIENCE, hub.agents.codex.call(&client.context, "thread/search", asked.with("limit", 100)))
        .await
        .ok()?
        .ok()?;
    let found: Vec<ThreadSearchResult> = Fields::split(&answer).get("data")?;
    Some(found.into_iter().map(|found| (found.thread.id, found.snippet)).collect())
}

pub fn tool_definition() -> Value {
    json!({
        "name": TOOL,
        "description": "Search the user's earlier conversations with any agent: messages, commands, output and edits. \
            Every word must occur, and punctuation is plain text. Gives the best match of each thread.",
        "inputSchema": {"type": "object", "required": ["text"], "properties": {
            "text": {"type": "string"},
            "folder": {"type": "string", "description": "Only threads in or below this folder. Default: all"},
            "agent": {"type": "string", "description": "Only turns of this agent, such as claude or codex"},
            "limit": {"type": "integer", "minimum": 1, "maximum": MAX_TOOL_HITS},
        }},
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })
}

/// Whether the model of `caller` may read a folder's threads. What the user keeps an agent out of, it does not read either.
pub async fn readable_by(
    hub: &Hub,
    client: &Client,
    caller: Option<ThreadId>,
) -> Result<impl Fn(&Path) -> bool + use<>> {
    let caller = hub.store.read(move |reader| caller.map_or(Ok(None), |caller| reader.record(&caller))).await?;
    let agent = caller.map(|record| record.thread.tieline.agent).unwrap_or_default();
    let (config, environment) = (Config::load(&hub.home)?, client.context.environment.clone());
    Ok(move |cwd: &Path| {
        let allowed = config.for_folder(&environment, cwd, |folder| folder.agents.as_ref());
        allowed.is_none_or(|allowed| allowed.iter().any(|name| name.eq_ignore_ascii_case(agent.as_str())))
    })
}

pub async fn tool(
    hub: &Hub,
    client: &Client,
    caller: Option<ThreadId>,
    mut params: SearchParams,
) -> Result<ToolCallResponse> {
    let limit = params.limit.replace(MAX_FILTERED_HITS).unwrap_or(TOOL_HITS).clamp(1, MAX_TOOL_HITS) as usize;
    let (hits, may_read) = (ranked(hub, client, params).await?.data, readable_by(hub, client, caller.clone()).await?);
    // The caller's own thread always matches, by this very call.
    let is_wanted = move |hit: &SearchHit| Some(&hit.thread_id) != caller.as_ref() && may_read(&hit.cwd);
    let hits = blocking(move || Vec::from_iter(hits.into_iter().filter(is_wanted).take(limit))).await?;
    let mut found = String::new();
    for SearchHit { thread_id, title, cwd, agent, at_ms, turn, snippet, .. } in &hits {
        let day = jiff::Timestamp::from_millisecond(*at_ms).unwrap_or_default().strftime("%Y-%m-%d");
        writeln!(
            found,
            "threadId {thread_id}, turn {} ({agent}, {day}, {}): {title}\n  {snippet}",
            turn.unwrap_or(1),
            cwd.display()
        )
        .ok();
    }
    let text = match hits.is_empty() {
        true => "Nothing matches. Try fewer words.".to_owned(),
        false => format!("{}\nThe `{READ_TOOL}` tool gives a turn in full.", as_data("earlier threads", &found)),
    };
    Ok(ToolCallResponse::text(text))
}
