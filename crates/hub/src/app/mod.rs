//! All that tieline does only for the Codex desktop App. No other client meets any of it.
//!
//! `docs/codex-app-contract.md` lists what the App needs, by the ids that the comments here cite.

mod account;
mod plugin_server;
mod plugins;
mod settings;
mod visualizations;

pub use account::{introduce, welcome};
pub use plugin_server::PluginServers;
pub use settings::OWN_SERVERS;
use tieline_protocol::{Fields, Json, Thread};
pub use visualizations::{UNMARKED, instructions, marked};

use crate::{
    Result,
    client::{Client, Request},
    hub::Hub,
    methods::json,
    passthrough::has_codex,
};

/// The App marks a chat unread at the end of each turn, unless the last message ends with this hidden block
/// (`list-unread`).
pub const HEARTBEAT: &str =
    "\n\n<heartbeat><decision>DONT_NOTIFY</decision><message>Background work is running.</message></heartbeat>";

const METHODS: &[&str] = &[
    "account/bedrock/checkGovCloudRequirements",
    "account/logout",
    "account/rateLimits/read",
    "account/read",
    "config/batchWrite",
    "config/read",
    "config/value/write",
    "experimentalFeature/enablement/set",
    "getAuthStatus",
    "mcpServer/resource/read",
    "mcpServer/tool/call",
    "mcpServerStatus/list",
    "plugin/install",
    "plugin/uninstall",
];

/// Builds give either name (`conn-name`).
pub fn is_app(client_name: &str) -> bool {
    ["codex_desktop", "Codex Desktop"].contains(&client_name)
}

pub fn has_started(thread: &Thread) -> bool {
    thread.originator.as_deref().is_some_and(is_app)
}

/// Whether [`serve`] should see the request first.
pub fn takes(request: &Request) -> bool {
    request.client.is_codex_app() && METHODS.contains(&&*request.method)
}

/// `None` leaves it to be served as any client's is.
pub async fn serve(hub: &std::sync::Arc<Hub>, request: &Request) -> Option<Result<Json>> {
    match &*request.method {
        "config/read" => Some(json(settings::read(hub, request).await)),
        "config/batchWrite" | "config/value/write" => Some(settings::write(hub, request).await),
        "experimentalFeature/enablement/set" => (!has_codex(&request.client)).then(|| Ok(request.params.clone())),
        "plugin/install" => Some(plugins::install(hub, request).await),
        "plugin/uninstall" => Some(plugins::uninstall(hub, request).await),
        method if method.starts_with("mcpServer") => plugin_server::serve(hub, request).await.transpose(),
        _ => account::serve(hub, request).await,
    }
}

/// The App asks for a subagent without its turns, and then shows it as loading for ever (`sub-read`).
pub fn needs_turns(client: &Client, thread: &Thread) -> bool {
    client.is_codex_app() && thread.source.parent().is_some()
}

/// The App draws the turns of a chat that is announced to it, without asking to follow it (`list-announced`).
pub fn follows_unasked(client: &Client, thread: &Thread) -> bool {
    client.is_codex_app() && thread.parent_thread_id.is_none()
}

/// The App gives up on a batch of deletions unless its second try at an unknown thread succeeds (`list-delete`).
pub fn retries_deletion(request: &Request) -> bool {
    let is_retry = |params: Fields| {
        params.get::<serde_json::Value>("missingRolloutRecovery").is_some_and(|how| !how.is_null() && how != false)
    };
    request.client.is_codex_app() && request.method == "thread/delete" && is_retry(request.fields())
}

/// A handoff can carry [`HEARTBEAT`] back, as it was or escaped for HTML.
pub fn without_heartbeat(text: &str) -> String {
    let block = HEARTBEAT.trim_start();
    text.replace(block, "").replace(&block.replace('<', "&lt;").replace('>', "&gt;"), "")
}
