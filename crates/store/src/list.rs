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

/// Up to this many threads are quicker to sort than to look for in the order of the list.
const FEW: usize = 200;

/// A `WHERE` clause and its values.
#[derive(Default)]
struct Filter {
    sql: String,
    values: Vec<Value>,
    /// It names the keys of a few threads.
    picks_few: bool,
}

pub(crate) struct Listed {
    pub thread: Thread,
    read_state: ReadState,
    /// The time that the list is sorted by.
    time: i64,
}

impl Listed {
    /// Starts a page at this thread.
    pub fn cursor(&self) -> String {
        to_json(&(self.time, &self.thread.id)).to_string()
    }
}

impl Filter {
    fn and<const N: usize>(&mut self, condition: &str, values: [Value; N]) {
        self.sql += " AND ";
        self.sql += condition;
        self.values.extend(values);
    }

    fn pick(&mut self, ids: &str, value: String) {
        self.and(&format!("key IN (SELECT key FROM threads WHERE id IN ({ids}))"), [value.into()]);
        self.picks_few = true;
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
        match &params.included_thread_ids {
            Some(ids) if ids.len() <= FEW => filter.pick("SELECT value FROM json_each(?)", to_json(ids).to_string()),
            ids => filter.one_of("+id", ids.as_ref()),
        }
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
        match &params.project_id {
            Some(Some(project)) => {
                filter.and("+key IN (SELECT key FROM threads WHERE listed AND project = ?)", [project.clone().into()]);
            }
            Some(None) => filter.and("project IS NULL", []),
            None => {}
        }
        if let Some(term) = &params.search_term {
            filter.and("instr(searchable, ?)", [term.trim().to_lowercase().into()]);
        }
        if let Some(thread) = &params.attached_to_thread_id {
            filter.pick("SELECT id FROM threads WHERE thread ->> 'attachedToThreadId' = ?", thread.to_string());
        } else if params.include_attached_threads == Some(false) {
            filter.and("thread ->> 'attachedToThreadId' IS NULL", []);
        }
        if let Some(parent) = &params.parent_thread_id {
            filter.pick("SELECT id FROM threads WHERE parent = ?", parent.to_string());
        }
        if let Some(ancestor) = &params.ancestor_thread_id {
            let descendants = "WITH RECURSIVE below (id) AS (
                SELECT id FROM threads WHERE parent = ? UNION SELECT threads.id FROM threads JOIN below ON parent = below.id
            ) SELECT id FROM below";
            filter.pick(descendants, ancestor.to_string());
        }
        filter
    }
}

impl Reader<'_> {
    /// When each project's newest thread last had a message, in Unix seconds.
    pub fn project_recency(self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT project, max(recency_ms) / 1000 FROM threads INDEXED BY threads_by_project
            WHERE listed AND NOT archived AND project NOT NULL GROUP BY project";
        self.all(sql, [], |row| row.try_into())
    }

    /// Every page as one, for a filter that picks few threads.
    pub fn list_whole(self, params: ThreadListParams) -> Result<ThreadListResponse> {
        Ok(ThreadListResponse { backwards_cursor: None, ..self.list_up_to(&params, usize::MAX)? })
    }

    pub fn list(self, params: &ThreadListParams) -> Result<ThreadListResponse> {
        self.list_up_to(params, page_size(params.limit))
    }

    fn list_up_to(self, params: &ThreadListParams, limit: usize) -> Result<ThreadListResponse> {
        let (mut data, mut read_states) = (Vec::new(), BTreeMap::new());
        let (mut backwards_cursor, mut next_cursor) = (None, None);
        self.each_listed(params, |listed| {
            if data.len() == limit {
                next_cursor = Some(listed.cursor());
                return Ok(false);
            }
            backwards_cursor.get_or_insert_with(|| listed.cursor());
            read_states.insert(listed.thread.id.clone(), listed.read_state);
            data.push(listed.thread);
            Ok(true)
        })?;
        Ok(ThreadListResponse { data, read_states: Some(read_states), next_cursor, backwards_cursor })
    }

    /// Calls `visit` with the threads of the list, from its cursor on, for as long as it returns true.
    pub(crate) fn each_listed(
        self,
        params: &ThreadListParams,
        mut visit: impl FnMut(Listed) -> Result<bool>,
    ) -> Result<()> {
        let column = match params.sort_key.unwrap_or_default() {
            SortKey::CreatedAt => "created_ms",
            SortKey::UpdatedAt => "updated_ms",
            SortKey::RecencyAt | SortKey::SectionPosition => "recency_ms",
        };
        let (order, onwards, _) = sql_order(params.sort_direction.unwrap_or(Direction::Desc));
        let mut filter = Filter::of(params);
        if let Some(cursor) = &params.cursor {
            let (time, id): (i64, String) = parse_cursor(cursor)?;
            filter.and(&format!("({column}, id) {onwards} (?, ?)"), [time.into(), id.into()]);
        }
        let index = if filter.picks_few { "NOT INDEXED".to_owned() } else { format!("INDEXED BY threads_by_{column}") };
        let mut statement = self.0.prepare_cached(&format!(
            "SELECT {column}, thread, read_state FROM threads {index} WHERE listed {} ORDER BY {column} {order}, id {order}",
            filter.sql,
        ))?;
        let mut rows = statement.query(params_from_iter(filter.values))?;
        while let Some(row) = rows.next()? {
            let (time, AsJson(thread), AsJson(read_state)) = row.try_into()?;
            if !visit(Listed { thread, read_state, time })? {
                break;
            }
        }
        Ok(())
    }
}
