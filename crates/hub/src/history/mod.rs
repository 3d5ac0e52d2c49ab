//! One history: native sessions and files in, threads out, and search.
//!
//! Every format is a stream of [`Entry`](tieline_transcripts::Entry). `intake` puts one into the store, and `export` takes one out.

mod compact;
mod export;
mod filling;
mod handoff;
mod import;
mod intake;
mod news;
mod project;
mod publish;
pub mod search;
mod sync;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use project::{Mirrors, notice};
pub use sync::{adopt_session, sync_session};
use tieline_agents::Context;
use tieline_protocol::{Error, Json, SessionId, methods::Vendor, to_json};
use tieline_transcripts::{SessionFile, session_files};

use crate::{Result, client::Request, hub::Hub};

/// Serves the methods under `tieline/history/`.
pub async fn serve(hub: &Arc<Hub>, request: &Request) -> Result<Json> {
    let client = &request.client;
    Ok(match &*request.method {
        "tieline/history/sync" => to_json(&sync::run(hub, client, request.parse()?).await?),
        "tieline/history/import" => to_json(&import::run(hub, &client.context, request.parse()?).await?),
        "tieline/history/export" => to_json(&export::run(hub, client, request.parse()?).await?),
        "tieline/history/handoff" => to_json(&handoff::run(hub, client, request.parse()?).await?),
        "tieline/history/compact" => to_json(&compact::run(hub, client, request.parse()?).await?),
        "tieline/history/search" => to_json(&search::ranked(hub, client, request.parse()?).await?),
        method => return Err(Error::unsupported(method)),
    })
}

fn vendor_home(context: &Context, vendor: Vendor) -> PathBuf {
    context.cwd.join(match vendor {
        Vendor::Claude => context.environment.claude_home(),
        Vendor::Codex => context.environment.codex_home(),
    })
}

/// Walks both vendors' homes.
fn native_files(context: &Context, wanted: impl Fn(&SessionId) -> bool) -> Vec<SessionFile> {
    Vendor::ALL.into_iter().flat_map(|vendor| session_files(vendor, &vendor_home(context, vendor), &wanted)).collect()
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.components().collect())
}

/// A failure of the store, on its way through a reader or a writer, keeps its own words.
fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| match cause.downcast::<tieline_store::Error>() {
        Ok(store) => store.into(),
        Err(cause) => Error::invalid(format_args!("{}: {cause}", path.display())),
    }
}
