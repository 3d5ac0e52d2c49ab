//! Which of Claude's calls run, which are asked about and which are declined, by the rules of a Codex thread.
//!
//! A hook gives Claude Code our [`Verdict`] before its own rules are heard, so that an
//! allow rule cannot skip it. Whatever it then wants to ask comes back for a [`Ruling`].

use std::path::Path;

use tieline_protocol::{Approval, Mode, Reviewer, Settings};
use tieline_transcripts::claude_tools::{Tool, ToolCall};

use super::{sandbox::Confinement, wire::Permission};

/// The name under which Claude Code asks about a sandboxed command's connection.
pub const NETWORK_TOOL: &str = "SandboxNetworkAccess";
pub const QUESTION_TOOL: &str = "AskUserQuestion";

/// What a call does, as far as the policy cares.
#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    Command {
        line: &'a str,
        only_reads: bool,
        unsandboxed: bool,
        hosts: &'a [String],
    },
    /// `None` is a path that could not be resolved.
    Write(Option<&'a Path>),
    /// Reading files, or searching the web.
    Read,
    /// Fetching a page, or a sandboxed command's connection.
    Network,
    /// Moves the session to another folder, and its sandbox with it.
    Move,
    /// One of tieline's own tools, or of a server that was named for a job.
    Ours,
    /// A tool that the client runs, or one of ours that acts for the user. Plan mode has neither.
    Delegated {
        asks_first: bool,
    },
    Mcp,
    /// Puts a question or a plan to the user.
    Address,
    Other,
}

