//! What a job adds to its thread.

use rusqlite::{Connection, params};
use serde::de::DeserializeOwned;
use tieline_protocol::{JobResult, Json, ThreadId, methods::JobListParams};

use crate::{Reader, Result, columns::AsJson, reader::IDS_BY_PART, write::run};

const DEFAULT_LIMIT: u32 = 50;

/// A thread that has been deleted takes no job.
pub(crate) fn put(connection: &Connection, result: &JobResult, plan: &Json) -> Result<()> {
    run(
        connection,
        "INSERT INTO jobs SELECT NULL, id, ?2, ?3, ?4, ?5, ?6 FROM threads WHERE id = ?1
         ON CONFLICT (thread) DO UPDATE SET name = ?2, parent = ?3, ended = ?4, result = ?5, plan = ?6",
        params![
            result.thread_id.as_str(),
            result.name,
            result.parent_thread_id.as_ref().map(ThreadId::as_str),
            result.status.has_ended(),
            AsJson(result),
            plan.get(),
        ],
    )
}

impl Reader<'_> {
    pub fn job<Plan: DeserializeOwned>(self, thread: &ThreadId) -> Result<Option<(JobResult, Plan)>> {
        let jobs = self.all("SELECT result, plan FROM jobs WHERE thread = ?", [thread.as_str()], |row| {
            let (AsJson(result), AsJson(plan)) = row.try_into()?;
            Ok((result, plan))
        });
        Ok(jobs?.pop())
    }

    /// Oldest first.
    pub fn unfinished_jobs(self) -> Result<Vec<ThreadId>> {
        self.thread_ids("SELECT thread FROM jobs WHERE NOT ended ORDER BY key", [])
    }

    /// Like [`Reader::find`], but a queued job is found too, and a name means the latest job that has it.
    pub fn find_jobs(self, reference: &str) -> Result<Vec<ThreadId>> {
        self.first_found(
            reference,
            [
                "SELECT thread FROM jobs WHERE thread IN (lower(?1), (SELECT thread FROM sessions WHERE id = lower(?1)))",
                "SELECT thread FROM jobs WHERE name = ?1 ORDER BY key DESC LIMIT 1",
                &format!("SELECT thread FROM jobs WHERE thread IN ({IDS_BY_PART}) LIMIT 10"),
            ],
        )
    }

    pub fn jobs(self, params: &JobListParams) -> Result<Vec<JobResult>> {
        let parent = params.parent.as_ref().map(ThreadId::as_str);
        // An index serves only a condition that is spelled out.
        let sql = format!(
            "SELECT json_remove(result, '$.content', '$.findings', '$.filesModified', '$.worktree.diff') FROM jobs
             WHERE {} {} ORDER BY key DESC LIMIT ?2",
            if parent.is_some() { "parent = ?1" } else { "?1 IS NULL" },
            if params.unfinished { "AND NOT ended" } else { "" },
        );
        let values = params![parent, params.limit.unwrap_or(DEFAULT_LIMIT)];
        self.all(&sql, values, |row| row.get(0).map(|AsJson(result)| result))
    }
}
