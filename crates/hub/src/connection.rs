//! One socket: its greeting, its `initialize`, and then its messages in order.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use serde_json::value::RawValue;
use tieline_agents::Context;
use tieline_config::{ClientSettings, Config, Environment};
use tieline_protocol::{
    CODEX_VERSION, Error, Json, Line, LineCodec, Message, RequestId, VERSION, encode_response,
    methods::{HelloParams, HubStatus, HubStopParams, InitializeParams, InitializeResponse, Method},
    parse_params, to_json,
};
use tokio::{
    io::AsyncWriteExt,
    net::{UnixListener, UnixStream},
    time::timeout,
};
use tokio_util::{codec::FramedRead, sync::CancellationToken, task::TaskTracker};

use crate::{
    Result, app,
    authority::Authority,
    client::{Client, ClientId, Request},
    hub::{Hub, blocking},
    methods,
    outbox::Outbox,
    thread,
};

const MAX_PENDING_REQUESTS: usize = 10_000;
/// How long a client that has stopped sending gets answers for.
const LINGER: Duration = Duration::from_secs(30);

struct Connection {
    hub: Arc<Hub>,
    outbox: Arc<Outbox>,
    pending: TaskTracker,
    /// The process at the other end, unless it is one that the hub cannot see.
    peer: Option<u32>,
    authority: Authority,
    hello: Option<HelloParams>,
    client: Option<Arc<Client>>,
}

pub async fn serve(hub: Arc<Hub>, mut socket: UnixStream, closing: CancellationToken) {
    // macOS does not say who a peer was that has hung up, and its requests could still be read.
    let Ok(peer) = socket.peer_cred() else { return };
    let peer = peer.pid().map(i32::cast_unsigned).filter(|&id| id != 0);
    let (reader, mut writer) = socket.split();
    let outbox = Arc::new(Outbox::default());
    let mut connection = Connection {
        hub,
        outbox: outbox.clone(),
        pending: TaskTracker::new(),
        peer,
        authority: Authority::Confined,
        hello: None,
        client: None,
    };
    let unwritable = CancellationToken::new();
    let read = async {
        let mut lines = FramedRead::new(reader, LineCodec::default());
        while let Some(Some(Ok(line))) = closing.run_until_cancelled(lines.next()).await {
            connection.receive(line).await;
        }
        connection.leave();
        connection.pending.close();
        tokio::select! {
            _ = timeout(LINGER, connection.pending.wait()) => {}
            () = closing.cancelled() => {}
            () = unwritable.cancelled() => {}
        }
        outbox.close();
    };
    let write = async {
        while let Some(bytes) = outbox.take().await {
            if writer.write_all(&bytes).await.is_err() {
                outbox.close();
                unwritable.cancel();
            }
        }
    };
    outbox.overflowed.run_until_cancelled(async { tokio::join!(read, write) }).await;
    connection.leave();
}

/// Tells the fronts that are waiting why this hub cannot serve them.
pub async fn refuse_all(listener: &UnixListener, error: Error) {
    const PATIENCE: Duration = Duration::from_millis(200);
    while let Ok(Ok((mut socket, _))) = timeout(PATIENCE, listener.accept()).await {
        let greeting = timeout(PATIENCE * 10, FramedRead::new(&mut socket, LineCodec::default()).next()).await;
        if let Ok(Some(Ok(Line::Text(line)))) = greeting
            && let Ok(Message::Request { id, .. }) = Message::parse(&line)
        {
            socket.write_all(&encode_response::<()>(Some(&id), &Err(error.clone()))).await.ok();
        }
    }
}

impl Connection {
    async fn receive(&mut self, line: Line) {
        let Line::Text(line) = line else { return self.respond(None, &Err(Error::too_long())) };
        match (Message::parse(&line), &self.client) {
            (Ok(Message::Request { id, method, params }), _) => self.request(id, &method, params).await,
            (Ok(Message::Response { .. }), _) if self.authority == Authority::Confined => {}
            (Ok(Message::Response { id: Some(RequestId::Number(id)), result }), Some(client)) => {
                let result: Result<Json> = result.map(|result| result.to_owned().into());
                self.hub.passthrough.answer(id, &result);
                self.hub.threads.send_to_all(|| thread::Message::Answer {
                    from: client.id,
                    id,
                    result: result.clone(),
                });
            }
            // The one notification that clients send is `initialized`, and some never do.
            (Ok(Message::Response { .. } | Message::Notification { .. }), _) => {}
            (Err((id, error)), _) => self.respond(id.as_ref(), &Err(error)),
        }
    }

    fn respond(&self, id: Option<&RequestId>, result: &Result<Json>) {
        self.outbox.push(&encode_response(id, result));
    }

