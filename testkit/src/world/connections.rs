//! Protocol clients of a world's servers.

use std::{fs, path::Path};

use tokio::{net::UnixStream, process::Command};

use super::World;
use crate::{
    Client,
    client::{Inbox, Transport},
    eventually, within_deadline,
};

const STDERR_LOG: &str = "stderr.log";

impl World {
    /// An initialized client of a new `tieline app-server` on stdio.
    pub async fn client(&self) -> Client {
        self.connect(&mut self.tieline(["app-server"])).initialized().await
    }

    /// An initialized client of a new `codex app-server` on stdio, with no tieline between.
    pub async fn codex_client(&self) -> Client {
        self.connect(&mut self.codex(["app-server"])).initialized().await
    }

    /// Starts a server on stdio. The client is not [initialized](Client::initialized) yet.
    pub fn connect(&self, server: &mut Command) -> Client {
        self.client_on(Transport::stdio(server.stderr(self.stderr_log())))
    }

    /// Opens WebSocket on a command's stdio, once it has printed `mark`. The client is not initialized yet.
    pub async fn connect_proxy(&self, proxy: &mut Command, mark: &str) -> Client {
        self.client_on(within_deadline("the proxy", Transport::proxied(proxy.stderr(self.stderr_log()), mark)).await)
    }

    fn stderr_log(&self) -> fs::File {
        fs::File::options().create(true).append(true).open(self.root.join(STDERR_LOG)).unwrap()
    }

    /// Waits for a Unix socket to listen, and opens WebSocket on it. The client is not initialized yet.
    pub async fn connect_unix(&self, path: &Path) -> Client {
        let mut socket = None;
        eventually(&format!("a listener on {}", path.display()), async || {
            socket = UnixStream::connect(path).await.ok();
            socket.is_some()
        })
        .await;
        self.client_on(Transport::unix(socket.unwrap()).await)
    }

    /// Opens WebSocket on TCP. The client is not initialized yet. The error is the HTTP status of a refusal.
    pub async fn connect_tcp(&self, url: &str, headers: &[(&str, &str)]) -> Result<Client, u16> {
        Ok(self.client_on(Transport::tcp(url, headers).await?))
    }

    /// What the stdio servers have written to stderr.
    pub fn stderr(&self) -> String {
        fs::read_to_string(self.root.join(STDERR_LOG)).unwrap_or_default()
    }

    fn client_on(&self, transport: Transport) -> Client {
        let inbox = Inbox::new(self.check_schema);
        self.inboxes.lock().unwrap().push(inbox.clone());
        Client::new(transport, inbox, self.project.clone())
    }
}