impl<'a> Action<'a> {
    pub fn of(call: &'a ToolCall, real_path: Option<&'a Path>, free_servers: &[String]) -> Self {
        match (&call.tool, &*call.name) {
            (Tool::Shell(shell), _) => Self::Command {
                line: &shell.command,
                only_reads: shell.only_reads,
                unsandboxed: shell.unsandboxed,
                hosts: &shell.allowed_domains,
            },
            (Tool::Edit(_), _) => Self::Write(real_path),
            (Tool::Explore { .. } | Tool::WebSearch { .. }, _) => Self::Read,
            (Tool::WebFetch { .. }, _) | (_, NETWORK_TOOL) => Self::Network,
            (Tool::Mcp { server, .. }, _) if free_servers.contains(server) => Self::Ours,
            (Tool::Mcp { .. }, _) => Self::Mcp,
            (Tool::Plan { .. }, _) | (_, QUESTION_TOOL) => Self::Address,
            (_, "EnterWorktree" | "ExitWorktree") => Self::Move,
            (Tool::Subagent, _) if call.input.get("isolation").is_some_and(|isolation| !isolation.is_null()) => {
                Self::Move
            }
            // A command whose input could not be read counts as the boldest.
            (_, "Bash" | "Monitor") => Self::Command { line: "", only_reads: false, unsandboxed: true, hosts: &[] },
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// Claude Code's own rules decide whether to ask.
    Defer,
    /// It goes beyond the sandbox, for this reason.
    Beyond(String),
}

impl Verdict {
    pub fn into_reason(self) -> Option<String> {
        if let Self::Beyond(reason) = self { Some(reason) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Allow,
    Ask,
    Decline(String),
}

pub struct Rules<'a> {
    pub settings: &'a Settings,
    pub confinement: &'a Confinement,
}

impl Rules<'_> {
    pub fn verdict(&self, action: Action<'_>) -> Verdict {
        let sandbox = self.confinement;
        let beyond = |reason: &str| Verdict::Beyond(reason.to_owned());
        let is_within = match action {
            Action::Ours => return Verdict::Allow,
            Action::Address => false,
            Action::Delegated { .. } if self.is_planning() => return beyond("It is Plan mode."),
            Action::Delegated { asks_first: false } => return Verdict::Allow,
            Action::Write(_) | Action::Move if self.plan_forbids(action) => return beyond("It is Plan mode."),
            // Plan mode closes the workspace, which stops neither a `git push` nor a command with no sandbox.
            Action::Command { line, .. }
                if self.plan_forbids(action) && sandbox.has_network && sandbox.may_allow(line) =>
            {
                return beyond("It is Plan mode.");
            }
            _ if sandbox.is_off => true,
            Action::Command { unsandboxed: true, .. } => return beyond("It would run outside the sandbox."),
            Action::Command { .. } if sandbox.fault.is_some() => return beyond("The sandbox is not available."),
            Action::Command { line, .. } if sandbox.may_exclude(line) => {
                return beyond("Your Claude Code settings run it outside the sandbox.");
            }
            Action::Command { hosts: hosts @ [_, ..], .. } if !sandbox.has_network => {
                return beyond(&format!("It would reach {}.", hosts.join(", ")));
            }
            Action::Write(Some(path)) if sandbox.is_plan_file(path) && self.is_planning() => false,
            Action::Write(Some(path)) if sandbox.is_memory_file(path) && !sandbox.is_read_only() => false,
            Action::Write(Some(path)) if sandbox.lets_write(path) => true,
            Action::Write(_) if sandbox.is_read_only() => return beyond("The sandbox is read-only."),
            Action::Write(_) => return beyond("The file is outside what the sandbox lets Claude change."),
            Action::Move => return beyond("It would move Claude to another folder."),
            Action::Command { .. } | Action::Read => true,
            Action::Network => sandbox.has_network,
            Action::Delegated { .. } | Action::Mcp | Action::Other => false,
        };
        let is_trusted = self.settings.policy.approval != Approval::Untrusted;
        if is_within && is_trusted && !self.plan_forbids(action) { Verdict::Allow } else { Verdict::Defer }
    }

    pub fn ruling(&self, action: Action<'_>, request: &Permission) -> Ruling {
        let (verdict, is_off) = (self.verdict(action), self.confinement.is_off);
        let by_rule = request.matched_ask_rule.is_some() || request.decision_reason_type == "rule";
        let insisted = by_rule
            || request.decision_reason_type == "hook"
            || is_for_a_person(request)
            || (request.decision_reason_type == "safetyCheck" && !is_off);
        let may_ask = match self.settings.policy.approval {
            Approval::Untrusted | Approval::OnRequest => true,
            Approval::Granular { rules, .. } if by_rule => rules,
            Approval::Granular { mcp_elicitations, .. } if matches!(action, Action::Mcp | Action::Delegated { .. }) => {
                mcp_elicitations
            }
            Approval::Granular { sandbox_approval, .. } => sandbox_approval,
            Approval::Never => is_off && is_for_a_person(request),
        };
        let needs = if let Verdict::Beyond(reason) = &verdict { reason } else { "It needs the user's approval." };
        match verdict {
            _ if self.plan_forbids(action) => Ruling::Decline(
                "Nothing is changed in Plan mode, and only a plain command that reads can run.".to_owned(),
            ),
            Verdict::Allow if !insisted => Ruling::Allow,
            _ if may_ask => Ruling::Ask,
            _ => Ruling::Decline(format!("{needs} This thread's approval policy declines that without asking.")),
        }
    }

    /// Whether Claude Code's auto mode answers what the user would otherwise be asked.
    pub fn has_reviewer(&self) -> bool {
        let policy = &self.settings.policy;
        policy.reviewer == Reviewer::AutoReview
            && matches!(policy.approval, Approval::OnRequest | Approval::Untrusted)
            && !self.is_planning()
            && !self.confinement.is_off
    }

    /// Auto mode lets many edits pass unseen, and all that an allow rule covers. Beyond the sandbox, those are put to
    /// the user.
    pub fn leaves_to_reviewer(&self, action: Action<'_>) -> bool {
        self.has_reviewer()
            && matches!(action, Action::Command { line, .. } if !line.is_empty() && !self.confinement.may_allow(line))
    }

    /// A sandboxed thread that never asks is one that nobody watches.
    pub fn asks_questions(&self) -> bool {
        self.settings.policy.approval != Approval::Never || self.confinement.is_off || self.is_planning()
    }

    pub fn asks_forms(&self) -> bool {
        match self.settings.policy.approval {
            Approval::Granular { mcp_elicitations, .. } => mcp_elicitations,
            Approval::Never => self.confinement.is_off,
            Approval::Untrusted | Approval::OnRequest => true,
        }
    }

    fn is_planning(&self) -> bool {
        self.settings.collaboration_mode.mode == Mode::Plan
    }

    fn plan_forbids(&self, action: Action<'_>) -> bool {
        let cannot_write = self.confinement.is_read_only() && self.confinement.fault.is_none();
        self.is_planning()
            && match action {
                Action::Command { only_reads, unsandboxed, .. } => !only_reads && (unsandboxed || !cannot_write),
                Action::Write(path) => !path.is_some_and(|path| self.confinement.is_plan_file(path)),
                Action::Move | Action::Delegated { .. } => true,
                Action::Read | Action::Network | Action::Ours | Action::Mcp | Action::Address | Action::Other => false,
            }
    }
}

/// Claude Code says that only a person may answer, each time.
pub fn is_for_a_person(request: &Permission) -> bool {
    request.requires_user_interaction || request.classifier_approvable == Some(false)
}
