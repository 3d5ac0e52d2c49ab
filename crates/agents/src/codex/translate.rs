//! Turns one thread's messages into events. Most are only unwrapped.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use tieline_protocol::{Fields, Item, ItemId, ItemKind, Json, RequestId, Settings, TokenUsage, Tokens, Turn, TurnId};

use super::names::Names;
use crate::{AskId, Event, McpServer};

#[derive(Default)]
pub struct Translator {
    pub names: Names,
    pub running: Option<TurnId>,
    /// Settings that we asked for while opening. Clients had them in the answer, and need no notification.
    pub expected: Option<Settings>,
    total: Option<Tokens>,
    asks: HashMap<AskId, RequestId>,
    last_ask: u64,
    /// Those that outlast their turn are background terminals.
    open_commands: HashSet<ItemId>,
    terminals: HashSet<ItemId>,
    subagents: usize,
}

impl Translator {
    pub fn new(names: Names) -> Self {
        Self { names, ..Self::default() }
    }

    /// A message that lacks what its method should have is passed on as it is.
    pub fn notification(&mut self, method: String, params: Json, events: &mut Vec<Event>) {
        let (turn, params) = self.unwrap(params);
        if self.known(&method, turn.clone(), params.clone(), events).is_none() {
            events.push(Event::Notify { method, turn, params });
        }
    }

    fn unwrap(&self, params: Json) -> (Option<TurnId>, Fields) {
        let mut params = Fields::split(&self.names.with_our_ids(params));
        params.remove("threadId");
        (params.get("turnId"), params)
    }

    fn known(&mut self, method: &str, turn: Option<TurnId>, mut rest: Fields, events: &mut Vec<Event>) -> Option<()> {
        match method {
            "turn/started" => {
                let turn: Turn = rest.get("turn")?;
                self.running = Some(turn.id.clone());
                events.push(Event::TurnStarted(turn));
            }
            "turn/completed" => {
                let turn: Turn = rest.get("turn")?;
                self.running = None;
                if !self.open_commands.is_empty() {
                    self.terminals.extend(self.open_commands.drain());
                    events.push(self.background());
                }
                events.push(Event::TurnEnded { anchor: Some(turn.id.to_string()), turn });
            }
            "item/started" => {
                let (turn, item): (_, Item) = (turn?, rest.take("item")?);
                if item.kind == ItemKind::CommandExecution {
                    self.open_commands.insert(item.id.clone());
                }
                events.push(Event::ItemStarted { turn, item, rest });
            }
            "item/completed" => {
                let (turn, item): (_, Item) = (turn?, rest.take("item")?);
                self.open_commands.remove(&item.id);
                let next = match self.terminals.remove(&item.id) {
                    true => Some(self.background()),
                    false => self.running.is_some().then(|| Event::Mark(turn.to_string())),
                };
                events.push(Event::ItemCompleted { turn, item, rest });
                events.extend(next);
            }
            "thread/tokenUsage/updated" => {
                let (turn, usage): (_, TokenUsage) = (turn?, rest.get("tokenUsage")?);
                let grown = self.total.replace(usage.total).map_or(usage.last, |earlier| usage.total.since(earlier));
                // Outside a turn, Codex is repeating old figures for a thread that it has just opened.
                let spent = if self.running.is_some() { grown } else { Tokens::default() };
                events.push(Event::Usage { turn, spent, usage });
            }
            // The user did not set our server up, so only its failure is news.
            "mcpServer/startupStatus/updated"
                if rest.get::<String>("name")? == McpServer::NAME && rest.get::<String>("error").is_none() => {}
            "thread/status/changed" => events.push(Event::Status(rest.get("status")?)),
            "thread/settings/updated" => {
                let settings = self.names.our_settings(rest.get("threadSettings")?);
                if self.expected.take().is_none_or(|expected| expected.policy != settings.policy) {
                    events.push(Event::Settings(Box::new(settings)));
                }
            }
            "serverRequest/resolved" => {
                let id: RequestId = rest.get("requestId")?;
                events.extend(self.asks.extract_if(|_, open| *open == id).map(|(ask, _)| Event::AskWithdrawn(ask)));
            }
            _ => return None,
        }
        Some(())
    }

    pub fn request(&mut self, id: RequestId, method: String, params: Json) -> Event {
        self.last_ask += 1;
        self.asks.insert(AskId(self.last_ask), id);
        let (turn, params) = self.unwrap(params);
        Event::Ask { ask: AskId(self.last_ask), method, turn, params }
    }

    /// Codex's id for a request, unless that is settled already.
    pub fn settle(&mut self, ask: AskId) -> Option<RequestId> {
        self.asks.remove(&ask)
    }

    pub fn has_terminals(&self) -> bool {
        !self.terminals.is_empty()
    }

    /// Keeps the terminals that Codex lists. A command that was cut off before it ran is never completed.
    pub fn terminals_listed(&mut self, list: &Json) -> Event {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Terminal {
            item_id: ItemId,
        }
        let listed: Vec<Terminal> = Fields::split(list).get("data").unwrap_or_default();
        self.terminals.retain(|item| listed.iter().any(|terminal| terminal.item_id == *item));
        self.background()
    }

    pub fn subagents_counted(&mut self, count: usize) -> Event {
        self.subagents = count;
        self.background()
    }

    fn background(&self) -> Event {
        Event::Background(self.terminals.len() + self.subagents)
    }
}
