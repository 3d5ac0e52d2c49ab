//! Which part of the thread serves each request.

use tieline_config::Config;
use tieline_protocol::{
    Error, Fields, Json,
    methods::{Empty, StatisticsParams},
    to_json,
};

use super::{LiveThread, Message, conversation::Output, field, link::Call};
use crate::{Result, client::Request, methods::stand_ins};

/// These build on the thread's last turn and settings, which another program may have moved on.
const WRITING_METHODS: &[&str] = &[
    "turn/start",
    "review/start",
    "thread/compact/start",
    "thread/inject_items",
    "thread/shellCommand",
    "thread/settings/update",
    "thread/revert",
    "thread/rollback",
];

pub enum Answer {
    Now(Json),
    /// The agent answers, through the call that was queued last.
    FromAgent,
    /// It is worked out beside the thread, which goes on meanwhile.
    Later(futures_util::future::BoxFuture<'static, Result<Json>>),
    /// A new thread answers, so that it is there for the client's next request.
    FromNew(Box<LiveThread>, Json),
}

impl Answer {
    pub fn of(result: &impl serde::Serialize) -> Self {
        Self::Now(to_json(result))
    }

    pub fn empty() -> Self {
        Self::of(&Empty {})
    }
}

impl LiveThread {
    pub(super) async fn handle(&mut self, request: Request) {
        let (ours, theirs) = (&self.context, &request.client.context);
        let is_alike =
            ours.environment.fingerprint() == theirs.environment.fingerprint() && ours.overrides == theirs.overrides;
        if !is_alike && self.awaits_page() {
            self.close_link();
        }
        if self.link.is_none() && !self.is_working() {
            self.context = request.client.context.clone();
        }
        let earlier_outputs = self.conversation.effects.outputs.len();
        let result = match self.serve_request(&request).await {
            Ok(Answer::FromAgent) => {
                let queued = self.queue.back_mut().expect("a call was just queued");
                return queued.call.request = Some(request);
            }
            Ok(Answer::FromNew(mut live, result)) => {
                live.conversation.effects.outputs.insert(0, Output::Reply(request, Ok(result)));
                return self.hub.threads.send(&self.hub, &live.id(), Message::Adopt(live));
            }
            Ok(Answer::Later(answer)) => return drop(tokio::spawn(async { request.reply(&answer.await) })),
            Ok(Answer::Now(result)) => Ok(result),
            Err(error) => Err(error),
        };
        // The answer comes before the notifications that the request caused.
        self.conversation.effects.outputs.insert(earlier_outputs, Output::Reply(request, result));
    }

