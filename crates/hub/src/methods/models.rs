//! What the agents offer, as one menu: models, providers and skills, and whether a login is needed.

use std::path::PathBuf;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tieline_agents::Agent;
use tieline_protocol::{Error, Fields, Model};

use crate::{
    Result,
    catalog::Catalog,
    client::Request,
    hub::Hub,
    passthrough::{self, has_codex},
    thread::field,
};

/// `modelProvider` is ignored: a thread can move to any of these.
pub async fn list(hub: &Hub, request: &Request) -> Result<Fields> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        include_hidden: Option<bool>,
    }
    let (Params { include_hidden }, client) = (request.parse()?, &request.client);
    let catalog = Catalog::load(hub, &client.context)?;
    let agents = catalog.available();
    let mut models: Vec<Model> = Vec::new();
    for (agent, listed) in agents.iter().zip(join_all(agents.iter().map(|agent| agent.models(&client.context))).await) {
        match listed {
            Ok(listed) => models.extend(listed),
            Err(error) => {
                let summary = format!("The models of `{}` are not in the menu: {error}", agent.id());
                client.notify("configWarning", &field("summary", summary));
            }
        }
    }
    let chosen = catalog.client_settings(client, &client.context.cwd)?.thread_defaults().map_err(Error::invalid)?.model;
    let default = models.iter().position(|model| Some(&model.model) == chosen.as_ref());
    let default = default.or_else(|| models.iter().position(|model| model.is_default)).unwrap_or(0);
    models.iter_mut().enumerate().for_each(|(index, model)| model.is_default = index == default);
    models.retain(|model| !model.hidden || include_hidden == Some(true));
    super::page_of(models, &request.fields())
}

pub async fn providers(hub: &Hub, request: &Request) -> Result<Fields> {
    if has_codex(&request.client) {
        return Ok(Fields::split(&passthrough::call(hub, &request.client, &request.method, request.fields()).await?));
    }
    let provider = &hub.agents.claude.capabilities().provider;
    Ok(field("data", [(); 0]).with("defaultProviderId", provider).with("canChangeDefault", false))
}

/// Codex's own account, which nobody needs who has another agent.
pub async fn account(hub: &Hub, request: &Request) -> Result<Fields> {
    let client = &request.client;
    let has_other =
        Catalog::load(hub, &client.context)?.available().iter().any(|agent| agent.id() != hub.agents.codex.id());
    let account = match passthrough::call(hub, client, &request.method, request.fields()).await {
        Ok(account) => Fields::split(&account),
        Err(error) if has_codex(client) && !has_other => return Err(error),
        Err(_) => field("account", ()).with("requiresOpenaiAuth", false),
    };
    let is_signed_out = account.get::<Fields>("account").is_none();
    Ok(if has_other && is_signed_out { account.with("requiresOpenaiAuth", false) } else { account })
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct FolderSkills {
    cwd: PathBuf,
    skills: Vec<Value>,
    errors: Vec<Value>,
}

/// Both programs' skills for each folder. Where a name is in both, Codex's is listed.
pub async fn skills(hub: &Hub, request: &Request) -> Result<Fields> {
    #[derive(Deserialize)]
    struct Params {
        #[serde(default)]
        cwds: Vec<PathBuf>,
    }
    let (Params { mut cwds }, context) = (request.parse()?, &request.client.context);
    if cwds.is_empty() {
        cwds.push(context.cwd.clone());
    }
    let params = request.fields().with("cwds", &cwds);
    let agents: [&dyn Agent; 2] = [&*hub.agents.codex, &*hub.agents.claude];
    let answers = join_all(agents.map(|agent| agent.call(context, &request.method, params.clone()))).await;
    let mut folders: Vec<_> = cwds.into_iter().map(|cwd| FolderSkills { cwd, ..FolderSkills::default() }).collect();
    for answer in answers.into_iter().flatten() {
        for (folder, listed) in
            folders.iter_mut().zip(Fields::split(&answer).get::<Vec<FolderSkills>>("data").unwrap_or_default())
        {
            let taken: Vec<Option<Value>> = folder.skills.iter().map(|skill| skill.get("name").cloned()).collect();
            folder
                .skills
                .extend(listed.skills.into_iter().filter(|skill| !taken.contains(&skill.get("name").cloned())));
            folder.errors.extend(listed.errors);
        }
    }
    Ok(field("data", folders))
}