    async fn request(&mut self, id: RequestId, method: &str, params: &RawValue) {
        let result = match (method, &self.client) {
            (HubStopParams::NAME, _) | (_, Some(_)) if let Err(refusal) = self.authority.check(method) => Err(refusal),
            (HubStopParams::NAME, _) => parse_params(params).and_then(|params| self.stop(&params)),
            // A front whose greeting gets no answer starts the next hub, once this one has hung up.
            (HelloParams::NAME, _) if self.hub.stopping.is_cancelled() => return,
            (_, _) if self.hub.stopping.is_cancelled() => Err(Error::failed("the hub is stopping; connect again")),
            (HelloParams::NAME, None) if self.hello.is_none() => self.greet(params).await,
            (InitializeParams::NAME, None) => parse_params(params).and_then(|params| self.initialize(params)),
            (InitializeParams::NAME | HelloParams::NAME, Some(_)) => Err(Error::invalid("Already initialized")),
            (_, None) => Err(Error::invalid("Not initialized")),
            (_, Some(_)) if self.pending.len() >= MAX_PENDING_REQUESTS => {
                Err(Error::failed(format_args!("{MAX_PENDING_REQUESTS} requests are pending; wait for some answers")))
            }
            (_, Some(client)) => {
                let request =
                    Request::new(client.clone(), id, method.to_owned(), params.to_owned().into(), self.pending.token());
                return methods::dispatch(&self.hub, request);
            }
        };
        self.respond(Some(&id), &result);
        if let (InitializeParams::NAME, Ok(_), Some(client)) = (method, result, &self.client) {
            app::welcome(&self.hub, client);
        }
    }

    async fn greet(&mut self, params: &RawValue) -> Result<Json> {
        let hello: HelloParams = parse_params(params)?;
        let processes = [self.peer, hello.peer];
        let authorities = move || processes.into_iter().flatten().map(Authority::of_process).max();
        self.authority = blocking(authorities).await?.unwrap_or_default().max(hello.descent.into());
        self.hello = Some(hello);
        Ok(to_json(&HubStatus { descent: self.authority.descent(), ..self.hub.status() }))
    }

    fn initialize(&mut self, mut introduction: InitializeParams) -> Result<Json> {
        let hello = self.hello.clone().ok_or_else(|| Error::invalid("send tieline/hello first"))?;
        // A mistake in the settings shows at once, and not at the first turn.
        Config::load(&self.hub.home)?;
        let mut overrides = hello.overrides.iter();
        overrides.try_for_each(|pair| ClientSettings::default().set_override(pair)).map_err(Error::invalid)?;

        let names_model = |pair: &&String| pair.split('=').next().map(str::trim) == Some("model");
        let context = Context {
            home: self.hub.home.clone(),
            environment: Environment::new(hello.environment),
            cwd: hello.cwd,
            overrides: hello.overrides.iter().filter(|pair| !names_model(pair)).cloned().collect(),
            executable: self.hub.executable.clone(),
        };
        // Even a list can start Codex, and a sandboxed command must not choose a program that runs outside.
        let context = match self.authority {
            Authority::Confined => Context::empty(&context.home, &context.executable),
            Authority::User | Authority::Unconfined(_) => context,
        };
        app::introduce(&self.hub, &context, &mut introduction);
        let (name, version) = (&introduction.client_info.name, &introduction.client_info.version);
        let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
        let response = InitializeResponse {
            user_agent: format!("{name}/{CODEX_VERSION} ({os}; {arch}) tieline/{VERSION} ({name}; {version})"),
            codex_home: context.codex_home(),
            platform_family: std::env::consts::FAMILY.to_owned(),
            platform_os: os.to_owned(),
        };
        let client = Arc::new(Client {
            id: ClientId(self.hub.next_number()),
            authority: self.authority.clone(),
            process: hello.peer.or(self.peer),
            context: Arc::new(context),
            overrides: hello.overrides,
            transport: hello.transport,
            introduction,
            outbox: self.outbox.clone(),
            left: CancellationToken::new(),
        });
        self.hub.clients.add(client.clone());
        tokio::spawn(thread::wake_threads_with_mail(self.hub.clone(), client.context.clone()));
        self.hub.jobs.offer(&client.context);
        self.hub.relay.courier.offer(&client.context);
        self.client = Some(client);
        Ok(to_json(&response))
    }

    fn stop(&self, params: &HubStopParams) -> Result<Json> {
        let status = self.hub.status();
        let has_processes = self.hub.terminals.are_live() || !self.hub.git_writes.is_empty();
        if params.only_if_idle && (status.turns > 0 || !self.hub.jobs.is_empty() || has_processes) {
            return Err(Error::invalid("the hub has work running; stop it once that has ended"));
        }
        self.hub.stopping.cancel();
        Ok(to_json(&status))
    }

    fn leave(&mut self) {
        if let Some(client) = self.client.take() {
            client.left.cancel();
            self.hub.clients.remove(client.id);
            self.hub.threads.send_to_all(|| thread::Message::ClientLeft);
            self.hub.passthrough.release(&self.hub, &client);
            self.hub.host.forget(client.id);
            self.hub.file_searches.forget(client.id);
        }
    }
}
