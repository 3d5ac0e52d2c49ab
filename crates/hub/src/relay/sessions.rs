//! Who can be reached, and which of them an address means.

use std::{path::PathBuf, sync::Arc};

use serde::de::IgnoredAny;
use tieline_agents::Context;
use tieline_protocol::{
    Error, Mode, Policy, SandboxMode, ThreadId, ThreadStatus,
    methods::{Peer, Vendor},
};
use tieline_store::Record;

use super::{
    Sender, envelope,
    letter::{Party, Place},
    plain,
};
use crate::{
    Result,
    hub::{Hub, blocking},
    methods,
};

/// A shorter part of an address is more likely a mistyped name.
const MIN_PART: usize = 4;

#[derive(Clone, Debug)]
pub struct Session {
    pub party: Party,
    pub cwd: PathBuf,
    pub busy: bool,
    /// `None` if it has no sandbox, or none that we can compare.
    pub policy: Option<Policy>,
    pub is_planning: bool,
    /// The process that runs a plain session.
    pub process: Option<u32>,
    /// Where Claude Code takes messages.
    pub socket: Option<PathBuf>,
    /// The hop of what a plain session sends in its current turn.
    pub hop: u32,
}

impl Session {
    pub fn new(party: Party, cwd: PathBuf) -> Self {
        Self { party, cwd, busy: false, policy: None, is_planning: false, process: None, socket: None, hop: 0 }
    }

    pub fn of_thread(hub: &Hub, Record { thread, state, .. }: Record) -> Self {
        let profile = state.settings.active_permission_profile;
        let is_comparable = profile.is_none_or(|profile| SandboxMode::of_profile(&profile.id).is_some())
            && !hub.jobs.has_mcp_servers(&thread.id);
        let agent = thread.tieline.agent.to_string();
        Self {
            busy: matches!(hub.threads.status(&thread.id), ThreadStatus::Active { .. }),
            policy: is_comparable.then_some(state.settings.policy),
            is_planning: state.settings.collaboration_mode.mode == Mode::Plan,
            ..Self::new(Party { id: thread.id.to_string(), name: thread.name, agent, place: Place::Hub }, thread.cwd)
        }
    }

    /// With what only a plain session's file tells.
    pub async fn described(mut self) -> Result<Self> {
        let (party, Place::Plain(..)) = (self.party.clone(), &self.party.place) else { return Ok(self) };
        let glance = blocking(move || plain::file(&party)?.glance().ok()).await?.unwrap_or_default();
        self.busy = self.process.is_some() && glance.busy.unwrap_or(self.busy);
        self.hop = glance.prompt.as_deref().map_or(0, envelope::next_hop);
        Ok(Self { cwd: glance.cwd.unwrap_or(self.cwd), policy: glance.policy, ..self })
    }

    /// One more than the hop of the message that began its turn, if a message did. So a chain is counted whether or
    /// not its links name each other. It must have been [described](Self::described).
    pub async fn next_hop(&self, hub: &Hub) -> Result<u32> {
        let (thread, Place::Hub) = (self.party.thread(), &self.party.place) else { return Ok(self.hop) };
        let prompt = hub.store.read(move |reader| reader.last_prompt(&thread, crate::jobs::REPORT_PREFIX)).await?;
        Ok(prompt.as_deref().map_or(0, envelope::next_hop))
    }

    /// A turn in such a thread would run with no limits and nobody watching, unless a client is at work there.
    pub async fn is_ended_job(&self, hub: &Hub) -> Result<bool> {
        let thread = self.party.thread();
        if self.party.place != Place::Hub || self.busy || hub.jobs.is_running(&thread) {
            return Ok(false);
        }
        Ok(hub.store.read(move |reader| reader.job::<IgnoredAny>(&thread)).await?.is_some())
    }

    pub fn into_peer(self, queued: Option<usize>, caller: &Party) -> Peer {
        let (transport, is_caller) = (self.party.route(), self.party.id == caller.id);
        let Party { id: address, name, agent, .. } = self.party;
        Peer { address, name, agent, cwd: self.cwd, busy: self.busy, queued, transport, is_caller }
    }
}

pub fn home(context: &Context, vendor: Vendor) -> PathBuf {
    context.cwd.join(match vendor {
        Vendor::Claude => context.environment.claude_home(),
        Vendor::Codex => context.environment.codex_home(),
    })
}

