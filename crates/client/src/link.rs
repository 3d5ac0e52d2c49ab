use std::{
    io::{BufRead, BufReader, ErrorKind, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    time::Duration,
};

use tieline_config::Home;
use tieline_protocol::{
    Message, RequestId, encode_request,
    methods::{HelloParams, HubStatus, Method},
};

use crate::{Error, lock};

/// How long a hub may take to start, to answer a greeting or to stop.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// A connection that the hub has accepted. It carries app-server messages as lines, starting with `initialize`.
#[derive(Debug)]
pub struct Link {
    pub stream: UnixStream,
    /// The hub's answer to the greeting.
    pub status: HubStatus,
    /// The client's folder, on the hub's machine.
    pub folder: PathBuf,
}

impl Link {
    pub(crate) fn greet(home: &Home, stream: UnixStream, hello: &HelloParams) -> Result<Self, Error> {
        let status = call(home, &stream, hello)?;
        Ok(Self { stream, status, folder: hello.cwd.clone() })
    }

    /// The same connection for use on a runtime.
    pub fn into_async(self) -> Result<tokio::net::UnixStream, Error> {
        let stream = self.stream.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(self.stream));
        stream.map_err(|_| Error::Lost)
    }
}

/// For calls before `initialize`. Until then the hub sends nothing but answers, so no later message is read here.
pub(crate) fn call<M: Method>(home: &Home, mut stream: &UnixStream, params: &M) -> Result<M::Response, Error> {
    let mut line = Vec::new();
    let exchanged = stream.set_read_timeout(Some(PATIENCE)).and_then(|()| {
        stream.write_all(&encode_request(&RequestId::Text(M::NAME.to_owned()), M::NAME, params))?;
        BufReader::new(stream).read_until(b'\n', &mut line)?;
        stream.set_read_timeout(None)
    });
    match (Message::parse(&line), exchanged) {
        (Ok(Message::Response { result, .. }), _) => Ok(serde_json::from_str(result?.get())?),
        (_, Err(error)) if error.kind() == ErrorKind::WouldBlock => Err(Error::Unresponsive(lock::path(home))),
        _ => Err(Error::Lost),
    }
}
