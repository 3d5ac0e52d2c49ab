//! How much goes on between turns.

use tieline_protocol::Item;

use super::Translator;
use crate::{Event, claude::wire::Task};

/// Claude reports on work just after it ends. Until it has begun to, the session must not look idle.
const LINGER_MS: i64 = 3000;

#[derive(Default)]
pub struct Background {
    /// A subagent or a workflow is running. A command does not count, because a server can run for hours.
    pub will_report: bool,
    /// Items that wait for a turn to be shown in.
    pub reports: Vec<Item>,
    pub due_ms: Option<i64>,
    running: usize,
    reported: usize,
}

impl Background {
    pub fn update(&mut self, tasks: &[Task], now_ms: i64) {
        let work = || tasks.iter().filter(|task| !task.ambient);
        self.will_report = work().any(|task| ["local_agent", "local_workflow"].contains(&&*task.task_type));
        self.running = work().count();
        self.due_ms = (self.running == 0 && self.reported > 0).then_some(now_ms + LINGER_MS);
    }

    pub fn stop_lingering(&mut self) {
        self.due_ms = None;
    }

    pub fn is_working(&self) -> bool {
        self.reported > 0
    }
}

impl Translator {
    pub(super) fn report_background(&mut self) {
        let background = &mut self.background;
        background.due_ms.take_if(|due| *due <= self.clock.now_ms);
        if background.due_ms.is_none()
            && std::mem::replace(&mut background.reported, background.running) != background.running
        {
            self.main.events.push(Event::Background(background.running));
        }
    }
}
