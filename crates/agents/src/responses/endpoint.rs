//! HTTP to one endpoint: its token, proxy, models and refusals.

use std::{fmt::Display, time::Duration};

use jiff::Timestamp;
use reqwest::{Method, RequestBuilder, Response, Url, header::RETRY_AFTER};
use serde::Deserialize;
use serde_json::Value;
use tieline_config::{Endpoint, Environment, KeyringEntry, SavedToken};
use tieline_protocol::{Error, ErrorKind, Model, TurnError, one_line};

use super::problem::Problem;
use crate::http;

/// Many local models have no more.
const CONTEXT_WINDOW: u64 = 32_000;
/// A local model can take minutes to load and to read a long prompt.
const SILENCE_TIMEOUT: Duration = Duration::from_mins(10);
/// The model menu waits for it.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REFUSAL_BYTES: usize = 64 << 10;

pub fn context_window(endpoint: &Endpoint) -> u64 {
    endpoint.context_window.unwrap_or(CONTEXT_WINDOW)
}

pub async fn token(name: &str, endpoint: &Endpoint, environment: &Environment) -> Result<Option<String>, Error> {
    if let Some(token) = environment.lent_token(name, &endpoint.base_url) {
        return Ok(Some(token));
    }
    let (token, missing) = match (&endpoint.saved_token, &endpoint.token_env) {
        (None, None) => return Ok(None),
        (Some(SavedToken::InFile(token)), _) => return Ok(Some(token.clone())),
        (Some(SavedToken::InKeyring), _) => {
            let entry = KeyringEntry::new(environment, name, &endpoint.base_url);
            let token = tokio::task::spawn_blocking(move || entry.read()).await.map_err(Error::failed)?;
            (token, "the keyring, which did not give it; unlock that, or save the token again".to_owned())
        }
        (None, Some(variable)) => (
            environment.get(variable).map(|token| token.trim().to_owned()),
            format!("{variable}, which is not set; set it"),
        ),
    };
    token.map(Some).ok_or_else(|| Error::invalid(format_args!("the endpoint `{name}` takes its token from {missing}")))
}

pub async fn models(name: &str, endpoint: &Endpoint, environment: &Environment) -> Result<Vec<Model>, Error> {
    let ids = match &endpoint.models {
        Some(ids) => ids.clone(),
        None => Http::new(name, endpoint, environment).await?.list_models().await?,
    };
    let description = format!("{} on {name}", if endpoint.tools { "Codex's tools" } else { "Plain chat" });
    Ok(ids.iter().map(|id| format!("{name}/{id}")).map(|id| Model::new(&id, &id, &description, &[])).collect())
}

pub struct Http {
    client: reqwest::Client,
    name: String,
    base_url: Url,
    token: Option<String>,
}

pub struct Refusal {
    pub error: TurnError,
    pub retry_after: Option<Duration>,
    /// The same request may well succeed in a moment.
    pub is_passing: bool,
}

impl Http {
    pub async fn new(name: &str, endpoint: &Endpoint, environment: &Environment) -> Result<Self, Error> {
        let base_url =
            Url::parse(endpoint.base_url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let base_url = base_url.ok_or_else(|| {
            Error::invalid(format_args!("endpoints.{name}.base_url is no URL; write it as http://127.0.0.1:8080/v1"))
        })?;
        let token = token(name, endpoint, environment).await?;
        let client = http::build(http::builder(environment, &base_url)?.read_timeout(SILENCE_TIMEOUT)).await?;
        Ok(Self { client, name: name.to_owned(), base_url, token })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        self.token.iter().fold(self.client.request(method, url), RequestBuilder::bearer_auth)
    }

    async fn list_models(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct List {
            data: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            id: String,
        }
        let response = self.send(self.request(Method::GET, "models").timeout(LIST_TIMEOUT)).await;
        let list = response.map_err(|refusal| Error::failed(refusal.error.message))?.json::<List>().await;
        let unreadable = format!("`{}` gave no list of models; name them with `models` in config.toml", self.name);
        Ok(list.map_err(|_| Error::failed(unreadable))?.data.into_iter().map(|model| model.id).collect())
    }

    pub async fn respond(&self, body: &Value) -> Result<Response, Refusal> {
        self.send(self.request(Method::POST, "responses").header("accept", "text/event-stream").json(body)).await
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Refusal> {
        let mut response = request.send().await.map_err(|error| {
            let cause = http::cause(&error);
            let kind = ErrorKind::HttpConnectionFailed { http_status_code: None };
            let error = self.error(kind, format_args!("cannot be reached: {cause}; check its base_url"));
            Refusal { error, retry_after: None, is_passing: false }
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| delay(value.to_str().ok()?));
        let mut body = Vec::new();
        while body.len() < MAX_REFUSAL_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let problem = Problem::in_body(&body);
        let (kind, remedy) = match (problem.kind(), status.as_u16()) {
            (_, 401 | 403) => {
                (ErrorKind::Other, "; check its token, which is saved in the settings or named by token_env")
            }
            (Some(kind), _) => (kind, problem.remedy()),
            (None, 404) => (ErrorKind::ModelNotFound, "; check the model's name and its base_url"),
            (None, 429) => (ErrorKind::RateLimitExceeded, ""),
            (None, 503 | 529) => (ErrorKind::ServerOverloaded, ""),
            (None, 500..) => (ErrorKind::InternalServerError, ""),
            (None, _) => (ErrorKind::BadRequest, ""),
        };
        let is_passing = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 529) && !problem.is_lasting();
        let reset = retry_after.and_then(|delay| Timestamp::now().checked_add(delay).ok());
        let reset = reset.map(|time| format!("; try again at {}", time.strftime("%F %T UTC"))).unwrap_or_default();
        let reason = one_line(&self.without_token(problem.reason()), 500);
        Err(Refusal {
            error: self.error(kind, format_args!("answered {status}: {reason}{remedy}{reset}")),
            retry_after,
            is_passing,
        })
    }

    pub fn error(&self, kind: ErrorKind, what: impl Display) -> TurnError {
        TurnError::new(kind, self.without_token(&format!("the endpoint `{}` {what}", self.name)))
    }

    /// Some servers quote the token that they refuse, and errors are stored.
    fn without_token(&self, text: &str) -> String {
        let token = self.token.as_deref().filter(|token| !token.is_empty());
        token.map_or_else(|| text.to_owned(), |token| text.replace(token, "[token]"))
    }
}

/// `Retry-After` holds seconds or a date.
fn delay(header: &str) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let time = jiff::fmt::rfc2822::parse(header).ok()?.timestamp();
    Some(time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}
