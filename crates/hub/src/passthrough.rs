//! Requests that go to Codex as they came, and what Codex says outside any thread.
//!
//! Clients share one connection to Codex, so what it would keep per connection is kept here.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tieline_agents::{Agent, Broadcast, Codex};
use tieline_config::Program;
use tieline_protocol::{Error, Fields, Json, RequestId, Sandbox, encode_request, to_json, whole_path};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use crate::{
    Result,
    client::{Client, ClientId},
    hub::Hub,
    registry::lock,
};

/// For each thing that lasts beyond its request: the method that starts it, the field that names it, and the one that ends it.
const LASTING: &[(&str, &str, &str)] = &[
    ("command/exec", "processId", "command/exec/terminate"),
    ("process/spawn", "processHandle", "process/kill"),
    ("fs/watch", "watchId", "fs/unwatch"),
    ("mcpServer/event/stream/start", "subscriptionId", "mcpServer/event/stream/stop"),
];

#[derive(Default)]
pub struct Passthrough {
    /// Who started each lasting thing, by its field and its name.
    owners: Mutex<HashMap<(&'static str, String), ClientId>>,
    answers: Mutex<HashMap<i64, oneshot::Sender<Result<Json>>>>,
}

pub fn has_codex(client: &Client) -> bool {
    client.context.environment.program(Program::Codex).is_ok()
}

/// The one fallback for every method that tieline does not serve itself.
pub async fn call(hub: &Hub, client: &Client, method: &str, params: Fields) -> Result<Json> {
    if !has_codex(client) || method.starts_with("tieline/") {
        return Err(Error::unsupported(method));
    }
    let is_about_this_machine =
        method == "environment/info" && params.get::<String>("environmentId").is_some_and(|id| id == "local");
    let started = LASTING.iter().find(|(start, ..)| *start == method);
    let started = started.and_then(|&(_, field, _)| Some((field, params.get::<String>(field)?)));
    let earlier_owner =
        started.clone().map(|name| (name.clone(), lock(&hub.passthrough.owners).insert(name, client.id)));
    let result = hub.agents.codex.call(&client.context, method, in_folder(&client.context.cwd, method, params)).await;
    // A command is over when it is answered, and a name that Codex refused as taken is still its first owner's.
    if let Some((name, earlier_owner)) = earlier_owner.filter(|_| result.is_err() || method == "command/exec") {
        // Its last output may still be on the way to `relay`.
        tokio::task::yield_now().await;
        let mut owners = lock(&hub.passthrough.owners);
        match earlier_owner {
            Some(owner) => owners.insert(name, owner),
            None => owners.remove(&name),
        };
    }
    match result {
        Ok(local) if is_about_this_machine => Ok(to_json(
            &Fields::split(&local).with("cwd", Url::from_file_path(&client.context.cwd).ok().map(String::from)),
        )),
        result => result,
    }
}

/// Names the client's folder wherever Codex would use its own, which the shared Codex does not have.
fn in_folder(folder: &Path, method: &str, mut params: Fields) -> Fields {
    let cwd = params.get::<PathBuf>("cwd");
    if cwd.is_some() || method == "command/exec" {
        params.set("cwd", whole_path(folder, cwd.unwrap_or_default()));
    }
    if method == "hooks/list" && params.get::<Vec<PathBuf>>("cwds").is_none_or(|cwds| cwds.is_empty()) {
        params.set("cwds", [folder]);
    }
    if let Some(Sandbox::WorkspaceWrite { mut writable_roots, .. }) = params.get("sandboxPolicy") {
        writable_roots.push(folder.to_owned());
        params.set(
            "sandboxPolicy",
            params.get::<Fields>("sandboxPolicy").map(|policy| policy.with("writableRoots", writable_roots)),
        );
    }
    params
}

impl Passthrough {
    pub fn answer(&self, id: i64, result: &Result<Json>) {
        if let Some(waiting) = lock(&self.answers).remove(&id) {
            waiting.send(result.clone()).ok();
        }
    }

    /// Ends what a client that has left had running in Codex.
    pub fn release(&self, hub: &Arc<Hub>, client: &Client) {
        for ((field, name), _) in lock(&self.owners).extract_if(|_, owner| *owner == client.id) {
            let Some(&(.., end)) = LASTING.iter().find(|lasting| lasting.1 == field) else { continue };
            let (codex, context) = (hub.agents.codex.clone(), client.context.clone());
            tokio::spawn(async move { codex.call(&context, end, Fields::default().with(field, name)).await.ok() });
        }
    }

    /// The client that a notification is about, if it names a lasting thing: `Some(None)` when that client has gone.
    fn owner(&self, params: &Fields) -> Option<Option<ClientId>> {
        let name = LASTING.iter().find_map(|&(_, field, _)| Some((field, params.get::<String>(field)?)))?;
        Some(lock(&self.owners).get(&name).copied())
    }
}

/// Passes what Codex says outside any thread to the clients that share that Codex.
pub async fn relay(hub: Arc<Hub>, mut broadcasts: mpsc::UnboundedReceiver<Broadcast>) {
    while let Some(Broadcast { server, method, params, reply }) = broadcasts.recv().await {
        let mut clients = hub.clients.all();
        let owner = hub.passthrough.owner(&Fields::split(&params));
        clients.retain(|client| {
            Codex::server_key(&client.context) == server && owner.is_none_or(|owner| owner == Some(client.id))
        });
        match (reply, clients.last()) {
            (None, _) => clients.iter().for_each(|client| client.notify(&method, &params)),
            (Some(reply), Some(client)) => {
                let id = -hub.next_number();
                let mut answers = lock(&hub.passthrough.answers);
                answers.retain(|_, waiting| !waiting.is_closed());
                answers.insert(id, reply);
                client.outbox.push(&encode_request(&RequestId::Number(id), &method, &params));
            }
            (Some(_), None) => {}
        }
    }
}
