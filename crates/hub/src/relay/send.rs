//! Taking a message in, and a person's word on one that is held.

use std::sync::Arc;

use tieline_config::Config;
use tieline_protocol::{
    Error, ItemId,
    methods::{MAX_BODY_BYTES, MessageReleaseParams, MessageSendParams, Receipt, Route},
    now_ms,
};

use super::{
    Sender, courier, envelope,
    letter::{Letter, Place, Stage, Timing},
    receipt,
    routes::tmux,
    sessions::{self, Session},
};
use crate::{Result, hub::Hub};

const MAX_ID_BYTES: usize = 64;

pub async fn send(hub: &Arc<Hub>, sender: &Sender, params: MessageSendParams) -> Result<Receipt> {
    check(&params)?;
    let id = params.id.clone().unwrap_or_else(|| ItemId::generate().to_string());
    // An answer can come before the wait for it has begun.
    let _asking = params.until_ms.map(|_| hub.relay.askers.add(&id, &sender.party));
    let claim = hub.relay.courier.claim(&id).await;
    match Letter::find(hub, &id).await? {
        None => take_in(hub, sender, id.clone(), &params).await?,
        Some(earlier) => repeat(hub, sender, earlier, &params).await?,
    }
    drop(claim);
    receipt::after_sending(hub, sender, &id, params.until_ms).await
}

