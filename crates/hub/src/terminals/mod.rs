//! Terminals, which outlive their clients. One task owns each, and this is the list of them.

mod program;
mod task;
mod viewers;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tieline_protocol::{
    Error,
    methods::{
        Empty, RunStartParams, RunState, RunStopParams, TerminalAction, TerminalInfo, TerminalList, TerminalOpenParams,
        TerminalSendParams, TerminalSize,
    },
    one_line,
};
use tokio::sync::{Notify, mpsc};

use self::{
    program::{Input, Launch},
    task::{Message, Terminal},
};
use crate::{
    Result,
    client::{Client, ClientId},
    hub::Hub,
    registry::lock,
    workbench::real_folder,
};

const MAX_TERMINALS: usize = 64;
const MAX_WRITE_BYTES: usize = 1 << 20;
const USUAL_SIZE: TerminalSize = TerminalSize { rows: 24, columns: 100 };
const MAX_SIDE: u16 = 500;

#[derive(Default)]
pub struct Terminals {
    entries: Mutex<BTreeMap<i64, Entry>>,
    /// The clients that have asked for the list.
    watchers: Mutex<BTreeMap<ClientId, Arc<Client>>>,
    pub changed: Notify,
}

struct Entry {
    workspace: PathBuf,
    info: TerminalInfo,
    mailbox: mpsc::UnboundedSender<Message>,
    /// Keys go straight to the program, so that they never wait behind its output.
    keyboard: mpsc::Sender<Input>,
}

impl Entry {
    fn is_live(&self) -> bool {
        self.info.run.as_ref().is_none_or(|run| run.can_stop)
    }
}

impl Terminals {
    /// Whether any holds a process that stopping the hub would end.
    pub fn are_live(&self) -> bool {
        lock(&self.entries).values().any(Entry::is_live)
    }

    pub fn watch(&self, client: &Arc<Client>) -> TerminalList {
        lock(&self.watchers).insert(client.id, client.clone());
        self.of(&client.context.cwd)
    }

    fn of(&self, workspace: &Path) -> TerminalList {
        let entries = lock(&self.entries);
        let own = entries.values().filter(|entry| entry.workspace == workspace);
        TerminalList { terminals: own.map(|entry| entry.info.clone()).collect() }
    }

    fn announce(&self, workspace: &Path) {
        let (list, mut watchers) = (self.of(workspace), lock(&self.watchers));
        watchers.retain(|_, client| !client.left.is_cancelled());
        let concerned = watchers.values().filter(|client| client.context.cwd == workspace);
        concerned.for_each(|client| client.notify("tieline/terminal/changed", &list));
        self.changed.notify_one();
    }

    fn report(&self, id: i64, run: &RunState) {
        let changed = lock(&self.entries).get_mut(&id).and_then(|entry| {
            (entry.info.run.replace(run.clone()).as_ref() != Some(run)).then(|| entry.workspace.clone())
        });
        changed.inspect(|workspace| self.announce(workspace));
    }

    /// Its task ends once it finds its mailbox closed.
    fn remove(&self, id: i64) {
        let removed = lock(&self.entries).remove(&id);
        removed.inspect(|entry| self.announce(&entry.workspace));
    }

    fn reach(&self, id: i64) -> Result<(mpsc::UnboundedSender<Message>, mpsc::Sender<Input>)> {
        let found = lock(&self.entries).get(&id).map(|entry| (entry.mailbox.clone(), entry.keyboard.clone()));
        found.ok_or_else(|| Error::invalid("that terminal has closed; open another"))
    }

