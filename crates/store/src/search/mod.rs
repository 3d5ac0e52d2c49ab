//! Full-text search.

pub(crate) mod index;
mod query;
mod words;

use std::{cmp::Reverse, collections::HashMap, path::Path};

use index::Entry;
use query::{Match, Query};
use rusqlite::params;
use tieline_protocol::{
    AgentId, MAX_OUTPUT_BYTES, Thread, ThreadId, Turn,
    methods::{Occurrence, OccurrencesParams, Page, SearchHit, SearchParams, ThreadListParams, ThreadSearchResult},
    one_line, to_json,
};

use crate::{
    Reader, Result,
    columns::AsJson,
    history::{page_size, parse_cursor},
};

const TITLE_CHARS: usize = 100;

/// A thread's name counts most, then what was said in it, then what its tools did.
fn weight(entry: Entry) -> usize {
    match (entry.item(), entry.is_message()) {
        (None, _) => 50,
        (_, true) => 4,
        (_, false) => 1,
    }
}

fn weights(entries: &[Entry]) -> usize {
    entries.iter().copied().map(weight).sum()
}

impl Reader<'_> {
    /// For each thread that may match, its entries that may: messages first, then the rest, each newest first.
    fn candidates(self, query: &Query) -> Result<Vec<Vec<Entry>>> {
        let sql = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid";
        let entries = self.all(sql, [query.expression()], |row| row.get(0).map(Entry))?;
        let threads = entries.chunk_by(|one, next| one.thread() == next.thread()).map(|entries| {
            let mut entries = entries.to_vec();
            entries.sort_unstable_by_key(|&entry| Reverse((entry.is_message(), entry)));
            entries
        });
        Ok(threads.collect())
    }

    pub fn search(self, params: &SearchParams) -> Result<Vec<SearchHit>> {
        let (query, mut hits) = (Query::new("text", &params.text)?, Vec::new());
        let mut threads = self.candidates(&query)?;
        threads.sort_by_cached_key(|entries| Reverse((weights(entries), entries[0].item())));
        for entries in threads {
            if hits.len() == page_size(params.limit) {
                break;
            }
            if self.is_worth_reading(entries[0].thread(), params)? {
                hits.extend(self.best_hit(&entries, &query, params)?);
            }
        }
        hits.sort_by_key(|(score, hit)| Reverse((*score, hit.at_ms)));
        Ok(hits.into_iter().map(|(_, hit)| hit).collect())
    }

    /// Whether the filters may let any of a thread through. A common word has too many entries to try each.
    fn is_worth_reading(self, thread: i64, params: &SearchParams) -> Result<bool> {
        let sql = "SELECT cwd FROM threads WHERE key = ?1 AND listed
            AND (?2 IS NULL OR ?2 = thread ->> '$.tieline.agent' COLLATE NOCASE
                OR EXISTS (SELECT 1 FROM turns WHERE turns.thread = ?1 AND ?2 = turn ->> '$.tieline.agent' COLLATE NOCASE))
            AND (?3 IS NULL OR updated_ms + 1000 > ?3 OR EXISTS (SELECT 1 FROM turns WHERE turns.thread = ?1 AND running))
            AND (?4 IS NULL OR updated_ms < ?4 OR ?4 > coalesce(
                (SELECT coalesce(started_ms, completed_ms) FROM items WHERE items.thread = ?1 ORDER BY turn, position LIMIT 1), 0))";
        let values = params![thread, params.agent.as_ref().map(AgentId::as_str), params.since_ms, params.before_ms];
        let cwd: Option<String> = self.first(sql, values)?;
        Ok(cwd.is_some_and(|cwd| params.folder.as_ref().is_none_or(|folder| Path::new(&cwd).starts_with(folder))))
    }

    fn best_hit(self, entries: &[Entry], query: &Query, params: &SearchParams) -> Result<Option<(usize, SearchHit)>> {
        let sql = "SELECT thread, updated_ms FROM threads WHERE key = ?";
        let found = self.all(sql, [entries[0].thread()], |row| <(AsJson<Thread>, i64)>::try_from(row))?.pop();
        let Some((AsJson(thread), updated_ms)) = found else { return Ok(None) };
        for &entry in entries {
            let sql = "SELECT turns.turn, turns.position, items.id, coalesce(started_ms, completed_ms)
                FROM items JOIN turns ON turns.thread = items.thread AND turns.position = items.turn WHERE key = ?";
            let place =
                self.all(sql, [entry.item()], |row| <(AsJson<Turn>, i64, String, Option<i64>)>::try_from(row))?.pop();
            let agent = place.as_ref().map_or(&thread.tieline.agent, |(AsJson(turn), ..)| &turn.tieline.agent).clone();
            let at_ms = place.as_ref().and_then(|(.., at_ms)| *at_ms).unwrap_or(updated_ms);
            if params.agent.as_ref().is_some_and(|wanted| !wanted.as_str().eq_ignore_ascii_case(agent.as_str()))
                || !(params.since_ms.unwrap_or(i64::MIN)..params.before_ms.unwrap_or(i64::MAX)).contains(&at_ms)
            {
                continue;
            }
            let Some(Match { snippet, strength }) = query.find(&self.text_at(entry)?) else { continue };
            let turn = place.as_ref().map(|place| self.turns_up_to(&thread.id, place.1)).transpose()?;
            let (turn_id, item_id) = place.map(|(AsJson(turn), _, item, _)| (turn.id, item.into())).unzip();
            let title = one_line(thread.name.as_ref().unwrap_or(&thread.preview), TITLE_CHARS);
            let hit = SearchHit {
                thread_id: thread.id,
                title,
                cwd: thread.cwd,
                agent,
                at_ms,
                turn,
                turn_id,
                item_id,
                snippet,
            };
            return Ok(Some((weights(entries) + weight(entry) * strength, hit)));
        }
        Ok(None)
    }

    /// A page of the list, of the threads that match its search term. `elsewhere` has the snippets of more.
    pub fn search_list(
        self,
        mut params: ThreadListParams,
        elsewhere: &HashMap<ThreadId, String>,
    ) -> Result<Page<ThreadSearchResult>> {
        let query = Query::new("searchTerm", &params.search_term.take().unwrap_or_default())?;
        let mut candidates = HashMap::new();
        for entries in self.candidates(&query)? {
            let id: Option<String> = self.first("SELECT id FROM threads WHERE key = ?", [entries[0].thread()])?;
            candidates.extend(id.map(|id| (ThreadId::from(id), entries)));
        }
        params.included_thread_ids = Some(candidates.keys().chain(elsewhere.keys()).cloned().collect());
        let mut page = Page { data: Vec::new(), next_cursor: None, backwards_cursor: None };
        self.each_listed(&params, |listed| {
            if page.data.len() == page_size(params.limit) {
                page.next_cursor = Some(listed.cursor());
                return Ok(false);
            }
            page.backwards_cursor.get_or_insert_with(|| listed.cursor());
            let thread = listed.thread;
            let mut texts = candidates.get(&thread.id).into_iter().flatten().map(|&entry| self.text_at(entry));
            let found = texts.find_map(|text| text.map(|text| query.find(&text)).transpose()).transpose()?;
            let snippet = found.map(|found| found.snippet).or_else(|| elsewhere.get(&thread.id).cloned());
            page.data.extend(snippet.map(|snippet| ThreadSearchResult { thread, snippet }));
            Ok(true)
        })?;
        Ok(page)
    }

    pub fn occurrences(self, params: &OccurrencesParams) -> Result<Page<Occurrence>> {
        let (query, thread) = (Query::new("searchTerm", &params.search_term)?, self.key(&params.thread_id)?);
        let start: (i64, i64, usize) = params.cursor.as_deref().map(parse_cursor).transpose()?.unwrap_or_default();
        let mut page = Page { data: Vec::new(), next_cursor: None, backwards_cursor: None };
        let kinds = if params.tieline.all_items { "" } else { "AND kind IN (1, 2)" };
        let condition = format!("thread = ? AND (turn, position) >= (?, ?) {kinds} ORDER BY turn, position");
        self.each_item(&condition, [thread, start.0, start.1], |stored| {
            let text = index::text_within(&stored.item, MAX_OUTPUT_BYTES);
            for found in query.occurrences(&text) {
                let place = (stored.turn_position, stored.position, found.start);
                if place >= start && page.data.len() == page_size(params.limit) {
                    page.next_cursor = Some(to_json(&place).to_string());
                    return Ok(false);
                } else if place >= start {
                    let ((snippet, snippet_match_range), turn_cursor) =
                        (query::snippet(&text, found), place.0.to_string());
                    let (turn_id, item_id) = (stored.turn.clone(), stored.item.id.clone());
                    page.data.push(Occurrence { turn_id, item_id, turn_cursor, snippet, snippet_match_range });
                }
            }
            Ok(true)
        })?;
        Ok(page)
    }
}
