//! Starts, resumes or forks Codex's thread, and gives it the settings that ours has.

use std::{collections::HashSet, sync::Arc};

use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tieline_protocol::{
    AccountKind, Error, Fields, Json, Mode, SandboxMode, SessionId, Settings, SettingsChange, Thread, ThreadStatus,
    Turn, to_json,
};
use tokio::sync::oneshot;

use super::{
    Provider, account,
    messages::{Inbox, Recipient},
    names::Names,
    server::{Server, gone, read_answer},
    session::Link,
    thread_config,
    translate::Translator,
    user_config::UserConfig,
};
use crate::{Description, Mark, Open, Ready, responses::endpoint};

/// Codex tells a model's own only after a turn. None of its models has less.
const CONTEXT_WINDOW: u64 = 200_000;

/// What a client says about where a thread comes from. The hub has turned that into marks.
const ORIGIN_PARAMS: &[&str] =
    &["threadId", "path", "history", "lastTurnId", "beforeTurnId", "initialTurnsPage", "tieline"];

const HISTORY_FIELDS: &[&str] = &["initialTurnsPage", "itemsBackwardsCursor", "turnsBackwardsCursor"];

const LOCKED: &str =
    "another Codex process is writing this thread, so it is read-only here; close it there, or fork it";

pub struct Opened {
    pub ready: Ready,
    /// `None` when the thread is read-only.
    pub link: Option<Link>,
}

struct Opening<'a> {
    server: Server,
    open: &'a Open,
    provider: Option<&'a Provider>,
    names: Names,
    user: Arc<UserConfig>,
    /// Those that starting, resuming and forking have in common.
    params: Fields,
}

pub async fn open(server: Server, provider: Option<&Provider>, open: &Open) -> Result<Opened, Error> {
    let (opened, account) =
        tokio::join!(async { Opening::new(server.clone(), provider, open).await?.run().await }, account::kind(&server));
    let account = if provider.is_some() { AccountKind::Endpoint } else { account };
    opened.map(|Opened { ready, link }| Opened { ready: Ready { account, ..ready }, link })
}

impl<'a> Opening<'a> {
    async fn new(server: Server, provider: Option<&'a Provider>, open: &'a Open) -> Result<Self, Error> {
        let settings = &open.settings;
        // With none, a gateway chooses.
        let cwd = Some(settings.cwd.as_path()).filter(|cwd| !cwd.as_os_str().is_empty());
        let user = UserConfig::read(&server, cwd, open.trusted && open.toolset.is_some()).await?;
        if let Some(missing) = open
            .toolset
            .as_ref()
            .and_then(|toolset| toolset.missing_server(|name| user.mcp_servers().any(|(known, _)| known == name)))
        {
            return Err(Error::invalid(format_args!(
                "Codex has no MCP server `{missing}`; `codex mcp list` shows those that it has"
            )));
        }
        let real_cwd = tokio::fs::canonicalize(&settings.cwd).await.unwrap_or_else(|_| settings.cwd.clone());

        let mut params = open.params.clone();
        params.retain(|name, value| !ORIGIN_PARAMS.contains(&name) && value.get() != "null");
        let token = match provider {
            Some(Provider { name, endpoint }) => endpoint::token(name, endpoint, &open.context.environment).await?,
            None => None,
        };
        params.set("config", thread_config::build(open, &real_cwd, &user, provider, token));
        params.set("cwd", cwd);
        if !open.keeps_settings || provider.is_some() {
            params.set("model", Some(&settings.model).filter(|model| !model.is_empty()));
        }
        params.set("ephemeral", open.ephemeral || open.bare);
        if has_our_settings(open) {
            // It may have been named for another agent.
            params.remove("modelProvider");
            params = with_sandbox(params, settings).with("approvalPolicy", settings.policy.approval);
            params.set("approvalsReviewer", settings.policy.reviewer);
            // The thread may have left the tier that it began with, which can cost more.
            settings.rest.get("serviceTier").into_iter().for_each(|tier| params.set("serviceTier", tier));
        }
        if let Some(provider) = provider {
            params.set("modelProvider", provider.id());
        }
        if open.bare {
            params.remove("dynamicTools");
            params.set("environments", json!([]));
        }
        let names = Names::new(provider.map(|provider| provider.name.clone()));
        Ok(Self { server, open, provider, params: names.with_native_model(params), names, user })
    }

