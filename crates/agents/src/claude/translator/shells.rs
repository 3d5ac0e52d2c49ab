//! The output of commands that run long, or in the background.
//!
//! Claude Code streams none of it, but gives the last 8 KiB on request. So a flood costs no more than a trickle.

use serde::Deserialize;
use serde_json::json;
use tieline_protocol::{
    Fields, ItemId, ItemStatus, Json, MAX_OUTPUT_BYTES, Stream, ThreadId, TurnId, head_and_tail, to_json,
};
use tieline_transcripts::claude_tools::{Tool, ToolCall, ToolEnd};

use super::{Translator, cards, controls::Awaited};
use crate::{
    CallId, Event,
    claude::wire::{Task, TaskPatch},
};

const BUSY_POLL_MS: i64 = 250;
const QUIET_POLL_MS: i64 = 2000;

pub struct ShellTask {
    pub thread: ThreadId,
    id: String,
    turn: TurnId,
    call: ToolCall,
    is_shown: bool,
    is_backgrounded: bool,
    /// Its call has returned, and it runs on.
    is_detached: bool,
    seen_bytes: u64,
    pause_ms: i64,
    /// `None` while an answer is awaited.
    poll_ms: Option<i64>,
    /// It has ended, and this is the last thing to show.
    ending: Option<String>,
}

/// The answer to `get_task_output`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tail {
    output: String,
    total_bytes: u64,
}

impl ShellTask {
    pub fn due_ms(&self) -> Option<i64> {
        // The call's result is about to replace all that its item holds.
        self.poll_ms.filter(|_| self.is_backgrounded == self.is_detached && (self.is_detached || self.ending.is_none()))
    }

    fn is_terminal(&self) -> bool {
        self.is_detached && self.ending.is_none()
    }

    fn as_terminal(&self, has_ended: bool) -> Option<Event> {
        let end = match self.ending.as_deref() {
            _ if !has_ended => ToolEnd::saying(ItemStatus::InProgress, ""),
            Some("") => ToolEnd::saying(ItemStatus::Completed, ""),
            note => ToolEnd::saying(ItemStatus::Failed, note.unwrap_or_default()),
        };
        let item = self.call.ended(&end).filter(|_| self.is_detached && self.is_shown)?;
        Some(Event::Terminal { turn: self.turn.clone(), item, has_ended })
    }

    fn news(&mut self, Tail { output, total_bytes }: Tail) -> String {
        let fresh = usize::try_from(total_bytes.saturating_sub(self.seen_bytes)).unwrap_or(usize::MAX);
        self.seen_bytes = total_bytes;
        match output.len().checked_sub(fresh) {
            Some(start) => output[output.ceil_char_boundary(start)..].to_owned(),
            None => tieline_protocol::left_out((fresh - output.len()) as u64) + &output,
        }
    }
}

impl Translator {
    pub(super) fn start_shell(&mut self, task: &Task) {
        let poll_ms = Some(self.clock.now_ms);
        let shell = self.lanes().find_map(|lane| {
            let (thread, turn) = (lane.thread.clone(), lane.turn.clone());
            let open = lane.call(&task.tool_use_id)?;
            let Tool::Shell(_) = &open.call.tool else { return None };
            Some(ShellTask {
                thread,
                id: task.task_id.clone(),
                turn,
                call: open.call.clone(),
                is_shown: open.is_shown,
                is_backgrounded: task.is_backgrounded,
                is_detached: false,
                seen_bytes: 0,
                pause_ms: BUSY_POLL_MS,
                poll_ms,
                ending: None,
            })
        });
        if self.shell(&task.task_id).is_none() {
            self.shells.extend(shell);
        }
    }

    fn shell(&mut self, task: &str) -> Option<&mut ShellTask> {
        self.shells.iter_mut().find(|shell| shell.id == task)
    }

    pub(super) fn update_shell(&mut self, task: &str, patch: &TaskPatch) {
        self.shell(task).into_iter().for_each(|shell| shell.is_backgrounded |= patch.is_backgrounded);
    }

    pub(super) fn end_shell(&mut self, task: &Task) {
        if let Some(shell) = self.shell(&task.task_id) {
            let note = match &*task.status {
                "completed" => String::new(),
                // The summary of a command that was simply stopped is its description.
                "stopped" if !task.summary.starts_with("Background command") => {
                    "[The command was stopped]\n".to_owned()
                }
                _ => format!("[{}]\n", task.summary),
            };
            (shell.ending, shell.poll_ms) = (Some(note), shell.poll_ms.map(|_| 0));
        }
    }

