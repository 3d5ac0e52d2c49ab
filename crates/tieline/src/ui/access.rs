//! Who may load the page, and who may use the hub through it.
//!
//! A browser sends a cookie to every port of a host, so any other local server may see ours. The cookie therefore only
//! loads the page's own files. All else takes the token, which the page keeps in storage that belongs to this port.

use std::sync::{Mutex, MutexGuard};

use axum::http::{HeaderMap, HeaderName, header};
use sha2::{Digest, Sha256};

use crate::app_server::auth::Auth;

pub struct Access {
    port: u16,
    token: Auth,
    secret: String,
    pass: Auth,
    pub cookie: String,
    /// The page trades it for the token, once.
    ticket: Mutex<Option<Auth>>,
}

impl Access {
    pub fn new(port: u16) -> anyhow::Result<Self> {
        let ((token, secret), (pass, value)) = (Auth::generate()?, Auth::generate()?);
        let cookie = format!("tieline-{port}={value}; Path=/; HttpOnly; SameSite=Lax");
        Ok(Self { port, token, secret, pass, cookie, ticket: Mutex::default() })
    }

    pub fn url(&self) -> String {
        self.url_with("token", &self.secret)
    }

    /// For a command line, which other users of the machine can read, and so for the browser's history.
    pub fn single_use_url(&self) -> anyhow::Result<String> {
        let (ticket, value) = Auth::generate()?;
        *self.ticket() = Some(ticket);
        Ok(self.url_with("ticket", &value))
    }

    fn url_with(&self, name: &str, value: &str) -> String {
        format!("http://127.0.0.1:{}/?{name}={value}", self.port)
    }

    /// Whether this is the query of a URL that still works.
    pub fn invites(&self, query: &str) -> bool {
        match query.split_once('=') {
            Some(("token", value)) => self.token.accepts(value),
            Some(("ticket", value)) => self.ticket().as_ref().is_some_and(|ticket| ticket.accepts(value)),
            _ => false,
        }
    }

    pub fn token_for(&self, value: &str) -> Option<String> {
        self.ticket().take_if(|ticket| ticket.accepts(value)).map(|_| self.secret.clone())
    }

    fn ticket(&self) -> MutexGuard<'_, Option<Auth>> {
        self.ticket.lock().expect("nothing panics under this lock")
    }

    /// Shows an open tab that this is its server, and not another program that has taken the port since.
    pub fn proof(&self, challenge: &str) -> String {
        hex::encode(Sha256::digest(format!("{challenge} {}", self.secret)))
    }

    /// Refuses a name that another site has pointed at this machine, and a request that another site's page made.
    pub fn is_local(&self, headers: &HeaderMap) -> bool {
        let host = text(headers, header::HOST);
        let is_ours = ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port));
        is_ours && headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
    }

    pub fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let name = format!("tieline-{}=", self.port);
        let mut values = text(headers, header::COOKIE).split(';').filter_map(|pair| pair.trim().strip_prefix(&name));
        values.any(|value| self.pass.accepts(value))
    }

    /// A page cannot set a WebSocket's headers, so there the token comes as one of the protocols on offer.
    pub fn has_token(&self, headers: &HeaderMap) -> bool {
        self.token.admits(Some(text(headers, header::AUTHORIZATION)))
            || text(headers, header::SEC_WEBSOCKET_PROTOCOL).split(',').any(|offer| self.token.accepts(offer))
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
