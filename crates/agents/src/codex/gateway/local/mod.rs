//! The `local_workspace` tools, with which a gateway's model works on the live project on this machine.
//!
//! An edit or a command shows as an item of our own making, so that what a person approves is what is done.

mod call;
mod command;
mod files;
mod rules;
mod tools;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_protocol::{Error, Fields, Item, Json, TurnId, to_json};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub use self::tools::definition;
use self::{call::Call, tools::NAMESPACE};
use super::border::Border;
use crate::{AskId, Command, Context, Event};

/// Set in the id of an approval, which is otherwise that of the gateway's call.
const APPROVAL: u64 = 1 << 63;
const MAX_CALLS: usize = 64;

/// One session's calls.
pub struct Calls {
    shared: Arc<Shared>,
    to_gateway: mpsc::UnboundedSender<Command>,
    open: HashMap<AskId, OpenCall>,
    /// The turn of the latest call, and what stops all of its calls.
    turn: (TurnId, CancellationToken),
}

struct Shared {
    context: Arc<Context>,
    to_hub: mpsc::Sender<Vec<Event>>,
    /// Calls run one at a time, so that no command can move a link under an edit.
    floor: Mutex<()>,
    /// The calls that have an item of ours, in place of the gateway's.
    shown: std::sync::Mutex<HashSet<String>>,
}

struct OpenCall {
    task: AbortOnDropHandle<()>,
    decide: Option<oneshot::Sender<Result<Json, Error>>>,
    cancelled: CancellationToken,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    #[serde(alias = "id")]
    call_id: String,
    namespace: String,
    tool: String,
    arguments: Value,
}

impl Asked {
    fn of(fields: &Fields) -> Option<Self> {
        fields.parse::<Self>().ok().filter(|asked| asked.namespace == NAMESPACE)
    }

    fn of_item(item: &Item) -> Option<Self> {
        item.json().contains(NAMESPACE).then(|| Self::of(&Fields::of(item)))?
    }
}

impl Calls {
    pub fn new(
        context: Arc<Context>,
        to_hub: mpsc::Sender<Vec<Event>>,
        to_gateway: mpsc::UnboundedSender<Command>,
    ) -> Self {
        let shared = Shared { context, to_hub, floor: Mutex::default(), shown: Default::default() };
        Self { shared: Arc::new(shared), to_gateway, open: HashMap::new(), turn: Default::default() }
    }

    /// Takes what is about the local tools, and gives back any other event.
    pub fn sift(&mut self, event: Event, border: &Border) -> Option<Event> {
        match &event {
            Event::Ask { ask, method, turn, params } => {
                match Asked::of(params).filter(|_| method == "item/tool/call") {
                    Some(asked) => self.start(*ask, asked, turn.clone(), border),
                    None if border.may_ask(method) => {
                        return Some(event);
                    }
                    None => drop(
                        self.to_gateway.send(Command::Answer { ask: *ask, result: Err(Error::unsupported(method)) }),
                    ),
                }
            }
            Event::AskWithdrawn(ask) if let Some(call) = self.open.get(ask) => call.cancelled.cancel(),
            Event::ItemStarted { item, .. } if Asked::of_item(item).is_some_and(|asked| tools::acts(&asked.tool)) => {}
            Event::ItemCompleted { item, .. }
                if Asked::of_item(item).is_some_and(|asked| self.shared.shown().remove(&asked.call_id)) => {}
            _ => return Some(event),
        }
        None
    }

    fn start(&mut self, ask: AskId, asked: Asked, turn: Option<TurnId>, border: &Border) {
        self.open.retain(|_, call| !call.task.is_finished());
        let to_gateway = self.to_gateway.clone();
        let Some(turn) = turn.filter(|turn| border.has_tools && border.running.as_ref() == Some(turn)) else {
            return answer(&to_gateway, ask, Err("these tools are not available now".to_owned()));
        };
        if self.turn.0 != turn {
            self.halt();
            self.turn = (turn.clone(), CancellationToken::new());
        }
        if self.open.len() >= MAX_CALLS {
            return answer(&to_gateway, ask, Err("too many calls are waiting; make fewer at once".to_owned()));
        }
        let ((decide, decision), cancelled) = (oneshot::channel(), self.turn.1.child_token());
        let whole_turn = self.turn.1.clone();
        let mut call = Call {
            shared: self.shared.clone(),
            settings: border.settings.clone(),
            turn,
            id: asked.call_id,
            approval: Some((AskId(ask.0 | APPROVAL), decision)),
            cancelled: cancelled.clone(),
            ends_turn: false,
        };
        let task = tokio::spawn(async move {
            let outcome = call.run(&asked.tool, asked.arguments).await;
            if call.ends_turn {
                whole_turn.cancel();
                to_gateway.send(Command::Interrupt).ok();
            } else {
                answer(&to_gateway, ask, outcome);
            }
        });
        self.open.insert(ask, OpenCall { task: AbortOnDropHandle::new(task), decide: Some(decide), cancelled });
    }

    /// Takes a person's answer to one of our approvals, and gives back any other command.
    pub fn take_answer(&mut self, command: Command) -> Option<Command> {
        match command {
            Command::Answer { ask, result } if ask.0 & APPROVAL != 0 => {
                let call = self.open.get_mut(&AskId(ask.0 & !APPROVAL))?;
                call.decide.take()?.send(result).ok();
                None
            }
            command => Some(command),
        }
    }

    /// Stops every call of the turn, with no wait for the gateway to agree.
    pub fn halt(&self) {
        self.turn.1.cancel();
    }

    /// The same, and returns once each has closed its item.
    pub async fn end(&mut self) {
        self.halt();
        for (_, call) in self.open.drain() {
            call.task.await.ok();
        }
    }
}

impl Shared {
    fn shown(&self) -> std::sync::MutexGuard<'_, HashSet<String>> {
        self.shown.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

fn answer(to_gateway: &mpsc::UnboundedSender<Command>, ask: AskId, outcome: Result<String, String>) {
    let (success, Ok(text) | Err(text)) = (outcome.is_ok(), outcome);
    let answer = json!({ "success": success, "contentItems": [{ "type": "inputText", "text": text }] });
    to_gateway.send(Command::Answer { ask, result: Ok(to_json(&answer)) }).ok();
}
