//! A running `claude`.

use std::{path::Path, time::Duration};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tieline_config::Program;
use tieline_protocol::TurnError;
use tieline_transcripts::claude_tools::read;
use tokio::{process::ChildStdout, time::timeout};

use super::{
    client_tools::ClientTools,
    failure,
    installation::Installation,
    launch::Launch,
    wire::{self, Greeting, Line, Message, Request},
};
use crate::{Child, Context, LineReader, LineWriter, check_version};

const ANSWER_TIME: Duration = Duration::from_secs(90);
const VERSION_TIME: Duration = Duration::from_secs(5);
/// Claude Code finishes its session file when it is told to stop.
const STOP_TIME: Duration = Duration::from_secs(3);

pub struct Process {
    child: Child,
    reader: LineReader<ChildStdout>,
    writer: LineWriter,
    /// Lines that came while [`Process::call`] waited for its answer.
    unread: Vec<Bytes>,
    calls: u64,
    /// Claude Code may want these listed before it answers.
    client_tools: ClientTools,
}

impl Process {
    pub async fn start(
        context: &Context,
        claude: &Installation,
        launch: &Launch,
    ) -> Result<(Self, Greeting), TurnError> {
        let mut process = Self::spawn(context, claude, &launch.args, &launch.cwd, launch)?;
        let mut request = launch.initialize.clone();
        request["subtype"] = "initialize".into();
        let check = |version: &str| check_version(Program::Claude, version).map_err(TurnError::other);
        let error = match process.call::<Greeting>(request).await {
            Ok(greeting) => match &greeting.claude_code_version {
                Some(version) => return check(version).map(|()| (process, greeting)),
                None => TurnError::other("Claude Code is too old; run `claude update`"),
            },
            Err(error) if error.additional_details.is_some() => return Err(error),
            Err(error) => error,
        };
        let mut asked = Self::spawn(context, claude, &["--version".to_owned()], &launch.cwd, launch)?;
        let lines = timeout(VERSION_TIME, asked.read()).await.ok().flatten().unwrap_or_default();
        check(String::from_utf8_lossy(&lines.concat()).split(' ').next().unwrap_or_default())?;
        Err(error)
    }

    fn spawn(
        context: &Context,
        claude: &Installation,
        args: &[String],
        cwd: &Path,
        launch: &Launch,
    ) -> Result<Self, TurnError> {
        let mut variables = claude.environment.variables().clone();
        for (name, value) in &launch.variables {
            variables.entry((*name).to_owned()).or_insert_with(|| (*value).to_owned());
        }
        let (child, mut pipes) = Child::spawn(context, &claude.executable, args, &variables, cwd)
            .map_err(|cause| TurnError::other(format_args!("cannot start {}: {cause}", claude.executable.display())))?;
        // Its diagnostics can hold credentials, so they are neither shown nor logged.
        tokio::spawn(async move { tokio::io::copy(&mut pipes.stderr, &mut tokio::io::sink()).await });
        let (reader, writer) = (LineReader::new(pipes.stdout), LineWriter::new(pipes.stdin));
        Ok(Self { child, reader, writer, unread: Vec::new(), calls: 0, client_tools: launch.client_tools.clone() })
    }

    /// Makes a control request and waits for its answer. It is for when no turn can be running.
    pub async fn call<T: DeserializeOwned + Default>(&mut self, request: Value) -> Result<T, TurnError> {
        self.calls += 1;
        let id = format!("start-{}", self.calls);
        self.send(wire::request(&id, request));
        let silent = || TurnError::other("Claude Code does not answer; run `claude` in the thread's folder to see why");
        Ok(read(&timeout(ANSWER_TIME, self.answer(&id)).await.map_err(|_| silent())??))
    }

    async fn answer(&mut self, id: &str) -> Result<Value, TurnError> {
        let mut answer = None;
        while answer.is_none() {
            let Some(lines) = self.reader.next().await else { return Err(self.death().await) };
            for line in lines {
                let Some(Line::Message(message)) = Line::parse(&line) else { continue };
                match *message {
                    Message::ControlResponse { response } if response.request_id == id => answer = Some(response),
                    Message::Result(wire::Outcome { startup_failure_reason: Some(reason), .. }) => {
                        return Err(failure::of_startup(&reason));
                    }
                    Message::ControlRequest { request_id, request: Request::McpMessage { server_name, message } } => {
                        match self.client_tools.describe(&server_name, &message) {
                            Some(reply) => self.send(wire::response(&request_id, Ok(reply))),
                            None => self.unread.push(line),
                        }
                    }
                    _ => self.unread.push(line),
                }
            }
        }
        let refused =
            |cause| TurnError::other(format_args!("Claude Code refused a request: {cause}; run `claude update`"));
        answer.map_or(Ok(json!({})), wire::Response::into_result).map_err(refused)
    }

    /// The next lines, or `None` once the process has gone. Safe to cancel.
    pub async fn read(&mut self) -> Option<Vec<Bytes>> {
        if self.unread.is_empty() { self.reader.next().await } else { Some(std::mem::take(&mut self.unread)) }
    }

    pub fn send(&self, line: Bytes) {
        self.writer.send(line);
    }

    /// Why the process has gone.
    pub async fn death(&mut self) -> TurnError {
        self.stop().await;
        let status = self.child.wait().await.map_or_else(|cause| cause.to_string(), |status| status.to_string());
        TurnError::other(format_args!(
            "Claude Code ended unexpectedly ({status}); send the message again, and if it recurs, run `claude` in the \
             thread's folder to see why"
        ))
    }

    pub async fn stop(&mut self) {
        self.child.stop(STOP_TIME).await;
    }
}