    /// It does not yield, so a client's keys keep their order.
    pub fn send(
        &self,
        client: &Arc<Client>,
        TerminalSendParams { terminal, action }: TerminalSendParams,
    ) -> Result<Empty> {
        let (mailbox, keyboard) = self.reach(terminal)?;
        let enter = |input| {
            keyboard
                .try_send(input)
                .map_err(|_| Error::failed("the program is not reading its input; wait, or close it"))
        };
        let post = |message| drop(mailbox.send(message));
        match action {
            TerminalAction::Attach => post(Message::Attach(client.clone())),
            TerminalAction::Detach => post(Message::Detach(client.id)),
            TerminalAction::Drawn => post(Message::Drawn(client.id)),
            TerminalAction::Write { text } if text.len() > MAX_WRITE_BYTES => {
                return Err(Error::invalid("a terminal takes at most 1 MB at once; put the text in a file"));
            }
            TerminalAction::Write { text } => enter(Input::Text(text))?,
            TerminalAction::Resize { size } => {
                enter(Input::Size(checked(size)?))?;
                post(Message::Resize(size));
            }
            TerminalAction::Close => self.remove(terminal),
        }
        Ok(Empty {})
    }

    pub fn stop(&self, RunStopParams { terminal }: RunStopParams) -> Result<Empty> {
        let is_run = lock(&self.entries).get(&terminal).is_none_or(|entry| entry.info.run.is_some());
        if !is_run {
            return Err(Error::invalid("that terminal holds a shell; close it instead"));
        }
        self.reach(terminal)?.0.send(Message::Stop).ok();
        Ok(Empty {})
    }
}

fn checked(size: TerminalSize) -> Result<TerminalSize> {
    match [size.rows, size.columns].iter().all(|side| (2..=MAX_SIDE).contains(side)) {
        true => Ok(size),
        false => Err(Error::invalid(format_args!("size: a terminal has from 2 to {MAX_SIDE} rows and columns"))),
    }
}

pub async fn open(
    hub: &Arc<Hub>,
    client: &Client,
    TerminalOpenParams { cwd, size }: TerminalOpenParams,
) -> Result<TerminalInfo> {
    let launch = Launch::new(&client.context.environment, real_folder(client, cwd).await?);
    let shell = PathBuf::from(client.context.environment.get("SHELL").unwrap_or("/bin/sh"));
    let title = shell.file_name().unwrap_or_default().to_string_lossy().into_owned();
    add(hub, client, title, size, |size| Terminal::shell(launch, &shell, size))
}

/// Takes the place of an earlier run in the same folder, once that has ended.
pub async fn run(
    hub: &Arc<Hub>,
    client: &Client,
    RunStartParams { cwd, commands, size }: RunStartParams,
) -> Result<TerminalInfo> {
    let (cwd, commands) = (real_folder(client, cwd).await?, crate::workbench::checked_commands(commands)?);
    let is_earlier =
        |entry: &&Entry| entry.info.run.is_some() && entry.info.cwd == cwd && entry.workspace == client.context.cwd;
    let earlier = lock(&hub.terminals.entries).values().find(is_earlier).map(|entry| (entry.info.id, entry.is_live()));
    if let Some((_, true)) = earlier {
        return Err(Error::invalid("this project is running already; stop it first"));
    }
    let launch = Launch::new(&client.context.environment, cwd);
    let started =
        add(hub, client, one_line(&commands.run, 200), size, |size| Terminal::project(launch, commands, size))?;
    earlier.inspect(|&(id, _)| hub.terminals.remove(id));
    Ok(started)
}

fn add(
    hub: &Arc<Hub>,
    client: &Client,
    title: String,
    size: Option<TerminalSize>,
    start: impl FnOnce(TerminalSize) -> Result<Terminal>,
) -> Result<TerminalInfo> {
    if lock(&hub.terminals.entries).len() >= MAX_TERMINALS {
        return Err(Error::invalid(format_args!("{MAX_TERMINALS} terminals are open; close some")));
    }
    let (terminal, (mailbox, messages)) = (start(checked(size.unwrap_or(USUAL_SIZE))?)?, mpsc::unbounded_channel());
    let info =
        TerminalInfo { id: hub.next_number(), title, cwd: terminal.launch.cwd.clone(), run: terminal.run_state() };
    let (workspace, keyboard) = (client.context.cwd.clone(), terminal.program.keyboard.clone());
    lock(&hub.terminals.entries).insert(info.id, Entry { workspace, info: info.clone(), mailbox, keyboard });
    hub.terminals.announce(&client.context.cwd);
    hub.threads.tasks.spawn(terminal.serve(hub.clone(), info.id, messages));
    Ok(info)
}
