//! Who pays for Codex's turns, and how much is left.

use serde::Deserialize;
use serde_json::json;
use tieline_protocol::{AccountKind, Error, methods::LimitWindow};

use super::server::Server;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Login {
    account: Option<Account>,
    requires_openai_auth: bool,
}

#[derive(Deserialize)]
struct Account {
    r#type: String,
}

pub async fn is_signed_out(server: &Server) -> bool {
    let login = server.ask::<Login>("account/read", json!({})).await;
    login.is_ok_and(|login| login.requires_openai_auth && login.account.is_none())
}

pub async fn kind(server: &Server) -> AccountKind {
    let Ok(answer) = server.ask::<Login>("account/read", json!({})).await else { return AccountKind::Unknown };
    match (answer.account.as_ref().map(|account| account.r#type.as_str()), answer.requires_openai_auth) {
        (Some("amazonBedrock" | "gcp"), _) => AccountKind::CloudProvider,
        (_, false) => AccountKind::Endpoint,
        (Some("chatgpt"), true) => AccountKind::Subscription,
        (Some("apiKey"), true) => AccountKind::ApiKey,
        (_, true) => AccountKind::Unknown,
    }
}

/// Only a subscription has any.
pub async fn limits(server: &Server) -> Result<Vec<LimitWindow>, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        rate_limits: Windows,
    }
    #[derive(Deserialize)]
    struct Windows {
        primary: Option<LimitWindow>,
        secondary: Option<LimitWindow>,
    }
    if kind(server).await != AccountKind::Subscription {
        return Ok(Vec::new());
    }
    let Answer { rate_limits } = server.ask("account/rateLimits/read", ()).await?;
    Ok(rate_limits.primary.into_iter().chain(rate_limits.secondary).collect())
}
