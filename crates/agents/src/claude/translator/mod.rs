//! Turns Claude Code's stream into thread events, and the hub's commands into lines for it.
//!
//! It has no process, file or clock. Feed it each line and command in order, then call [`Translator::tick`] and take
//! what came out. Whatever it is fed, each item and each turn ends once.

mod asks;
mod background;
mod blocks;
mod calls;
mod cards;
mod controls;
mod lane;
mod meter;
mod shells;
pub mod stage;
mod subagents;
#[cfg(test)]
mod tests;
mod todos;
mod turn;
mod turn_diff;
mod unshown;

use std::{collections::HashMap, path::PathBuf};

use bytes::Bytes;
use tieline_protocol::{Settings, Thread, ThreadId, Tokens, one_line};
use tieline_transcripts::claude_tools::ToolCall;

use self::{
    asks::Asks, background::Background, blocks::OpenBlock, controls::Controls, lane::Lane, meter::Meter,
    shells::ShellTask, subagents::Subagent, turn::Run,
};
use super::{
    client_tools::ClientTools,
    failure,
    sandbox::Confinement,
    wire::{Line, Message, Said, System},
};
use crate::Event;

const MAX_NOTICE_CHARS: usize = 600;

#[derive(Default)]
pub struct Setup {
    pub thread: ThreadId,
    pub settings: Settings,
    pub confinement: Confinement,
    pub trusted: bool,
    /// The calls that the user has allowed for the session.
    pub allowed: Vec<String>,
    /// The MCP servers whose tools run unasked: tieline's own, and those that were named for a job.
    pub free_servers: Vec<String>,
    /// Those of tieline's own tools that do not.
    pub guarded_tools: &'static [&'static str],
    pub client_tools: ClientTools,
    /// A profile's model does not follow the thread's.
    pub has_fixed_model: bool,
    pub window: Option<u64>,
    /// What Claude Code's running total starts from.
    pub spent: Tokens,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub now_ms: i64,
    /// How long the computer has slept since the session began.
    pub slept_ms: i64,
}

/// What is new for one thread: the session's own, or a subagent's.
pub struct Batch {
    pub thread: ThreadId,
    /// The threads of the subagents that it has started.
    pub spawned: Vec<Thread>,
    pub events: Vec<Event>,
    /// The subagent has nothing more to say.
    pub is_last: bool,
}

pub struct Translator {
    pub clock: Clock,
    setup: Setup,
    lines: Vec<Bytes>,
    main: Lane,
    run: Option<Run>,
    has_had_turn: bool,
    block: Option<OpenBlock>,
    /// The last message of the session.
    anchor: Option<String>,
    /// `/clear` has moved Claude Code to a session that the thread knows nothing of.
    is_detached: bool,
    /// Where Claude's shell was last seen.
    cwd: PathBuf,
    servers: Vec<String>,
    meter: Meter,
    controls: Controls,
    asks: Asks,
    background: Background,
    shells: Vec<ShellTask>,
    subagents: Vec<Subagent>,
    /// Every subagent's thread, by its id in Claude Code. One that has ended can be given more work.
    threads: HashMap<String, ThreadId>,
    unshown: HashMap<String, ToolCall>,
}

impl Translator {
    pub fn new(setup: Setup) -> Self {
        Self {
            clock: Clock::default(),
            lines: Vec::new(),
            main: Lane::main(setup.thread.clone()),
            run: None,
            has_had_turn: false,
            block: None,
            anchor: None,
            is_detached: false,
            cwd: setup.settings.cwd.clone(),
            servers: Vec::new(),
            meter: Meter::new(setup.window, setup.spent),
            controls: Controls::new(&setup.settings),
            asks: Asks::default(),
            background: Background::default(),
            shells: Vec::new(),
            subagents: Vec::new(),
            threads: HashMap::new(),
            unshown: HashMap::new(),
            setup,
        }
    }

    pub fn translate(&mut self, line: Line<'_>) {
        match line {
            Line::Piece(text) => self.extend_block(&text),
            Line::Message(message) => {
                self.take_message(*message);
                self.end_turn_if_over();
            }
        }
    }

    /// Does what has come due.
    pub fn tick(&mut self) {
        self.preview_edit();
        self.poll_shells();
        if self.diff_due_ms().is_some_and(|due| due <= self.clock.now_ms) {
            self.send_diff();
        }
        self.report_background();
    }

    /// When [`Translator::tick`] next has something to do.
    pub fn due_ms(&self) -> Option<i64> {
        let polls = self.shells.iter().filter_map(ShellTask::due_ms);
        polls
            .chain(self.block.as_ref().and_then(OpenBlock::due_ms))
            .chain(self.background.due_ms)
            .chain(self.diff_due_ms())
            .min()
    }

    pub fn is_working(&self) -> bool {
        self.run.is_some() || self.background.is_working()
    }

    pub fn take_lines(&mut self) -> Vec<Bytes> {
        std::mem::take(&mut self.lines)
    }

