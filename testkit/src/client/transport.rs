//! Lines of JSON over a child's stdio, or over WebSocket.

use std::{io, process::Stdio};

use futures_util::{
    SinkExt, StreamExt,
    stream::{self, BoxStream, SplitSink},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpStream, UnixStream},
    process::{Child, ChildStdin, Command},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, ClientRequestBuilder, Message, http::Uri, protocol::WebSocketConfig},
};

pub(crate) struct Transport {
    pub(crate) incoming: BoxStream<'static, String>,
    pub(crate) outgoing: Outgoing,
    pub(crate) child: Option<Child>,
}

pub(crate) enum Outgoing {
    Stdin(ChildStdin),
    Socket(SplitSink<WebSocketStream<Box<dyn Socket>>, Message>),
    Closed,
}

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

pub(crate) fn lines(source: impl AsyncRead + Send + Unpin + 'static) -> BoxStream<'static, String> {
    let lines = BufReader::with_capacity(1 << 16, source).lines();
    stream::unfold(lines, async |mut lines| Some((lines.next_line().await.ok()??, lines))).boxed()
}

impl Transport {
    pub fn stdio(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.as_std()));
        let (stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self { incoming: lines(stdout), outgoing: Outgoing::Stdin(stdin), child: Some(child) }
    }

    pub async fn proxied(command: &mut Command, mark: &str) -> Self {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.as_std()));
        let (stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let mut noise = Vec::new();
        while !noise.ends_with(mark.as_bytes()) {
            noise.push(stdout.read_u8().await.expect("the proxy prints its mark"));
        }
        let socket = Box::new(tokio::io::join(stdout, stdin));
        let upgraded = Self::upgrade(socket, Uri::from_static("ws://codex-app-server/rpc"), &[]).await;
        Self { child: Some(child), ..upgraded.unwrap_or_else(|status| panic!("WebSocket was refused with {status}")) }
    }

    pub async fn unix(socket: UnixStream) -> Self {
        let upgraded = Self::upgrade(Box::new(socket), Uri::from_static("ws://localhost/"), &[]).await;
        upgraded.unwrap_or_else(|status| panic!("the Unix socket refused WebSocket with status {status}"))
    }

    /// The error is the HTTP status with which the server refused.
    pub async fn tcp(url: &str, headers: &[(&str, &str)]) -> Result<Self, u16> {
        let uri: Uri = url.parse().expect("a ws:// URL");
        let connected = TcpStream::connect(uri.authority().expect("a URL with a host").as_str()).await;
        let socket = connected.unwrap_or_else(|error| panic!("cannot connect to {url}: {error}"));
        socket.set_nodelay(true).unwrap();
        Self::upgrade(Box::new(socket), uri, headers).await
    }

    async fn upgrade(socket: Box<dyn Socket>, uri: Uri, headers: &[(&str, &str)]) -> Result<Self, u16> {
        let add = |request: ClientRequestBuilder, (name, value): &(&str, &str)| request.with_header(*name, *value);
        let request = headers.iter().fold(ClientRequestBuilder::new(uri), add);
        let unlimited = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        let (sink, frames) = match tokio_tungstenite::client_async_with_config(request, socket, Some(unlimited)).await {
            Ok((socket, _)) => socket.split(),
            Err(tungstenite::Error::Http(refusal)) => return Err(refusal.status().as_u16()),
            Err(error) => panic!("the WebSocket handshake failed: {error}"),
        };
        let incoming = stream::unfold(frames, async |mut frames| {
            loop {
                if let Message::Text(text) = frames.next().await?.ok()? {
                    return Some((text.to_string(), frames));
                }
            }
        });
        Ok(Self { incoming: incoming.boxed(), outgoing: Outgoing::Socket(sink), child: None })
    }
}

impl Outgoing {
    pub async fn send(&mut self, line: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdin(stdin) => stdin.write_all(&[line, b"\n"].concat()).await,
            Self::Socket(sink) => {
                let frame = str::from_utf8(line).map_or_else(|_| Message::binary(line.to_vec()), Message::text);
                sink.send(frame).await.map_err(io::Error::other)
            }
            Self::Closed => Err(io::ErrorKind::NotConnected.into()),
        }
    }

    pub async fn close(&mut self) {
        if let Self::Socket(mut sink) = std::mem::replace(self, Self::Closed) {
            // The server may have gone first.
            sink.close().await.ok();
        }
    }
}
