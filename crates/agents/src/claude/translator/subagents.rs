//! Subagents and a workflow's agents, each in a thread of its own.

use tieline_protocol::{
    Item, ItemBody, ItemId, ItemStatus, Source, Stream, Thread, ThreadId, Turn, TurnError, TurnStatus, UserInput,
    one_line,
};
use tieline_transcripts::claude_tools::{AgentCall, AgentState, Block, subagent_name};

use super::{Translator, blocks, controls::Awaited, lane::Lane};
use crate::{
    Event,
    claude::{
        failure,
        wire::{Said, Task, TaskPatch},
    },
};

const MAX_PREVIEW_CHARS: usize = 1000;
const INTERRUPTED: &str = "The subagent was interrupted.";

pub struct Subagent {
    /// Claude Code's id for it.
    pub id: String,
    pub lane: Lane,
    pub is_running: bool,
    parent: ThreadId,
    depth: u32,
    /// The call that started it.
    call: String,
    /// The parent's item that waits for it. One in the background has none.
    wait: Option<ItemId>,
    /// Its workflow's task and its place there. Claude Code passes on none of such an agent's messages.
    workflow: Option<(String, u64)>,
    /// The last thing that it said, and whether there was room to show that.
    said: (String, bool),
    error: Option<String>,
    is_stopped_by_user: bool,
}

impl Subagent {
    pub fn shows_work(&self) -> bool {
        self.is_running && self.workflow.is_none()
    }

    fn as_call(&self, state: AgentState) -> AgentCall {
        AgentCall { sender: self.parent.clone(), receiver: self.lane.thread.clone(), state }
    }
}

impl Translator {
    fn subagent(&self, id: &str) -> Option<usize> {
        self.subagents.iter().position(|agent| agent.id == id && agent.is_running)
    }

    pub(super) fn start_subagent(&mut self, task: Task) {
        if self.subagent(&task.task_id).is_some() || task.ambient {
            return;
        }
        let index = self.spawn(&task, None);
        let (parent, call) = (self.subagents[index].parent.clone(), self.subagents[index].as_call(AgentState::Running));
        if let Some(lane) = self.turn_of(&parent).filter(|_| !task.is_backgrounded) {
            let wait = ItemId::generate();
            lane.start(call.waited(wait.clone(), ItemStatus::InProgress));
            self.subagents[index].wait = Some(wait);
        }
    }

    fn spawn(&mut self, task: &Task, workflow: Option<(String, u64)>) -> usize {
        let parent =
            task.parent_task_id.as_deref().and_then(|id| self.subagent(id)).map(|index| &self.subagents[index]);
        let (parent, depth) =
            parent.map_or((self.main.thread.clone(), 1), |parent| (parent.lane.thread.clone(), parent.depth + 1));
        let name = subagent_name(&task.description, task.subagent_type.as_deref(), &task.prompt);
        let mut thread = Thread {
            parent_thread_id: Some(parent.clone()),
            source: Source::subagent(&parent, depth),
            thread_source: Some("subagent".to_owned()),
            preview: one_line(&task.prompt, MAX_PREVIEW_CHARS),
            agent_nickname: Some(name.clone()),
            name: Some(name),
            agent_role: task.subagent_type.clone(),
            can_accept_direct_input: Some(false),
            model: Some(self.setup.settings.model.clone()),
            model_provider: self.setup.settings.model_provider.clone(),
            ..Thread::new(self.setup.settings.cwd.clone(), self.clock.now_ms)
        };
        let is_new = !self.threads.contains_key(&task.task_id);
        thread.id = self.threads.entry(task.task_id.clone()).or_insert(thread.id).clone();

        // The lane of an earlier run may still be open, for a command that it left running.
        let earlier =
            self.subagents.iter().position(|agent| agent.id == task.task_id).map(|index| self.subagents.remove(index));
        let mut lane = Lane::of_subagent(thread.id.clone());
        match earlier {
            Some(earlier) => (lane.events, lane.spawned) = (earlier.lane.events, earlier.lane.spawned),
            None => self
                .lanes()
                .filter(|lane| lane.thread == parent)
                .take(1)
                .for_each(|lane| lane.spawned.push(thread.clone())),
        }
        lane.events.push(Event::TurnStarted(Turn::new(lane.turn.clone())));
        lane.add(&ItemBody::UserMessage { client_id: None, content: vec![UserInput::text(&task.prompt)] });
        let (id, call, said) = (task.task_id.clone(), task.tool_use_id.clone(), Default::default());
        let agent = Subagent {
            id,
            lane,
            is_running: true,
            parent,
            depth,
            call,
            wait: None,
            workflow,
            said,
            error: None,
            is_stopped_by_user: false,
        };

        // The agent's card takes the place of its call.
        let open = self.lanes().find(|lane| lane.thread == agent.parent).filter(|_| agent.workflow.is_none());
        let unshown = open.and_then(|lane| {
            lane.call(&agent.call).is_some_and(|open| !open.is_shown).then(|| lane.remove(&agent.call))?
        });
        let (id, card) =
            (unshown.map_or_else(ItemId::generate, |open| open.call.id), agent.as_call(AgentState::Running));
        self.report(
            &agent.parent,
            if is_new { card.spawned(id, &task.prompt) } else { card.messaged(id, &task.prompt) },
        );
        self.subagents.push(agent);
        self.subagents.len() - 1
    }

