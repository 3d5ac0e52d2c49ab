//! Which commands run and stop a project.

use std::sync::Arc;

use serde::Deserialize;
use tieline_config::Config;
use tieline_protocol::{
    Error,
    methods::{Empty, RunCommands, RunDetectParams, RunDetectResponse, RunPlan, RunSaveParams, RunSuggestParams},
    one_line,
};
use tieline_transcripts::as_data;

use super::{chat, real_folder};
use crate::{
    Result,
    client::Client,
    hub::{Hub, blocking},
    side_turn::{self, object, string},
};

const MAX_COMMAND_BYTES: usize = 2000;
const CHAT_TURNS: u32 = 6;
const CHAT_BYTES: usize = 24_000;
const OWN_SOURCE: &str = "config.toml";

/// A person agrees to a command by reading it, so it is one line with nothing hidden in it.
pub fn checked_commands(RunCommands { run, stop }: RunCommands) -> Result<RunCommands> {
    let (run, stop) = (run.trim(), stop.as_deref().map(str::trim).filter(|stop| !stop.is_empty()));
    let is_plain = |command: &str| command.len() <= MAX_COMMAND_BYTES && !command.contains(char::is_control);
    if run.is_empty() || !is_plain(run) || !stop.is_none_or(is_plain) {
        let rule = format_args!("a command is one line of 1 to {MAX_COMMAND_BYTES} characters; put more in a script");
        return Err(Error::invalid(rule));
    }
    Ok(RunCommands { run: run.to_owned(), stop: stop.map(str::to_owned) })
}

pub async fn detect(client: &Client, RunDetectParams { cwd }: RunDetectParams) -> Result<RunDetectResponse> {
    let (cwd, context) = (real_folder(client, cwd).await?, client.context.clone());
    blocking(move || {
        let plan = match Config::load(&context.home)?.run_commands(&context.environment, &cwd) {
            (Some(run), stop) => Some(RunPlan { commands: RunCommands { run, stop }, source: OWN_SOURCE.to_owned() }),
            (None, stop) => tieline_workspace::detect_run(&cwd).map(|mut plan| {
                plan.commands.stop = stop.or(plan.commands.stop.take());
                plan
            }),
        };
        Ok(RunDetectResponse { plan })
    })
    .await?
}

pub async fn suggest(
    hub: &Arc<Hub>,
    client: &Client,
    RunSuggestParams { cwd, thread, model }: RunSuggestParams,
) -> Result<RunPlan> {
    #[derive(Deserialize)]
    struct Suggestion {
        run: String,
        stop: String,
        reason: String,
    }
    let cwd = real_folder(client, cwd).await?;
    let folder = cwd.clone();
    let summary = blocking(move || tieline_workspace::summary_for_run(&folder)).await?;
    let (own_model, chat) = chat::recent(hub, thread, CHAT_TURNS, CHAT_BYTES).await?;
    let mut prompt = format!(
        "Suggest the shell command that runs this project for development, from its top folder, on one line. Give a \
         stop command only if interrupting the first would not stop it, and otherwise the empty text. If nothing here \
         can be run, leave both empty. Give your reason in one short sentence.\n\n{}",
        as_data("a summary of the project", &summary)
    );
    if !chat.is_empty() {
        prompt += &format!("\n\n{}", as_data("the latest messages about the project", &chat));
    }
    let schema = object([("run", string()), ("stop", string()), ("reason", string())]);
    let Suggestion { run, stop, reason } =
        side_turn::run(hub, client.context.clone(), own_model.or(model).as_deref(), &cwd, &prompt, schema).await?;
    let source = one_line(&reason, 300);
    if run.trim().is_empty() {
        return Err(Error::failed(format_args!("the model found nothing to run; type a command yourself. {source}")));
    }
    Ok(RunPlan { commands: checked_commands(RunCommands { run, stop: Some(stop) })?, source })
}

pub async fn save(client: &Client, RunSaveParams { cwd, commands }: RunSaveParams) -> Result<Empty> {
    let (cwd, commands) = (real_folder(client, cwd).await?, commands.map(checked_commands).transpose()?);
    Config::save_run_commands(&client.context.home, &client.context.environment, &cwd, commands.as_ref())?;
    Ok(Empty {})
}
