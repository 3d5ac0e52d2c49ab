//! The WebSocket to a gateway: whom it says that we are, and the lines that it carries.

use std::{
    fmt::Display,
    fs,
    io::{self, ErrorKind, Write},
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use reqwest::{
    Certificate, StatusCode, Upgraded, Url,
    header::{self, HeaderMap, HeaderValue},
    redirect,
};
use sha2::{Digest, Sha256};
use tieline_config::{Environment, Home};
use tieline_protocol::{AgentId, Error, MAX_MESSAGE_BYTES};
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::client::generate_key,
        protocol::{Role, WebSocketConfig},
    },
};

use super::Gateway;
use crate::{Context, LineReader, http};

const SCOPE_HEADER: &str = "x-codex-project-scope";
const WORKSPACE_HEADER: &str = "x-codex-workspace-id";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// A gateway that says nothing from one ping to the next has gone.
const PING_INTERVAL: Duration = Duration::from_secs(30);

pub struct Address {
    gateway: AgentId,
    /// With `http` or `https` for its scheme.
    url: Url,
    headers: HeaderMap,
    authorities: Vec<u8>,
    environment: Environment,
}

impl Address {
    /// Reads files, so call it off the runtime.
    pub fn of(gateway: &Gateway, context: &Context, folder: &Path, workspace: Option<String>) -> Result<Self, Error> {
        let (name, settings, environment) = (&gateway.id, &gateway.settings, &context.environment);
        let wrong = |what: &dyn Display| Error::invalid(format_args!("gateways.{name} in config.toml: {what}"));
        let read = |path: &Path| {
            fs::read(environment.expand_home(path))
                .map_err(|cause| wrong(&format_args!("cannot read {}: {cause}; correct the path", path.display())))
        };
        let url = Url::parse(settings.url.trim()).ok().filter(|url| ["ws", "wss"].contains(&url.scheme()));
        let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
        let mut url = url.ok_or_else(|| wrong(&"its url is not valid; write it as wss://HOST, with no password"))?;
        let token = match (&settings.token_env, &settings.token_file) {
            (Some(_), Some(_)) => return Err(wrong(&"it has two tokens; keep one of token_env and token_file")),
            (Some(variable), None) => {
                let unset = || wrong(&format_args!("it takes its token from {variable}, which is not set; set it"));
                Some(environment.get(variable).ok_or_else(unset)?.to_owned())
            }
            (None, Some(file)) => Some(String::from_utf8_lossy(&read(file)?).into_owned()),
            (None, None) => None,
        };
        let is_encrypted = url.scheme() == "wss";
        if !is_encrypted && !http::is_loopback(&url) && (token.is_some() || settings.local_workspace) {
            let exposed = if token.is_some() { "the token" } else { "the local_workspace tools" };
            return Err(wrong(&format_args!(
                "ws:// would carry {exposed} in clear text; use wss://, or an SSH tunnel"
            )));
        }
        url.set_scheme(if is_encrypted { "https" } else { "http" }).expect("all four schemes are of one kind");

        let mut headers = HeaderMap::new();
        let scope = scope(&context.home, folder).map_err(|cause| {
            Error::failed(format_args!("{}: {cause}; check that it is yours", context.home.scope_salt().display()))
        })?;
        let token = token.map(|token| format!("Bearer {}", token.trim_start_matches('\u{feff}').trim()));
        for (name, value) in [("authorization", token), (SCOPE_HEADER, Some(scope)), (WORKSPACE_HEADER, workspace)] {
            let Some(value) = value else { continue };
            let value = HeaderValue::try_from(value).map_err(|_| wrong(&"its token is not one line; correct it"))?;
            headers.insert(name, value);
        }
        let authorities = settings.ca_file.as_deref().map(read).transpose()?.unwrap_or_default();
        Ok(Self { gateway: name.clone(), url, headers, authorities, environment: environment.clone() })
    }

    /// The same for two addresses that can share a connection. No client has it, so none hears a gateway's broadcasts.
    pub fn key(&self) -> String {
        let facts = (&self.gateway, self.url.as_str(), &self.headers, &self.authorities, &self.environment);
        format!("gateway {}", hex::encode(Sha256::digest(format!("{facts:?}"))))
    }

