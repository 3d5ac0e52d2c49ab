//! Any server that speaks the Responses API, as a plain chat with no tools. Each request carries its own history.

pub(crate) mod endpoint;
mod problem;
mod request;
mod session;
pub(crate) mod stage;
pub(crate) mod transcription;
mod translate;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tieline_config::Endpoint;
use tieline_protocol::{AgentId, Error, Model};

pub(crate) use self::request::data_url;
use crate::{Agent, Capabilities, Context, Open, Session};

pub struct Responses {
    id: AgentId,
    capabilities: Capabilities,
    endpoint: Endpoint,
}

impl Responses {
    pub fn new(name: &str, endpoint: Endpoint) -> Self {
        let capabilities = Capabilities { stateless: true, provider: name.to_owned(), ..Capabilities::default() };
        Self { id: name.into(), capabilities, endpoint }
    }
}

impl Agent for Responses {
    fn id(&self) -> &AgentId {
        &self.id
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn models<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Result<Vec<Model>, Error>> {
        Box::pin(endpoint::models(self.id.as_str(), &self.endpoint, &context.environment))
    }

    fn open(&self, open: Open) -> Session {
        let (session, port) = Session::pair();
        tokio::spawn(session::run(self.id.to_string(), self.endpoint.clone(), open, port));
        session
    }
}
