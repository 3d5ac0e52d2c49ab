//! Starting, loading, listing and deleting sessions.

use std::path::PathBuf;

use agent_client_protocol::v1::schema as acp;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value, json};
use tieline_client::{Client, Events, Hub};
use tieline_protocol::{
    Approval, CollaborationMode, Fields, ItemsView, Model, Policy, Sandbox, Settings, Thread, ThreadId, Turn, TurnId,
    TurnStatus,
    methods::{
        AgentListParams, AgentListResponse, Direction, Empty, Folders, Page, SortKey, ThreadListParams, TurnsListParams,
    },
    one_line,
};

use super::{Editor, NAME, Result, choices::Choices, failed, from_hub, invalid, session::Session, updates::Translator};

const TURNS_PER_PAGE: u32 = 50;
const TITLE_CHARS: usize = 100;

pub struct Opening {
    /// Those of `thread/start`, or with a `thread`, of `thread/resume`.
    params: Fields,
    thread: Option<ThreadId>,
    replays: bool,
}

/// A connection that follows one thread.
pub struct Following {
    pub client: Client,
    pub events: Events,
    pub opened: Opened,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    thread: Thread,
    cwd: PathBuf,
    model: String,
    reasoning_effort: Option<String>,
    approval_policy: Approval,
    sandbox: Sandbox,
    collaboration_mode: Option<CollaborationMode>,
    initial_turns_page: Option<Page<Turn>>,
}

impl Opened {
    pub fn settings(&self) -> Settings {
        Settings {
            cwd: self.cwd.clone(),
            model: self.model.clone(),
            effort: self.reasoning_effort.clone(),
            policy: Policy { sandbox: self.sandbox.clone(), approval: self.approval_policy, ..Policy::default() },
            collaboration_mode: self.collaboration_mode.clone().unwrap_or_default(),
            ..Settings::default()
        }
    }

    fn last_turn(&self) -> Option<&Turn> {
        self.initial_turns_page.as_ref()?.data.first()
    }

    pub fn running_turn(&self) -> Option<TurnId> {
        self.last_turn().filter(|turn| turn.status == TurnStatus::InProgress).map(|turn| turn.id.clone())
    }
}

impl Opening {
    pub fn new(cwd: PathBuf, servers: Vec<acp::McpServer>, model: Option<String>) -> Result<Self> {
        let params = with_servers(servers)?.with("cwd", cwd).with("model", model);
        Ok(Self { params, thread: None, replays: false })
    }

    /// The thread keeps its own folder.
    pub fn existing(id: &acp::SessionId, servers: Vec<acp::McpServer>, replays: bool) -> Result<Self> {
        Ok(Self { params: with_servers(servers)?, thread: Some(id.to_string().into()), replays })
    }

    pub async fn open(mut self, hub: Hub, editor: Editor) -> Result<Session> {
        let following = self.follow(&hub, false).await?;
        let Following { client, opened, .. } = &following;
        let (thread, settings) = (opened.thread.id.clone(), opened.settings());
        let listing = AgentListParams { cwd: Some(settings.cwd.clone()), check_logins: false };
        let AgentListResponse { mut agents, defaults, default_agent } =
            client.call(&listing).await.map_err(from_hub)?;
        // An agent can run a model that it does not list.
        if let Some(agent) = agents.iter_mut().find(|agent| agent.id == default_agent)
            && !defaults.model.is_empty()
            && agent.models.iter().all(|listed| listed.model != defaults.model)
        {
            agent.models.push(Model::new(&defaults.model, &defaults.model, "From your settings", &[]));
        }

        let (id, mut translator) = (acp::SessionId::new(thread.as_str()), Translator::default());
        if let Some(last) = opened.last_turn().filter(|_| self.replays) {
            let mut show =
                |turn: &Turn| translator.replay(turn).into_iter().for_each(|update| editor.show(&id, update));
            turns_before(client, &thread, &last.id, &mut show).await?;
            show(last);
            editor.show(
                &id,
                acp::SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title(&opened.thread))),
            );
        }
        self.params.retain(|name, _| name == "config");
        self.thread = Some(thread.clone());
        Ok(Session::new(hub, editor, thread, self, following, Choices { agents, settings }, translator))
    }

    /// The last turn is read in one step with the subscription, so nothing of it is missed or shown twice.
    /// If it `is_patient`, it waits for a host that is down.
    pub async fn follow(&self, hub: &Hub, is_patient: bool) -> Result<Following> {
        let (client, events) = hub.reconnect(NAME, (!is_patient).then_some(0)).await.map_err(from_hub)?;
        let opened = match &self.thread {
            None => call(&client, "thread/start", &self.params).await?,
            Some(thread) => {
                let page = json!({"limit": 1, "sortDirection": "desc", "itemsView": "full"});
                let params = self.params.clone().with("threadId", thread).with("excludeTurns", true);
                call(&client, "thread/resume", &params.with("initialTurnsPage", page)).await?
            }
        };
        Ok(Following { client, events, opened })
    }
}

