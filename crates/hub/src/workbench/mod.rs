//! The work around a chat: terminals, running the project, its files and commits, explanations and dictation.

mod chat;
mod commit;
mod explain;
mod run;
mod voice;

use std::{path::PathBuf, sync::Arc};

pub use explain::Explaining;
pub use run::checked_commands;
use tieline_protocol::{
    Error, Json,
    methods::{FileListParams, FileOpenParams, FileSaveParams, Place},
};

use crate::{
    Result,
    client::{Client, Request},
    hub::{Hub, blocking},
    methods::{check_not_secret, json},
    terminals,
};

/// `None` if the method is not one of these.
pub async fn serve(hub: &Arc<Hub>, request: &Request) -> Result<Option<Json>> {
    let client = &request.client;
    let answer = match &*request.method {
        "tieline/terminal/list" => json(Ok(hub.terminals.watch(client))),
        "tieline/terminal/open" => json(terminals::open(hub, client, request.parse()?).await),
        "tieline/terminal/send" => json(hub.terminals.send(client, request.parse()?)),
        "tieline/run/detect" => json(run::detect(client, request.parse()?).await),
        "tieline/run/suggest" => json(run::suggest(hub, client, request.parse()?).await),
        "tieline/run/save" => json(run::save(client, request.parse()?).await),
        "tieline/run/start" => json(terminals::run(hub, client, request.parse()?).await),
        "tieline/run/stop" => json(hub.terminals.stop(request.parse()?)),
        "tieline/file/list" => {
            let FileListParams { place } = request.parse()?;
            at(client, place, tieline_workspace::list_folder).await
        }
        "tieline/file/open" => {
            let FileOpenParams { place, known_version } = request.parse()?;
            // A file that was open and has gone is not on its way.
            if known_version.is_none() {
                hub.agents.codex.syncs.arrived(place.path.clone()).await?;
            }
            at(client, place, move |place| tieline_workspace::open_file(place, known_version.as_deref())).await
        }
        "tieline/file/save" => {
            let FileSaveParams { place, text, version } = request.parse()?;
            at(client, place, move |place| tieline_workspace::save_file(place, &text, &version)).await
        }
        "tieline/git/status" => json(commit::status(client, request.parse()?).await),
        "tieline/git/diff" => json(commit::diff(client, request.parse()?).await),
        "tieline/git/subject" => json(commit::subject(hub, client, request.parse()?).await),
        "tieline/git/commit" => json(hub.git_writes.track_future(commit::commit(client, request.parse()?)).await),
        "tieline/git/push" => json(hub.git_writes.track_future(commit::push(client, request.parse()?)).await),
        "tieline/turn/explain" => json(explain::explain(hub, client, request.parse()?).await),
        "tieline/voice/read" => json(voice::read(&hub.home)),
        "tieline/voice/save" => json(voice::save(&client.context, request.parse()?).await),
        "tieline/voice/transcribe" => json(voice::transcribe(hub, client, request.parse()?).await),
        _ => return Ok(None),
    };
    answer.map(Some)
}

/// Does file work, and encodes its answer, off the runtime.
async fn at<T: serde::Serialize>(
    client: &Client,
    Place { roots, path }: Place,
    work: impl FnOnce(&Place) -> tieline_workspace::Result<T> + Send + 'static,
) -> Result<Json> {
    let context = client.context.clone();
    blocking(move || {
        let place =
            Place { roots: roots.iter().map(|root| context.cwd.join(root)).collect(), path: context.cwd.join(path) };
        check_not_secret(&context, &place.path)?;
        json(Ok(work(&place)?))
    })
    .await?
}

/// The folder that a client names, with no link in its path.
pub async fn real_folder(client: &Client, cwd: PathBuf) -> Result<PathBuf> {
    let cwd = client.context.cwd.join(cwd);
    let missing = Error::invalid(format_args!("cwd: {} is not a folder", cwd.display()));
    blocking(move || cwd.canonicalize().ok().filter(|real| real.is_dir())).await?.ok_or(missing)
}