    async fn run(self) -> Result<Opened, Error> {
        let mut lost = HashSet::new();
        for mark in &self.open.marks {
            if lost.contains(&mark.session) {
                continue;
            }
            let source = match self.look_up(&mark.session).await {
                Ok(source) => source,
                Err(error) if error.code == Error::FAILED => return Err(error),
                Err(_) => {
                    lost.insert(&mark.session);
                    continue;
                }
            };
            let ready = Ready { resumed_at: Some(mark.position), ..Ready::default() };
            match self.reopen(mark, source).await {
                Ok((loaded, anchor)) => return self.finish(loaded, Ready { anchor, ..ready }, false).await,
                Err(error) if error.message.contains("already has an active writer") => {
                    let (session, read_only) = (Some(mark.session.clone()), Some(LOCKED.to_owned()));
                    return Ok(Opened { ready: Ready { session, read_only, ..ready }, link: None });
                }
                Err(error) if error.code == Error::FAILED => return Err(error),
                Err(error) => tracing::warn!("Codex cannot go on from thread {}: {error}", mark.session),
            }
        }
        self.start().await
    }

    /// A stored thread, with its last turn as its only one.
    async fn look_up(&self, session: &SessionId) -> Result<Thread, Error> {
        #[derive(Deserialize)]
        struct Read {
            thread: Thread,
        }
        #[derive(Deserialize)]
        struct Page {
            data: Vec<Turn>,
        }
        if self.is_own(session) {
            self.server.released(session).await;
        }
        let last_turn = json!({ "threadId": session, "limit": 1, "itemsView": "notLoaded" });
        let (Read { thread }, Page { data }) = tokio::try_join!(
            self.server.ask("thread/read", json!({ "threadId": session })),
            self.server.ask("thread/turns/list", last_turn),
        )?;
        Ok(Thread { turns: data, ..thread })
    }

    fn is_own(&self, session: &SessionId) -> bool {
        self.open.own_session.as_ref() == Some(session)
    }

    /// Also gives the mark's anchor in the new thread, if it had to fork.
    async fn reopen(&self, mark: &Mark, source: Thread) -> Result<((Json, Inbox), Option<String>), Error> {
        let mut params = self.params.clone().with("threadId", &mark.session).with("excludeTurns", true);
        if self.provider.is_none() && params.get::<String>("model").is_some() {
            // Given a model, Codex would send the conversation to its default provider instead.
            params.set("modelProvider", source.model_provider);
        }
        let tip = source.turns.first().map_or("", |turn| turn.id.as_str());
        if self.server.is_remote && self.is_own(&mark.session) && matches!(source.status, ThreadStatus::Active { .. }) {
            // It has outlived its connection, and the thread shows it as failed.
            self.server.call("turn/interrupt", json!({ "threadId": mark.session, "turnId": tip })).await.ok();
        }
        if self.is_own(&mark.session) && (mark.anchor.is_empty() || mark.anchor == tip) {
            return Ok((self.load("thread/resume", params).await?, None));
        }
        params.set("lastTurnId", Some(&mark.anchor).filter(|anchor| !anchor.is_empty()));
        let anchor = if mark.anchor.is_empty() { tip } else { &mark.anchor };
        Ok((self.load("thread/fork", params).await?, Some(anchor.to_owned())))
    }

    /// Codex marks a folder as trusted, for good, when a thread starts there with write access.
    /// So in any other folder the thread starts read-only, and gets its sandbox afterwards.
    async fn start(self) -> Result<Opened, Error> {
        let mut params = self.params.clone();
        let provider = &self.open.settings.model_provider;
        // A thread that has lost its session must not move to the default provider, which may be somebody else.
        if self.provider.is_none()
            && self.open.thread.is_some()
            && ![super::DEFAULT_PROVIDER, ""].contains(&provider.as_str())
        {
            params.set("modelProvider", provider);
        }
        let config: Fields = params.get("config").unwrap_or_default();
        let names_a_sandbox = self.user.names_a_sandbox()
            || ["sandbox", "permissions"].iter().any(|name| params.get::<String>(name).is_some())
            || ["sandbox_mode", "default_permissions"].iter().any(|name| config.get::<String>(name).is_some());
        let withheld = names_a_sandbox && (!self.open.trusted || self.open.bare);
        if withheld {
            params.remove("sandbox");
            params.set("permissions", SandboxMode::ReadOnly.profile());
        }
        let loaded = self.load("thread/start", params).await?;
        self.finish(loaded, Ready::default(), withheld).await
    }

    async fn load(&self, method: &str, params: Fields) -> Result<(Json, Inbox), Error> {
        let (sender, answer) = oneshot::channel();
        self.server.send(method, params, Recipient::Opener(sender));
        answer.await.map_err(|_| gone())?
    }

