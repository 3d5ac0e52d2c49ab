//! One WebSocket client, joined to a hub connection of its own.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use tieline_client::Hub;
use tieline_protocol::VERSION;
use tokio::{
    io::{self, AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::Mutex,
    time::timeout,
};
use tokio_tungstenite::tungstenite::{
    handshake::server::{Callback, ErrorResponse, Request, Response},
    http::{StatusCode, header},
    protocol::frame::coding::{CloseCode, Control, Data, OpCode},
};
use tokio_util::codec::FramedRead;

pub use super::pending::Observer;
use super::{
    auth::Auth,
    frames::{self, FrameCodec, Piece},
    pending::{CHUNK_BYTES, lines, track},
};
use crate::output;

/// How long a client may take over opening or closing.
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// A handshake that has it only asks who is listening, and its refusal has it too.
pub const IDENTITY_HEADER: &str = "x-tieline";
const MAX_REASON_BYTES: usize = 123;
/// As with Codex, a script or a supervisor can ask whether it is up, with no token.
const PROBES: [&str; 2] = ["GET /readyz ", "GET /healthz "];

/// What all the clients of one listener share.
pub struct Service {
    pub hub: Hub,
    /// `None` where only the user can reach the socket.
    pub auth: Option<Auth>,
    pub observer: Option<Observer>,
}

impl Callback for &Service {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let authorization = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        // Every browser sends an origin, and no Codex client does.
        let (status, reason) = if request.headers().contains_key(header::ORIGIN) {
            (StatusCode::FORBIDDEN, "a web page may not connect; send no Origin header\n")
        } else if self.auth.as_ref().is_some_and(|auth| !auth.admits(authorization)) {
            (StatusCode::UNAUTHORIZED, "the token is missing or not valid; send `Authorization: Bearer TOKEN`\n")
        } else if request.headers().contains_key(IDENTITY_HEADER) {
            let answer = Response::builder().status(StatusCode::PRECONDITION_FAILED).header(IDENTITY_HEADER, VERSION);
            return Err(answer.body(None).expect("the headers are valid"));
        } else {
            return Ok(response);
        };
        let refusal = Response::builder().status(status).header(header::CONTENT_LENGTH, reason.len());
        Err(refusal
            .header(header::WWW_AUTHENTICATE, "Bearer")
            .body(Some(reason.into()))
            .expect("the headers are valid"))
    }
}

impl Service {
    /// `peer` is the client's process, where the socket tells it.
    pub async fn serve(self: Arc<Self>, client: impl AsyncRead + AsyncWrite + Unpin, peer: Option<u32>) {
        let mut client = BufReader::new(client);
        if let Ok(Some(())) = timeout(HANDSHAKE_TIME, self.shake_hands(&mut client)).await {
            self.join(client, peer).await;
        }
    }

    /// `None` if it is no WebSocket client, or may not connect.
    async fn shake_hands(&self, client: &mut (impl AsyncBufRead + AsyncWrite + Unpin)) -> Option<()> {
        let start = client.fill_buf().await.ok()?;
        if PROBES.iter().any(|probe| start.starts_with(probe.as_bytes())) {
            client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").await.ok();
            return None;
        }
        // The handshake refuses bytes that follow the request, so none are lost with its buffer.
        tokio_tungstenite::accept_hdr_async(client, self).await.ok().map(drop)
    }

    /// Serves a client whose handshake is over.
    pub async fn join(&self, mut client: impl AsyncRead + AsyncWrite + Unpin, peer: Option<u32>) {
        let (code, reason) = match self.hub.on_behalf_of(peer).link_async().await {
            Ok(hub) => match self.relay(&mut client, hub).await {
                Ok(code) => (code, String::new()),
                Err(error) => (CloseCode::Error, error.to_string()),
            },
            Err(error) => {
                let reason = error.to_string();
                output::report(&error.into());
                (CloseCode::Error, reason)
            }
        };
        timeout(HANDSHAKE_TIME, close(client, code, &reason)).await.ok();
    }

    /// Each direction waits for its receiver, so a slow client pushes back on the hub, which merges its deltas.
    async fn relay(&self, client: impl AsyncRead + AsyncWrite, mut hub: UnixStream) -> anyhow::Result<CloseCode> {
        let ((from_client, to_client), (mut from_hub, mut to_hub)) = (io::split(client), hub.split());
        let to_client = Mutex::new(to_client);
        let (mut requests, mut answers) = track(self.observer.clone());
        let inward = async {
            let mut pieces = FramedRead::with_capacity(from_client, FrameCodec::default(), CHUNK_BYTES);
            while let Some(piece) = pieces.next().await {
                match piece? {
                    Piece::Text(bytes) => {
                        requests.note(&bytes);
                        // The other direction notices a lost hub, once it has passed on the last answers.
                        to_hub.write_all(&bytes).await.ok();
                    }
                    Piece::Ping(payload) => {
                        let mut pong = Vec::new();
                        frames::encode(OpCode::Control(Control::Pong), &payload, &mut pong);
                        to_client.lock().await.write_all(&pong).await?;
                    }
                    Piece::Close => break,
                }
            }
            // Taking the lock lets a frame that is half written finish.
            drop(timeout(HANDSHAKE_TIME, to_client.lock()).await);
            Ok(CloseCode::Normal)
        };
        let outward = async {
            let mut buffer = vec![0; CHUNK_BYTES];
            while let Ok(length @ 1..) = from_hub.read(&mut buffer).await {
                let frames = text_frames(&answers.complete(&buffer[..length]));
                to_client.lock().await.write_all(&frames).await?;
            }
            let frames = text_frames(&answers.fail_the_rest());
            to_client.lock().await.write_all(&frames).await?;
            Err(tieline_client::Error::Lost.into())
        };
        tokio::select! {
            ended = inward => ended,
            ended = outward => ended,
        }
    }
}

fn text_frames(messages: &[u8]) -> Vec<u8> {
    let mut frames = Vec::with_capacity(messages.len());
    lines(messages).for_each(|line| frames::encode(OpCode::Data(Data::Text), line, &mut frames));
    frames
}

async fn close(mut client: impl AsyncRead + AsyncWrite + Unpin, code: CloseCode, reason: &str) -> io::Result<()> {
    let reason = &reason.as_bytes()[..reason.floor_char_boundary(MAX_REASON_BYTES)];
    let mut frame = Vec::new();
    frames::encode(OpCode::Control(Control::Close), &[&u16::from(code).to_be_bytes(), reason].concat(), &mut frame);
    client.write_all(&frame).await?;
    client.shutdown().await?;
    // Closing with bytes unread would reset the connection, and the client could lose the last frames.
    io::copy(&mut client, &mut io::sink()).await.map(drop)
}
