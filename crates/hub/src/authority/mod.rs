//! What a connection may do, judged by the process at its other end and never by what that process says.
//!
//! All that an agent starts stays below its keeper, and so below the hub. Threads with different sandboxes share one
//! Codex process, so it is the operating system that tells which of those descendants are confined.

pub mod os;

use std::{collections::BTreeSet, sync::Mutex};

use tieline_protocol::{Error, SessionId, methods::Descent};

use crate::{Result, registry::lock};

/// The variables in which the agents tell a command which session runs it.
pub const SESSION_VARIABLES: [&str; 2] = ["CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID"];

/// These start no program and change nothing.
const READING_METHODS: &[&str] = &[
    "thread/list",
    "thread/loaded/list",
    "thread/read",
    "thread/turns/list",
    "thread/items/list",
    "tieline/item/output/list",
    "tieline/thread/find",
    "tieline/job/list",
    "tieline/job/read",
    "tieline/job/wait",
    "tieline/job/log",
];

static USERS_PROCESSES: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// While this lives, a child of the hub and its descendants count as the user's own, as in any other terminal.
pub struct UsersProcess(u32);

impl UsersProcess {
    pub fn new(process: u32) -> Self {
        lock(&USERS_PROCESSES).insert(process);
        Self(process)
    }
}

impl Drop for UsersProcess {
    fn drop(&mut self) {
        lock(&USERS_PROCESSES).remove(&self.0);
    }
}

/// Ordered from the most free to the least.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    #[default]
    User,
    /// An agent of ours started it outside any sandbox, so it can do all that the user can.
    /// It has the session that started it, where that is known.
    Unconfined(Option<SessionId>),
    /// It runs in the sandbox of an agent of ours.
    Confined,
}

impl From<Descent> for Authority {
    fn from(descent: Descent) -> Self {
        match descent {
            Descent::User => Self::User,
            Descent::Agent => Self::Unconfined(None),
            Descent::SandboxedAgent => Self::Confined,
        }
    }
}

impl Authority {
    /// What another machine's hub is told.
    pub fn descent(&self) -> Descent {
        match self {
            Self::User => Descent::User,
            Self::Unconfined(_) => Descent::Agent,
            Self::Confined => Descent::SandboxedAgent,
        }
    }

    /// Reads the system's process table, so call it off the runtime.
    pub fn of_process(process: u32) -> Self {
        let Some(line) = line_of_descent(process) else { return Self::Confined };
        let (agent, keeper) = match line[..] {
            [.., agent, keeper, hub] if hub == std::process::id() => (agent, keeper),
            _ if os::may_be_a_confined_orphan(process) => return Self::Confined,
            _ => return Self::User,
        };
        if !os::is_as_free(process, agent) {
            return Self::Confined;
        }
        // The agent may have inherited such a variable from the client that it works for.
        let inherited = sessions_of(keeper);
        let mut sessions = line[..line.len() - 3].iter().rev().flat_map(|&process| sessions_of(process));
        Self::Unconfined(sessions.find(|session| !inherited.contains(session)))
    }

    pub fn check(&self, method: &str) -> Result<()> {
        match *self == Self::Confined && !READING_METHODS.contains(&method) {
            true => Err(Error::invalid(format_args!(
                "a command in an agent's sandbox can only read from the hub, so {method} is refused; \
                 run tieline outside the sandbox, or use the tools of `tieline mcp`"
            ))),
            false => Ok(()),
        }
    }
}

/// The process and then its ancestors. None if it has gone.
pub fn ancestry(process: u32) -> Vec<u32> {
    line_of_descent(process).unwrap_or_default()
}

pub fn is_below_hub(process: u32) -> bool {
    ancestry(process).last() == Some(&std::process::id())
}

/// The process and its ancestors, up to the hub, a terminal's program, or else the first process. `None` if it has gone, in which case
/// another one may hold its socket.
fn line_of_descent(process: u32) -> Option<Vec<u32>> {
    let mut line = vec![process];
    let is_top = |process| process <= 1 || process == std::process::id() || lock(&USERS_PROCESSES).contains(&process);
    while let Some(&last) = line.last().filter(|&&last| !is_top(last)) {
        match (os::parent(last), line.len()) {
            (Some(parent), _) => line.push(parent),
            (None, 1) => return None,
            // It is another user's and hidden from us, so it is not below the hub.
            (None, count) if os::parent(line[count - 2]) == Some(last) => break,
            // It has just ended, and its child has a new parent.
            (None, _) => drop(line.pop()),
        }
    }
    Some(line)
}

fn sessions_of(process: u32) -> Vec<SessionId> {
    let variables = os::variables(process);
    let pairs = variables.split('\0').filter_map(|pair| pair.split_once('='));
    pairs.filter(|(name, _)| SESSION_VARIABLES.contains(name)).map(|(_, session)| session.into()).collect()
}
