//! Joining tieline to the user's own Claude Code and Codex, and parting from them.

mod bundle;
mod codex_app;
pub mod codex_gate;
mod desktop;
mod folder;
mod manuals;
mod purge;
mod server;

use std::{
    fmt, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use bundle::{WORKER, worker_reminder};
pub use desktop::{or_latest_workspace, remember_workspace};

use serde::{Serialize, de::DeserializeOwned};
use tieline_config::{Config, Environment, Home, Program};

use self::{codex_gate::CodexGate, desktop::Desktop, folder::Folder, server::Server};
use crate::{app_server::daemon, output, usage_error};

const BACKUP: &str = "tieline-backup";

/// Let Claude Code and Codex give each other work
///
/// It installs a plugin in Claude Code and a skill in Codex, and registers `tieline mcp` with both. It shows what it
/// will change and asks first, and keeps a copy of each file that it edits. Run it again after an upgrade.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("action").args(["check", "uninstall", "desktop", "mode", "completions", "man"])))]
pub struct Args {
    /// Do not ask
    #[arg(short, long, conflicts_with_all = ["check", "mode", "completions", "man"])]
    yes: bool,
    /// Set up for the Codex desktop App instead: install the `codex` link through which it starts tieline
    #[arg(long, conflicts_with_all = ["purge", "mode", "completions", "man"])]
    codex_app: bool,
    /// Change nothing: print OK, DRIFT or MISSING for each item, and exit with 2 unless all are OK
    #[arg(long)]
    check: bool,
    /// Print the check as JSON
    #[arg(long, conflicts_with_all = ["yes", "uninstall", "purge", "mode", "completions", "man"], requires = "check")]
    json: bool,
    /// Remove what was installed, and nothing else
    #[arg(long)]
    uninstall: bool,
    /// Uninstall, and delete tieline's settings and history too
    #[arg(long, conflicts_with_all = ["check", "mode", "completions", "man"])]
    purge: bool,
    /// Only add a Linux desktop entry that opens `tieline ui --app`, with the recent workspaces in its menu
    #[arg(long, conflicts_with_all = ["purge", "json", "codex_app"])]
    desktop: bool,
    /// Only print a section for CLAUDE.md that says when to use Codex
    #[arg(long)]
    mode: Option<bundle::Mode>,
    /// Only print a shell's completion script
    #[arg(long, value_name = "SHELL")]
    completions: Option<clap_complete::Shell>,
    /// Only write the man pages to a folder, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    Ok,
    /// It is there, and is not what this tieline would install.
    Drift,
    Missing,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One thing that is installed. It knows how it stood when it was made.
trait Item {
    fn report(&self) -> Report;
    /// Fails if something of another's is in its place.
    fn check_room(&self) -> Result<()> {
        Ok(())
    }
    fn install(&self) -> Result<()>;
    fn remove(&self) -> Result<()>;
}

#[derive(Serialize)]
pub struct Report {
    pub state: State,
    pub item: String,
    pub path: PathBuf,
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} in {}", self.item, self.path.display())
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let environment = &Environment::current();
    match args {
        Args { mode: Some(mode), .. } => output::line(mode.section())?,
        Args { completions: Some(shell), .. } => manuals::print_completions(shell)?,
        Args { man: Some(folder), .. } => manuals::write_man_pages(&folder)?,
        Args { desktop: true, yes, .. } => install_for_desktop(environment, yes)?,
        Args { check: true, codex_app: true, json, .. } => return check(&codex_app::wanted(environment)?, json),
        Args { check: true, json, .. } => return check(&items(environment, &installed(environment)?)?, json),
        Args { uninstall: false, codex_app: true, yes, .. } => install_for_app(environment, yes)?,
        Args { uninstall: false, purge: false, yes, .. } => install_for_agents(environment, yes)?,
        Args { purge, yes, codex_app, .. } => uninstall(environment, codex_app, purge, yes)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// How each item stands, for the programs that are installed.
pub fn reports(environment: &Environment) -> Result<Vec<Report>> {
    Ok(items(environment, &installed(environment)?)?.iter().map(|item| item.report()).collect())
}

fn installed(environment: &Environment) -> Result<Vec<Program>> {
    let programs = Vec::from_iter(Program::ALL.into_iter().filter(|&program| environment.program(program).is_ok()));
    ensure!(!programs.is_empty(), "neither `claude` nor `codex` is on PATH; install one of them first");
    Ok(programs)
}

/// It reads all that will be changed, so a file that does not parse stops the work before it begins.
fn items(environment: &Environment, programs: &[Program]) -> Result<Vec<Box<dyn Item>>> {
    let mut items: Vec<Box<dyn Item>> = Vec::new();
    for &program in programs {
        let (name, home, files) = match program {
            Program::Claude => ("plugin", environment.claude_home(), bundle::plugin(environment)?),
            Program::Codex => ("skill", environment.codex_home(), bundle::codex_skill(environment)?),
        };
        // Claude Code loads a plugin from its skills folder, with no marketplace and no entry in its settings.
        items.push(Box::new(Folder::read(format!("{program}'s {name}"), home.join("skills/tieline"), files)?));
        items.push(Box::new(Server::read(environment, program)?));
    }
    if programs.contains(&Program::Codex) {
        // Codex asks about each new hook, so only those who want the gate get it.
        let is_wanted = Config::load(&Home::locate(environment)).is_ok_and(|config| config.review_gate);
        match CodexGate::read(environment) {
            Ok(gate) if is_wanted || gate.report().state != State::Missing => items.push(Box::new(gate)),
            Err(error) if is_wanted => return Err(error),
            _ => {}
        }
    }
    Ok(items)
}

fn check(items: &[Box<dyn Item>], json: bool) -> Result<ExitCode> {
    let reports = Vec::from_iter(items.iter().map(|item| item.report()));
    match json {
        true => output::json(&reports),
        false => reports.iter().try_for_each(|report| output::line(format!("{:8}{report}", report.state.to_string()))),
    }?;
    Ok(if reports.iter().all(|report| report.state == State::Ok) { ExitCode::SUCCESS } else { ExitCode::from(2) })
}

fn install_for_app(environment: &Environment, yes: bool) -> Result<()> {
    install(codex_app::wanted(environment)?, yes, "In the Codex App, add this machine as a Remote connection.")?;
    let socket = daemon::control_socket(environment);
    if crate::block_on(async { Ok(daemon::holder(&socket).await) })? == daemon::Holder::Other {
        output::note(format_args!("warning: {}", daemon::held_by_other(&socket)));
    }
    Ok(())
}

fn install_for_desktop(environment: &Environment, yes: bool) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "desktop entries are for Linux; `tieline ui --app` works without one");
    install(vec![Box::new(Desktop::read(environment)?)], yes, "Find tieline among your applications, and pin it.")
}

fn install_for_agents(environment: &Environment, yes: bool) -> Result<()> {
    let items = items(environment, &installed(environment)?)?;
    for program in Program::ALL {
        environment.program(program).map_err(|cause| output::note(format_args!("{program} is left out: {cause}"))).ok();
    }
    install(items, yes, "It applies to sessions that start from now on; `tieline doctor` checks the rest.")
}

fn install(mut items: Vec<Box<dyn Item>>, yes: bool, next: &str) -> Result<()> {
    items.retain(|item| item.report().state != State::Ok);
    if items.is_empty() {
        return Ok(output::line("All is set up already.")?);
    }
    items.iter().try_for_each(|item| item.check_room())?;
    let step = |report: Report| format!("{} {report}", if report.state == State::Drift { "update" } else { "add" });
    confirm(items.iter().map(|item| step(item.report())), yes)?;
    items.iter().try_for_each(|item| item.install().with_context(|| format!("cannot install {}", item.report())))?;
    Ok(output::line(format_args!("Set up. {next}"))?)
}

fn uninstall(environment: &Environment, only_app: bool, purges: bool, yes: bool) -> Result<()> {
    let (mut items, home) =
        (items(environment, if only_app { &[] } else { &Program::ALL })?, Home::locate(environment));
    items.extend(codex_app::possible(environment)?);
    if !only_app {
        items.push(Box::new(Desktop::read(environment)?));
    }
    items.retain(|item| item.report().state != State::Missing);
    let mut steps = Vec::from_iter(items.iter().map(|item| format!("remove {}", item.report())));
    if purges {
        purge::check(&home)?;
        steps.push(format!("stop the hub, and delete all threads and settings in {}", home.path().display()));
    }
    if steps.is_empty() {
        return Ok(output::line("Nothing is set up.")?);
    }
    confirm(steps, yes)?;
    // One that cannot be removed keeps neither the others nor our data.
    let removals = items.iter().map(|item| item.remove().with_context(|| format!("cannot remove {}", item.report())));
    let removals = Vec::from_iter(removals);
    if purges {
        purge::delete(environment, &home)?;
    }
    removals.into_iter().collect::<Result<()>>()?;
    Ok(output::line("Removed.")?)
}

fn confirm(steps: impl IntoIterator<Item = String>, yes: bool) -> Result<()> {
    output::note("This will:");
    steps.into_iter().for_each(|step| output::note(format_args!("  {step}")));
    match yes {
        true => Ok(()),
        false if !output::is_attended() => Err(usage_error("there is no terminal to ask at; add --yes")),
        false if output::confirm("Go ahead?")? == Some(true) => Ok(()),
        false => bail!("nothing was changed"),
    }
}

/// Keeps a private copy beside the file. It may hold a token, so it never goes to tieline's home.
fn back_up(path: &Path) -> Result<()> {
    if let Some(bytes) = read(path)? {
        let copy = path.with_added_extension(BACKUP);
        replace(&copy, &bytes)?;
        output::note(format_args!("Kept a copy in {}", copy.display()));
    }
    Ok(())
}

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).with_context(|| path.display().to_string()),
    }
}

/// A file that does not exist reads as empty. The parser's own report can quote a value, which may be a secret.
pub fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let Some(bytes) = read(path)? else { return Ok(T::default()) };
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .map_err(|cause| anyhow!("{}: line {} does not parse; correct it", path.display(), cause.line()))
}

/// Writes a private file in one step, since a session may be reading it.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().context("a file has a folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}