    /// A thread comes before the subagents that it has started.
    pub fn take_batches(&mut self) -> Vec<Batch> {
        let mut batches = Vec::from_iter(self.main.take_batch(false));
        self.subagents.retain_mut(|agent| {
            let is_last = !agent.is_running && !self.shells.iter().any(|shell| shell.thread == agent.lane.thread);
            batches.extend(agent.lane.take_batch(is_last));
            !is_last
        });
        batches
    }

    fn take_message(&mut self, message: Message) {
        match message {
            Message::StreamEvent { event, parent_tool_use_id: None } => self.take_stream_event(event),
            Message::Assistant(said) | Message::User(said) if self.is_repeat(&said) => {}
            Message::Assistant(said) if said.is_subagents() => self.subagent_said(said),
            Message::Assistant(said) => self.assistant_said(said),
            Message::User(said) => self.user_said(said),
            Message::Result(outcome) => self.take_result(outcome),
            Message::System(system) => self.take_system(system),
            Message::CommandLifecycle { command_uuid, state } => self.take_lifecycle(&command_uuid, &state),
            Message::ControlRequest { request_id, request } => self.take_request(request_id, request),
            Message::ControlResponse { response } => self.take_response(response),
            Message::ControlCancelRequest { request_id } => self.withdraw_ask(&request_id),
            Message::ToolProgress { subagent_retry: Some(retry) } => {
                if let Some(lane) = self.lane(Some(&retry.agent_id)) {
                    lane.events.push(failure::retry_row(&retry, &lane.turn));
                }
            }
            Message::RateLimitEvent { rate_limit_info: limit } => {
                if let Some(run) = &mut self.run {
                    run.clues.resets_at = limit.resets_at.filter(|_| limit.status == "rejected");
                }
            }
            Message::ConversationReset => {
                self.is_detached = true;
                self.notice("Claude keeps all that a thread shows. To start afresh, start a new thread.");
            }
            Message::StreamEvent { .. } | Message::ToolProgress { .. } | Message::Unknown => {}
        }
    }

    fn take_system(&mut self, system: System) {
        match system {
            System::Init { mcp_servers } => {
                self.servers = mcp_servers.into_iter().map(|server| server.name).collect();
                // On resuming, Claude Code settles the work that died with its last process, mostly without the model.
                if self.has_had_turn {
                    self.open_turn().is_running = true;
                }
                self.background.stop_lingering();
            }
            System::Status { status, compact_result, compact_error } => {
                if status.as_deref() == Some("requesting") && !self.has_had_turn {
                    self.open_turn().is_running = true;
                } else if status.as_deref() == Some("compacting") {
                    self.begin_compaction();
                } else if compact_result.as_deref() == Some("failed") {
                    self.fail_compaction(compact_error.as_deref());
                }
            }
            System::CompactBoundary { compact_metadata } => self.pass_compaction(compact_metadata.post_tokens),
            System::ApiRetry(retry) => {
                if let Some(lane) = self.lane(None) {
                    lane.events.push(failure::retry_row(&retry, &lane.turn));
                }
            }
            System::PermissionDenied(denial) => self.take_denial(&denial),
            System::Informational { content, level } if ["warning", "error"].contains(&&*level) => {
                self.notice(&content)
            }
            System::Notification { text, priority } if ["high", "immediate"].contains(&&*priority) => {
                self.notice(&text)
            }
            System::ModelFallback { content } => self.notice(&content),
            System::SessionWritesLost => {
                self.notice("Claude Code cannot save its session; check that the disk has room.")
            }
            System::BackgroundTasksChanged { tasks } => self.background.update(&tasks, self.clock.now_ms),
            System::TaskStarted(task) if task.task_type == "local_agent" => self.start_subagent(task),
            System::TaskStarted(task) => self.start_shell(&task),
            System::TaskProgress(task) => self.follow_workflow(task),
            System::TaskUpdated { task_id, patch } => {
                self.update_shell(&task_id, &patch);
                self.update_subagent(&task_id, patch);
            }
            System::TaskNotification(task) => {
                self.end_shell(&task);
                self.end_task(&task);
            }
            System::Informational { .. }
            | System::Notification { .. }
            | System::CommandsChanged { .. }
            | System::Unknown => {}
        }
    }

    fn is_repeat(&mut self, said: &Said) -> bool {
        !said.uuid.is_empty() && self.run.as_mut().is_some_and(|run| !run.heard.insert(said.uuid.clone()))
    }

    /// Where the main agent's work shows, or a subagent's. There is none while it has no turn.
    fn lane(&mut self, agent: Option<&str>) -> Option<&mut Lane> {
        match agent {
            None => self.run.is_some().then_some(&mut self.main),
            Some(id) => self
                .subagents
                .iter_mut()
                .find(|agent| agent.id == id && agent.shows_work())
                .map(|agent| &mut agent.lane),
        }
    }

    /// The subagents' come first, because the main thread may show a copy of one's call.
    fn lanes(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.subagents.iter_mut().map(|agent| &mut agent.lane).chain([&mut self.main])
    }

    fn notice(&mut self, message: &str) {
        self.main.events.push(Event::Notice(one_line(message, MAX_NOTICE_CHARS)));
    }
}
