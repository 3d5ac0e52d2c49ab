//! Opening a connection, and looking after the hub.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::method;

/// A front's first request on the hub's socket. It has no `Debug`, because the environment holds secrets.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HelloParams {
    pub version: String,
    pub cwd: PathBuf,
    pub environment: BTreeMap<String, String>,
    /// `key=value` pairs, as given to `-c`.
    pub overrides: Vec<String>,
    pub transport: Transport,
    /// The process that the front only carries messages for. It can lower the connection's authority, never raise it.
    pub peer: Option<u32>,
    /// What the hub on the client's own machine says of it, where that is another. This too can only lower it.
    #[serde(default)]
    pub descent: Descent,
}
method!("tieline/hello": HelloParams => HubStatus);

/// Whether one of a hub's agents started a process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Descent {
    #[default]
    User,
    Agent,
    SandboxedAgent,
}

/// How the client reaches its front, which decides what its leaving means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Transport {
    /// Turns that it started and nobody else follows are interrupted, unless it set `keepTurns`.
    Stdio,
    /// Its turns go on.
    Socket,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HubStatus {
    pub version: String,
    pub pid: u32,
    /// Not counting the one that asks.
    pub clients: usize,
    /// Threads that are loaded.
    pub threads: usize,
    /// Threads with a turn or background work running.
    pub turns: usize,
    /// That of the client which has greeted it.
    #[serde(default)]
    pub descent: Descent,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HubStopParams {
    /// Refuse while any work is running.
    pub only_if_idle: bool,
}
method!("tieline/hub/stop": HubStopParams => HubStatus);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InitializeParams {
    pub client_info: ClientInfo,
    pub capabilities: Option<ClientCapabilities>,
    #[serde(default)]
    pub tieline: ClientOptions,
}
method!("initialize": InitializeParams => InitializeResponse);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClientInfo {
    pub name: String,
    pub version: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientCapabilities {
    pub experimental_api: bool,
    pub opt_out_notification_methods: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientOptions {
    pub keep_turns: bool,
    /// Whether its threads get a title from a side turn. By default Claude threads do, unless it is a Codex UI.
    pub titles: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InitializeResponse {
    pub user_agent: String,
    pub codex_home: PathBuf,
    pub platform_family: String,
    pub platform_os: String,
}
