//! One call, from its arguments to its result: the verdict, the approval and the item.

use std::sync::Arc;

use serde_json::{Value, json};
use tieline_protocol::{Error, Fields, Item, ItemBody, ItemId, ItemStatus, Json, Settings, TurnId, now_ms};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    Shared,
    files::{Edit, Project},
    rules::{self, Verdict},
    tools::Tool,
};
use crate::{AskId, Event};

pub const CANCELLED: &str = "the call was cancelled";

pub struct Call {
    pub shared: Arc<Shared>,
    pub settings: Settings,
    pub turn: TurnId,
    /// The gateway's name for it.
    pub id: String,
    /// A call asks at most once.
    pub approval: Option<(AskId, oneshot::Receiver<Result<Json, Error>>)>,
    pub cancelled: CancellationToken,
    /// The person has declined, and wants the turn to stop.
    pub ends_turn: bool,
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| cause.to_string())?
}

impl Call {
    /// Either way, the text is for the model.
    pub async fn run(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let (tool, shared) = (Tool::parse(name, arguments)?, self.shared.clone());
        let floor = self.cancelled.run_until_cancelled(shared.floor.lock()).await;
        floor.as_ref().filter(|_| !self.cancelled.is_cancelled()).ok_or(CANCELLED)?;
        let (context, cwd) = (shared.context.clone(), self.settings.cwd.clone());
        let project = blocking(move || Project::at(&context, &cwd)).await?;
        let edit = match tool {
            Tool::List { path } => return blocking(move || project.list(&path)).await,
            Tool::Read { path, first_line, lines } => {
                return blocking(move || project.read(&path, first_line, lines)).await;
            }
            Tool::Search { pattern, path } => return blocking(move || project.search(&pattern, &path)).await,
            Tool::Run(run) => return self.run_command(project, run).await,
            Tool::Write { path, content } => blocking(move || project.write(&path, &content)).await?,
            Tool::Replace { path, old, new, all } => blocking(move || project.replace(&path, &old, &new, all)).await?,
        };
        self.make_edit(edit).await
    }

    async fn make_edit(&mut self, edit: Edit) -> Result<String, String> {
        let (id, changes) = (ItemId::generate(), vec![edit.change.clone()]);
        let item = |status| Item::new(id.clone(), &ItemBody::FileChange { changes: changes.clone(), status });
        self.show(item(ItemStatus::InProgress)).await;
        let (verdict, card) = (rules::for_edit(&self.settings, edit.relative_path()), json!({ "itemId": id }));
        let (status, outcome) = match self.permit(verdict, "item/fileChange/requestApproval", card).await {
            Err(refusal) => (ItemStatus::Declined, Err(refusal)),
            Ok(()) => match blocking(move || edit.save()).await {
                Ok(()) => (ItemStatus::Completed, Ok("Saved.".to_owned())),
                Err(cause) => (ItemStatus::Failed, Err(cause)),
            },
        };
        self.tell(Event::item_completed(&self.turn, item(status))).await;
        outcome
    }

    pub async fn show(&self, item: Item) {
        self.shared.shown().insert(self.id.clone());
        self.tell(Event::item_started(&self.turn, item)).await;
    }

    pub async fn tell(&self, event: Event) {
        self.shared.to_hub.send(vec![event]).await.ok();
    }

    /// Only a person answers. A reviewer that the thread names would be the gateway's own model.
    pub async fn permit(&mut self, verdict: Verdict, method: &str, card: Value) -> Result<(), String> {
        let (ask, decision) = match (verdict, self.approval.take()) {
            (Verdict::Allow, _) => return Ok(()),
            (Verdict::Ask, Some(approval)) => approval,
            (Verdict::Ask | Verdict::Refuse, _) => return Err("the thread's policy does not allow this".to_owned()),
        };
        let params = Fields::of(&card).with("startedAtMs", now_ms());
        self.tell(Event::Ask { ask, method: method.to_owned(), turn: Some(self.turn.clone()), params }).await;
        let Some(Ok(answer)) = self.cancelled.run_until_cancelled(decision).await else {
            self.tell(Event::AskWithdrawn(ask)).await;
            return Err(CANCELLED.to_owned());
        };
        let decision =
            answer.ok().and_then(|answer| Fields::split(&answer).get::<String>("decision")).unwrap_or_default();
        self.ends_turn = decision == "cancel";
        ["accept", "acceptForSession"].contains(&&*decision).then_some(()).ok_or_else(|| "the user declined".to_owned())
    }
}