    /// Connects, and makes each line a message and each message a line. Gives the reason why that has ended.
    pub async fn carry(self, lines_out: DuplexStream, lines_in: DuplexStream) -> Error {
        let cause = match tokio::time::timeout(HANDSHAKE_TIMEOUT, self.connect()).await {
            Ok(Ok(socket)) => {
                format!("was lost: {}; the next turn connects again", exchange(socket, lines_out, lines_in).await)
            }
            Ok(Err(cause)) => cause,
            Err(_) => "does not answer; check its url in config.toml".to_owned(),
        };
        Error::failed(format_args!("the gateway `{}` {cause}", self.gateway))
    }

    /// The HTTP client does the upgrade, which brings its TLS and its proxies.
    async fn connect(&self) -> Result<WebSocketStream<Upgraded>, String> {
        let unusable = |error: Error| format!("cannot be reached: {error}");
        let unreachable = |error| format!("cannot be reached: {}; check its url and its ca_file", http::cause(&error));
        let authorities = Certificate::from_pem_bundle(&self.authorities).map_err(unreachable)?;
        let builder = http::builder(&self.environment, &self.url).map_err(unusable)?;
        let builder = builder.http1_only().redirect(redirect::Policy::none()).tls_certs_merge(authorities);
        let request = http::build(builder).await.map_err(unusable)?.get(self.url.clone()).headers(self.headers.clone());
        let request = request.header(header::CONNECTION, "Upgrade").header(header::UPGRADE, "websocket");
        let request =
            request.header(header::SEC_WEBSOCKET_VERSION, 13).header(header::SEC_WEBSOCKET_KEY, generate_key());
        let response = request.send().await.map_err(unreachable)?;
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS => {}
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                return Err(format!("answered {status}; check the token that token_env or token_file names"));
            }
            status => return Err(format!("answered {status}; check its url in config.toml")),
        }
        let limits = WebSocketConfig::default().max_frame_size(Some(MAX_MESSAGE_BYTES));
        let stream = response.upgrade().await.map_err(unreachable)?;
        Ok(WebSocketStream::from_raw_socket(stream, Role::Client, Some(limits)).await)
    }
}

async fn exchange(socket: WebSocketStream<Upgraded>, lines_out: DuplexStream, mut lines_in: DuplexStream) -> String {
    let ((mut sink, mut messages), was_heard) = (socket.split(), AtomicBool::new(true));
    let (ping, mut pings) = tokio::sync::mpsc::channel(1);
    let send = async {
        let mut lines = LineReader::new(lines_out);
        loop {
            tokio::select! {
                lines = lines.next() => {
                    let Some(lines) = lines else { return sink.close().await };
                    for line in lines {
                        sink.feed(Message::Text(line.try_into()?)).await?;
                    }
                    sink.flush().await?;
                }
                Some(()) = pings.recv() => sink.send(Message::Ping(Default::default())).await?,
            }
        }
    };
    let receive = async {
        while let Some(message) = messages.next().await.transpose()? {
            was_heard.store(true, Ordering::Relaxed);
            if let Message::Text(text) = message {
                // In JSON, a line break is only ever white space.
                lines_in.write_all((text.replace('\n', " ") + "\n").as_bytes()).await?;
            }
        }
        Ok::<_, tokio_tungstenite::tungstenite::Error>(())
    };
    let silence = async {
        while was_heard.swap(false, Ordering::Relaxed) {
            ping.try_send(()).ok();
            tokio::time::sleep(PING_INTERVAL).await;
        }
    };
    let ended = tokio::select! {
        ended = send => ended,
        ended = receive => ended,
        () = silence => return "it has gone silent".to_owned(),
    };
    ended.map_or_else(|cause| cause.to_string(), |()| "it closed the connection".to_owned())
}

/// Tells this installation's projects apart, and says nothing of their paths. A job's worktree has its project's.
fn scope(home: &Home, folder: &Path) -> io::Result<String> {
    if !home.scope_salt().exists() {
        let mut file = tempfile::NamedTempFile::new_in(home.path())?;
        write!(file, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
        match file.persist_noclobber(home.scope_salt()) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error),
            _ => {}
        }
    }
    let hash = Sha256::new_with_prefix(fs::read(home.scope_salt())?);
    Ok(hex::encode(hash.chain_update(home.origin_of(folder).as_os_str().as_encoded_bytes()).finalize()))
}
