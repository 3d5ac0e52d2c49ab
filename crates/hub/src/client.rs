//! One connected client, and the requests that it waits on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tieline_agents::Context;
use tieline_protocol::{
    Error, Fields, Json, RequestId, encode_notification, encode_response,
    methods::{InitializeParams, Transport},
    parse_params,
};
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use crate::{Result, app, authority::Authority, dialect, outbox::Outbox};

pub struct Client {
    pub id: ClientId,
    pub authority: Authority,
    /// The process at the other end of its socket.
    pub process: Option<u32>,
    pub context: Arc<Context>,
    /// Its `-c` overrides. Those in `context` lack the model, which may not be Codex's to hear of.
    pub overrides: Vec<String>,
    pub transport: Transport,
    pub introduction: InitializeParams,
    pub outbox: Arc<Outbox>,
    /// It will send nothing more.
    pub left: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub i64);

impl Client {
    pub fn wants(&self, method: &str) -> bool {
        let capabilities = self.introduction.capabilities.as_ref();
        let unwanted = capabilities.and_then(|capabilities| capabilities.opt_out_notification_methods.as_ref());
        !unwanted.is_some_and(|methods| methods.iter().any(|unwanted| unwanted == method))
    }

    pub fn notify(&self, method: &str, params: &impl Serialize) {
        self.notify_encoded(method, &encode_notification(method, params));
    }

    pub fn notify_encoded(&self, method: &str, line: &[u8]) {
        if self.wants(method) {
            self.outbox.push(line);
        }
    }

    pub fn overrides_model(&self) -> bool {
        self.overrides.len() != self.context.overrides.len()
    }

    /// Whether it has gone, and meant its turns to stop with it.
    pub fn has_abandoned_its_turns(&self) -> bool {
        self.left.is_cancelled() && self.transport == Transport::Stdio && !self.introduction.tieline.keep_turns
    }

    /// The Codex App hides warnings, and draws an error that will be retried as a dim row instead.
    pub fn shows_notices_as_rows(&self) -> bool {
        !self.wants("warning") || self.is_codex_app()
    }

    pub fn is_codex_app(&self) -> bool {
        app::is_app(&self.introduction.client_info.name)
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.introduction.client_info.name == name || (self.is_codex_app() && app::is_app(name))
    }

    pub fn is_codex_tui(&self) -> bool {
        self.introduction.client_info.name == "codex-tui"
    }

    /// Whether it is our own page, in a browser or in VS Code.
    pub fn is_web_ui(&self) -> bool {
        self.is_called("tieline-web") || self.is_called("tieline-vscode")
    }

    /// Whether it is the Codex App or the Codex terminal UI.
    pub fn is_codex_ui(&self) -> bool {
        self.is_codex_app() || self.is_codex_tui()
    }
}

/// A request that is yet to be answered. Dropping it answers with an error, so that no path can leave a client waiting.
pub struct Request {
    pub client: Arc<Client>,
    pub method: String,
    pub params: Json,
    id: Option<RequestId>,
    _pending: TaskTrackerToken,
}

impl Request {
    pub fn new(client: Arc<Client>, id: RequestId, method: String, params: Json, pending: TaskTrackerToken) -> Self {
        Self { client, method, params, id: Some(id), _pending: pending }
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        parse_params(&self.params)
    }

    pub fn fields(&self) -> Fields {
        Fields::split(&self.params)
    }

    pub fn reply(mut self, result: &Result<Json>) {
        let own = result.as_ref().ok().and_then(|answer| dialect::answer(&self.client, answer));
        self.client.outbox.push(&encode_response(self.id.take().as_ref(), own.map(Ok).as_ref().unwrap_or(result)));
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            let error = Error::failed(format_args!("{} was cut short, as when the hub stops; try again", self.method));
            self.client.outbox.push(&encode_response::<()>(Some(id), &Err(error)));
        }
    }
}