    /// A thread's lane, while it has a turn.
    fn turn_of(&mut self, thread: &ThreadId) -> Option<&mut Lane> {
        if *thread == self.main.thread {
            return self.lane(None);
        }
        self.subagents
            .iter_mut()
            .find(|agent| agent.lane.thread == *thread && agent.is_running)
            .map(|agent| &mut agent.lane)
    }

    fn report(&mut self, thread: &ThreadId, item: Item) {
        let is_main = *thread == self.main.thread;
        match self.turn_of(thread) {
            Some(lane) => lane.complete(item),
            None if is_main => self.background.reports.push(item),
            None => {}
        }
    }

    pub(super) fn subagent_said(&mut self, said: Said) {
        let Some(index) = said.agent_id.as_deref().and_then(|id| self.subagent(id)) else { return };
        let (blocks, thinking) = (said.message.content.into_blocks(), self.thinking());
        if said.error.is_some() {
            return self.subagents[index].error = Some(Block::text_of(&blocks));
        }
        self.note_progress();
        for block in blocks {
            let agent = &mut self.subagents[index];
            match block {
                Block::Text { text } if !text.trim().is_empty() => {
                    agent.said = (text.clone(), agent.lane.admit());
                    if agent.said.1 {
                        agent.lane.add(&blocks::words(Stream::Message, text));
                    }
                }
                Block::Thinking { thinking: text } if !text.is_empty() && agent.lane.admit() => {
                    agent.lane.add(&blocks::words(thinking, text))
                }
                Block::ToolUse { id, name, input } => self.start_call(said.agent_id.as_deref(), &id, &name, input),
                _ => {}
            }
        }
    }

    pub(super) fn update_subagent(&mut self, id: &str, patch: TaskPatch) {
        if let Some(index) = self.subagent(id) {
            let agent = &mut self.subagents[index];
            agent.error = patch.error.or(agent.error.take());
        }
    }

    /// The call has returned, so an agent that still runs does so in the background.
    pub(super) fn detach_subagent(&mut self, call: &str) {
        if let Some(index) = self.subagents.iter().position(|agent| agent.call == call && agent.wait.is_some()) {
            self.end_wait(index, AgentState::Running);
        }
    }

    pub(super) fn end_task(&mut self, task: &Task) {
        let is_interrupted = self.is_interrupted();
        while let Some(index) = self.subagents.iter().position(|agent| {
            agent.is_running
                && (agent.id == task.task_id || agent.workflow.as_ref().is_some_and(|(id, _)| *id == task.task_id))
        }) {
            let agent = &mut self.subagents[index];
            let state = match &*task.status {
                "stopped" if agent.is_stopped_by_user => {
                    AgentState::Interrupted("The subagent was stopped by the user.".to_owned())
                }
                "stopped" if is_interrupted => AgentState::Interrupted(INTERRUPTED.to_owned()),
                "stopped" => AgentState::Interrupted("The subagent was stopped.".to_owned()),
                _ if agent.workflow.is_some() => AgentState::Errored(failure::of_subagent("")),
                "completed" if agent.said.0.is_empty() => AgentState::Completed(task.summary.clone()),
                "completed" => AgentState::Completed(agent.said.0.clone()),
                _ => AgentState::Errored(failure::of_subagent(agent.error.as_ref().unwrap_or(&task.summary))),
            };
            self.end_subagent(index, state);
        }
    }

