//! A file that a thread mentions, read for a viewer.

use std::{fs, io, path::Path};

use tieline_agents::Context;
use tieline_protocol::{
    Error,
    methods::{FileContent, FileReadParams},
};
use tieline_workspace::{file_content, image_type, read_bounded};

use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
};

pub async fn read(
    hub: &Hub,
    client: &Client,
    FileReadParams { path, image_only }: FileReadParams,
) -> Result<FileContent> {
    let context = client.context.clone();
    let path = hub.agents.codex.syncs.arrived(context.cwd.join(context.environment.expand_home(&path))).await?;
    let read = move || {
        check_not_secret(&context, &path)?;
        let content = path.canonicalize().and_then(|real| content(&real, image_only));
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

/// For showing or editing one file. The folders above a secret can be listed.
pub fn check_not_secret(context: &Context, path: &Path) -> Result<()> {
    match holds_secrets(context, path) && !path.is_dir() {
        true => Err(Error::invalid(format_args!("{}: it holds a login or tokens, so it is not shown", path.display()))),
        false => Ok(()),
    }
}

fn content(path: &Path, image_only: bool) -> io::Result<FileContent> {
    if image_only && image_type(path).is_none() {
        return Err(io::Error::other("it is not an image"));
    }
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    file_content(path, &read_bounded(fs::File::open(path)?)?)
}
