//! The projects in a client's sidebar. Codex keeps them where it is installed, and otherwise the store does.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tieline_protocol::{Error, Fields, ThreadId, methods::Direction, now_ms, to_json};
use tieline_store::Write;

use super::page_of;
use crate::{Result, client::Request, hub::Hub, passthrough, thread::field};

const NOTE: &str = "projects";

/// Held from reading the projects to storing them.
#[derive(Default)]
pub struct ProjectsLock(tokio::sync::Mutex<()>);

#[derive(Default, Serialize, Deserialize)]
struct Projects {
    in_order: Vec<Project>,
    /// The project that each idempotency key made. It outlives the project.
    keys: BTreeMap<String, String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Project {
    id: String,
    name: String,
    roots: Vec<Root>,
    metadata: BTreeMap<String, String>,
    created_at: i64,
    updated_at: i64,
    recency_at: Option<i64>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Root {
    path: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    project_id: String,
    before_project_id: Option<String>,
    idempotency_key: String,
    name: Option<String>,
    roots: Option<Vec<Root>>,
    metadata: Option<BTreeMap<String, String>>,
    sort_key: Option<SortKey>,
    sort_direction: Option<Direction>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum SortKey {
    Position,
    RecencyAt,
}

pub async fn serve(hub: &Hub, request: &Request) -> Result<Fields> {
    let (params, _alone) = (request.parse::<Params>()?, hub.projects.0.lock().await);
    let mut all = Projects::load(hub).await?;
    let (index, change) = match &*request.method {
        "project/list" => return page_of(all.sorted(&params), &request.fields()),
        "project/read" => return Ok(field("project", &all.in_order[all.find(&params.project_id)?])),
        "project/create" | "project/import" => match all.keys.get(&params.idempotency_key) {
            Some(id) => {
                // Clients look for these words.
                let deleted = |_| Error::invalid(format_args!("idempotency key refers to deleted project: {id}"));
                return Ok(field("project", &all.in_order[all.find(id).map_err(deleted)?]));
            }
            None => (all.create(params)?, "created"),
        },
        "project/update" => {
            let index = all.find(&params.project_id)?;
            all.in_order[index].change(params)?;
            (index, "updated")
        }
        "project/move" => (all.reorder(&params)?, "updated"),
        "project/delete" => (all.find(&params.project_id)?, "deleted"),
        method => return Err(Error::unsupported(method)),
    };
    let project = if change == "deleted" { all.in_order.remove(index) } else { all.in_order[index].clone() };
    all.in_order.iter_mut().for_each(|project| project.recency_at = None);
    let note = Write::Note { name: NOTE.to_owned(), value: to_json(&all).to_string() };
    hub.store.write(&ThreadId::default(), [note].into()).await?;
    let news = field("projectId", &project.id).with("changeType", change);
    hub.clients.all().iter().for_each(|client| client.notify("project/changed", &news));
    let has_answer = !["project/move", "project/delete"].contains(&&*request.method);
    Ok(if has_answer { field("project", project) } else { Fields::default() })
}

/// Serves `project/list` from Codex, which knows only of its own threads' part in each one's recency.
pub async fn list_codexs(hub: &Hub, request: &Request) -> Result<Fields> {
    let (mut all, mut query) = (Projects::default(), Fields::default());
    loop {
        let page = Fields::split(&passthrough::call(hub, &request.client, &request.method, query).await?);
        all.in_order.extend(page.get::<Vec<Project>>("data").into_iter().flatten());
        let Some(cursor) = page.get::<String>("nextCursor") else { break };
        query = field("cursor", cursor);
    }
    page_of(all.with_recency(hub).await?.sorted(&request.parse()?), &request.fields())
}

pub async fn check_exists(hub: &Hub, id: &str) -> Result<()> {
    Projects::load(hub).await?.find(id).map(drop)
}

impl Projects {
    async fn load(hub: &Hub) -> Result<Self> {
        let note = hub.store.read(|reader| reader.note(NOTE)).await?;
        let all: Option<Self> = note.map(|note| serde_json::from_str(&note)).transpose().map_err(Error::failed)?;
        all.unwrap_or_default().with_recency(hub).await
    }

    async fn with_recency(mut self, hub: &Hub) -> Result<Self> {
        let recency = BTreeMap::from_iter(hub.store.read(|reader| reader.project_recency()).await?);
        self.in_order
            .iter_mut()
            .for_each(|project| project.recency_at = recency.get(&project.id).copied().max(project.recency_at));
        Ok(self)
    }

    fn find(&self, id: &str) -> Result<usize> {
        // Clients look for these words.
        let unknown = || Error::invalid(format_args!("project not found: {id}"));
        self.in_order.iter().position(|project| project.id == id).ok_or_else(unknown)
    }

    fn create(&mut self, mut params: Params) -> Result<usize> {
        let key = std::mem::take(&mut params.idempotency_key);
        if key.trim().is_empty() {
            return Err(Error::invalid("idempotencyKey: it is empty; give one that is new"));
        }
        let mut project =
            Project { id: ThreadId::generate().to_string(), created_at: now_ms() / 1000, ..Project::default() };
        project.change(params)?;
        self.keys.insert(key, project.id.clone());
        self.in_order.push(project);
        Ok(self.in_order.len() - 1)
    }

    fn reorder(&mut self, params: &Params) -> Result<usize> {
        let from = self.find(&params.project_id)?;
        let before = params.before_project_id.as_deref().map_or(Ok(self.in_order.len()), |id| self.find(id))?;
        let (project, to) = (self.in_order.remove(from), before - usize::from(before > from));
        self.in_order.insert(to, project);
        Ok(to)
    }

    fn sorted(mut self, params: &Params) -> Vec<Project> {
        match (params.sort_key == Some(SortKey::RecencyAt), params.sort_direction) {
            (true, direction) => {
                let sign = if direction == Some(Direction::Asc) { 1 } else { -1 };
                self.in_order.sort_by_key(|project| project.recency_at.map_or(i64::MAX, |at| sign * at));
            }
            (false, Some(Direction::Desc)) => self.in_order.reverse(),
            (false, _) => {}
        }
        self.in_order
    }
}

impl Project {
    fn change(&mut self, Params { name, roots, metadata, .. }: Params) -> Result<()> {
        name.into_iter().for_each(|name| name.trim().clone_into(&mut self.name));
        roots.into_iter().for_each(|roots| self.roots = roots);
        metadata.into_iter().for_each(|metadata| self.metadata = metadata);
        self.updated_at = now_ms() / 1000;
        match self.roots.iter().all(|root| root.path.is_absolute()) {
            _ if self.name.is_empty() => Err(Error::invalid("name: it is empty; give the project one")),
            true => Ok(()),
            false => Err(Error::invalid("roots: one is a relative path; give the whole one")),
        }
    }
}
