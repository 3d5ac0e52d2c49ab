//! The MCP servers that draw the App's panels, such as Pull Requests (`pr-panel`). No model is given them.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_agents::{Child, Context, LineReader, LineWriter};
use tieline_config::{Config, Environment};
use tieline_protocol::{Error, Fields, Json, Message, RequestId, VERSION, to_json};
use tokio::{
    process::ChildStdout,
    sync::{Mutex as AsyncMutex, oneshot},
    time::timeout,
};

use super::plugins::{folder_of, read_json};
use crate::{
    Result,
    client::Request,
    hub::{Hub, blocking},
    local::LocalClient,
    registry::lock,
};

/// These would act on the desktop, or start a server of their own.
const NEVER_RUN: [&str; 2] = ["codex-app-tools", "browser-use"];
const USUAL_VARIABLES: &str = "HOME PATH SHELL USER LOGNAME LANG LC_ALL TERM TMPDIR TZ CODEX_MCP_NODE_PATH";
const SECRET_WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "_KEY", "APIKEY"];
const MAX_PAGES: usize = 100;
const ANSWER_TIME: Duration = Duration::from_mins(5);
const START_TIME: Duration = Duration::from_secs(30);

/// Each starts on first use, starts again if it has ended, and ends with the hub.
#[derive(Default)]
pub struct PluginServers(AsyncMutex<HashMap<(String, PathBuf, String), Arc<Server>>>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Definition {
    command: String,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    env_vars: Vec<String>,
    #[serde(skip)]
    folder: PathBuf,
}

/// `None` once the server has ended.
type Waiting = Arc<Mutex<Option<HashMap<i64, oneshot::Sender<Result<Json>>>>>>;

struct Server {
    _child: Child,
    writer: LineWriter,
    waiting: Waiting,
    /// Its answer to `initialize`.
    greeting: Fields,
}

pub async fn serve(hub: &Arc<Hub>, request: &Request) -> Result<Option<Json>> {
    let (mut plugins, context) = (Config::load(&hub.home)?.app.plugin_servers, request.client.context.clone());
    plugins.retain(|name| !NEVER_RUN.contains(&&**name));
    let mut definitions = blocking(move || {
        let chosen = plugins.iter().filter_map(|name| folder_of(&context, name));
        BTreeMap::from_iter(chosen.flat_map(|folder| definitions_in(&folder)))
    })
    .await?;
    let (mut params, context) = (request.fields(), &request.client.context);
    let named = params.get::<String>("server").or(params.get("serverName"));
    definitions.retain(|name, _| named.as_ref().is_none_or(|named| named == name) && name != "codex_app");
    let Some((name, definition)) = definitions.first_key_value() else { return Ok(None) };
    if request.method == "mcpServerStatus/list" {
        return list(hub, request, &definitions, named.is_some()).await.map(Some);
    }
    let server = hub.plugin_servers.running(hub, context, name, definition).await?;
    let mut meta = params.get::<Fields>("_meta").unwrap_or_default();
    params.get::<String>("threadId").into_iter().for_each(|thread| meta.set("threadId", thread));
    let (origin, tool) = (params.get::<String>("originCallId"), params.get::<String>("tool"));
    params.retain(|name, value| ["uri", "arguments"].contains(&name) && value.get() != "null");
    params.set("_meta", meta);
    Ok(Some(match &*request.method {
        "mcpServer/tool/call" => server.ask(hub, "tools/call", params.with("name", tool), ANSWER_TIME).await?,
        _ => to_json(
            &Fields::split(&server.ask(hub, "resources/read", params, ANSWER_TIME).await?).with("originCallId", origin),
        ),
    }))
}

/// The plugins' servers come first, on the first page of the rest.
async fn list(
    hub: &Arc<Hub>,
    request: &Request,
    definitions: &BTreeMap<String, Definition>,
    is_all: bool,
) -> Result<Json> {
    let (params, context) = (request.fields(), &request.client.context);
    let rest = match is_all {
        true => Fields::default(),
        false => Fields::split(&LocalClient::new(hub, context.clone()).call(&request.method, &params).await?),
    };
    let mut data = Vec::new();
    for (name, definition) in definitions.iter().filter(|_| params.get::<String>("cursor").is_none()) {
        let status = async { hub.plugin_servers.running(hub, context, name, definition).await?.status(hub).await };
        let failed = |error: Error| {
            Fields::of(&json!({"runtimeStatus": "failed", "toolsError": error.message, "tools": {}, "resources": []}))
        };
        let usual = Fields::of(&json!({"name": name, "authStatus": "unsupported", "resourceTemplates": []}));
        data.push(usual.merged(status.await.unwrap_or_else(failed)));
    }
    let others = rest.get::<Vec<Fields>>("data").into_iter().flatten();
    data.extend(others.filter(|other| other.get::<String>("name").is_none_or(|name| !definitions.contains_key(&name))));
    Ok(to_json(&rest.with("data", data)))
}

fn definitions_in(folder: &Path) -> Vec<(String, Definition)> {
    let manifest = read_json::<Fields>(&folder.join(".codex-plugin/plugin.json")).unwrap_or_default();
    let file = folder.join(manifest.get::<PathBuf>("mcpServers").unwrap_or(".mcp.json".into()));
    let servers = read_json::<Fields>(&file).and_then(|file| file.get::<BTreeMap<String, Definition>>("mcpServers"));
    let on_stdio = servers.into_iter().flatten().filter(|(_, definition)| !definition.command.is_empty());
    on_stdio.map(|(name, definition)| (name, Definition { folder: folder.to_owned(), ..definition })).collect()
}

impl Definition {
    /// The plugin finds the user's GitHub login itself, as in `gh`'s own files. No token is passed to it.
    fn variables(&self, environment: &Environment) -> BTreeMap<String, String> {
        let is_secret = |name: &&str| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
        let names =
            USUAL_VARIABLES.split(' ').chain(self.env_vars.iter().map(String::as_str)).filter(|name| !is_secret(name));
        let node = environment
            .executables("node")
            .next()
            .map(|node| ("CODEX_MCP_NODE_PATH".to_owned(), node.display().to_string()));
        let kept = names.filter_map(|name| Some((name.to_owned(), environment.get(name)?.to_owned())));
        node.into_iter().chain(kept).chain(self.env.clone()).collect()
    }
}

impl PluginServers {
    async fn running(&self, hub: &Hub, context: &Context, name: &str, definition: &Definition) -> Result<Arc<Server>> {
        let key = (name.to_owned(), definition.folder.clone(), context.environment.fingerprint().to_owned());
        let mut all = self.0.lock().await;
        all.retain(|_, server| lock(&server.waiting).is_some());
        if !all.contains_key(&key) {
            all.insert(key.clone(), Arc::new(Server::start(hub, context, definition).await?));
        }
        Ok(all[&key].clone())
    }
}

impl Server {
    async fn start(hub: &Hub, context: &Context, definition: &Definition) -> Result<Self> {
        let Definition { command, args, folder, .. } = definition;
        let (child, mut pipes) =
            Child::spawn(context, Path::new(command), args, &definition.variables(&context.environment), folder)
                .map_err(|cause| {
                    Error::failed(format_args!("cannot start {command} in {}: {cause}", folder.display()))
                })?;
        tokio::spawn(async move { tokio::io::copy(&mut pipes.stderr, &mut tokio::io::sink()).await });
        let (writer, waiting) = (LineWriter::new(pipes.stdin), Arc::new(Mutex::new(Some(HashMap::new()))));
        tokio::spawn(read(LineReader::new(pipes.stdout), writer.clone(), waiting.clone()));
        let mut server = Self { _child: child, writer, waiting, greeting: Fields::default() };
        let client = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "tieline", "version": VERSION}});
        server.greeting = Fields::split(&server.ask(hub, "initialize", Fields::of(&client), START_TIME).await?);
        send(&server.writer, json!({"method": "notifications/initialized"}));
        Ok(server)
    }

    async fn ask(&self, hub: &Hub, method: &str, params: Fields, limit: Duration) -> Result<Json> {
        let (id, (sender, answer)) = (hub.next_number(), oneshot::channel());
        lock(&self.waiting).as_mut().map(|waiting| waiting.insert(id, sender));
        send(&self.writer, json!({"id": id, "method": method, "params": params}));
        let answer = timeout(limit, answer).await;
        lock(&self.waiting).as_mut().map(|waiting| waiting.remove(&id));
        match answer {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(Error::failed("the plugin's server has ended; try again, which starts it anew")),
            Err(_) => Err(Error::failed(format_args!("the plugin's server did not answer {method}; try again"))),
        }
    }

    async fn status(&self, hub: &Hub) -> Result<Fields> {
        let listed = async |method, name| {
            let (mut all, mut params) = (Vec::<Fields>::new(), Fields::default());
            for _ in 0..MAX_PAGES {
                let page = Fields::split(&self.ask(hub, method, params, START_TIME).await?);
                all.extend(page.get::<Vec<Fields>>(name).unwrap_or_default());
                let Some(cursor) = page.get::<String>("nextCursor") else { break };
                params = Fields::default().with("cursor", cursor);
            }
            Result::Ok(all)
        };
        let tools = listed("tools/list", "tools").await?.into_iter();
        let tools = BTreeMap::from_iter(tools.filter_map(|tool| Some((tool.get::<String>("name")?, tool))));
        let resources = listed("resources/list", "resources").await.unwrap_or_default();
        let status =
            Fields::default().with("runtimeStatus", "connected").with("tools", tools).with("resources", resources);
        Ok(status.with("serverInfo", self.greeting.get::<Json>("serverInfo")))
    }
}

fn send(writer: &LineWriter, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    writer.send(format!("{message}\n").into());
}

async fn read(mut reader: LineReader<ChildStdout>, writer: LineWriter, waiting: Waiting) {
    while let Some(lines) = reader.next().await {
        for line in &lines {
            match Message::parse(line) {
                Ok(Message::Response { id: Some(RequestId::Number(id)), result }) => {
                    let waiter = lock(&waiting).as_mut().and_then(|waiting| waiting.remove(&id));
                    waiter.map(|waiter| {
                        waiter.send(result.map(|result| result.to_owned().into()).map_err(Error::failed))
                    });
                }
                Ok(Message::Request { id, method, .. }) if method == "ping" => {
                    send(&writer, json!({"id": id, "result": {}}))
                }
                Ok(Message::Request { id, method, .. }) => {
                    send(&writer, json!({"id": id, "error": Error::unsupported(&method)}))
                }
                _ => {}
            }
        }
    }
    *lock(&waiting) = None;
}
