//! Codex on another machine, reached over WebSocket.
//!
//! The ordinary Codex session runs on a [`socket`], behind a [`border`]. A gateway is trusted with the conversation and
//! with nothing else: the thread's id, folder and policy stay ours, and its [`local`] tools answer to that policy.

mod border;
mod local;
mod nested;
mod secrets;
mod session;
mod socket;
mod sync;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;
pub use sync::Syncs;
use tieline_protocol::{AgentId, Error, Fields, Json, Model, Settings};

use super::{Codex, list_models, pool::Pool, server::Server};
use crate::{Agent, Capabilities, Context, Open, Session};

/// The model menu waits for it.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Gateway {
    id: AgentId,
    capabilities: Capabilities,
    settings: tieline_config::Gateway,
    pool: Arc<Pool>,
    syncs: Arc<Syncs>,
}

impl Codex {
    pub fn gateway(&self, name: &str, settings: tieline_config::Gateway) -> Gateway {
        let capabilities =
            Capabilities { native: true, remote: true, provider: name.to_owned(), ..Capabilities::default() };
        Gateway { id: name.into(), capabilities, settings, pool: self.pool.clone(), syncs: self.syncs.clone() }
    }
}

impl Gateway {
    /// Threads share a connection when all that it tells the gateway is the same.
    async fn server(&self, context: &Arc<Context>, folder: &Path, workspace: Option<String>) -> Result<Server, Error> {
        let (gateway, client, folder) = (self.clone(), context.clone(), folder.to_owned());
        let address = tokio::task::spawn_blocking(move || socket::Address::of(&gateway, &client, &folder, workspace));
        let address = address.await.map_err(Error::failed)??;
        let key = address.key();
        self.pool.shared(key.clone(), context, |broadcasts| {
            Ok(Server::remote(key, broadcasts, |lines_out, lines_in| address.carry(lines_out, lines_in)))
        })
    }

    async fn own_models(&self, context: &Arc<Context>) -> Result<Vec<Model>, Error> {
        if let Some(ids) = &self.settings.models {
            return Ok(ids.iter().map(|id| Model::new(id, id, &format!("Codex on {}", self.id), &[])).collect());
        }
        let listed = async { list_models(&self.server(context, &context.cwd, None).await?).await };
        tokio::time::timeout(LIST_TIMEOUT, listed).await.map_err(|_| {
            Error::failed(format_args!("the gateway `{}` does not answer; check its url in config.toml", self.id))
        })?
    }
}

impl Agent for Gateway {
    fn id(&self) -> &AgentId {
        &self.id
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn models<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Result<Vec<Model>, Error>> {
        let named = |model: Model| {
            let id = format!("{}/{}", self.id, model.model);
            // The rest can name an upgrade, which would lead to a model of this machine's Codex.
            Model { model: id.clone(), display_name: id.clone(), id, rest: Default::default(), ..model }
        };
        Box::pin(async move { Ok(self.own_models(context).await?.into_iter().map(named).collect()) })
    }

    fn open(&self, open: Open) -> Session {
        let (session, port) = Session::pair();
        tokio::spawn(session::run(self.clone(), open, port));
        session
    }

    /// Only a deletion is served without a session. `cwd` says which project's thread it is.
    fn call<'a>(
        &'a self,
        context: &'a Arc<Context>,
        method: &'a str,
        mut params: Fields,
    ) -> BoxFuture<'a, Result<Json, Error>> {
        Box::pin(async move {
            let folder = params.take::<PathBuf>("cwd").filter(|_| method == "thread/delete");
            let folder = folder.ok_or_else(|| Error::unsupported(method))?;
            let workspace = sync::workspace_id(context, &self.id, &folder).await;
            self.server(context, &folder, workspace).await?.call(method, params).await
        })
    }

    /// The folder decides the scope and the copy.
    fn adapts(&self, from: &Settings, to: &Settings) -> bool {
        from.cwd == to.cwd
    }
}
