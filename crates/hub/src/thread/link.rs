//! The thread's session with an agent: opening it, feeding it, and letting go of it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tieline_agents::{Agent, CallId, Command, Extras, Mark, McpServer, Open, Ready, Session};
use tieline_config::{Config, is_trusted};
use tieline_protocol::{Error, Fields, Settings, ThreadId, TurnError};
use tieline_store::{StoredMark, Write};
use tokio::time::timeout;

use super::{LiveThread, next_events};
use crate::{
    Result,
    catalog::{Catalog, Definition},
    client::Request,
    hub::blocking,
    leader,
};

const CLOSING_LIMIT: Duration = Duration::from_secs(10);
pub const OPENING_LIMIT: Duration = Duration::from_secs(60);

pub struct Link {
    pub agent: Arc<dyn Agent>,
    pub session: Session,
    /// `None` until the agent is ready.
    pub ready: Option<Ready>,
    /// The position up to which the session is known to hold the thread.
    pub held: i64,
    /// Whether it also holds all since then, so that no handoff is due.
    pub is_synced: bool,
    /// The position of the newest mark that it was offered.
    pub offered: Option<i64>,
    pub calls: HashMap<CallId, Call>,
    /// Answers that name the next turn, and overtook the end of the running one.
    pub early_answers: Vec<(CallId, tieline_protocol::Json)>,
    pub background: usize,
    /// Its agent may wake by itself, so it is not released as idle while a client has the thread open.
    pub has_schedule: bool,
    /// It is a subagent's, and lasts as long as its parent's.
    pub is_lent: bool,
    /// The settings have changed behind its back.
    pub is_stale: bool,
    settings: Settings,
    definition: Definition,
    output_schema: Option<serde_json::Value>,
    has_tools: bool,
    /// `None` for an agent that has no use for any.
    extras: Option<Extras>,
}

/// A request that the agent has yet to answer.
#[derive(Default)]
pub struct Call {
    pub request: Option<Request>,
    /// The settings to go back to if the agent refuses.
    pub earlier: Option<Settings>,
    /// It makes the model run, with a prompt of this many bytes.
    pub prompt_bytes: Option<usize>,
}

pub struct Queued {
    pub command: Command,
    pub call: Call,
}

impl Link {
    pub fn new(agent: Arc<dyn Agent>, session: Session, settings: Settings) -> Self {
        Self {
            agent,
            session,
            ready: None,
            held: 0,
            is_synced: false,
            offered: None,
            calls: HashMap::new(),
            early_answers: Vec::new(),
            background: 0,
            has_schedule: false,
            is_lent: false,
            is_stale: false,
            settings,
            definition: Definition::default(),
            output_schema: None,
            has_tools: false,
            extras: None,
        }
    }

    pub fn lent(self, ready: Option<Ready>) -> Self {
        Self { ready, is_lent: true, is_synced: true, ..self }
    }

    pub fn is_native(&self) -> bool {
        self.agent.capabilities().native
    }
}

impl LiveThread {
    /// The agent that a request goes to now: the one at work, or else the one that the settings name.
    pub(super) fn agent(&self) -> Result<Arc<dyn Agent>> {
        let id = &self.conversation.record.thread.tieline.agent;
        match &self.link {
            Some(link) if link.agent.id() == id || self.conversation.active.is_some() => Ok(link.agent.clone()),
            _ => Catalog::load(&self.hub, &self.context)?.agent(id),
        }
    }

    /// Sends a command that needs nothing stored and makes sense only to the session that is open.
    pub(super) fn send(&self, command: Command) {
        if let Some(link) = self.link.as_ref().filter(|link| link.ready.is_some()) {
            link.session.commands.send(command).ok();
        }
    }

    pub(super) fn enqueue_call(&mut self, method: &str, params: Fields, call: Call) -> CallId {
        let id = CallId(self.hub.next_number().cast_unsigned());
        self.queue.push_back(Queued { command: Command::Call { call: id, method: method.to_owned(), params }, call });
        id
    }

    /// Whether background work goes on that the thread's settings still allow.
    pub(super) fn has_allowed_background_work(&self) -> bool {
        let allowed = &self.conversation.settings().policy.sandbox;
        self.link.as_ref().is_some_and(|link| {
            let granted = &link.settings.policy.sandbox;
            link.background > 0 && (granted == allowed || granted.mode() < allowed.mode())
        })
    }

