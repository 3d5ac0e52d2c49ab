//! What the clients were told, and what the models saw.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
};

#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Facts>>);

#[derive(Default)]
pub struct Facts {
    /// Each thread that was started. The last ones are in use.
    pub threads: Vec<String>,
    /// By number.
    pub prompts: Vec<Prompt>,
    /// The status that each turn was said to end with, by thread and turn.
    pub endings: HashMap<(String, String), String>,
    /// The turn that each thread was last said to have started.
    pub running: HashMap<String, String>,
    pub seen_by_model: HashSet<usize>,
    pub approved: HashSet<usize>,
    pub jobs: Vec<String>,
    pub counts: BTreeMap<String, usize>,
    pub violations: Vec<String>,
}

pub struct Prompt {
    pub thread: String,
    pub method: &'static str,
    pub is_acknowledged: bool,
}

impl Ledger {
    pub fn lock(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap()
    }

    pub fn count(&self, what: impl Into<String>) {
        *self.lock().counts.entry(what.into()).or_default() += 1;
    }

    pub fn require(&self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            let violation = violation();
            self.lock().violations.push(violation);
        }
    }
}
