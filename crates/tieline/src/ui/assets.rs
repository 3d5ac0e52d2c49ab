//! The page's files, which the build script has bundled and compressed.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};

/// Each file's path and its content in gzip.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub fn serve(path: &str) -> Option<Response> {
    let path = if path == "/" { "/index.html" } else { path };
    let (_, content) = FILES.iter().find(|(name, _)| *name == path)?;
    let kind = match path.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript",
        "css" => "text/css",
        "svg" => "image/svg+xml",
        "woff2" => "font/woff2",
        _ => "application/octet-stream",
    };
    // Every other file has a hash of its content in its name.
    let caching = if path == "/index.html" { "no-store" } else { "private, max-age=31536000, immutable" };
    let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_ENCODING, "gzip"), (header::CACHE_CONTROL, caching)];
    Some((headers, *content).into_response())
}
