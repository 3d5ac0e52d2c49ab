//! Tool calls, from the model's request to the result.

use serde_json::{Value, json};
use tieline_protocol::{ItemId, ItemStatus};
use tieline_transcripts::claude_tools::{Content, Tool, ToolCall, ToolEnd};

use super::{Translator, cards, lane::OpenCall};
use crate::{
    Event,
    claude::{
        policy::NETWORK_TOOL,
        wire::{Denial, ResultMeta, ToolUse},
    },
};

impl Translator {
    pub(super) fn start_call(&mut self, agent: Option<&str>, id: &str, name: &str, input: Value) {
        // A subagent's hook can come first, and knows more.
        if self.lane(agent).is_some_and(|lane| lane.call(id).is_some_and(|open| !open.call.input.is_null())) {
            return;
        }
        let mut call = ToolCall::new(id, name, input, &self.cwd, &self.servers);
        call.is_clients = matches!(&call.tool, Tool::Mcp { server, tool } if self.setup.client_tools.has(server, tool));
        // An edit waits for the hook, which brings its true diff.
        if self.note_call(agent, call).is_some_and(|open| !matches!(open.call.tool, Tool::Edit(_))) {
            self.lane(agent).into_iter().for_each(|lane| lane.show(id));
        }
    }

    pub(super) fn note_call(&mut self, agent: Option<&str>, mut call: ToolCall) -> Option<&mut OpenCall> {
        // The plan shows as a plan, not as the file in which Claude drafts it.
        if matches!(&call.tool, Tool::Edit(edit) if self.setup.confinement.is_plan_file(&edit.file_path)) {
            call.tool = Tool::Hidden;
        }
        let now_ms = self.clock.now_ms;
        self.lane(agent)?.note(call, now_ms)
    }

    /// Shows a call that is about to run as it will run, and returns it.
    pub(super) fn present_call(&mut self, request: &mut ToolUse) -> ToolCall {
        let (agent, id) = (request.agent_id.as_deref(), &request.tool_use_id);
        if let Some(cwd) = request.cwd.as_ref().filter(|_| agent.is_none()) {
            self.cwd.clone_from(cwd);
        }
        let known = self.lane(agent).and_then(|lane| lane.call(id)).map(|open| open.call.cwd.clone());
        let cwd = request.cwd.as_ref().or(known.as_ref()).unwrap_or(&self.cwd);
        let servers =
            request.mcp_server.as_ref().map_or(&self.servers[..], |server| std::slice::from_ref(&server.name));
        let mut call = ToolCall::new(id, &request.tool_name, request.input.take(), cwd, servers);
        call.change = request.inspection.change.take();
        call.is_clients = request.mcp_server.as_ref().is_some_and(|server| server.source == "sdk");
        // One of the user's hooks may have rewritten an edit that shows already.
        let shown = self.lane(agent).and_then(|lane| lane.call(id)).filter(|open| open.is_shown);
        let has_changed = shown.is_some_and(|open| open.call.change != call.change);
        if call.name != NETWORK_TOOL
            && let Some(open) = self.note_call(agent, call.clone())
        {
            open.versions = request.inspection.versions.take().filter(|_| matches!(open.call.tool, Tool::Edit(_)));
            self.lane(agent).into_iter().for_each(|lane| if has_changed { lane.preview(id) } else { lane.show(id) });
        }
        call
    }

    pub(super) fn end_call(
        &mut self,
        id: &str,
        content: Content,
        is_error: bool,
        details: &Value,
        meta: Option<&ResultMeta>,
    ) {
        self.note_progress();
        let (mut end, now_ms) = (ToolEnd::new(content, is_error, details), self.clock.now_ms);
        if let Some(refuser) = meta.and_then(|meta| meta.refused_by.as_deref()) {
            end.status = ItemStatus::Declined;
            // Auto mode's reason is on its review.
            if refuser != "auto_mode" {
                self.notice(&format!("Claude Code refused a call: {}", end.text()));
            }
        }
        let was_stopped = meta.is_some_and(|meta| meta.call_ended.starts_with("stopped"));
        let mut versions = None;
        for lane in self.lanes() {
            if was_stopped {
                lane.abandon(id);
            }
            let Some(open) = lane.call(id) else { continue };
            end.duration_ms = Some(now_ms - open.started_ms);
            let Some(open) = lane.close(id, &end).filter(|_| end.status == ItemStatus::Completed) else { continue };
            if let Some(plan) = lane.todos.update(&open.call, details) {
                lane.notify("turn/plan/updated", &json!({"explanation": null, "plan": plan}));
            }
            if ["CronCreate", "ScheduleWakeup"].contains(&&*open.call.name) {
                lane.events.push(Event::Scheduled);
            }
            versions = versions.or(open.versions);
        }
        self.run.as_mut().zip(versions).into_iter().for_each(|(run, versions)| run.diff.add(versions));
        self.detach_shell(id);
        self.detach_subagent(id);
    }

    /// Shows the review of a call that auto mode's classifier has blocked.
    pub(super) fn take_denial(&mut self, denial: &Denial) {
        let (now_ms, id) = (self.clock.now_ms, &denial.tool_use_id);
        let reason = denial.decision_reason.as_ref().unwrap_or(&denial.message);
        let Some(lane) = self.lanes().find_map(|lane| lane.call(id).is_some().then_some(lane)) else { return };
        let Some(open) = lane.call(id) else { return };
        open.refusal = Some(reason.clone());
        if denial.decision_reason_type == "classifier" {
            let review = json!({
                "reviewId": ItemId::generate(), "targetItemId": id, "action": cards::reviewed_action(&open.call),
                "review": {"status": "denied", "rationale": reason}, "decisionSource": "agent",
                "startedAtMs": open.started_ms, "completedAtMs": now_ms,
            });
            lane.notify("item/autoApprovalReview/completed", &review);
        }
    }
}
