//! An interactive Claude Code that another program drives. A turn is one flat text in, and text out.
//!
//! No bridge can ask for an approval or confine a command, so the hub runs one only with full access.

mod claude_p;
mod http;
mod screen;
mod session;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tieline_protocol::{AgentId, Error, Model, methods::Ability};

use crate::{Agent, Capabilities, Context, Open, Session};

#[derive(Clone)]
pub struct Bridge {
    id: AgentId,
    capabilities: Capabilities,
    settings: tieline_config::Bridge,
}

impl Bridge {
    pub fn new(name: &str, settings: tieline_config::Bridge) -> Self {
        let capabilities = Capabilities {
            stateless: true,
            provider: name.to_owned(),
            lacks: &[
                Ability::Sandbox,
                Ability::Approvals,
                Ability::Steering,
                Ability::Images,
                Ability::Compaction,
                Ability::Progress,
            ],
            ..Capabilities::default()
        };
        Self { id: name.into(), capabilities, settings }
    }
}

impl Agent for Bridge {
    fn id(&self) -> &AgentId {
        &self.id
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn models<'a>(&'a self, _: &'a Arc<Context>) -> BoxFuture<'a, Result<Vec<Model>, Error>> {
        let named = self.settings.models.iter().map(|model| format!("{}/{model}", self.id));
        let ids = named.chain(self.settings.models.is_empty().then(|| self.id.to_string()));
        let models = ids.map(|id| Model {
            input_modalities: vec!["text".to_owned()],
            ..Model::new(&id, &id, "Claude Code through a bridge. It needs full access", &[])
        });
        Box::pin(std::future::ready(Ok(models.collect())))
    }

    fn open(&self, open: Open) -> Session {
        let (session, port) = Session::pair();
        tokio::spawn(session::run(self.clone(), open, port));
        session
    }

    fn adapts(&self, from: &tieline_protocol::Settings, to: &tieline_protocol::Settings) -> bool {
        // Trust was judged for that folder.
        from.cwd == to.cwd
    }
}
