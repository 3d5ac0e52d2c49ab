//! A turn, from its prompt or Claude's own waking to the point where nothing in it waits any more.
//!
//! That is not one `result`: a steer can cause a second, and an early interrupt leaves none.

use std::collections::HashSet;

use bytes::Bytes;
use serde_json::{Value, json};
use tieline_protocol::{Item, Settings, Turn, TurnError, TurnId, TurnStatus};
use tieline_transcripts::claude_tools::Block;

use super::{Translator, blocks, controls::Awaited, turn_diff::TurnDiff};
use crate::{
    Event,
    claude::{
        failure::{self, Clues},
        prompt::Content,
        wire::{self, Outcome, Said},
    },
};

#[derive(Default)]
pub struct Run {
    /// Claude Code is between an `init` and its `result`.
    pub is_running: bool,
    pub is_interrupted: bool,
    pub has_spoken: bool,
    pub clues: Clues,
    pub diff: TurnDiff,
    pub compaction: blocks::Compaction,
    /// The ids of the messages so far.
    pub heard: HashSet<String>,
    pub subagent_failures: Vec<String>,
    /// How long the computer had slept when Claude last got anywhere.
    pub slept_at_progress_ms: i64,
    prompts: Vec<Pending>,
    /// Prompts that wait until Claude Code has accepted the turn's settings.
    held: Vec<Bytes>,
    error: Option<TurnError>,
    /// The thread shows something that the session will not have.
    is_missing_a_part: bool,
}

/// A message that has not been answered yet.
struct Pending {
    uuid: String,
    is_steer: bool,
    /// A steer's item, until the model has it.
    item: Option<Item>,
    is_taken: bool,
    is_in_session: bool,
}

impl Translator {
    pub fn start_turn(&mut self, turn: TurnId, settings: Settings, content: Content) {
        self.main.turn = turn;
        let run = self.begin_run();
        if let Some(refusal) = content.refusal {
            (run.is_missing_a_part, run.error) = (true, Some(TurnError::other(refusal)));
            return self.end_turn_if_over();
        }
        self.apply_settings(settings);
        self.send_prompt(content, None);
    }

    /// The hub sends a steer for a turn that has ended again, as a turn of its own.
    pub fn steer(&mut self, turn: &TurnId, item: Item, content: Content) {
        if *turn != self.main.turn || self.run.as_ref().is_none_or(|run| run.is_interrupted) {
            return;
        }
        if let Some(refusal) = content.refusal {
            self.main.complete(item);
            return self.notice(&refusal);
        }
        self.send_prompt(content, Some(item));
    }

    pub fn interrupt(&mut self) {
        let Some(run) = &mut self.run else { return };
        run.is_interrupted = true;
        self.drop_held(None);
        self.request(json!({"subtype": "interrupt", "cancel_queued": true}), Awaited::Nothing);
        self.decline_asks();
        self.end_turn_if_over();
    }

    /// Closes whatever is still open, because the process has gone. The failure ends the turn.
    pub fn finish(&mut self, cause: TurnError) {
        // The user is waiting for background work, and only a turn can say that it has failed.
        if !self.shells.is_empty()
            || !self.background.reports.is_empty()
            || self.subagents.iter().any(|agent| agent.is_running)
        {
            self.open_turn();
        }
        self.drop_shells(|_| true);
        self.fail_subagents(&cause.message);
        self.close_items();
        self.run = None;
        self.main.events.push(Event::Failed(cause));
    }

    /// The running turn, or else a new one that no prompt began.
    pub(super) fn open_turn(&mut self) -> &mut Run {
        if self.run.is_none() {
            self.main.turn = TurnId::generate();
            self.main.events.push(Event::TurnStarted(Turn::new(self.main.turn.clone())));
        }
        self.begin_run()
    }

    fn begin_run(&mut self) -> &mut Run {
        self.has_had_turn = true;
        std::mem::take(&mut self.background.reports).into_iter().for_each(|item| self.main.complete(item));
        self.run.get_or_insert_with(|| Run { slept_at_progress_ms: self.clock.slept_ms, ..Run::default() })
    }

    fn send_prompt(&mut self, content: Content, item: Option<Item>) {
        content.notices.iter().for_each(|notice| self.notice(notice));
        if !content.preamble.is_empty() {
            self.hold(content.preamble, None, false);
        }
        self.hold(content.blocks, item, true);
        self.release_held();
    }

    fn hold(&mut self, blocks: Vec<Value>, item: Option<Item>, wants_answer: bool) {
        let Some(run) = &mut self.run else { return };
        // Claude Code's own ids are of version 4, so a session file shows which prompts came through tieline.
        let uuid = uuid::Uuid::now_v7().to_string();
        let mut line = json!({"type": "user", "uuid": uuid, "message": {"role": "user"}, "parent_tool_use_id": null});
        line["message"]["content"] = Value::Array(blocks);
        if !wants_answer {
            line["shouldQuery"] = false.into();
        }
        run.held.push(wire::encode(&line));
        run.prompts.push(Pending { uuid, is_steer: item.is_some(), item, is_taken: false, is_in_session: false });
    }

    pub(super) fn release_held(&mut self) {
        if let Some(run) = self.run.as_mut().filter(|_| !self.controls.is_settling()) {
            self.lines.append(&mut run.held);
        }
    }

    pub(super) fn drop_held(&mut self, error: Option<TurnError>) {
        if let Some(run) = self.run.as_mut().filter(|run| !run.held.is_empty()) {
            run.prompts.truncate(run.prompts.len().saturating_sub(std::mem::take(&mut run.held).len()));
            (run.is_missing_a_part, run.error) = (true, error);
        }
    }

