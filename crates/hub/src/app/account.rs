//! The App keeps all but OpenAI's models out of its menu, unless the account is a Bedrock one (`acct-bedrock`).
//! So it is told of such an account. Codex's own login, limits and features stay as they are behind it.

use serde_json::json;
use tieline_agents::{Agent, Context};
use tieline_config::Program;
use tieline_protocol::{Error, Fields, Json, encode_notification, methods::InitializeParams, to_json};

use crate::{
    Result,
    catalog::Catalog,
    client::{Client, Request},
    hub::Hub,
    passthrough::{self, has_codex},
};

const BEDROCK: &str = "amazonBedrock";

fn is_masked(hub: &Hub, context: &Context) -> bool {
    Catalog::load(hub, context).is_ok_and(|catalog| {
        let has_other = catalog.available().iter().any(|agent| agent.id() != hub.agents.codex.id());
        !catalog.has(Program::Codex) || (has_other && !catalog.config.app.real_account)
    })
}

/// Keeps Codex's news of its own account from the App. A limit's would raise a banner each time (`acct-rate-banner`).
pub fn introduce(hub: &Hub, context: &Context, introduction: &mut InitializeParams) {
    if super::is_app(&introduction.client_info.name) && is_masked(hub, context) {
        let unwanted =
            introduction.capabilities.get_or_insert_default().opt_out_notification_methods.get_or_insert_default();
        unwanted.extend(["account/updated", "account/rateLimits/updated"].map(str::to_owned));
    }
}

/// Without this after the handshake, the sidebar shows the user as signed out.
pub fn welcome(hub: &Hub, client: &Client) {
    if client.is_codex_app() && is_masked(hub, &client.context) {
        client.outbox.push(&encode_notification("account/updated", &json!({"authMode": "apikey", "planType": null})));
    }
}

pub async fn serve(hub: &Hub, request: &Request) -> Option<Result<Json>> {
    let (client, method) = (&request.client, &*request.method);
    if !is_masked(hub, &client.context) {
        return None;
    }
    let ask_codex = async |method, params| passthrough::call(hub, client, method, params).await.ok();
    let real = ask_codex("account/read", Fields::default()).await;
    let kind = real.and_then(|answer| Fields::split(&answer).get::<Fields>("account")?.get::<String>("type"));
    let answer = match method {
        _ if kind.as_deref() == Some(BEDROCK) && method != "account/rateLimits/read" => return None,
        "account/read" => json!({"account": {"type": BEDROCK}, "requiresOpenaiAuth": false}),
        // It finds its feature flags only if the two agree (`acct-auth-match`).
        "getAuthStatus" => json!({"authMethod": BEDROCK, "authToken": null, "requiresOpenaiAuth": false}),
        "account/bedrock/checkGovCloudRequirements" => json!({"isGovCloud": false, "shouldWarn": false}),
        "account/rateLimits/read" => match ask_codex(method, request.fields()).await {
            Some(limits) => return Some(Ok(limits)),
            None => json!({"rateLimits": {"primary": null, "secondary": null}}),
        },
        // Nobody is signed in, which is what its preflight wants.
        "account/logout" if !has_codex(client) => json!({}),
        // It would end a login that the App is not shown, and offers no way back to.
        "account/logout" => {
            return Some(Err(Error::invalid(
                "this account only stands in for yours; to sign out of Codex, run `codex logout`",
            )));
        }
        _ => return None,
    };
    Some(Ok(to_json(&answer)))
}
