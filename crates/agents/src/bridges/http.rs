//! `agent-http` and `agentapi`: one long-lived Claude Code behind HTTP, with its own folder, model and conversation.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use reqwest::{RequestBuilder, Url};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tieline_config::BridgeKind;
use tieline_protocol::one_line;
use tokio::sync::OwnedMutexGuard;

use super::{
    Bridge, screen,
    session::{Answer, Message},
};
use crate::{Open, http};

const POLL: Duration = Duration::from_millis(200);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// For each bridge, the right to speak. Threads take turns in its one conversation.
static FLOORS: Mutex<BTreeMap<Url, Arc<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());

/// One thread's part in that conversation.
#[derive(Default)]
pub struct Conversation {
    /// How the conversation stood after this thread's last answer. While it still does, the bridge has the thread.
    left_at: Option<Vec<Said>>,
    /// While a message of ours is being answered.
    floor: Option<(Api, OwnedMutexGuard<()>)>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Said {
    role: String,
    content: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Listed {
    Bare(Vec<Said>),
    Wrapped { messages: Vec<Said> },
}

#[derive(Clone)]
struct Api {
    client: reqwest::Client,
    url: Url,
}

impl Conversation {
    pub async fn ask(&mut self, bridge: &Bridge, open: &Open, message: &Message) -> Result<Answer, String> {
        let api = Api::new(bridge, open).await?;
        let floor = FLOORS.lock().unwrap_or_else(PoisonError::into_inner).entry(api.url.clone()).or_default().clone();
        let floor = floor.lock_owned().await;
        let before = api.when_stable().await?;
        let is_screen = bridge.settings.kind == BridgeKind::Agentapi;
        // Any message would answer that question for the user.
        if is_screen && before.last().is_some_and(|said| screen::asks_for_trust(&said.content)) {
            return Err("is asking whether to trust its folder; answer that with `agentapi attach`".to_owned());
        }
        let text = message.text(self.left_at.take().is_none_or(|left_at| left_at != before));
        // It types the text into a terminal, where a control character is a key.
        let text = if is_screen { screen::plain(&text).into_owned() } else { text };
        self.floor = Some((api.clone(), floor));
        api.post(&text, "user").await.inspect_err(|_| self.floor = None)?;
        loop {
            let after = api.when_stable().await?;
            let new = after.get(before.len()..).ok_or("lost its conversation, as when it restarts; send it again")?;
            let answers = new.iter().filter(|said| said.role != "user");
            let answers = Vec::from_iter(
                answers.map(|said| if is_screen { screen::text(&said.content) } else { said.content.clone() }),
            );
            // It can read as stable before it has begun.
            if !answers.is_empty() {
                (self.left_at, self.floor) = (Some(after), None);
                return Ok(Answer { text: answers.join("\n\n"), tokens: None });
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Stops an answer that nobody waits for any more. Gives what to tell the user if it goes on.
    pub async fn abandon(&mut self, bridge: &Bridge) -> Option<String> {
        let (api, _floor) = self.floor.take()?;
        let stop = tokio::time::timeout(Duration::from_secs(5), api.post("\u{3}", "raw"));
        let has_stopped = bridge.settings.kind == BridgeKind::Agentapi && matches!(stop.await, Ok(Ok(())));
        (!has_stopped).then(|| format!("`{}` could not be stopped from here, and may still be working.", bridge.id))
    }
}

impl Api {
    async fn new(bridge: &Bridge, open: &Open) -> Result<Self, String> {
        let (settings, environment) = (&bridge.settings, &open.context.environment);
        let url = settings.url.as_deref().and_then(|url| Url::parse(url.trim()).ok());
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("has no `url`; write it as http://127.0.0.1:PORT")?;
        let folder = settings.folder.as_ref().ok_or("has no `folder`; name the one in which its Claude Code runs")?;
        let folder = environment.expand_home(folder);
        if tokio::fs::canonicalize(&folder).await.ok() != tokio::fs::canonicalize(&open.settings.cwd).await.ok() {
            return Err(format!("works only in {}; start the thread there", folder.display()));
        }
        let builder = http::builder(environment, &url).map_err(|error| error.message)?.timeout(REQUEST_TIMEOUT);
        Ok(Self { client: http::build(builder).await.map_err(|error| error.message)?, url })
    }

    fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.url.as_str().trim_end_matches('/'))
    }

    /// The whole conversation, once the bridge is at rest. `agentapi` rewrites a message until then.
    async fn when_stable(&self) -> Result<Vec<Said>, String> {
        #[derive(Deserialize)]
        struct Status {
            status: String,
        }
        while send::<Status>(self.client.get(self.at("status"))).await?.status != "stable" {
            tokio::time::sleep(POLL).await;
        }
        let (Listed::Bare(messages) | Listed::Wrapped { messages }) =
            send(self.client.get(self.at("messages"))).await?;
        Ok(messages)
    }

    async fn post(&self, content: &str, kind: &str) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Taken {
            ok: bool,
        }
        let body: Value = json!({ "content": content, "type": kind });
        let Taken { ok } = send(self.client.post(self.at("message")).json(&body)).await?;
        ok.then_some(()).ok_or_else(|| "did not take the message; try again".to_owned())
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let unreachable = |error| format!("cannot be reached: {}; start it, or check its `url`", http::cause(&error));
    let response = request.send().await.map_err(unreachable)?;
    let (status, body) = (response.status(), response.text().await.map_err(unreachable)?);
    let answer = serde_json::from_str(&body).ok().filter(|_| status.is_success());
    answer.ok_or_else(|| format!("answered {status}: {}; check its `url` and its `kind`", one_line(&body, 300)))
}
