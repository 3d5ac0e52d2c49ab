//! One task for each session, with a connection of its own to the hub.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use agent_client_protocol::v1::schema::{self as acp, SessionUpdate};
use serde::{Deserialize, de::IgnoredAny};
use tieline_client::{Client, Event, Events, Hub};
use tieline_protocol::{
    Delta, Fields, Item, ItemBody, RequestId, Settings, ThreadId, Turn, TurnId, TurnStatus, methods::Empty,
};
use tokio::{sync::mpsc, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Editor, Responder, Result,
    asks::{Ask, Asking},
    choices::{Choices, MODE},
    from_hub,
    opening::{Following, Opening, call},
    prompts::{self, Prompt},
    refuse, reply, tool_calls,
    updates::{self, ItemNotice, Translator},
};

const CLOSING_LIMIT: Duration = Duration::from_secs(10);

pub type Orders = mpsc::UnboundedSender<Order>;

pub enum Order {
    Prompt(Vec<acp::ContentBlock>, Responder),
    SetMode(String, Responder),
    /// An option's id, and its new value.
    Choose(String, String, Responder),
    Cancel,
    Close(Responder),
}

pub struct Session {
    hub: Hub,
    editor: Editor,
    thread: ThreadId,
    /// How to follow the thread again, should the hub go.
    reopening: Opening,
    link: Option<(Client, Events)>,
    pub(super) choices: Choices,
    translator: Translator,
    /// Whoever started it.
    pub(super) running: Option<TurnId>,
    pub(super) prompt: Option<Prompt>,
    /// The prompts that wait for a turn to end.
    pub(super) later: VecDeque<(Vec<acp::ContentBlock>, Responder)>,
    /// The edits that subagents are about to make, which show only if they need approval.
    foreign_edits: HashMap<acp::ToolCallId, acp::ToolCall>,
    /// Dropping one withdraws its request from the editor.
    asks: HashMap<RequestId, AbortOnDropHandle<()>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct About {
    thread_id: ThreadId,
    turn: Option<Turn>,
    request_id: Option<RequestId>,
    thread_settings: Option<Settings>,
}

impl Session {
    pub fn new(
        hub: Hub,
        editor: Editor,
        thread: ThreadId,
        reopening: Opening,
        Following { client, events, opened }: Following,
        choices: Choices,
        translator: Translator,
    ) -> Self {
        let (link, running) = (Some((client, events)), opened.running_turn());
        let (later, foreign_edits, asks) = Default::default();
        Self {
            hub,
            editor,
            thread,
            reopening,
            link,
            choices,
            translator,
            running,
            prompt: None,
            later,
            foreign_edits,
            asks,
        }
    }

    pub fn id(&self) -> acp::SessionId {
        acp::SessionId::new(self.thread.as_str())
    }

    /// Loading and resuming are answered with the same fields.
    pub fn description(&self) -> acp::NewSessionResponse {
        acp::NewSessionResponse::new(self.id()).modes(self.choices.modes()).config_options(self.choices.options())
    }

    pub async fn serve(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        let _listing = self.link.as_ref().map(|(client, _)| {
            let listing = prompts::list_commands(
                client.clone(),
                self.choices.settings.cwd.clone(),
                self.editor.clone(),
                self.id(),
            );
            AbortOnDropHandle::new(tokio::spawn(listing))
        });
        loop {
            // The link to a host was cut during this turn, which goes on there.
            let cut = self.unfinished_turn().filter(|_| self.link.is_none());
            tokio::select! {
                following = self.reopening.follow(&self.hub, true), if cut.is_some() => {
                    if self.catch_up(following, cut.unwrap_or_default()).await.is_err() {
                        self.lose_hub();
                    }
                }
                Some(event) = async { Some(self.link.as_mut()?.1.next().await) } => match event {
                    Some(event) => self.take_event(event).await,
                    None if self.hub.host().is_some() && self.unfinished_turn().is_some() => {
                        self.link = None;
                        self.asks.clear();
                    }
                    None => self.lose_hub(),
                },
                order = orders.recv() => match self.stop_waiting(order) {
                    Some(Order::Prompt(blocks, responder)) => self.later.push_back((blocks, responder)),
                    Some(Order::SetMode(mode, responder)) => reply(responder, self.choose(MODE, &mode).await.map(|_| Empty {})),
                    Some(Order::Choose(id, value, responder)) => reply(responder, self.choose(&id, &value).await),
                    Some(Order::Cancel) => self.cancel().await,
                    Some(Order::Close(responder)) => {
                        timeout(CLOSING_LIMIT, self.end_own_turn()).await.ok();
                        self.give_up();
                        return reply(responder, Ok(Empty {}));
                    }
                    None => return self.give_up(),
                },
            }
            self.start_next_prompt().await;
        }
    }

    /// The user's next request does not wait for a host to come back.
    fn stop_waiting(&mut self, order: Option<Order>) -> Option<Order> {
        if self.link.is_none() {
            self.lose_hub();
        }
        order
    }

    async fn catch_up(&mut self, following: Result<Following>, cut: TurnId) -> Result<()> {
        let following = following?;
        let missed = following.turns_from(&cut).await?;
        if missed.first().is_none_or(|turn| turn.id != cut) {
            return Err(super::failed("the turn is gone"));
        }
        self.take_link(following);
        let running = self.running.clone();
        for turn in missed {
            for item in &turn.items {
                if !self.translator.is_settled(item) {
                    self.show_item(&turn.id, item, true);
                }
            }
            if turn.status != TurnStatus::InProgress {
                self.end_turn(turn);
            }
        }
        self.running = running;
        Ok(())
    }

    fn take_link(&mut self, Following { client, events, opened }: Following) {
        (self.link, self.running) = (Some((client, events)), opened.running_turn());
        self.adopt(opened.settings());
    }