    async fn serve_request(&mut self, request: &Request) -> Result<Answer> {
        if WRITING_METHODS.contains(&&*request.method) {
            self.rejoin_agent().await?;
            self.locked.as_ref().map_or(Ok(()), |reason| Err(Error::invalid(reason)))?;
        }
        match &*request.method {
            "turn/start" => self.start_turn_for(request),
            "turn/steer" => self.steer(request),
            "turn/interrupt" => self.interrupt_for(request),
            "thread/compact/start" => self.compact(request),
            "thread/inject_items" => self.inject(request),
            "thread/shellCommand" => self.run_shell_command(request),
            "thread/settings/update" => self.update_settings(request),
            "turn/settings/update" => self.update_turn_settings(request),
            "thread/section/move" => self.move_to_section(request).await,
            "thread/resume" => self.resume(request).await,
            "thread/fork" => self.fork(request).await,
            "thread/read" => self.read(request).await,
            "thread/turns/list" => self.page(request, |reader, params| reader.turns(&params)).await,
            "thread/items/list" => self.page(request, |reader, params| reader.items(&params)).await,
            "thread/items/read" => self.page(request, |reader, params| reader.named_items(&params)).await,
            "thread/timeline/list" => self.page(request, |reader, params| reader.timeline(&params)).await,
            method if method.starts_with("thread/attachment/") => self.serve_attachments(request).await,
            "tieline/item/output/list" => self.page(request, |reader, params| reader.output(&params)).await,
            "thread/searchOccurrences" => self.page(request, |reader, params| reader.occurrences(&params)).await,
            "tieline/thread/statistics" => {
                self.page(request, |reader, StatisticsParams { thread_id }| reader.statistics(&thread_id)).await
            }
            "thread/revert" => self.revert(request).await,
            "thread/rollback" => self.roll_back(request).await,
            "tieline/thread/rewind" => self.rewind(request).await,
            "tieline/thread/rewind/undo" => self.undo_rewind(request).await,
            "tieline/thread/diff" => self.diff().await,
            "thread/name/set" => self.set_name(request).await,
            "thread/archive" => self.archive().await,
            "thread/unarchive" => self.unarchive().await,
            "thread/delete" => self.delete(request).await,
            "thread/unsubscribe" => Ok(self.unsubscribe(request)),
            "thread/readState/update" => self.update_read_state(request),
            "thread/metadata/update" => self.update_metadata(request).await,
            // With no agent running there are none, which is no reason to start one.
            "thread/backgroundTerminals/list" if !self.is_linked() => {
                Ok(Answer::of(&field("data", [(); 0]).with("nextCursor", ())))
            }
            "thread/backgroundTerminals/clean" if !self.is_linked() => Ok(Answer::empty()),
            "review/start" if !self.agent()?.capabilities().native => self.review(request),
            method if method.starts_with("thread/goal/") => self.serve_goal(request),
            method if method.starts_with("thread/queue/") => self.serve_inbox(request).await,
            "review/start" if self.agent()?.capabilities().native => {
                self.prepare_turn(&request.client)?;
                Ok(self.forward(request, Call { prompt_bytes: Some(0), ..Call::default() }))
            }
            method if method.starts_with("tieline/") => Err(Error::unsupported(method)),
            _ if self.agent().is_ok_and(|agent| !agent.capabilities().native) => self.stand_in_for_codex(request),
            _ => Ok(self.forward(request, Call::default())),
        }
    }

    fn stand_in_for_codex(&mut self, request: &Request) -> Result<Answer> {
        match (&*request.method, stand_ins::answer(&self.hub, request)) {
            ("thread/memoryMode/set", _) => self.set_memory_mode(request),
            ("thread/prepareApprovedPlan", _) => {
                let plan = request
                    .fields()
                    .get::<String>("markdown")
                    .ok_or_else(|| Error::invalid("markdown: it is missing"))?;
                Ok(Answer::of(&field("prompt", format!("Implement this plan:\n\n{plan}"))))
            }
            ("hooks/list", _) if self.agent()?.capabilities().process_per_session => {
                Ok(self.forward(request, Call::default()))
            }
            ("hooks/list", _) => {
                let cwd = &self.conversation.settings().cwd;
                Ok(Answer::of(&serde_json::json!({"data": [{"cwd": cwd, "hooks": [], "warnings": [], "errors": []}]})))
            }
            (method, _) if method.starts_with("mcpServer") => {
                if !self.is_working() {
                    self.close_unfit_link(&Config::load(&self.hub.home)?);
                }
                Ok(self.forward(request, Call::default()))
            }
            (_, Some(answer)) => Ok(Answer::of(&answer)),
            (_, None) => Ok(self.forward(request, Call::default())),
        }
    }

    pub(super) fn is_linked(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.ready.is_some())
    }

    pub(super) fn forward(&mut self, request: &Request, call: Call) -> Answer {
        self.enqueue_call(&request.method, self.in_agents_terms(request.fields()), call);
        Answer::FromAgent
    }

    /// Names the running turn as its agent knows it.
    pub(super) fn in_agents_terms(&self, mut params: Fields) -> Fields {
        if let Some(active) = &self.conversation.active {
            for name in ["turnId", "expectedTurnId"] {
                if let Some(alias) =
                    active.alias.as_ref().filter(|_| params.get(name).as_ref() == Some(&active.turn.id))
                {
                    params.set(name, alias);
                }
            }
        }
        params
    }
}
