//! Starting and steering turns.

use std::{path::PathBuf, sync::Arc};

use serde::Deserialize;
use serde_json::Value;
use tieline_agents::{Agent, Command, Prompt, StartTurn, Task};
use tieline_config::Config;
use tieline_protocol::{Error, Fields, Item, Turn, TurnId, UserInput, methods::Ability};
use tieline_transcripts::as_data;

use super::{
    LiveThread,
    asked::Asked,
    conversation::{Purpose, Waiting},
    field,
    link::{Call, Queued},
    requests::Answer,
};
use crate::{
    Result,
    catalog::Catalog,
    client::{Client, Request},
};

impl LiveThread {
    pub(super) fn check_takes_input(&self) -> Result<()> {
        self.check_not_archived()?;
        let thread = &self.conversation.record.thread;
        match thread.parent_thread_id.is_some() && thread.can_accept_direct_input == Some(false) {
            true => Err(Error::invalid("threadId: a subagent takes no input; message its parent, or fork it")),
            false => Ok(()),
        }
    }

    /// Checks that a turn can run, and makes `client` its starter and a follower.
    pub(super) fn prepare_turn(&mut self, client: &Arc<Client>) -> Result<()> {
        self.check_takes_input()?;
        self.follow(client);
        if self.conversation.active.is_none() {
            self.starter = Some(client.clone());
        }
        Ok(())
    }

    pub(super) fn start_turn_for(&mut self, request: &Request) -> Result<Answer> {
        self.prepare_turn(&request.client)?;
        self.start_turn(request.fields())
    }

    /// As in Codex, a message that comes while a turn runs goes into that turn.
    pub(super) fn start_turn(&mut self, mut params: Fields) -> Result<Answer> {
        let mut asked = Asked::parse(params.clone())?;
        self.check_steerable()?;
        let earlier = self.change_settings(&mut params)?;
        let (agent, config) = self.agent_for(&asked.prompt).inspect_err(|_| {
            // The agent will not hear of the change.
            earlier.iter().for_each(|earlier| self.conversation.adopt_settings(earlier.clone()));
        })?;
        // Codex takes these for later turns too, and refuses a relative one.
        if let Some(roots) = params
            .get::<Vec<PathBuf>>("runtimeWorkspaceRoots")
            .filter(|roots| roots.iter().all(|root| root.is_absolute()))
        {
            self.keep_params(&field("runtimeWorkspaceRoots", roots));
        }
        let is_native = agent.capabilities().native;
        if let Some(config) = config {
            if !is_native && !self.conversation.record.state.context.is_empty() {
                asked.prompt.context.splice(..0, self.conversation.record.state.context.drain(..));
            }
            self.asked = Some(asked.clone());
            self.open_checkpoint();
            self.read_git_info_ahead();
            self.close_unfit_link(&config);
        }
        if is_native {
            let is_for_next_agent =
                self.conversation.active.is_some() && self.link.as_ref().is_some_and(|link| link.is_stale);
            // A job names all its settings each time, and Codex is slow to apply even those that it has.
            if is_for_next_agent || (self.job().is_some() && earlier.is_none() && self.has_native_link()) {
                params = asked.params.clone().with("threadId", self.id());
            }
            return Ok(self.send_natively("turn/start", params, asked, earlier));
        }
        asked.item = asked.item.or(asked.tool_item.take());
        match self.conversation.active {
            Some(_) => self.send_steer(asked, false),
            None => {
                let turn = Turn::new(TurnId::generate());
                let turn = Turn { root_turn_id: params.get("rootTurnId").or(turn.root_turn_id), ..turn };
                self.begin(turn, Purpose::Chat, asked.item.clone(), Task::Prompt(asked.prompt.clone()), asked.bytes());
            }
        }
        Ok(Answer::of(&field("turn", self.conversation.active.as_ref().map(|active| &active.turn))))
    }

    /// The agent that is to take `prompt`, if it can. For a new turn, also the settings that it was judged by.
    fn agent_for(&self, prompt: &Prompt) -> Result<(Arc<dyn Agent>, Option<Config>)> {
        let (agent, config) = match self.conversation.active {
            Some(_) => (self.agent()?, None),
            None => {
                let (catalog, settings) = (Catalog::load(&self.hub, &self.context)?, self.conversation.settings());
                let agent = catalog.allowed_agent(&self.conversation.record.thread.tieline.agent, &settings.cwd)?;
                agent.capabilities().check(agent.id(), settings)?;
                self.check_folder()?;
                (agent, Some(catalog.config))
            }
        };
        if prompt.input.iter().any(|part| matches!(part, UserInput::Image { .. } | UserInput::LocalImage { .. })) {
            agent.capabilities().require(agent.id(), Ability::Images)?;
        }
        Ok((agent, config))
    }

    fn send_natively(
        &mut self,
        method: &str,
        params: Fields,
        asked: Asked,
        earlier: Option<tieline_protocol::Settings>,
    ) -> Answer {
        let call =
            self.enqueue_call(method, params, Call { request: None, earlier, prompt_bytes: Some(asked.bytes()) });
        self.conversation.waiting.extend(asked.item.map(|item| Waiting {
            item,
            prompt: asked.prompt,
            call: Some(call),
            is_steer: method == "turn/steer",
        }));
        Answer::FromAgent
    }

    /// Begins a turn for an agent that is not native.
    fn begin(&mut self, begun: Turn, purpose: Purpose, message: Option<Item>, task: Task, prompt_bytes: usize) {
        let turn = begun.id.clone();
        message.iter().for_each(|message| self.conversation.take_preview(message));
        self.conversation.begin_turn(begun, purpose);
        self.note_account();
        self.conversation.announce_turn();
        message.into_iter().for_each(|message| self.conversation.complete_item(&turn, message, Fields::default()));
        self.enqueue_task(turn, task, prompt_bytes);
    }

