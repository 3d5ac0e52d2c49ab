use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tieline_protocol::{AgentId, Fields, Goal, Json, ReadState, SessionId, Settings, Thread, TokenUsage, TurnId};

/// All that is stored about a thread, apart from its history.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub thread: Thread,
    pub read_state: ReadState,
    /// The thread's own times have whole seconds, which is too coarse to sort by.
    pub updated_ms: i64,
    pub recency_ms: i64,
    pub archived: bool,
    pub state: State,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    pub settings: Settings,
    /// The client's parameters that outlast one process, such as its instructions.
    pub params: Fields,
    /// The name of the client that gave it `dynamicTools`, and so alone can run them.
    pub tool_owner: Option<String>,
    /// It has had a turn. Until then it stays out of lists.
    pub begun: bool,
    /// It is still being filled. Like an ephemeral thread, it is in no list and goes when the store next opens.
    pub draft: bool,
    /// It is known only from its agent's list, and its history is yet to be copied.
    pub indexed_only: bool,
    /// Its last turn ran in its agent's own program, so the settings that count are that session's.
    pub ran_elsewhere: bool,
    /// The last turn that was copied, if another process was still writing it.
    pub unfinished_copy: Option<TurnId>,
    /// For each agent, the session that this thread was last adding to.
    pub own_sessions: BTreeMap<AgentId, SessionId>,
    /// A session that has a handoff after its last mark. It would get that twice, so it is forked at the mark.
    pub unmarked_handoff: Option<SessionId>,
    /// Some agent has had its history through a handoff, and may want to read what that left out.
    pub handed_off: bool,
    /// Text that goes to the model with the next message.
    pub context: Vec<String>,
    pub usage: Option<TokenUsage>,
    /// The fingerprint of the environment that it last ran in.
    pub environment: String,
    /// A turn was interrupted, so queued messages wait for a person to start the next.
    pub inbox_paused: bool,
    /// A native agent keeps its own.
    pub goal: Option<Goal>,
    pub title_requested: bool,
    /// What the last rewind took away.
    pub undo: Option<Json>,
}

impl Record {
    pub fn new(thread: Thread, settings: Settings) -> Self {
        Self {
            read_state: ReadState { first_unread: None, revision: format!("initial:{}", thread.id) },
            updated_ms: thread.updated_at * 1000,
            recency_ms: thread.recency_at.unwrap_or(thread.updated_at) * 1000,
            archived: false,
            state: State { settings, ..State::default() },
            thread,
        }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.thread.ephemeral || self.state.draft
    }
}
