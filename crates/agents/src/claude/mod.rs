//! Claude Code as an agent, driven over its stream-json control protocol.
//!
//! A [`session`] runs one process, and carries lines between it and the pure [`translator`].

mod client_servers;
mod client_tools;
mod failure;
mod hooks;
mod inspection;
mod installation;
mod instructions;
mod launch;
mod limits;
mod listing;
mod long_output;
mod policy;
mod process;
mod prompt;
mod resume;
mod sandbox;
mod session;
mod skills;
mod startup;
mod translator;
mod wakefulness;
mod wire;

use std::{path::PathBuf, sync::Arc};

use futures_util::future::{BoxFuture, join_all};
use serde::Deserialize;
use serde_json::{Value, json};
use tieline_config::{Config, Profile, Program, is_trusted};
use tieline_protocol::{AgentId, Error, Fields, Json, Model, Settings, to_json};

pub use self::translator::stage::play as play_stream;
use self::{client_servers::ClientServers, installation::Installation, listing::Listing};
pub(crate) use self::{installation::OUTER_SESSION, sandbox::real_path, wire::Usage};
use crate::{Agent, Capabilities, Context, Limits, Open, Session};

#[derive(Clone)]
pub struct Claude {
    id: AgentId,
    capabilities: Capabilities,
    profile: Option<Profile>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SkillsListParams {
    cwds: Vec<PathBuf>,
    force_reload: bool,
}

impl Claude {
    pub const DEFAULT_MODEL: &str = "sonnet";

    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let capabilities = Capabilities {
            native: false,
            stateless: false,
            provider: "claude-code".to_owned(),
            side_model: Some("haiku".to_owned()),
            process_per_session: true,
            efforts: Some(launch::EFFORTS),
            ..Capabilities::default()
        };
        Self { id: "claude".into(), capabilities, profile: None }
    }

    /// Its one model is called `name` too.
    pub fn profile(name: &str, profile: Profile) -> Self {
        let capabilities = Capabilities { side_model: Some(name.to_owned()), ..Self::new().capabilities };
        Self { id: name.into(), capabilities, profile: Some(profile) }
    }

    /// Where a profile that can run keeps its sessions. It reads the profile's file, so call it off the runtime.
    pub fn profile_home(client: &tieline_config::Environment, name: &str, profile: &Profile) -> Option<PathBuf> {
        Installation::find(client, name, profile).ok().map(|claude| claude.environment.claude_home())
    }

    pub fn owns(model: &str) -> bool {
        let name = model.strip_suffix("[1m]").unwrap_or(model);
        ["sonnet", "opus", "haiku", "fable", "opusplan"].contains(&name) || name.starts_with("claude-")
    }

    /// Claude Code's name for a thread's model. With none, its own settings choose.
    fn model<'a>(&'a self, settings: &'a Settings) -> Option<&'a str> {
        self.profile.as_ref().map_or(Some(&settings.model), |profile| profile.model.as_ref()).map(String::as_str)
    }

    async fn installation(&self, context: &Context) -> Result<Installation, String> {
        let (environment, id, profile) = (context.environment.clone(), self.id.clone(), self.profile.clone());
        blocking(move || Installation::find(&environment, id.as_str(), &profile.unwrap_or_default())).await
    }

    async fn listed_models(&self, context: &Context) -> Result<Vec<wire::ModelInfo>, Error> {
        let claude = &self.installation(context).await.map_err(Error::invalid)?;
        Listing { context, claude }.models().await
    }

    async fn skills(&self, context: &Arc<Context>, cwd: PathBuf, afresh: bool) -> Result<Vec<Value>, Error> {
        let claude = &self.installation(context).await.map_err(Error::invalid)?;
        let cwd = tokio::fs::canonicalize(cwd).await.map_err(Error::invalid)?;
        let commands = Listing { context, claude }.commands(&cwd, trusts(context, &cwd).await?, afresh).await?;
        let (claude_home, cache) = (claude.environment.claude_home(), context.home.cache());
        blocking(move || skills::entries(&commands, &cwd, &claude_home, &cache)).await.map_err(Error::failed)
    }

