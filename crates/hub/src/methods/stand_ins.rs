//! What clients read about Codex's own features, for a machine or a thread that has no Codex.

use serde_json::{Value, json};
use tieline_config::{ClientSettings, Config};
use tieline_protocol::SandboxMode;

use crate::{client::Request, hub::Hub};

pub fn answer(hub: &Hub, request: &Request) -> Option<Value> {
    Some(match &*request.method {
        "configRequirements/read" => json!({"requirements": null}),
        "getAuthStatus" => json!({"authMethod": null, "authToken": null, "requiresOpenaiAuth": false}),
        "account/bedrock/checkGovCloudRequirements" => json!({"isGovCloud": false, "shouldWarn": false}),
        "account/gatewayOAuth/read" => {
            json!({"providerId": "claude-code", "providerName": "Claude Code", "required": false})
        }
        "account/rateLimits/read" => json!({"rateLimits": {}}),
        "collaborationMode/list" => {
            json!({"data": [{"name": "Plan", "mode": "plan"}, {"name": "Default", "mode": "default"}]})
        }
        "permissionProfile/list" => {
            json!({"data": SandboxMode::ALL.map(|mode| json!({"id": mode.profile(), "allowed": true}))})
        }
        "modelProvider/capabilities/read" => json!({"imageGeneration": false, "webSearch": true}),
        "remoteControl/status/read" => json!({"status": "disabled", "serverName": "tieline", "installationId": ""}),
        "server/diagnostics" => {
            let (threads, turns) = hub.threads.counts();
            let gauges =
                json!([{"name": "core.threads.live", "value": threads}, {"name": "core.turns.active", "value": turns}]);
            json!({"process": {"id": std::process::id()}, "gauges": gauges})
        }
        "plugin/installed" | "plugin/list" => json!({"marketplaces": []}),
        "experimentalFeature/list" => json!({"data": Vec::from_iter(memories(hub, request))}),
        "app/read" => {
            json!({"apps": [], "missingAppIds": request.fields().get::<Vec<String>>("appIds").unwrap_or_default()})
        }
        "app/installed" => json!({"apps": []}),
        "thread/metadata/list" => json!({"data": [], "unavailableTurnIds": []}),
        "app/list" | "hooks/list" | "mcpServerStatus/list" | "threadSection/list" => json!({"data": []}),
        // There is no rollout to compress, and each turn takes up the servers as they are then.
        "rollout/compress" | "config/mcpServer/reload" => json!({}),
        _ => return None,
    })
}

/// It is listed only while its switches have an effect.
fn memories(hub: &Hub, request: &Request) -> Option<Value> {
    Config::load(&hub.home).ok().filter(|config| config.app.memories)?;
    let enabled = ClientSettings::load(&hub.home, &request.client.context.environment).ok()?.get("features.memories");
    Some(json!({
        "name": "memories", "stage": "beta", "displayName": "Memories", "description": "Claude Code's auto-memory",
        "enabled": enabled == Some(true), "defaultEnabled": false,
    }))
}
