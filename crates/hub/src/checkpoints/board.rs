//! When the tools of all threads were at work in one working tree.

use std::{
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tieline_agents::Context;
use tieline_protocol::{CommandAction, Fields, Item, ItemBody, ItemId, ItemKind, ItemStatus, ThreadId, now_ms};
use tieline_workspace::{Activity, Snapshots, Tool};
use tokio::sync::{OnceCell, watch};

use crate::{Result, hub::blocking, registry::lock};

/// The kernel stamps files by a clock that lags this far at most.
const FILE_CLOCK_LAG_MS: i64 = 10;
/// Codex gives a command 150 ms to fail before it reports that it has started it.
const REPORT_LAG_MS: i64 = 250;
const USER_SHELL: &str = "userShell";
const STILL_RUNNING: i64 = i64::MAX;

pub struct Board {
    context: Arc<Context>,
    root: PathBuf,
    snapshots: OnceCell<Arc<Snapshots>>,
    spans: Mutex<Vec<Span>>,
    /// When each turn that is being recorded began.
    readers: Mutex<Vec<(ThreadId, i64)>>,
    /// Signals the moments that are worth a snapshot.
    pub(super) moments: watch::Sender<()>,
}

#[derive(Clone)]
struct Span {
    thread: ThreadId,
    item: ItemId,
    time: Range<i64>,
    tool: Tool,
    /// It is the user's own command, and no thread's.
    is_users: bool,
    /// Its item is open, but the thread waits for a person.
    is_paused: bool,
    /// It runs in the background, and has yet to complete.
    may_be_server: bool,
}

/// Notes the work of one thread, or of its subagents, on a board.
#[derive(Clone)]
pub struct Pen {
    pub(super) board: Arc<Board>,
    pub(super) thread: ThreadId,
}

/// What kind of writing an item stands for, if any.
fn tool_of(item: &Item) -> Option<Tool> {
    if !matches!(item.kind, ItemKind::CommandExecution | ItemKind::Other) || item.is_done_elsewhere() {
        return None;
    }
    let may_write = |action: &CommandAction| matches!(action, CommandAction::Unknown { .. });
    match item.body() {
        ItemBody::CommandExecution { status: ItemStatus::Declined, .. }
        | ItemBody::FileChange { status: ItemStatus::Declined, .. } => None,
        ItemBody::CommandExecution { command_actions, .. } => {
            (command_actions.is_empty() || command_actions.iter().any(may_write)).then_some(Tool::Command)
        }
        ItemBody::FileChange { changes, status } => {
            Some(Tool::Edit(if status == ItemStatus::Failed { Vec::new() } else { changes }))
        }
        _ => None,
    }
}

/// Whether the item is the thread's own work, and may have written.
pub fn may_have_written(item: &Item) -> bool {
    tool_of(item).is_some() && !has_source(item, USER_SHELL)
}

fn has_source(item: &Item, name: &str) -> bool {
    matches!(item.body(), ItemBody::CommandExecution { source, .. } if source == name)
}

impl Board {
    pub(super) fn new(context: Arc<Context>, root: PathBuf) -> Self {
        Self {
            context,
            root,
            snapshots: OnceCell::new(),
            spans: Mutex::default(),
            readers: Mutex::default(),
            moments: watch::Sender::new(()),
        }
    }

    pub(super) async fn snapshots(&self) -> Result<Arc<Snapshots>> {
        let (context, root) = (self.context.clone(), self.root.clone());
        let open = async || {
            blocking(move || Ok(Arc::new(Snapshots::open(&context.home, &context.environment, &root)?))).await?
        };
        self.snapshots.get_or_try_init(open).await.cloned()
    }
}

impl Pen {
    /// `rest` is the notification's other fields, which have the agent's own times if it gives any.
    pub fn item_started(&self, item: &Item, rest: &Fields) {
        if let Some(tool) = tool_of(item) {
            let is_late = has_source(item, "unifiedExecStartup");
            let start = rest.get("startedAtMs").unwrap_or_else(now_ms)
                - if is_late { REPORT_LAG_MS } else { FILE_CLOCK_LAG_MS };
            // No tool is older than its turn.
            let start = lock(&self.board.readers)
                .iter()
                .find(|(thread, _)| *thread == self.thread)
                .map_or(start, |(_, since)| start.max(*since));
            let mut spans = lock(&self.board.spans);
            // Claude Code shows all of a message's calls while the first one waits. Codex shows only one that runs.
            let is_paused = !is_late && spans.iter().any(|span| span.thread == self.thread && span.is_paused);
            let (thread, time) = (self.thread.clone(), start..if is_paused { start } else { STILL_RUNNING });
            spans.push(Span {
                thread,
                item: item.id.clone(),
                time,
                tool,
                is_users: has_source(item, USER_SHELL),
                is_paused,
                may_be_server: false,
            });
            self.board.moments.send_replace(());
        }
    }

    pub fn item_completed(&self, item: &Item, rest: &Fields) {
        let Some(tool) = tool_of(item) else {
            return lock(&self.board.spans).retain(|span| !self.owns(span, &item.id));
        };
        if !lock(&self.board.spans).iter().any(|span| self.owns(span, &item.id)) {
            self.item_started(item, rest);
        }
        let (end, mut spans) = (rest.get("completedAtMs").unwrap_or_else(now_ms), lock(&self.board.spans));
        for span in spans.iter_mut().filter(|span| self.owns(span, &item.id)) {
            span.is_paused = false;
            (span.time.end, span.tool) =
                (if span.time.end == STILL_RUNNING { end } else { span.time.end }, tool.clone());
        }
        self.board.moments.send_replace(());
    }

    /// For a command whose call has returned. It counts only if it completes within the turn: a server runs for hours,
    /// and would claim all that a person does meanwhile.
    pub fn item_in_background(&self, item: &Item, has_ended: bool) {
        let mut rest = item.clone();
        rest.id = format!("{} in the background", item.id).into();
        if !has_ended {
            self.item_started(&rest, &Fields::default());
        }
        let has_completed = matches!(item.body(), ItemBody::CommandExecution { status: ItemStatus::Completed, .. });
        let mut spans = lock(&self.board.spans);
        spans.retain(|span| !has_ended || has_completed || !self.owns(span, &rest.id));
        for span in spans.iter_mut().filter(|span| self.owns(span, &rest.id)) {
            span.may_be_server = !has_ended;
            if has_ended {
                (span.time.end, span.is_paused) = (span.time.end.min(now_ms()), false);
            }
        }
        self.board.moments.send_replace(());
    }

    /// While a person is being asked, the thread's tools may not be at work, and the person may well be.
    pub fn pause(&self) {
        for span in
            lock(&self.board.spans).iter_mut().filter(|span| self.is_own(span) && span.time.end == STILL_RUNNING)
        {
            (span.time.end, span.is_paused) = (now_ms(), true);
        }
    }

    pub fn resume(&self) {
        let (mut spans, mut resumed) = (lock(&self.board.spans), Vec::new());
        for span in spans.iter_mut().filter(|span| span.thread == self.thread && span.is_paused) {
            span.is_paused = false;
            resumed.push(Span { time: now_ms() - FILE_CLOCK_LAG_MS..STILL_RUNNING, ..span.clone() });
        }
        spans.extend(resumed);
    }

    fn is_own(&self, span: &Span) -> bool {
        span.thread == self.thread && !span.is_users
    }

    fn owns(&self, span: &Span, item: &ItemId) -> bool {
        span.thread == self.thread && span.item == *item
    }

    /// Has the board keep what happens from now on, for [`Pen::take_activities`].
    pub(super) fn begin_turn(&self) {
        lock(&self.board.readers).push((self.thread.clone(), now_ms()));
    }

    /// Ends the thread's spans, and gives everyone's since its turn began.
    pub(super) fn take_activities(&self) -> Vec<Activity> {
        let (mut spans, mut readers, now) = (lock(&self.board.spans), lock(&self.board.readers), now_ms());
        let Some((_, since)) = readers.extract_if(.., |(thread, _)| *thread == self.thread).last() else {
            return Vec::new();
        };
        spans.retain(|span| span.thread != self.thread || !span.may_be_server);
        spans
            .iter_mut()
            .filter(|span| span.thread == self.thread)
            .for_each(|span| (span.time.end, span.is_paused) = (span.time.end.min(now), false));
        let activity =
            |span: &Span| Activity { is_own: self.is_own(span), time: span.time.clone(), tool: span.tool.clone() };
        let activities =
            spans.iter().filter(|span| span.time.end > since && !span.may_be_server).map(activity).collect();
        let oldest = readers.iter().map(|(_, since)| *since).min().unwrap_or(now);
        spans.retain(|span| span.time.end > oldest);
        activities
    }

    /// Makes the first snapshot, which is the slow one, before a turn needs it.
    pub fn warm_up(self) {
        tokio::spawn(async move {
            let snapshots = self.board.snapshots().await.ok()?;
            blocking(move || snapshots.take(self.thread.as_str())).await.ok()
        });
    }
}
