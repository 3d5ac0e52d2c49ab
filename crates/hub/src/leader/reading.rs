//! A chat's items for its leader, in pages that a tool's answer can hold.

use serde::Serialize;
use tieline_protocol::{
    Fields, ThreadId, head_and_tail,
    methods::{ItemEntry, ItemsCursor, ItemsListParams},
};
use tieline_transcripts::{Detail, retell};

use super::Status;
use crate::{Result, hub::Hub, thread::field};

const PAGE_BYTES: usize = 16_000;
const ITEM_BYTES: usize = 6_000;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    items: Vec<Fields>,
    /// The last item that has been read.
    cursor: Option<String>,
    pub has_more: bool,
}

pub async fn page(hub: &Hub, thread: ThreadId, cursor: Option<String>) -> Result<Page> {
    let is_working = Status::now(hub, &thread) != Status::Idle;
    let after = cursor.as_deref().map(|item| ItemsCursor::Item { item_id: item.into() });
    let params = ItemsListParams { thread_id: thread, cursor: after, limit: Some(100), ..Default::default() };
    let (stored, last_turn) =
        hub.store.read(move |reader| Ok((reader.items(&params)?, reader.last_turn(&params.thread_id)?))).await?;
    let (mut page, mut bytes) = (Page { cursor, has_more: stored.next_cursor.is_some(), ..Page::default() }, 0);
    for ItemEntry { turn_id, item, completed_at_ms, .. } in stored.data {
        // The cursor must not pass an item that is still growing.
        let is_open = is_working && completed_at_ms.is_none() && Some(&turn_id) == last_turn.as_ref();
        if is_open || bytes >= PAGE_BYTES {
            page.has_more = !is_open;
            break;
        }
        if let Some(passage) = retell(&item, Detail::Whole) {
            let text = head_and_tail(&passage.text, ITEM_BYTES);
            bytes += text.len() + 100;
            page.items.push(
                field("turnId", turn_id).with("role", format!("{:?}", passage.role).to_lowercase()).with("text", text),
            );
        }
        page.cursor = Some(item.id.to_string());
    }
    Ok(page)
}
