//! `tieline/history/handoff`: a thread as a new session of a vendor's own program.

use std::sync::Arc;

use tieline_agents::Claude;
use tieline_config::ClientSettings;
use tieline_protocol::{
    Error, Fields, SessionId,
    methods::{HandoffParams, HandoffResponse, Vendor},
};
use tieline_store::{Tip, Write};
use tieline_transcripts::NewSession;

use super::{export::with_history, file_error, real_path, vendor_home};
use crate::{
    Result,
    catalog::Catalog,
    client::Client,
    hub::{Hub, blocking},
    thread::{Retelling, hold},
};

/// No model of either program has less, and which one will run is not known.
const WINDOW_TOKENS: u64 = 200_000;

pub async fn run(
    hub: &Arc<Hub>,
    client: &Client,
    HandoffParams { thread, to }: HandoffParams,
) -> Result<HandoffResponse> {
    let (thread, context) = (with_history(hub, client, &thread).await?.thread, &client.context);
    Catalog::load(hub, context)?
        .for_model(if to == Vendor::Claude { Claude::DEFAULT_MODEL } else { "" }, &thread.cwd)?;
    let _hold = hold(hub, &thread.id).await?;
    let id = thread.id.clone();
    let read = hub
        .store
        .read(move |reader| Ok((Retelling::within(WINDOW_TOKENS, 0).read(reader, &id)?, reader.last_position(&id)?)));
    let (handoff, position) = read.await?;
    let handoff =
        handoff.ok_or_else(|| Error::invalid("thread: it has no turn to hand over; send it a message first"))?;

    let provider = Fields::of(&ClientSettings::load(&hub.home, &context.environment)?).get("model_provider");
    let new = NewSession {
        vendor: to,
        session: SessionId::generate(),
        cwd: real_path(if thread.cwd.is_dir() { &thread.cwd } else { &context.cwd }),
        name: thread.name,
        codex_provider: provider.unwrap_or_else(|| "openai".to_owned()),
        now: jiff::Timestamp::now(),
    };
    // The session is ours before its file is there, so that no sync takes it for a new one.
    hub.store.write(&thread.id, [Write::Session(new.session.clone())].into()).await?;
    let (home, abridged, writing) = (vendor_home(context, to), handoff.abridged, new.clone());
    let (path, anchor) = blocking(move || writing.write(&home, &handoff).map_err(file_error(&home))).await??;
    let tip = Tip { session: new.session.clone(), anchor: Some(anchor), position: Some(position) };
    hub.store.write(&thread.id, [Write::Tip(tip)].into()).await?;
    let (command, arguments) = (new.command(&context.cwd), new.arguments());
    Ok(HandoffResponse { session_id: new.session, command, arguments, cwd: new.cwd, path, abridged })
}
