//! `review/start` for an agent that has no reviews of its own. A job does the work, and a turn of ours shows it.

use std::sync::Arc;

use serde::Deserialize;
use tieline_agents::{Event, Port, Session};
use tieline_protocol::{
    Error, Item, ItemBody, ItemId, JobResult, JobStatus, ReviewTarget, Turn, TurnError, TurnId, TurnStatus,
    methods::ReviewStartParams, to_json,
};

use super::{LiveThread, conversation::Purpose, field, requests::Answer};
use crate::{
    Result,
    client::Request,
    hub::Hub,
    jobs::{self, Caller},
    local::LocalClient,
};

impl LiveThread {
    pub(super) fn review(&mut self, request: &Request) -> Result<Answer> {
        #[derive(Deserialize)]
        struct Params {
            target: ReviewTarget,
            delivery: Option<String>,
        }
        let Params { target, delivery } = request.parse()?;
        if delivery.is_some_and(|delivery| delivery != "inline") {
            return Err(Error::invalid(
                "delivery: a review runs in its own thread; use `inline`, or fork the thread first",
            ));
        }
        self.prepare_turn(&request.client)?;
        self.check_idle()?;
        self.check_folder()?;
        let settings = self.conversation.settings().clone();
        let params = ReviewStartParams {
            target,
            model: Some(settings.model),
            effort: settings.effort,
            cwd: Some(settings.cwd),
            ..ReviewStartParams::default()
        };
        let caller =
            Caller::person(&self.hub, LocalClient::new(&self.hub, self.context.clone()).identity(), Some(self.id()));
        let (turn, (session, port)) = (Turn::new(TurnId::generate()), Session::pair());
        tokio::spawn(show(self.hub.clone(), caller, params, turn.id.clone(), port));
        self.conversation.begin_turn(turn, Purpose::Shell);
        self.shell = Some(session);
        let turn = self.conversation.active.as_ref().map(|active| &active.turn);
        Ok(Answer::of(&field("turn", turn).with("reviewThreadId", self.id())))
    }
}

async fn show(hub: Arc<Hub>, caller: Caller, params: ReviewStartParams, turn: TurnId, mut port: Port) {
    let mode = |kind: &str, review: &str| {
        let json = to_json(&field("type", kind).with("id", ItemId::generate()).with("review", review));
        Event::item_completed(&turn, Item::from_json((*json).to_owned()).expect("it has an id and a type"))
    };
    port.events.send(vec![mode("enteredReviewMode", &params.target.to_string())]).await.ok();
    let reviewed = async {
        let Some(job) = jobs::review::start(&hub, &caller, params).await?.jobs.pop() else { return Ok(None) };
        tokio::select! {
            result = jobs::until_ended(&hub, &job.thread_id) => result.map(Some),
            _ = port.commands.recv() => jobs::cancel(&hub, &job.thread_id).await.map(Some),
        }
    };
    let (status, text, error) = match reviewed.await {
        Ok(None) => (TurnStatus::Completed, "There are no changes to review.".to_owned(), None),
        Ok(Some(job)) if job.status == JobStatus::Completed => (TurnStatus::Completed, describe(&job), None),
        Ok(Some(job)) if job.status == JobStatus::Interrupted => {
            (TurnStatus::Interrupted, "The review was interrupted.".to_owned(), None)
        }
        Ok(Some(job)) => (TurnStatus::Failed, "The review failed.".to_owned(), job.error),
        Err(Error { message, .. }) => (TurnStatus::Failed, "The review failed.".to_owned(), Some(message)),
    };
    let mut events = vec![mode("exitedReviewMode", &text)];
    if status == TurnStatus::Completed {
        events.push(Event::item_completed(
            &turn,
            Item::new(ItemId::generate(), &ItemBody::AgentMessage { text, phase: None }),
        ));
    }
    events
        .push(Event::TurnEnded { turn: Turn::ended(turn.clone(), status, error.map(TurnError::other)), anchor: None });
    port.events.send(events).await.ok();
}

fn describe(job: &JobResult) -> String {
    let findings = job
        .findings
        .iter()
        .flatten()
        .map(|finding| format!("\n\n- {finding}\n\n  {}", finding.body.replace('\n', "\n  ")));
    [job.content.clone()].into_iter().chain(findings).collect()
}
