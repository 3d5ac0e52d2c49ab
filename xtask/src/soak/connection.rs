//! A client that expects to be cut off, and enters what it is told in the ledger.

use std::{collections::HashSet, process::Stdio, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout},
    time::timeout,
};

use super::{Soak, ledger::Ledger, model};

const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it kills its front.
pub struct Connection {
    ledger: Ledger,
    random: Rng,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    last_id: u64,
    ended: HashSet<(String, String)>,
    _front: Child,
}

pub struct Lost;

impl Connection {
    pub async fn open(soak: &Soak, random: Rng) -> Result<Self, Lost> {
        let mut command = soak.world.tieline(["app-server"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut front = command.spawn().expect("tieline can be started");
        let (input, output) = (front.stdin.take().unwrap(), BufReader::new(front.stdout.take().unwrap()).lines());
        let (ledger, ended) = (soak.ledger.clone(), HashSet::new());
        let mut connection = Self { ledger, random, input, output, last_id: 0, ended, _front: front };
        let greeting = json!({
            "clientInfo": {"name": "soak", "version": "1"},
            "capabilities": {"experimentalApi": true},
            "tieline": {"titles": false, "keepTurns": true},
        });
        connection.call("initialize", greeting).await?.map_err(|_| Lost)?;
        Ok(connection)
    }

    /// The result, or the error's message.
    pub async fn call(&mut self, method: &str, params: Value) -> Result<Result<Value, String>, Lost> {
        self.last_id += 1;
        let id = self.last_id;
        let named = ["/threadId", "/input/0/text", "/model"].map(|field| params.pointer(field)?.as_str());
        self.ledger.lock().note(format!("{method} {}", Vec::from_iter(named.into_iter().flatten()).join(" ")));
        self.send(json!({"id": id, "method": method, "params": params})).await?;
        let answer = async {
            loop {
                let message = self.next().await?;
                if message["id"] == id && message.get("method").is_none() {
                    return Ok(message);
                }
                self.hear(message).await?;
            }
        };
        let answer = timeout(PATIENCE, answer).await;
        self.ledger.require(answer.is_ok(), || format!("{method} {params} got no answer"));
        let mut answer = answer.unwrap_or(Err(Lost))?;
        let error = answer["error"]["message"].as_str().map(str::to_owned);
        // Without ids and numbers, refusals of one kind count together.
        let plain =
            |error: &str| Vec::from_iter(error.split(' ').filter(|word| !word.contains(char::is_numeric))).join(" ");
        let fate = error.as_deref().map_or("answered".to_owned(), |error| format!("refused: {}", plain(error)));
        self.ledger.count(format!("{method} {fate}"));
        Ok(error.map_or_else(|| Ok(answer["result"].take()), Err))
    }

    pub async fn listen(&mut self, length: Duration) -> Result<(), Lost> {
        let until = tokio::time::Instant::now() + length;
        while let Ok(message) = tokio::time::timeout_at(until, self.next()).await {
            self.hear(message?).await?;
        }
        Ok(())
    }

    async fn send(&mut self, message: Value) -> Result<(), Lost> {
        self.input.write_all(format!("{message}\n").as_bytes()).await.map_err(|_| Lost)
    }

    async fn next(&mut self) -> Result<Value, Lost> {
        // A process that is killed may leave half a line.
        serde_json::from_str(&self.output.next_line().await.ok().flatten().ok_or(Lost)?).map_err(|_| Lost)
    }

    async fn hear(&mut self, message: Value) -> Result<(), Lost> {
        let params = &message["params"];
        let text = |pointer: &str| params.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let turn = (text("/threadId"), text("/turn/id"));
        match message["method"].as_str() {
            None => self.ledger.require(false, || format!("an answer that nobody waited for: {message}")),
            Some("turn/started") => drop(self.ledger.lock().running.insert(turn.0, turn.1)),
            Some("turn/completed") => {
                self.ledger.require(self.ended.insert(turn.clone()), || format!("{turn:?} ended twice"));
                let status = text("/turn/status");
                // A hub that could not store this may die before it can, and the next one finds the turn interrupted.
                if text("/turn/error/message").contains("the disk is full") {
                    return Ok(());
                }
                let told = self.ledger.lock().endings.insert(turn.clone(), status.clone());
                self.ledger.require(told.is_none_or(|told| told == status), || format!("{turn:?} ended in two ways"));
            }
            Some(_) if message.get("id").is_some() => {
                // No command that would leave the project is ever allowed, so none may succeed.
                let command = text("/command");
                let allowed =
                    model::command_number(&command).filter(|_| !command.contains("/made-") && self.random.bool());
                self.ledger.lock().approved.extend(allowed);
                let decision = if allowed.is_some() { "accept" } else { "decline" };
                self.ledger.count(format!("approvals answered with {decision}"));
                self.send(json!({"id": message["id"], "result": {"decision": decision}})).await?;
            }
            Some(_) => {}
        }
        Ok(())
    }
}
