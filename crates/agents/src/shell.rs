//! A shell command that tieline runs itself: its item, and its output as it comes.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use tieline_config::Environment;
use tieline_protocol::{
    CommandAction, Item, ItemBody, ItemId, ItemStatus, MAX_OUTPUT_BYTES, Stream, TurnId, head_and_tail, left_out,
};
use tokio::{process::ChildStdout, sync::mpsc};

use crate::{Event, TextReader};

/// One pipe keeps the two streams in the order that they were written.
const SCRIPT: &str = "cd \"$2\" && exec \"$0\" -c \"$1\" 2>&1 </dev/null";

pub struct ShellCommand {
    pub id: ItemId,
    turn: TurnId,
    command: String,
    cwd: PathBuf,
    is_users: bool,
    /// All that it has printed, but for `dropped` bytes in the middle.
    output: String,
    dropped: usize,
    started: Option<Instant>,
}

impl ShellCommand {
    pub fn of_model(turn: TurnId, command: String, cwd: PathBuf) -> Self {
        let (id, output) = (ItemId::generate(), String::new());
        Self { id, turn, command, cwd, is_users: false, output, dropped: 0, started: None }
    }

    pub fn of_user(turn: TurnId, command: String, cwd: PathBuf) -> Self {
        Self { is_users: true, ..Self::of_model(turn, command, cwd) }
    }

    /// The program and the arguments that run it in the user's shell.
    pub fn arguments(&self, environment: &Environment) -> Vec<String> {
        let shell = environment.get("SHELL").unwrap_or("/bin/sh");
        ["/bin/sh", "-c", SCRIPT, shell, &self.command, &self.cwd.to_string_lossy()].map(str::to_owned).into()
    }

    pub fn actions(&self) -> Vec<CommandAction> {
        vec![CommandAction::Unknown { command: self.command.clone() }]
    }

    pub fn item(&self, status: ItemStatus, exit_code: Option<i32>) -> Item {
        let duration = self.started.as_ref().map(Instant::elapsed);
        let body = ItemBody::CommandExecution {
            command: self.command.clone(),
            cwd: self.cwd.clone(),
            process_id: self.is_users.then(|| self.id.to_string()),
            source: if self.is_users { "userShell" } else { "agent" }.to_owned(),
            status,
            command_actions: self.actions(),
            duration_ms: duration.as_ref().map(Duration::as_millis).and_then(|ms| ms.try_into().ok()),
            aggregated_output: duration.map(|_| self.output(MAX_OUTPUT_BYTES)),
            exit_code,
        };
        Item::new(self.id.clone(), &body)
    }

    /// With no code, it was stopped.
    pub fn ended(&self, exit_code: Option<i32>) -> Event {
        let status = if exit_code == Some(0) { ItemStatus::Completed } else { ItemStatus::Failed };
        Event::item_completed(&self.turn, self.item(status, exit_code))
    }

    /// Keeps what it prints and passes that on, until the pipe closes. Safe to cancel.
    pub async fn follow(&mut self, stdout: ChildStdout, events: &mpsc::Sender<Vec<Event>>) {
        self.started = Some(Instant::now());
        let mut printed = TextReader::new(stdout);
        while let Some(text) = printed.next().await {
            self.add_output(&text);
            let mut batch = Vec::new();
            Event::push_delta(&mut batch, &self.turn, &self.id, Stream::Output, &text);
            events.send(batch).await.ok();
        }
    }

    pub fn add_output(&mut self, text: &str) {
        self.output += text;
        if self.output.len() > 4 * MAX_OUTPUT_BYTES {
            self.dropped += self.output.drain(self.middle(MAX_OUTPUT_BYTES)).as_str().len();
        }
    }

    /// Its start and its end, in no more than `max_bytes`.
    pub fn output(&self, max_bytes: usize) -> String {
        if self.dropped == 0 {
            return head_and_tail(&self.output, max_bytes).into_owned();
        }
        let gap = self.middle((max_bytes - left_out(u64::MAX).len()) / 2);
        [&self.output[..gap.start], &left_out((self.dropped + gap.len()) as u64), &self.output[gap.end..]].concat()
    }

    /// All but the first and the last `kept` bytes.
    fn middle(&self, kept: usize) -> std::ops::Range<usize> {
        self.output.floor_char_boundary(kept)..self.output.ceil_char_boundary(self.output.len() - kept)
    }
}