    /// Closes a link that cannot run the turn that is about to begin.
    pub(super) fn close_unfit_link(&mut self, config: &Config) {
        let (schema, settings) = (self.output_schema(), self.conversation.settings());
        let is_unfit = |link: &Link| {
            let adapts = link.definition == Definition::of(link.agent.id(), config)
                && link.agent.adapts(&link.settings, settings)
                && (link.is_native() || link.output_schema == schema);
            // A change to these can wait for background work.
            let has_other_extras =
                |had: &Extras| link.background == 0 && self.extras(config).is_ok_and(|now| now != *had);
            link.is_stale || link.extras.as_ref().is_some_and(has_other_extras) || !(link.is_lent || adapts)
        };
        if self.link.as_ref().is_some_and(is_unfit) {
            self.close_link();
        }
    }

    fn output_schema(&self) -> Option<serde_json::Value> {
        self.asked.as_ref().and_then(|asked| asked.output_schema.clone())
    }

    /// Opens a link if one is wanted, and sends what is queued once it is ready.
    pub(super) async fn drive_link(&mut self) {
        self.call_without_session().await;
        let is_wanted = std::mem::take(&mut self.wants_link) || !self.queue.is_empty();
        let driven = async {
            if is_wanted && self.link.is_none() {
                self.reopen_link().await?;
            }
            self.send_queued().await
        };
        if let Err(error) = driven.await {
            self.abort(Some(TurnError::other(error)));
        }
    }

    async fn send_queued(&mut self) -> Result<()> {
        while self.link.as_ref().is_some_and(|link| link.ready.is_some())
            && let Some(prompt_bytes) = self.queue.front().map(|queued| queued.call.prompt_bytes)
        {
            if let Some(prompt_bytes) = prompt_bytes {
                self.hand_over(prompt_bytes).await?;
            }
            let (Some(link), Some(Queued { command, call })) = (&mut self.link, self.queue.pop_front()) else { break };
            if let Command::Call { call: id, .. } = &command {
                link.calls.insert(*id, call);
            }
            self.send(command);
        }
        Ok(())
    }

    pub(super) async fn reopen_link(&mut self) -> Result<()> {
        self.link_closed().await;
        let agent = self.agent()?;
        self.fill_from_agent().await?;
        let before = self.conversation.active.as_ref().map_or(i64::MAX, |active| active.position);
        let params = std::mem::take(&mut self.resume_params).merged(self.params.clone());
        self.open_link(agent, Some(self.id()), (self.id(), before), params).await
    }

    /// The session starts from the marks that `past`, a thread, has before a position.
    pub(super) async fn open_link(
        &mut self,
        agent: Arc<dyn Agent>,
        thread: Option<ThreadId>,
        past: (ThreadId, i64),
        params: Fields,
    ) -> Result<()> {
        let (record, context, agent_id) = (&self.conversation.record, self.context.clone(), agent.id().clone());
        let (catalog, settings) = (Catalog::load(&self.hub, &context)?, record.state.settings.clone());
        catalog.check_allowed(&agent_id, &settings.cwd)?;
        let config = catalog.config;
        self.agent_idle = config.agent_idle;
        let (marks, end) = match self.conversation.position {
            0 => (Vec::new(), 0),
            end => (
                self.hub.store.read(move |reader| reader.marks(&past.0, &agent_id, past.1)).await?,
                end.min(past.1 - 1),
            ),
        };
        let has_gap = marks.first().map_or(0, |mark| mark.position) < end;
        let bare = self.is_side_thread();
        let job = self.job();
        let delegates = job.as_ref().map_or(config.jobs.in_chats, |job| job.delegates);
        let leads = leader::may_lead(&config, record);
        let extras = agent.capabilities().process_per_session.then(|| self.extras(&config)).transpose()?;
        let has_tools = (delegates || leads || has_gap || record.state.handed_off || record.state.goal.is_some())
            && !bare
            && !agent.capabilities().stateless
            && !agent.capabilities().remote;
        let (cwd, definition) = (settings.cwd.clone(), Definition::of(agent.id(), &config));
        let open = Open {
            context: context.clone(),
            tools: has_tools.then(|| self.tool_server(agent.capabilities().native, config.jobs.leaders, leads)),
            extras: extras.clone().unwrap_or_default(),
            toolset: job.map(|job| job.toolset),
            thread,
            settings: settings.clone(),
            keeps_settings: record.state.ran_elsewhere,
            params,
            own_session: (record.state.own_sessions.get(agent.id()).cloned())
                .filter(|own| record.state.unmarked_handoff.as_ref() != Some(own)),
            output_schema: self.output_schema(),
            ephemeral: record.thread.ephemeral,
            allowed: self.allowed.clone(),
            bare,
            trusted: blocking(move || is_trusted(&config, &context.environment, &cwd)).await?,
            marks: marks
                .into_iter()
                .map(|StoredMark { position, session, anchor }| Mark { position, session, anchor })
                .collect(),
        };
        self.link = Some(Link {
            offered: open.marks.first().map(|mark| mark.position),
            output_schema: open.output_schema.clone(),
            has_tools: open.tools.is_some(),
            extras,
            definition,
            ..Link::new(agent.clone(), agent.open(open), settings)
        });
        Ok(())
    }

