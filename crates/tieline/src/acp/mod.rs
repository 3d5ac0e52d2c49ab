//! An agent for editors that speak the Agent Client Protocol. A session is a thread, under the same id.

mod asks;
mod choices;
mod input;
mod opening;
mod prompts;
mod session;
mod tool_calls;
mod updates;

use std::{collections::HashMap, io, path::PathBuf};

use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, Lines, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{self, ConnectionTo, schema as acp},
};
use futures_util::{Sink, Stream, StreamExt, sink};
use serde::Serialize;
use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::{Line, LineCodec, MAX_MESSAGE_BYTES, VERSION, methods::Transport};
use tokio::{io::AsyncWriteExt, sync::mpsc};
use tokio_util::codec::FramedRead;

use self::{
    opening::Opening,
    session::{Order, Orders},
};

const NAME: &str = "tieline-acp";

type Result<T, E = Error> = std::result::Result<T, E>;
type Responder = v1::Responder;

/// Serve the Agent Client Protocol on stdio, for Zed, JetBrains IDEs and Neovim
#[derive(clap::Args)]
pub struct Args {
    /// The model of a new session [default: that of your settings]
    #[arg(long, short)]
    model: Option<String>,
}

/// The editor, and what it can show.
#[derive(Clone)]
struct Editor {
    connection: ConnectionTo<Client>,
    shows_notices: bool,
    shows_forms: bool,
}

enum Message {
    Request(Box<acp::ClientRequest>, Responder),
    Cancel(acp::SessionId),
    /// Sent before the editor learns of the session.
    Opened(acp::SessionId, Orders),
}

struct Front {
    hub: Hub,
    model: Option<String>,
    editor: Editor,
    sessions: HashMap<acp::SessionId, Orders>,
    messages: mpsc::UnboundedSender<Message>,
}

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let hub = Hub::new(&Environment::current(), overrides, Transport::Socket)?;
    let (messages, mut received) = mpsc::unbounded_channel();
    let (requests, cancels) = (messages.clone(), messages.clone());
    let agent = Agent
        .v1()
        .on_receive_request(
            async move |request: acp::ClientRequest, responder, _| {
                requests.send(Message::Request(Box::new(request), responder)).ok();
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: acp::CancelNotification, _| {
                cancels.send(Message::Cancel(cancel.session_id)).ok();
                Ok(())
            },
            on_receive_notification!(),
        );
    let served = agent.connect_with(Lines::new(stdout(), stdin()), async |connection: ConnectionTo<Client>| {
        let editor = Editor { connection: connection.clone(), shows_notices: false, shows_forms: false };
        let mut front = Front { hub, model: args.model, editor, sessions: HashMap::new(), messages };
        loop {
            tokio::select! {
                biased;
                Some(message) = received.recv() => front.take(message),
                () = connection.incoming_closed() => return Ok(()),
            }
        }
    });
    Ok(served.await?)
}

impl Front {
    fn take(&mut self, message: Message) {
        match message {
            Message::Request(request, responder) => self.serve(*request, responder),
            Message::Cancel(id) => {
                if let Some(session) = self.sessions.get(&id) {
                    session.send(Order::Cancel).ok();
                }
            }
            Message::Opened(id, orders) => drop(self.sessions.insert(id, orders)),
        }
    }

    fn serve(&mut self, request: acp::ClientRequest, responder: Responder) {
        use acp::ClientRequest::*;
        match request {
            InitializeRequest(request) => reply(responder, Ok(self.initialize(&request.client_capabilities))),
            NewSessionRequest(request) => {
                let model = self.model.clone();
                self.open(request.cwd, |cwd| Opening::new(cwd, request.mcp_servers, model), responder);
            }
            LoadSessionRequest(request) => {
                self.open(
                    request.cwd,
                    |_| Opening::existing(&request.session_id, request.mcp_servers, true),
                    responder,
                );
            }
            ResumeSessionRequest(request) => {
                self.open(
                    request.cwd,
                    |_| Opening::existing(&request.session_id, request.mcp_servers, false),
                    responder,
                );
            }
            ListSessionsRequest(request) => {
                let hub = self.hub.clone();
                tokio::spawn(async move { reply(responder, opening::list(&hub, request).await) });
            }
            DeleteSessionRequest(request) => {
                self.sessions.remove(&request.session_id);
                let hub = self.hub.anywhere();
                tokio::spawn(async move { reply(responder, opening::archive(&hub, &request.session_id).await) });
            }
            CloseSessionRequest(request) => {
                self.order(&request.session_id, responder, Order::Close);
                self.sessions.remove(&request.session_id);
            }
            PromptRequest(acp::PromptRequest { session_id, prompt, .. }) => {
                self.order(&session_id, responder, |responder| Order::Prompt(prompt, responder));
            }
            SetSessionModeRequest(acp::SetSessionModeRequest { session_id, mode_id, .. }) => {
                self.order(&session_id, responder, |responder| Order::SetMode(mode_id.to_string(), responder));
            }
            SetSessionConfigOptionRequest(acp::SetSessionConfigOptionRequest {
                session_id, config_id, value, ..
            }) => {
                let value = value.as_value_id().map(ToString::to_string).unwrap_or_default();
                self.order(&session_id, responder, |responder| Order::Choose(config_id.to_string(), value, responder));
            }
            _ => refuse(responder, Error::method_not_found()),
        }
    }

