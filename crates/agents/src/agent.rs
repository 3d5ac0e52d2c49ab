use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use tieline_config::{Environment, Home};
use tieline_protocol::{
    AgentId, Approval, Error, Fields, ItemId, Json, Mode, Model, Policy, SandboxMode, SessionId, Settings,
    methods::{Ability, LimitWindow},
};
use tieline_transcripts::Heard;

use crate::{Open, Ready, Session};

/// The client that an agent works for.
#[derive(Debug)]
pub struct Context {
    pub home: Home,
    pub environment: Environment,
    pub cwd: PathBuf,
    /// `key=value` pairs, as given to `-c`.
    pub overrides: Vec<String>,
    /// tieline's own executable, which keepers and our MCP server run.
    pub executable: PathBuf,
}

impl Context {
    /// One with no variables, in which no agent can be found or started.
    pub fn empty(home: &Home, executable: &Path) -> Self {
        let (home, environment) = (home.clone(), Environment::new(Default::default()));
        Self { home, environment, cwd: "/".into(), overrides: Vec::new(), executable: executable.to_owned() }
    }

    /// A relative `CODEX_HOME` is taken from the client's folder.
    pub fn codex_home(&self) -> PathBuf {
        self.cwd.join(self.environment.codex_home())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    /// It speaks the app-server protocol itself. Requests reach it as they came, and it names and announces its turns.
    pub native: bool,
    /// It keeps no session, so each turn needs the whole handoff.
    pub stateless: bool,
    /// The `modelProvider` of its threads.
    pub provider: String,
    /// A cheap model for side turns.
    pub side_model: Option<String>,
    /// Each open session is a process, so only a few idle ones are kept.
    pub process_per_session: bool,
    /// It runs on another machine, so it has none of this one's programs, and is asked only through an open session.
    pub remote: bool,
    pub lacks: &'static [Ability],
    /// The reasoning efforts that it has, if it would pass over any other in silence.
    pub efforts: Option<&'static [&'static str]>,
}

impl Capabilities {
    pub fn require(&self, agent: &AgentId, ability: Ability) -> Result<(), Error> {
        if self.lacks.contains(&ability) { Err(ability.refusal(agent)) } else { Ok(()) }
    }

    /// Refuses settings that the agent could not keep to.
    pub fn check(&self, agent: &AgentId, settings: &Settings) -> Result<(), Error> {
        let Policy { sandbox, approval, .. } = &settings.policy;
        if sandbox.mode() != SandboxMode::DangerFullAccess || settings.collaboration_mode.mode == Mode::Plan {
            self.require(agent, Ability::Sandbox)?;
        }
        // With full access, no other policy has anything to ask about.
        if *approval == Approval::Untrusted { self.require(agent, Ability::Approvals) } else { Ok(()) }
    }
}

pub trait Agent: Send + Sync {
    fn id(&self) -> &AgentId;

    fn capabilities(&self) -> &Capabilities;

    /// Its rows of the model menu. An agent that is not installed has none.
    fn models<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Result<Vec<Model>, Error>>;

    /// Starts a session in the background. A failure arrives as its only event.
    fn open(&self, open: Open) -> Session;

    /// Whether a session that was opened with `from` can run a turn with `to`. If not, the hub opens another.
    fn adapts(&self, _from: &Settings, _to: &Settings) -> bool {
        true
    }

    /// Serves a request that needs no session.
    fn call<'a>(
        &'a self,
        _context: &'a Arc<Context>,
        method: &'a str,
        _params: Fields,
    ) -> BoxFuture<'a, Result<Json, Error>> {
        Box::pin(async move { Err(Error::unsupported(method)) })
    }

    /// The summary behind a compaction item that came without one, from the agent's own session.
    fn summary(&self, _context: &Context, _session: &SessionId, _item: &ItemId) -> BoxFuture<'static, Option<String>> {
        Box::pin(async { None })
    }

    /// The prompts of a session's last turn, for an agent whose sessions may get further than their marks.
    fn heard(&self, _context: &Context, _session: &Ready) -> BoxFuture<'static, Option<Heard>> {
        Box::pin(async { None })
    }

    /// What to do, if it is known to be signed out.
    fn login_problem<'a>(&'a self, _context: &'a Arc<Context>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// The account's usage limits, as the agent reports them.
    fn limits<'a>(&'a self, _context: &'a Arc<Context>) -> BoxFuture<'a, Result<Limits, Error>> {
        Box::pin(async { Ok(Limits::default()) })
    }
}

/// How much of its allowance an account has used.
#[derive(Debug, Default)]
pub struct Limits {
    pub windows: Vec<LimitWindow>,
    pub credits: Option<String>,
}