    async fn list_skills(&self, context: &Arc<Context>, params: &Fields) -> Result<Json, Error> {
        let SkillsListParams { mut cwds, force_reload } = params.parse()?;
        if cwds.is_empty() {
            cwds.push(context.cwd.clone());
        }
        let entries =
            cwds.iter().map(async |cwd| match self.skills(context, context.cwd.join(cwd), force_reload).await {
                Ok(skills) => json!({"cwd": cwd, "skills": skills, "errors": []}),
                Err(error) => json!({"cwd": cwd, "skills": [], "errors": [{"path": cwd, "message": error.message}]}),
            });
        Ok(to_json(&json!({"data": join_all(entries).await})))
    }
}

impl Agent for Claude {
    fn id(&self) -> &AgentId {
        &self.id
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn models<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Result<Vec<Model>, Error>> {
        Box::pin(async move {
            if let Some(profile) = &self.profile {
                // A profile that cannot start keeps its row, so that picking it tells the user why.
                let (listed, model) = (self.listed_models(context).await.unwrap_or_default(), profile.model.as_deref());
                let info = listed
                    .iter()
                    .find(|info| [&*info.value, &info.resolved_model].contains(&model.unwrap_or("default")));
                let description = profile.description.as_deref().or(model).unwrap_or("A Claude Code profile");
                let (name, efforts) = (self.id.as_str(), info.map_or(&[][..], |info| &info.supported_effort_levels));
                return Ok(vec![Model::new(name, name, description, efforts)]);
            }
            if context.environment.program(Program::Claude).is_err() {
                return Ok(Vec::new());
            }
            let mut listed = self.listed_models(context).await?;
            listed.extend(wire::ModelInfo::opus_plan(&listed));
            let rows = listed.into_iter().filter(|info| Self::owns(&info.value)).map(|info| {
                let name = format!("Claude {}", info.display_name.trim_start_matches("Claude "));
                Model::new(&info.value, &name, &info.description, &info.supported_effort_levels)
            });
            Ok(rows.collect())
        })
    }

    fn open(&self, mut open: Open) -> Session {
        open.bare |= wants_only_words(&open);
        let (session, port) = Session::pair();
        tokio::spawn(session::run(self.clone(), open, port));
        session
    }

    fn adapts(&self, from: &Settings, to: &Settings) -> bool {
        (&from.cwd, &from.policy.sandbox) == (&to.cwd, &to.policy.sandbox)
    }

    fn call<'a>(
        &'a self,
        context: &'a Arc<Context>,
        method: &'a str,
        params: Fields,
    ) -> BoxFuture<'a, Result<Json, Error>> {
        Box::pin(async move {
            match method {
                "skills/list" => self.list_skills(context, &params).await,
                "mcpServerStatus/list" => {
                    let (claude, cwd) = (&self.installation(context).await.map_err(Error::invalid)?, &context.cwd);
                    let shared = ClientServers::of(&params.get("mcpServers").unwrap_or_default(), &claude.environment);
                    let status =
                        Listing { context, claude }.mcp_servers(cwd, trusts(context, cwd).await?, &shared).await?;
                    Ok(to_json(&status.into_response(params.get("serverName"))))
                }
                _ => Err(Error::unsupported(method)),
            }
        })
    }

    fn login_problem<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move {
            let claude = &self.installation(context).await.ok()?;
            let is_signed_out = Listing { context, claude }.is_signed_out().await.ok()?;
            is_signed_out.then(|| "Claude Code is signed out; run `claude auth login` in a terminal".to_owned())
        })
    }

    fn limits<'a>(&'a self, context: &'a Arc<Context>) -> BoxFuture<'a, Result<Limits, Error>> {
        Box::pin(async move {
            let claude = &self.installation(context).await.map_err(Error::invalid)?;
            Listing { context, claude }.limits().await
        })
    }
}

/// The terminal UI asks for a recap in a passing thread, with Codex's tools and hooks turned off.
fn wants_only_words(open: &Open) -> bool {
    let config = open.params.get::<Fields>("config").unwrap_or_default();
    open.ephemeral && ["features.shell_tool", "features.hooks"].into_iter().all(|name| config.get(name) == Some(false))
}

async fn trusts(context: &Arc<Context>, cwd: &std::path::Path) -> Result<bool, Error> {
    let (context, cwd) = (context.clone(), cwd.to_owned());
    let trusted =
        blocking(move || Config::load(&context.home).map(|config| is_trusted(&config, &context.environment, &cwd)));
    trusted.await.map_err(Error::invalid)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
