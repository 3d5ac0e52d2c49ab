//! A thread's name, marks and place in the list.

use std::time::Duration;

use serde::Deserialize;
use tieline_agents::Agent;
use tieline_protocol::{
    Error, Fields, GitInfo, ReadState, ThreadId, ThreadStatus, TurnId, UnreadPosition, methods::ThreadListParams,
    methods::nullable, one_line,
};
use tieline_workspace::{git_info, without_credentials};
use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::timeout,
};

use super::{LiveThread, conversation::Audience, field, requests::Answer};
use crate::{Result, catalog::Catalog, client::Request, local::LocalClient, methods::projects, passthrough::has_codex};

const MAX_NAME_CHARS: usize = 500;
/// A slow disk or mount must not hold a turn's end back for long.
const GIT_LIMIT: Duration = Duration::from_secs(2);
const DELETION_LIMIT: Duration = Duration::from_secs(5);

impl LiveThread {
    pub(super) fn check_not_archived(&self) -> Result<()> {
        match self.conversation.record.archived {
            true => Err(Error::invalid(format_args!("threadId: thread {} is archived; unarchive it first", self.id()))),
            false => Ok(()),
        }
    }

    /// Does the same to the Codex thread behind this one, so that plain `codex` lists it alike.
    pub(super) async fn mirror(&self, method: &str, params: Fields) -> Result<()> {
        self.ask_codex(method, params).await.map(drop)
    }

