//! The tools that tieline offers to models, each defined once, for `tieline mcp` and for the agents that the hub runs.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use tieline_protocol::{
    Error, Fields, ThreadId,
    methods::{ItemsCursor, ItemsListParams, ToolCallParams, ToolCallResponse, ToolListParams, ToolListResponse},
};
use tieline_transcripts::{Detail, READ_TOOL, as_data, retell};

use super::{goal_tool, list::resolve};
use crate::{
    Result,
    client::Client,
    history::search,
    hub::Hub,
    jobs::{self, Caller},
    leader, relay,
    thread::GOAL_TOOL,
};

/// Both programs cut a tool's answer at about 10,000 tokens.
const PAGE_BYTES: usize = 24_000;

pub fn list(hub: &Hub, params: &ToolListParams) -> ToolListResponse {
    let read = json!({
        "name": READ_TOOL,
        "description": "Read turns of a thread in full, with their commands and output. Use it to see how a job \
            came to its answer, or when the earlier conversation that you were given is shortened. The answer ends with the call that reads on.",
        "inputSchema": {"type": "object", "properties": {
            "threadId": {"type": "string", "description": "Default: this conversation"},
            "turn": {"type": "integer", "minimum": 1, "description": "The turn's number. Default: 1"},
            "offset": {"type": "integer", "minimum": 0, "description": "Where in the turn to go on, from an earlier answer"},
        }},
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    });
    let goal = params.caller.as_ref().map(|_| goal_tool::definition());
    let reaches_others = jobs::tools::are_offered(hub, params.caller.as_ref().filter(|id| !id.as_str().is_empty()));
    // A thread that may not lead is opened with these withheld.
    let leads =
        params.caller.is_some() && tieline_config::Config::load(&hub.home).is_ok_and(|config| config.jobs.leaders);
    ToolListResponse {
        tools: jobs::tools::definitions(hub, params.caller.as_ref())
            .into_iter()
            .chain([read, search::tool_definition()])
            .chain(relay::tools::definitions().into_iter().filter(|_| reaches_others))
            .chain(goal)
            .chain(leads.then(leader::definitions).into_iter().flatten())
            .collect(),
    }
}

pub async fn call(hub: &Arc<Hub>, client: &Arc<Client>, params: ToolCallParams) -> Result<ToolCallResponse> {
    let caller = Caller::of_model(hub, client, &params.caller).await?;
    let arguments = Fields::of(&params.arguments);
    match &*params.name {
        READ_TOOL => read(hub, client, caller.thread, arguments.parse()?).await,
        search::TOOL => search::tool(hub, client, caller.thread, arguments.parse()?).await,
        GOAL_TOOL => goal_tool::call(hub, client, caller.thread, arguments.parse()?).await,
        name if leader::TOOLS.contains(&name) => leader::call(hub, &caller, client, &params).await,
        name if relay::tools::NAMES.contains(&name) && jobs::tools::are_offered(hub, caller.thread.as_ref()) => {
            relay::tools::call(hub, caller, client, name, &arguments).await
        }
        name => {
            let answer = jobs::tools::call(hub, &caller, name, &arguments).await?;
            answer.ok_or_else(|| Error::invalid(format_args!("name: there is no tool `{name}`")))
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReadArguments {
    thread_id: Option<String>,
    turn: Option<usize>,
    #[serde(default)]
    offset: usize,
}

async fn read(
    hub: &Arc<Hub>,
    client: &Client,
    caller: Option<ThreadId>,
    arguments: ReadArguments,
) -> Result<ToolCallResponse> {
    let id = match (&arguments.thread_id, caller.clone()) {
        (Some(reference), caller) => {
            let thread = resolve(hub, client, reference).await?.thread;
            if !search::readable_by(hub, client, caller).await?(&thread.cwd) {
                return Err(Error::invalid(
                    "threadId: the user's settings keep this agent out of that thread's folder",
                ));
            }
            thread.id
        }
        (None, Some(caller)) => caller,
        (None, None) => return Err(Error::invalid("threadId: name the thread to read")),
    };
    let (number, is_own) = (arguments.turn.unwrap_or(1), caller.as_ref() == Some(&id));
    let read = hub.store.read(move |reader| {
        let count = reader.turns_up_to(&id, i64::MAX)?;
        let Some(turn) = reader.numbered_turn(&id, number)? else { return Ok(Err(count)) };
        let mut params = ItemsListParams { thread_id: id, turn_id: Some(turn), ..Default::default() };
        let mut text = String::new();
        loop {
            let page = reader.items(&params)?;
            text.extend(
                page.data
                    .iter()
                    .filter_map(|entry| retell(&entry.item, Detail::Whole))
                    .map(|passage| passage.tagged() + "\n"),
            );
            params.cursor = page.next_cursor.map(ItemsCursor::Page);
            if params.cursor.is_none() || text.len() > arguments.offset.saturating_add(PAGE_BYTES) {
                return Ok(Ok((text, count)));
            }
        }
    });
    let (text, count) =
        read.await?.map_err(|count| Error::invalid(format_args!("turn: the thread has turns 1 to {count}")))?;
    let start = text.floor_char_boundary(arguments.offset);
    let end = text.floor_char_boundary(start + PAGE_BYTES);
    let onwards = match (end < text.len(), number < count) {
        (true, _) => format!("This turn goes on: read turn {number} with offset {end}."),
        (false, true) => format!("Next: read turn {}.", number + 1),
        (false, false) => "That is the last turn.".to_owned(),
    };
    let page = if is_own { text[start..end].to_owned() } else { as_data("another thread", &text[start..end]) };
    Ok(ToolCallResponse::text(format!("Turn {number} of {count}.\n{page}\n{onwards}")))
}
