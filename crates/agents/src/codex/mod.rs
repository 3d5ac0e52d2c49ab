//! Codex as an agent. Threads share one `codex app-server`, and what it says passes through whole.
//!
//! A [`server`] task owns the process, and its [`router`] sorts each line by thread. One [`session`] task per thread
//! then has [`translate`] turn those lines into events.

mod account;
mod gateway;
mod messages;
mod names;
mod opening;
mod pool;
mod refusals;
mod requests;
mod router;
mod server;
mod session;
mod thread_config;
mod tool_list;
mod translate;
mod user_config;

use std::{path::PathBuf, sync::Arc};

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use tieline_config::Endpoint;
use tieline_protocol::{AgentId, Error, Fields, ItemId, Json, Model, SessionId};
use tieline_transcripts::{Heard, codex_summary};
use tokio::sync::{mpsc, oneshot};

use self::{gateway::Syncs, pool::Pool, server::Server};
use crate::{Agent, Capabilities, Context, Limits, Open, Ready, Session, responses::endpoint};

/// What a thread reports until Codex has said which provider it has.
const DEFAULT_PROVIDER: &str = "openai";

pub struct Codex {
    id: AgentId,
    capabilities: Capabilities,
    pool: Arc<Pool>,
    provider: Option<Provider>,
    /// Those of all its gateways.
    pub syncs: Arc<Syncs>,
}

/// One of the user's endpoints, which Codex runs with its full set of tools.
#[derive(Clone)]
struct Provider {
    name: String,
    endpoint: Endpoint,
}

/// A message from Codex that belongs to no open thread.
#[derive(Debug)]
pub struct Broadcast {
    /// The [`Codex::server_key`] of the clients that it is for.
    pub server: String,
    pub method: String,
    pub params: Json,
    /// Takes the answer, if it is a request. Dropping it refuses the request.
    pub reply: Option<oneshot::Sender<Result<Json, Error>>>,
}

impl Codex {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Broadcast>) {
        let (sender, broadcasts) = mpsc::unbounded_channel();
        let capabilities =
            Capabilities { native: true, provider: DEFAULT_PROVIDER.to_owned(), ..Capabilities::default() };
        let pool = Arc::new(Pool::new(sender));
        (Self { id: "codex".into(), capabilities, pool, provider: None, syncs: Arc::default() }, broadcasts)
    }

    /// The same for clients that share one Codex process.
    pub fn server_key(context: &Context) -> String {
        format!("{}{:?}", context.environment.fingerprint(), context.overrides)
    }

    /// The agent for the models of `endpoint`, on the same processes.
    #[must_use]
    pub fn with_provider(&self, name: &str, endpoint: Endpoint) -> Self {
        Self {
            id: name.into(),
            capabilities: Capabilities { provider: name.to_owned(), ..self.capabilities.clone() },
            pool: self.pool.clone(),
            syncs: self.syncs.clone(),
            provider: Some(Provider { name: name.to_owned(), endpoint }),
        }
    }

    /// Ends every process, and returns once they have gone.
    pub async fn stop(&self) {
        self.pool.stop().await;
    }
}

fn rollout_of(session: &Ready) -> Option<PathBuf> {
    session.description.as_ref()?.thread.rest.get("path")?.as_str().map(PathBuf::from)
}

impl Agent for Codex {
    fn id(&self) -> &AgentId {
        &self.id
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn models<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Result<Vec<Model>, Error>> {
        Box::pin(async move {
            match &self.provider {
                Some(Provider { name, endpoint }) => endpoint::models(name, endpoint, &context.environment).await,
                None => list_models(&self.pool.server(context)?).await,
            }
        })
    }

    fn open(&self, open: Open) -> Session {
        let (session, port) = Session::pair();
        tokio::spawn(session::serve(self.pool.server(&open.context), self.provider.clone(), open, port));
        session
    }

    fn call<'a>(
        &'a self,
        context: &'a Arc<Context>,
        method: &'a str,
        params: Fields,
    ) -> BoxFuture<'a, Result<Json, Error>> {
        Box::pin(async move { self.pool.server(context)?.call(method, params).await })
    }

    fn summary(&self, context: &Context, session: &SessionId, item: &ItemId) -> BoxFuture<'static, Option<String>> {
        let (home, session, item) = (context.codex_home(), session.clone(), item.clone());
        Box::pin(async { tokio::task::spawn_blocking(move || codex_summary(&home, &session, &item)).await.ok()? })
    }

    fn heard(&self, context: &Context, session: &Ready) -> BoxFuture<'static, Option<Heard>> {
        let (home, rollout) = (context.codex_home(), rollout_of(session));
        Box::pin(async { tokio::task::spawn_blocking(move || Heard::of_codex(&rollout?, &home).ok()).await.ok()? })
    }

    fn login_problem<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move {
            let is_signed_out =
                self.provider.is_none() && account::is_signed_out(&self.pool.server(context).ok()?).await;
            is_signed_out.then(|| "Codex is signed out; run `codex login` in a terminal".to_owned())
        })
    }

    fn limits<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Result<Limits, Error>> {
        Box::pin(async move {
            match self.provider {
                Some(_) => Ok(Default::default()),
                None => account::limits(&self.pool.server(context)?).await,
            }
        })
    }
}

async fn list_models(server: &Server) -> Result<Vec<Model>, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        data: Vec<Model>,
        next_cursor: Option<String>,
    }
    let (mut models, mut cursor) = (Vec::new(), None);
    loop {
        let page: Page = server.ask("model/list", json!({ "includeHidden": true, "cursor": cursor })).await?;
        models.extend(page.data);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(models);
        }
    }
}
