//! The task that owns one terminal: its screen, its viewers, and the steps by which a project is stopped.

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use tieline_protocol::methods::{RunCommands, RunState, TerminalSize};
use tieline_workspace::{AddressFinder, Screen, Signal};
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval, sleep_until},
};

use super::{
    program::{Event, Input, Launch, Program},
    viewers::Viewers,
};
use crate::{
    Result,
    client::{Client, ClientId},
    hub::{Hub, blocking},
    registry::lock,
};

/// The least time between two fresh screens, which are dear to make and to draw.
const REDRAW_PAUSE: Duration = Duration::from_millis(250);
/// Nothing announces that a process group has emptied.
const GROUP_POLL: Duration = Duration::from_millis(100);
const STOP_COMMAND_TIME: Duration = Duration::from_secs(60);
/// Each signal that a project is stopped by, and how long it gets to work.
const SIGNALS: [(Signal, Duration); 3] = [
    (Signal::INT, Duration::from_secs(5)),
    (Signal::TERM, Duration::from_secs(3)),
    (Signal::KILL, Duration::from_secs(1)),
];

pub enum Message {
    Attach(Arc<Client>),
    Detach(ClientId),
    Drawn(ClientId),
    Resize(TerminalSize),
    Stop,
}

pub struct Terminal {
    pub launch: Launch,
    pub program: Program,
    /// Only this task uses it, on another thread, since parsing a flood would hold up the hub.
    screen: Arc<Mutex<Screen>>,
    size: TerminalSize,
    viewers: Viewers,
    next_redraw: Instant,
    run: Option<Run>,
    stopper: Option<Program>,
    stopping: Option<Stopping>,
}

#[derive(Default)]
struct Run {
    /// Until it has been used.
    stop_command: Option<String>,
    addresses: AddressFinder,
    url: Option<String>,
    is_given_up: bool,
}

#[derive(Clone, Copy)]
struct Stopping {
    signals_sent: usize,
    until: Instant,
}

fn prompt(command: &str) -> Vec<u8> {
    format!("\x1b[0;1m$ {}\x1b[0m\r\n", tieline_protocol::one_line(command, 2000)).into_bytes()
}

impl Terminal {
    pub fn shell(launch: Launch, shell: &Path, size: TerminalSize) -> Result<Self> {
        Ok(Self::new(launch.program(shell, &[], size)?, launch, size))
    }

    pub fn project(launch: Launch, RunCommands { run, stop }: RunCommands, size: TerminalSize) -> Result<Self> {
        let terminal = Self::new(launch.command(&run, size)?, launch, size);
        lock(&terminal.screen).feed(&prompt(&run));
        Ok(Self { run: Some(Run { stop_command: stop, ..Run::default() }), ..terminal })
    }

    fn new(program: Program, launch: Launch, size: TerminalSize) -> Self {
        let (screen, viewers) = (Arc::new(Mutex::new(Screen::new(size))), Viewers::default());
        Self {
            launch,
            program,
            screen,
            size,
            viewers,
            next_redraw: Instant::now(),
            run: None,
            stopper: None,
            stopping: None,
        }
    }

    pub fn run_state(&self) -> Option<RunState> {
        let (run, is_stopping) = (self.run.as_ref()?, self.stopping.is_some());
        // A command that succeeds at once may have started a daemon.
        let has_daemon = run.stop_command.is_some() && self.program.exit_code == Some(0);
        let can_stop = is_stopping || has_daemon || (self.program.is_alive() && !run.is_given_up);
        Some(RunState { url: run.url.clone(), exit_code: self.program.exit_code, can_stop, is_stopping })
    }

