//! One task for each thread that is in use. It takes requests and agent events one at a time, feeds them to the
//! [`Conversation`], and then carries out the effects.

mod asked;
mod attachments;
mod between_turns;
mod checkpoints;
mod conversation;
mod delivery;
mod ending;
mod events;
mod extras;
mod failover;
mod fork;
mod goal;
mod handoff;
mod history;
mod hold;
mod inbox;
mod link;
mod native_history;
mod opening;
mod requests;
mod review;
mod rewind;
mod section;
mod settings;
mod shell;
mod title;
mod tool_output;
mod turns;
mod upkeep;

use std::{collections::VecDeque, sync::Arc, time::Duration};

pub use attachments::Identity;
pub use conversation::field;
use conversation::{Audience, Conversation, Output};
pub use extras::shared_servers;
pub use goal::GOAL_TOOL;
pub use handoff::Retelling;
pub use hold::{at_work, hold};
pub use inbox::wake_threads_with_mail;
use link::{Link, Queued};
pub use opening::start;
use tieline_agents::{Command, Context, Event, Session};
use tieline_config::Config;
use tieline_protocol::{Error, Fields, Json, ThreadId, ThreadStatus, now_ms};
use tieline_store::{Record, Write};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep_until},
};

use crate::{
    Result,
    client::{Client, ClientId, Request},
    hub::Hub,
    registry::Activity,
};

pub enum Message {
    Request(Request),
    /// A client's response, which may be for another thread.
    Answer {
        from: ClientId,
        id: i64,
        result: Result<Json>,
    },
    ClientLeft,
    Hold(hold::HoldRequest),
    /// Let go of the agent, if it is idle.
    Release,
    Stop,
    /// A thread that has just been made.
    Adopt(Box<LiveThread>),
    /// A subagent's session, for a thread that may be new.
    Subagent(Box<LiveThread>),
}

pub struct LiveThread {
    hub: Arc<Hub>,
    conversation: Conversation,
    followers: Vec<Arc<Client>>,
    /// The followers that never asked to be. They hear all, but keep nothing going and hold nothing up.
    bystanders: Vec<ClientId>,
    /// Who asked for the latest turn.
    starter: Option<Arc<Client>>,
    /// Who gets calls to client tools.
    tool_host: Option<ClientId>,
    /// The environment that its agent runs in.
    context: Arc<Context>,
    /// The stored parameters, and those that may hold secrets and so are not stored.
    params: Fields,
    /// What else the latest resume asked for, until a session is opened with it.
    resume_params: Fields,
    /// What the user has allowed for the session. It outlasts an idle agent, and is not stored.
    allowed: Vec<String>,
    link: Option<Link>,
    /// Why its agent could not have the session, the last time that it tried.
    locked: Option<String>,
    /// The last link, until its agent has let go of the session.
    closing: Option<JoinHandle<()>>,
    /// Commands that wait for their effects to be stored, or for the agent to be ready.
    queue: VecDeque<Queued>,
    /// Start the agent now, so that the next turn need not wait for it.
    wants_link: bool,
    /// What the latest turn was asked, so that another model can take it over.
    asked: Option<asked::Asked>,
    shell: Option<Session>,
    inbox: inbox::Inbox,
    checkpoints: checkpoints::Checkpoints,
    /// What git says of its folder, if that was asked while the turn ran.
    git_info: Option<JoinHandle<Option<tieline_protocol::GitInfo>>>,
    pursuit: goal::Pursuit,
    deadlines: Deadlines,
    agent_idle: Duration,
    /// It was archived or deleted, so its followers go once they have been told.
    is_dismissing: bool,
}

#[derive(Default)]
struct Deadlines {
    store: Option<Instant>,
    interrupt: Option<Instant>,
    release: Option<Instant>,
}

pub async fn run(hub: Arc<Hub>, id: ThreadId, mut messages: mpsc::UnboundedReceiver<Message>) {
    loop {
        if let Ok(first) = messages.try_recv()
            && let Some(live) = opening::load(&hub, &id, first).await
        {
            live.serve(&mut messages).await;
        }
        if hub.threads.try_unload(&id, &messages) {
            return;
        }
    }
}

