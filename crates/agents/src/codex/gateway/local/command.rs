//! The `run` tool: a command in the thread's sandbox, or outside it once a person has agreed.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use serde_json::json;
use tieline_config::Config;
use tieline_protocol::{
    CommandAction, Item, ItemBody, ItemId, ItemStatus, MAX_OUTPUT_BYTES, PROTECTED_NAMES, Sandbox, SandboxMode, Stream,
    head_and_tail, one_line,
};
use tieline_workspace::{confined, confined_without};

use super::{
    call::{CANCELLED, Call, blocking},
    files::{MAX_RESULT_BYTES, Project},
    rules,
    tools::Run,
};
use crate::{Child, Context, Event, TextReader, child::last_lines, codex::gateway::secrets};

const USUAL_SECONDS: u64 = 120;
const MOST_SECONDS: u64 = 3600;
/// One pipe keeps the two streams in the order that they were written.
const SCRIPT: &str = "cd \"$2\" && exec \"$0\" -c \"$1\" 2>&1 </dev/null";

impl Call {
    pub(super) async fn run_command(&mut self, project: Project, run: Run) -> Result<String, String> {
        let Run { command, cwd, timeout_seconds, unsandboxed_because } = run;
        let (environment, sandbox) = (self.shared.context.environment.clone(), rules::sandbox(&self.settings));
        let (root, script) = (project.root.clone(), command.clone());
        let (cwd, launch, has_sandbox) = blocking(move || {
            let (cwd, shell) = (project.resolve(&cwd)?, environment.get("SHELL").unwrap_or("/bin/sh"));
            let arguments = ["/bin/sh", "-c", SCRIPT, shell, &script, &cwd.to_string_lossy()].map(str::to_owned).into();
            let has_sandbox = confined(&sandbox, &environment, &project.root, &[]).map(drop);
            Ok((cwd, Launch { arguments, root, placeholders: Vec::new() }, has_sandbox))
        })
        .await?;
        let beyond = match (has_sandbox, unsandboxed_because.filter(|reason| !reason.trim().is_empty())) {
            (_, Some(reason)) => Some(format!("The model says: {}", one_line(&reason, 500))),
            (Err(missing), None) => Some(format!("There is none: {missing}")),
            (Ok(()), None) => None,
        };

        let (id, actions) = (ItemId::generate(), vec![CommandAction::Unknown { command: command.clone() }]);
        let item = |status, output: Option<(String, Instant)>, exit_code| {
            let body = ItemBody::CommandExecution {
                command: command.clone(),
                cwd: cwd.clone(),
                process_id: None,
                source: "agent".to_owned(),
                status,
                command_actions: actions.clone(),
                duration_ms: output.as_ref().map(|(_, started)| started.elapsed().as_millis() as i64),
                aggregated_output: output.map(|(text, _)| text),
                exit_code,
            };
            Item::new(id.clone(), &body)
        };
        self.show(item(ItemStatus::InProgress, None, None)).await;
        let reason = match &beyond {
            Some(why) => format!("This runs on your machine, outside the sandbox. {why}"),
            None => "This runs on your machine, in the sandbox.".to_owned(),
        };
        let card = json!({
            "itemId": id, "command": command, "cwd": cwd, "commandActions": actions, "reason": reason,
            "availableDecisions": ["accept", "decline", "cancel"],
        });
        let verdict = rules::for_step(&self.settings, beyond.is_none());
        if let Err(refusal) = self.permit(verdict, "item/commandExecution/requestApproval", card).await {
            self.tell(Event::item_completed(&self.turn, item(ItemStatus::Declined, None, None))).await;
            return Err(format!("{refusal}. {reason}"));
        }

        let (started, mut output) = (Instant::now(), String::new());
        let seconds = timeout_seconds.unwrap_or(USUAL_SECONDS).clamp(1, MOST_SECONDS);
        let code = self.execute(launch, beyond.is_none(), seconds, &id, &mut output).await;
        let ending = code.as_ref().map_or_else(Clone::clone, |code| format!("exit status {code}"));
        let result = format!("{ending}\n{}", head_and_tail(&output, MAX_RESULT_BYTES));
        let status = if code == Ok(0) { ItemStatus::Completed } else { ItemStatus::Failed };
        self.tell(Event::item_completed(&self.turn, item(status, Some((output, started)), code.ok()))).await;
        if status == ItemStatus::Completed { Ok(result) } else { Err(result) }
    }

    /// Returns once the command and all that it started have ended.
    async fn execute(
        &self,
        launch: Launch,
        is_confined: bool,
        seconds: u64,
        id: &ItemId,
        output: &mut String,
    ) -> Result<i32, String> {
        let context = &self.shared.context;
        let (client, sandbox) = (context.clone(), rules::sandbox(&self.settings));
        let (launch, variables) = blocking(move || {
            let config = Config::load(&client.home).map_err(|cause| cause.to_string())?;
            let launch = if is_confined { launch.within(&sandbox, &client, &config)? } else { launch };
            Ok((launch, secrets::other_variables(&client, &config)))
        })
        .await?;
        let Launch { arguments, root, .. } = &launch;
        let (mut child, pipes) = Child::spawn(context, arguments[0].as_ref(), &arguments[1..], &variables, root)
            .map_err(|cause| format!("it could not be started: {cause}"))?;
        let mut printed = TextReader::new(pipes.stdout);
        let stream = async {
            while let Some(text) = printed.next().await {
                *output += &text;
                if output.len() > 4 * MAX_OUTPUT_BYTES {
                    *output = head_and_tail(output, 2 * MAX_OUTPUT_BYTES).into_owned();
                }
                let mut events = Vec::new();
                Event::push_delta(&mut events, &self.turn, id, Stream::Output, &text);
                self.shared.to_hub.send(events).await.ok();
            }
        };
        // Only the sandbox itself, or a folder that has gone, has anything to say on stderr.
        let ran = async { tokio::join!(stream, last_lines(pipes.stderr), child.wait()) };
        let ran = self.cancelled.run_until_cancelled(tokio::time::timeout(Duration::from_secs(seconds), ran)).await;
        child.stop(Duration::from_secs(1)).await;
        let ((), complaint, status) = ran.ok_or(CANCELLED)?.map_err(|_| format!("it was stopped after {seconds} s"))?;
        *output += complaint.trim_start_matches(": ");
        let status = status.map_err(|cause| cause.to_string())?;
        status.code().ok_or_else(|| format!("it was ended by {status}"))
    }
}

struct Launch {
    arguments: Vec<String>,
    root: PathBuf,
    /// The sandbox can protect only what exists, so each missing name is an empty folder while the command runs.
    placeholders: Vec<PathBuf>,
}

impl Launch {
    fn within(mut self, sandbox: &Sandbox, context: &Context, config: &Config) -> Result<Self, String> {
        if sandbox.mode() == SandboxMode::WorkspaceWrite {
            let names = PROTECTED_NAMES.into_iter().map(|name| self.root.join(name));
            self.placeholders = names.filter(|path| fs::create_dir(path).is_ok()).collect();
        }
        let hidden = secrets::files(context, config);
        let arguments = confined_without(&hidden, sandbox, &context.environment, &self.root, &self.arguments);
        self.arguments = arguments.map_err(|cause| cause.to_string())?;
        Ok(self)
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        // One that the user has filled meanwhile stays.
        self.placeholders.iter().for_each(|path| drop(fs::remove_dir(path)));
    }
}
