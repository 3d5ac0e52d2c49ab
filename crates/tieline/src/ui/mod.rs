//! The workspace in a browser: serves the page, and joins its socket to the hub.

mod access;
mod assets;
mod routes;
mod transfer;
mod window;
mod workspace;

use std::{
    io::ErrorKind,
    net::Ipv4Addr,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
};

use anyhow::anyhow;
use axum::serve::ListenerExt;
use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::methods::Transport;
use tokio::{net::TcpListener, sync::watch};

pub use self::window::CLASS as WINDOW_CLASS;
use self::{access::Access, routes::Site, workspace::Workspace};
use crate::{
    app_server::{listener::stop_signal, websocket::Service},
    output,
};

/// Open the workspace in a browser
#[derive(clap::Args)]
pub struct Args {
    /// A folder, or a VS Code workspace file that names several
    #[arg(value_name = "DIR | FILE.code-workspace", default_value = ".")]
    workspace: PathBuf,
    /// The port on 127.0.0.1; 0 takes any free one [default: one that follows from the workspace]
    #[arg(long)]
    port: Option<u16>,
    /// Print the URL, and start no browser
    #[arg(long)]
    no_open: bool,
    /// Open a Chromium window of its own, and stop serving when that closes
    #[arg(long, conflicts_with = "no_open")]
    app: bool,
    /// For the desktop entry: the same, in the login shell's environment
    #[arg(long, hide = true)]
    from_desktop: bool,
}

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let environment = Environment::current();
    if args.from_desktop {
        let workspace = crate::setup::or_latest_workspace(&environment, args.workspace);
        return window::reopen_in_login_shell(&environment, &workspace);
    }
    let whole_path = args.workspace.canonicalize().ok().filter(|_| args.app && Hub::chosen_host().is_none());
    let hub = || Hub::new(&environment, overrides, Transport::Socket);
    let (workspace, hub) = match Hub::chosen_host() {
        Some(host) => {
            let hub = hub()?.there_in(&args.workspace);
            // An upload waits there on its way.
            hub.home().create()?;
            (Workspace::on_host(host, hub.link()?.folder), hub)
        }
        None => {
            let workspace = Workspace::open(&args.workspace, &environment.user_home())?;
            std::env::set_current_dir(workspace.first_root())?;
            (workspace, hub()?)
        }
    };
    let (listener, stopped) = (listen(args.port, &workspace).await?, stop_signal()?);
    // Bad settings are reported here rather than in the page.
    hub.connect("tieline").await?;

    let access = Access::new(listener.local_addr()?.port())?;
    let window = args.app.then(|| window::command(&environment, &access.single_use_url()?)).transpose()?;
    output::line(access.url())?;
    output::note("Ctrl-C stops serving the page. Running turns, jobs and terminals go on.");
    if let Some(whole_path) = whole_path {
        let remembered = crate::setup::remember_workspace(&environment, &whole_path);
        remembered.unwrap_or_else(|cause| {
            output::note(format_args!("warning: the recent workspaces stay as they were: {cause}"))
        });
    } else if !args.no_open && !args.app {
        open_browser(access.single_use_url()?);
    }
    let (pages, open_pages) = watch::channel(0);
    let window_closed = async { Some(window::show(window?, open_pages).await) };
    let site = Site { access, workspace, pages, service: Service { hub, auth: None, observer: None } };
    let listener = listener.tap_io(|client| drop(client.set_nodelay(true)));
    tokio::select! {
        served = axum::serve(listener, routes::router(Arc::new(site))) => Ok(served?),
        () = stopped => Ok(()),
        Some(closed) = window_closed => closed,
    }
}

async fn listen(chosen: Option<u16>, workspace: &Workspace) -> anyhow::Result<TcpListener> {
    let port = chosen.unwrap_or_else(|| workspace.usual_port());
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Err(error) if chosen.is_none() && error.kind() == ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await
        }
        bound => bound,
    }
    .map_err(|cause| anyhow!("cannot listen on port {port}: {cause}; --port 0 takes any free port"))
}

fn open_browser(url: String) {
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    // An opener may last as long as the browser that it starts.
    std::thread::spawn(move || {
        let status = Command::new(opener).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).status();
        if !status.is_ok_and(|status| status.success()) {
            output::note(format_args!("`{opener}` could not start a browser. Open the URL yourself."));
        }
    });
}
