//! Who may load the page, and who may use the hub through it.
//!
//! A browser sends a cookie to every port of a host, so any other local server may see ours. The cookie therefore only
//! loads the page's own files. All else takes the token, which the page keeps in storage that belongs to this port.

use axum::http::{HeaderMap, HeaderName, Uri, header};

use crate::app_server::auth::Auth;

pub struct Access {
    port: u16,
    token: Auth,
    pass: Auth,
    cookie: String,
}

impl Access {
    /// Also returns the URL that carries the token.
    pub fn new(port: u16) -> anyhow::Result<(Self, String)> {
        let ((token, secret), (pass, value)) = (Auth::generate()?, Auth::generate()?);
        let cookie = format!("tieline-{port}={value}; Path=/; HttpOnly; SameSite=Lax");
        Ok((Self { port, token, pass, cookie }, format!("http://127.0.0.1:{port}/?token={secret}")))
    }

    /// Refuses a name that another site has pointed at this machine, and a request that another site's page made.
    pub fn is_local(&self, headers: &HeaderMap) -> bool {
        let host = text(headers, header::HOST);
        let is_ours = ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port));
        is_ours && headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
    }

    /// The cookie that a request earns by having the token in its URL.
    pub fn cookie_for(&self, uri: &Uri) -> Option<&str> {
        self.token.accepts(uri.query()?.strip_prefix("token=")?).then_some(&self.cookie)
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