impl Following {
    /// The stored turns from `first` on.
    pub async fn turns_from(&self, first: &TurnId) -> Result<Vec<Turn>> {
        let (Some(last), mut turns) = (self.opened.last_turn(), Vec::new()) else { return Ok(Vec::new()) };
        if last.id != *first {
            let keep = |turn: &Turn| turns.extend((turn.id == *first || !turns.is_empty()).then(|| turn.clone()));
            turns_before(&self.client, &self.opened.thread.id, &last.id, keep).await?;
        }
        turns.push(last.clone());
        Ok(turns)
    }
}

/// Calls one of the methods that are in Codex's own terms.
pub async fn call<T: DeserializeOwned>(client: &Client, method: &str, params: &Fields) -> Result<T> {
    serde_json::from_str(client.call_raw(method, params).await.map_err(from_hub)?.get()).map_err(failed)
}

async fn turns_before(client: &Client, thread: &ThreadId, end: &TurnId, mut show: impl FnMut(&Turn)) -> Result<()> {
    let mut params = TurnsListParams {
        thread_id: thread.clone(),
        cursor: None,
        limit: Some(TURNS_PER_PAGE),
        sort_direction: Some(Direction::Asc),
        items_view: Some(ItemsView::Full),
    };
    loop {
        let Page { data, next_cursor, .. } = client.call(&params).await.map_err(from_hub)?;
        let earlier = data.iter().take_while(|turn| turn.id != *end).count();
        data[..earlier].iter().for_each(&mut show);
        if earlier < data.len() || next_cursor.is_none() {
            return Ok(());
        }
        params.cursor = next_cursor;
    }
}

pub async fn list(hub: &Hub, request: acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse> {
    let (there, cwd) = request.cwd.map(|cwd| place(hub, cwd)).transpose()?.unzip();
    let hub = there.unwrap_or_else(|| hub.anywhere());
    let params = ThreadListParams {
        cwd: cwd.map(Folders::One),
        cursor: request.cursor,
        sort_key: Some(SortKey::RecencyAt),
        ..ThreadListParams::default()
    };
    let (client, _) = hub.connect(NAME).await.map_err(from_hub)?;
    let page = client.call(&params).await.map_err(from_hub)?;
    let sessions = page.data.iter().map(|thread| {
        let updated = jiff::Timestamp::from_second(thread.recency_at.unwrap_or(thread.updated_at));
        acp::SessionInfo::new(thread.id.to_string(), &thread.cwd)
            .title(title(thread))
            .updated_at(updated.ok().map(|time| time.to_string()))
    });
    Ok(acp::ListSessionsResponse::new(sessions.collect()).next_cursor(page.next_cursor))
}

/// ACP asks only that a deleted session leaves the list, and other clients share the thread.
pub async fn archive(hub: &Hub, session: &acp::SessionId) -> Result<Empty> {
    let (client, _) = hub.connect(NAME).await.map_err(from_hub)?;
    let named = Fields::default().with("includedThreadIds", [session]);
    // One that is gone already is no error.
    for thread in call::<Page<Thread>>(&client, "thread/list", &named).await?.data {
        call::<IgnoredAny>(&client, "thread/archive", &Fields::default().with("threadId", thread.id)).await?;
    }
    Ok(Empty {})
}

fn title(thread: &Thread) -> String {
    one_line(thread.name.as_deref().unwrap_or(&thread.preview), TITLE_CHARS)
}

/// The hub for one of the editor's folders, and what that is called there.
///
/// A thread that starts in a terminal has its folder's real path, and both must be on one list.
pub fn place(hub: &Hub, folder: PathBuf) -> Result<(Hub, PathBuf)> {
    match folder.is_absolute() {
        true => Ok(hub.for_local_folder(folder.canonicalize().unwrap_or(folder))),
        false => Err(invalid(format_args!("cwd: {} is relative; give an absolute path", folder.display()))),
    }
}

/// The editor's MCP servers as a thread's `config`, which has Codex's form for every agent.
fn with_servers(servers: Vec<acp::McpServer>) -> Result<Fields> {
    let mut config = Map::new();
    for server in servers {
        let (name, entry) = match server {
            acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
                let env = Value::from_iter(env.into_iter().map(|variable| (variable.name, variable.value)));
                (name, json!({"command": command, "args": args, "env": env}))
            }
            acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => {
                let headers = Value::from_iter(headers.into_iter().map(|header| (header.name, header.value)));
                (name, json!({"url": url, "http_headers": headers}))
            }
            _ => return Err(invalid("mcpServers: Codex cannot use a server over SSE; use stdio or HTTP")),
        };
        // Editors allow any name, and Codex only these characters.
        let plain = name.replace(|sign: char| !sign.is_ascii_alphanumeric() && sign != '-', "_");
        if plain.is_empty() || config.insert(format!("mcp_servers.{plain}"), entry).is_some() {
            return Err(invalid(format_args!("mcpServers: the name {name:?} is empty or taken; rename that server")));
        }
    }
    Ok(Fields::default().with("config", Some(config).filter(|config| !config.is_empty())))
}