pub fn not_found(id: &ThreadId) -> Error {
    // Clients look for these words.
    Error::invalid(format_args!("threadId: thread not found; no rollout found for thread id {id}"))
}

async fn next_events(session: Option<&mut Session>) -> Option<Vec<Event>> {
    match session {
        Some(session) => session.events.recv().await,
        None => std::future::pending().await,
    }
}

impl LiveThread {
    fn new(hub: Arc<Hub>, context: Arc<Context>, record: Record, position: i64) -> Self {
        Self {
            params: record.state.params.clone(),
            // Each thread numbers its requests in a range of its own.
            conversation: Conversation::new(record, position, hub.next_number() << 24, now_ms()),
            hub,
            followers: Vec::new(),
            bystanders: Vec::new(),
            starter: None,
            tool_host: None,
            context,
            resume_params: Fields::default(),
            allowed: Vec::new(),
            link: None,
            locked: None,
            closing: None,
            queue: VecDeque::new(),
            wants_link: false,
            asked: None,
            shell: None,
            inbox: inbox::Inbox::default(),
            checkpoints: checkpoints::Checkpoints::default(),
            git_info: None,
            pursuit: goal::Pursuit::default(),
            deadlines: Deadlines::default(),
            agent_idle: Config::default().agent_idle,
            is_dismissing: false,
        }
    }

    fn id(&self) -> ThreadId {
        self.conversation.id().clone()
    }

    /// Returns once nobody has a use for the thread.
    async fn serve(mut self, messages: &mut mpsc::UnboundedReceiver<Message>) {
        loop {
            self.fail_orphaned_tool_calls();
            self.take_up_work().await;
            self.flush().await;
            // A turn that could not be stored or sent has ended just now.
            if !self.conversation.outcomes.is_empty() && !self.is_dismissing && !self.hub.stopping.is_cancelled() {
                continue;
            }
            if self.is_dismissing || self.hub.stopping.is_cancelled() || (messages.is_empty() && self.is_unused()) {
                return self.unload().await;
            }
            self.report();
            let Deadlines { store, interrupt, release } = self.deadlines;
            let due = [store, interrupt, release].into_iter().flatten().min();
            // A turn of the agent's own waits for the user's command to end.
            let session = self.link.as_mut().map(|link| &mut link.session).filter(|_| self.shell.is_none());
            tokio::select! {
                message = messages.recv() => self.receive(message.unwrap_or(Message::Stop)).await,
                events = next_events(session) => self.take_events(events).await,
                events = next_events(self.shell.as_mut()) => self.take_shell_events(events).await,
                () = async { sleep_until(due.unwrap_or_else(Instant::now)).await }, if due.is_some() => self.meet_deadlines(),
            }
        }
    }

    async fn receive(&mut self, message: Message) {
        self.conversation.now = now_ms();
        match message {
            Message::Request(request) => self.handle(request).await,
            Message::Answer { from, id, result } => self.answer(from, id, result).await,
            Message::Hold(request) => self.submit(request).await,
            Message::ClientLeft => self.part_with_leavers(),
            Message::Release if !self.is_working() => self.close_link(),
            Message::Release | Message::Stop => {}
            Message::Adopt(other) | Message::Subagent(other) => self.take_over(*other),
        }
    }

    async fn answer(&mut self, from: ClientId, id: i64, result: Result<Json>) {
        let followers = || self.followers.iter().map(|follower| follower.id);
        if followers().any(|follower| follower == from)
            && (result.is_ok()
                || !self.conversation.refuse_ask(id, from, followers().filter(|id| !self.bystanders.contains(id))))
            && let Some(ask) = self.conversation.settle_ask(id)
        {
            self.note_answer().await;
            self.send(Command::Answer { ask, result });
        }
    }

