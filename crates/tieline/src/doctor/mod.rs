//! Finding what is wrong with an installation, without asking any model.

mod switches;

use std::{
    path::Path,
    process::{ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use tieline_client::Hub;
use tieline_config::{Config, Environment, Home, Program};
use tieline_protocol::{CLAUDE_VERSION, CODEX_VERSION, methods::JobListParams, one_line};

use crate::{
    output,
    setup::{self, State},
};

const PATIENCE: Duration = Duration::from_secs(30);
const SANDBOX_FIX: &str = "on Linux, install bubblewrap and socat, and allow unprivileged user namespaces";

/// Check Claude Code, Codex, their sandboxes, the set-up and the store, and say how to fix what is wrong
///
/// It asks no model, so it spends no tokens, and cannot tell whether a vendor still accepts a login.
///
/// Exit status: 0 nothing failed, 1 something did.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON: an array of `{"check", "status", "detail", "fix"}`
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    check: String,
    status: Status,
    detail: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warn,
    Fail,
}

impl Check {
    /// `on_error` says how bad an error is. Like all of ours, it has its remedy after the last semicolon.
    fn of(check: impl ToString, on_error: Status, outcome: Result<String>) -> Self {
        let check = check.to_string();
        let message = match outcome {
            Ok(detail) => return Self { check, status: Status::Ok, detail, fix: None },
            Err(error) => format!("{error:#}"),
        };
        let (detail, fix) = message.rsplit_once("; ").unwrap_or((&message, "correct that, and check again"));
        Self { check, status: on_error, detail: detail.to_owned(), fix: Some(fix.to_owned()) }
    }
}

pub async fn run(Args { json }: Args) -> Result<ExitCode> {
    let environment = &Environment::current();
    let (claude, codex, store) =
        tokio::join!(program(environment, Program::Claude), program(environment, Program::Codex), store(environment));
    let home = Home::locate(environment);
    let settings = Config::load(&home).map(|_| home.config().display().to_string()).map_err(Into::into);
    let mut checks = Vec::from_iter(claude.into_iter().chain(codex));
    checks.push(Check::of("git", Status::Warn, git(environment)));
    if Program::ALL.into_iter().any(|program| environment.program(program).is_ok()) {
        checks.extend(set_up(environment));
    }
    checks.extend(switches::checks(environment).await);
    checks.extend([Check::of("Settings", Status::Fail, settings), Check::of("Store", Status::Fail, store)]);
    // The hub refuses every client while the settings do not parse, which says nothing of the store.
    checks.dedup_by(|later, earlier| later.check == "Store" && later.detail == earlier.detail);
    if json { output::json(&checks) } else { checks.iter().try_for_each(print) }?;
    Ok(if checks.iter().any(|check| check.status == Status::Fail) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn print(Check { check, status, detail, fix }: &Check) -> std::io::Result<()> {
    let status = match status {
        Status::Ok => "ok",
        Status::Warn => "warn",
        Status::Fail => "FAIL",
    };
    output::line(format_args!("{status:6}{check}: {detail}"))?;
    fix.iter().try_for_each(|fix| output::line(format_args!("      fix: {fix}")))
}

async fn program(environment: &Environment, program: Program) -> Vec<Check> {
    let path = match environment.program(program) {
        Ok(path) => path,
        Err(cause) => {
            // One of the two is enough for most of tieline.
            let has_other = Program::ALL.into_iter().any(|other| environment.program(other).is_ok());
            return vec![Check::of(program, if has_other { Status::Warn } else { Status::Fail }, Err(anyhow!(cause)))];
        }
    };
    let said = match ask(&path, &["--version"]).await.and_then(Answer::succeeded) {
        Ok(said) => said,
        Err(cause) => return vec![Check::of(program, Status::Fail, Err(anyhow!("{cause:#}; install it again")))],
    };
    let (sign_in, sandbox) = match program {
        Program::Claude => tokio::join!(claude_sign_in(&path), claude_sandbox(environment)),
        Program::Codex => tokio::join!(codex_sign_in(environment, &path), async {
            ask(&path, &["sandbox", "--", "true"]).await?.succeeded().map(drop)
        }),
    };
    let sandbox = sandbox.map(|()| "it can confine commands".to_owned());
    vec![
        Check::of(program, Status::Fail, version(program, &path, &said)),
        Check::of(format!("{program}'s sign-in"), Status::Fail, sign_in),
        Check::of(
            format!("{program}'s sandbox"),
            Status::Fail,
            sandbox.map_err(|cause| anyhow!("{cause:#}; {SANDBOX_FIX}")),
        ),
    ]
}

fn version(program: Program, path: &Path, said: &str) -> Result<String> {
    let tested = match program {
        Program::Claude => CLAUDE_VERSION,
        Program::Codex => CODEX_VERSION,
    };
    let version = said.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let found = format!("{} at {}", version.unwrap_or("an unknown version"), path.display());
    tieline_agents::check_version(program, version.unwrap_or_default()).map_err(|refusal| anyhow!(refusal))?;
    Ok(if version == Some(tested) { found } else { format!("{found} (tieline is tested with {tested})") })
}

async fn claude_sign_in(path: &Path) -> Result<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct SignIn {
        logged_in: bool,
        auth_method: String,
        api_key_source: Option<String>,
    }
    let said = ask(path, &["auth", "status", "--json"]).await?.stdout;
    match serde_json::from_str(&said).ok().context("it does not say; see what `claude auth status` prints")? {
        SignIn { logged_in: false, .. } => bail!("it is not signed in; run `claude auth login`"),
        SignIn { api_key_source: Some(source), .. } => Ok(format!("the API key from {source} pays")),
        SignIn { auth_method, .. } => Ok(format!("signed in by {auth_method}")),
    }
}

async fn codex_sign_in(environment: &Environment, path: &Path) -> Result<String> {
    if let Some(provider) = tieline_config::codex_provider(environment)?.filter(|provider| provider != "openai") {
        return Ok(format!("it uses the provider `{provider}`, whose credentials are not checked"));
    }
    // What it prints holds part of the key.
    match ask(path, &["login", "status"]).await? {
        Answer { succeeded: false, .. } => bail!("it is not signed in; run `codex login`"),
        Answer { stderr, .. } if stderr.contains("API key") => Ok("an API key pays".to_owned()),
        _ => Ok("signed in".to_owned()),
    }
}

async fn claude_sandbox(environment: &Environment) -> Result<()> {
    let find = |name| environment.executables(name).next().with_context(|| format!("`{name}` is not on PATH"));
    if cfg!(target_os = "macos") {
        return find("sandbox-exec").map(drop);
    }
    find("socat")?;
    ask(&find("bwrap")?, &["--ro-bind", "/", "/", "--unshare-net", "true"]).await?.succeeded().map(drop)
}

fn set_up(environment: &Environment) -> Vec<Check> {
    let check = |setup::Report { state, item, path }| match state {
        State::Ok => Check::of(item, Status::Ok, Ok(path.display().to_string())),
        State::Missing => Check::of(item, Status::Warn, Err(anyhow!("it is not installed; run `tieline setup`"))),
        State::Drift => {
            Check::of(item, Status::Fail, Err(anyhow!("it is changed or out of date; run `tieline setup`")))
        }
    };
    match setup::reports(environment) {
        Ok(reports) => reports.into_iter().map(check).collect(),
        Err(error) => vec![Check::of("Set-up", Status::Fail, Err(error))],
    }
}

fn git(environment: &Environment) -> Result<String> {
    let missing = "`git` is not on PATH, and reviews, worktrees and rewinds need it; install it";
    Ok(environment.executables("git").next().context(missing)?.display().to_string())
}

async fn store(environment: &Environment) -> Result<String> {
    let hub = Hub::for_upkeep(environment);
    hub.call("tieline", &JobListParams { limit: Some(1), ..JobListParams::default() }).await?;
    Ok(format!("the hub reads {}", hub.home().store().display()))
}

struct Answer {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Answer {
    fn succeeded(self) -> Result<String> {
        ensure!(self.succeeded, "it fails: {}", one_line(&self.stderr, 300));
        Ok(self.stdout)
    }
}

async fn ask(program: &Path, args: &[&str]) -> Result<Answer> {
    let mut command = tokio::process::Command::new(program);
    // No project's settings apply in the root folder.
    command.args(args).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let shown = || format!("`{} {}` does not answer", program.display(), args.join(" "));
    let ran = tokio::time::timeout(PATIENCE, command.output()).await.with_context(shown)?.with_context(shown)?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok(Answer { succeeded: ran.status.success(), stdout: text(&ran.stdout), stderr: text(&ran.stderr) })
}