    async fn finish(mut self, (answer, inbox): (Json, Inbox), ready: Ready, withheld: bool) -> Result<Opened, Error> {
        let mut response = Fields::split(&answer);
        response.retain(|name, _| !HISTORY_FIELDS.contains(&name));
        let thread: Json = response.take::<Box<RawValue>>("thread").unwrap_or_default().into();
        let session: SessionId = Fields::split(&thread).get("id").unwrap_or_default();
        self.names.rename(&session, self.open.thread.clone());
        let translator = Translator::new(self.names.clone());
        let mut link = Link { server: self.server.clone(), thread: session.clone(), inbox, translator };
        let description = match self.settle(&mut link, thread, response, withheld).await {
            Ok(description) => Some(description),
            Err(error) => {
                link.release().await;
                return Err(error);
            }
        };
        let context_window = match self.provider {
            Some(provider) => Some(endpoint::context_window(&provider.endpoint)),
            None => self.user.model_context_window.or(Some(CONTEXT_WINDOW)),
        };
        Ok(Opened { ready: Ready { session: Some(session), context_window, description, ..ready }, link: Some(link) })
    }

    /// Applies the settings that a thread cannot be opened with, and describes the result.
    async fn settle(
        &self,
        link: &mut Link,
        thread: Json,
        response: Fields,
        withheld: bool,
    ) -> Result<Description, Error> {
        let thread = self.names.our_thread(thread).map_err(Error::failed)?;
        // Any other thread has the version that made it.
        if self.open.marks.is_empty() && !self.server.is_remote {
            crate::check_version(tieline_config::Program::Codex, &thread.cli_version).map_err(Error::invalid)?;
        }
        let (opened, wanted) = (self.names.our_settings(settings_of(&response)?), &self.open.settings);
        let mut settings = opened.clone();
        let mut update = Fields::default();
        let same_sandbox = match &wanted.active_permission_profile {
            Some(profile) => opened.active_permission_profile.as_ref().is_some_and(|active| active.id == profile.id),
            None => opened.policy.sandbox == wanted.policy.sandbox,
        };
        if (withheld || has_our_settings(self.open)) && !same_sandbox {
            match &wanted.active_permission_profile {
                Some(profile) => update.set("permissions", &profile.id),
                None => update.set("sandboxPolicy", &wanted.policy.sandbox),
            }
        }
        if has_our_settings(self.open) {
            if wanted.summary.is_some() {
                update.set("summary", &wanted.summary);
            }
            if wanted.collaboration_mode.mode == Mode::Plan || opened.collaboration_mode.mode == Mode::Plan {
                let mut mode = wanted.collaboration_mode.clone();
                mode.settings.model.clone_from(&opened.model);
                update.set("collaborationMode", mode);
            }
        }
        settings.apply(&update.parse()?, &opened.cwd);
        if settings != opened {
            let update = self.names.with_native_model(update).with("threadId", &link.thread);
            self.server.call("thread/settings/update", update).await?;
            link.translator.expected = Some(settings.clone());
        }
        let response = response
            .with("model", &settings.model)
            .with("modelProvider", &settings.model_provider)
            .with("sandbox", &settings.policy.sandbox)
            .with("activePermissionProfile", &settings.active_permission_profile);
        Ok(Description { thread, settings, response })
    }
}

/// For a new thread, or one that Codex last ran itself, Codex decides whatever the client did not name.
fn has_our_settings(open: &Open) -> bool {
    open.bare || !(open.keeps_settings || (open.thread.is_none() && open.marks.is_empty()))
}

fn with_sandbox(mut params: Fields, settings: &Settings) -> Fields {
    let profile = settings.active_permission_profile.as_ref().map(|profile| &profile.id);
    params.set("sandbox", profile.is_none().then(|| settings.policy.sandbox.mode()));
    params.with("permissions", profile)
}

/// An answer names the settings a little differently from `ThreadSettings`.
fn settings_of(response: &Fields) -> Result<Settings, Error> {
    let mut fields = response.clone();
    for (theirs, ours) in [("sandbox", "sandboxPolicy"), ("reasoningEffort", "effort")] {
        let value = fields.take::<Box<RawValue>>(theirs);
        fields.set(ours, value);
    }
    fields.retain(|name, value| {
        !["instructionSources", "runtimeWorkspaceRoots"].contains(&name)
            && (name, value.get()) != ("collaborationMode", "null")
    });
    let fields = Fields::default().with("collaborationMode", Settings::default().collaboration_mode).merged(fields);
    let mut settings: Settings = read_answer("opening a thread", &to_json(&fields))?;
    settings.apply(&SettingsChange::default(), "/".as_ref());
    Ok(settings)
}
