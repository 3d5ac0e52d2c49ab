//! What the file of a running session shows: how the session stands, and how far a message to it has come.

use std::{collections::HashSet, io, path::PathBuf};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use tieline_protocol::{Approval, PermissionProfile, Policy, Reviewer, Sandbox, SandboxMode, methods::Vendor};

use crate::{
    SessionFile,
    lines::{Lines, parse_js_line},
};

const FIRST_WINDOW: u64 = 256 << 10;

/// A session as of its latest turn. Of a Claude Code session, only the prompt is known.
#[derive(Default)]
pub struct Glance {
    pub prompt: Option<String>,
    pub busy: Option<bool>,
    pub cwd: Option<PathBuf>,
    /// `None` if it is not one that a `Policy` can describe, or has changed since that turn.
    pub policy: Option<Policy>,
}

/// How far a message has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trace {
    Absent,
    /// Claude Code keeps it from its model until its user agrees.
    Held,
    Enqueued,
    Prompted,
    /// The model has said or done something since.
    Given,
}

enum Sign {
    Held(String),
    Enqueued(String),
    Prompt(String),
    Output,
    /// Codex has dropped its latest turns.
    Rewound,
    Busy(bool),
    Turn(Box<CodexPayload>),
    Settings(Box<CodexPayload>),
}

/// A record's id and its parent's. A rewind in Claude Code leaves the dropped records in the file, as a dead branch.
type Link = Option<(String, Option<String>)>;

impl SessionFile {
    /// Reads only as much of the file's end as it takes.
    pub fn glance(&self) -> io::Result<Glance> {
        let mut window = FIRST_WINDOW;
        loop {
            let from = self.stamp.0.cast_unsigned().saturating_sub(window);
            let (mut glance, mut turn) = (Glance::default(), None);
            self.signs(from, |sign, _| match sign {
                Some(Sign::Prompt(text)) => glance.prompt = Some(text),
                Some(Sign::Busy(busy)) => glance.busy = Some(busy),
                Some(Sign::Turn(context)) => {
                    (glance.cwd, glance.policy) = (context.cwd.clone(), context.policy());
                    turn = Some(context);
                }
                Some(Sign::Settings(now)) if turn.as_ref().is_none_or(|turn| turn.bounds() != now.bounds()) => {
                    glance.policy = None;
                }
                _ => {}
            })?;
            let has_turn = self.vendor == Vendor::Claude || (glance.busy.is_some() && turn.is_some());
            if from == 0 || (glance.prompt.is_some() && has_turn) {
                return Ok(glance);
            }
            window *= 8;
        }
    }

    /// Follows the message that holds `marker`, from the offset `from` on.
    pub fn trace(&self, from: u64, marker: &str) -> io::Result<Trace> {
        let (mut trace, mut descendants) = (Trace::Absent, HashSet::new());
        self.signs(from, |sign, link| {
            let is_it = matches!(&sign, Some(Sign::Prompt(text)) if text.contains(marker));
            let follows = match link {
                Some((id, parent)) => {
                    let follows = is_it || parent.is_some_and(|parent| descendants.contains(&parent));
                    descendants.extend(follows.then_some(id));
                    follows
                }
                None => trace == Trace::Prompted,
            };
            trace = trace.max(match &sign {
                // The notice quotes only a message's start, and leaves its brackets out.
                Some(Sign::Held(notice)) if marker.get(1..20).is_some_and(|start| notice.contains(start)) => {
                    Trace::Held
                }
                Some(Sign::Enqueued(text)) if text.contains(marker) => Trace::Enqueued,
                Some(Sign::Output) if follows => Trace::Given,
                _ if is_it => Trace::Prompted,
                _ => Trace::Absent,
            });
            // The session has gone on without it.
            if trace == Trace::Prompted && matches!(sign, Some(Sign::Output | Sign::Rewound)) {
                trace = Trace::Absent;
            }
        })?;
        Ok(trace)
    }

    fn signs(&self, from: u64, mut visit: impl FnMut(Option<Sign>, Link)) -> io::Result<()> {
        let mut lines = Lines::open(&self.path)?;
        lines.skip_to(from)?;
        lines.each(|_, line| {
            match self.vendor {
                Vendor::Claude => {
                    if let Some(mut record) = parse_js_line::<ClaudeRecord>(line) {
                        let link = record.link();
                        visit(record.sign(), link);
                    }
                }
                Vendor::Codex => visit(serde_json::from_slice(line).ok().and_then(CodexRecord::sign), None),
            }
            Ok(true)
        })
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Part>),
    Other(IgnoredAny),
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
}

fn text(content: Option<Content>) -> Option<String> {
    match content? {
        Content::Text(text) => Some(text),
        Content::Parts(parts) => parts.into_iter().filter_map(|part| part.text).reduce(|all, next| all + &next),
        Content::Other(_) => None,
    }
}

/// Any object inside a record that has a kind or holds text.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Inner {
    #[serde(alias = "type")]
    kind: String,
    #[serde(alias = "prompt")]
    content: Option<Content>,
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeRecord {
    uuid: Option<String>,
    parent_uuid: Option<String>,
    /// The parent of a compaction.
    logical_parent_uuid: Option<String>,
    r#type: String,
    operation: String,
    content: Option<Content>,
    message: Inner,
    attachment: Inner,
    origin: Inner,
    is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    tool_use_result: Option<IgnoredAny>,
}

impl ClaudeRecord {
    fn link(&mut self) -> Link {
        Some((self.uuid.take()?, self.parent_uuid.take().or(self.logical_parent_uuid.take())))
    }

