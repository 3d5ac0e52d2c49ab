//! What the clients were told, and what the models saw.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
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
    pub given_twice: HashSet<usize>,
    pub approved: HashSet<usize>,
    pub jobs: Vec<String>,
    pub counts: BTreeMap<String, usize>,
    pub violations: Vec<String>,
    /// Each fault, prompt and interrupt, to explain a violation by.
    timeline: Vec<(Instant, String)>,
}

pub struct Prompt {
    pub thread: String,
    pub method: &'static str,
    pub is_acknowledged: bool,
}

impl Facts {
    pub fn note(&mut self, event: String) {
        self.timeline.push((Instant::now(), event));
    }

    /// The faults, and all that was done to a thread, in the seconds around an event.
    pub fn around(&self, event: &str, thread: &str) -> String {
        let Some((at, _)) = self.timeline.iter().find(|(_, noted)| noted.contains(event)) else { return String::new() };
        let from = *at - Duration::from_secs(4);
        let near = self.timeline.iter().filter(|(time, _)| (from..from + Duration::from_secs(12)).contains(time));
        let told = near.filter(|(_, noted)| noted.starts_with("a ") || noted.contains(thread));
        told.map(|(time, noted)| format!("\n    {:5.2} s  {}", (*time - from).as_secs_f64(), noted.replace(thread, "")))
            .collect()
    }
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