    /// A person can come back to an approval, but only the client that got a tool call could answer it.
    fn fail_orphaned_tool_calls(&mut self) {
        let host = self.members(Audience::ToolHost).pop().map(|client| client.id);
        if std::mem::replace(&mut self.tool_host, host)
            .is_some_and(|earlier| !self.followers.iter().any(|follower| follower.id == earlier))
            || host.is_none()
        {
            for id in self.conversation.tool_calls() {
                let result =
                    Err(Error::failed("the client that has this tool has gone, or does not have this thread open"));
                self.conversation
                    .settle_ask(id)
                    .into_iter()
                    .for_each(|ask| self.send(Command::Answer { ask, result: result.clone() }));
            }
        }
    }

    fn is_followed(&self) -> bool {
        self.followers.iter().any(|follower| !self.bystanders.contains(&follower.id))
    }

    fn follow(&mut self, client: &Arc<Client>) {
        self.bystanders.retain(|&id| id != client.id);
        if !client.left.is_cancelled() && !self.followers.iter().any(|follower| follower.id == client.id) {
            self.followers.push(client.clone());
        }
        if self.conversation.status == ThreadStatus::NotLoaded {
            self.conversation.set_status(ThreadStatus::Idle);
        }
    }

    fn part_with_leavers(&mut self) {
        self.followers.retain(|follower| !follower.left.is_cancelled());
        if !self.is_followed() && self.starter.as_ref().is_some_and(|starter| starter.has_abandoned_its_turns()) {
            self.interrupt();
        }
    }

    fn is_working(&self) -> bool {
        let link_is_busy = self.link.as_ref().is_some_and(|link| link.background > 0 || !link.calls.is_empty());
        self.conversation.active.is_some() || self.conversation.has_asks() || link_is_busy || !self.queue.is_empty()
    }

    /// The page leaves a thread to reload, or to show another. An agent that is slow to start waits for its return.
    fn awaits_page(&self) -> bool {
        let is_slow = |link: &Link| link.agent.capabilities().process_per_session && !link.is_lent;
        !self.is_followed()
            && !self.is_working()
            && self.link.as_ref().is_some_and(is_slow)
            && self.starter.as_ref().is_some_and(|starter| starter.is_web_ui())
    }

    fn is_unused(&self) -> bool {
        let is_kept = self.link.as_ref().is_some_and(|link| link.is_lent) || self.awaits_page();
        !self.is_followed() && !self.is_working() && !is_kept && self.conversation.effects.writes.is_empty()
    }

    fn report(&mut self) {
        let working = self.is_working();
        let is_kept = |link: &Link| link.is_lent || (link.has_schedule && self.is_followed());
        let idle_link = self.link.as_ref().filter(|link| !working && !is_kept(link));
        let has_idle_process = idle_link.is_some_and(|link| link.agent.capabilities().process_per_session);
        self.deadlines.release =
            idle_link.map(|_| self.deadlines.release.unwrap_or_else(|| Instant::now() + self.agent_idle));
        self.hub.threads.report(
            &self.id(),
            Activity {
                context: Some(self.context.clone()),
                status: self.conversation.status.clone(),
                has_turn: self.conversation.active.is_some(),
                working,
                has_idle_process,
            },
        );
    }

    fn meet_deadlines(&mut self) {
        self.conversation.now = now_ms();
        let is_due = |deadline: &mut Option<Instant>| deadline.take_if(|due| *due <= Instant::now()).is_some();
        self.conversation.effects.urgent |= is_due(&mut self.deadlines.store);
        if is_due(&mut self.deadlines.interrupt) || is_due(&mut self.deadlines.release) {
            self.abort(None);
        }
    }

    async fn unload(mut self) {
        self.abort(None);
        if self.conversation.status != ThreadStatus::NotLoaded {
            self.conversation.set_status(ThreadStatus::NotLoaded);
            self.conversation.notify_to(self.conversation.onlookers(), "thread/closed", Fields::default());
        }
        if self.conversation.record.thread.ephemeral {
            self.conversation.effects.store(Write::Delete);
        }
        self.conversation.effects.urgent = true;
        self.flush().await;
        self.report();
        self.link_closed().await;
    }

    fn reply(&mut self, request: Request, result: Result<Json>) {
        self.conversation.effects.outputs.push(Output::Reply(request, result));
    }
}
