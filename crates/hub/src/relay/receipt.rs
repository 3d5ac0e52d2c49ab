//! What has become of a message, and waiting for more to become of it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tieline_protocol::{
    Error,
    methods::{Delivery, HeldMessage, Receipt, Route},
    now_ms,
};

use super::{
    Sender, envelope,
    letter::{Letter, Party, Stage},
    routes::{self, Finding, found},
};
use crate::{Result, hub::Hub, registry::lock};

/// Other programs' histories announce no change, so a wait looks again, less and less often.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// How long a session gets to record a message that it does not acknowledge.
const FIRST_SIGN_MS: i64 = 3000;

/// The messages whose senders are waiting, and so need not be woken for the answer.
#[derive(Default)]
pub struct Askers(Mutex<Vec<(String, String)>>);

pub struct Asking<'a>(&'a Askers, (String, String));

impl Askers {
    pub fn add(&self, id: &str, asker: &Party) -> Asking<'_> {
        let entry = (id.to_owned(), asker.id.clone());
        lock(&self.0).push(entry.clone());
        Asking(self, entry)
    }

    /// Whether the letter is an answer that a wait is about to read.
    pub fn wait_for(&self, letter: &Letter) -> bool {
        let is_its_asker =
            |(id, asker): &(String, String)| Some(id) == letter.reply_to.as_ref() && *asker == letter.to.id;
        letter.is_answer && lock(&self.0).iter().any(is_its_asker)
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let mut askers = lock(&self.0.0);
        if let Some(index) = askers.iter().position(|entry| *entry == self.1) {
            askers.swap_remove(index);
        }
    }
}

pub async fn wait(hub: &Arc<Hub>, reader: &Sender, id: &str, until_ms: Option<i64>) -> Result<Receipt> {
    let _asking = until_ms.map(|_| hub.relay.askers.add(id, &reader.party));
    watch(hub, reader, id, until_ms.unwrap_or(0), Receipt::is_settled).await
}

pub async fn after_sending(hub: &Arc<Hub>, sender: &Sender, id: &str, until_ms: Option<i64>) -> Result<Receipt> {
    if until_ms.is_some() {
        return wait(hub, sender, id, until_ms).await;
    }
    let is_enough: fn(&Receipt) -> bool = match hub.relay.askers.wait_for(&Letter::load(hub, id).await?) {
        true => |receipt| !matches!(receipt.state, Delivery::Unknown | Delivery::Queued),
        false => |receipt| receipt.state != Delivery::Unknown,
    };
    watch(hub, sender, id, now_ms() + FIRST_SIGN_MS, is_enough).await
}

async fn watch(
    hub: &Arc<Hub>,
    reader: &Sender,
    id: &str,
    until_ms: i64,
    is_enough: fn(&Receipt) -> bool,
) -> Result<Receipt> {
    let mut pause = FIRST_PAUSE;
    loop {
        let receipt = read(hub, reader, id).await?;
        if is_enough(&receipt) || now_ms() >= until_ms {
            return Ok(receipt);
        }
        if reader.left.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return Ok(receipt);
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

async fn read(hub: &Arc<Hub>, reader: &Sender, id: &str) -> Result<Receipt> {
    // An attempt that is under way is not yet one that was cut short.
    let claim = hub.relay.courier.claim(id).await;
    let mut letter = Letter::load(hub, id).await?;
    if reader.is_confined() && ![&letter.from.id, &letter.to.id].contains(&&reader.party.id) {
        return Err(Error::invalid("that message is between other sessions; give the id of one of your own"));
    }
    let finding = match &letter.stage {
        Stage::Held => return Ok(of_held(&letter)),
        Stage::Waiting(reason) => found(Delivery::Queued, reason),
        Stage::Failed(cause) => found(Delivery::Failed, cause),
        Stage::Delivered => (Delivery::Delivered, None),
        Stage::Attempted | Stage::Accepted => routes::look_for(hub, reader.context(), &letter).await?,
    };
    // The history that shows it can be rewound or deleted.
    if finding.0 == Delivery::Delivered && letter.stage != Stage::Delivered {
        letter.advance(hub, Stage::Delivered).await?;
    }
    drop(claim);
    let asked = id.to_owned();
    let Some(answer) = hub.store.read(move |store| store.answer_to::<Letter>(&asked)).await? else {
        return Ok(of(&letter, finding));
    };
    if reader.party.id == letter.from.id && !reader.left.is_cancelled() {
        note_as_read(hub, &answer.id).await?;
    }
    Ok(Receipt { answer: Some(answer.body), ..of(&letter, (Delivery::Answered, None)) })
}

/// An answer that its recipient has read here needs no other way to them.
async fn note_as_read(hub: &Hub, id: &str) -> Result<()> {
    let _claim = hub.relay.courier.claim(id).await;
    let mut answer = Letter::load(hub, id).await?;
    if answer.is_unsent() || (answer.route == Route::Receipt && answer.stage != Stage::Delivered) {
        answer.route = Route::Receipt;
        answer.advance(hub, Stage::Delivered).await?;
    }
    Ok(())
}

fn of(letter: &Letter, (state, detail): Finding) -> Receipt {
    let (id, to) = (letter.id.clone(), letter.to.id.clone());
    Receipt { id, to, state, transport: letter.route, want: letter.want, detail, answer: None, held: None }
}

pub fn of_held(letter: &Letter) -> Receipt {
    let reason = format!(
        "its recipient may do more than its sender, so it is held until the user has read it: \
         `tieline receipt {}` shows it, and `--allow` or `--decline` decides",
        letter.id
    );
    let held = Some(HeldMessage { from: envelope::address(&letter.from), text: letter.body.clone() });
    Receipt { held, ..of(letter, found(Delivery::Queued, reason)) }
}
