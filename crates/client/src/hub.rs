use std::{
    io::{self, ErrorKind},
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use semver::Version;
use tieline_config::{Environment, Home};
use tieline_protocol::{
    VERSION,
    methods::{HelloParams, HubStatus, HubStopParams, Transport},
};

use crate::{
    Client, Error, Events, Link, SocketPath,
    launch::{SOCKET_NAME, launch},
    link::{PATIENCE, call},
    lock,
    newest::{Executable, own_version},
};

/// More than one, because another front may stop or replace a hub that was just started.
const MAX_LAUNCHES: usize = 3;

/// The way to one home's hub, and what to tell it about this process. All but [`Hub::connect`] block.
#[derive(Clone)]
pub struct Hub {
    home: Home,
    hello: Arc<HelloParams>,
}

impl Hub {
    /// For a client in the current folder. `overrides` are `key=value` pairs, as given to `-c`.
    pub fn new(environment: &Environment, overrides: Vec<String>, transport: Transport) -> Result<Self, Error> {
        let cwd = std::env::current_dir().map_err(Error::Folder)?;
        cwd.to_str().ok_or_else(|| Error::Folder(io::Error::other("its path is not UTF-8")))?;
        Ok(Self::in_folder(environment, cwd, overrides, transport))
    }

    /// For [`Hub::status`] and [`Hub::stop`], which work from any folder, even a deleted one.
    pub fn for_upkeep(environment: &Environment) -> Self {
        Self::in_folder(environment, "/".into(), Vec::new(), Transport::Socket)
    }

    fn in_folder(environment: &Environment, cwd: PathBuf, overrides: Vec<String>, transport: Transport) -> Self {
        let (home, environment) = (Home::locate(environment), environment.variables().clone());
        Self {
            home,
            hello: Arc::new(HelloParams {
                version: VERSION.into(),
                cwd,
                environment,
                overrides,
                transport,
                peer: None,
            }),
        }
    }

    /// For a connection that carries another process's messages, and so has no more authority than that process.
    #[must_use]
    pub fn on_behalf_of(&self, peer: Option<u32>) -> Self {
        Self { home: self.home.clone(), hello: Arc::new(HelloParams { peer, ..HelloParams::clone(&self.hello) }) }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// An initialized client. `name` is the originator of the threads that it starts.
    pub async fn connect(&self, name: &str) -> Result<(Client, Events), Error> {
        Client::initialize(self.link_async().await?, name).await
    }

    /// [`Hub::link`] for use on a runtime.
    pub async fn link_async(&self) -> Result<tokio::net::UnixStream, Error> {
        let hub = self.clone();
        tokio::task::spawn_blocking(move || hub.link()).await.map_err(|_| Error::Lost)??.into_async()
    }

    /// Connects to the hub, after starting one if there is none, or replacing one that is older and idle.
    pub fn link(&self) -> Result<Link, Error> {
        let socket = self.socket()?;
        let (mut launches, mut replaced) = (0, false);
        self.retry(|| {
            let mut stream = self.dial(&socket)?;
            if stream.is_none() {
                if launches == MAX_LAUNCHES {
                    return Err(Error::Crashed(self.home.log()));
                }
                stream = launch(&self.home, &socket)?;
                launches += usize::from(stream.is_some());
            }
            let Some(link) = self.greet(stream)? else { return Ok(None) };
            if !replaced && self.retire_if_older(&link)? {
                replaced = true;
                return Ok(None);
            }
            Ok(Some(link))
        })
    }

    /// `None` if no hub is running. It never starts one.
    pub fn status(&self) -> Result<Option<HubStatus>, Error> {
        Ok(self.existing()?.map(|link| link.status))
    }

    /// Stops the hub with all its work, and waits until it is gone. Returns what it was doing, if there was one.
    pub fn stop(&self) -> Result<Option<HubStatus>, Error> {
        let Some(Link { stream, status }) = self.existing()? else { return Ok(None) };
        match call(&self.home, &stream, &HubStopParams { only_if_idle: false }) {
            Ok(_) | Err(Error::Lost) => drop(stream),
            Err(error) => return Err(error),
        }
        self.wait_for_exit(status.pid)?;
        Ok(Some(status))
    }

    fn existing(&self) -> Result<Option<Link>, Error> {
        self.greet(self.dial(&self.socket()?)?)
    }

    fn socket(&self) -> Result<SocketPath, Error> {
        SocketPath::new(self.home.path(), SOCKET_NAME).map_err(Error::at("/tmp"))
    }

    fn dial(&self, socket: &SocketPath) -> Result<Option<UnixStream>, Error> {
        use ErrorKind::{ConnectionRefused, NotADirectory, NotFound};
        match UnixStream::connect(socket) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | ConnectionRefused) => Ok(None),
            connected => connected.map(Some).map_err(Error::at(self.home.path().join(SOCKET_NAME))),
        }
    }

    /// A hub that is on its way out hangs up without an answer, which is as good as no hub.
    fn greet(&self, stream: Option<UnixStream>) -> Result<Option<Link>, Error> {
        match stream.map(|stream| Link::greet(&self.home, stream, &self.hello)).transpose() {
            Err(Error::Lost) => Ok(None),
            greeted => greeted,
        }
    }

    fn retire_if_older(&self, link: &Link) -> Result<bool, Error> {
        if !link.status.version.parse().is_ok_and(|version: Version| version < own_version()) {
            return Ok(false);
        }
        // Recorded first, because that hub's own fronts race this one to start the next.
        let recorded = Executable::newest(&self.home).and_then(|newest| newest.record(&self.home));
        recorded.map_err(Error::at(self.home.path()))?;
        match call(&self.home, &link.stream, &HubStopParams { only_if_idle: true }) {
            Ok(_) | Err(Error::Lost) => self.wait_for_exit(link.status.pid).map(|()| true),
            Err(Error::Refused(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn wait_for_exit(&self, pid: u32) -> Result<(), Error> {
        self.retry(|| Ok((!lock::is_held_by(&self.home, pid)?).then_some(())))
    }

    /// Waiting on the lock would not do: when another front wins it, it stays held for the life of the next hub.
    fn retry<T>(&self, mut attempt: impl FnMut() -> Result<Option<T>, Error>) -> Result<T, Error> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            if let Some(done) = attempt()? {
                return Ok(done);
            }
            std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(50)));
        }
        Err(Error::Unresponsive(lock::path(&self.home)))
    }
}
