//! What the page can ask for over HTTP.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::{access::Access, assets, transfer, workspace::Workspace};
use crate::app_server::websocket::Service;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; worker-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// A model's HTML runs in the frame, with an origin of its own and nothing to load from.
const FRAME_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
                            img-src data: blob:; font-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";
const NO_TOKEN: (StatusCode, &str) =
    (StatusCode::UNAUTHORIZED, "This page needs its token. Open the URL that `tieline ui` printed.\n");

pub struct Site {
    pub access: Access,
    pub workspace: Workspace,
    pub service: Service,
    /// How many sockets are open.
    pub pages: tokio::sync::watch::Sender<usize>,
}

pub type Shared = State<Arc<Site>>;

pub fn router(site: Arc<Site>) -> Router {
    Router::new()
        .route("/workspace", get(async |State(site): Shared| Json(&site.workspace).into_response()))
        .route("/socket", get(socket))
        .route("/export", post(transfer::export))
        .route("/import", post(transfer::import))
        .route_layer(middleware::from_fn_with_state(site.clone(), require_token))
        .route(
            "/token",
            post(async |State(site): Shared, ticket: String| site.access.token_for(&ticket).ok_or(NO_TOKEN)),
        )
        .route("/proof", get(proof))
        .route("/frame", get(Html(include_str!("frame.html"))))
        .fallback(get(asset))
        .layer(middleware::from_fn_with_state(site.clone(), guard))
        .with_state(site)
}

async fn guard(State(site): Shared, request: Request, next: Next) -> Response {
    if !site.access.is_local(request.headers()) {
        return (StatusCode::FORBIDDEN, "Only tieline's own page, on 127.0.0.1 or localhost, is served.\n")
            .into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, if request.uri().path() == "/frame" { FRAME_POLICY } else { POLICY }),
        (header::X_DNS_PREFETCH_CONTROL, "off"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, next.run(request).await).into_response()
}

async fn require_token(State(site): Shared, request: Request, next: Next) -> Response {
    if site.access.has_token(request.headers()) { next.run(request).await } else { NO_TOKEN.into_response() }
}

async fn asset(State(site): Shared, request: Request) -> Response {
    let (access, uri) = (&site.access, request.uri());
    let file = || assets::serve(uri.path()).ok_or(StatusCode::NOT_FOUND);
    match uri.query() {
        Some(query) if access.invites(query) => ([(header::SET_COOKIE, &access.cookie)], file()).into_response(),
        None if access.has_cookie(request.headers()) => file().into_response(),
        // The page keeps the token of its URL, so it is never served with a wrong one.
        _ => NO_TOKEN.into_response(),
    }
}

async fn proof(State(site): Shared, request: Request) -> Response {
    match site.access.has_cookie(request.headers()) {
        true => site.access.proof(request.uri().query().unwrap_or_default()).into_response(),
        false => NO_TOKEN.into_response(),
    }
}

async fn socket(State(site): Shared, mut request: Request) -> Response {
    let mut response = match create_response_with_body(&request, Default::default) {
        Ok(response) => response,
        Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    };
    response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static("tieline"));
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        if let Ok(client) = upgrade.await {
            site.pages.send_modify(|count| *count += 1);
            site.service.join(TokioIo::new(client), None).await;
            site.pages.send_modify(|count| *count -= 1);
        }
    });
    response
}
