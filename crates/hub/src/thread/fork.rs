//! A new thread with a copy of this one's history, up to a turn.

use serde::Deserialize;
use tieline_config::ClientSettings;
use tieline_protocol::{CollaborationMode, Error, Fields, Settings, ThreadId, TurnId, to_json};
use tieline_store::Write;

use super::{LiveThread, requests::Answer};
use crate::{
    Result,
    client::{Client, Request},
};

/// Keeps each transaction of a fork short.
const TURNS_PER_COPY: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ForkParams {
    last_turn_id: Option<TurnId>,
    before_turn_id: Option<TurnId>,
    #[serde(default)]
    exclude_turns: bool,
    #[serde(default)]
    attach_to_source: bool,
}

/// Copies `turns` of a thread, which end before the position `end`. Each write is for a transaction of its own.
pub fn copies(from: &ThreadId, turns: &[(TurnId, i64)], end: i64) -> Vec<Write> {
    let starts = turns.iter().step_by(TURNS_PER_COPY).map(|(_, position)| *position);
    let ranges = starts.clone().zip(starts.skip(1).chain([end]));
    ranges.map(|(start, end)| Write::Copy { from: from.clone(), positions: start..end }).collect()
}

impl LiveThread {
    pub(super) async fn fork(&mut self, request: &Request) -> Result<Answer> {
        let new: ForkParams = request.parse()?;
        self.rejoin_agent().await?;
        self.commit().await?;
        let source = self.id();
        let mut turns = self
            .hub
            .store
            .read({
                let source = source.clone();
                move |reader| reader.turn_positions(&source)
            })
            .await?;
        let index_of = |name: &str, turn: &TurnId| {
            let index = turns.iter().position(|(id, _)| id == turn);
            index.ok_or_else(|| Error::invalid(format_args!("{name}: turn not found: {turn}")))
        };
        // A running turn has no end to copy yet.
        let ended = turns.len() - usize::from(self.conversation.active.is_some());
        let count = match (&new.last_turn_id, &new.before_turn_id) {
            (Some(_), Some(_)) => return Err(Error::invalid("lastTurnId: give either it or beforeTurnId")),
            (Some(last), None) => index_of("lastTurnId", last)? + 1,
            (None, Some(before)) => index_of("beforeTurnId", before)?,
            (None, None) => ended,
        };
        if count > ended {
            return Err(Error::invalid("lastTurnId: that turn is still running; fork before it, or once it has ended"));
        }
        let end = turns.get(count).map_or(self.conversation.position + 1, |(_, position)| *position);
        turns.truncate(count);

        let settings =
            Settings { collaboration_mode: CollaborationMode::default(), ..self.conversation.settings().clone() };
        let (mut fork, agent) = Self::draft(&self.hub, request, settings, ClientSettings::default())?;
        self.check_may_switch_to(&agent)?;
        fork.inherit(self, &request.fields(), turns.last().map(|(id, _)| id.clone()), end);
        fork.take_native_identity(agent, Some((source.clone(), end)), request.fields()).await?;
        if new.attach_to_source {
            fork.conversation.record.thread.rest.insert("attachedToThreadId".to_owned(), source.as_str().into());
        }
        // Marks that the agent's own fork made are newer than the copied ones, so they are written last.
        let later_writes = fork.conversation.effects.take_writes();
        fork.conversation.save();
        for write in copies(&source, &turns, end) {
            fork.conversation.effects.store(write);
            fork.commit().await?;
        }
        let attachments = self.attachments_for_fork().await?;
        later_writes.into_iter().chain(attachments).for_each(|write| fork.conversation.effects.store(write));
        fork.conversation.record.state.draft = false;
        fork.conversation.save();
        fork.commit().await?;
        fork.publish_fork(&request.client, !new.exclude_turns).await
    }

    fn inherit(&mut self, source: &Self, params: &Fields, last_turn: Option<TurnId>, end: i64) {
        self.params = Fields::default();
        self.keep_params(&source.params);
        self.keep_params(&source.tier());
        self.keep_params(params);
        let (from, record) = (&source.conversation.record, &mut self.conversation.record);
        record.state.tool_owner = record.state.tool_owner.take().or(from.state.tool_owner.clone());
        record.thread.forked_from_id = Some(from.thread.id.clone());
        record.thread.git_info.clone_from(&from.thread.git_info);
        record.state.ran_elsewhere =
            from.state.ran_elsewhere && from.thread.tieline.agent == record.thread.tieline.agent;
        (record.state.draft, record.state.begun, record.state.handed_off) =
            (true, last_turn.is_some(), from.state.handed_off);
        if last_turn.is_some() {
            record.thread.preview.clone_from(&from.thread.preview);
            record.state.usage = from.state.usage.clone().filter(|_| last_turn == source.conversation.last_turn);
            self.conversation.position = end - 1;
        }
        self.conversation.last_turn = last_turn;
    }

    async fn publish_fork(mut self, client: &Client, with_turns: bool) -> Result<Answer> {
        let thread = self.thread_with_turns(with_turns).await?;
        let answer = to_json(&self.description(thread));
        self.conversation.brief(client.id);
        self.conversation.announce(self.conversation.onlookers());
        Ok(Answer::FromNew(Box::new(self), answer))
    }
}