    /// A native agent names the thread in each call. Its threads then have the same entry, so it keeps the list of
    /// tools, and starts the server only when one is called.
    fn tool_server(&self, is_native: bool, has_leaders: bool, leads: bool) -> McpServer {
        let thread = (!is_native).then(|| self.id().to_string());
        McpServer {
            command: self.hub.executable.clone(),
            args: ["mcp", "--thread"].map(str::to_owned).into_iter().chain(thread).collect(),
            // The second is read by nobody. It makes an entry with another list of tools another entry.
            env: [
                ("TIELINE_HOME", self.hub.home.path().display().to_string()),
                ("TIELINE_LEADERS", has_leaders.to_string()),
            ]
            .map(|(name, value)| (name.to_owned(), value))
            .into(),
            withheld: if has_leaders && !leads { leader::TOOLS } else { &[] },
            guarded: if has_leaders { leader::GUARDED } else { &[] },
        }
    }

    /// Has the next turn start in a new session, if this one lacks tieline's tools.
    pub(super) fn require_tools(&mut self) {
        self.link.iter_mut().for_each(|link| link.is_stale |= !link.has_tools);
    }

    pub(super) fn has_tools(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.has_tools)
    }

    /// Takes events until the link is ready. For a native agent, whose description of the thread clients need.
    pub(super) async fn link_ready(&mut self) -> Result<()> {
        while let Some(link) = self.link.as_mut().filter(|link| link.ready.is_none()) {
            let events = timeout(OPENING_LIMIT, next_events(Some(&mut link.session))).await.unwrap_or(None);
            let failure = events.iter().flatten().find_map(|event| match event {
                tieline_agents::Event::Failed(error) => Some(Error::invalid(&error.message)),
                _ => None,
            });
            let failure =
                failure.or_else(|| events.is_none().then(|| Error::failed("the agent did not start; try again")));
            self.take_events(events).await;
            failure.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Records that the session, cut at `anchor`, holds the thread up to `position`.
    pub(super) fn mark(&mut self, position: i64, anchor: String) {
        let Some(link) = &mut self.link else { return };
        let Some(session) = link.ready.as_ref().and_then(|ready| ready.session.clone()) else { return };
        let agent = link.agent.id().clone();
        link.held = position;
        let state = &mut self.conversation.record.state;
        let had_handoff = state.unmarked_handoff.take_if(|unmarked| *unmarked == session).is_some();
        if state.own_sessions.insert(agent.clone(), session.clone()).as_ref() != Some(&session) || had_handoff {
            self.conversation.save();
        }
        self.conversation.effects.store_soon(Write::Mark(agent, StoredMark { position, session, anchor }));
    }

    pub(super) fn close_link(&mut self) {
        let Some(Link { session: Session { commands, mut events }, calls, background, .. }) = self.link.take() else {
            return;
        };
        drop(commands);
        self.closing = Some(tokio::spawn(async move {
            timeout(CLOSING_LIMIT, async { while events.recv().await.is_some() {} }).await.ok();
        }));
        if background > 0 {
            self.conversation.notice("The agent's session ended, which stopped its background work.".to_owned());
        }
        let error = Error::failed("the agent's session ended before it answered; try again");
        calls.into_iter().for_each(|(id, call)| self.settle_call(id, call, Err(error.clone())));
        self.conversation.withdraw_asks();
    }

    pub(super) async fn link_closed(&mut self) {
        if let Some(closing) = self.closing.take() {
            closing.await.ok();
        }
    }

    /// Refuses all that the agent has not answered.
    pub(super) fn refuse_calls(&mut self, error: &Error) {
        let sent = self.link.as_mut().map(|link| std::mem::take(&mut link.calls)).unwrap_or_default();
        let queued = std::mem::take(&mut self.queue).into_iter().filter_map(|queued| match queued.command {
            Command::Call { call: id, .. } => Some((id, queued.call)),
            _ => None,
        });
        sent.into_iter().chain(queued).for_each(|(id, call)| self.settle_call(id, call, Err(error.clone())));
    }
}
