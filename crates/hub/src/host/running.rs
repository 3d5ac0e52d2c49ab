//! A client's command, on pipes or on a terminal, from its start to its end.

use std::{
    collections::BTreeMap,
    future::pending,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use tieline_agents::{Child, Context};
use tieline_protocol::{Error, Fields, Sandbox, SandboxMode};
use tieline_workspace::{Placeholders, Pty, PtyInput, PtyOutput, PtyProcess, confined};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::ChildStdin,
    sync::{mpsc, oneshot},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{Result, client::Client, hub::blocking, thread::field};

/// As `timeout` exits.
const TIMED_OUT: i32 = 124;
/// How long output is waited for after the end, while something that the command started holds its terminal.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Plan {
    pub command: Vec<String>,
    pub cwd: PathBuf,
    /// To the client's variables. `None` removes one.
    pub changes: BTreeMap<String, Option<String>>,
    pub sandbox: Sandbox,
    /// Rows and columns.
    pub terminal: Option<(u16, u16)>,
    pub takes_input: bool,
    pub time: Option<Duration>,
    /// The most output of each stream.
    pub bytes: usize,
}

/// Where output goes as it comes.
pub struct Streaming {
    pub client: Arc<Client>,
    pub method: &'static str,
    pub names: Fields,
}

#[derive(Clone)]
pub struct Controls {
    inputs: mpsc::UnboundedSender<(Input, oneshot::Sender<Result<()>>)>,
    pub stop: CancellationToken,
}

pub type Inputs = mpsc::UnboundedReceiver<(Input, oneshot::Sender<Result<()>>)>;

pub enum Input {
    Bytes { bytes: Vec<u8>, is_last: bool },
    Size((u16, u16)),
}

impl Controls {
    pub fn new(stop: CancellationToken) -> (Self, Inputs) {
        let (inputs, receiver) = mpsc::unbounded_channel();
        (Self { inputs, stop }, receiver)
    }

    pub fn is_live(&self) -> bool {
        !self.inputs.is_closed()
    }

    pub async fn write(&self, bytes: Vec<u8>, is_last: bool) -> Result<()> {
        self.send(Input::Bytes { bytes, is_last }).await
    }

    pub async fn resize(&self, size: (u16, u16)) -> Result<()> {
        self.send(Input::Size(size)).await
    }

    async fn send(&self, input: Input) -> Result<()> {
        let (done, result) = oneshot::channel();
        self.inputs.send((input, done)).ok();
        result.await.unwrap_or_else(|_| Err(Error::invalid("the command has ended")))
    }
}

pub struct Running {
    process: Process,
    sink: Sink,
    sources: [Source; 2],
    time: Option<Duration>,
    bytes: usize,
    placeholders: Placeholders,
}

enum Process {
    Piped(Child),
    Terminal(PtyProcess),
}

enum Sink {
    Pipe(Option<ChildStdin>),
    Terminal(PtyInput),
}

enum Source {
    Pipe(Box<dyn AsyncRead + Send + Unpin>),
    Terminal(PtyOutput),
}

#[derive(Default)]
struct Output {
    kept: Vec<u8>,
    is_cut: bool,
}

struct Launch {
    command: Vec<String>,
    variables: BTreeMap<String, String>,
    cwd: PathBuf,
    placeholders: Placeholders,
}

