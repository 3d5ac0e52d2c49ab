//! Uncommitted changes, a subject for them, and the commit.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;
use tieline_config::{Config, Environment, is_trusted};
use tieline_protocol::{
    Error, head_and_tail,
    methods::{
        GitCommitParams, GitDiff, GitDiffParams, GitOutcome, GitPushParams, GitStatus, GitStatusParams, GitSubject,
        GitSubjectParams,
    },
    one_line,
};
use tieline_transcripts::as_data;
use tieline_workspace::{UsersGit, git_status, recent_subjects, uncommitted_diff};

use super::{chat, real_folder};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
    side_turn::{self, object, string},
};

/// They go on git's command line.
const MAX_DIFF_PATHS: usize = 200;
const MAX_PROMPT_DIFF_BYTES: usize = 24_000;
const MAX_PROMPT_MESSAGE_BYTES: usize = 3000;
const MAX_SUBJECT_CHARS: usize = 120;

/// Runs git work off the runtime, and tells it whether the folder is trusted.
async fn in_repository<T: Send + 'static>(
    client: &Client,
    cwd: PathBuf,
    work: impl FnOnce(&Environment, &Path, bool) -> tieline_workspace::Result<T> + Send + 'static,
) -> Result<T> {
    let (cwd, context) = (real_folder(client, cwd).await?, client.context.clone());
    blocking(move || {
        let trusted = is_trusted(&Config::load(&context.home)?, &context.environment, &cwd);
        Ok(work(&context.environment, &cwd, trusted)?)
    })
    .await?
}

pub async fn status(client: &Client, GitStatusParams { cwd }: GitStatusParams) -> Result<GitStatus> {
    in_repository(client, cwd, git_status).await
}

/// With no paths it covers all.
pub async fn diff(client: &Client, GitDiffParams { cwd, paths }: GitDiffParams) -> Result<GitDiff> {
    if paths.len() > MAX_DIFF_PATHS {
        return Err(Error::invalid(format_args!("paths: name at most {MAX_DIFF_PATHS}, or none for all")));
    }
    let diff = in_repository(client, cwd, move |environment, cwd, trusted| {
        uncommitted_diff(environment, cwd, trusted, &paths)
    });
    diff.await.map(|diff| GitDiff { patch: diff.patch, truncated: diff.truncated })
}

pub async fn subject(hub: &Arc<Hub>, client: &Client, params: GitSubjectParams) -> Result<GitSubject> {
    #[derive(Deserialize)]
    struct Drafted {
        subject: String,
    }
    let GitSubjectParams { cwd, mut paths, thread, model } = params;
    if paths.is_empty() {
        return Err(Error::invalid("there is nothing to describe; choose a file first"));
    }
    paths.truncate(MAX_DIFF_PATHS);
    let cwd = real_folder(client, cwd).await?;
    let names = paths.join("\n");
    let (diff, earlier) = in_repository(client, cwd.clone(), move |environment, cwd, trusted| {
        Ok((uncommitted_diff(environment, cwd, trusted, &paths)?, recent_subjects(environment, cwd)))
    })
    .await?;
    let (own_model, exchange) = chat::recent(hub, thread, 1, MAX_PROMPT_MESSAGE_BYTES).await?;
    let parts = [
        ("earlier subjects", earlier.unwrap_or_default().into()),
        ("the last exchange with the coding agent", exchange.into()),
        ("the files", head_and_tail(&names, MAX_PROMPT_MESSAGE_BYTES)),
        ("the diff", head_and_tail(&diff.patch, MAX_PROMPT_DIFF_BYTES)),
    ];
    let parts = parts.iter().filter(|(_, text)| !text.is_empty()).map(|(source, text)| as_data(source, text));
    let prompt = format!(
        "Write the subject of a git commit for the diff below: one line of at most 72 characters, in the style of the \
         earlier subjects, or else in the imperative. Describe only what the diff does.\n\n{}",
        Vec::from_iter(parts).join("\n\n")
    );
    let (model, schema) = (own_model.or(model), object([("subject", string())]));
    let Drafted { subject } =
        side_turn::run(hub, client.context.clone(), model.as_deref(), &cwd, &prompt, schema).await?;
    Ok(GitSubject { subject: one_line(&subject, MAX_SUBJECT_CHARS) })
}

pub async fn commit(client: &Client, GitCommitParams { cwd, paths, message }: GitCommitParams) -> Result<GitOutcome> {
    in_repository(client, cwd, move |environment, cwd, _| UsersGit::open(environment, cwd)?.commit(&paths, &message))
        .await
}

pub async fn push(client: &Client, GitPushParams { cwd }: GitPushParams) -> Result<GitOutcome> {
    in_repository(client, cwd, |environment, cwd, _| UsersGit::open(environment, cwd)?.push()).await
}
