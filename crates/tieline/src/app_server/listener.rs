//! Listening on a Unix socket or on TCP.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    net::SocketAddr,
    os::unix::fs::{DirBuilderExt, FileTypeExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::anyhow;
use rustix::{fs::Mode, process::umask};
use tieline_client::Hub;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, UnixListener},
    signal::unix::{SignalKind, signal},
};

use super::{auth::Auth, daemon, websocket::Service};
use crate::output;

pub async fn serve_tcp(hub: Hub, address: SocketAddr, chosen: Option<Auth>) -> anyhow::Result<()> {
    let bound = TcpListener::bind(address).await;
    let listener = bound.map_err(|cause| anyhow!("cannot listen on {address}: {cause}; port 0 takes any free port"))?;
    let (address, stopped) = (listener.local_addr()?, stop_signal()?);
    // Bad settings are reported now rather than to the first client.
    hub.connect("tieline").await?;
    output::note(format_args!("Listening on ws://{address}"));
    if !address.ip().is_loopback() {
        output::note("warning: the token and all messages cross the network unencrypted; prefer an SSH tunnel");
    }
    let auth = match chosen {
        Some(auth) => auth,
        None => {
            let (auth, token) = Auth::generate()?;
            let command = format!("codex --remote ws://{address} --remote-auth-token-env TIELINE_TOKEN");
            output::note(format_args!("Connect with:\n  TIELINE_TOKEN={token} {command}"));
            auth
        }
    };
    let accept = async || {
        let (client, _) = listener.accept().await?;
        client.set_nodelay(true).map(|()| (client, None))
    };
    serve_until(stopped, Service { hub, auth: Some(auth), observer: None }, accept).await;
    Ok(())
}

pub async fn serve_unix(hub: Hub, path: &Path) -> anyhow::Result<()> {
    let stopped = stop_signal()?;
    let Some(socket) = PrivateSocket::claim(path)? else {
        if daemon::holder(path).await == daemon::Holder::Other {
            return Err(daemon::held_by_other(path));
        }
        // The Codex App starts a server each time that it connects, and expects the second one to succeed.
        output::note(format_args!("A server is already listening on unix://{}", path.display()));
        return Ok(());
    };
    hub.connect("tieline").await?;
    output::note(format_args!("Listening on unix://{}", path.display()));
    socket.serve_until(stopped, Service { hub, auth: None, observer: None }).await;
    Ok(())
}

/// A Unix socket that only the user can open. Dropping it removes its file.
pub struct PrivateSocket {
    listener: UnixListener,
    path: PathBuf,
}

impl PrivateSocket {
    /// `None` if a server is listening there. A stale socket is replaced, and any other file is an error.
    pub fn claim(path: &Path) -> anyhow::Result<Option<Self>> {
        let claim = || -> io::Result<_> {
            let whole = std::path::absolute(path)?;
            let folder = whole.parent().unwrap_or(&whole);
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            // Two servers that both find it stale would otherwise remove each other's socket.
            let turn = File::open(folder)?;
            turn.lock()?;
            match std::os::unix::net::UnixStream::connect(path) {
                Ok(_) => return Ok(None),
                Err(error) if error.kind() == ErrorKind::ConnectionRefused && is_socket(path) => fs::remove_file(path)?,
                Err(_) => {}
            }
            let usual = umask(Mode::from_raw_mode(0o177));
            let listener = UnixListener::bind(path);
            umask(usual);
            Ok(Some(Self { listener: listener?, path: whole.clone() }))
        };
        let remedy = "choose a path of under 100 bytes that no file has, in a folder of your own";
        claim().map_err(|cause| anyhow!("cannot listen on {}: {cause}; {remedy}", path.display()))
    }

    pub async fn serve_until<T>(&self, end: impl Future<Output = T>, service: Service) -> T {
        let accept = async || {
            let (client, _) = self.listener.accept().await?;
            let peer = client.peer_cred()?.pid().map(i32::cast_unsigned).filter(|&id| id != 0);
            Ok((client, peer))
        };
        serve_until(end, service, accept).await
    }
}

impl Drop for PrivateSocket {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

fn is_socket(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.file_type().is_socket())
}

async fn serve_until<T, S: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
    end: impl Future<Output = T>,
    service: Service,
    accept: impl AsyncFn() -> io::Result<(S, Option<u32>)>,
) -> T {
    let service = Arc::new(service);
    let serve = async {
        loop {
            match accept().await {
                Ok((client, peer)) => drop(tokio::spawn(service.clone().serve(client, peer))),
                // Such as running out of descriptors, which passes when a client leaves.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    tokio::select! {
        ended = end => ended,
        never = serve => never,
    }
}

pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
