//! `fs/watch`: a file, or a folder and what is directly in it. Looking again works on every kind of disk.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry},
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Deserialize;
use tieline_config::Stamp;
use tieline_protocol::{Error, Fields};
use tokio::time::{Instant, sleep};
use tokio_util::sync::DropGuard;

use super::WholePath;
use crate::{
    Result,
    client::{Client, ClientId},
    hub::blocking,
    registry::lock,
    thread::field,
};

const PAUSE: Duration = Duration::from_millis(300);
/// A large folder is looked at less often, so that it takes no more than this share of the time.
const REST_PER_WORK: u32 = 50;

#[derive(Default)]
pub struct Watches(Mutex<HashMap<(ClientId, String), DropGuard>>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartParams {
    watch_id: String,
    path: WholePath,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopParams {
    watch_id: String,
}

type Stamps = BTreeMap<PathBuf, Stamp>;

impl Watches {
    pub async fn start(
        &self,
        client: &Arc<Client>,
        StartParams { watch_id, path: WholePath(path) }: StartParams,
    ) -> Result<Fields> {
        let stopped = client.left.child_token();
        match lock(&self.0).entry((client.id, watch_id.clone())) {
            Entry::Occupied(_) => {
                return Err(Error::invalid(format_args!("watchId: `{watch_id}` is in use; choose another")));
            }
            Entry::Vacant(entry) => drop(entry.insert(stopped.clone().drop_guard())),
        }
        let (client, answer) = (client.clone(), field("path", &path));
        let mut earlier = stamps(path.clone()).await?;
        tokio::spawn(stopped.run_until_cancelled_owned(async move {
            let mut pause = PAUSE;
            loop {
                sleep(pause).await;
                let began = Instant::now();
                let Ok(now) = stamps(path.clone()).await else { return };
                pause = PAUSE.max(began.elapsed() * REST_PER_WORK).min(PAUSE * 20);
                let changed = now.keys().chain(earlier.keys()).filter(|path| now.get(*path) != earlier.get(*path));
                let changed = BTreeSet::from_iter(changed.map(|path| path.to_string_lossy()));
                if !changed.is_empty() {
                    client.notify("fs/changed", &field("watchId", &watch_id).with("changedPaths", &changed));
                }
                drop(changed);
                earlier = now;
            }
        }));
        Ok(answer)
    }

    pub fn stop(&self, client: &Client, StopParams { watch_id }: StopParams) -> Result<Fields> {
        let unknown = Error::invalid(format_args!("watchId: nothing is watched as `{watch_id}`"));
        lock(&self.0).remove(&(client.id, watch_id)).map(|_| Fields::default()).ok_or(unknown)
    }

    pub fn forget(&self, client: ClientId) {
        lock(&self.0).retain(|(owner, _), _| *owner != client);
    }
}

async fn stamps(path: PathBuf) -> Result<Stamps> {
    let stamp = |path: &Path| {
        let file = fs::metadata(path).or_else(|_| fs::symlink_metadata(path)).ok()?;
        Some((path.to_owned(), file.into()))
    };
    blocking(move || match fs::read_dir(&path) {
        Ok(entries) => {
            entries.flatten().filter_map(|entry| stamp(&entry.path())).chain([(path, Stamp::default())]).collect()
        }
        Err(_) => stamp(&path).into_iter().collect(),
    })
    .await
}
