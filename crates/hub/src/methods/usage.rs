//! What was spent, and what each account has left.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use jiff::{Timestamp, tz::TimeZone};
use tieline_protocol::{
    Error, Tokens,
    methods::{AgentLimits, UsageGrouping, UsageParams, UsageResponse, UsageRow},
};

use crate::{Result, catalog::Catalog, client::Client, hub::Hub};

pub async fn read(hub: &Hub, client: &Client, params: UsageParams) -> Result<UsageResponse> {
    let zone = params.time_zone.as_deref().map_or(Ok(TimeZone::UTC), TimeZone::get);
    let zone = zone.map_err(|cause| Error::invalid(format_args!("timeZone: {cause}")))?;
    let sums = hub.store.read(move |reader| {
        let mut sums: BTreeMap<_, (u64, Tokens)> = BTreeMap::new();
        reader.spending(params.since_ms.unwrap_or(0), |spent| {
            let key = match params.by {
                UsageGrouping::Model => spent.facts.model,
                UsageGrouping::Day => {
                    zone.to_datetime(Timestamp::from_millisecond(spent.at_ms).unwrap_or_default()).date().to_string()
                }
                UsageGrouping::Project => spent.cwd.display().to_string(),
            };
            let (turns, tokens) = sums.entry((key, spent.facts.agent, spent.facts.account)).or_default();
            *turns += 1;
            *tokens += spent.facts.tokens;
        })?;
        Ok(sums)
    });
    let rows = sums.await?.into_iter().map(|((key, agent, account), (turns, tokens))| UsageRow {
        key,
        agent,
        account,
        turns,
        tokens,
    });

    let agents = if params.without_limits { Vec::new() } else { Catalog::load(hub, &client.context)?.available() };
    let limits = join_all(agents.iter().map(async |agent| {
        let limits = agent.limits(&client.context).await;
        let error = limits.as_ref().err().map(ToString::to_string);
        let limits = limits.unwrap_or_default();
        AgentLimits { agent: agent.id().clone(), windows: limits.windows, credits: limits.credits, error }
    }));
    Ok(UsageResponse { rows: rows.collect(), limits: limits.await })
}
