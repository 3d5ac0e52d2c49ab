//! `fuzzyFileSearch`: once, or in a session that scans its roots only once while the user types.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use serde::Deserialize;
use tieline_protocol::{Error, Fields, methods::Empty};
use tieline_workspace::FileIndex;
use tokio::sync::watch;

use crate::{
    Result,
    client::{Client, ClientId},
    hub::blocking,
    registry::lock,
    thread::field,
};

#[derive(Deserialize)]
pub struct SearchParams {
    query: String,
    roots: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionParams {
    session_id: String,
    #[serde(default)]
    roots: Vec<PathBuf>,
    #[serde(default)]
    query: String,
}

pub async fn once(SearchParams { query, roots }: SearchParams) -> Result<Fields> {
    let roots = if query.trim().is_empty() { Vec::new() } else { roots };
    Ok(field("files", blocking(move || FileIndex::scan(&roots).search(&query)).await?))
}

/// Each session's latest query. Dropping the sender ends the session.
#[derive(Default)]
pub struct FileSearches(Mutex<HashMap<(ClientId, String), watch::Sender<String>>>);

impl FileSearches {
    pub fn start(&self, client: &Arc<Client>, SessionParams { session_id, roots, .. }: SessionParams) -> Result<Empty> {
        let (queries, mut latest) = watch::channel(String::new());
        lock(&self.0).insert((client.id, session_id.clone()), queries);
        let (client, session) = (client.clone(), field("sessionId", session_id));
        tokio::spawn(async move {
            let index = Arc::new(blocking(move || FileIndex::scan(&roots)).await?);
            while latest.changed().await.is_ok() {
                let (index, query) = (index.clone(), latest.borrow_and_update().clone());
                let update = session.clone().with("query", &query);
                client.notify(
                    "fuzzyFileSearch/sessionUpdated",
                    &update.with("files", blocking(move || index.search(&query)).await?),
                );
                client.notify("fuzzyFileSearch/sessionCompleted", &session);
            }
            Result::Ok(())
        });
        Ok(Empty {})
    }

    pub fn update(&self, client: &Client, SessionParams { session_id, query, .. }: SessionParams) -> Result<Empty> {
        let unknown = Error::invalid(format_args!("sessionId: fuzzy file search session not found: {session_id}"));
        lock(&self.0).get(&(client.id, session_id)).ok_or(unknown)?.send_replace(query);
        Ok(Empty {})
    }

    pub fn stop(&self, client: &Client, params: SessionParams) -> Result<Empty> {
        lock(&self.0).remove(&(client.id, params.session_id));
        Ok(Empty {})
    }

    pub fn forget(&self, client: ClientId) {
        lock(&self.0).retain(|(owner, _), _| *owner != client);
    }
}
