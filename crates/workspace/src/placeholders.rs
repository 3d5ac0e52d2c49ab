//! A sandbox can protect only what exists, so each missing protected name is an empty folder while a command runs.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tieline_protocol::{PROTECTED_NAMES, Sandbox};

/// How many commands rely on each. Removing one would lift its protection in all their sandboxes.
static IN_USE: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

/// Make them before [`confined`](crate::confined) is called, and keep them until the command has ended.
#[derive(Default)]
pub struct Placeholders(Vec<PathBuf>);

impl Placeholders {
    pub fn make(sandbox: &Sandbox, cwd: &Path) -> Self {
        let Sandbox::WorkspaceWrite { writable_roots, .. } = sandbox else { return Self::default() };
        let roots = writable_roots.iter().map(PathBuf::as_path).chain([cwd]);
        let roots = Vec::from_iter(roots.filter_map(|root| cwd.join(root).canonicalize().ok()));
        let (mut held, mut in_use) = (Vec::new(), IN_USE.lock().unwrap_or_else(PoisonError::into_inner));
        for path in roots.iter().flat_map(|root| PROTECTED_NAMES.map(|name| root.join(name))) {
            if fs::create_dir(&path).is_ok() || in_use.contains_key(&path) {
                *in_use.entry(path.clone()).or_default() += 1;
                held.push(path);
            }
        }
        Self(held)
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        for path in self.0.drain(..) {
            match in_use.remove(&path) {
                Some(count @ 2..) => drop(in_use.insert(path, count - 1)),
                // One that the user has filled meanwhile stays.
                _ => drop(fs::remove_dir(path)),
            }
        }
    }
}
