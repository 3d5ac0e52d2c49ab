//! Sharing a thread with its native agent's own program, which may add turns to it or hold it.

use std::sync::Arc;

use tieline_agents::{Agent, Command};
use tieline_protocol::{
    Error, Fields, ItemsView, SessionId, Turn, TurnFacts, TurnStatus,
    methods::{Direction, Page, TurnsListParams},
    parse_params,
};
use tieline_store::{StoredMark, Write};

use super::{LiveThread, link::Queued};
use crate::Result;

const TURNS_PER_PAGE: u32 = 50;

impl LiveThread {
    /// Adds the turns that follow the thread's last one in its agent's own session.
    pub(super) async fn fill_from_agent(&mut self) -> Result<()> {
        let is_first_copy = self.conversation.record.state.indexed_only;
        let Some((agent, session)) = self.unattended_session() else { return Ok(()) };
        self.link_closed().await;
        let agent_id = agent.id().clone();
        let tip = self.query(move |reader, id| reader.marks(id, &agent_id, i64::MAX)).await?.into_iter().next();
        let tip = tip.filter(|tip| tip.session == session && tip.position >= self.conversation.position);
        if tip.is_none() && !is_first_copy {
            return Ok(());
        }
        let copied = self.copy_after(&agent, &session, tip.map(|tip| tip.anchor)).await;
        // A session that has gone is the agent's to report, when it is opened.
        if is_first_copy { copied } else { Ok(()) }
    }

    /// The thread's native session, while we do not hold it and so others may add to it.
    fn unattended_session(&self) -> Option<(Arc<dyn Agent>, SessionId)> {
        let record = &self.conversation.record;
        let session = record.state.own_sessions.get(&record.thread.tieline.agent)?;
        let agent = (self.link.is_none() && self.conversation.active.is_none()).then(|| self.agent().ok())??;
        (agent.capabilities().native && !agent.capabilities().remote).then(|| (agent, session.clone()))
    }

    /// Takes up a thread that last ran in its agent's own program: its turns, its settings, and whether it is free.
    pub(super) async fn rejoin_agent(&mut self) -> Result<()> {
        self.fill_from_agent().await?;
        if self.locked.take().is_some() || self.conversation.record.state.ran_elsewhere {
            self.open_native_link().await;
        }
        Ok(())
    }

    /// A failure is only a notice, because the history can be read, and taken to another agent, without this one.
    pub(super) async fn open_native_link(&mut self) {
        if self.link.is_none() && self.agent().is_ok_and(|agent| agent.capabilities().native) {
            let opened = async {
                self.reopen_link().await?;
                self.link_ready().await
            };
            if let Err(error) = opened.await {
                self.conversation.notice(error.message);
            }
        }
    }

    /// Asks the agent about a thread that nobody has open, or that is locked, without taking its session.
    pub(super) async fn call_without_session(&mut self) {
        while (!self.is_followed() || self.locked.is_some())
            && !self.queue.is_empty()
            && let Some((agent, session)) = self.unattended_session()
            && session.as_str() == self.id().as_str()
            && let Some(Queued { command: Command::Call { call: id, method, params }, call }) =
                self.queue.pop_front_if(|queued| {
                    matches!(queued.command, Command::Call { .. }) && queued.call.prompt_bytes.is_none()
                })
        {
            let result = agent.call(&self.context, &method, params).await;
            self.settle_call(id, call, result);
        }
    }

    async fn copy_after(
        &mut self,
        agent: &Arc<dyn Agent>,
        session: &SessionId,
        mut anchor: Option<String>,
    ) -> Result<()> {
        let state = &self.conversation.record.state;
        let unfinished =
            state.unfinished_copy.clone().filter(|turn| Some(turn) == self.conversation.last_turn.as_ref());
        let mut params = TurnsListParams { thread_id: session.as_str().into(), limit: Some(1), ..Default::default() };
        let mut has_more_turns = true;
        if anchor.is_some() && !state.indexed_only {
            params.items_view = Some(ItemsView::NotLoaded);
            let newest = self.native_page(agent, &params).await?.data.pop();
            has_more_turns = newest.is_some_and(|newest| Some(newest.id.as_str()) != anchor.as_deref());
        }
        params.items_view = Some(ItemsView::Full);
        if has_more_turns {
            (params.limit, params.sort_direction) = (Some(TURNS_PER_PAGE), Some(Direction::Asc));
        } else if unfinished.is_none() {
            return Ok(());
        }
        loop {
            let page = self.native_page(agent, &params).await?;
            for turn in page.data {
                if Some(&turn.id) == unfinished.as_ref() {
                    let turn_id = turn.id.clone();
                    let position = self.query(move |reader, id| reader.turn_position(id, &turn_id)).await?;
                    self.conversation.effects.store(Write::Truncate(position));
                    (self.conversation.position, anchor) = (position - 1, None);
                }
                match &anchor {
                    Some(_) => drop(anchor.take_if(|anchor| anchor == turn.id.as_str())),
                    None => self.add_copy(agent, session, turn),
                }
            }
            // Each page is stored with its marks, so a copy that fails half way goes on from there.
            self.conversation.record.state.indexed_only &= page.next_cursor.is_some();
            self.conversation.save();
            self.commit().await?;
            params.cursor = page.next_cursor.filter(|_| has_more_turns);
            if params.cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn native_page(&self, agent: &Arc<dyn Agent>, params: &TurnsListParams) -> Result<Page<Turn>> {
        let page = agent.call(&self.context, "thread/turns/list", Fields::of(params)).await?;
        parse_params(&page).map_err(Error::failed)
    }

    fn add_copy(&mut self, agent: &Arc<dyn Agent>, session: &SessionId, mut turn: Turn) {
        let conversation = &mut self.conversation;
        let (id, items) = (turn.id.clone(), std::mem::take(&mut turn.items));
        conversation.record.state.ran_elsewhere = true;
        // Another process may still be adding to a turn that has no end.
        conversation.record.state.unfinished_copy = turn.completed_at.is_none().then(|| id.clone());
        if turn.status == TurnStatus::InProgress {
            turn.status = TurnStatus::Interrupted;
        }
        turn.tieline = TurnFacts {
            agent: agent.id().clone(),
            model: conversation.settings().model.clone(),
            copied_from: Some(session.clone()),
            ..TurnFacts::default()
        };
        let (started_ms, completed_ms) = (turn.started_at.map(|at| at * 1000), turn.completed_at.map(|at| at * 1000));
        conversation.position += 1;
        conversation.effects.store(Write::Turn {
            position: conversation.position,
            turn: Box::new(turn),
            waiting: Vec::new(),
        });
        for item in items {
            conversation.position += 1;
            let (position, item) = (conversation.position, item.abandoned().bounded());
            conversation.effects.store(Write::Item { turn: id.clone(), position, item, started_ms, completed_ms });
        }
        let mark = StoredMark { position: conversation.position, session: session.clone(), anchor: id.to_string() };
        conversation.effects.store(Write::Mark(agent.id().clone(), mark));
        conversation.last_turn = Some(id);
    }
}
