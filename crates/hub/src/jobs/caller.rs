//! Who asks for a job, and the most that they may give it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tieline_agents::Context;
use tieline_config::Config;
use tieline_protocol::{
    AgentId, Error, Mode, Policy, Sandbox, SandboxMode, Settings, ThreadId,
    methods::{JobPrompt, ToolCaller},
};
use tieline_store::Record;

use super::registry::Live;
use crate::{
    Result,
    authority::{Authority, SESSION_VARIABLES},
    client::Client,
    hub::Hub,
    local::LocalClient,
    relay::{self, Party},
};

#[derive(Clone)]
pub struct Caller {
    /// Its environment is the job's.
    pub client: Arc<Client>,
    pub cwd: PathBuf,
    /// The thread of ours that it is, or that runs it as a command.
    pub thread: Option<ThreadId>,
    /// The session that its model is in, if that runs in `claude` or `codex` itself.
    pub session: Option<Party>,
    /// That thread's job, if it is running one.
    pub(super) job: Option<Arc<Live>>,
    /// `None` for a person or a script.
    pub(super) model: Option<Model>,
    /// It is a command that leaves its job running.
    pub(super) is_detached: bool,
}

#[derive(Clone)]
pub(super) struct Model {
    /// Its agent, or else what its MCP client calls itself.
    pub name: String,
    /// Those of its thread, if it is ours. The user's ceiling caps it either way.
    settings: Option<Settings>,
    /// It asks through a command, which waits for the result, and takes all that it asks for or nothing.
    pub is_command: bool,
}

impl Caller {
    /// A person, or a command with all of a person's rights.
    pub async fn of_client(hub: &Hub, client: &Arc<Client>) -> Result<Self> {
        let thread = match &client.authority {
            Authority::Unconfined(Some(session)) => stored(hub, session.as_str()).await?.map(|record| record.thread.id),
            Authority::Unconfined(None) | Authority::User | Authority::Confined => None,
        };
        Ok(Self::person(hub, client.clone(), thread))
    }

    pub fn person(hub: &Hub, client: Arc<Client>, thread: Option<ThreadId>) -> Self {
        let job = thread.as_ref().and_then(|thread| hub.jobs.get(thread.as_str()));
        Self { cwd: client.context.cwd.clone(), client, thread, session: None, job, model: None, is_detached: false }
    }

    /// The model behind a tool call.
    pub async fn of_model(hub: &Arc<Hub>, client: &Arc<Client>, named: &ToolCaller) -> Result<Self> {
        let reference = match (&named.thread, &client.authority) {
            (Some(thread), _) => thread.as_str(),
            (None, Authority::Unconfined(Some(session))) => session.as_str(),
            (None, authority) => {
                // An entry of the user's own, run by an agent of ours for a thread that we cannot tell.
                let policy = Policy { sandbox: SandboxMode::ReadOnly.into(), ..Policy::default() };
                let settings = (*authority != Authority::User).then(|| Settings { policy, ..Settings::default() });
                let model = Some(Model { name: named.client.clone(), settings, is_command: false });
                let session = relay::plain_caller(client, named.session.as_deref()).await?;
                return Ok(Self { model, session, ..Self::person(hub, client.clone(), None) });
            }
        };
        let Record { thread, state, .. } =
            stored(hub, reference).await?.ok_or_else(|| crate::thread::not_found(&reference.into()))?;
        // An agent gives its MCP servers only a part of its environment.
        let client = hub
            .threads
            .context(&thread.id)
            .map_or_else(|| client.clone(), |context| LocalClient::new(hub, context).identity());
        let model =
            Some(Model { name: thread.tieline.agent.to_string(), settings: Some(state.settings), is_command: false });
        Ok(Self { model, cwd: thread.cwd, ..Self::person(hub, client, Some(thread.id)) })
    }

    /// The model behind this command, if `prompt` says that there is one.
    pub(super) async fn behind(mut self, hub: &Arc<Hub>, prompt: &JobPrompt) -> Result<Self> {
        if prompt.by_model {
            let unnamed = ToolCaller { thread: None, client: String::new(), session: None };
            let model = Self::of_model(hub, &self.client, &unnamed).await?.model;
            self.model = model.map(|model| Model { is_command: true, ..model });
        }
        self.is_detached = prompt.detached;
        if prompt.detached { self.with_plain_session().await } else { Ok(self) }
    }

    /// With the plain session that runs this command, if one does.
    pub(super) async fn with_plain_session(mut self) -> Result<Self> {
        let names_one = SESSION_VARIABLES.iter().any(|name| self.context().environment.get(name).is_some());
        if names_one && self.client.authority == Authority::User {
            self.session = relay::plain_caller(&self.client, None).await?;
        }
        Ok(self)
    }

    pub(super) fn is_models_command(&self) -> bool {
        self.model.as_ref().is_some_and(|model| model.is_command)
    }

    /// `None` for a person or a script.
    pub fn model_name(&self) -> Option<&str> {
        self.model.as_ref().map(|model| &*model.name)
    }

    /// Whether it started the job that has this parent, or this plain session to report to.
    pub(super) fn started(&self, parent: Option<&ThreadId>, session: Option<&Party>) -> bool {
        let is_own_session = self.session.as_ref().zip(session).is_some_and(|(own, other)| own.id == other.id);
        is_own_session || (parent.is_some() && parent == self.thread.as_ref())
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.client.context
    }