    pub(super) fn follow_workflow(&mut self, workflow: Task) {
        for step in workflow.workflow_progress {
            let Some(id) = step.agent_id else { continue };
            let place = Some((workflow.task_id.clone(), step.index));
            if !self.threads.contains_key(&id) {
                if let Some(earlier) =
                    self.subagents.iter().position(|agent| agent.is_running && agent.workflow == place)
                {
                    self.end_subagent(earlier, AgentState::Errored("The workflow ran the agent again.".to_owned()));
                }
                self.spawn(
                    &Task {
                        task_id: id.clone(),
                        description: step.label,
                        prompt: step.prompt_preview,
                        ..Task::default()
                    },
                    place,
                );
            }
            let state = match (&*step.state, step.error) {
                ("done", _) => AgentState::Completed(step.result_preview),
                // With no reason yet, a later report or the workflow's end settles it.
                ("error", Some(reason)) => AgentState::Errored(failure::of_subagent(&reason)),
                _ => continue,
            };
            self.subagent(&id).into_iter().for_each(|index| self.end_subagent(index, state.clone()));
        }
    }

    /// The user has interrupted a subagent's own thread. A workflow can be stopped only as a whole.
    pub fn stop_subagent(&mut self, thread: &ThreadId) {
        if let Some(agent) = self.subagents.iter_mut().find(|agent| agent.lane.thread == *thread && agent.is_running) {
            agent.is_stopped_by_user = true;
            let task = agent.workflow.as_ref().map_or(&agent.id, |(task, _)| task).clone();
            self.stop_task(&task, Awaited::Nothing);
        }
    }

    pub(super) fn end_foreground_subagents(&mut self, status: TurnStatus, error: Option<&TurnError>) {
        while let Some(index) =
            self.subagents.iter().position(|agent| agent.wait.is_some() && agent.parent == self.main.thread)
        {
            match (status, error) {
                (_, Some(error)) => self.end_with_parent(index, &error.message),
                (TurnStatus::Interrupted, _) => {
                    self.end_subagent(index, AgentState::Interrupted(INTERRUPTED.to_owned()))
                }
                _ => self.end_wait(index, AgentState::Running),
            }
        }
    }

    pub(super) fn fail_subagents(&mut self, cause: &str) {
        while let Some(index) = self.subagents.iter().rposition(|agent| agent.is_running) {
            self.end_with_parent(index, cause);
        }
    }

    fn end_with_parent(&mut self, index: usize, cause: &str) {
        self.end_subagent(
            index,
            AgentState::Interrupted(format!("The subagent ended because its parent failed: {cause}")),
        );
    }

    fn end_subagent(&mut self, index: usize, state: AgentState) {
        let thread = self.subagents[index].lane.thread.clone();
        while let Some(child) = self.subagents.iter().position(|agent| agent.parent == thread && agent.wait.is_some()) {
            self.end_subagent(child, AgentState::Interrupted(INTERRUPTED.to_owned()));
        }
        let agent = &mut self.subagents[index];
        let (status, error, last_words) = match &state {
            AgentState::Errored(reason) => (TurnStatus::Failed, Some(TurnError::other(reason)), reason),
            AgentState::Interrupted(reason) => (TurnStatus::Interrupted, None, reason),
            AgentState::Completed(answer) => (TurnStatus::Completed, None, answer),
            AgentState::Running => return,
        };
        agent.lane.calls.iter().for_each(|open| self.main.abandon(open.call.id.as_str()));
        agent.lane.abandon_all();
        if !last_words.is_empty() && (&agent.said.0, agent.said.1) != (last_words, true) {
            agent.lane.add(&blocks::message(last_words.clone()));
        }
        if let Some(run) = self.run.as_mut().filter(|_| error.is_some()) {
            run.subagent_failures.push(last_words.clone());
        }
        agent
            .lane
            .events
            .push(Event::TurnEnded { turn: Turn::ended(agent.lane.turn.clone(), status, error), anchor: None });
        agent.is_running = false;
        self.drop_orphaned_shells();
        self.end_wait(index, state);
    }

    fn end_wait(&mut self, index: usize, state: AgentState) {
        // When a wait completes, the Codex App shows every agent as done.
        let is_clean = !matches!(state, AgentState::Errored(_)) && !self.subagents.iter().any(|agent| agent.is_running);
        let agent = &mut self.subagents[index];
        let (id, parent) = (agent.wait.take().unwrap_or_else(ItemId::generate), agent.parent.clone());
        let item = agent.as_call(state).waited(id, if is_clean { ItemStatus::Completed } else { ItemStatus::Failed });
        self.report(&parent, item);
    }
}
