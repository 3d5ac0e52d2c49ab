//! The task that runs one thread's process, and does all the I/O that its translator asks for.

use std::{collections::HashMap, future::poll_fn, path::PathBuf, task::Poll, time::Duration};

use bytes::Bytes;
use serde_json::Value;
use tieline_protocol::{Error, Fields, Thread, ThreadId, now_ms};
use tieline_transcripts::{Handoff, claude_tools::Edit};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};

use super::{
    Claude, blocking,
    inspection::Inspection,
    listing::Listing,
    long_output,
    prompt::Content,
    startup::{self, Started},
    translator::{Batch, Clock},
    wire::{Line, Message, Said, SlashCommand, System},
};
use crate::{CallId, Command, Event, Open, Port, Prompt, Session, StartTurn, Task};

struct Running {
    claude: Claude,
    open: Open,
    started: Started,
    events: mpsc::Sender<Vec<Event>>,
    subagents: HashMap<ThreadId, Port>,
    handoffs: Vec<Handoff>,
    /// The same moment by a clock that stops while the computer sleeps, and by one that does not.
    began: (Instant, i64),
}

pub async fn run(claude: Claude, open: Open, Port { mut commands, events }: Port) {
    let started = tokio::select! {
        started = startup::start(&claude, &open) => started,
        // No command comes before `Ready`, so the hub has let go.
        _ = commands.recv() => return,
    };
    let started = match started {
        Ok(started) => started,
        Err(error) => return drop(events.send(vec![Event::Failed(error)]).await),
    };
    let (subagents, began) = (HashMap::new(), (Instant::now(), now_ms()));
    let mut running = Running { claude, open, started, events, subagents, handoffs: Vec::new(), began };
    running.events.send(std::mem::take(&mut running.started.events)).await.ok();
    running.keep_commands().await;
    running.serve(&mut commands).await;
    running.subagents.clear();
    running.started.process.stop().await;
}

