//! One thread's task: each turn becomes one message to the bridge.

use tieline_config::BridgeKind;
use tieline_protocol::{
    Error, Item, ItemBody, ItemId, TokenUsage, Tokens, Turn, TurnError, TurnStatus, UserInput, methods::Ability,
};
use tieline_transcripts::Handoff;

use super::{Bridge, claude_p, http::Conversation};
use crate::{Command, Event, Open, Port, Ready, StartTurn, Task};

/// What a turn says to the bridge.
pub struct Message {
    /// The thread so far, for a bridge that does not have it.
    history: String,
    prompt: String,
}

impl Message {
    pub fn text(&self, with_history: bool) -> String {
        match with_history && !self.history.is_empty() {
            true => format!("{}\n\n{}", self.history, self.prompt),
            false => self.prompt.clone(),
        }
    }
}

#[derive(Default)]
pub struct Answer {
    pub text: String,
    pub tokens: Option<Tokens>,
}

pub async fn run(bridge: Bridge, open: Open, mut port: Port) {
    port.events.send(vec![Event::Ready(Box::<Ready>::default())]).await.ok();
    let (mut history, mut conversation) = (Handoff::default(), Conversation::default());
    while let Some(command) = port.commands.recv().await {
        match command {
            Command::Handoff(handoff) => history = handoff,
            Command::StartTurn(start) => {
                let mut events = Vec::new();
                let asked = ask(&bridge, &open, &start, std::mem::take(&mut history), &mut conversation);
                let limit = bridge.settings.timeout;
                let outcome = tokio::select! {
                    answer = tokio::time::timeout(limit, asked) => answer.map_err(|_| {
                        let (id, seconds) = (&bridge.id, limit.as_secs());
                        Some(format!("`{id}` gave no answer in {seconds} s; raise its `timeout` in config.toml"))
                    }),
                    () = interrupt(&mut port) => Err(None),
                };
                events.extend(conversation.abandon(&bridge).await.map(Event::Notice));
                let (status, error) = match outcome {
                    Ok(Ok(answer)) => {
                        show(&start, answer, &mut events);
                        (TurnStatus::Completed, None)
                    }
                    Ok(Err(cause)) | Err(Some(cause)) => (TurnStatus::Failed, Some(TurnError::other(cause))),
                    Err(None) => (TurnStatus::Interrupted, None),
                };
                events.push(Event::TurnEnded { turn: Turn::ended(start.turn, status, error), anchor: None });
                port.events.send(events).await.ok();
            }
            other => refuse(other, &port).await,
        }
    }
}

/// Returns when the turn is interrupted, or the hub lets go of the session.
async fn interrupt(port: &mut Port) {
    while let Some(command) = port.commands.recv().await.filter(|command| !matches!(command, Command::Interrupt)) {
        refuse(command, port).await;
    }
}

async fn refuse(command: Command, port: &Port) {
    if let Command::Call { call, method, .. } = command {
        port.events.send(vec![Event::Reply { call, result: Err(Error::unsupported(&method)) }]).await.ok();
    }
}

async fn ask(
    bridge: &Bridge,
    open: &Open,
    start: &StartTurn,
    history: Handoff,
    conversation: &mut Conversation,
) -> Result<Answer, String> {
    // The hub has checked, unless the turn came here from a model that hit its limit.
    bridge.capabilities.check(&bridge.id, &start.settings).map_err(|refusal| refusal.message)?;
    let Task::Prompt(prompt) = &start.task else {
        return Err(Ability::Compaction.refusal(&bridge.id).message);
    };
    let instructions = open.params.get::<String>("developerInstructions").filter(|text| !text.trim().is_empty());
    let said = Some(UserInput::describe(&prompt.input)).filter(|text| !text.is_empty());
    let schema =
        open.output_schema.as_ref().map(|schema| format!("Answer with JSON alone, which fits this schema: {schema}"));
    let earlier = instructions.into_iter().chain((!history.passages.is_empty()).then(|| history.to_text()));
    let parts = prompt.context.iter().cloned().chain([said.unwrap_or_else(|| "Carry on.".to_owned())]).chain(schema);
    let message = Message { history: Vec::from_iter(earlier).join("\n\n"), prompt: Vec::from_iter(parts).join("\n\n") };
    match bridge.settings.kind {
        BridgeKind::ClaudeP => claude_p::ask(bridge, open, &start.settings, &message).await,
        BridgeKind::AgentHttp | BridgeKind::Agentapi => conversation.ask(bridge, open, &message).await,
    }
    .map_err(|cause| format!("the bridge `{}` {cause}", bridge.id))
}

fn show(start: &StartTurn, Answer { text, tokens }: Answer, events: &mut Vec<Event>) {
    let message =
        Item::new(ItemId::generate(), &ItemBody::AgentMessage { text, phase: Some("final_answer".to_owned()) });
    events.push(Event::item_completed(&start.turn, message));
    events.extend(tokens.map(|spent| Event::Usage {
        turn: start.turn.clone(),
        spent,
        usage: TokenUsage { last: spent, ..TokenUsage::default() },
    }));
}
