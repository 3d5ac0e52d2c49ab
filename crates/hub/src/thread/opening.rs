//! How a thread comes to have a task: it is started, or loaded from the store.

use std::sync::Arc;

use serde::Deserialize;
use tieline_agents::{Agent, Event};
use tieline_config::ClientSettings;
use tieline_protocol::{
    Error, Fields, Settings, SettingsChange, Thread, ThreadId, ThreadStatus, TurnId, now_ms, to_json,
};
use tieline_store::{InboxEntry, Record, Write};
use tokio::time::timeout;

use super::{
    LiveThread, Message,
    conversation::{Audience, Output},
    inbox::Inbox,
    link::OPENING_LIMIT,
    not_found,
    settings::{self, is_side_source},
};
use crate::{Result, catalog::Catalog, client::Request, hub::Hub};

/// The parameters that a thread keeps for its later sessions. `config` may hold secrets, so it is not stored.
const LASTING_PARAMS: &[&str] = &[
    "baseInstructions",
    "developerInstructions",
    "dynamicTools",
    super::extras::MEMORY_MODE,
    "personality",
    "runtimeWorkspaceRoots",
    settings::TIER,
    "tieline",
];
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewThreadParams {
    ephemeral: Option<bool>,
    thread_source: Option<String>,
    project_id: Option<String>,
}

/// The thread that `first` is for, with `first` served. If there is none, a request has been told so.
pub async fn load(hub: &Arc<Hub>, id: &ThreadId, first: Message) -> Option<LiveThread> {
    let (context, client) = match first {
        Message::Adopt(live) => return Some(*live),
        Message::Request(ref request) => (request.client.context.clone(), Some(request.client.clone())),
        Message::Subagent(ref child) => (child.context.clone(), None),
        Message::Hold(request) => {
            request.grant().await;
            return None;
        }
        Message::Answer { .. } | Message::ClientLeft | Message::Release | Message::Stop => return None,
    };
    let mut stored = read_stored(hub, id).await;
    if let (Ok(None), Some(client)) = (&stored, client) {
        let found = match hub.native_index.find(hub, &client, id).await {
            true => Ok(()),
            false => crate::history::adopt_session(hub, &context, id).await,
        };
        stored = found.and(read_stored(hub, id).await);
    }
    match (stored, first) {
        (Ok(Some(Stored { record, position, last_turn, inbox })), first) => {
            let mut live = LiveThread::new(hub.clone(), context, record, position);
            (live.conversation.last_turn, live.inbox) = (last_turn, Inbox::stored(inbox));
            live.receive(first).await;
            Some(live)
        }
        (_, Message::Subagent(mut child)) => {
            child.conversation.status = ThreadStatus::Idle;
            child.conversation.save();
            let session = child.link.as_ref().and_then(|link| link.ready.as_ref()?.session.clone());
            session.into_iter().for_each(|session| child.conversation.effects.store(Write::Session(session)));
            child.conversation.announce(Audience::Followers);
            Some(*child)
        }
        (stored, Message::Request(request)) => {
            let result = match (stored, &*request.method) {
                (Ok(_), "thread/unsubscribe") => Ok(to_json(&super::field("status", "notLoaded"))),
                (Ok(_), _) if crate::app::retries_deletion(&request) => Ok(to_json(&Fields::default())),
                (stored, _) => Err(stored.err().unwrap_or_else(|| not_found(id))),
            };
            request.reply(&result);
            None
        }
        _ => None,
    }
}

struct Stored {
    record: Record,
    position: i64,
    last_turn: Option<TurnId>,
    inbox: Vec<InboxEntry>,
}

async fn read_stored(hub: &Hub, id: &ThreadId) -> Result<Option<Stored>> {
    let id = id.clone();
    let stored = hub.store.read(move |reader| match reader.record(&id)? {
        Some(record) => Ok(Some(Stored {
            record,
            position: reader.last_position(&id)?,
            last_turn: reader.last_turn(&id)?,
            inbox: reader.inbox(&id)?,
        })),
        None => Ok(None),
    });
    Ok(stored.await?)
}

