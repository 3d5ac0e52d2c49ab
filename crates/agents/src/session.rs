//! The conversation between the hub and one agent's session. Both sides speak in the protocol's own terms.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::Serialize;
use tieline_protocol::{
    AccountKind, Delta, Error, Fields, Item, ItemId, Json, SessionId, Settings, Thread, ThreadId, ThreadStatus,
    TokenUsage, Tokens, Toolset, Turn, TurnError, TurnId, UserInput,
};
use tieline_transcripts::Handoff;
use tokio::sync::mpsc;

use crate::Context;

/// The hub's end. Dropping `commands` ends the session; `events` closes once the agent has let go of it.
pub struct Session {
    pub commands: mpsc::UnboundedSender<Command>,
    pub events: mpsc::Receiver<Vec<Event>>,
}

/// The agent's end. Events go in batches, such as all that one read gave, and a full channel holds the agent back.
pub struct Port {
    pub commands: mpsc::UnboundedReceiver<Command>,
    pub events: mpsc::Sender<Vec<Event>>,
}

impl Session {
    pub fn pair() -> (Self, Port) {
        let (commands, command_receiver) = mpsc::unbounded_channel();
        let (event_sender, events) = mpsc::channel(32);
        (Self { commands, events }, Port { commands: command_receiver, events: event_sender })
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Session")
    }
}

/// What a session starts from.
#[derive(Clone)]
pub struct Open {
    pub context: Arc<Context>,
    /// `None` lets a native agent name the thread; any other agent always gets one.
    pub thread: Option<ThreadId>,
    pub settings: Settings,
    /// The session has settings of its own, which stand unless `params` name others.
    pub keeps_settings: bool,
    /// The client's parameters from starting, resuming or forking the thread, such as `developerInstructions`,
    /// `config` and `dynamicTools`. Where they name a setting, `settings` already has it.
    pub params: Fields,
    /// Places in this agent's earlier sessions, newest first. It resumes at the first that it still has, and
    /// remembers nothing after that. With none, it starts afresh.
    pub marks: Vec<Mark>,
    /// The session that this thread was last adding to. Any other is shared or was rewound, and must be forked.
    pub own_session: Option<SessionId>,
    /// The JSON Schema that the next turn's answer must follow. The hub opens another session when it changes.
    pub output_schema: Option<serde_json::Value>,
    /// Each [`Event::Allowed`] of the thread's earlier sessions.
    pub allowed: Vec<String>,
    /// Leave no native session behind.
    pub ephemeral: bool,
    /// A side turn's session: no tools, hooks, MCP servers or project settings, and as little else as can be.
    pub bare: bool,
    /// Whether the folder's own hooks, MCP servers and settings may apply.
    pub trusted: bool,
    /// tieline's own MCP server, bound to this thread. Its tools run unasked.
    pub tools: Option<McpServer>,
    /// A job's. Without it, the session has all the MCP servers and web tools in the user's settings.
    pub toolset: Option<Toolset>,
    pub extras: Extras,
}

/// What Codex clients' settings ask of an agent that does not read them itself.
#[derive(Clone, Default, PartialEq)]
pub struct Extras {
    /// Each as in Codex's `config.toml`. They may hold secrets.
    pub mcp_servers: BTreeMap<String, serde_json::Value>,
    /// How the tools in `dynamicTools` are offered.
    pub client_tools: tieline_config::AppTools,
    pub forbids_web_search: bool,
    pub forbids_memory: bool,
    /// What the model should know of the client.
    pub instructions: Option<String>,
}

impl Open {
    /// The MCP servers that it is given by name: tieline's own, and a job's.
    pub fn named_servers(&self) -> Vec<String> {
        let of_job = self.toolset.iter().flat_map(|toolset| toolset.mcp_servers.clone());
        of_job.chain(self.tools.as_ref().map(|_| McpServer::NAME.to_owned())).collect()
    }
}

/// A place in a native session that holds all that the thread shows up to `position`.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub position: i64,
    pub session: SessionId,
    /// The agent's own name for the place.
    pub anchor: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct McpServer {
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The tools that it lists and this thread must not have.
    #[serde(skip)]
    pub withheld: &'static [&'static str],
    /// The tools that need approval as any other server's do.
    #[serde(skip)]
    pub guarded: &'static [&'static str],
}

impl McpServer {
    pub const NAME: &str = "tieline";
}

/// The hub sends none of these before [`Event::Ready`]. A native agent gets only `Handoff`, `Call` and `Answer`.
#[derive(Debug)]
pub enum Command {
    /// What the thread shows and the session lacks. The model must have it by its next request.
    Handoff(Handoff),
    /// The hub has announced the turn and shown its prompt. If the agent has meanwhile begun a turn of its own,
    /// the two are one turn under this id, which ends once the prompt is answered.
    StartTurn(StartTurn),
    /// More input for the running turn. The agent completes `message` as an item once the model has it.
    /// If the turn has just ended, the agent drops it, and the hub starts another.
    Steer {
        turn: TurnId,
        message: Item,
        prompt: Prompt,
    },
    Interrupt,
    /// A client's answer to an [`Event::Ask`].
    Answer {
        ask: AskId,
        result: Result<Json, Error>,
    },
    /// A request about this thread that the hub does not serve. It gets one [`Event::Reply`].
    Call {
        call: CallId,
        method: String,
        params: Fields,
    },
}

