//! Reading the thread, and cutting it back.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tieline_protocol::{
    Error, Fields, ReadState, Thread, ThreadId, ThreadStatus, TurnId,
    methods::{ThreadReadParams, ThreadReadResponse, TurnsListParams},
    to_json,
};
use tieline_store::{Reader, Record, Write};

use super::{LiveThread, field, link::Call, requests::Answer, settings::TIER};
use crate::{Result, client::Request};

impl LiveThread {
    /// Reads from the store, once it has all that clients have been told.
    pub(super) async fn query<T: Send + 'static>(
        &mut self,
        query: impl FnOnce(Reader<'_>, &ThreadId) -> tieline_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        // A full disk is no reason not to show what is there.
        self.commit().await.ok();
        let id = self.id();
        Ok(self.hub.store.read(move |reader| query(reader, &id)).await?)
    }

    pub(super) async fn thread_with_turns(&mut self, with_turns: bool) -> Result<Thread> {
        let turns = if with_turns { self.query(|reader, id| reader.whole_history(id)).await? } else { Vec::new() };
        Ok(Thread { turns, ..self.conversation.thread() })
    }

    pub(super) async fn read(&mut self, request: &Request) -> Result<Answer> {
        let ThreadReadParams { include_turns, .. } = request.parse()?;
        let include_turns = include_turns || crate::app::needs_turns(&request.client, &self.conversation.record.thread);
        if include_turns {
            self.fill_from_agent().await?;
        }
        let thread = self.thread_with_turns(include_turns).await?;
        Ok(Answer::of(&ThreadReadResponse { thread, read_state: Some(self.conversation.record.read_state.clone()) }))
    }

    pub(super) async fn page<P: DeserializeOwned + Send + 'static, T: Serialize + 'static>(
        &mut self,
        request: &Request,
        read: fn(Reader<'_>, P) -> tieline_store::Result<T>,
    ) -> Result<Answer> {
        let params = request.parse()?;
        self.fill_from_agent().await?;
        Ok(Answer::Now(self.query(move |reader, _| Ok(to_json(&read(reader, params)?))).await?))
    }

    /// The snapshot and the subscription are one step, because no event is taken between them.
    pub(super) async fn resume(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            #[serde(default)]
            exclude_turns: bool,
            initial_turns_page: Option<Fields>,
            history: Option<Vec<serde::de::IgnoredAny>>,
        }
        let Params { exclude_turns, initial_turns_page, history } = request.parse()?;
        if history.is_some() {
            return Err(Error::invalid("history: a thread resumes from what tieline has stored; leave it out"));
        }
        let page: Option<TurnsListParams> =
            initial_turns_page.map(|page| page.with("threadId", self.id()).parse()).transpose()?;
        self.check_not_archived()?;
        if !self.is_working() {
            self.prepare_agent(request).await?;
        }
        if self.locked.is_some() && request.client.is_codex_ui() {
            // These words have them open a read-only view of their own, which can try again.
            return Err(Error::invalid(format_args!("thread {} already has an active writer", self.id())));
        }
        let mut thread = self.thread_with_turns(!exclude_turns).await?;
        thread.can_accept_direct_input = self.locked.as_ref().map(|_| false).or(thread.can_accept_direct_input);
        let (page, cursors) = self
            .query(move |reader, id| Ok((page.map(|page| reader.turns(&page)).transpose()?, end_cursors(reader, id)?)))
            .await?;
        self.follow(&request.client);
        self.conversation.brief(request.client.id);
        self.pursuit.is_due = true;
        self.start_ahead();
        let thread = Thread { status: self.conversation.status.clone(), ..thread };
        let mode = &self.conversation.settings().collaboration_mode;
        let ours = field("notices", &self.conversation.early_notices).with("readOnly", &self.locked);
        let opened = self.description(thread).with("collaborationMode", mode).with("initialTurnsPage", page);
        Ok(Answer::of(&opened.with("tieline", ours).merged(cursors)))
    }

