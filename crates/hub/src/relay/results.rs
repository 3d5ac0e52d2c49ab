//! A job's result, for the plain session whose model started the job.

use std::sync::Arc;

use tieline_agents::Context;
use tieline_protocol::{JobResult, ThreadId};

use super::{
    courier, guard,
    letter::{Letter, Party, Place, Stage, Timing},
    sessions::{self, Session},
};
use crate::{Result, client::Client, hub::Hub};

/// The plain session that runs an MCP client. `named` is the thread that Codex names with each call.
pub async fn plain_caller(client: &Client, named: Option<&str>) -> Result<Option<Party>> {
    let live = sessions::live_plain(&client.context).await?;
    Ok(guard::running(&live, client, named).await?.0.map(|session| session.party))
}

/// `round` tells this result from the job's others, so that a repeat after a crash sends nothing.
pub async fn send_result(
    hub: &Arc<Hub>,
    context: &Arc<Context>,
    to: Party,
    (job, round): (&JobResult, &str),
    report: String,
) -> Result<()> {
    let _claim = hub.relay.courier.claim(round).await;
    if Letter::find(hub, round).await?.is_some() {
        return Ok(());
    }
    let from = Party {
        id: job.thread_id.to_string(),
        name: job.name.clone(),
        agent: job.agent.to_string(),
        place: Place::Hub,
    };
    // A job is no way to start a chain afresh.
    let hop = Session::new(to.clone(), Default::default()).described().await?.next_hop(hub).await?;
    let letter = Letter { hop, timing: Timing::WhenIdle, ..Letter::new(round.to_owned(), from, to, report) };
    courier::post(hub, context, letter).await
}

/// The session has fetched the result itself.
pub async fn withdraw_result(hub: &Hub, job: &ThreadId, reader: &Party) -> Result<()> {
    let is_result = |letter: &&Letter| {
        letter.timing == Timing::WhenIdle && letter.from.id == job.as_str() && letter.to.id == reader.id
    };
    let unsent: Vec<Letter> = hub.store.read(|store| store.unsent_messages()).await?;
    for Letter { id, .. } in unsent.iter().filter(is_result) {
        let _claim = hub.relay.courier.claim(id).await;
        if let Some(mut letter) = Letter::find(hub, id).await?.filter(Letter::is_unsent) {
            letter.advance(hub, Stage::Delivered).await?;
        }
    }
    Ok(())
}
