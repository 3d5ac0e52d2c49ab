//! Where the plugins are that the App brings with it. It installs those that are not listed (`vis-install`).

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use tieline_agents::Context;
use tieline_config::Home;
use tieline_protocol::{Error, Json, to_json};

use crate::{
    Result,
    client::Request,
    hub::{Hub, blocking},
    passthrough::{self, has_codex},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InstallParams {
    plugin_name: String,
    marketplace_path: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Marketplace {
    plugins: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    source: Source,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    Path(PathBuf),
    Table { path: Option<PathBuf> },
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(std::fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}')).ok()
}

fn record(home: &Home) -> PathBuf {
    home.cache().join("app-plugins.json")
}

/// The App does not install again what Codex has already, so Codex's newest copy counts too.
pub fn folder_of(context: &Context, name: &str) -> Option<PathBuf> {
    let inside = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    installed(&context.home).remove(name).filter(|folder| folder.is_dir()).or_else(|| {
        let marketplaces = inside(context.environment.codex_home().join("plugins/cache"));
        let versions = marketplaces.flat_map(|marketplace| inside(marketplace.join(name))).filter(|path| path.is_dir());
        versions.max_by_key(|version| version.metadata().and_then(|folder| folder.modified()).ok())
    })
}

/// Each plugin's folder, by its name.
fn installed(home: &Home) -> BTreeMap<String, PathBuf> {
    read_json(&record(home)).unwrap_or_default()
}

/// Returns the folder that it had. Nothing yields between the read and the write, so installs cannot undo each other.
fn remember(home: &Home, name: &str, folder: Option<PathBuf>) -> Result<Option<PathBuf>> {
    let mut all = installed(home);
    let earlier = all.remove(name);
    all.extend(folder.map(|folder| (name.to_owned(), folder)));
    let written =
        std::fs::create_dir_all(home.cache()).and_then(|()| std::fs::write(record(home), to_json(&all).get()));
    written.map(|()| earlier).map_err(|cause| Error::failed(format_args!("{}: {cause}", record(home).display())))
}

impl InstallParams {
    /// A marketplace is `ROOT/.agents/plugins/marketplace.json`, and its paths start at the root.
    fn folder(&self) -> Option<PathBuf> {
        let file = self.marketplace_path.as_ref().filter(|file| file.is_file())?;
        let listed =
            read_json::<Marketplace>(file)?.plugins.into_iter().find(|listed| listed.name == self.plugin_name)?;
        let (Source::Path(path) | Source::Table { path: Some(path) }) = listed.source else { return None };
        file.ancestors().nth(3)?.join(path).canonicalize().ok()
    }
}

pub async fn install(hub: &Hub, request: &Request) -> Result<Json> {
    let params: InstallParams = request.parse()?;
    let name = params.plugin_name.clone();
    let folder = blocking(move || params.folder()).await?;
    let is_found = folder.is_some();
    if is_found {
        remember(&hub.home, &name, folder)?;
    }
    match has_codex(&request.client) {
        true => passthrough::call(hub, &request.client, &request.method, request.fields()).await,
        false if is_found => Ok(to_json(&json!({"authPolicy": "ON_USE", "appsNeedingAuth": []}))),
        false => Err(Error::invalid(format_args!(
            "pluginName: no marketplace on this machine has `{name}`; install Codex for others"
        ))),
    }
}

pub async fn uninstall(hub: &Hub, request: &Request) -> Result<Json> {
    let id = request.fields().get::<String>("pluginId").unwrap_or_default();
    let earlier = remember(&hub.home, id.split('@').next().unwrap_or_default(), None)?;
    match earlier {
        _ if has_codex(&request.client) => {
            passthrough::call(hub, &request.client, &request.method, request.fields()).await
        }
        Some(_) => Ok(to_json(&json!({}))),
        None => Err(Error::invalid(format_args!("pluginId: `{id}` is not installed"))),
    }
}
