//! Reading threads, turns and items.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Deserializer, Serialize};

use super::method;
use crate::{Item, ItemId, ItemsView, ReadState, Thread, ThreadId, Turn, TurnId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
    /// Starts a page in the other direction at this page's first entry.
    pub backwards_cursor: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Asc,
    Desc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SortKey {
    #[default]
    CreatedAt,
    UpdatedAt,
    RecencyAt,
    SectionPosition,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a folder or a list of folders")]
pub enum Folders {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ThreadListParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    pub sort_key: Option<SortKey>,
    pub sort_direction: Option<Direction>,
    pub archived: Option<bool>,
    pub cwd: Option<Folders>,
    pub search_term: Option<String>,
    pub model_providers: Option<Vec<String>>,
    pub source_kinds: Option<Vec<String>>,
    pub originators: Option<Vec<String>>,
    pub included_thread_ids: Option<Vec<ThreadId>>,
    pub excluded_thread_ids: Option<Vec<ThreadId>>,
    pub parent_thread_id: Option<ThreadId>,
    pub ancestor_thread_id: Option<ThreadId>,
    pub attached_to_thread_id: Option<ThreadId>,
    /// False leaves out the threads that are attached to another, as `thread/list` does by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include_attached_threads: Option<bool>,
    /// Null asks for the threads in no section.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub section_id: Option<Option<String>>,
    /// Null asks for the threads in no project.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub project_id: Option<Option<String>>,
}
method!("thread/list": ThreadListParams => ThreadListResponse);

/// Tells a null field from an absent one.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<Option<T>>, D::Error> {
    Deserialize::deserialize(field).map(Some)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadListResponse {
    pub data: Vec<Thread>,
    pub read_states: Option<BTreeMap<ThreadId, ReadState>>,
    pub next_cursor: Option<String>,
    pub backwards_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadReadParams {
    pub thread_id: ThreadId,
    #[serde(default)]
    pub include_turns: bool,
}
method!("thread/read": ThreadReadParams => ThreadReadResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadReadResponse {
    pub thread: Thread,
    pub read_state: Option<ReadState>,
}

/// Finds a thread by its id, a unique start or end of it, its name, or the id of a native session behind it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadFindParams {
    pub reference: String,
}
method!("tieline/thread/find": ThreadFindParams => ThreadReadResponse);

/// Newest first and with summaries of the items, unless asked otherwise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnsListParams {
    pub thread_id: ThreadId,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    pub sort_direction: Option<Direction>,
    pub items_view: Option<ItemsView>,
}
method!("thread/turns/list": TurnsListParams => Page<Turn>);

/// Oldest first, unless asked otherwise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemsListParams {
    pub thread_id: ThreadId,
    pub turn_id: Option<TurnId>,
    pub cursor: Option<ItemsCursor>,
    pub limit: Option<u32>,
    pub sort_direction: Option<Direction>,
}
method!("thread/items/list": ItemsListParams => Page<ItemEntry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase", expecting = "a cursor or an `itemId`")]
pub enum ItemsCursor {
    Page(String),
    /// The page starts after this item.
    Item {
        item_id: ItemId,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemEntry {
    pub turn_id: TurnId,
    pub item: Item,
    pub started_at_ms: Option<i64>,
    pub completed_at_ms: Option<i64>,
}

/// Pages through all that a command printed, when that is more than its item carries.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OutputListParams {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub cursor: Option<String>,
}
method!("tieline/item/output/list": OutputListParams => Page<String>);
