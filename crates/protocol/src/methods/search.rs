//! Full-text search.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Page, method};
use crate::{AgentId, ItemId, Thread, ThreadId, TurnId};

/// Finds the threads that have every word of `text` in one item, or in their name. The best come first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchParams {
    pub text: String,
    /// In or below this folder.
    pub folder: Option<PathBuf>,
    /// In a turn that this agent ran.
    pub agent: Option<AgentId>,
    pub since_ms: Option<i64>,
    pub before_ms: Option<i64>,
    pub limit: Option<u32>,
}
method!("tieline/history/search": SearchParams => SearchResponse);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchResponse {
    pub data: Vec<SearchHit>,
}

/// A thread's best match. One in its name has no turn or item.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchHit {
    pub thread_id: ThreadId,
    pub title: String,
    pub cwd: PathBuf,
    pub agent: AgentId,
    pub at_ms: i64,
    /// From 1.
    pub turn: Option<usize>,
    pub turn_id: Option<TurnId>,
    pub item_id: Option<ItemId>,
    pub snippet: String,
}

/// A row of the answer to `thread/search`, whose parameters are those of `thread/list`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadSearchResult {
    pub thread: Thread,
    pub snippet: String,
}

/// Finds a literal text in one thread's messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OccurrencesParams {
    pub thread_id: ThreadId,
    pub search_term: String,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    #[serde(default)]
    pub tieline: OccurrenceScope,
}
method!("thread/searchOccurrences": OccurrencesParams => Page<Occurrence>);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OccurrenceScope {
    /// Also in commands and their output, edits, tool calls, plans and thinking.
    pub all_items: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Occurrence {
    pub turn_id: TurnId,
    pub item_id: ItemId,
    /// Starts a page of `thread/turns/list` at this turn.
    pub turn_cursor: String,
    pub snippet: String,
    /// In UTF-16 units.
    pub snippet_match_range: std::ops::Range<usize>,
}
