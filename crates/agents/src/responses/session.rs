//! One thread's task. A turn is one request, and one more for each time that it is steered.

use std::{collections::VecDeque, time::Duration};

use futures_util::StreamExt;
use serde_json::Value;
use sse_stream::SseByteStream;
use tieline_config::Endpoint;
use tieline_protocol::{AccountKind, Error, ErrorKind, Item, ItemId, Turn, TurnError, TurnId, TurnStatus};
use tieline_transcripts::Handoff;
use tokio::sync::mpsc;

use super::{
    endpoint::{self, Http, Refusal},
    request::Input,
    translate::Translator,
};
use crate::{Command, Event, Open, Port, Prompt, Ready, StartTurn, Task};

/// A longer wait is a usage limit, which the user should hear of at once.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);
const SUMMARISE: &str = "Summarise this conversation, so that it can go on from your summary alone. Keep the user's goals and \
    constraints, the decisions, exact names and values, and what remains to do. Answer with the summary only.";
const MAX_RETRIES: usize = 3;
const EVENTS_PER_BATCH: usize = 1024;

pub async fn run(name: String, endpoint: Endpoint, open: Open, Port { commands, events }: Port) {
    let http = match Http::new(&name, &endpoint, &open.context.environment).await {
        Ok(http) => http,
        Err(error) => return drop(events.send(vec![Event::Failed(TurnError::other(error))]).await),
    };
    let chat = Chat { http, open, context_window: endpoint::context_window(&endpoint), events };
    let ready = Ready { context_window: Some(chat.context_window), account: AccountKind::Endpoint, ..Ready::default() };
    chat.send(vec![Event::Ready(Box::new(ready))]).await;

    let mut orders = Orders { commands, history: Handoff::default(), steers: VecDeque::new() };
    while let Some(command) = orders.commands.recv().await {
        let Command::StartTurn(start) = command else {
            chat.obey(command, None, &mut orders).await;
            continue;
        };
        let (status, error) = match chat.take_turn(&start, &mut orders).await {
            Ok(status) => (status, None),
            Err(error) => (TurnStatus::Failed, Some(error)),
        };
        orders.steers.clear();
        chat.send(vec![Event::TurnEnded { turn: Turn::ended(start.turn, status, error), anchor: None }]).await;
    }
}

struct Chat {
    http: Http,
    open: Open,
    context_window: u64,
    events: mpsc::Sender<Vec<Event>>,
}

/// What the hub has sent for the next request.
struct Orders {
    commands: mpsc::UnboundedReceiver<Command>,
    history: Handoff,
    steers: VecDeque<(Item, Prompt)>,
}

impl Chat {
    async fn send(&self, events: Vec<Event>) {
        if !events.is_empty() {
            self.events.send(events).await.ok();
        }
    }

    async fn obey(&self, command: Command, running: Option<&TurnId>, orders: &mut Orders) {
        match command {
            Command::Handoff(handoff) => orders.history = handoff,
            Command::Steer { turn, message, prompt } if running == Some(&turn) => {
                orders.steers.push_back((message, prompt));
            }
            Command::Call { call, method, .. } => {
                self.send(vec![Event::Reply { call, result: Err(Error::unsupported(&method)) }]).await;
            }
            Command::Steer { .. } | Command::StartTurn(_) | Command::Interrupt | Command::Answer { .. } => {}
        }
    }

    /// Does `work` while taking commands. Gives `None` if the turn is interrupted first.
    async fn attend<T>(&self, turn: &TurnId, orders: &mut Orders, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                command = orders.commands.recv() => match command? {
                    Command::Interrupt => return None,
                    command => self.obey(command, Some(turn), orders).await,
                },
                done = &mut work => return Some(done),
            }
        }
    }

    async fn take_turn(&self, start: &StartTurn, orders: &mut Orders) -> Result<TurnStatus, TurnError> {
        let mut input = Input::of(&std::mem::take(&mut orders.history), &start.settings.model);
        let Task::Prompt(prompt) = &start.task else { return self.compact(start, input, orders).await };
        input.add_prompt(prompt, &start.settings.cwd).await?;
        loop {
            let Some(answer) = self.ask(&start.turn, &input.body(&self.open, &start.settings), orders).await else {
                return Ok(TurnStatus::Interrupted);
            };
            input.add_answer(&answer?);
            if orders.steers.is_empty() {
                return Ok(TurnStatus::Completed);
            }
            while let Some((message, prompt)) = orders.steers.pop_front() {
                self.send(vec![Event::item_completed(&start.turn, message)]).await;
                input.add_prompt(&prompt, &start.settings.cwd).await?;
            }
        }
    }

    /// The summary is the boundary: later handoffs start from it.
    async fn compact(&self, start: &StartTurn, mut input: Input, orders: &mut Orders) -> Result<TurnStatus, TurnError> {
        input
            .add_prompt(&Prompt { context: vec![SUMMARISE.to_owned()], ..Prompt::default() }, &start.settings.cwd)
            .await?;
        let Some(summary) =
            self.ask(&start.turn, &input.body(&self.open, &start.settings), orders).await.transpose()?
        else {
            return Ok(TurnStatus::Interrupted);
        };
        if summary.trim().is_empty() {
            return Err(self
                .http
                .error(ErrorKind::Other, "gave an empty summary, so nothing was compacted; try again"));
        }
        self.send(vec![Event::item_completed(&start.turn, Item::compaction(ItemId::generate(), Some(&summary)))]).await;
        Ok(TurnStatus::Completed)
    }

    /// Streams one response, and gives its answer. A stream that breaks is not asked for again, so no text is doubled.
    async fn ask(&self, turn: &TurnId, body: &Value, orders: &mut Orders) -> Option<Result<String, TurnError>> {
        let response = match self.attend(turn, orders, self.connect(body)).await? {
            Ok(response) => response,
            Err(error) => return Some(Err(error)),
        };
        let mut stream = std::pin::pin!(SseByteStream::new(response.bytes_stream()).ready_chunks(EVENTS_PER_BATCH));
        let mut translator = Translator::new(turn.clone(), ItemId::generate().to_string(), self.context_window);
        let interrupted = loop {
            let Some(batch) = self.attend(turn, orders, stream.next()).await else { break true };
            let Some(batch) = batch else { break false };
            let (mut events, broke) = (Vec::new(), batch.iter().any(Result::is_err));
            let data = batch.into_iter().map_while(Result::ok).filter_map(|event| event.data);
            data.for_each(|data| translator.translate(&data, &mut events));
            self.send(events).await;
            if broke || translator.has_ended() {
                break false;
            }
        };
        let mut events = Vec::new();
        let answer = translator.finish(&mut events);
        self.send(events).await;
        (!interrupted).then(|| answer.map_err(|failure| self.http.error(failure.kind, failure.what)))
    }

    async fn connect(&self, body: &Value) -> Result<reqwest::Response, TurnError> {
        let mut retries = 0;
        loop {
            match self.http.respond(body).await {
                Err(Refusal { error, retry_after: Some(wait) })
                    if wait <= LONGEST_RETRY_WAIT && retries < MAX_RETRIES =>
                {
                    retries += 1;
                    self.send(vec![Event::Notice(format!("Waiting to retry: {}", error.message))]).await;
                    tokio::time::sleep(wait).await;
                }
                result => return result.map_err(|refusal| refusal.error),
            }
        }
    }
}