    /// `None` if no Codex thread is behind this one.
    pub(super) async fn ask_codex(&self, method: &str, params: Fields) -> Result<Option<tieline_protocol::Json>> {
        let codex = &self.hub.agents.codex;
        let record = &self.conversation.record;
        match record.state.own_sessions.get(codex.id()).filter(|_| !record.thread.ephemeral) {
            Some(session) => codex.call(&self.context, method, params.with("threadId", session)).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn set_name(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        struct Params {
            name: String,
            #[serde(default)]
            tieline: Options,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Options {
            if_unnamed: bool,
        }
        let Params { name, tieline: Options { if_unnamed } } = request.parse()?;
        let name = one_line(&name, MAX_NAME_CHARS);
        if name.is_empty() {
            return Err(Error::invalid("name: thread name must not be empty"));
        }
        if !if_unnamed || self.conversation.record.thread.name.is_none() {
            self.rename(name).await;
        }
        Ok(Answer::empty())
    }

    pub(super) async fn rename(&mut self, name: String) {
        self.mirror("thread/name/set", field("name", &name)).await.ok();
        self.conversation.notify_to(self.conversation.onlookers(), "thread/name/updated", field("threadName", &name));
        self.conversation.record.thread.name = Some(name);
        self.conversation.save();
    }

    /// Ends the thread's work and that of its subagents and jobs, by making the same request of each.
    async fn shut(&mut self, method: &str) -> Result<()> {
        self.abort(None);
        self.link_closed().await;
        let children = self.query(|reader, id| reader.children(id)).await?;
        self.repeat_for(children, method).await;
        Ok(())
    }

    async fn repeat_for(&self, threads: Vec<ThreadId>, method: &str) {
        if !threads.is_empty() {
            let client = LocalClient::new(&self.hub, self.context.clone());
            futures_util::future::join_all(threads.iter().map(|id| client.call(method, field("threadId", id)))).await;
        }
    }

    pub(super) async fn archive(&mut self) -> Result<Answer> {
        self.shut("thread/archive").await?;
        self.mirror("thread/archive", Fields::default()).await.ok();
        self.conversation.record.archived = true;
        self.conversation.save();
        self.conversation.set_status(ThreadStatus::NotLoaded);
        self.conversation.notify_to(Audience::Everyone, "thread/archived", Fields::default());
        self.is_dismissing = true;
        Ok(Answer::empty())
    }

    pub(super) async fn unarchive(&mut self) -> Result<Answer> {
        self.mirror("thread/unarchive", Fields::default()).await.ok();
        let children = self.query(|reader, id| reader.children(id)).await?;
        self.repeat_for(children, "thread/unarchive").await;
        self.conversation.record.archived = false;
        self.conversation.save();
        self.conversation.notify_to(Audience::Everyone, "thread/unarchived", Fields::default());
        Ok(Answer::of(&field("thread", self.conversation.thread())))
    }

    pub(super) async fn delete(&mut self, request: &Request) -> Result<Answer> {
        crate::jobs::check_may_delete(&self.hub, &self.id()).await?;
        self.delete_side_chats(request.fields().get("savedSideChatIds").unwrap_or_default()).await?;
        self.shut("thread/delete").await?;
        self.mirror("thread/delete", Fields::default()).await.ok();
        self.delete_in_other_codexes().await;
        self.hub.store.delete(&self.id()).await?;
        self.conversation.effects.take_writes();
        if let Some(holder) = self.undo_holder() {
            self.hub.store.delete(&holder).await.ok();
        }
        self.settle_checkpoints().await;
        // What fails here is pruned later.
        crate::methods::release_checkpoints(&self.hub, &self.context, &[self.id()]).await.ok();
        self.conversation.notify_to(Audience::Everyone, "thread/deleted", Fields::default());
        self.conversation.status = ThreadStatus::NotLoaded;
        self.is_dismissing = true;
        Ok(Answer::empty())
    }

    /// As in Codex, a thread cannot go while others are attached to it, unless the client names them.
    async fn delete_side_chats(&self, mut named: Vec<ThreadId>) -> Result<()> {
        let filter = ThreadListParams { attached_to_thread_id: Some(self.id()), ..Default::default() };
        let attached = crate::methods::members(&self.hub, filter).await?;
        if let Some(other) = attached.iter().find(|id| !named.contains(id)) {
            return Err(Error::invalid(format_args!("threadId: thread {other} is attached to it; delete that first")));
        }
        named.retain(|id| *id != self.id());
        self.repeat_for(named, "thread/delete").await;
        Ok(())
    }

    /// Its sessions on a gateway, or with an endpoint that Codex runs. One that is out of reach stops nothing.
    async fn delete_in_other_codexes(&mut self) {
        let (Ok(catalog), record) = (Catalog::load(&self.hub, &self.context), &self.conversation.record) else {
            return;
        };
        let others = record.state.own_sessions.iter().filter(|(id, _)| *id != self.hub.agents.codex.id());
        let others = others.filter_map(|(id, session)| Some((catalog.agent(id).ok()?, session)));
        let others =
            Vec::from_iter(others.filter(|(agent, _)| agent.capabilities().native && !record.thread.ephemeral));
        let mut kept = Vec::new();
        for (agent, session) in others {
            let params = field("threadId", session).with("cwd", &record.thread.cwd);
            let deleted = timeout(DELETION_LIMIT, agent.call(&self.context, "thread/delete", params)).await;
            if let Err(cause) = deleted.unwrap_or_else(|_| Err(Error::failed("it did not answer"))) {
                kept.push(format!("`{}` may still have its copy of the thread: {cause}", agent.id()));
            }
        }
        for message in kept {
            self.conversation.notify_to(Audience::Everyone, "warning", field("message", message));
        }
    }

    pub(super) fn unsubscribe(&mut self, request: &Request) -> Answer {
        let followed = self.followers.extract_if(.., |follower| follower.id == request.client.id).count() > 0;
        let status = match (followed, &self.conversation.status) {
            (true, _) => "unsubscribed",
            (false, ThreadStatus::NotLoaded) => "notLoaded",
            (false, _) => "notSubscribed",
        };
        Answer::of(&field("status", status))
    }

    pub(super) fn update_read_state(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            expected_revision: String,
            operation: Operation,
        }
        #[derive(Deserialize, PartialEq)]
        #[serde(tag = "type", rename_all = "camelCase")]
        enum Operation {
            Read,
            Unread,
        }
        let Params { expected_revision, operation } = request.parse()?;
        // A client that has not seen the latest turn end cannot have read it. It gets the state as it stands.
        if expected_revision == self.conversation.record.read_state.revision {
            let first_unread = (operation == Operation::Unread).then_some(UnreadPosition::ThreadStart);
            self.conversation
                .set_read_state(ReadState { first_unread, revision: format!("update:{}", TurnId::generate()) });
        }
        Ok(Answer::of(&field("readState", &self.conversation.record.read_state)))
    }

    pub(super) async fn update_metadata(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            git_info: Option<GitPatch>,
            project_id: Option<String>,
            daybreak_enabled: Option<bool>,
        }
        /// Null removes a field, and an absent one stays.
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct GitPatch {
            #[serde(deserialize_with = "nullable")]
            sha: Option<Option<String>>,
            #[serde(deserialize_with = "nullable")]
            branch: Option<Option<String>>,
            #[serde(deserialize_with = "nullable")]
            origin_url: Option<Option<String>>,
        }
        let Params { git_info, project_id, daybreak_enabled } = request.parse()?;
        if let Some(project) = project_id.as_ref().filter(|id| !id.is_empty() && !has_codex(&request.client)) {
            projects::check_exists(&self.hub, project).await?;
        }
        self.mirror(&request.method, request.fields()).await?;
        let thread = &mut self.conversation.record.thread;
        thread.rest.extend(daybreak_enabled.map(|enabled| ("daybreakEnabled".to_owned(), enabled.into())));
        if let Some(patch) = git_info {
            let mut info = thread.git_info.take().unwrap_or_default();
            info.sha = patch.sha.unwrap_or(info.sha);
            info.branch = patch.branch.unwrap_or(info.branch);
            info.origin_url = patch.origin_url.unwrap_or(info.origin_url).as_deref().map(without_credentials);
            thread.git_info = Some(info).filter(|info| *info != Default::default());
        }
        if let Some(project) = project_id {
            thread.project_id = Some(project).filter(|project| !project.is_empty());
            let update = field("projectId", &thread.project_id);
            self.conversation.notify_to(self.conversation.onlookers(), "thread/project/updated", update);
        }
        self.conversation.save();
        Ok(Answer::of(&field("thread", self.conversation.thread())))
    }

    pub(super) async fn refresh_git_info(&mut self) {
        let Some(reading) = self.git_info.take().or_else(|| self.read_git_info()) else { return };
        if let Ok(Ok(Some(info))) = timeout(GIT_LIMIT, reading).await {
            self.conversation.record.thread.git_info = Some(info);
            self.conversation.save();
        }
    }

    /// A turn that cannot write cannot move the branch, so its end need not wait for git.
    pub(super) fn read_git_info_ahead(&mut self) {
        self.git_info = self.cannot_write().then(|| self.read_git_info()).flatten();
    }

    fn read_git_info(&self) -> Option<JoinHandle<Option<GitInfo>>> {
        let (thread, context) = (&self.conversation.record.thread, self.context.clone());
        let cwd = thread.cwd.clone();
        (!thread.ephemeral && thread.parent_thread_id.is_none())
            .then(|| spawn_blocking(move || git_info(&context.environment, &cwd)))
    }
}