    fn enqueue_task(&mut self, turn: TurnId, task: Task, prompt_bytes: usize) {
        let command = Command::StartTurn(StartTurn { turn, settings: self.conversation.settings().clone(), task });
        self.queue.push_back(Queued { command, call: Call { prompt_bytes: Some(prompt_bytes), ..Call::default() } });
    }

    /// Puts the running turn's prompt to the agent that the settings now name.
    pub(super) fn ask_again(&mut self, asked: Asked, is_native: bool) {
        let Some(active) = &mut self.conversation.active else { return };
        let (turn, prompt_bytes) = (active.turn.id.clone(), asked.bytes());
        (active.alias, active.expects_echo) = (None, is_native && asked.item.is_some());
        if is_native {
            let params = asked.params.with("threadId", self.id());
            self.enqueue_call("turn/start", params, Call { prompt_bytes: Some(prompt_bytes), ..Call::default() });
        } else {
            self.enqueue_task(turn, Task::Prompt(asked.prompt), prompt_bytes);
        }
    }

    pub(super) fn steer(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            expected_turn_id: TurnId,
        }
        let (Params { expected_turn_id: expected }, asked) = (request.parse()?, Asked::parse(request.fields())?);
        let turn = self.running_turn(Some(&expected), "steer")?;
        self.check_steerable()?;
        if asked.item.is_none() {
            return Err(Error::invalid("input must not be empty"));
        }
        if self.agent()?.capabilities().native {
            return Ok(self.send_natively("turn/steer", self.in_agents_terms(request.fields()), asked, None));
        }
        self.send_steer(asked, true);
        Ok(Answer::of(&field("turnId", turn)))
    }

    fn send_steer(&mut self, Asked { item, prompt, .. }: Asked, is_steer: bool) {
        let (Some(active), Some(item)) = (&self.conversation.active, item) else { return };
        let command = Command::Steer { turn: active.turn.id.clone(), message: item.clone(), prompt: prompt.clone() };
        self.queue.push_back(Queued { command, call: Call::default() });
        self.conversation.waiting.push(Waiting { item, prompt, call: None, is_steer });
        self.conversation.save_turn();
    }

    /// Clients act on the exact words of these errors.
    pub(super) fn running_turn(&self, expected: Option<&TurnId>, verb: &str) -> Result<TurnId> {
        match (self.conversation.active.as_ref().map(|active| &active.turn.id), expected) {
            (None, _) => Err(Error::invalid(format_args!("no active turn to {verb}"))),
            (Some(found), Some(expected)) if found != expected => {
                Err(Error::invalid(format_args!("expected active turn id `{expected}` but found `{found}`")))
            }
            (Some(found), _) => Ok(found.clone()),
        }
    }

    fn require(&self, ability: Ability) -> Result<()> {
        let agent = self.agent()?;
        agent.capabilities().require(agent.id(), ability)
    }

    fn check_steerable(&self) -> Result<()> {
        let refusal = match &self.conversation.active {
            None => return Ok(()),
            Some(active) if active.purpose != Purpose::Chat => {
                Error::invalid("this turn cannot be steered; send the message once it has ended")
            }
            Some(_) if let Err(refusal) = self.require(Ability::Steering) => refusal,
            Some(_) => return Ok(()),
        };
        let data = serde_json::json!({"message": refusal.message, "codexErrorInfo": {"activeTurnNotSteerable": {"turnKind": "compact"}}});
        Err(Error { data: Some(data), ..refusal })
    }

    /// Whether no turn is running or about to.
    pub(super) fn is_idle(&self) -> bool {
        let sent = self.link.iter().flat_map(|link| link.calls.values());
        let is_starting =
            sent.chain(self.queue.iter().map(|queued| &queued.call)).any(|call| call.prompt_bytes.is_some());
        self.conversation.active.is_none() && self.conversation.waiting.is_empty() && !is_starting
    }

    pub(super) fn check_idle(&self) -> Result<()> {
        match self.is_idle() {
            true => Ok(()),
            false => {
                Err(Error::invalid("threadId: the thread has an active turn; wait for it to end, or interrupt it"))
            }
        }
    }

    pub(super) fn check_folder(&self) -> Result<()> {
        super::settings::check_folder(&self.conversation.settings().cwd)
    }

    pub(super) fn compact(&mut self, request: &Request) -> Result<Answer> {
        self.prepare_turn(&request.client)?;
        if self.is_idle() {
            self.asked = None;
            self.close_unfit_link(&Config::load(&self.hub.home)?);
        }
        if self.agent()?.capabilities().native {
            return Ok(self.forward(request, Call { prompt_bytes: Some(0), ..Call::default() }));
        }
        self.require(Ability::Compaction)?;
        self.check_idle()?;
        self.check_folder()?;
        self.begin(Turn::new(TurnId::generate()), Purpose::Compaction, None, Task::Compact, 0);
        Ok(Answer::empty())
    }

    /// Holds items for the next message, unless the agent takes them itself.
    pub(super) fn inject(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        struct Params {
            items: Vec<Value>,
        }
        if self.agent()?.capabilities().native {
            return Ok(self.forward(request, Call { prompt_bytes: Some(0), ..Call::default() }));
        }
        let Params { items } = request.parse()?;
        self.conversation
            .record
            .state
            .context
            .extend(items.iter().map(|item| as_data("the client", &item.to_string())));
        self.conversation.save();
        Ok(Answer::empty())
    }
}
