//! The Codex desktop App does not run on Linux. These play its part, as `docs/codex-app-contract.md` describes it.

mod host;
mod leaders;
mod link;
mod methods;
mod plugins;
mod remote;
mod settings;
mod sidebar;
mod tools;
mod turns;

use testkit::{Client, Value, World, json};

fn introduction() -> Value {
    let unwanted = ["warning", "thread/compacted", "thread/closed", "project/changed", "command/exec/outputDelta"];
    json!({
        "clientInfo": {"name": "Codex Desktop", "version": "26.1111"},
        "capabilities": {"experimentalApi": true, "optOutNotificationMethods": unwanted},
    })
}

async fn app(world: &World) -> Client {
    let app = world.connect(&mut world.tieline(["codex", "app-server", "--analytics-default-enabled"]));
    app.initialize(introduction()).await;
    app
}

async fn refusal(client: &Client, method: &str, params: Value) -> String {
    let error = client.try_call(method, params).await.expect_err(method);
    assert_eq!(error.code, -32600, "{error:?}");
    error.message
}

async fn set(client: &Client, key: &str, value: Value) {
    client
        .call("config/batchWrite", json!({"edits": [{"keyPath": key, "value": value, "mergeStrategy": "replace"}]}))
        .await;
}