    /// The depth of a job that it starts.
    pub(super) fn depth(&self) -> u32 {
        self.job.as_ref().map_or(1, |job| job.depth + 1)
    }

    pub(super) fn is_agent(&self, agent: &AgentId) -> bool {
        self.model.as_ref().is_some_and(|model| model.name.to_lowercase().contains(agent.as_str()))
    }

    /// A model of ours has a say only in the jobs that it started. `parent` is the job's.
    pub(super) fn check_may_drive(&self, parent: Option<&ThreadId>) -> Result<()> {
        match self.model.is_some() && self.thread.is_some() && parent != self.thread.as_ref() {
            true => Err(Error::invalid("another caller started that job; start one of your own with `run`")),
            false => Ok(()),
        }
    }

    /// As much of `wanted` as it may give to work in `folder`. It resolves links, so call it off the runtime.
    pub fn cap(&self, wanted: &Policy, folder: &Path, config: &Config) -> Result<Policy> {
        let Some(model) = &self.model else { return Ok(wanted.clone()) };
        let ceiling = match config.jobs.ceiling {
            SandboxMode::WorkspaceWrite if self.holds_settings(folder) => SandboxMode::ReadOnly,
            ceiling => ceiling,
        };
        let sandbox = Sandbox::from(ceiling).with_network(config.jobs.ceiling_network);
        let capped = wanted.capped(folder, &Policy { sandbox, ..Policy::default() }, folder);
        let Some(Settings { policy, cwd, active_permission_profile, collaboration_mode, .. }) = &model.settings else {
            return Ok(capped);
        };
        if let Some(profile) =
            active_permission_profile.as_ref().filter(|profile| SandboxMode::of_profile(&profile.id).is_none())
        {
            return Err(Error::invalid(format_args!(
                "this thread runs under the permission profile `{}`, which a job cannot be held to; do the work here",
                profile.id
            )));
        }
        let mut parent = policy.clone();
        if let Sandbox::WorkspaceWrite { writable_roots, .. } = &mut parent.sandbox {
            writable_roots.iter_mut().for_each(|root| *root = real(root));
        }
        if collaboration_mode.mode == Mode::Plan {
            parent.sandbox = Sandbox::from(SandboxMode::ReadOnly).with_network(parent.sandbox.has_network());
        }
        Ok(capped.capped(folder, &parent, &real(cwd)))
    }

    /// Whether it may have a job's answer written to `file`. Call it off the runtime too.
    pub(super) fn may_write(&self, file: &Path, config: &Config) -> Result<bool> {
        let (Some(_), Some(folder), Some(name)) = (&self.model, file.parent().map(real), file.file_name()) else {
            return Ok(self.model.is_none());
        };
        let most = Policy { sandbox: config.jobs.ceiling.into(), ..Policy::default() };
        let temporary = self.context().environment.get("TMPDIR").into_iter().chain(["/tmp"]).map(Path::new);
        let is_near = temporary.chain([&*self.cwd]).any(|root| folder.starts_with(real(root)));
        Ok(match self.cap(&most, &folder, config)?.sandbox.mode() {
            SandboxMode::DangerFullAccess => true,
            SandboxMode::WorkspaceWrite => is_near && !name.as_encoded_bytes().starts_with(b"."),
            SandboxMode::ReadOnly => false,
        })
    }

    /// Whether writing in `folder` could change what runs outside the sandbox, or the ceiling itself.
    fn holds_settings(&self, folder: &Path) -> bool {
        let Context { home, environment, .. } = &**self.context();
        let user = real(&environment.user_home());
        let homes =
            [home.path().to_owned(), environment.claude_home(), environment.codex_home()].map(|home| real(&home));
        let is_hidden = |part: &std::ffi::OsStr| part.as_encoded_bytes().starts_with(b".");
        let own = real(&self.cwd);
        let chosen =
            folder.strip_prefix(&own).ok().filter(|_| !user.starts_with(&own)).or(folder.strip_prefix(&user).ok());
        let is_protected = |part: &std::ffi::OsStr| tieline_protocol::PROTECTED_NAMES.iter().any(|name| part == *name);
        let mut programs = std::env::split_paths(environment.get("PATH").unwrap_or_default());
        let holds_programs =
            folder.starts_with(user.join("Library")) || programs.any(|programs| real(&programs).starts_with(folder));
        let is_own = folder.starts_with(&own) && !user.starts_with(&own);
        (holds_programs && !is_own)
            || homes.iter().chain([&user]).any(|home| home.starts_with(folder))
            || chosen.map_or_else(|| folder.iter().any(is_protected), |chosen| chosen.iter().any(is_hidden))
    }
}

pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The thread that has this id, or this session behind it. A subagent acts as the thread that it works for.
async fn stored(hub: &Hub, reference: &str) -> Result<Option<Record>> {
    let reference = reference.to_owned();
    let record = hub.store.read(move |reader| {
        let [id] = &reader.find(&reference)?[..] else { return Ok(None) };
        let mut record = reader.record(id)?.filter(|_| !reference.is_empty());
        while let Some(Record { thread, .. }) = &record
            && let Some(parent) =
                thread.parent_thread_id.as_ref().filter(|_| thread.source.kind().starts_with("subAgent"))
        {
            record = reader.record(parent)?;
        }
        Ok(record)
    });
    Ok(record.await?)
}
