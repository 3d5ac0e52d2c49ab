//! The threads that the UI has been in, as its requests show them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::value::RawValue;
use tieline_client::Hub;
use tieline_protocol::{ThreadId, methods::ThreadReadParams, parse_params};

/// The UI lists a thread's terminals whenever it turns to one, as after a fork.
const SIGNS: [&str; 4] = ["turn/start", "thread/resume", "thread/shellCommand", "thread/backgroundTerminals/list"];

/// The latest comes last.
#[derive(Default)]
pub struct Visits(Mutex<Vec<ThreadId>>);

impl Visits {
    pub fn note(&self, method: &str, params: &RawValue) {
        if SIGNS.contains(&method)
            && let Ok(ThreadReadParams { thread_id, .. }) = parse_params(params)
        {
            let mut threads = self.threads();
            threads.retain(|earlier| *earlier != thread_id);
            threads.push(thread_id);
        }
    }

    /// The latest that can be continued, which a side conversation, a title's thread and a subagent cannot.
    pub async fn last_chat(&self, hub: &Hub) -> Option<ThreadId> {
        let threads = Some(self.threads().clone()).filter(|threads| !threads.is_empty())?;
        let (client, _events) = hub.connect("tieline-tui").await.ok()?;
        for thread_id in threads.into_iter().rev() {
            let Ok(read) = client.call(&ThreadReadParams { thread_id, include_turns: false }).await else { continue };
            if !read.thread.ephemeral && read.thread.can_accept_direct_input != Some(false) {
                return Some(read.thread.id);
            }
        }
        None
    }

    fn threads(&self) -> MutexGuard<'_, Vec<ThreadId>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
