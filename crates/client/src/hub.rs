use std::{
    io::{self, ErrorKind},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use semver::Version;
use tieline_config::{Environment, Home, Host};
use tieline_protocol::{
    VERSION,
    methods::{Descent, HelloParams, HubStatus, HubStopParams, Method, Transport},
};

use crate::{
    Client, Error, Events, Link, SocketPath,
    attach::{Errand, Joined},
    launch::{SOCKET_NAME, launch},
    link::{PATIENCE, call},
    lock,
    newest::{Executable, own_version},
    ssh::Remote,
};

/// More than one, because another front may stop or replace a hub that was just started.
const MAX_LAUNCHES: usize = 3;

/// What every thread tells every client in each turn.
const NEWS: &[&str] = &["thread/started", "thread/status/changed", "thread/readState/changed"];

static CHOSEN_HOST: OnceLock<Host> = OnceLock::new();

/// The way to one home's hub, and what to tell it about this process. All but [`Hub::connect`] block.
#[derive(Clone)]
pub struct Hub {
    home: Home,
    hello: Arc<HelloParams>,
    pub(crate) remote: Option<Remote>,
    /// The notifications that its connections opt out of.
    unwanted: &'static [&'static str],
}

impl Hub {
    /// For a client in the current folder. `overrides` are `key=value` pairs, as given to `-c`.
    pub fn new(environment: &Environment, overrides: Vec<String>, transport: Transport) -> Result<Self, Error> {
        let cwd = std::env::current_dir().map_err(Error::Folder)?;
        cwd.to_str().ok_or_else(|| Error::Folder(io::Error::other("its path is not UTF-8")))?;
        let hub = Self::in_folder(environment, cwd, overrides, transport);
        Ok(CHOSEN_HOST.get().map(|host| hub.on(host)).unwrap_or(hub))
    }

    /// Has every later [`Hub::new`] of this process lead to `host`, so that no front needs to know of `--host`.
    pub fn choose_host(host: Host) {
        CHOSEN_HOST.get_or_init(|| host);
    }

    pub fn chosen_host() -> Option<&'static Host> {
        CHOSEN_HOST.get()
    }

    /// The hub on `host`, in the folder that the host names, or else in the counterpart of this one.
    #[must_use]
    pub fn on(&self, host: &Host) -> Self {
        let remote = Remote::new(host.clone(), &Environment::new(self.hello.environment.clone()), &self.hello.cwd);
        Self { remote: Some(remote), ..self.clone() }
    }

    /// The hub of this machine.
    #[must_use]
    pub fn here(&self) -> Self {
        Self { remote: None, ..self.clone() }
    }

    pub(crate) fn with_descent(mut self, descent: Descent) -> Self {
        Arc::make_mut(&mut self.hello).descent = descent;
        self
    }

    pub fn host(&self) -> Option<&Host> {
        self.remote.as_ref().map(|remote| &remote.host)
    }

    /// On a host, works in `folder` instead.
    #[must_use]
    pub fn there_in(&self, folder: &Path) -> Self {
        self.with_remote(|remote| remote.change_folder(folder))
    }

    /// For a client that names a folder of this machine: the hub to ask, and what to call the folder there.
    pub fn for_local_folder(&self, folder: PathBuf) -> (Self, PathBuf) {
        match self.host() {
            None => (self.clone(), folder),
            Some(Host { folder: Some(_), .. }) => (self.clone(), ".".into()),
            Some(Host { folder: None, .. }) => (self.there_in(&folder), ".".into()),
        }
    }

    /// For a command that starts no work in its folder: a host that lacks the folder uses its home.
    #[must_use]
    pub fn anywhere(&self) -> Self {
        self.with_remote(|remote| remote.folders.push(PathBuf::new()))
    }

    /// For one of many hosts that are asked at once: `ssh` may not prompt, and has only this long to log in.
    #[must_use]
    pub fn surveyed(&self, patience: Duration) -> Self {
        self.with_remote(|remote| remote.patience = Some(patience))
    }

    fn with_remote(&self, change: impl FnOnce(&mut Remote)) -> Self {
        let mut hub = self.clone();
        hub.remote.as_mut().map(change);
        hub
    }

    /// For [`Hub::status`] and [`Hub::stop`], which work from any folder, even a deleted one.
    pub fn for_upkeep(environment: &Environment) -> Self {
        Self::in_folder(environment, "/".into(), Vec::new(), Transport::Socket)
    }

    pub(crate) fn in_folder(
        environment: &Environment,
        cwd: PathBuf,
        overrides: Vec<String>,
        transport: Transport,
    ) -> Self {
        let (home, environment) = (Home::locate(environment), environment.for_hub());
        Self {
            home,
            hello: Arc::new(HelloParams {
                version: VERSION.into(),
                cwd,
                environment,
                overrides,
                transport,
                peer: None,
                descent: Descent::User,
            }),
            remote: None,
            unwanted: &[],
        }
    }

    /// For a client that shows no threads, and so need not wake for each.
    #[must_use]
    pub fn without_news(&self) -> Self {
        Self { unwanted: NEWS, ..self.clone() }
    }

    /// For a connection that carries another process's messages, and so has no more authority than that process.
    #[must_use]
    pub fn on_behalf_of(&self, peer: Option<u32>) -> Self {
        Self { hello: Arc::new(HelloParams { peer, ..HelloParams::clone(&self.hello) }), ..self.clone() }
    }

    /// The `key=value` pairs that it was made with.
    pub fn overrides(&self) -> &[String] {
        &self.hello.overrides
    }

    /// This machine's, wherever the hub is.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// An initialized client. `name` is the originator of the threads that it starts.
    pub async fn connect(&self, name: &str) -> Result<(Client, Events), Error> {
        Client::initialize(self.link_async().await?, name, self.unwanted).await
    }

    /// Makes one call, on a connection of its own.
    pub async fn call<M: Method>(&self, name: &str, params: &M) -> Result<M::Response, Error> {
        self.without_news().connect(name).await?.0.call(params).await
    }

    /// [`Hub::link`] for use on a runtime.
    pub async fn link_async(&self) -> Result<tokio::net::UnixStream, Error> {
        self.off_runtime(Self::link).await?.into_async()
    }

    pub(crate) async fn off_runtime<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let hub = self.clone();
        tokio::task::spawn_blocking(move || work(&hub)).await.map_err(|_| Error::Lost)?
    }

    /// Connects to the hub, after starting one if there is none, or replacing one that is older and idle.
    pub fn link(&self) -> Result<Link, Error> {
        if let Some(remote) = &self.remote {
            // Only this machine's hub can tell whether one of its agents is asking.
            let descent = self.status()?.map(|status| status.descent).unwrap_or_default();
            let errand =
                Errand::Join { folders: remote.folders.clone(), overrides: self.hello.overrides.clone(), descent };
            let (Joined { status, folder }, stream) = remote.open(&errand, io::empty())?;
            return Ok(Link { stream, status, folder });
        }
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
        let Some(Link { stream, status, .. }) = self.existing()? else { return Ok(None) };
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