impl Plan {
    /// As in Codex, the workspace is the client's folder, wherever the command runs.
    fn into_launch(self, context: &Context) -> Result<Launch> {
        let (Self { command, cwd, changes, sandbox, .. }, mut variables) =
            (self, context.environment.variables().clone());
        if !cwd.is_dir() {
            return Err(Error::invalid(format_args!("cwd: {} is not a folder; name one that exists", cwd.display())));
        }
        if sandbox.mode() == SandboxMode::DangerFullAccess {
            variables.retain(|name, _| !changes.contains_key(name));
            variables.extend(changes.into_iter().filter_map(|(name, value)| Some((name, value?))));
            return Ok(Launch { command, variables, cwd, placeholders: Placeholders::default() });
        }
        // A variable such as `LD_PRELOAD` must not reach the sandbox's own programs, so each travels under another
        // name, and is set inside. Among the arguments, other users could read it.
        let mut script = r#"cd "$0""#.to_owned();
        for (index, (name, value)) in changes.into_iter().enumerate() {
            let (carrier, verb) = (format!("TIELINE_CHANGE_{index}"), if value.is_some() { "export" } else { "unset" });
            script += &format!(r#" && {verb} "${carrier}" && unset {carrier}"#);
            variables.insert(carrier, value.map_or(name.clone(), |value| format!("{name}={value}")));
        }
        let enter =
            ["/bin/sh".to_owned(), "-c".to_owned(), script + r#" && exec "$@""#, cwd.to_string_lossy().into_owned()];
        let placeholders = Placeholders::make(&sandbox, &context.cwd);
        let command = confined(&sandbox, &context.environment, &context.cwd, &[&enter[..], &command].concat())?;
        Ok(Launch { command, variables, cwd: context.cwd.clone(), placeholders })
    }
}

impl Running {
    pub async fn start(context: &Arc<Context>, plan: Plan) -> Result<Self> {
        let (Plan { terminal, takes_input, time, bytes, .. }, client) = (&plan, context.clone());
        let (terminal, takes_input, time, bytes) = (*terminal, *takes_input, *time, *bytes);
        let Launch { command, variables, cwd, placeholders } = blocking(move || plan.into_launch(&client)).await??;
        let (program, args) = (Path::new(&command[0]), &command[1..]);
        let failed = |cause| Error::invalid(format_args!("cannot start {}: {cause}", program.display()));
        let (process, sink, sources) = match terminal {
            Some(size) => {
                let Pty { input, output, process } =
                    Pty::spawn(program, args, &variables, &cwd, size).map_err(failed)?;
                let sources = [Source::Terminal(output), Source::Pipe(Box::new(tokio::io::empty()))];
                (Process::Terminal(process), Sink::Terminal(input), sources)
            }
            None => {
                let (child, pipes) = Child::spawn(context, program, args, &variables, &cwd).map_err(failed)?;
                let sources = [Source::Pipe(Box::new(pipes.stdout)), Source::Pipe(Box::new(pipes.stderr))];
                (Process::Piped(child), Sink::Pipe(takes_input.then_some(pipes.stdin)), sources)
            }
        };
        Ok(Self { process, sink, sources, time, bytes, placeholders })
    }

    /// Gives its exit code, and the output that was not streamed.
    pub async fn finish(self, mut inputs: Inputs, stop: CancellationToken, streaming: Option<Streaming>) -> Fields {
        let Self { mut process, mut sink, sources: [stdout, stderr], time, bytes, placeholders: _kept } = self;
        let (mut out, mut err, ended) = (Output::default(), Output::default(), CancellationToken::new());
        let feed = async {
            while let Some((input, done)) = inputs.recv().await {
                done.send(sink.take(input).await).ok();
            }
            pending().await
        };
        let run = async {
            let (code, is_over) = tokio::select! {
                code = process.wait() => (Some(code), true),
                () = stop.cancelled() => (None, false),
                () = async { sleep(time.unwrap_or_default()).await }, if time.is_some() => (Some(TIMED_OUT), false),
                () = feed => unreachable!("it never ends"),
            };
            if !is_over {
                process.kill().await;
            }
            ended.cancel();
            code.unwrap_or(process.wait().await)
        };
        let (code, (), ()) = tokio::join!(
            run,
            out.gather(stdout, "stdout", bytes, streaming.as_ref(), &ended),
            err.gather(stderr, "stderr", bytes, streaming.as_ref(), &ended),
        );
        field("exitCode", code)
            .with("stdout", String::from_utf8_lossy(&out.kept))
            .with("stderr", String::from_utf8_lossy(&err.kept))
            .with("stdoutCapReached", out.is_cut)
            .with("stderrCapReached", err.is_cut)
    }
}

impl Process {
    async fn wait(&mut self) -> i32 {
        let code = match self {
            Self::Piped(child) => {
                child.wait().await.map(|status| status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
            }
            Self::Terminal(process) => process.wait().await,
        };
        code.unwrap_or(-1)
    }

    async fn kill(&mut self) {
        match self {
            Self::Piped(child) => child.stop(Duration::from_millis(500)).await,
            Self::Terminal(process) => process.kill(),
        }
    }
}

impl Sink {
    async fn take(&mut self, input: Input) -> Result<()> {
        let result = match (self, input) {
            (Self::Terminal(terminal), Input::Size(size)) => terminal.resize(size),
            // A terminal's input ends with Ctrl-D.
            (Self::Terminal(terminal), Input::Bytes { mut bytes, is_last }) => {
                bytes.extend(is_last.then_some(4));
                terminal.write(&bytes).await
            }
            (Self::Pipe(_), Input::Size(_)) => {
                return Err(Error::invalid("the command has no terminal; start it with tty"));
            }
            (Self::Pipe(pipe), Input::Bytes { bytes, is_last }) => {
                let closed = || Error::invalid("the command's input is closed; start it with streamStdin");
                let written = pipe.as_mut().ok_or_else(closed)?.write_all(&bytes).await;
                pipe.take_if(|_| is_last);
                written
            }
        };
        result.map_err(|cause| Error::invalid(format_args!("the command takes no more: {cause}")))
    }
}

impl Source {
    async fn read(&mut self, buffer: &mut [u8]) -> usize {
        match self {
            Self::Pipe(pipe) => pipe.read(buffer).await.unwrap_or(0),
            Self::Terminal(terminal) => terminal.read(buffer).await,
        }
    }
}

impl Output {
    async fn gather(
        &mut self,
        mut source: Source,
        stream: &str,
        mut room: usize,
        streaming: Option<&Streaming>,
        ended: &CancellationToken,
    ) {
        let mut buffer = vec![0; 64 << 10];
        let read = async {
            while let count @ 1.. = source.read(&mut buffer).await {
                if self.is_cut {
                    continue;
                }
                let bytes = &buffer[..count.min(room)];
                (room, self.is_cut) = (room - bytes.len(), count > room);
                let Some(Streaming { client, method, names }) = streaming else {
                    self.kept.extend(bytes);
                    continue;
                };
                let delta = names.clone().with("stream", stream).with("deltaBase64", BASE64_STANDARD.encode(bytes));
                client.notify(method, &delta.with("capReached", self.is_cut));
                // The command waits for a slow client, and does not get it disconnected.
                ended.run_until_cancelled(client.outbox.has_room()).await;
            }
        };
        let give_up = async {
            ended.cancelled().await;
            sleep(LAST_WORDS).await;
        };
        tokio::select! {
            biased;
            () = read => {}
            () = give_up => {}
        }
    }
}
