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
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use project::{Mirrors, notice};
pub use sync::{adopt_session, sync_session};
use tieline_agents::{Claude, Context};
use tieline_config::Config;
use tieline_protocol::{AgentId, Error, Json, SessionId, methods::Vendor, to_json};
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

/// A session's file, and the profile in whose own folder it is.
type NativeFile = (SessionFile, Option<AgentId>);

/// Walks both vendors' homes, and then those of the profiles. A session that is in several counts where it is found first.
fn native_files(context: &Context, wanted: impl Fn(&SessionId) -> bool) -> Vec<NativeFile> {
    let usual =
        Vendor::ALL.into_iter().flat_map(|vendor| session_files(vendor, &vendor_home(context, vendor), &wanted));
    let mut files = Vec::from_iter(usual.map(|file| (file, None)));
    for (name, profile) in Config::load(&context.home).unwrap_or_default().profiles {
        let home = Claude::profile_home(&context.environment, &name, &profile).map(|home| context.cwd.join(home));
        let Some(home) = home.filter(|home| *home != vendor_home(context, Vendor::Claude)) else { continue };
        let found = HashSet::<&SessionId>::from_iter(files.iter().map(|(file, _)| &file.session));
        let own = session_files(Vendor::Claude, &home, |session| wanted(session) && !found.contains(session));
        files.extend(own.into_iter().map(|file| (file, Some(AgentId::from(name.as_str())))));
    }
    files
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
