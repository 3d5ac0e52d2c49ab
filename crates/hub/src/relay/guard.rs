//! Who is sending, whom they may wake, and how often.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tieline_agents::Context;
use tieline_config::Config;
use tieline_protocol::{Approval, Error, Policy, Sandbox, SandboxMode, methods::Vendor};
use tokio_util::sync::CancellationToken;

use super::{
    letter::{Party, Place, USER},
    sessions::{self, Session},
};
use crate::{
    Result,
    authority::{SESSION_VARIABLES, ancestry, os},
    client::Client,
    hub::{Hub, blocking},
    jobs::{Caller, real},
    registry::lock,
};

/// The address of a model whose MCP client is no session that we know.
const STRANGER: &str = "mcp";
const MINUTE: Duration = Duration::from_secs(60);

pub struct Sender {
    pub caller: Caller,
    pub party: Party,
    pub session: Option<Session>,
    /// All the sessions that were live when it asked.
    pub live: Vec<Session>,
    pub left: CancellationToken,
    /// It is a command in a plain session's sandbox.
    is_sandboxed: bool,
}

impl Sender {
    /// `connection` is the client that asks, for which the caller's may stand in.
    pub async fn find(hub: &Hub, caller: Caller, connection: &Client) -> Result<Self> {
        let live = sessions::live(hub, &caller.client.context).await?;
        let (session, is_sandboxed) = match caller.thread.clone() {
            Some(thread) => {
                let record = hub.store.read(move |reader| reader.record(&thread)).await?;
                (record.map(|record| Session::of_thread(hub, record)), false)
            }
            None => running(&live, connection, caller.session.as_ref().map(|party| &*party.id)).await?,
        };
        let session = match session {
            Some(session) => Some(session.described().await?),
            None => None,
        };
        let party = match (&session, caller.model_name()) {
            (Some(session), _) => session.party.clone(),
            (None, Some(name)) => Party::outside(STRANGER, name),
            (None, None) => Party::outside(USER, USER),
        };
        Ok(Self { caller, party, session, live, left: connection.left.clone(), is_sandboxed })
    }

    /// As an agent on another machine, which has no session here.
    pub fn afar(mut self) -> Self {
        self.party = Party::outside("remote", "agent");
        self
    }

    pub async fn next_hop(&self, hub: &Hub) -> Result<u32> {
        match &self.session {
            Some(session) => session.next_hop(hub).await,
            None => Ok(0),
        }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.caller.client.context
    }

    /// A command that no sandbox holds is the user.
    pub fn is_confined(&self) -> bool {
        self.is_sandboxed || self.caller.model_name().is_some()
    }

    /// Whether the recipient can do nothing that the sender could not have a job do.
    pub async fn may_wake(&self, recipient: &Session, config: &Config) -> Result<bool> {
        let is_unbounded = |own: &Session| {
            let is_free = |policy: &Policy| {
                policy.sandbox.mode() == SandboxMode::DangerFullAccess && policy.approval != Approval::Untrusted
            };
            !own.is_planning && own.policy.as_ref().is_some_and(is_free)
        };
        if !self.is_confined() || (!self.is_sandboxed && self.session.as_ref().is_some_and(is_unbounded)) {
            return Ok(true);
        }
        let policy_of = |mode: SandboxMode| Policy { sandbox: mode.into(), ..Policy::default() };
        // A plain session that has stopped can be resumed with any policy.
        let is_settled = recipient.party.place == Place::Hub || recipient.process.is_some();
        let wanted =
            recipient.policy.clone().filter(|_| is_settled).unwrap_or_else(|| policy_of(SandboxMode::DangerFullAccess));
        // Claude Code on its own records no sandbox, so its model has the user's ceiling alone.
        let has_sandbox =
            |own: &&Session| self.is_sandboxed || !matches!(own.party.place, Place::Plain(Vendor::Claude, _));
        let own = self.session.as_ref().filter(has_sandbox);
        let own =
            own.map(|own| (own.policy.clone().unwrap_or_else(|| policy_of(SandboxMode::ReadOnly)), own.cwd.clone()));
        let (caller, config, folder) = (self.caller.clone(), config.clone(), recipient.cwd.clone());
        blocking(move || {
            let (wanted, folder) = (without_links(wanted), real(&folder));
            let Ok(mut allowed) = caller.cap(&wanted, &folder, &config) else { return false };
            if let Some((own, own_folder)) = own {
                allowed = allowed.capped(&folder, &without_links(own), &real(&own_folder));
            }
            // A recipient that would ask a person for more is no way round the sender's own limits.
            let skips_asking = allowed.approval == Approval::Untrusted && wanted.approval != Approval::Untrusted;
            allowed.sandbox == wanted.sandbox && allowed.reviewer == wanted.reviewer && !skips_asking
        })
        .await
    }
}

fn without_links(mut policy: Policy) -> Policy {
    if let Sandbox::WorkspaceWrite { writable_roots, .. } = &mut policy.sandbox {
        writable_roots.iter_mut().for_each(|root| *root = real(root));
    }
    policy
}

/// The session that runs a client, and whether a sandbox lies between them.
///
/// Its nearest ancestor decides, because a variable may be inherited from a session further up. What the client
/// says picks among the threads of one Codex process, and serves where no ancestor is a session.
pub async fn running(live: &[Session], client: &Client, named: Option<&str>) -> Result<(Option<Session>, bool)> {
    let said = Vec::from_iter(
        named.into_iter().chain(SESSION_VARIABLES.iter().filter_map(|name| client.context.environment.get(name))),
    );
    let is_said = |session: &&Session| said.contains(&&*session.party.id);
    let (process, hosts) = (client.process, Vec::from_iter(live.iter().filter_map(|session| session.process)));
    let host = blocking(move || {
        let process = process.filter(|_| !hosts.is_empty())?;
        let host = ancestry(process).into_iter().find(|ancestor| hosts.contains(ancestor))?;
        Some((host, !os::is_as_free(process, host)))
    });
    let Some((host, is_sandboxed)) = host.await? else { return Ok((live.iter().find(is_said).cloned(), false)) };
    let hosted = Vec::from_iter(live.iter().filter(|session| session.process == Some(host)));
    let only = hosted.first().copied().filter(|_| hosted.len() == 1);
    Ok((hosted.iter().copied().find(is_said).or(only).cloned(), is_sandboxed))
}

/// When each sender sent its messages of the last minute.
#[derive(Default)]
pub struct RateLimit(Mutex<HashMap<String, VecDeque<Instant>>>);

impl RateLimit {
    pub fn count(&self, sender: &Party, per_minute: usize) -> Result<()> {
        let mut senders = lock(&self.0);
        senders.retain(|_, times| {
            times.drain(..times.partition_point(|time| time.elapsed() >= MINUTE));
            !times.is_empty()
        });
        let times = senders.entry(sender.id.clone()).or_default();
        if times.len() >= per_minute {
            return Err(Error::invalid(format_args!(
                "a sender can send {per_minute} messages a minute (relay.max_per_minute), so this one was not sent; \
                 wait, and say more in one message"
            )));
        }
        times.push_back(Instant::now());
        Ok(())
    }
}
