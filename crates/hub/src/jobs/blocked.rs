//! Which steps a job's policy stopped. A sandbox makes a command fail like any other fault, so its words must tell.

use tieline_protocol::{Approval, ItemBody, ItemStatus, Policy, SandboxMode};

/// What Linux says. Seatbelt's refusal is the same for files and for the network.
const WRITE_REFUSED: &[&str] = &["read-only file system"];
const REFUSED: &[&str] = &["operation not permitted"];
const NETWORK_REFUSED: &[&str] = &[
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "temporary failure in name resolution",
    "failed to lookup address",
    "eai_again",
    "enotfound",
    "failed to connect",
    "couldn't connect",
    "connection refused",
    "socket: operation not permitted",
    "blocked by network allowlist",
    "deny network-outbound",
    "connect tunnel failed",
];

pub const ASKING: &str = "--approvals on-request";

/// The flag that would have let a step through, if it was the policy that stopped it.
pub fn remedy(step: &ItemBody, policy: &Policy) -> Option<&'static str> {
    let to_write = match policy.sandbox.mode() {
        SandboxMode::ReadOnly => "--sandbox workspace-write",
        SandboxMode::WorkspaceWrite => "--add-dir FOLDER",
        SandboxMode::DangerFullAccess => return None,
    };
    // Otherwise it was a person who declined.
    let declines = policy.approval == Approval::Never;
    match step {
        ItemBody::FileChange { status: ItemStatus::Declined, .. } => declines.then_some(to_write),
        ItemBody::CommandExecution { status: ItemStatus::Declined, .. } => declines.then_some(ASKING),
        // A command that only prints such words, as a search through a log does, succeeds.
        ItemBody::CommandExecution { status: ItemStatus::Failed, aggregated_output: Some(output), .. } => {
            let output = output.to_lowercase();
            let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
            if says(WRITE_REFUSED) {
                Some(to_write)
            } else if !policy.sandbox.has_network() && says(NETWORK_REFUSED) {
                Some("--network")
            } else {
                says(REFUSED).then_some(if cfg!(target_os = "linux") {
                    "--sandbox danger-full-access"
                } else {
                    to_write
                })
            }
        }
        _ => None,
    }
}
