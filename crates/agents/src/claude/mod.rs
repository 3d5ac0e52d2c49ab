//! Claude Code as an agent, driven over its stream-json control protocol.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tieline_config::Profile;
use tieline_protocol::{AgentId, Error, Model, TurnError};

use crate::{Agent, Capabilities, Context, Event, Open, Session};

pub struct Claude {
    id: AgentId,
    capabilities: Capabilities,
}

impl Claude {
    pub const DEFAULT_MODEL: &str = "sonnet";

    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let capabilities = Capabilities {
            native: false,
            stateless: false,
            provider: "claude-code".to_owned(),
            side_model: Some("haiku".to_owned()),
            instructions_file: Some("CLAUDE.md"),
            process_per_session: true,
        };
        Self { id: "claude".into(), capabilities }
    }

    pub fn profile(name: &str, _profile: Profile) -> Self {
        Self { id: name.into(), ..Self::new() }
    }

    pub fn owns(model: &str) -> bool {
        let name = model.strip_suffix("[1m]").unwrap_or(model);
        ["sonnet", "opus", "haiku", "fable", "opusplan"].contains(&name) || name.starts_with("claude-")
    }
}

impl Agent for Claude {
    fn id(&self) -> &AgentId {
        &self.id
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn models<'a>(&'a self, _context: &'a Arc<Context>) -> BoxFuture<'a, Result<Vec<Model>, Error>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn open(&self, _open: Open) -> Session {
        let (session, port) = Session::pair();
        let _ = port.events.try_send(vec![Event::Failed(TurnError::other("Claude threads are not available"))]);
        session
    }
}
