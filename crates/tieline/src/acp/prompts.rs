//! A prompt's life: it waits until the thread is idle, becomes a turn, and is answered when that turn ends.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{self as acp, StopReason};
use serde::{Deserialize, de::IgnoredAny};
use tieline_client::Client;
use tieline_protocol::{Fields, Item, ItemBody, ItemId, ItemKind, ReviewTarget, Turn, TurnId, TurnStatus, UserInput};

use super::{Editor, Responder, Result, failed, input::Input, opening::call, refuse, reply, session::Session};

const COMPACT: &str = "compact";
const REVIEW: &str = "review";

pub struct Prompt {
    pub responder: Responder,
    /// Tells its message from those of other clients, which the editor has not seen.
    client_id: String,
    /// `None` until the next turn starts, if its method does not name one.
    turn: Option<TurnId>,
    is_cancelled: bool,
}

#[derive(Deserialize)]
struct Started {
    turn: Turn,
}

#[derive(Deserialize)]
struct Skill {
    name: String,
    description: String,
    path: PathBuf,
    enabled: bool,
}

impl Session {
    pub(super) async fn start_next_prompt(&mut self) {
        while self.prompt.is_none()
            && self.running.is_none()
            && let Some((blocks, responder)) = self.later.pop_front()
        {
            let client_id = ItemId::generate().to_string();
            match self.start(blocks, &client_id).await {
                Ok(turn) => self.prompt = Some(Prompt { responder, client_id, turn, is_cancelled: false }),
                Err(error) => refuse(responder, error),
            }
        }
    }

    async fn start(&mut self, blocks: Vec<acp::ContentBlock>, client_id: &str) -> Result<Option<TurnId>> {
        let (mut input, client) = (Input::of(blocks)?, self.client().await?);
        let mut skill = None;
        match input.command() {
            Some((COMPACT, _)) => {
                return self.call::<IgnoredAny>("thread/compact/start", Fields::default()).await.map(|_| None);
            }
            Some((REVIEW, instructions)) => {
                let custom = || ReviewTarget::Custom { instructions: instructions.to_owned() };
                let target = if instructions.is_empty() { ReviewTarget::UncommittedChanges } else { custom() };
                let Started { turn } = self.call("review/start", Fields::default().with("target", target)).await?;
                return Ok(Some(turn.id));
            }
            Some((name, _)) => {
                skill = skills(&client, &self.choices.settings.cwd).await?.into_iter().find(|skill| skill.name == name);
            }
            None => {}
        }
        if skill.is_some() {
            input.text.replace_range(..1, "$");
        }
        let mut parts = input.into_parts();
        parts.extend(skill.map(|Skill { name, path, .. }| UserInput::Skill { name, path }));
        let params = Fields::default().with("input", parts).with("clientUserMessageId", client_id);
        let Started { turn } = self.call("turn/start", params).await?;
        Ok(Some(turn.id))
    }

    /// Another client's turn is stopped only if no prompt waits behind it.
    pub(super) async fn cancel(&mut self) {
        let turn = match &mut self.prompt {
            Some(prompt) => {
                prompt.is_cancelled = true;
                prompt.turn.clone()
            }
            None => self.running.clone().filter(|_| self.later.is_empty()),
        };
        self.later.drain(..).for_each(|(_, responder)| stop(responder, StopReason::Cancelled));
        self.interrupt(turn).await;
    }

    pub(super) fn unfinished_turn(&self) -> Option<TurnId> {
        self.running.clone().or_else(|| self.prompt.as_ref()?.turn.clone())
    }

    /// Answers the prompts that wait, and leaves their turns alone.
    pub(super) fn give_up(&mut self) {
        let later = self.later.drain(..).map(|(_, responder)| responder);
        let waiting = self.prompt.take().map(|prompt| prompt.responder).into_iter().chain(later);
        waiting.for_each(|responder| stop(responder, StopReason::Cancelled));
    }

    pub(super) async fn note_start(&mut self, turn: TurnId) {
        self.running = Some(turn.clone());
        let Some(prompt) = &mut self.prompt else { return };
        // Codex cannot interrupt a turn until it has started.
        if *prompt.turn.get_or_insert_with(|| turn.clone()) == turn && prompt.is_cancelled {
            self.interrupt(Some(turn)).await;
        }
    }

    pub(super) fn is_own_message(&self, item: &Item) -> bool {
        let Some(prompt) = self.prompt.as_ref().filter(|_| item.kind == ItemKind::UserMessage) else { return false };
        matches!(item.body(), ItemBody::UserMessage { client_id: Some(id), .. } if id == prompt.client_id)
    }

    /// Returns whether it was the prompt's turn.
    pub(super) fn note_end(&mut self, turn: &Turn) -> bool {
        let Some(prompt) = self.prompt.take_if(|prompt| prompt.turn.as_ref() == Some(&turn.id)) else { return false };
        match (turn.status, &turn.error) {
            _ if prompt.is_cancelled => stop(prompt.responder, StopReason::Cancelled),
            (TurnStatus::Interrupted, _) => stop(prompt.responder, StopReason::Cancelled),
            (TurnStatus::Completed, _) => stop(prompt.responder, StopReason::EndTurn),
            (_, error) => {
                refuse(prompt.responder, failed(error.as_ref().map_or("the turn failed", |error| &error.message)))
            }
        }
        true
    }

    /// A turn that has just ended refuses, which is as good.
    async fn interrupt(&mut self, turn: Option<TurnId>) {
        if let Some(turn) = turn {
            self.call::<IgnoredAny>("turn/interrupt", Fields::default().with("turnId", turn)).await.ok();
        }
    }
}

fn stop(responder: Responder, reason: StopReason) {
    reply(responder, Ok(acp::PromptResponse::new(reason)));
}

/// Both agents' skills, and Claude Code's own commands.
async fn skills(client: &Client, cwd: &Path) -> Result<Vec<Skill>> {
    #[derive(Deserialize)]
    struct Listing {
        data: Vec<Folder>,
    }
    #[derive(Deserialize)]
    struct Folder {
        skills: Vec<Skill>,
    }
    let Listing { data } = call(client, "skills/list", &Fields::default().with("cwds", [cwd])).await?;
    let is_usable = |skill: &Skill| skill.enabled && ![COMPACT, REVIEW].contains(&&*skill.name);
    Ok(data.into_iter().flat_map(|folder| folder.skills).filter(is_usable).collect())
}

pub async fn list_commands(client: Client, cwd: PathBuf, editor: Editor, session: acp::SessionId) {
    let taking = |name: &str, description: &str, hint: &str| {
        let input = acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(hint));
        acp::AvailableCommand::new(name, description).input(input)
    };
    let mut commands = vec![
        acp::AvailableCommand::new(COMPACT, "Summarize the conversation, to free the context"),
        taking(REVIEW, "Review the uncommitted changes", "what to review instead"),
    ];
    let skills = skills(&client, &cwd).await.unwrap_or_default();
    commands.extend(skills.iter().map(|skill| taking(&skill.name, &skill.description, "arguments")));
    editor.show(&session, acp::SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(commands)));
}
