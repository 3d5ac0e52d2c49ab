//! What a side turn is told of the thread that it is for.

use tieline_protocol::{ItemBody, ItemsView, ThreadId, UserInput, head_and_tail, methods::TurnsListParams};

use crate::{Result, hub::Hub};

/// The thread's model, and the prompts and answers of its last `turns`, within `bytes`. No tool's output is in them.
pub async fn recent(hub: &Hub, thread: Option<ThreadId>, turns: u32, bytes: usize) -> Result<(Option<String>, String)> {
    let Some(thread_id) = thread else { return Ok((None, String::new())) };
    let params =
        TurnsListParams { thread_id, limit: Some(turns), items_view: Some(ItemsView::Summary), ..Default::default() };
    let read = hub.store.read(move |reader| Ok((reader.record(&params.thread_id)?, reader.turns(&params)?.data)));
    let (record, newest_first) = read.await?;
    let texts = newest_first.iter().rev().flat_map(|turn| &turn.items).filter_map(|item| match item.body() {
        ItemBody::AgentMessage { text, .. } => Some(text),
        ItemBody::UserMessage { content, .. } => Some(UserInput::describe(&content)),
        _ => None,
    });
    let chat = head_and_tail(&Vec::from_iter(texts).join("\n\n"), bytes).into_owned();
    Ok((record.map(|record| record.state.settings.model), chat))
}
