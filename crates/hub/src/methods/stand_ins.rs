//! What clients read at start-up about Codex's own features, for a machine that has no Codex.

use serde_json::{Value, json};
use tieline_protocol::SandboxMode;

pub fn answer(method: &str) -> Option<Value> {
    Some(match method {
        "configRequirements/read" => json!({"requirements": null}),
        "account/bedrock/checkGovCloudRequirements" => json!({"isGovCloud": false, "shouldWarn": false}),
        "account/rateLimits/read" => json!({"rateLimits": {}}),
        "collaborationMode/list" => {
            json!({"data": [{"name": "Plan", "mode": "plan"}, {"name": "Default", "mode": "default"}]})
        }
        "permissionProfile/list" => {
            json!({"data": SandboxMode::ALL.map(|mode| json!({"id": mode.profile(), "allowed": true}))})
        }
        "plugin/installed" | "plugin/list" => json!({"marketplaces": []}),
        "app/list" | "experimentalFeature/list" | "hooks/list" | "mcpServerStatus/list" | "threadSection/list" => {
            json!({"data": []})
        }
        _ => return None,
    })
}