    /// The call has returned.
    pub(super) fn detach_shell(&mut self, call: &str) {
        self.shells.retain(|shell| shell.call.id.as_str() != call || shell.is_backgrounded);
        for shell in self.shells.iter_mut().filter(|shell| shell.call.id.as_str() == call && !shell.is_detached) {
            (shell.is_detached, shell.seen_bytes) = (true, 0);
            self.main.events.extend(shell.as_terminal(false).filter(|_| shell.thread == self.main.thread));
        }
    }

    /// Lets go of the commands whose calls have ended with no result.
    pub(super) fn drop_orphaned_shells(&mut self) {
        let attached =
            Vec::from_iter(self.shells.iter().filter(|shell| !shell.is_detached).map(|shell| shell.call.id.clone()));
        for call in attached {
            if !self.lanes().any(|lane| lane.call(call.as_str()).is_some()) {
                self.detach_shell(call.as_str());
            }
        }
    }

    pub(super) fn poll_shells(&mut self) {
        let now_ms = self.clock.now_ms;
        while let Some(shell) = self.shells.iter_mut().find(|shell| shell.due_ms().is_some_and(|due| due <= now_ms)) {
            shell.poll_ms = None;
            let (task, is_last) = (shell.id.clone(), shell.ending.is_some());
            self.request(json!({"subtype": "get_task_output", "task_id": task}), Awaited::Output { task, is_last });
        }
    }

    pub(super) fn take_output(&mut self, task: &str, tail: Option<Tail>, is_last: bool) {
        let now_ms = self.clock.now_ms;
        let Some(shell) = self.shell(task) else { return };
        let mut text = tail.map(|tail| shell.news(tail)).unwrap_or_default();
        shell.pause_ms = if text.is_empty() { QUIET_POLL_MS.min(shell.pause_ms + BUSY_POLL_MS) } else { BUSY_POLL_MS };
        shell.poll_ms = Some(if shell.ending.is_some() { now_ms } else { now_ms + shell.pause_ms });
        text.extend(shell.ending.as_deref().filter(|_| is_last));
        let (thread, turn, item, is_shown) =
            (shell.thread.clone(), shell.turn.clone(), shell.call.id.clone(), shell.is_shown);
        if let Some(lane) = self.lanes().find(|lane| lane.thread == thread).filter(|_| is_shown && !text.is_empty()) {
            Event::push_delta(&mut lane.events, &turn, &item, Stream::Output, &text);
            if let Some(open) = lane.call(item.as_str()) {
                open.output += &text;
                if open.output.len() > 2 * MAX_OUTPUT_BYTES {
                    open.output = head_and_tail(&open.output, MAX_OUTPUT_BYTES).into_owned();
                }
            }
        }
        self.drop_shells(|shell| is_last && shell.id == task);
    }

    pub(super) fn drop_shells(&mut self, is_over: impl Fn(&ShellTask) -> bool) {
        let own = self.shells.extract_if(.., |shell| is_over(shell)).filter(|shell| shell.thread == self.main.thread);
        self.main.events.extend(own.filter_map(|shell| shell.as_terminal(true)));
    }

    pub(super) fn list_shells(&self) -> Json {
        let terminals = self.shells.iter().filter(|shell| shell.is_terminal()).map(
            |shell| json!({"itemId": shell.call.id, "processId": shell.call.id, "command": cards::title(&shell.call), "cwd": shell.call.cwd}),
        );
        to_json(&json!({"data": Vec::from_iter(terminals), "nextCursor": null}))
    }

    pub(super) fn stop_shells(&mut self) -> Json {
        let tasks =
            Vec::from_iter(self.shells.iter().filter(|shell| shell.is_terminal()).map(|shell| shell.id.clone()));
        tasks.iter().for_each(|task| self.stop_task(task, Awaited::Nothing));
        to_json(&json!({}))
    }

    pub(super) fn terminate_shell(&mut self, call: CallId, params: &Fields) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            process_id: ItemId,
        }
        let find =
            |Params { process_id }| self.shells.iter().find(|shell| shell.call.id == process_id && shell.is_terminal());
        match params.parse().map(|params| find(params).map(|shell| shell.id.clone())) {
            Ok(Some(task)) => self.stop_task(&task, Awaited::Stop(call)),
            result => self.reply(call, result.map(|_| to_json(&json!({"terminated": false})))),
        }
    }

    pub(super) fn stop_task(&mut self, task: &str, awaited: Awaited) {
        self.request(json!({"subtype": "stop_task", "task_id": task}), awaited);
    }
}
