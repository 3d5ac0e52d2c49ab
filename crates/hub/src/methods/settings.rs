//! The settings that Codex clients read and write. They are Codex's own, but for a model that it could not run.

use std::path::PathBuf;

use serde::Deserialize;
use tieline_agents::Agent;
use tieline_config::{ClientSettings, Config, Edit, is_trusted};
use tieline_protocol::{Error, Fields, Json, to_json, whole_path};

use crate::{
    Result,
    catalog::Catalog,
    client::Request,
    hub::{Hub, blocking},
    passthrough::{self, has_codex},
    thread::{field, shared_servers},
};

const MODEL: &str = "model";
const EFFORT: &str = "model_reasoning_effort";

pub async fn read(hub: &Hub, request: &Request) -> Result<Fields> {
    let client = &request.client;
    let cwd = whole_path(&client.context.cwd, request.fields().get::<String>("cwd").unwrap_or_default());
    let catalog = Catalog::load(hub, &client.context)?;
    let ours = catalog.client_settings(client, &cwd)?;
    let answer = match has_codex(client) {
        true => Fields::split(&passthrough::call(hub, client, &request.method, request.fields()).await?),
        false => sources(hub, request)?.with("config", &ours),
    };
    let (chosen, mut config) =
        (ours.thread_defaults().map_err(Error::invalid)?, answer.get::<Fields>("config").unwrap_or_default());
    let is_overridden = client.overrides_model();
    if let Some(model) =
        chosen.model.filter(|model| is_overridden || catalog.config.model.is_some() || !catalog.is_codex_model(model))
    {
        config = config.with(MODEL, model).with(EFFORT, chosen.effort);
    }
    // The terminal UI would ask again about a folder that the user has answered for here or in Claude Code.
    let (context, name, settings) = (client.context.clone(), cwd.to_string_lossy().into_owned(), catalog.config);
    let trusted = blocking(move || {
        let is_answered = settings.for_folder(&context.environment, &cwd, |folder| folder.trusted).is_some();
        Some(is_trusted(&settings, &context.environment, &cwd)).filter(|&trusted| trusted || is_answered)
    });
    let projects = config.get::<Fields>("projects").unwrap_or_default();
    if let Some(trusted) = trusted.await?.filter(|_| projects.get::<Fields>(&name).is_none()) {
        config
            .set("projects", projects.with(&name, field("trust_level", if trusted { "trusted" } else { "untrusted" })));
    }
    Ok(answer.with("config", config))
}

/// Clients save an MCP server to the file that these name.
fn sources(hub: &Hub, request: &Request) -> Result<Fields> {
    let environment = &request.client.context.environment;
    let file = field("type", "user").with("file", ClientSettings::path(&hub.home, environment));
    let (source, saved) = (field("name", file).with("version", ""), ClientSettings::load(&hub.home, environment)?);
    let layers = (request.fields().get("includeLayers") == Some(true)).then(|| [source.clone().with("config", saved)]);
    Ok(field("origins", field("mcp_servers", source)).with("layers", layers))
}

/// Serves `mcpServerStatus/list` with the servers that a new Claude thread would have.
pub async fn claude_servers(hub: &Hub, request: &Request) -> Result<Json> {
    let context = &request.client.context;
    let shared = shared_servers(&Config::load(&hub.home)?, context, &Fields::default())?;
    hub.agents.claude.call(context, &request.method, request.fields().with("mcpServers", shared)).await
}

pub fn edits(request: &Request) -> Result<Vec<Edit>> {
    #[derive(Deserialize)]
    struct Batch {
        edits: Vec<Edit>,
    }
    Ok(if request.method == "config/batchWrite" { request.parse::<Batch>()?.edits } else { vec![request.parse()?] })
}

pub async fn write(hub: &Hub, request: &Request) -> Result<Json> {
    let (client, mut params, mut edits) = (&request.client, request.fields(), edits(request)?);
    let catalog = Catalog::load(hub, &client.context)?;
    let picked = edits.iter().rfind(|edit| edit.key_path == MODEL).map(|edit| edit.value.as_str().map(str::to_owned));
    let model = picked.clone().unwrap_or(catalog.config.model.clone());
    // Plain `codex` would ask OpenAI for such a model, so the choice stays in our home.
    let is_ours = model.is_some_and(|model| !catalog.is_codex_model(&model));
    let ours: Vec<Edit> = edits.extract_if(.., |edit| is_ours && [MODEL, EFFORT].contains(&&*edit.key_path)).collect();

    let mut answer = to_json(&field("status", "ok").with("version", "").with("filePath", hub.home.config()));
    if !edits.is_empty() && has_codex(client) {
        params.retain(|name, _| !["keyPath", "value", "mergeStrategy"].contains(&name));
        answer = passthrough::call(hub, client, "config/batchWrite", params.with("edits", edits)).await?;
    } else if !edits.is_empty() {
        let path = ClientSettings::path(&hub.home, &client.context.environment);
        if params.get::<PathBuf>("filePath").is_some_and(|named| named != path) {
            return Err(Error::invalid(format_args!("filePath: only {} can be written", path.display())));
        }
        ClientSettings::save(&hub.home, &client.context.environment, &edits)?;
        answer = to_json(&Fields::split(&answer).with("filePath", path));
    }
    for edit in ours {
        Config::save(&hub.home, if edit.key_path == MODEL { "model" } else { "effort" }, edit.value.as_str())?;
    }
    if picked.is_some() && !is_ours && catalog.config.model.is_some() {
        ["model", "effort"].into_iter().try_for_each(|key| Config::save(&hub.home, key, None))?;
    }
    Ok(answer)
}