    fn initialize(&mut self, client: &acp::ClientCapabilities) -> acp::InitializeResponse {
        self.editor.shows_notices = client.session.as_ref().is_some_and(|session| session.notices.is_some());
        self.editor.shows_forms = client.elicitation.as_ref().is_some_and(|kinds| kinds.form.is_some());
        let sessions = acp::SessionCapabilities::new()
            .list(acp::SessionListCapabilities::new())
            .delete(acp::SessionDeleteCapabilities::new())
            .resume(acp::SessionResumeCapabilities::new())
            .close(acp::SessionCloseCapabilities::new());
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(acp::McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        acp::InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(acp::Implementation::new("tieline", VERSION))
    }

    /// A session that is opened again takes the place of the earlier one, which then ends.
    fn open(&mut self, cwd: PathBuf, opening: impl FnOnce(PathBuf) -> Result<Opening>, responder: Responder) {
        let (hub, opening) = match opening::place(&self.hub, cwd).and_then(|(hub, cwd)| Ok((hub, opening(cwd)?))) {
            Ok(placed) => placed,
            Err(error) => return refuse(responder, error),
        };
        let (editor, messages) = (self.editor.clone(), self.messages.clone());
        tokio::spawn(async move {
            let session = match opening.open(hub, editor).await {
                Ok(session) => session,
                Err(error) => return refuse(responder, error),
            };
            let (orders, received) = mpsc::unbounded_channel();
            messages.send(Message::Opened(session.id(), orders)).ok();
            reply(responder, Ok(session.description()));
            session.serve(received).await;
        });
    }

    fn order(&self, id: &acp::SessionId, responder: Responder, order: impl FnOnce(Responder) -> Order) {
        match self.sessions.get(id) {
            Some(session) => drop(session.send(order(responder))),
            None => refuse(responder, invalid(format_args!("the session {id} is not open; load it first"))),
        }
    }
}

impl Editor {
    fn show(&self, session: &acp::SessionId, update: acp::SessionUpdate) {
        self.connection.send_notification(acp::SessionNotification::new(session.clone(), update)).ok();
    }
}

/// An editor that has gone needs no answer.
fn reply(responder: Responder, result: Result<impl Serialize>) {
    responder.respond_with_result(result.and_then(|answer| serde_json::to_value(answer).map_err(failed))).ok();
}

fn refuse(responder: Responder, error: Error) {
    reply(responder, Err::<(), _>(error));
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, message.to_string())
}

fn failed(message: impl ToString) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, message.to_string())
}

/// The hub's code for a failure is not passed on: to an editor it would mean "sign in".
fn from_hub(error: tieline_client::Error) -> Error {
    match error {
        tieline_client::Error::Refused(refusal) if refusal.code == tieline_protocol::Error::INVALID => invalid(refusal),
        other => failed(other),
    }
}

fn stdin() -> impl Stream<Item = io::Result<String>> {
    FramedRead::new(tokio::io::stdin(), LineCodec::new(MAX_MESSAGE_BYTES)).map(|line| match line? {
        Line::Text(text) => Ok(String::from_utf8_lossy(&text).into_owned()),
        // This is no JSON, so the editor gets a parse error.
        Line::TooLong => Ok(tieline_protocol::Error::too_long().message),
    })
}

fn stdout() -> impl Sink<String, Error = io::Error> {
    Box::pin(sink::unfold(tokio::io::stdout(), |mut stdout, line: String| async move {
        stdout.write_all((line + "\n").as_bytes()).await?;
        stdout.flush().await.map(|()| stdout)
    }))
}
