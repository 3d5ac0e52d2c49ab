//! The way to another machine's hub: the user's own `ssh`, with `tieline hub attach` at its far end.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use semver::Version;
use serde::de::DeserializeOwned;
use tieline_config::{Environment, Host};
use tieline_protocol::{Message, one_line, to_json};

use crate::{
    Error,
    attach::{ANNOUNCEMENT, Errand},
    newest::own_version,
};

/// A shell that `ssh` starts for a command has seldom read the lines that put these two folders on `PATH`.
/// Nothing of the user's goes into this line, and every login shell reads it alike.
const FAR_END: &str = r#"sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin"; exec tieline hub attach'"#;

/// A link that has gone silent is noticed within half a minute.
const OPTIONS: [&str; 4] =
    ["RemoteCommand=none", "ServerAliveInterval=10", "ServerAliveCountMax=3", "ConnectTimeout=15"];

/// Long enough to type a password.
const PATIENCE: Duration = Duration::from_mins(2);
const MAX_LINE_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub(crate) struct Remote {
    pub host: Host,
    environment: Environment,
    /// Where to work there, the best place first. A relative one is in the home.
    pub folders: Vec<PathBuf>,
    /// It is one of many that are asked at once, so it gets no prompt, and only this long.
    pub patience: Option<Duration>,
    was_reached: Arc<AtomicBool>,
}

impl Remote {
    pub fn new(host: Host, environment: &Environment, cwd: &Path) -> Self {
        let folders = match &host.folder {
            Some(folder) => vec![folder.strip_prefix("~").unwrap_or(folder).to_owned()],
            None => counterparts(environment, cwd),
        };
        Self { host, environment: environment.clone(), folders, patience: None, was_reached: Arc::default() }
    }

    pub fn change_folder(&mut self, folder: &Path) {
        self.folders = match folder.strip_prefix("~") {
            Ok(in_home) => vec![in_home.to_owned()],
            Err(_) if folder.is_absolute() => counterparts(&self.environment, folder),
            Err(_) => self.folders.iter().map(|base| base.join(folder)).collect(),
        };
    }

    pub fn was_reached(&self) -> bool {
        self.was_reached.load(Ordering::Relaxed)
    }

    /// Has the far end run `errand`. Gives its answer, and the stream that goes on from there.
    pub fn open<T: DeserializeOwned>(&self, errand: &Errand, upload: impl Read) -> Result<(T, UnixStream), Error> {
        let host = || self.host.to_string();
        let (stream, mut ssh) = self.spawn().map_err(|cause| Error::NoSsh(host(), cause))?;
        let complaints = complaints(&mut ssh);
        let patience = self.patience.unwrap_or(PATIENCE).max(Duration::from_millis(1));
        let cause = match self.converse(&stream, errand, upload, patience) {
            Ok(answer) => {
                std::thread::spawn(move || ssh.wait());
                self.was_reached.store(true, Ordering::Relaxed);
                return Ok((answer?, stream));
            }
            Err(cause) => cause,
        };
        if !matches!(cause.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) {
            ssh.kill().ok();
        }
        let code = ssh.wait().ok().and_then(|status| status.code());
        // A shared connection's master can keep the pipe open.
        let said = std::iter::from_fn(|| complaints.recv_timeout(Duration::from_millis(200)).ok()).last();
        Err(match (code, cause.kind()) {
            (_, ErrorKind::WouldBlock) => Error::Unreachable(host(), format!("no answer in {} s", patience.as_secs())),
            (Some(127), _) => Error::NotInstalled(host()),
            // That is how it refuses a subcommand that it does not have.
            (Some(2), _) => Error::OtherVersion(host(), "too old".to_owned()),
            _ => Error::Unreachable(host(), said.unwrap_or_else(|| cause.to_string())),
        })
    }

    fn spawn(&self) -> io::Result<(UnixStream, Child)> {
        let program = self.environment.executables("ssh").next().ok_or(ErrorKind::NotFound)?;
        let (ours, theirs) = UnixStream::pair()?;
        let options = OPTIONS.into_iter().chain(self.patience.map(|_| "BatchMode=yes"));
        let mut ssh = Command::new(program);
        ssh.arg("-T").args(options.flat_map(|option| ["-o", option])).args(["--", &self.host.name, FAR_END]);
        ssh.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
        Ok((ours, ssh.spawn()?))
    }

    fn converse<T: DeserializeOwned>(
        &self,
        mut stream: &UnixStream,
        errand: &Errand,
        mut upload: impl Read,
        patience: Duration,
    ) -> io::Result<Result<T, Error>> {
        stream.set_read_timeout(Some(patience))?;
        writeln!(stream, "{}", to_json(errand))?;
        // A login script may print lines of its own first.
        let version = loop {
            if let Some((_, version)) = read_line(stream)?.split_once(ANNOUNCEMENT) {
                break one_line(version, 40);
            }
        };
        if !version.parse().is_ok_and(|version| is_compatible(&version, &own_version())) {
            return Ok(Err(Error::OtherVersion(self.host.to_string(), format!("version {version}"))));
        }
        io::copy(&mut upload, &mut stream)?;
        let line = read_line(stream)?;
        // macOS refuses this once the far end has closed, as it does after a refusal or a short file.
        stream.set_read_timeout(None).ok();
        Ok(match Message::parse(line.as_bytes()) {
            Ok(Message::Response { result: Ok(answer), .. }) => serde_json::from_str(answer.get()).map_err(Error::from),
            Ok(Message::Response { result: Err(refusal), .. }) => Err(Error::OnHost(self.host.to_string(), refusal)),
            _ => Err(Error::Lost),
        })
    }
}

/// The same place in the other home, and then the very same path.
fn counterparts(environment: &Environment, folder: &Path) -> Vec<PathBuf> {
    let home = environment.user_home();
    let in_home = folder.strip_prefix(&home).or_else(|_| folder.strip_prefix(home.canonicalize().unwrap_or(home)));
    in_home.ok().into_iter().chain([folder]).map(Path::to_owned).collect()
}

/// By Cargo's rule: the first number that is not zero must agree.
fn is_compatible(one: &Version, other: &Version) -> bool {
    one.major == other.major && (one.major > 0 || one.minor == other.minor)
}

/// Takes no byte beyond the line, because the stream is handed on.
fn read_line(stream: &UnixStream) -> io::Result<String> {
    let mut line = Vec::new();
    match BufReader::with_capacity(1, stream.take(MAX_LINE_BYTES)).read_until(b'\n', &mut line)? {
        0 => Err(ErrorKind::UnexpectedEof.into()),
        _ => Ok(String::from_utf8_lossy(&line).into_owned()),
    }
}

/// The lines of its stderr, which is read to its end whether or not anyone takes them.
fn complaints(ssh: &mut Child) -> mpsc::Receiver<String> {
    let ((sender, lines), stderr) = (mpsc::channel(), ssh.stderr.take().expect("it was asked for"));
    std::thread::spawn(move || {
        let read = BufReader::new(stderr).split(b'\n').map_while(Result::ok);
        let said = read.map(|line| one_line(&String::from_utf8_lossy(&line), 300)).filter(|line| !line.is_empty());
        said.for_each(|line| drop(sender.send(line)));
    });
    lines
}
