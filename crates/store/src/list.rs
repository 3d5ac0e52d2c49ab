//! Pages of the thread list.

use std::collections::BTreeMap;

use rusqlite::{params_from_iter, types::Value};
use serde::Serialize;
use tieline_protocol::{
    ReadState, Thread,
    methods::{Direction, Folders, SortKey, ThreadListParams, ThreadListResponse},
    to_json,
};

use crate::{
    Reader, Result,
    columns::AsJson,
    history::{page_size, parse_cursor, sql_order},
};

/// A `WHERE` clause and its values.
#[derive(Default)]
struct Filter {
    sql: String,
    values: Vec<Value>,
}

impl Filter {
    fn and<const N: usize>(&mut self, condition: &str, values: [Value; N]) {
        self.sql += " AND ";
        self.sql += condition;
        self.values.extend(values);
    }

    fn one_of(&mut self, column: &str, list: Option<&Vec<impl Serialize>>) {
        if let Some(list) = list {
            self.and(&format!("{column} IN (SELECT value FROM json_each(?))"), [to_json(list).to_string().into()]);
        }
    }

    fn of(params: &ThreadListParams) -> Self {
        let mut filter = Self::default();
        let non_empty = |list: &Option<Vec<String>>| list.clone().filter(|list| !list.is_empty());
        filter.and("archived = ?", [params.archived.unwrap_or(false).into()]);
        let folders = params.cwd.clone().map(|folders| match folders {
            Folders::One(folder) => vec![folder],
            Folders::Many(folders) => folders,
        });
        filter.one_of("cwd", folders.as_ref());
        filter.one_of("provider", non_empty(&params.model_providers).as_ref());
        filter.one_of("thread ->> 'originator'", non_empty(&params.originators).as_ref());
        filter.one_of("id", params.included_thread_ids.as_ref());
        filter.one_of("id NOT", params.excluded_thread_ids.as_ref());
        let by_kin = params.parent_thread_id.is_some() || params.ancestor_thread_id.is_some();
        match non_empty(&params.source_kinds) {
            Some(mut kinds) => {
                if kinds.iter().any(|kind| kind == "subAgent") {
                    kinds.extend(["Review", "Compact", "ThreadSpawn", "Other"].map(|kind| format!("subAgent{kind}")));
                }
                filter.one_of("source", Some(&kinds));
            }
            None if by_kin => {}
            // As in Codex, a plain list has the threads that a person started.
            None => filter.and("source IN ('cli', 'vscode')", []),
        }
        if let Some(section) = &params.section_id {
            filter.and("section IS ?", [section.clone().into()]);
        }
        if let Some(project) = &params.project_id {
            filter.and("project IS ?", [project.clone().into()]);
        }
        if let Some(term) = &params.search_term {
            filter.and("instr(searchable, ?)", [term.trim().to_lowercase().into()]);
        }
        if let Some(thread) = &params.attached_to_thread_id {
            filter.and("thread ->> 'attachedToThreadId' = ?", [thread.to_string().into()]);
        }
        if let Some(parent) = &params.parent_thread_id {
            filter.and("id IN (SELECT id FROM threads WHERE parent = ?)", [parent.to_string().into()]);
        }
        if let Some(ancestor) = &params.ancestor_thread_id {
            let descendants = "id IN (WITH RECURSIVE below (id) AS (
                SELECT id FROM threads WHERE parent = ? UNION SELECT threads.id FROM threads JOIN below ON parent = below.id
            ) SELECT id FROM below)";
            filter.and(descendants, [ancestor.to_string().into()]);
        }
        filter
    }
}

impl Reader<'_> {
    /// When each project's newest thread last had a message, in Unix seconds.
    pub fn project_recency(self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT project, max(recency_ms) / 1000 FROM threads
            WHERE listed AND NOT archived AND project NOT NULL GROUP BY project";
        self.all(sql, [], |row| row.try_into())
    }

    /// Every page as one, for a filter that picks few threads.
    pub fn list_whole(self, mut params: ThreadListParams) -> Result<ThreadListResponse> {
        params.limit = Some(u32::MAX);
        let mut whole = ThreadListResponse { backwards_cursor: None, ..self.list(&params)? };
        while let Some(cursor) = whole.next_cursor {
            params.cursor = Some(cursor);
            let page = self.list(&params)?;
            whole.data.extend(page.data);
            whole.read_states.get_or_insert_default().extend(page.read_states.into_iter().flatten());
            whole.next_cursor = page.next_cursor;
        }
        Ok(whole)
    }

    pub fn list(self, params: &ThreadListParams) -> Result<ThreadListResponse> {
        let column = match params.sort_key.unwrap_or_default() {
            SortKey::CreatedAt => "created_ms",
            SortKey::UpdatedAt => "updated_ms",
            SortKey::RecencyAt | SortKey::SectionPosition => "recency_ms",
        };
        let (order, onwards, _) = sql_order(params.sort_direction.unwrap_or(Direction::Desc));
        let (mut filter, limit) = (Filter::of(params), page_size(params.limit));
        if let Some(cursor) = &params.cursor {
            let (time, id): (i64, String) = parse_cursor(cursor)?;
            filter.and(&format!("({column}, id) {onwards} (?, ?)"), [time.into(), id.into()]);
        }
        let sql = format!(
            "SELECT {column}, thread, read_state FROM threads INDEXED BY threads_by_{column}
             WHERE listed {} ORDER BY {column} {order}, id {order} LIMIT {}",
            filter.sql,
            limit + 1,
        );
        type Row = (i64, AsJson<Thread>, AsJson<ReadState>);
        let mut rows = self.all(&sql, params_from_iter(filter.values), |row| Row::try_from(row))?;
        let cursor_at = |(time, AsJson(thread), _): &Row| to_json(&(time, &thread.id)).to_string();
        let (backwards_cursor, next_cursor) = (rows.first().map(cursor_at), rows.get(limit).map(cursor_at));
        rows.truncate(limit);
        let split = rows.into_iter().map(|(_, AsJson(thread), AsJson(state))| ((thread.id.clone(), state), thread));
        let (read_states, data): (BTreeMap<_, _>, _) = split.unzip();
        Ok(ThreadListResponse { data, read_states: Some(read_states), next_cursor, backwards_cursor })
    }
}
