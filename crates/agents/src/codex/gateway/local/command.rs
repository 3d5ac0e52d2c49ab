//! The `run` tool: a command in the thread's sandbox, or outside it once a person has agreed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;
use tieline_config::Config;
use tieline_protocol::{ItemStatus, Sandbox, one_line};
use tieline_workspace::{Placeholders, confined, confined_without};

use super::{
    call::{CANCELLED, Call, blocking},
    files::{MAX_RESULT_BYTES, Project},
    rules,
    tools::Run,
};
use crate::{
    Child, Context, Event, ShellCommand,
    child::last_lines,
    codex::gateway::{nested, secrets},
};

const USUAL_SECONDS: u64 = 120;
const MOST_SECONDS: u64 = 3600;

impl Call {
    pub(super) async fn run_command(&mut self, project: Project, run: Run) -> Result<String, String> {
        let Run { command, cwd, timeout_seconds, unsandboxed_because } = run;
        let (context, sandbox) = (self.shared.context.clone(), rules::sandbox(&self.settings));
        let root = project.root.clone();
        let (cwd, has_sandbox) = blocking(move || {
            Ok((project.resolve(&cwd)?, confined(&sandbox, &context.environment, &project.root, &[]).map(drop)))
        })
        .await?;
        let beyond = match (has_sandbox, unsandboxed_because.filter(|reason| !reason.trim().is_empty())) {
            (_, Some(reason)) => Some(format!("The model says: {}", one_line(&reason, 500))),
            (Err(missing), None) => Some(format!("There is none: {missing}")),
            (Ok(()), None) => None,
        };

        let mut shell = ShellCommand::of_model(self.turn.clone(), command.clone(), cwd.clone());
        self.show(shell.item(ItemStatus::InProgress, None)).await;
        let reason = match &beyond {
            Some(why) => format!("This runs on your machine, outside the sandbox. {why}"),
            None => "This runs on your machine, in the sandbox.".to_owned(),
        };
        let card = json!({
            "itemId": shell.id, "command": command, "cwd": cwd, "commandActions": shell.actions(), "reason": reason,
            "availableDecisions": ["accept", "decline", "cancel"],
        });
        let verdict = rules::for_step(&self.settings, beyond.is_none());
        if let Err(refusal) = self.permit(verdict, "item/commandExecution/requestApproval", card).await {
            self.tell(Event::item_completed(&self.turn, shell.item(ItemStatus::Declined, None))).await;
            return Err(format!("{refusal}. {reason}"));
        }

        let seconds = timeout_seconds.unwrap_or(USUAL_SECONDS).clamp(1, MOST_SECONDS);
        let code = self.execute(&mut shell, root, beyond.is_none(), seconds).await;
        let ending = code.as_ref().map_or_else(Clone::clone, |code| format!("exit status {code}"));
        let (result, code) = (format!("{ending}\n{}", shell.output(MAX_RESULT_BYTES)), code.ok());
        self.tell(shell.ended(code)).await;
        if code == Some(0) { Ok(result) } else { Err(result) }
    }

    /// Returns once the command and all that it started have ended.
    async fn execute(
        &self,
        shell: &mut ShellCommand,
        root: PathBuf,
        is_confined: bool,
        seconds: u64,
    ) -> Result<i32, String> {
        let context = &self.shared.context;
        let (client, sandbox) = (context.clone(), rules::sandbox(&self.settings));
        let launch = Launch { arguments: shell.arguments(&context.environment), root, _placeholders: None };
        let (launch, variables) = blocking(move || {
            let config = Config::load(&client.home).map_err(|cause| cause.to_string())?;
            let launch = if is_confined { launch.within(sandbox, &client, &config)? } else { launch };
            Ok((launch, secrets::other_variables(&client, &config)))
        })
        .await?;
        let Launch { arguments, root, .. } = &launch;
        let (mut child, pipes) = Child::spawn(context, arguments[0].as_ref(), &arguments[1..], &variables, root)
            .map_err(|cause| format!("it could not be started: {cause}"))?;
        // Only the sandbox itself, or a folder that has gone, has anything to say on stderr.
        let ran = async {
            tokio::join!(shell.follow(pipes.stdout, &self.shared.to_hub), last_lines(pipes.stderr), child.wait())
        };
        let ran = self.cancelled.run_until_cancelled(tokio::time::timeout(Duration::from_secs(seconds), ran)).await;
        child.stop(Duration::from_secs(1)).await;
        let ((), complaint, status) = ran.ok_or(CANCELLED)?.map_err(|_| format!("it was stopped after {seconds} s"))?;
        shell.add_output(complaint.trim_start_matches(": "));
        let status = status.map_err(|cause| cause.to_string())?;
        status.code().ok_or_else(|| format!("it was ended by {status}"))
    }
}

struct Launch {
    arguments: Vec<String>,
    root: PathBuf,
    _placeholders: Option<Placeholders>,
}

impl Launch {
    fn within(self, mut sandbox: Sandbox, context: &Context, config: &Config) -> Result<Self, String> {
        let hidden = secrets::files(context, config);
        let _placeholders = Some(Placeholders::make(&sandbox, &self.root));
        if let Sandbox::WorkspaceWrite { writable_roots, .. } = &mut sandbox {
            writable_roots.extend(nested_roots(&self.root, &hidden));
        }
        let arguments = confined_without(&hidden, &sandbox, &context.environment, &self.root, &self.arguments);
        Ok(Self { arguments: arguments.map_err(|cause| cause.to_string())?, _placeholders, ..self })
    }
}

/// A root's `.git` is read-only. A root cannot be renamed either, so with the folders on the way as roots too, no
/// command can move a repository aside and put its own in that place.
fn nested_roots(root: &Path, hidden: &[PathBuf]) -> BTreeSet<PathBuf> {
    let repositories = nested::repositories(root, &Vec::from_iter(hidden.iter().flat_map(|path| path.canonicalize())));
    let ways = repositories.iter().flat_map(|folder| folder.ancestors().take_while(|above| *above != root));
    ways.map(Path::to_owned).collect()
}
