//! The `hosts` of `config.toml`: asking all of them at once, and naming a thing on one as `ID@HOST`.

use std::{fs, time::Duration};

use futures_util::future::join_all;
use tieline_client::{Error, Hub};
use tieline_config::{Config, Host};
use tieline_protocol::methods::Method;
use tokio::time::{Instant, timeout};

use crate::{output, usage_error};

const GRACE: Duration = Duration::from_secs(1);
/// A host that has been silent gets only a glance for a while, so that it does not hold up every list.
const GLANCE: Duration = Duration::from_secs(1);
const SILENCE_IS_REMEMBERED: Duration = Duration::from_mins(2);

/// Each hub's answer with its host. Without `--host`, they are this machine's and those of all the hosts.
/// A host that cannot answer is named on stderr.
pub async fn survey<M: Method>(hub: &Hub, params: &M) -> anyhow::Result<Vec<(Option<String>, M::Response)>> {
    let ask = async |hub: &Hub| -> Result<_, Error> { Ok((name(hub), hub.call("tieline", params).await?)) };
    let Config { hosts, host_timeout, .. } =
        if hub.host().is_some() { Config::default() } else { Config::load(hub.home())? };
    let others = join_all(hosts.iter().map(async |host| {
        let mark = hub.home().cache().join(format!("silent-{host}"));
        let age = fs::metadata(&mark).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        let was_silent = age.is_some_and(|age| age < SILENCE_IS_REMEMBERED);
        let (patience, began) = (if was_silent { GLANCE.min(host_timeout) } else { host_timeout }, Instant::now());
        // The link's own limit comes first, and ends its `ssh`. This one is for a hub that is stuck.
        let answer = timeout(patience.saturating_add(GRACE), ask(&hub.on(host).anywhere().surveyed(patience))).await;
        let answer = answer.unwrap_or_else(|_| Err(Error::Unreachable(host.to_string(), "no answer".to_owned())));
        if answer.is_ok() {
            fs::remove_file(&mark).ok();
        } else if !was_silent && began.elapsed() > GLANCE {
            fs::create_dir_all(hub.home().cache()).and_then(|()| fs::write(&mark, "")).ok();
        }
        answer.inspect_err(|error| output::note(format_args!("warning: {host} is left out: {error}"))).ok()
    }));
    let own = hub.anywhere();
    let (own, others) = tokio::join!(ask(&own), others);
    Ok([own?].into_iter().chain(others.into_iter().flatten()).collect())
}

pub fn name(hub: &Hub) -> Option<String> {
    hub.host().map(Host::to_string)
}

pub fn address(id: impl std::fmt::Display, host: Option<&str>) -> String {
    host.map_or_else(|| id.to_string(), |host| format!("{id}@{host}"))
}

/// The hub that has what `reference` names. A closing `@HOST` is taken off it.
pub fn locate(hub: &Hub, reference: &mut String) -> anyhow::Result<Hub> {
    if !reference.contains('@') {
        return Ok(hub.anywhere());
    }
    let known = Vec::from_iter(hub.host().cloned().into_iter().chain(Config::load(hub.home())?.hosts));
    let Some((id, host)) = split(reference, &known) else { return Ok(hub.anywhere()) };
    if let Some(chosen) = hub.host().filter(|chosen| chosen.name != host.name) {
        return Err(usage_error(format!("{reference} is on {host}, and --host names {chosen}; leave --host out")));
    }
    *reference = id.to_owned();
    Ok(hub.on(&host).anywhere())
}

/// A thread's name can hold an `@` too, so only a known host counts, unless it follows a whole id.
fn split<'a>(reference: &'a str, known: &[Host]) -> Option<(&'a str, Host)> {
    let mut cuts = reference.trim().match_indices('@').map(|(at, _)| reference.trim().split_at(at));
    cuts.find_map(|(id, rest)| {
        let listed = known.iter().find(|host| host.name == rest[1..]).cloned();
        Some((id, listed.or_else(|| tieline_transcripts::session_id(id).and(rest[1..].parse().ok()))?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_host_or_a_whole_id_makes_an_address() {
        let known = ["big:src", "me@big"].map(|host| host.parse().unwrap());
        let parts = |reference| split(reference, &known).map(|(id, host)| (id, host.name));
        assert_eq!(parts("a3f9@big"), Some(("a3f9", "big".to_owned())));
        assert_eq!(parts("mail@home@me@big"), Some(("mail@home", "me@big".to_owned())));
        assert_eq!(parts("mail@home"), None);
        let id = "01a2d56f-daa4-7451-a17b-321b57b09613";
        assert_eq!(parts("01a2d56f-daa4-7451-a17b-321b57b09613@you@far"), Some((id, "you@far".to_owned())));
        assert_eq!(parts("01a2d56f-daa4-7451-a17b-321b57b09613@-oProxyCommand=x"), None);
    }
}
