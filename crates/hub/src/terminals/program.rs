//! A process in a terminal: a shell, a project's run command, or its stop command.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use futures_util::FutureExt;
use tieline_config::Environment;
use tieline_protocol::{Error, methods::TerminalSize};
use tieline_workspace::{Pty, PtyInput, PtyOutput, PtyProcess, Signal};
use tokio::{
    process::{Child, Command},
    sync::mpsc,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Result, authority::UsersProcess};

const CHUNK_BYTES: usize = 32 << 10;
const MAX_WAITING_INPUTS: usize = 256;
const HANG_UP_TIME: Duration = Duration::from_secs(2);
/// These describe the terminal that the client was started in.
const OUTER_VARIABLES: [&str; 7] =
    ["COLUMNS", "LINES", "STY", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE"];

pub struct Launch {
    pub cwd: PathBuf,
    variables: BTreeMap<String, String>,
}

pub enum Input {
    Text(String),
    Size(TerminalSize),
}

pub enum Event {
    Output(Vec<u8>),
    Exited,
}

pub struct Program {
    pub keyboard: mpsc::Sender<Input>,
    pub exit_code: Option<i32>,
    process: PtyProcess,
    output: Option<PtyOutput>,
    buffer: Vec<u8>,
    /// Once its group is empty, the id may become another's.
    has_group: bool,
    standing: Option<UsersProcess>,
    warden: Option<Child>,
    _typing: AbortOnDropHandle<()>,
}

impl Launch {
    pub fn new(environment: &Environment, cwd: PathBuf) -> Self {
        let mut variables = environment.variables().clone();
        variables.retain(|name, _| !OUTER_VARIABLES.contains(&name.as_str()));
        let own = [
            ("TERM", "xterm-256color"),
            ("COLORTERM", "truecolor"),
            ("PWD", &cwd.to_string_lossy()),
            // The kept screen knows no line-drawing character set, so curses is to draw boxes in Unicode.
            ("NCURSES_NO_UTF8_ACS", "1"),
        ];
        variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
        Self { cwd, variables }
    }

    pub fn command(&self, command: &str, size: TerminalSize) -> Result<Program> {
        let program = self.program(Path::new("/bin/sh"), &["-c", "--", command], size)?;
        Ok(Program { warden: Some(warden(program.process.id()).map_err(Error::failed)?), ..program })
    }

    pub fn program(&self, program: &Path, args: &[&str], size: TerminalSize) -> Result<Program> {
        let Pty { input, output, process } =
            Pty::spawn(program, args, &self.variables, &self.cwd, (size.rows, size.columns))
                .map_err(|cause| Error::failed(format_args!("cannot start {}: {cause}", program.display())))?;
        let (keyboard, typed) = mpsc::channel(MAX_WAITING_INPUTS);
        Ok(Program {
            keyboard,
            exit_code: None,
            standing: Some(UsersProcess::new(process.id())),
            process,
            output: Some(output),
            buffer: vec![0; CHUNK_BYTES],
            has_group: true,
            warden: None,
            _typing: AbortOnDropHandle::new(tokio::spawn(pass_on(typed, input))),
        })
    }
}

/// Kills a process group once the hub has died, since some servers take a hang-up for a request to reload.
fn warden(group: u32) -> std::io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("read -r _; /bin/sleep 1; kill -s KILL -- -{group}")]).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn()
}

async fn pass_on(mut typed: mpsc::Receiver<Input>, mut input: PtyInput) {
    while let Some(next) = typed.recv().await {
        // It fails only when nobody is left to read.
        let _ = match next {
            Input::Text(text) => input.write(text.as_bytes()).await,
            Input::Size(size) => input.resize((size.rows, size.columns)),
        };
    }
}

/// All that is there now. One read gives 4 KB at most.
async fn read_available(output: &mut Option<PtyOutput>, buffer: &mut [u8]) -> Option<usize> {
    let output = output.as_mut()?;
    let mut length = output.read(buffer).await;
    while (1..buffer.len()).contains(&length)
        && let Some(more @ 1..) = output.read(&mut buffer[length..]).now_or_never()
    {
        length += more;
    }
    Some(length)
}

impl Program {
    /// Output can come after the exit. Safe to cancel.
    pub async fn next(&mut self) -> Event {
        loop {
            tokio::select! {
                Some(length) = read_available(&mut self.output, &mut self.buffer) => match length {
                    0 => self.output = None,
                    length => return Event::Output(self.buffer[..length].to_vec()),
                },
                code = self.process.wait(), if self.exit_code.is_none() => {
                    (self.exit_code, self.standing) = (Some(code.unwrap_or(-1)), None);
                    self.look_for_group();
                    return Event::Exited;
                }
                else => std::future::pending::<()>().await,
            }
        }
    }

    /// Whether it, or anything else in its process group, was running at the last look.
    pub fn is_alive(&self) -> bool {
        self.has_group
    }

    pub fn look_for_group(&mut self) {
        self.has_group &= self.exit_code.is_none() || self.process.has_group();
        self.warden.take_if(|_| !self.has_group);
    }

    pub fn signal(&mut self, signal: Signal) {
        self.look_for_group();
        if self.has_group {
            self.process.signal(signal);
        }
    }

    /// As closing a terminal's window does. A shell passes that on to its jobs.
    pub async fn hang_up(mut self) {
        self.signal(Signal::HUP);
        timeout(HANG_UP_TIME, async {
            while self.exit_code.is_none() {
                self.next().await;
            }
        })
        .await
        .ok();
        self.signal(Signal::KILL);
    }
}