/// Serves `thread/start`.
pub async fn start(hub: Arc<Hub>, request: Request) {
    let made = async {
        let (client, params) = (&request.client, request.fields());
        let cwd = client.context.cwd.join(params.parse::<SettingsChange>()?.cwd.unwrap_or_default());
        let catalog = Catalog::load(&hub, &client.context)?;
        let defaults = match params.get::<String>("model") {
            Some(_) => catalog.client_settings(client, &cwd)?,
            None => catalog.settings_with_a_usable_model(client, &cwd).await?,
        };
        let settings = Settings { cwd: client.context.cwd.clone(), ..Settings::default() };
        let (mut live, agent) = LiveThread::draft(&hub, &request, settings, defaults)?;
        if !agent.capabilities().native {
            live.refresh_git_info().await;
        }
        // A job has its id at once, even if its agent has to wait.
        if live.job().is_none() {
            live.take_native_identity(agent, None, params).await?;
        }
        live.commit().await?;
        live.prepare_checkpoints();
        tokio::spawn(crate::methods::prune_daily(hub.clone(), client.context.clone()));
        Ok(live)
    };
    match made.await {
        Ok(mut live) => {
            let answer = to_json(&live.description(live.conversation.thread()));
            live.conversation.effects.outputs.insert(0, Output::Reply(request, Ok(answer)));
            live.conversation.announce(Audience::Followers);
            hub.threads.send(&hub, &live.id(), Message::Adopt(Box::new(live)));
        }
        Err(error) => request.reply(&Err(error)),
    }
}

impl LiveThread {
    /// A thread that is not yet stored, with the request's settings laid over `settings`.
    pub(super) fn draft(
        hub: &Arc<Hub>,
        request: &Request,
        mut settings: Settings,
        defaults: ClientSettings,
    ) -> Result<(Self, Arc<dyn Agent>)> {
        let (client, params, new): (_, _, NewThreadParams) = (&request.client, request.fields(), request.parse()?);
        let (catalog, inherited_model) = (Catalog::load(hub, &client.context)?, settings.model.clone());
        settings::apply(&mut settings, defaults, &params, &client.context.cwd)?;
        settings::check_folder(&settings.cwd)?;
        let is_side = new.ephemeral == Some(true) && is_side_source(new.thread_source.as_deref());
        // Clients name an OpenAI model for a title, whoever the chat is with. A fork's history stays with its vendor.
        if is_side && (!inherited_model.is_empty() || catalog.for_model(&settings.model, &settings.cwd).is_err()) {
            let default = || catalog.client_settings(client, &settings.cwd).ok()?.thread_defaults().ok()?.model;
            settings.model =
                Some(inherited_model).filter(|model| !model.is_empty()).or_else(default).unwrap_or_default();
        }
        let agent = catalog.for_model(&settings.model, &settings.cwd)?;
        if let Some(model) = agent.capabilities().side_model.clone().filter(|_| is_side) {
            (settings.model, settings.effort) = (model, None);
        }
        settings.apply(&SettingsChange::default(), &client.context.cwd);
        settings::fit(&mut settings, &agent);

        let mut thread = Thread::new(settings.cwd.clone(), now_ms());
        (thread.ephemeral, thread.thread_source, thread.project_id) =
            (new.ephemeral == Some(true), new.thread_source, new.project_id);
        (thread.originator, thread.can_accept_direct_input) =
            (Some(client.introduction.client_info.name.clone()), Some(true));
        thread.tieline.agent = agent.id().clone();
        let mut live = Self::new(hub.clone(), client.context.clone(), Record::new(thread, settings.clone()), 0);
        live.conversation.status = ThreadStatus::Idle;
        live.conversation.adopt_settings(settings);
        live.keep_params(&params);
        live.note_tool_owner(request);
        live.conversation.record.thread.parent_thread_id = live.job().and_then(|job| job.parent);
        live.follow(client);
        live.start_ahead();
        Ok((live, agent))
    }