    pub async fn serve(mut self, hub: Arc<Hub>, id: i64, mut messages: mpsc::UnboundedReceiver<Message>) {
        let mut polls = interval(GROUP_POLL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_closed = false;
        while if is_closed { self.stopping.is_some() } else { self.run.is_some() || self.program.exit_code.is_none() } {
            let has_leftovers = self.programs().any(|program| program.exit_code.is_some() && program.is_alive());
            let stopper = async { Some(self.stopper.as_mut()?.next().await) };
            tokio::select! {
                () = hub.stopping.cancelled() => break,
                message = messages.recv(), if !is_closed => match message {
                    Some(message) => self.receive(id, message).await,
                    None => {
                        is_closed = true;
                        if self.run_state().is_some_and(|run| run.can_stop && !run.is_stopping) {
                            self.stop(id).await;
                        }
                    }
                },
                event = self.program.next() => if let Event::Output(bytes) = event {
                    if let Some(run) = self.run.as_mut().filter(|run| run.url.is_none()) {
                        run.url = run.addresses.feed(&bytes);
                    }
                    self.show(id, bytes).await;
                },
                Some(event) = stopper => match event {
                    Event::Output(bytes) => self.show(id, bytes).await,
                    Event::Exited => self.judge_stop_command(id).await,
                },
                () = sleep_until(self.next_redraw), if self.viewers.await_screen() => self.redraw(id).await,
                _ = polls.tick(), if has_leftovers || self.stopping.is_some() => self.programs().for_each(Program::look_for_group),
            }
            self.go_on_stopping();
            self.run_state().inspect(|state| hub.terminals.report(id, state));
        }
        hub.terminals.remove(id);
        self.program.hang_up().await;
    }

    fn programs(&mut self) -> impl Iterator<Item = &mut Program> {
        [&mut self.program].into_iter().chain(&mut self.stopper)
    }

    async fn receive(&mut self, id: i64, message: Message) {
        match message {
            Message::Attach(client) => {
                self.viewers.attach(client);
                self.redraw(id).await;
            }
            Message::Detach(client) => self.viewers.detach(client),
            Message::Drawn(client) => self.viewers.drawn(client),
            Message::Resize(size) => {
                self.size = size;
                self.with_screen(move |screen| screen.resize(size)).await;
            }
            Message::Stop => self.stop(id).await,
        }
    }

    async fn with_screen<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Screen) -> T + Send + 'static,
    ) -> Option<T> {
        let screen = self.screen.clone();
        blocking(move || work(&mut lock(&screen))).await.ok()
    }

    async fn show(&mut self, id: i64, bytes: Vec<u8>) {
        let is_seen = self.viewers.show(id, &bytes);
        let answers = self.with_screen(move |screen| screen.feed(&bytes)).await;
        // A viewer's own terminal answers what it sees.
        if let Some(answers) = answers.filter(|answers| !is_seen && !answers.is_empty()) {
            self.program.keyboard.try_send(Input::Text(answers)).ok();
        }
    }

    async fn redraw(&mut self, id: i64) {
        let drawing = self.with_screen(|screen| screen.drawing()).await;
        self.viewers.show_screen(id, &drawing.unwrap_or_default(), self.size);
        self.next_redraw = Instant::now() + REDRAW_PAUSE;
    }

    async fn stop(&mut self, id: i64) {
        let now = Instant::now();
        if let Some(stopping) = &mut self.stopping {
            *stopping = Stopping { signals_sent: SIGNALS.len() - 1, until: now };
            return;
        }
        let mut until = now;
        // A daemon has no other way to be stopped, so its command stays until it has worked.
        let is_daemon = self.program.exit_code == Some(0);
        let command = self
            .run
            .as_mut()
            .and_then(|run| if is_daemon { run.stop_command.clone() } else { run.stop_command.take() });
        if let Some(command) = command {
            self.show(id, prompt(&command)).await;
            match self.launch.command(&command, self.size) {
                Ok(stopper) => (self.stopper, until) = (Some(stopper), now + STOP_COMMAND_TIME),
                Err(error) => self.show(id, format!("{error}\r\n").into_bytes()).await,
            }
        }
        self.stopping = Some(Stopping { signals_sent: 0, until });
    }

    async fn judge_stop_command(&mut self, id: i64) {
        match self.stopper.as_ref().and_then(|stopper| stopper.exit_code) {
            Some(code) if code != 0 => {
                self.show(
                    id,
                    format!("\r\n\x1b[31mThe stop command failed with status {code}.\x1b[0m\r\n").into_bytes(),
                )
                .await;
            }
            _ => self.run.iter_mut().for_each(|run| run.stop_command = None),
        }
    }

    fn go_on_stopping(&mut self) {
        let Some(Stopping { signals_sent, until }) = self.stopping else { return };
        let (now, stopper) = (Instant::now(), self.stopper.as_mut().filter(|stopper| stopper.exit_code.is_none()));
        let is_waiting = if signals_sent == 0 { stopper.is_some() } else { self.program.is_alive() };
        if is_waiting && now < until {
            return;
        }
        stopper.into_iter().for_each(|stopper| stopper.signal(Signal::KILL));
        self.stopping = SIGNALS.get(signals_sent).filter(|_| self.program.is_alive()).map(|&(signal, time)| {
            self.program.signal(signal);
            Stopping { signals_sent: signals_sent + 1, until: now + time }
        });
        // What outlasts SIGKILL is a zombie, or another user's.
        self.run.iter_mut().for_each(|run| run.is_given_up = self.stopping.is_none());
    }
}
