//! What a client's panels ask of the machine: its files, and commands outside any thread.
//!
//! Where Codex is installed these go to it, and it brings its own sandbox and permission profiles.

mod commands;
mod files;
mod running;
mod watches;

use std::path::PathBuf;

use serde::Deserialize;
use tieline_config::{Config, is_trusted};
use tieline_protocol::{Error, Fields, Json};

use crate::{
    Result,
    client::{ClientId, Request},
    hub::{Hub, blocking},
    methods::json,
    thread::field,
};

#[derive(Default)]
pub struct Host {
    commands: commands::Commands,
    watches: watches::Watches,
}

impl Host {
    pub fn has(method: &str) -> bool {
        ["fs/", "command/exec", "process/"].iter().any(|family| method.starts_with(family))
    }

    pub fn forget(&self, client: ClientId) {
        self.commands.forget(client);
        self.watches.forget(client);
    }
}

pub async fn serve(hub: &Hub, request: &Request) -> Result<Json> {
    match &*request.method {
        "fs/watch" => json(hub.host.watches.start(&request.client, request.parse()?).await),
        "fs/unwatch" => json(hub.host.watches.stop(&request.client, request.parse()?)),
        method if method.starts_with("fs/") => {
            let (context, method, params) = (request.client.context.clone(), method.to_owned(), request.fields());
            json(blocking(move || files::serve(&context, &method, &params)).await?)
        }
        _ => json(hub.host.commands.serve(hub, request).await),
    }
}

/// Serves `gitDiffToRemote`.
pub async fn diff_to_remote(hub: &Hub, request: &Request) -> Result<Fields> {
    #[derive(Deserialize)]
    struct Params {
        cwd: PathBuf,
    }
    let (Params { cwd }, context, config) =
        (request.parse()?, request.client.context.clone(), Config::load(&hub.home)?);
    let diff = blocking(move || {
        let (cwd, environment) = (context.cwd.join(cwd), &context.environment);
        tieline_workspace::diff_to_remote(environment, &cwd, is_trusted(&config, environment, &cwd))
    });
    match diff.await?? {
        (_, diff) if diff.truncated => {
            Err(Error::invalid("the diff is too large to send; push some of it, or read it with git"))
        }
        (sha, diff) => Ok(field("sha", sha).with("diff", diff.patch)),
    }
}

/// The protocol takes no other kind for these services.
#[derive(Clone, Deserialize)]
#[serde(try_from = "PathBuf")]
struct WholePath(PathBuf);

impl TryFrom<PathBuf> for WholePath {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> std::result::Result<Self, Self::Error> {
        path.is_absolute().then_some(Self(path)).ok_or("it is a relative path; give the whole one")
    }
}
