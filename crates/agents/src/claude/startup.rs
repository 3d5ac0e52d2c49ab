//! Starts a thread's process, and learns what its translator must know.

use std::path::PathBuf;

use serde_json::json;
use tieline_config::Config;
use tieline_protocol::TurnError;

use super::{
    Claude, blocking,
    client_servers::ClientServers,
    installation::Installation,
    instructions::Project,
    launch::Launch,
    listing::{Listing, McpStatus},
    process::Process,
    resume::Start,
    sandbox::Confinement,
    translator::{Setup, Translator},
    wakefulness::Wakefulness,
    wire::{ContextUsage, SlashCommand},
};
use crate::{Event, Open, Ready};

const NO_SANDBOX: &str = "Claude Code's sandbox cannot start here, so each command asks first. On Linux, install \
    bubblewrap and socat (such as with `sudo apt install bubblewrap socat`).";

pub struct Started {
    pub process: Process,
    pub translator: Translator,
    pub installation: Installation,
    pub wakefulness: Wakefulness,
    /// The thread's folder, with no links in it.
    pub cwd: PathBuf,
    pub commands: Vec<SlashCommand>,
    /// [`Event::Ready`], and the notices that follow it.
    pub events: Vec<Event>,
}

struct Plan {
    launch: Launch,
    start: Start,
    confinement: Confinement,
    /// Notices of what Claude does not get.
    left_out: Vec<String>,
    wakefulness: Wakefulness,
}

pub async fn start(claude: &Claude, open: &Open) -> Result<Started, TurnError> {
    let (context, installation) = (&open.context, claude.installation(&open.context).await.map_err(TurnError::other)?);
    let inputs = (claude.clone(), open.clone(), installation.clone());
    let Plan { launch, start, mut confinement, left_out, wakefulness } =
        blocking(move || plan(&inputs.0, &inputs.1, &inputs.2)).await?;
    let (mut process, greeting) = Process::start(context, &installation, &launch).await?;

    let mut window = None;
    if !open.bare {
        let request = json!({"subtype": "get_context_usage", "detail": "summary"});
        window = process.call::<ContextUsage>(request).await.ok().and_then(|usage| usage.max_tokens);
        Listing { context, claude: &installation }.keep_models(&greeting.models).await;
        let settings = process.call(json!({"subtype": "get_settings"})).await?;
        let (cwd, environment) = (launch.cwd.clone(), installation.environment.clone());
        let has_changed;
        (has_changed, confinement) =
            blocking(move || (confinement.counter(settings, &cwd, &environment), confinement)).await;
        if has_changed {
            process
                .call::<()>(json!({"subtype": "apply_flag_settings", "settings": {"sandbox": confinement.settings()}}))
                .await?;
        }
        if !confinement.is_off && !greeting.sandbox_enabled {
            confinement.fault = Some(NO_SANDBOX.to_owned());
        }
    }

    if let Some(toolset) = open.toolset.as_ref().filter(|toolset| !toolset.mcp_servers.is_empty()) {
        let status: McpStatus = process.call(json!({"subtype": "mcp_status"})).await?;
        if let Some(missing) = toolset.missing_server(|name| status.has(name)) {
            let remedy = "`claude mcp list` shows those that it has";
            return Err(TurnError::other(format_args!("Claude Code has no MCP server `{missing}` here; {remedy}")));
        }
    }

    let ready = Ready {
        session: Some(start.session.clone()),
        resumed_at: start.resumed_at,
        context_window: window,
        account: greeting.account.kind(),
        ..Ready::default()
    };
    let notices = left_out.into_iter().chain(confinement.fault.clone()).chain(greeting.account.billing_notice());
    let notices = notices.filter(|_| !open.bare).map(Event::Notice);
    let translator = Translator::new(Setup {
        thread: open.thread.clone().unwrap_or_default(),
        settings: open.settings.clone(),
        confinement,
        trusted: open.trusted,
        allowed: open.allowed.clone(),
        free_servers: open.named_servers(),
        guarded_tools: open.tools.as_ref().map_or(&[][..], |tools| tools.guarded),
        client_tools: launch.client_tools,
        has_fixed_model: claude.profile.is_some(),
        window,
        spent: start.spent,
    });
    let events = [Event::Ready(Box::new(ready))].into_iter().chain(notices).collect();
    Ok(Started { process, translator, installation, wakefulness, cwd: launch.cwd, commands: greeting.commands, events })
}

fn plan(claude: &Claude, open: &Open, installation: &Installation) -> Result<Plan, TurnError> {
    let (environment, folder) = (&installation.environment, &open.settings.cwd);
    let cwd = folder.canonicalize().ok().filter(|cwd| cwd.is_dir()).ok_or_else(|| {
        TurnError::other(format_args!(
            "the folder {} is gone; restore it, or give the thread another",
            folder.display()
        ))
    })?;
    let start = Start::find(open, &environment.claude_home(), &cwd).map_err(|cause| {
        let home = open.context.home.path().display();
        TurnError::other(format_args!("cannot copy Claude's session: {cause}; check that {home} has room"))
    })?;
    let confinement = Confinement::new(&open.settings.policy.sandbox, &cwd, environment, &open.context.home);
    let project = Project::at(&cwd, open.trusted);
    let mut launch = Launch::session(open, &cwd, claude.model(&open.settings), &confinement, &project);
    launch.add(start.args());
    let servers = ClientServers::of(&open.extras.mcp_servers, environment);
    launch.add_servers(&servers);
    let mut left_out = Vec::from_iter(project.left_out(&environment.claude_home()).into_iter().chain(servers.notices));
    if let names @ [_, ..] = &launch.client_tools.left_out[..] {
        left_out
            .push(format!("Claude cannot take these of the client's tools, for their names: {}.", names.join(", ")));
    }
    let wakefulness =
        Wakefulness::new(&open.context, Config::load(&open.context.home).is_ok_and(|config| config.keep_awake));
    Ok(Plan { launch, start, confinement, wakefulness, left_out })
}