    /// Applies what a resuming client asks for, and opens a native agent's session.
    async fn prepare_agent(&mut self, request: &Request) -> Result<()> {
        let mut params = request.fields();
        self.note_tool_owner(request);
        if self.keep_params(&params) && !self.is_followed() && self.link.as_ref().is_some_and(|link| !link.is_lent) {
            self.close_link();
        }
        // As in Codex, a thread that is open keeps the tier that it has.
        if let Some(tier) = params
            .get::<serde_json::Value>(TIER)
            .filter(|_| self.link.is_none() && self.conversation.settings().rest.contains_key(TIER))
        {
            self.conversation.record.state.settings.rest.insert(TIER.to_owned(), tier);
        }
        self.resume_params = super::settings::unread_fields(&params);
        self.rejoin_agent().await?;
        if self.change_settings(&mut params)?.is_some() {
            let change = self.conversation.settings().as_change().with("threadId", self.id());
            self.enqueue_call("thread/settings/update", change, Call::default());
        }
        if self.locked.is_none() {
            self.open_native_link().await;
        }
        Ok(())
    }

    pub(super) async fn revert(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            before_turn_id: TurnId,
        }
        let Params { before_turn_id } = request.parse()?;
        let position = self.query(move |reader, id| reader.turn_position(id, &before_turn_id)).await;
        self.cut_back(position.map_err(|error| Error::invalid(format_args!("beforeTurnId: {error}")))?).await?;
        let cursors = self.query(end_cursors).await?;
        Ok(Answer::of(&cursors.with("thread", self.conversation.thread())))
    }

    pub(super) async fn roll_back(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            num_turns: std::num::NonZeroUsize,
        }
        let Params { num_turns } = request.parse()?;
        let turns = self.query(|reader, id| reader.turn_positions(id)).await?;
        if let Some((_, position)) = turns.get(turns.len().saturating_sub(num_turns.get())) {
            self.cut_back(*position).await?;
        }
        Ok(Answer::of(&field("thread", self.thread_with_turns(true).await?)))
    }

    /// Removes the turn at `position` and all after it. Files are left alone.
    pub(super) async fn cut_back(&mut self, position: i64) -> Result<()> {
        self.check_idle()?;
        self.close_link();
        self.link_closed().await;
        let mut record = self.conversation.record.clone();
        // Its sessions now hold more than it does, so each is forked rather than added to.
        record.state.own_sessions.clear();
        (record.state.usage, record.state.unfinished_copy) = (None, None);
        record.read_state = ReadState { first_unread: None, revision: format!("reverted:{}", TurnId::generate()) };
        self.replace_record(record).await?;
        // One that fails may have taken some of the turns.
        let cut = self.hub.store.truncate(&self.id(), position).await;
        self.history_replaced().await?;
        Ok(cut?)
    }

    /// The thread stays as it was if the store refuses.
    pub(super) async fn replace_record(&mut self, record: Record) -> Result<()> {
        self.commit().await?;
        self.hub.store.write(&self.id(), [Write::Record(Box::new(record.clone()))].into()).await?;
        self.conversation.record = record;
        Ok(())
    }

    /// Takes up a history that was changed in the store, and tells clients to read it again.
    pub(super) async fn history_replaced(&mut self) -> Result<()> {
        // Its sessions do not end where it does, so each is forked rather than added to.
        self.conversation.record.state.own_sessions.clear();
        self.conversation.save();
        let ends = self.query(|reader, id| Ok((reader.last_position(id)?, reader.last_turn(id)?))).await?;
        (self.conversation.position, self.conversation.last_turn) = ends;
        if self.conversation.last_turn.is_none() {
            self.conversation.record.thread.preview.clear();
            self.conversation.save();
        } else if self.conversation.record.thread.preview.is_empty() {
            let first = tieline_protocol::methods::ItemsListParams {
                thread_id: self.id(),
                limit: Some(1),
                ..Default::default()
            };
            let first = self.query(move |reader, _| reader.items(&first)).await?.data;
            first.iter().for_each(|entry| self.conversation.take_preview(&entry.item));
        }
        if self.conversation.status == ThreadStatus::SystemError {
            self.conversation.set_status(ThreadStatus::Idle);
        }
        self.conversation.notify("thread/reverted", Fields::default());
        self.start_ahead();
        Ok(())
    }
}

fn end_cursors(reader: Reader<'_>, id: &ThreadId) -> tieline_store::Result<Fields> {
    let (turns, items) = reader.end_cursors(id)?;
    Ok(field("turnsBackwardsCursor", turns).with("itemsBackwardsCursor", items))
}
