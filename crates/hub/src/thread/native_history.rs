//! Copying turns that were added to a native agent's session outside tieline.

use std::sync::Arc;

use tieline_agents::Agent;
use tieline_protocol::{
    Error, Fields, ItemsView, SessionId, Turn, TurnFacts, TurnStatus,
    methods::{Direction, Page, TurnsListParams},
    parse_params,
};
use tieline_store::{StoredMark, Write};

use super::LiveThread;
use crate::Result;

const TURNS_PER_PAGE: u32 = 50;

impl LiveThread {
    /// Copies the history of a thread that is known only from its agent's list.
    pub(super) async fn fill_from_agent(&mut self) -> Result<()> {
        match self.conversation.record.state.indexed_only {
            true => self.copy_native_turns(&self.agent()?).await,
            false => Ok(()),
        }
    }

    /// Adds the turns that follow the thread's last one in the agent's own session.
    pub(super) async fn copy_native_turns(&mut self, agent: &Arc<dyn Agent>) -> Result<()> {
        let state = &self.conversation.record.state;
        let session = state
            .own_sessions
            .get(agent.id())
            .filter(|_| agent.capabilities().native && self.conversation.active.is_none());
        let (Some(session), is_first_copy, agent_id) = (session.cloned(), state.indexed_only, agent.id().clone())
        else {
            return Ok(());
        };
        let tip = self.query(move |reader, id| reader.marks(id, &agent_id, i64::MAX)).await?.into_iter().next();
        let tip = tip.filter(|tip| tip.session == session && tip.position >= self.conversation.position);
        if tip.is_none() && !is_first_copy {
            return Ok(());
        }
        let copied = self.copy_after(agent, &session, tip.map(|tip| tip.anchor)).await;
        // A session that has gone is the agent's to report, when it is opened.
        if is_first_copy { copied } else { Ok(()) }
    }

    async fn copy_after(
        &mut self,
        agent: &Arc<dyn Agent>,
        session: &SessionId,
        mut anchor: Option<String>,
    ) -> Result<()> {
        let mut params = TurnsListParams {
            thread_id: session.as_str().into(),
            limit: Some(1),
            items_view: Some(ItemsView::NotLoaded),
            ..Default::default()
        };
        let unfinished = self
            .conversation
            .record
            .state
            .unfinished_copy
            .clone()
            .filter(|turn| Some(turn) == self.conversation.last_turn.as_ref());
        if anchor.is_some() && unfinished.is_none() {
            let newest = self.native_page(agent, &params).await?.data.pop();
            if newest.is_none_or(|newest| Some(newest.id.as_str()) == anchor.as_deref()) {
                return Ok(());
            }
        }
        (params.limit, params.items_view, params.sort_direction) =
            (Some(TURNS_PER_PAGE), Some(ItemsView::Full), Some(Direction::Asc));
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
            self.conversation.record.state.indexed_only &= page.next_cursor.is_some();
            self.conversation.save();
            self.commit().await?;
            params.cursor = page.next_cursor;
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
        // Another process may still be adding to a turn that does not read as completed.
        conversation.record.state.unfinished_copy = (turn.status != TurnStatus::Completed).then(|| id.clone());
        if turn.status == TurnStatus::InProgress {
            turn.status = TurnStatus::Interrupted;
        }
        turn.tieline = TurnFacts {
            agent: agent.id().clone(),
            model: conversation.settings().model.clone(),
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
