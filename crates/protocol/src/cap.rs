//! One policy held within another, field by field.

use std::path::Path;

use crate::{Approval, Policy, Reviewer, Sandbox, SandboxMode};

/// Inside a writable folder, these decide what runs outside the sandbox, so both agents keep them read-only.
pub const PROTECTED_NAMES: [&str; 5] = [".git", ".claude", ".codex", ".agents", ".mcp.json"];

impl Policy {
    /// This policy for work in `cwd`, with nothing that `limit` does not allow to work in `limit_cwd`.
    /// No path may hold a symbolic link.
    #[must_use]
    pub fn capped(&self, cwd: &Path, limit: &Self, limit_cwd: &Path) -> Self {
        Self {
            sandbox: self.sandbox.capped(cwd, &limit.sandbox, limit_cwd),
            approval: self.approval.capped(limit.approval),
            reviewer: if self.reviewer == limit.reviewer { self.reviewer } else { Reviewer::User },
        }
    }
}

impl Sandbox {
    pub fn has_network(&self) -> bool {
        match self {
            Self::ReadOnly { network_access } | Self::WorkspaceWrite { network_access, .. } => *network_access,
            Self::ExternalSandbox { .. } | Self::DangerFullAccess => true,
        }
    }

    /// Full access always has the network.
    #[must_use]
    pub fn with_network(mut self, allowed: bool) -> Self {
        if let Self::ReadOnly { network_access } | Self::WorkspaceWrite { network_access, .. } = &mut self {
            *network_access = allowed;
        }
        self
    }

    fn capped(&self, cwd: &Path, limit: &Self, limit_cwd: &Path) -> Self {
        let read_only = Self::from(SandboxMode::ReadOnly);
        let capped = match (self, limit) {
            (_, Self::ExternalSandbox { .. } | Self::DangerFullAccess) => return self.clone(),
            (Self::ReadOnly { .. }, _) | (_, Self::ReadOnly { .. }) => read_only,
            (Self::ExternalSandbox { .. } | Self::DangerFullAccess, _) => {
                Self::from(SandboxMode::WorkspaceWrite).capped(cwd, limit, limit_cwd)
            }
            (
                Self::WorkspaceWrite { writable_roots, exclude_tmpdir_env_var, exclude_slash_tmp, .. },
                Self::WorkspaceWrite {
                    writable_roots: allowed,
                    exclude_tmpdir_env_var: no_tmpdir,
                    exclude_slash_tmp: no_tmp,
                    ..
                },
            ) => {
                let is_protected =
                    |part: &std::ffi::OsStr| PROTECTED_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name));
                let is_allowed = |folder: &Path| {
                    let mut roots = allowed.iter().map(AsRef::as_ref).chain([limit_cwd]);
                    roots.any(|root| folder.strip_prefix(root).is_ok_and(|inside| !inside.iter().any(is_protected)))
                };
                let writable = Self::WorkspaceWrite {
                    writable_roots: writable_roots.iter().filter(|root| is_allowed(root)).cloned().collect(),
                    network_access: false,
                    exclude_tmpdir_env_var: *exclude_tmpdir_env_var || *no_tmpdir,
                    exclude_slash_tmp: *exclude_slash_tmp || *no_tmp,
                };
                if is_allowed(cwd) { writable } else { read_only }
            }
        };
        capped.with_network(self.has_network() && limit.has_network())
    }
}

impl Approval {
    fn capped(self, limit: Self) -> Self {
        match (self, limit) {
            // Under these, nothing runs unasked, or nothing gets beyond the sandbox.
            (_, Self::Untrusted | Self::Never) => limit,
            (Self::Never, _) | (_, Self::OnRequest) => self,
            // Of two lists of what may be asked, neither need hold the other.
            (Self::Granular { .. }, Self::Granular { .. }) if self != limit => Self::Never,
            (_, Self::Granular { .. }) => limit,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const FOLDERS: &[&str] = &["/a", "/a/b", "/a/.git", "/a/b/.Claude/x", "/ab", "/c"];

    fn policy() -> impl Strategy<Value = (Policy, &'static str)> {
        let roots = prop::collection::vec(select(FOLDERS).prop_map(PathBuf::from), 0..3);
        let approval = select(&[Approval::Untrusted, Approval::OnRequest, Approval::Never][..]);
        (select(&SandboxMode::ALL[..]), roots, any::<bool>(), approval, select(FOLDERS)).prop_map(
            |(mode, roots, network, approval, cwd)| {
                let mut sandbox = Sandbox::from(mode).with_network(network);
                if let Sandbox::WorkspaceWrite { writable_roots, .. } = &mut sandbox {
                    *writable_roots = roots;
                }
                (Policy { sandbox, approval, ..Policy::default() }, cwd)
            },
        )
    }

    fn writes(sandbox: &Sandbox, cwd: &str, path: &str) -> bool {
        let opens =
            |root: &Path| Path::new(path).strip_prefix(root).is_ok_and(|rest| !rest.to_string_lossy().contains('.'));
        match sandbox {
            Sandbox::ReadOnly { .. } => false,
            Sandbox::WorkspaceWrite { writable_roots, .. } => {
                opens(cwd.as_ref()) || writable_roots.iter().any(|root| opens(root))
            }
            Sandbox::ExternalSandbox { .. } | Sandbox::DangerFullAccess => true,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_capped_policy_allows_only_what_both_do((wanted, cwd) in policy(), (limit, limit_cwd) in policy()) {
            let capped = wanted.capped(cwd.as_ref(), &limit, limit_cwd.as_ref());
            for path in FOLDERS.iter().filter(|path| writes(&capped.sandbox, cwd, path)) {
                prop_assert!(writes(&wanted.sandbox, cwd, path) && writes(&limit.sandbox, limit_cwd, path), "{path}");
            }
            prop_assert_eq!(capped.sandbox.has_network(), wanted.sandbox.has_network() && limit.sandbox.has_network());
            prop_assert_eq!(&capped.capped(cwd.as_ref(), &limit, limit_cwd.as_ref()), &capped);
            prop_assert_eq!(&limit.capped(limit_cwd.as_ref(), &limit, limit_cwd.as_ref()), &limit);
        }
    }
}
