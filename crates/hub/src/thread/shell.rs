//! The user's own shell command, run as a turn. It has no sandbox, and the model hears of it with the next message.

use std::{path::Path, time::Duration};

use serde::Deserialize;
use tieline_agents::{Capabilities, Child, Event, Pipes, Port, Session, TextReader};
use tieline_protocol::{
    CommandAction, Error, Item, ItemBody, ItemId, ItemStatus, MAX_OUTPUT_BYTES, Stream, Turn, TurnId, TurnStatus,
    head_and_tail, now_ms,
};
use tokio::time::Instant;

use super::{LiveThread, conversation::Purpose, link::Call, requests::Answer};
use crate::{Result, client::Request};

const DEFAULT_LIMIT: Duration = Duration::from_hours(1);

impl LiveThread {
    pub(super) fn run_shell_command(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            command: String,
            timeout_ms: Option<u64>,
        }
        let Params { command, timeout_ms } = request.parse()?;
        self.prepare_turn(&request.client)?;
        if matches!(self.agent()?.capabilities(), Capabilities { native: true, remote: false, .. }) {
            return Ok(self.forward(request, Call { prompt_bytes: Some(0), ..Call::default() }));
        }
        self.check_idle()?;
        self.check_folder()?;
        let (context, cwd) = (&request.client.context, self.conversation.settings().cwd.clone());
        let shell = Path::new(context.environment.get("SHELL").unwrap_or("/bin/sh"));
        // One pipe keeps the two streams in the order that they were written.
        let args =
            ["-c", "exec \"$0\" -c \"$1\" 2>&1 </dev/null", &shell.to_string_lossy(), &command].map(str::to_owned);
        let (child, pipes) = Child::spawn(context, Path::new("/bin/sh"), &args, context.environment.variables(), &cwd)
            .map_err(|cause| Error::failed(format_args!("cannot start the shell: {cause}")))?;
        let (turn, (session, port)) = (TurnId::generate(), Session::pair());
        self.open_checkpoint();
        self.conversation.begin_turn(Turn::new(turn.clone()), Purpose::Shell);
        self.shell = Some(session);
        let run = Run { turn, id: ItemId::generate(), command, cwd, started: Instant::now() };
        tokio::spawn(run.watch(child, pipes, port, timeout_ms.map_or(DEFAULT_LIMIT, Duration::from_millis)));
        Ok(Answer::empty())
    }

    pub(super) async fn take_shell_events(&mut self, events: Option<Vec<Event>>) {
        self.conversation.now = now_ms();
        match events {
            Some(events) => {
                for event in events {
                    self.take_event(event).await;
                }
            }
            None => self.abort(None),
        }
    }
}

struct Run {
    turn: TurnId,
    id: ItemId,
    command: String,
    cwd: std::path::PathBuf,
    started: Instant,
}

impl Run {
    fn item(&self, status: ItemStatus, output: Option<String>, exit_code: Option<i32>) -> Item {
        let body = ItemBody::CommandExecution {
            command: self.command.clone(),
            cwd: self.cwd.clone(),
            process_id: Some(self.id.to_string()),
            source: "userShell".to_owned(),
            status,
            command_actions: vec![CommandAction::Unknown { command: self.command.clone() }],
            duration_ms: output.as_ref().map(|_| self.started.elapsed().as_millis() as i64),
            aggregated_output: output,
            exit_code,
        };
        Item::new(self.id.clone(), &body)
    }

    async fn watch(self, mut child: Child, pipes: Pipes, mut port: Port, limit: Duration) -> Option<()> {
        port.events
            .send(vec![Event::item_started(&self.turn, self.item(ItemStatus::InProgress, None, None))])
            .await
            .ok()?;
        let (mut output, mut printed) = (String::new(), TextReader::new(pipes.stdout));
        let stream = async {
            while let Some(text) = printed.next().await {
                let mut events = Vec::new();
                Event::push_delta(&mut events, &self.turn, &self.id, Stream::Output, &text);
                port.events.send(events).await.ok()?;
                output += &text;
                if output.len() > 4 * MAX_OUTPUT_BYTES {
                    output = head_and_tail(&output, 2 * MAX_OUTPUT_BYTES).into_owned();
                }
            }
            child.wait().await.ok()?.code()
        };
        let (exit_code, ending) = tokio::select! {
            code = tokio::time::timeout(limit, stream) => (code.ok().flatten(), TurnStatus::Completed),
            _ = port.commands.recv() => (None, TurnStatus::Interrupted),
        };
        child.stop(Duration::from_secs(1)).await;
        let status = if exit_code == Some(0) { ItemStatus::Completed } else { ItemStatus::Failed };
        let completed = Event::item_completed(&self.turn, self.item(status, Some(output), exit_code));
        port.events
            .send(vec![completed, Event::TurnEnded { turn: Turn::ended(self.turn, ending, None), anchor: None }])
            .await
            .ok()
    }
}