#[derive(Clone, Debug)]
pub struct StartTurn {
    pub turn: TurnId,
    /// They differ from [`Open::settings`] only as far as [`Agent::adapts`](crate::Agent::adapts) allows.
    pub settings: Settings,
    pub task: Task,
}

#[derive(Clone, Debug)]
pub enum Task {
    Prompt(Prompt),
    Compact,
}

/// With no input and no context, it means "carry on".
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub input: Vec<UserInput>,
    /// Text for the model that the thread does not show, already marked as data where it is not trusted.
    pub context: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AskId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// The hub adds `threadId` to all that it sends on, and `turnId` where the event has a turn.
#[derive(Debug)]
pub enum Event {
    /// The first event, unless the session fails to open.
    Ready(Box<Ready>),
    /// A turn that no [`Command::StartTurn`] began, such as a report on background work.
    TurnStarted(Turn),
    /// `rest` is the notification's other fields; the hub adds the time if they lack it.
    ItemStarted {
        turn: TurnId,
        item: Item,
        rest: Fields,
    },
    /// Replaces the item of that id, also in a turn that has ended. An item that never started is started first.
    ItemCompleted {
        turn: TurnId,
        item: Item,
        rest: Fields,
    },
    /// The start or end of work that may write, and that the thread does not show.
    Unshown {
        item: Item,
        has_ended: bool,
    },
    /// May be for a completed item in an ended turn, as a background command's output is.
    Delta(Delta),
    /// The session, cut here, holds all that was completed before this event. Ignored while items are open.
    Mark(String),
    /// `spent` is new since the last such event. `usage.total` is the hub's to fill, unless the agent is native.
    Usage {
        turn: TurnId,
        spent: Tokens,
        usage: TokenUsage,
    },
    /// The agent has closed the turn's items. `anchor` is a [`Event::Mark`] for the whole turn, and is `None`
    /// when the session lacks any of it, such as a prompt that was interrupted before the model had it.
    TurnEnded {
        turn: Turn,
        anchor: Option<String>,
    },
    /// A request for the thread's clients, such as an approval. The hub withdraws it when the turn ends.
    Ask {
        ask: AskId,
        method: String,
        turn: Option<TurnId>,
        params: Fields,
    },
    AskWithdrawn(AskId),
    /// The agent's own name for calls that the user has allowed for the session.
    Allowed(String),
    /// Any other notification. It is passed on and not stored.
    Notify {
        method: String,
        turn: Option<TurnId>,
        params: Fields,
    },
    /// Something that the user should know, which does not end the turn.
    Notice(String),
    Reply {
        call: CallId,
        result: Result<Json, Error>,
    },
    /// The settings that are in force, where the agent has changed them.
    Settings(Box<Settings>),
    /// A native agent's own report of the thread's status.
    Status(ThreadStatus),
    /// How many pieces of background work are running. A session with any is not idle.
    Background(usize),
    /// The agent has set itself a prompt for later, which lasts only as long as the session.
    Scheduled,
    /// A command that runs on after its item has completed: once in progress, and once more as it ends.
    Terminal {
        turn: TurnId,
        item: Item,
        has_ended: bool,
    },
    /// A subagent. Its session needs no `Ready`, and gets the parent's followers.
    Child {
        thread: Box<Thread>,
        session: Session,
    },
    /// The last event: the session could not open, or has died. The hub ends what was open.
    Failed(TurnError),
}

impl Event {
    pub fn item_started(turn: &TurnId, item: Item) -> Self {
        Self::ItemStarted { turn: turn.clone(), item, rest: Fields::default() }
    }

    pub fn item_completed(turn: &TurnId, item: Item) -> Self {
        Self::ItemCompleted { turn: turn.clone(), item, rest: Fields::default() }
    }

    pub fn notify(method: &str, turn: Option<&TurnId>, params: &impl Serialize) -> Self {
        Self::Notify { method: method.to_owned(), turn: turn.cloned(), params: Fields::of(params) }
    }

    /// Adds text for an item to a batch, merged into the last event if that is for the same item.
    pub fn push_delta(
        events: &mut Vec<Self>,
        turn: &TurnId,
        item: &ItemId,
        stream: tieline_protocol::Stream,
        text: &str,
    ) {
        match events.last_mut() {
            Some(Self::Delta(last)) if (last.stream, &last.item, &last.turn) == (stream, item, turn) => {
                last.text += text
            }
            _ => events.push(Self::Delta(Delta {
                turn: turn.clone(),
                item: item.clone(),
                stream,
                text: text.to_owned(),
            })),
        }
    }
}

#[derive(Debug, Default)]
pub struct Ready {
    /// The native session that turns are added to, and that later marks belong to.
    pub session: Option<SessionId>,
    /// The position of the mark that it resumed at.
    pub resumed_at: Option<i64>,
    /// The same place in `session`, if that is a fork which outlives this process even with no turn added.
    pub anchor: Option<String>,
    pub context_window: Option<u64>,
    pub account: AccountKind,
    /// A native agent's answer to starting, resuming or forking its thread.
    pub description: Option<Description>,
    /// Why no turn can run for now, such as another process holding the session.
    pub read_only: Option<String>,
}

#[derive(Debug)]
pub struct Description {
    pub thread: Thread,
    pub settings: Settings,
    /// The whole answer but the thread and its history.
    pub response: Fields,
}