/// The plain sessions in the homes of `context`.
pub async fn live_plain(context: &Context) -> Result<Vec<Session>> {
    let homes = Vendor::ALL.map(|vendor| (vendor, home(context, vendor)));
    blocking(move || homes.iter().flat_map(|(vendor, home)| plain::live(*vendor, home)).collect()).await
}

pub async fn live(hub: &Hub, context: &Context) -> Result<Vec<Session>> {
    let (plain, loaded) = (live_plain(context).await?, hub.threads.loaded());
    let plain_ids = Vec::from_iter(plain.iter().map(|session| session.party.id.clone()));
    let records = hub.store.read(move |reader| {
        // A client of ours may be looking at a session that another program runs.
        let elsewhere = plain_ids.into_iter().filter_map(|id| reader.owner(&id.into()).transpose());
        let elsewhere = elsewhere.collect::<tieline_store::Result<Vec<ThreadId>>>()?;
        let own = loaded.iter().filter(|id| !elsewhere.contains(id));
        own.filter_map(|id| reader.record(id).transpose()).collect::<tieline_store::Result<Vec<Record>>>()
    });
    let takes_input = |record: &Record| !record.thread.ephemeral && record.thread.parent_thread_id.is_none();
    let threads = records.await?.into_iter().filter(takes_input).map(|record| Session::of_thread(hub, record));
    Ok(threads.chain(plain).collect())
}

/// The one session that `to` means: a live one if any fits, and otherwise one that has stopped.
pub async fn resolve(hub: &Arc<Hub>, sender: &Sender, to: &str) -> Result<Session> {
    let (name, part) = (to.trim().to_lowercase(), id_in(to));
    let tests: [&(dyn Fn(&Party) -> bool + Sync); 4] = [
        &|party| party.id == part,
        &|party| party.name.as_ref().is_some_and(|own| own.to_lowercase() == name),
        &|party| part.len() >= MIN_PART && party.id.contains(&part),
        &|party| party.agent == name && party.id != sender.party.id,
    ];
    let matches = tests.map(|fits| Vec::from_iter(sender.live.iter().filter(|session| fits(&session.party))));
    let session = match matches.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
        None => stopped(hub, sender, to).await?,
        Some([session]) => (*session).clone(),
        Some(several) => {
            let line = |one: &&Session| format!("{} ({} in {})", one.party.id, one.party.agent, one.cwd.display());
            let candidates = Vec::from_iter(several.iter().map(line)).join(", ");
            return Err(Error::invalid(format_args!(
                "{to:?} matches several sessions, so nothing was sent; use one of: {candidates}"
            )));
        }
    };
    session.described().await
}

/// An envelope's address ends with `@ID`.
pub fn id_in(address: &str) -> String {
    address.trim().rsplit('@').next().unwrap_or_default().to_lowercase()
}

async fn stopped(hub: &Arc<Hub>, sender: &Sender, to: &str) -> Result<Session> {
    let reference = Some(id_in(to)).filter(|id| tieline_transcripts::session_id(id).is_some());
    let record = methods::resolve(hub, &sender.caller.client, reference.as_deref().unwrap_or(to)).await;
    let unknown = || Error::invalid(format_args!("no session matches {to:?}; `tieline peers` lists the live ones"));
    let record =
        record.map_err(|error| if error.message.starts_with("no thread matches") { unknown() } else { error })?;
    let is_named = record.thread.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(to.trim()));
    if to.trim().len() < MIN_PART && !is_named {
        return Err(unknown());
    }
    let thread = record.thread.id.clone();
    let origins = hub.store.read(move |reader| Ok((reader.tips(&thread)?, reader.last_turn_source(&thread)?)));
    let (tips, source) = origins.await?;
    let is_behind = |live: &&Session| tips.iter().any(|tip| tip.session.as_str() == live.party.id);
    if let Some(live) = sender.live.iter().find(is_behind) {
        return Ok(live.clone());
    }
    // A session that last ran in its own program waits for that program. The hub does not take it over.
    let source = source.or_else(|| record.state.indexed_only.then(|| record.thread.id.to_string()));
    let vendor = Vendor::ALL.into_iter().find(|vendor| vendor.name() == record.thread.tieline.agent.as_str());
    if let Some((vendor, id)) = vendor.zip(source) {
        let party = plain::party(vendor, &home(sender.context(), vendor), id, record.thread.name.clone());
        if let Some(party) = blocking(move || plain::file(&party).map(|_| party)).await? {
            return Ok(Session::new(party, record.thread.cwd));
        }
    }
    Ok(Session::of_thread(hub, record))
}