    fn sign(self) -> Option<Sign> {
        let is_typed = ["", "human"].contains(&&*self.origin.kind)
            && !(self.is_meta || self.is_compact_summary || self.tool_use_result.is_some());
        match &*self.r#type {
            _ if self.is_sidechain => None,
            "user" if is_typed || self.origin.kind == "peer" => text(self.message.content).map(Sign::Prompt),
            // A message that was taken between two tool calls.
            "attachment" if self.attachment.kind == "queued_command" => text(self.attachment.content).map(Sign::Prompt),
            // Claude Code writes these itself, as when it resumes a session that ended on a prompt.
            "assistant" if self.is_api_error_message || self.message.model.as_deref() == Some("<synthetic>") => None,
            "assistant" => Some(Sign::Output),
            "queue-operation" if self.operation == "enqueue" => text(self.content).map(Sign::Enqueued),
            "system" => text(self.content).filter(|notice| notice.starts_with("Held peer message")).map(Sign::Held),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct CodexRecord {
    r#type: String,
    payload: Box<CodexPayload>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexPayload {
    r#type: String,
    role: String,
    item: Inner,
    message: Option<Content>,
    thread_settings: Option<Box<CodexPayload>>,
    cwd: Option<PathBuf>,
    approval_policy: Option<Approval>,
    approvals_reviewer: Option<Reviewer>,
    sandbox_policy: Option<CodexSandbox>,
    permission_profile: Value,
    active_permission_profile: Option<PermissionProfile>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexSandbox {
    r#type: String,
    writable_roots: Vec<PathBuf>,
    network_access: Value,
    exclude_tmpdir_env_var: bool,
    exclude_slash_tmp: bool,
}

impl CodexRecord {
    fn sign(self) -> Option<Sign> {
        let payload = self.payload;
        match (&*self.r#type, &*payload.r#type) {
            ("turn_context", _) => Some(Sign::Turn(payload)),
            ("event_msg", "thread_settings_applied") => payload.thread_settings.map(Sign::Settings),
            ("event_msg", "task_started") => Some(Sign::Busy(true)),
            ("event_msg", "task_complete" | "turn_aborted") => Some(Sign::Busy(false)),
            ("event_msg", "thread_rolled_back") => Some(Sign::Rewound),
            ("event_msg", "user_message") => text(payload.message).map(Sign::Prompt),
            ("event_msg", "item_completed") if payload.item.kind == "UserMessage" => {
                text(payload.item.content).map(Sign::Prompt)
            }
            ("response_item", "reasoning" | "function_call" | "custom_tool_call") => Some(Sign::Output),
            ("response_item", _) if payload.role == "assistant" => Some(Sign::Output),
            _ => None,
        }
    }
}

impl CodexPayload {
    fn bounds(&self) -> (&Value, Option<Approval>, Option<Reviewer>) {
        (&self.permission_profile, self.approval_policy, self.approvals_reviewer)
    }

    fn policy(&self) -> Option<Policy> {
        if let Some(profile) = &self.active_permission_profile {
            SandboxMode::of_profile(&profile.id)?;
        }
        let recorded = self.sandbox_policy.as_ref()?;
        let network_access = recorded.network_access == true;
        let sandbox = match &*recorded.r#type {
            "read-only" => Sandbox::ReadOnly { network_access },
            "workspace-write" => Sandbox::WorkspaceWrite {
                writable_roots: recorded.writable_roots.clone(),
                network_access,
                exclude_tmpdir_env_var: recorded.exclude_tmpdir_env_var,
                exclude_slash_tmp: recorded.exclude_slash_tmp,
            },
            "danger-full-access" => Sandbox::DangerFullAccess,
            _ => return None,
        };
        Some(Policy { sandbox, approval: self.approval_policy?, reviewer: self.approvals_reviewer.unwrap_or_default() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_models_output_that_descends_from_a_message_shows_that_it_was_given() {
        let trace = |vendor, records: &[&Value]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, String::from_iter(records.iter().map(|record| format!("{record}\n")))).unwrap();
            let path = file.path().to_owned();
            SessionFile { vendor, session: "s".into(), path, stamp: (0, 0), archived: false }.trace(0, "<it>").unwrap()
        };
        let prompt = &json!({"type": "user", "uuid": "it", "parentUuid": "before", "message": {"content": "<it>"}});
        let note = &json!({"type": "attachment", "uuid": "note", "parentUuid": "it"});
        let compaction = &json!({"type": "system", "uuid": "note", "parentUuid": null, "logicalParentUuid": "it"});
        let output = |parent, model| json!({"type": "assistant", "uuid": model, "parentUuid": parent, "message": {"model": model}});
        let made_up = &output("it", "<synthetic>");
        let cases: [(&[&Value], _); _] = [
            (&[prompt, note, &output("note", "real")], Trace::Given),
            (&[prompt, compaction, &output("note", "real")], Trace::Given),
            (&[prompt, made_up], Trace::Prompted),
            (&[prompt, made_up, &output("<synthetic>", "real")], Trace::Given),
            (&[prompt, &output("before", "real")], Trace::Absent),
        ];
        for (records, expected) in cases {
            assert_eq!(trace(Vendor::Claude, records), expected, "{records:?}");
        }

        let event = |kind| json!({"type": "event_msg", "payload": {"type": kind, "message": "<it>"}});
        let (prompt, rewind) = (&event("user_message"), &event("thread_rolled_back"));
        let output = &json!({"type": "response_item", "payload": {"type": "message", "role": "assistant"}});
        assert_eq!(trace(Vendor::Codex, &[prompt, output, rewind]), Trace::Given);
        assert_eq!(trace(Vendor::Codex, &[prompt, rewind, output]), Trace::Absent);
    }
}
