//! One thread's task. A turn is one request, and one more for each time that it is steered.

use std::{collections::VecDeque, time::Duration};

use futures_util::StreamExt;
use reqwest::Response;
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
const MAX_RETRIES: u32 = 3;
/// For a server that names no time. It doubles with each try.
const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);
const EVENTS_PER_BATCH: usize = 1024;

pub async fn run(name: String, endpoint: Endpoint, open: Open, Port { commands, events }: Port) {
    let http = match Http::new(&name, &endpoint, &open.context.environment).await {
        Ok(http) => http,
        Err(error) => return drop(events.send(vec![Event::Failed(TurnError::other(error))]).await),
    };
    let chat = Chat {
        http,
        open,
        context_window: endpoint::context_window(&endpoint),
        string_input: endpoint.string_input,
        events,
    };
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
    string_input: bool,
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

    fn body(&self, input: &Input, start: &StartTurn) -> Result<Value, TurnError> {
        input.body(&self.open, &start.settings, self.string_input)
    }

    async fn take_turn(&self, start: &StartTurn, orders: &mut Orders) -> Result<TurnStatus, TurnError> {
        let mut input = Input::of(&std::mem::take(&mut orders.history), &start.settings.model);
        let Task::Prompt(prompt) = &start.task else { return self.compact(start, input, orders).await };
        input.add_prompt(prompt, &start.settings.cwd).await?;
        loop {
            let Some(answer) = self.ask(&start.turn, &self.body(&input, start)?, orders).await else {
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
        let Some(summary) = self.ask(&start.turn, &self.body(&input, start)?, orders).await.transpose()? else {
            return Ok(TurnStatus::Interrupted);
        };
        self.send(vec![Event::item_completed(&start.turn, Item::compaction(ItemId::generate(), Some(&summary)))]).await;
        Ok(TurnStatus::Completed)
    }

    /// Streams one response, and gives its answer. A stream that breaks is not asked for again, so no text is doubled.
    async fn ask(&self, turn: &TurnId, body: &Value, orders: &mut Orders) -> Option<Result<String, TurnError>> {
        let response = match self.attend(turn, orders, self.connect(body)).await? {
            Ok(response) => response,
            Err(error) => return Some(Err(error)),
        };
        let mut translator = Translator::new(turn.clone(), ItemId::generate().to_string(), self.context_window);
        let (read, mut events) = (self.attend(turn, orders, self.read(response, &mut translator)).await, Vec::new());
        let answer = translator.finish(&mut events);
        self.send(events).await;
        read.map(|_| match answer {
            Ok(answer) if answer.trim().is_empty() => {
                Err(self.http.error(ErrorKind::Other, "gave an empty answer; try again"))
            }
            answer => answer.map_err(|failure| self.http.error(failure.kind, failure.what)),
        })
    }

    /// Safe to cancel: the hub is told all that the translator has been given.
    async fn read(&self, mut response: Response, translator: &mut Translator) -> Option<()> {
        // Small servers label a stream as JSON or HTML, so its first byte is the better sign.
        let first = response.chunk().await.ok()??;
        if matches!(first.trim_ascii_start(), [b'{' | b'<', ..]) {
            let (rest, mut events) = (response.bytes().await.ok()?, Vec::new());
            let room = self.events.reserve().await.ok()?;
            translator.translate_whole(&[first, rest].concat(), &mut events);
            room.send(events);
            return Some(());
        }
        let bytes = futures_util::stream::iter([Ok(first)]).chain(response.bytes_stream());
        let mut stream = std::pin::pin!(SseByteStream::new(bytes).ready_chunks(EVENTS_PER_BATCH));
        while !translator.has_ended() {
            let (batch, mut events) = (stream.next().await?, Vec::new());
            let room = self.events.reserve().await.ok()?;
            let broke = batch.iter().any(Result::is_err);
            let data = batch.into_iter().map_while(Result::ok).filter_map(|event| event.data);
            data.for_each(|data| translator.translate(&data, &mut events));
            room.send(events);
            if broke {
                return None;
            }
        }
        Some(())
    }

    async fn connect(&self, body: &Value) -> Result<Response, TurnError> {
        let mut retries = 0;
        loop {
            let Refusal { error, retry_after, is_passing } = match self.http.respond(body).await {
                Ok(response) => return Ok(response),
                Err(refusal) => refusal,
            };
            let wait = retry_after.or(is_passing.then(|| FIRST_RETRY_WAIT * 2_u32.pow(retries)));
            let Some(wait) = wait.filter(|wait| *wait <= LONGEST_RETRY_WAIT && retries < MAX_RETRIES) else {
                return Err(error);
            };
            retries += 1;
            self.send(vec![Event::Notice(format!("Waiting to retry: {}", error.message))]).await;
            tokio::time::sleep(wait).await;
        }
    }
}
