//! Import and export. The hub works with paths, and a browser with uploads and downloads.

use std::fmt::Display;

use axum::{
    Json,
    body::{Body, Bytes},
    extract::State,
    http::{StatusCode, Uri},
    response::IntoResponse,
};
use futures_util::StreamExt;
use tempfile::NamedTempFile;
use tieline_protocol::methods::{ExportParams, ImportParams, ImportResponse, Method};
use tokio::{fs, io::AsyncWriteExt};
use tokio_util::io::ReaderStream;
use url::form_urlencoded::byte_serialize;

use super::routes::{Shared, Site};

type Refusal = (StatusCode, String);

fn refusal(cause: impl Display) -> Refusal {
    (StatusCode::UNPROCESSABLE_ENTITY, cause.to_string())
}

async fn call<M: Method>(site: &Site, params: &M) -> Result<M::Response, Refusal> {
    let (client, _) = site.service.hub.connect("tieline-web").await.map_err(refusal)?;
    client.call(params).await.map_err(refusal)
}

pub async fn export(State(site): Shared, params: Bytes) -> Result<impl IntoResponse, Refusal> {
    let exported = call(&site, &serde_json::from_slice::<ExportParams>(&params).map_err(refusal)?).await?;
    let file = fs::File::from_std(site.service.hub.take_file(exported.path).await.map_err(refusal)?);
    let warning = String::from_iter(byte_serialize(exported.warning.unwrap_or_default().as_bytes()));
    Ok(([("tieline-warning", warning)], Body::from_stream(ReaderStream::new(file))))
}

pub async fn import(State(site): Shared, address: Uri, upload: Body) -> Result<Json<ImportResponse>, Refusal> {
    let (file, path) = NamedTempFile::new_in(site.service.hub.home().path()).map_err(refusal)?.into_parts();
    let (mut file, mut pieces) = (fs::File::from_std(file), upload.into_data_stream());
    while let Some(piece) = pieces.next().await {
        file.write_all(&piece.map_err(refusal)?).await.map_err(refusal)?;
    }
    file.flush().await.map_err(refusal)?;
    let lent = site.service.hub.lend_file(&path).await.map_err(refusal)?;
    let replace = address.query() == Some("replace");
    let imported = call(&site, &ImportParams { path: lent.path.clone(), replace, ..ImportParams::default() }).await;
    // The user has never seen that path.
    imported.map(Json).map_err(|(status, message)| (status, message.replace(&*lent.path.to_string_lossy(), "the file")))
}