fn check(params: &MessageSendParams) -> Result<()> {
    let is_plain = |id: &String| {
        id.len() <= MAX_ID_BYTES
            && id.starts_with(|first: char| first.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    if let Some(id) = params.id.iter().chain(&params.reply_to).find(|id| !is_plain(id)) {
        return Err(Error::invalid(format_args!(
            "{id:?} cannot be a message's id; use a letter or digit, then those or `._-`, up to {MAX_ID_BYTES} in all"
        )));
    }
    if params.text.len() > MAX_BODY_BYTES {
        return Err(Error::invalid(format_args!(
            "the text is over the limit of {MAX_BODY_BYTES} bytes; put it in a file, and send the path"
        )));
    }
    if params.text.trim().is_empty() {
        return Err(Error::invalid("the message is empty; give its text"));
    }
    if params.tmux { tmux::check_body(&params.text) } else { Ok(()) }
}

async fn take_in(hub: &Arc<Hub>, sender: &Sender, id: String, params: &MessageSendParams) -> Result<()> {
    let config = Config::load(&hub.home)?;
    let original = match &params.reply_to {
        Some(id) => Letter::find(hub, id).await?,
        None => None,
    };
    let recipient = recipient(hub, sender, &params.to, original.as_ref()).await?;
    if recipient.party.id == sender.party.id {
        return Err(Error::invalid("that is the sender's own address; `tieline peers` lists the others"));
    }
    if recipient.is_ended_job(hub).await? {
        let remedy = envelope::how_to_follow_up(&recipient.party);
        return Err(Error::invalid(format_args!("that is a job that has ended, so nothing was sent; {remedy}")));
    }
    let own_hop = sender.next_hop(hub).await?.max(params.agents_hop.unwrap_or(0));
    let hop = own_hop.max(original.as_ref().map_or(0, |original| original.hop + 1));
    if hop >= config.relay.max_hops {
        return Err(Error::invalid(format_args!(
            "this chain has reached its limit of {} messages (relay.max_hops), so this one was not sent; \
             stop here, and tell your user how things stand",
            config.relay.max_hops
        )));
    }
    let answered = original.filter(|original| {
        original.from.id == recipient.party.id && (original.to.id == sender.party.id || !sender.is_confined())
    });
    let route = route(sender, &recipient, params)?;
    let is_held = route != Route::Receipt && !sender.may_wake(&recipient, &config).await?;
    hub.relay.rates.count(&sender.party, config.relay.max_per_minute)?;
    let mut letter = Letter {
        want: params.want,
        hop,
        reply_to: params.reply_to.clone(),
        is_answer: answered.is_some(),
        timing: if params.steer { Timing::Steer } else { Timing::AfterTurn },
        route,
        ..Letter::new(id, sender.party.clone(), recipient.party, params.text.clone())
    };
    match is_held {
        true => letter.advance(hub, Stage::Held).await,
        false => courier::post(hub, sender.context(), letter).await,
    }
}

/// A person or a script has an address only for the answer to their own message.
async fn recipient(hub: &Arc<Hub>, sender: &Sender, to: &str, original: Option<&Letter>) -> Result<Session> {
    let asker =
        original.filter(|original| original.from.place == Place::Outside && original.from.id == sessions::id_in(to));
    match asker {
        Some(original) if sender.is_confined() && original.to.id != sender.party.id => {
            Err(Error::invalid("that message went to another session; leave the answer to it"))
        }
        Some(original) => Ok(Session::new(original.from.clone(), Default::default())),
        None => sessions::resolve(hub, sender, to).await,
    }
}

fn route(sender: &Sender, recipient: &Session, params: &MessageSendParams) -> Result<Route> {
    let refusal = match (recipient.party.route(), params.tmux, params.steer) {
        (Route::CodexQueue, false, true) => "Codex's own queue cannot steer a turn; send it without steering",
        (route, false, _) => return Ok(route),
        (_, true, true) => "nothing is typed into a running turn; send it without steering",
        _ if sender.is_confined() => {
            "typed text passes for the user's, so a sandboxed command cannot type; leave tmux out"
        }
        _ if recipient.process.is_none() => "only a running `claude` or `codex` has a pane of its own; leave tmux out",
        _ => return Ok(Route::Tmux),
    };
    Err(Error::invalid(refusal))
}

async fn repeat(hub: &Arc<Hub>, sender: &Sender, earlier: Letter, params: &MessageSendParams) -> Result<()> {
    // A sender's session may not be live after a restart, and a name may have gone to another session.
    let is_same_recipient = earlier.to.id == sessions::id_in(&params.to)
        || earlier.to.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(params.to.trim()))
        || sessions::resolve(hub, sender, &params.to).await.is_ok_and(|now| now.party.id == earlier.to.id);
    let is_same_sender = sender.session.is_none() || earlier.from.id == sender.party.id;
    let is_same_letter =
        (&earlier.body, earlier.want, &earlier.reply_to) == (&params.text, params.want, &params.reply_to);
    if !(is_same_letter && is_same_sender && is_same_recipient) {
        return Err(Error::invalid(format_args!("another message has the id {:?}; choose a new one", earlier.id)));
    }
    // Of all the routes, only the inbox knows a repeat when it sees one.
    if earlier.stage == Stage::Attempted && earlier.route == Route::Inbox && earlier.timing != Timing::Steer {
        courier::post(hub, sender.context(), earlier).await?;
    }
    Ok(())
}

pub async fn release(hub: &Arc<Hub>, sender: &Sender, params: MessageReleaseParams) -> Result<Receipt> {
    if sender.is_confined() {
        return Err(Error::invalid("only a person can decide on a held message; run this outside the sandbox"));
    }
    let claim = hub.relay.courier.claim(&params.id).await;
    let mut letter = Letter::load(hub, &params.id).await?;
    match (&letter.stage, params.allow) {
        // The time that it was held does not count as waiting for its recipient.
        (Stage::Held, true) => courier::post(hub, sender.context(), Letter { at_ms: now_ms(), ..letter }).await?,
        (Stage::Held | Stage::Waiting(_), false) => {
            letter.advance(hub, Stage::Failed("the user declined it".to_owned())).await?;
        }
        _ => {
            let id = &params.id;
            return Err(Error::invalid(format_args!(
                "that message is not held; `tieline receipt {id}` says where it is"
            )));
        }
    }
    drop(claim);
    receipt::after_sending(hub, sender, &params.id, None).await
}