    /// A turn that another client started is not this editor's to end.
    async fn end_own_turn(&mut self) {
        if self.prompt.is_some() {
            self.cancel().await;
        }
        while self.prompt.is_some()
            && let Some((_, events)) = &mut self.link
            && let Some(event) = events.next().await
        {
            self.take_event(event).await;
        }
    }

    pub(super) fn show(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        let id = self.id();
        updates.into_iter().for_each(|update| self.editor.show(&id, update));
    }

    /// The hub is started again only for the user's next request, so that `tieline hub stop` stops it.
    pub(super) async fn client(&mut self) -> Result<Client> {
        if let Some((client, _)) = &self.link {
            return Ok(client.clone());
        }
        let following = self.reopening.follow(&self.hub, false).await?;
        let client = following.client.clone();
        self.take_link(following);
        Ok(client)
    }

    /// Calls a method of the thread.
    pub(super) async fn call<T: serde::de::DeserializeOwned>(&mut self, method: &str, params: Fields) -> Result<T> {
        call(&self.client().await?, method, &params.with("threadId", &self.thread)).await
    }

    async fn choose(&mut self, id: &str, value: &str) -> Result<acp::SetSessionConfigOptionResponse> {
        self.client().await?;
        let change = self.choices.change(id, value)?;
        self.call::<IgnoredAny>("thread/settings/update", change.clone()).await?;
        let mut settings = self.choices.settings.clone();
        settings.apply(&change.parse().map_err(super::failed)?, &self.choices.settings.cwd);
        self.adopt(settings);
        Ok(acp::SetSessionConfigOptionResponse::new(self.choices.options()))
    }

    fn adopt(&mut self, settings: Settings) {
        let (mode, options) = (self.choices.mode(), self.choices.options());
        self.choices.settings = settings;
        if self.choices.mode() != mode {
            self.show([SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(self.choices.mode()))]);
        }
        if self.choices.options() != options {
            self.show([SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(self.choices.options()))]);
        }
    }

    async fn take_event(&mut self, Event { id, method, params }: Event) {
        if let Some((thread, delta)) = Delta::parse(&method, &params) {
            let update = (thread == self.thread).then(|| self.translator.delta(delta)).flatten();
            return self.show(update);
        }
        if let Some(id) = id {
            return self.ask(id, method, serde_json::from_str(params.get()));
        }
        let Ok(about) = serde_json::from_str::<About>(params.get()) else { return };
        match (&*method, about) {
            ("serverRequest/resolved", About { request_id: Some(id), .. }) => drop(self.asks.remove(&id)),
            // A thread's followers follow its subagents too, and hear of every thread's name and status.
            (_, about) if about.thread_id != self.thread => {
                if let Ok(ItemNotice { turn_id, item }) = serde_json::from_str(params.get())
                    && let Some(call) = tool_calls::tool_call(&turn_id, &item, method == "item/completed")
                    && self.foreign_edits.remove(&call.tool_call_id).is_none()
                    && call.status == acp::ToolCallStatus::InProgress
                    && matches!(item.body(), ItemBody::FileChange { .. })
                {
                    self.foreign_edits.insert(call.tool_call_id.clone(), call);
                }
            }
            ("item/started" | "item/completed", _) => {
                let Ok(ItemNotice { turn_id, item }) = serde_json::from_str(params.get()) else { return };
                self.show_item(&turn_id, &item, method == "item/completed");
            }
            ("turn/started", About { turn: Some(turn), .. }) => self.note_start(turn.id).await,
            ("turn/completed", About { turn: Some(turn), .. }) => self.end_turn(turn),
            ("thread/settings/updated", About { thread_settings: Some(settings), .. }) => self.adopt(settings),
            _ => self.show(updates::fact(self.editor.shows_notices, &method, &params)),
        }
    }

    fn ask(&mut self, id: RequestId, method: String, ask: serde_json::Result<Ask>) {
        let Some(client) = self.link.as_ref().map(|(client, _)| client.clone()) else { return };
        let about = ask.as_ref().ok().and_then(Ask::call_id);
        let shown = about.as_ref().and_then(|id| self.translator.open_call(id));
        let call = shown.or_else(|| self.foreign_edits.get(about.as_ref()?)).cloned();
        let asking = Asking { editor: self.editor.clone(), session: self.id(), call, is_shown: shown.is_some() };
        let request = id.clone();
        let answering = tokio::spawn(async move {
            let answer = match ask {
                Ok(ask) => asking.answer(&method, ask).await,
                Err(error) => Err(tieline_protocol::Error::invalid(error)),
            };
            // Once the editor has gone, the request waits for another client.
            if !asking.editor.connection.is_incoming_closed() {
                client.answer(&request, &answer).ok();
            }
        });
        self.asks.insert(id, AbortOnDropHandle::new(answering));
    }

    fn show_item(&mut self, turn: &TurnId, item: &Item, is_over: bool) {
        if !self.is_own_message(item) {
            let updates = self.translator.item(turn, item, is_over);
            self.show(updates);
        }
    }

    fn end_turn(&mut self, turn: Turn) {
        self.close_turn();
        if !self.note_end(&turn) {
            self.show(turn.error.map(|error| updates::notice(self.editor.shows_notices, &error.message)));
        }
    }

    fn close_turn(&mut self) {
        self.running = None;
        let updates = self.translator.end_turn();
        self.show(updates);
    }

    fn lose_hub(&mut self) {
        self.link = None;
        self.asks.clear();
        self.close_turn();
        if let Some(prompt) = self.prompt.take() {
            refuse(prompt.responder, from_hub(tieline_client::Error::Lost));
        }
    }
}
