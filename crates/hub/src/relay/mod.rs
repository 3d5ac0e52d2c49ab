//! Messages between live sessions: our own threads, and `claude` and `codex` on their own.
//!
//! `sessions` finds both ends, and `guard` says whether the sender may wake the recipient. `send` then stores a
//! [`Letter`], and `courier` gives it to one of the `routes`, once. `receipt` believes only the recipient's own history.

mod courier;
mod envelope;
mod guard;
mod letter;
mod plain;
mod receipt;
mod results;
mod routes;
mod send;
mod sessions;
pub mod tools;

use std::sync::Arc;

pub use courier::{Courier, start_courier};
use guard::{RateLimit, Sender};
pub use letter::Party;
use letter::{Letter, Stage};
pub use results::{plain_caller, send_result, withdraw_result};
use tieline_protocol::{
    Error, Json,
    methods::{MessageExpectParams, MessageReadParams, MessageSendParams, PeerList},
};

use crate::{Result, client::Request, hub::Hub, jobs::Caller, methods::json};

#[derive(Default)]
pub struct Relay {
    pub courier: Courier,
    rates: RateLimit,
    askers: receipt::Askers,
}

/// Serves the methods under `tieline/peer/` and `tieline/message/`.
pub async fn serve(hub: &Arc<Hub>, request: &Request) -> Result<Json> {
    if request.method == "tieline/message/expect" {
        let MessageExpectParams { caller } = request.parse()?;
        return json(results::expect(hub, &request.client, caller.session.as_deref()).await);
    }
    let sender = Sender::find(hub, Caller::of_client(hub, &request.client).await?, &request.client).await?;
    match &*request.method {
        "tieline/peer/list" => json(list(hub, &sender).await),
        "tieline/message/send" => {
            let params: MessageSendParams = request.parse()?;
            let sender = if params.agents_hop.is_some() { sender.afar() } else { sender };
            json(send::send(hub, &sender, params).await)
        }
        "tieline/message/read" => {
            let MessageReadParams { id, until_ms } = request.parse()?;
            json(receipt::wait(hub, &sender, &id, until_ms).await)
        }
        "tieline/message/release" => json(send::release(hub, &sender, request.parse()?).await),
        method => Err(Error::unsupported(method)),
    }
}

async fn list(hub: &Arc<Hub>, sender: &Sender) -> Result<PeerList> {
    let unsent: Vec<Letter> = hub.store.read(|reader| reader.unsent_messages()).await?;
    let mut peers = Vec::new();
    for session in &sender.live {
        if session.is_ended_job(hub).await? {
            continue;
        }
        let with_us = unsent.iter().filter(|letter| letter.to.id == session.party.id).count();
        let queued = routes::queue_depth(hub, sender.context(), &session.party).await.map(|depth| depth + with_us);
        peers.push(session.clone().described().await?.into_peer(queued, &sender.party));
    }
    let held = unsent.iter().filter(|letter| letter.stage == Stage::Held && !sender.is_confined());
    Ok(PeerList { peers, held: held.map(receipt::of_held).collect(), hop: sender.next_hop(hub).await? })
}
