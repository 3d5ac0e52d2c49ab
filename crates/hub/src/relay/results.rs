//! A job's result, for the plain session whose model started the job.

use std::sync::Arc;

use tieline_agents::Context;
use tieline_protocol::{JobResult, ThreadId, methods::Empty};

use super::{
    courier, guard,
    letter::{Letter, Party, Place, Stage, Timing},
    plain,
    sessions::{self, Session},
};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
};

/// The plain session that runs a client. `named` is the thread that Codex names with each call.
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
    // A job is no way to start a chain afresh, so its result carries the count on.
    let hop = Session::new(to.clone(), Default::default()).described().await?.next_hop(hub).await?;
    let letter = Letter { hop, timing: Timing::WhenIdle, ..Letter::new(round.to_owned(), from, to, report) };
    courier::post(hub, context, letter).await
}

/// Lasts while the client's session runs and a result is still to be sent to it. A client that sees the hub go starts
/// another.
pub async fn expect(hub: &Hub, client: &Client, named: Option<&str>) -> Result<Empty> {
    let Some(session) = plain_caller(client, named).await? else { return Ok(Empty {}) };
    while hub.jobs.will_report_to_session(&session) || !unsent_results(hub, &session).await?.is_empty() {
        tokio::select! {
            () = hub.stopping.cancelled() => break,
            () = client.left.cancelled() => break,
            () = tokio::time::sleep(courier::ROUND) => {}
        }
        let party = session.clone();
        if blocking(move || plain::find(&party)).await?.is_none() {
            break;
        }
    }
    Ok(Empty {})
}

async fn unsent_results(hub: &Hub, to: &Party) -> Result<Vec<Letter>> {
    let mut unsent: Vec<Letter> = hub.store.read(|store| store.unsent_messages()).await?;
    unsent.retain(|letter| letter.is_result() && letter.to.id == to.id);
    Ok(unsent)
}

/// The session has fetched the result itself.
pub async fn withdraw_result(hub: &Hub, job: &ThreadId, reader: &Party) -> Result<()> {
    for Letter { id, .. } in unsent_results(hub, reader).await?.iter().filter(|letter| letter.from.id == job.as_str()) {
        let _claim = hub.relay.courier.claim(id).await;
        if let Some(mut letter) = Letter::find(hub, id).await?.filter(Letter::is_unsent) {
            letter.advance(hub, Stage::Delivered).await?;
        }
    }
    Ok(())
}