    pub(super) fn note_tool_owner(&mut self, request: &Request) {
        if request.fields().get::<Vec<serde::de::IgnoredAny>>("dynamicTools").is_some() {
            self.conversation.record.state.tool_owner = Some(request.client.introduction.client_info.name.clone());
            self.conversation.save();
        }
    }

    /// Returns whether the agent's session must be opened again for them to apply.
    pub(super) fn keep_params(&mut self, params: &Fields) -> bool {
        let mut given = super::extras::memory_mode_in(params).merged(params.clone());
        given.retain(|name, value| value.get() != "null" && (name == "config" || LASTING_PARAMS.contains(&name)));
        let earlier = to_json(&self.params);
        self.params = std::mem::take(&mut self.params).merged(given);
        let has_changed = earlier.get() != to_json(&self.params).get();
        if has_changed {
            self.conversation.record.state.params = self.params.clone();
            self.conversation.record.state.params.remove("config");
            self.conversation.save();
        }
        has_changed
    }

    /// Lets a native agent make the thread, so that it has the same id there.
    pub(super) async fn take_native_identity(
        &mut self,
        agent: Arc<dyn Agent>,
        past: Option<(ThreadId, i64)>,
        mut params: Fields,
    ) -> Result<()> {
        if !agent.capabilities().native {
            return Ok(());
        }
        params.retain(|name, _| !["threadId", "path", "lastTurnId", "beforeTurnId", "excludeTurns"].contains(&name));
        if self.is_side_thread() {
            params.remove("model");
        }
        self.open_link(agent, None, past.unwrap_or_default(), self.params.clone().merged(params)).await?;
        let Some(link) = &mut self.link else { return Ok(()) };
        let events = timeout(OPENING_LIMIT, link.session.events.recv()).await.unwrap_or(None);
        match events.iter().flatten().next() {
            Some(Event::Ready(ready)) => {
                if let Some(description) = &ready.description {
                    self.rename_as(description.thread.clone());
                }
            }
            Some(Event::Failed(error)) => return Err(Error::invalid(&error.message)),
            _ => return Err(Error::failed("the agent did not start the thread; try again")),
        }
        self.take_events(events).await;
        Ok(())
    }

    fn rename_as(&mut self, native: Thread) {
        let record = &mut self.conversation.record;
        let ours = std::mem::take(&mut record.thread);
        let thread = Thread {
            tieline: ours.tieline,
            forked_from_id: ours.forked_from_id,
            preview: ours.preview,
            originator: ours.originator,
            source: ours.source,
            turns: Vec::new(),
            ..native
        };
        *record = Record { state: std::mem::take(&mut record.state), ..Record::new(thread, Settings::default()) };
        self.conversation.save();
    }

    /// The answer to starting, resuming or forking.
    pub(super) fn description(&self, thread: Thread) -> Fields {
        let native = self.link.as_ref().and_then(|link| link.ready.as_ref()?.description.as_ref());
        let Settings { cwd, model, model_provider, effort, policy, active_permission_profile, rest, .. } =
            self.conversation.settings();
        let mut fields = native.map(|description| description.response.clone()).unwrap_or_default();
        // They may have changed since the agent opened the thread.
        for name in [settings::TIER, "disabledPluginIds"] {
            rest.get(name).into_iter().for_each(|value| fields.set(name, value));
        }
        fields
            .with("thread", thread)
            .with("cwd", cwd)
            .with("model", model)
            .with("modelProvider", model_provider)
            .with("reasoningEffort", effort)
            .with("approvalPolicy", policy.approval)
            .with("approvalsReviewer", policy.reviewer)
            .with("sandbox", &policy.sandbox)
            .with("activePermissionProfile", active_permission_profile)
    }

    /// Takes the session and the followers that were meant for a new task.
    pub(super) fn take_over(&mut self, other: Self) {
        self.abort(None);
        (self.link, self.checkpoints) = (other.link, other.checkpoints);
        other.followers.iter().for_each(|follower| self.follow(follower));
        let replies =
            other.conversation.effects.outputs.into_iter().filter(|output| matches!(output, Output::Reply(..)));
        self.conversation.effects.outputs.extend(replies);
    }
}