/// The next command for any subagent. `None` means that its thread has let go of it, as when that is deleted.
async fn next_command(subagents: &mut HashMap<ThreadId, Port>) -> (ThreadId, Option<Command>) {
    poll_fn(|context| {
        let mut polls = subagents
            .iter_mut()
            .map(|(thread, port)| port.commands.poll_recv(context).map(|command| (thread.clone(), command)));
        polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}

impl Running {
    async fn serve(&mut self, commands: &mut mpsc::UnboundedReceiver<Command>) {
        loop {
            let pause = self
                .started
                .translator
                .due_ms()
                .map(|due| Duration::from_millis((due - now_ms()).max(0).cast_unsigned()));
            tokio::select! {
                command = commands.recv() => match command {
                    Some(command) => self.obey(command).await,
                    None => return,
                },
                lines = self.started.process.read() => match lines {
                    Some(lines) => self.translate(lines).await,
                    None => {
                        let cause = self.started.process.death().await;
                        self.started.translator.finish(cause);
                        return self.flush().await;
                    }
                },
                (thread, command) = next_command(&mut self.subagents) => self.obey_subagent(&thread, command).await,
                () = async { sleep(pause.unwrap_or_default()).await }, if pause.is_some() => self.read_clock(),
            }
            self.started.translator.tick();
            self.flush().await;
            self.started.wakefulness.hold(self.started.translator.is_working());
        }
    }

    fn read_clock(&mut self) {
        let (now_ms, awake_ms) = (now_ms(), i64::try_from(self.began.0.elapsed().as_millis()).unwrap_or(i64::MAX));
        self.started.translator.clock = Clock { now_ms, slept_ms: now_ms - self.began.1 - awake_ms };
    }

    async fn translate(&mut self, lines: Vec<Bytes>) {
        self.read_clock();
        for mut line in lines.iter().filter_map(|line| Line::parse(line)) {
            if let Line::Message(message) = &mut line {
                self.prepare(message).await;
            }
            self.started.translator.translate(line);
        }
    }

    /// Does the part of a message that needs the disk.
    async fn prepare(&mut self, message: &mut Message) {
        if let Message::System(System::CommandsChanged { commands }) = message {
            self.started.commands = std::mem::take(commands);
            self.keep_commands().await;
        } else if let Message::User(Said { tool_use_result: details, .. }) = message
            && let Some(saved) = details["persistedOutputPath"].as_str().map(PathBuf::from)
            && let Some(Value::String(output)) = details.get_mut("stdout")
        {
            let shown = output.len() as u64;
            output.extend(blocking(move || long_output::rest_of(&saved, shown)).await);
        } else if let Some(call) = message.tool_use().filter(|call| Edit::is_tool(&call.tool_name)) {
            let (edit, cwd) = (Edit::of(&call.input), call.cwd.clone().unwrap_or_else(|| self.started.cwd.clone()));
            call.inspection = blocking(move || Inspection::of(&edit, &cwd)).await;
        }
    }

    async fn keep_commands(&mut self) {
        let listing = Listing { context: &self.open.context, claude: &self.started.installation };
        if !self.open.bare && listing.keep_commands(&self.started.cwd, self.open.trusted, &self.started.commands).await
        {
            self.events.send(vec![Event::notify("skills/changed", None, &Fields::default())]).await.ok();
        }
    }

    async fn obey(&mut self, command: Command) {
        self.read_clock();
        match command {
            Command::Handoff(handoff) => self.handoffs.push(handoff),
            Command::StartTurn(StartTurn { turn, settings, task }) => {
                let mut content = match task {
                    Task::Prompt(prompt) => self.content(prompt).await,
                    Task::Compact => Content::compact(),
                };
                self.handoffs.drain(..).rev().for_each(|handoff| content.prepend(&handoff));
                self.started.translator.start_turn(turn, settings, content);
            }
            Command::Steer { turn, message, prompt } => {
                let content = self.content(prompt).await;
                self.started.translator.steer(&turn, message, content);
            }
            Command::Interrupt => self.started.translator.interrupt(),
            Command::Answer { ask, result } => self.started.translator.answer(ask, result),
            Command::Call { call, method, params } if method == "skills/list" => self.list_skills(call, params),
            Command::Call { call, method, params } => self.started.translator.call(call, &method, &params),
        }
    }

    async fn obey_subagent(&mut self, thread: &ThreadId, command: Option<Command>) {
        match (command, self.subagents.get(thread)) {
            (None, _) => drop(self.subagents.remove(thread)),
            (Some(Command::Interrupt), _) => self.started.translator.stop_subagent(thread),
            (Some(Command::Call { call, method, .. }), Some(Port { events, .. })) => {
                // Its commands are listed with its parent's.
                let result = match &*method {
                    "thread/backgroundTerminals/list" => {
                        Ok(tieline_protocol::to_json(&serde_json::json!({"data": []})))
                    }
                    _ => Err(Error::unsupported(&method)),
                };
                events.send(vec![Event::Reply { call, result }]).await.ok();
            }
            _ => {}
        }
    }

    async fn content(&mut self, prompt: Prompt) -> Content {
        let (cwd, commands) =
            (self.started.cwd.clone(), Vec::from_iter(self.started.commands.iter().map(SlashCommand::typed_name)));
        let is_slow = Content::is_slow(&prompt);
        let content = move || Content::of(&prompt, &cwd, &commands);
        if is_slow { blocking(content).await } else { content() }
    }

    /// It may start another process, which the stream must not wait for.
    fn list_skills(&self, call: CallId, params: Fields) {
        let (claude, context, events) = (self.claude.clone(), self.open.context.clone(), self.events.downgrade());
        tokio::spawn(async move {
            let result = claude.list_skills(&context, &params).await;
            events.upgrade()?.send(vec![Event::Reply { call, result }]).await.ok()
        });
    }

    async fn flush(&mut self) {
        // A call is on record before the answer that lets it run.
        for Batch { thread, spawned, mut events, is_last } in self.started.translator.take_batches() {
            events.splice(..0, Vec::from_iter(spawned.into_iter().map(|thread| self.adopt(thread))));
            let own = (self.open.thread.as_ref() == Some(&thread)).then_some(&self.events);
            if let Some(sender) = own.or(self.subagents.get(&thread).map(|port| &port.events)) {
                sender.send(events).await.ok();
            }
            if is_last {
                self.subagents.remove(&thread);
            }
        }
        self.started.translator.take_lines().into_iter().for_each(|line| self.started.process.send(line));
    }

    fn adopt(&mut self, thread: Thread) -> Event {
        let (session, port) = Session::pair();
        self.subagents.insert(thread.id.clone(), port);
        Event::Child { thread: Box::new(thread), session }
    }
}
