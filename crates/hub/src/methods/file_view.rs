//! A file that a thread mentions, read for a viewer.

use std::{fs, io::Read, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use tieline_agents::Context;
use tieline_protocol::{
    Error,
    methods::{FileContent, FileReadParams},
};

use crate::{Result, client::Client, hub::blocking};

const MAX_BYTES: u64 = 8 << 20;

pub async fn read(client: &Client, FileReadParams { path, image_only }: FileReadParams) -> Result<FileContent> {
    let context = client.context.clone();
    let path = context.cwd.join(context.environment.expand_home(&path));
    let read = move || {
        let content = path.canonicalize().and_then(|real| content(&real, image_only, &context));
        content.map_err(|cause| Error::invalid(format_args!("{}: {cause}", path.display())))
    };
    blocking(read).await?
}

/// Whether it is a file of logins or tokens, or a folder above one. It resolves links, so call it off the runtime.
pub fn holds_secrets(Context { environment, home, .. }: &Context, path: &Path) -> bool {
    let secrets = [
        home.tokens(),
        environment.codex_home().join("auth.json"),
        environment.claude_home().join(".credentials.json"),
    ];
    let mut secrets = secrets.iter().filter_map(|secret| secret.canonicalize().ok());
    path.canonicalize().is_ok_and(|path| secrets.any(|secret| secret.starts_with(&path)))
}

fn content(path: &Path, image_only: bool, context: &Context) -> std::io::Result<FileContent> {
    let refuse = |reason: &str| Err(std::io::Error::other(reason));
    if holds_secrets(context, path) {
        return refuse("it holds a login or tokens, so it is not shown");
    }
    if image_only && image_type(path).is_none() {
        return refuse("it is not an image");
    }
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return refuse("it is not a file");
    }
    let mut bytes = Vec::new();
    if fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return refuse("it is over 8 MB; open it in an editor");
    }
    match image_type(path) {
        Some(kind) => {
            Ok(FileContent::Image { url: format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes)) })
        }
        None if bytes.contains(&0) => refuse("it is neither UTF-8 text nor an image; open it in its own program"),
        None => {
            Ok(FileContent::Text { text: String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned() })
        }
    }
}

fn image_type(path: &Path) -> Option<&'static str> {
    Some(match &*path.extension()?.to_str()?.to_ascii_lowercase() {
        "png" => "png",
        "jpg" | "jpeg" => "jpeg",
        "gif" => "gif",
        "webp" => "webp",
        "svg" => "svg+xml",
        _ => return None,
    })
}
