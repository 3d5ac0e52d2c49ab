//! One thread's task: commands to Codex, and its messages back as events.

use std::time::Duration;

use serde_json::json;
use tieline_protocol::{Error, Json, SessionId, TurnError};

use super::{
    Provider,
    messages::{Inbox, Incoming, Order, Recipient},
    opening::{self, Opened},
    refusals::Refusals,
    server::Server,
    tool_list,
    translate::Translator,
};
use crate::{Command, Event, Open, Port, Session};

/// Codex gives a thread's MCP servers some seconds to exit before it closes the thread.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);

/// A thread that Codex has loaded for us.
pub struct Link {
    pub server: Server,
    pub thread: SessionId,
    pub inbox: Inbox,
    pub translator: Translator,
}

pub async fn serve(server: Result<Server, Error>, provider: Option<Provider>, open: Open, mut port: Port) {
    let opened = async { opening::open(server?, provider.as_ref(), &open).await };
    let Opened { ready, link } = match opened.await {
        Ok(opened) => opened,
        Err(error) => return drop(port.events.send(vec![Event::Failed(TurnError::other(error))]).await),
    };
    let refusal = Error::invalid(ready.read_only.clone().unwrap_or_default());
    let is_here = link.as_ref().is_some_and(|link| !link.server.is_remote);
    let refusals = if is_here { Refusals::of(&open, &ready).await } else { None };
    port.events.send(vec![Event::Ready(Box::new(ready))]).await.ok();
    if let Some(mut link) = link {
        link.run(&mut port, refusals).await;
        if let Some(tools) = open.tools {
            tokio::spawn(tool_list::keep(link.server.clone(), tools));
        }
        return link.release().await;
    }
    while let Some(command) = port.commands.recv().await {
        if let Command::Call { call, .. } = command {
            port.events.send(vec![Event::Reply { call, result: Err(refusal.clone()) }]).await.ok();
        }
    }
}

impl Link {
    /// Serves the thread until the hub or Codex lets go of it.
    async fn run(&mut self, port: &mut Port, mut refusals: Option<Refusals>) {
        loop {
            let events = tokio::select! {
                command = port.commands.recv() => match command {
                    Some(command) => Vec::from_iter(self.obey(command).await.err().map(failed)),
                    None => return,
                },
                batch = self.inbox.recv() => match batch {
                    Some(batch) => self.translate(batch),
                    None if self.translator.running.is_some() => vec![failed("Codex closed the thread")],
                    None => return,
                },
            };
            let events = match &mut refusals {
                Some(refusals) => refusals.add_to(events).await,
                None => events,
            };
            let is_last = matches!(events.last(), Some(Event::Failed(_)));
            if (!events.is_empty() && port.events.send(events).await.is_err()) || is_last {
                return;
            }
        }
    }

    async fn obey(&mut self, command: Command) -> Result<(), Error> {
        match command {
            Command::Call { call, method, mut params } => {
                params.remove("tieline");
                let params = self.translator.names.with_native_model(params).with("threadId", &self.thread);
                self.server.send(&method, params, Recipient::Session(self.thread.clone(), call));
            }
            Command::Answer { ask, result } => {
                self.translator.settle(ask).into_iter().for_each(|id| self.server.respond(id, result.clone()));
            }
            // No turn may start without it, so the next command waits.
            Command::Handoff(handoff) => {
                let content = [json!({ "type": "input_text", "text": handoff.to_text() })];
                let items = [json!({ "type": "message", "role": "user", "content": content })];
                self.server.call("thread/inject_items", json!({ "threadId": self.thread, "items": items })).await?;
            }
            Command::Interrupt => self.interrupt(),
            Command::StartTurn(_) | Command::Steer { .. } => unreachable!("a native agent gets these as calls"),
        }
        Ok(())
    }

    fn interrupt(&self) {
        if let Some(turn) = &self.translator.running {
            self.server.send("turn/interrupt", json!({ "threadId": self.thread, "turnId": turn }), Recipient::Nobody);
        }
    }

    fn translate(&mut self, batch: Vec<Incoming>) -> Vec<Event> {
        let mut events = Vec::with_capacity(batch.len());
        for incoming in batch {
            match incoming {
                Incoming::Delta(delta) => events.push(Event::Delta(delta)),
                Incoming::Notification { method, params } => {
                    let ends_turn = method == "turn/completed";
                    self.translator.notification(method, params, &mut events);
                    if ends_turn && self.translator.has_terminals() {
                        let recipient = Recipient::Terminals(self.thread.clone());
                        self.server.send(
                            "thread/backgroundTerminals/list",
                            json!({ "threadId": self.thread }),
                            recipient,
                        );
                    }
                }
                Incoming::Request { id, method, params } => events.push(self.translator.request(id, method, params)),
                Incoming::Reply { call, result } => {
                    let result = result.map(|answer| self.translator.names.with_our_ids(answer));
                    events.push(Event::Reply { call, result });
                }
                Incoming::Terminals(list) => events.push(self.translator.terminals_listed(&list)),
                Incoming::BusySubagents(count) => events.push(self.translator.subagents_counted(count)),
                Incoming::Subagent { thread, inbox } => events.extend(self.subagent(thread, inbox)),
                Incoming::Exited(cause) => events.push(failed(cause)),
            }
        }
        events
    }

    /// A subagent's life is its parent's business, so leaving it does not close it.
    fn subagent(&self, thread: Json, inbox: Inbox) -> Option<Event> {
        let names = self.translator.names.clone();
        let thread =
            names.our_thread(thread).inspect_err(|cause| tracing::warn!("unreadable subagent: {cause}")).ok()?;
        let (server, translator) = (self.server.clone(), Translator::new(names));
        let mut link = Self { server, thread: thread.id.as_str().into(), inbox, translator };
        let (session, mut port) = Session::pair();
        tokio::spawn(async move {
            link.run(&mut port, None).await;
            link.forget();
        });
        Some(Event::Child { thread: Box::new(thread), session })
    }

    /// Has Codex close the thread, which frees it for other processes.
    pub async fn release(mut self) {
        if self.inbox.is_closed() {
            return;
        }
        self.interrupt();
        self.server.order(Order::Release(self.thread.clone()));
        // It keeps an unused thread loaded for as long as its own settings say.
        if self.server.is_remote {
            return self.forget();
        }
        let closed = async {
            while let Some(batch) = self.inbox.recv().await {
                // A turn that was only just asked for would run on with nobody watching.
                if self.translate(batch).iter().any(|event| matches!(event, Event::TurnStarted(_))) {
                    self.interrupt();
                }
            }
        };
        tokio::time::timeout(CLOSE_TIMEOUT, closed).await.ok();
        self.forget();
    }

    fn forget(self) {
        if !self.inbox.is_closed() {
            self.server.order(Order::Forget(self.thread));
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Event {
    Event::Failed(TurnError::other(cause))
}
