//! The user's own shell command, run as a turn. It has no sandbox, and the model hears of it with the next message.

use std::time::Duration;

use serde::Deserialize;
use tieline_agents::{Capabilities, Child, Event, Pipes, Port, Session, ShellCommand};
use tieline_protocol::{Error, ItemStatus, Turn, TurnId, TurnStatus, now_ms};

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
        let (turn, (session, port)) = (TurnId::generate(), Session::pair());
        let shell = ShellCommand::of_user(turn.clone(), command, cwd.clone());
        let words = shell.arguments(&context.environment);
        let (child, pipes) =
            Child::spawn(context, words[0].as_ref(), &words[1..], context.environment.variables(), &cwd)
                .map_err(|cause| Error::failed(format_args!("cannot start the shell: {cause}")))?;
        self.open_checkpoint();
        self.conversation.begin_turn(Turn::new(turn.clone()), Purpose::Shell);
        self.shell = Some(session);
        tokio::spawn(watch(turn, shell, child, pipes, port, timeout_ms.map_or(DEFAULT_LIMIT, Duration::from_millis)));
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

async fn watch(turn: TurnId, mut shell: ShellCommand, mut child: Child, pipes: Pipes, port: Port, limit: Duration) {
    let Port { mut commands, events } = port;
    events.send(vec![Event::item_started(&turn, shell.item(ItemStatus::InProgress, None))]).await.ok();
    let run = async {
        shell.follow(pipes.stdout, &events).await;
        child.wait().await.ok()?.code()
    };
    let (exit_code, ending) = tokio::select! {
        code = tokio::time::timeout(limit, run) => (code.ok().flatten(), TurnStatus::Completed),
        _ = commands.recv() => (None, TurnStatus::Interrupted),
    };
    child.stop(Duration::from_secs(1)).await;
    let ended = Event::TurnEnded { turn: Turn::ended(turn, ending, None), anchor: None };
    events.send(vec![shell.ended(exit_code), ended]).await.ok();
}
