//! Who pays for Codex's turns, and how much is left.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;
use tieline_protocol::{AccountKind, Error, methods::LimitWindow};

use super::server::Server;
use crate::Limits;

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

/// The limits of the whole account, or of one model.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bucket {
    limit_id: Option<String>,
    limit_name: Option<String>,
    primary: Option<LimitWindow>,
    secondary: Option<LimitWindow>,
    credits: Option<Credits>,
    individual_limit: Option<SpendControl>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credits {
    has_credits: bool,
    unlimited: bool,
    balance: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpendControl {
    used: String,
    limit: String,
    remaining_percent: f64,
    resets_at: i64,
}

/// Only a subscription has any.
pub async fn limits(server: &Server) -> Result<Limits, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        rate_limits: Bucket,
        rate_limits_by_limit_id: Option<BTreeMap<String, Bucket>>,
    }
    if kind(server).await != AccountKind::Subscription {
        return Ok(Limits::default());
    }
    let Answer { rate_limits: account, rate_limits_by_limit_id } = server.ask("account/rateLimits/read", ()).await?;
    let mut windows = Vec::from_iter(account.primary.into_iter().chain(account.secondary));
    for (id, bucket) in rate_limits_by_limit_id.into_iter().flatten() {
        if id != account.limit_id.as_deref().unwrap_or("codex") {
            let name = Some(bucket.limit_name.unwrap_or(id));
            let own = bucket.primary.into_iter().chain(bucket.secondary);
            windows.extend(own.map(|window| LimitWindow { name: name.clone(), ..window }));
        }
    }
    windows.extend(account.individual_limit.map(|spending| LimitWindow {
        name: Some(format!("Spending, {} of {}", spending.used, spending.limit)),
        used_percent: 100.0 - spending.remaining_percent,
        window_duration_mins: None,
        resets_at: Some(spending.resets_at),
    }));
    let credits = account.credits.and_then(|credits| match credits.unlimited {
        true => Some("unlimited".to_owned()),
        false => credits.balance.filter(|_| credits.has_credits),
    });
    Ok(Limits { windows, credits })
}