    pub(super) fn take_lifecycle(&mut self, uuid: &str, state: &str) {
        self.controls.reports_lifecycle = true;
        match (state, &mut self.run) {
            ("started", _) => self.take_prompt(uuid, false),
            ("completed" | "cancelled" | "discarded" | "refused", Some(run)) => {
                for prompt in run.prompts.extract_if(.., |prompt| prompt.uuid == uuid) {
                    run.is_missing_a_part |= !prompt.is_in_session && prompt.item.is_none();
                    if !prompt.is_steer && !prompt.is_taken && state != "completed" {
                        run.error = Some(TurnError::other("Claude Code dropped the message; send it again"));
                    }
                }
            }
            _ => {}
        }
    }

    fn take_prompt(&mut self, uuid: &str, is_in_session: bool) {
        let Some(prompt) = self.run.iter_mut().flat_map(|run| &mut run.prompts).find(|prompt| prompt.uuid == uuid)
        else {
            return;
        };
        (prompt.is_taken, prompt.is_in_session) = (true, prompt.is_in_session || is_in_session);
        prompt.item.take().into_iter().for_each(|item| self.main.complete(item));
        if is_in_session {
            self.anchor = Some(uuid.to_owned());
        }
    }

    pub(super) fn user_said(&mut self, said: Said) {
        if said.is_replay {
            return self.take_prompt(&said.uuid, true);
        }
        let (is_subagents, uuid) = (said.is_subagents(), said.uuid);
        for block in said.message.content.into_blocks() {
            match block {
                Block::ToolResult { tool_use_id, content, is_error } => {
                    let meta = said.tool_result_meta.iter().find(|meta| meta.id == tool_use_id);
                    self.end_call(&tool_use_id, content, is_error, &said.tool_use_result, meta);
                }
                Block::Text { text } if !is_subagents => self.complete_compaction(Some(&text)),
                _ => {}
            }
        }
        if !is_subagents {
            self.advance(uuid);
        }
    }

    /// Notes that the session has grown by a message.
    pub(super) fn advance(&mut self, uuid: String) {
        if self.run.is_some() && !uuid.is_empty() {
            self.anchor = Some(uuid);
            self.mark();
        }
    }

    pub(super) fn note_progress(&mut self) {
        if let Some(run) = &mut self.run {
            run.slept_at_progress_ms = self.clock.slept_ms;
        }
    }

    pub(super) fn mark(&mut self) {
        let is_whole = |run: &Run| {
            !run.is_missing_a_part && run.prompts.iter().all(|prompt| prompt.is_in_session || prompt.item.is_some())
        };
        if self.run.as_ref().is_some_and(is_whole) && self.main.calls.is_empty() && !self.is_detached {
            self.main.events.extend(self.anchor.clone().map(Event::Mark));
        }
    }

    pub(super) fn take_result(&mut self, outcome: Outcome) {
        let Some(run) = &mut self.run else { return };
        run.is_running = false;
        // The result of settling a resumed session is empty, and answers nothing.
        let answers_all =
            !self.controls.reports_lifecycle && (outcome.is_error || run.has_spoken || !outcome.result.is_empty());
        for prompt in run.prompts.extract_if(.., |prompt| prompt.is_taken || answers_all) {
            run.is_missing_a_part |= !prompt.is_in_session && prompt.item.is_none();
        }
        let clues = std::mem::take(&mut run.clues);
        run.error = outcome.is_error.then(|| {
            let mut error = failure::of_turn(&outcome, &clues);
            if outcome.api_error_status.is_none() {
                failure::blame_sleep(&mut error, self.clock.slept_ms - run.slept_at_progress_ms);
            }
            failure::count_subagents(&mut error, &run.subagent_failures);
            error
        });
        let is_unsaid = !std::mem::take(&mut run.has_spoken) && !outcome.is_error && !outcome.result.is_empty();
        let answer = outcome.structured_output.map(|output| output.to_string()).or(is_unsaid.then_some(outcome.result));
        self.close_block();
        answer.into_iter().for_each(|text| self.main.add(&blocks::message(text)));
        self.meter.settle(outcome.model_usage.total(), &mut self.main);
    }

    pub(super) fn end_turn_if_over(&mut self) {
        let Some(run) = &self.run else { return };
        // The hub withdraws a turn's requests when it ends, so a background agent's request keeps it open.
        let waits = self.asks.is_open() || (!run.is_interrupted && self.main.calls.iter().any(|open| open.is_copy));
        if !run.is_running && run.prompts.is_empty() && !waits {
            self.end_turn();
        }
    }

    fn close_items(&mut self) {
        self.send_diff();
        self.close_block();
        self.close_compaction();
        self.main.abandon_all();
        self.drop_orphaned_shells();
    }

    fn end_turn(&mut self) {
        let Some(run) = &self.run else { return };
        let (status, error) = match run.error.clone() {
            _ if run.is_interrupted => (TurnStatus::Interrupted, None),
            None => (TurnStatus::Completed, None),
            error => (TurnStatus::Failed, error),
        };
        let anchor = self.anchor.clone().filter(|_| !run.is_missing_a_part && !self.is_detached);
        self.end_foreground_subagents(status, error.as_ref());
        self.close_items();
        self.report_background();
        self.run = None;
        let mut turn = Turn::ended(self.main.turn.clone(), status, error);
        turn.tieline.quiet = status == TurnStatus::Completed && self.background.will_report;
        self.main.events.push(Event::TurnEnded { turn, anchor });
    }
}
