//! What a thread's policy lets a gateway do on this machine. No policy gives it an unconfined shell unasked.

use std::path::Path;

use tieline_protocol::{Approval, Mode, PROTECTED_NAMES, Sandbox, SandboxMode, Settings};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    Ask,
    Refuse,
}

/// The thread's own, except that full access reaches no further than the project and the network.
pub fn sandbox(settings: &Settings) -> Sandbox {
    let own = &settings.policy.sandbox;
    match (own.mode(), settings.collaboration_mode.mode) {
        (_, Mode::Plan) => Sandbox::from(SandboxMode::ReadOnly).with_network(own.has_network()),
        (SandboxMode::DangerFullAccess, _) => Sandbox::from(SandboxMode::WorkspaceWrite).with_network(true),
        (SandboxMode::ReadOnly | SandboxMode::WorkspaceWrite, _) => own.clone(),
    }
}

/// `path` is relative to the root, and has no link in it.
pub fn for_edit(settings: &Settings, path: &Path) -> Verdict {
    let is_protected = path.iter().any(|part| PROTECTED_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name)));
    for_step(settings, sandbox(settings).mode() == SandboxMode::WorkspaceWrite && !is_protected)
}

pub fn for_step(settings: &Settings, is_within_sandbox: bool) -> Verdict {
    match (settings.policy.approval, is_within_sandbox) {
        (_, false) if settings.collaboration_mode.mode == Mode::Plan => Verdict::Refuse,
        (Approval::Untrusted, _) => Verdict::Ask,
        (_, true) => Verdict::Allow,
        (Approval::OnRequest | Approval::Granular { sandbox_approval: true, .. }, false) => Verdict::Ask,
        (Approval::Never | Approval::Granular { .. }, false) => Verdict::Refuse,
    }
}
