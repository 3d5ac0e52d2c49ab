//! Codex knows an MCP server's tools only while a thread with that server is loaded, and otherwise starts the server
//! before it asks the model. An empty thread that never has a turn saves each job that start.

use serde_json::json;
use tieline_protocol::SandboxMode;
use tokio::sync::oneshot;

use super::{messages::Recipient, server::Server, thread_config, user_config::UserConfig};
use crate::McpServer;

/// The thread lasts as long as the process.
pub async fn keep(server: Server, tools: McpServer) {
    let kept = &server.shared.tool_lists;
    if !kept.lock().expect("nothing panics while holding it").insert(json!(tools).to_string()) {
        return;
    }
    let Ok(user) = UserConfig::read(&server, None, false).await else { return };
    let params = json!({
        "ephemeral": true,
        "permissions": SandboxMode::ReadOnly.profile(),
        "config": thread_config::for_tools_alone(&user, &tools),
    });
    server.send("thread/start", params, Recipient::Opener(oneshot::channel().0));
}
