//! The hub's life: from a listening socket to a clean exit.

use std::{error::Error, os::unix::net, sync::Arc, time::Duration};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tieline_config::{Config, Home};
use tieline_store::Store;
use tokio::{
    net::UnixListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{catalog::Agents, connection, hub::Hub, jobs, passthrough, relay, thread::Message};

/// How long stopping waits for threads to settle, and then for clients to take their last messages.
const GRACE: Duration = Duration::from_secs(5);

const SIGXFSZ: i32 = 25;
/// Each agent takes several, and macOS starts a process with 256.
const DESCRIPTORS: u64 = 8192;

/// Serves until the hub has been idle for long enough, is asked to stop, or gets SIGTERM.
pub fn serve(home: Home, listener: net::UnixListener) -> Result<(), String> {
    raise_descriptor_limit();
    // The work here is moving bytes. One thread does that with the fewest wake-ups, and all that blocks is sent elsewhere.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
    let result = runtime.block_on(run(home, listener));
    runtime.shutdown_background();
    result.map_err(|error| error.to_string())
}

fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(DESCRIPTORS).min(maximum.unwrap_or(u64::MAX)));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
}

async fn run(home: Home, listener: net::UnixListener) -> Result<(), Box<dyn Error>> {
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;
    let store = match Store::open(&home.store()) {
        Ok(store) => store,
        Err(error) => {
            connection::refuse_all(&listener, error.clone().into()).await;
            return Err(error.into());
        }
    };
    tieline_agents::succeed_keepers(home.path());
    let (agents, broadcasts) = Agents::new();
    let hub = Arc::new(Hub {
        home,
        executable: std::env::current_exe()?,
        store,
        agents,
        clients: Default::default(),
        threads: Default::default(),
        boards: Default::default(),
        jobs: Default::default(),
        relay: Default::default(),
        passthrough: Default::default(),
        host: Default::default(),
        plugin_servers: Default::default(),
        projects: Default::default(),
        leaders: Default::default(),
        native_index: Default::default(),
        mirrors: Default::default(),
        file_searches: Default::default(),
        terminals: Default::default(),
        git_writes: Default::default(),
        explaining: Default::default(),
        stopping: Default::default(),
        last_number: Default::default(),
    });
    tokio::spawn(passthrough::relay(hub.clone(), broadcasts));
    relay::start_courier(&hub).await;
    jobs::take_up_unfinished(&hub)
        .await
        .unwrap_or_else(|error| tracing::warn!("cannot take up unfinished jobs: {error}"));

    // A limit on file size is then an error like a full disk, and not the end of the hub.
    let _file_too_large = signal(SignalKind::from_raw(SIGXFSZ))?;
    let (mut terminate, mut connections) = (signal(SignalKind::terminate())?, JoinSet::new());
    let closing = tokio_util::sync::CancellationToken::new();
    loop {
        let has_work = hub.threads.counts().0 > 0 || !hub.jobs.is_empty() || !hub.relay.courier.is_idle();
        let is_idle = connections.is_empty() && !has_work && !hub.terminals.are_live();
        let idle_time = async { sleep(Config::load(&hub.home).unwrap_or_default().hub_idle).await };
        tokio::select! {
            biased;
            () = hub.stopping.cancelled() => break,
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => drop(connections.spawn(connection::serve(hub.clone(), socket, closing.clone()))),
                Err(error) => {
                    // Most likely out of descriptors, which is no reason to end running work.
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            },
            Some(_) = connections.join_next() => {}
            () = hub.threads.unloaded.notified() => {}
            () = hub.terminals.changed.notified() => {}
            _ = terminate.recv() => break,
            () = idle_time, if is_idle => break,
        }
    }

    drop(listener);
    hub.stopping.cancel();
    hub.threads.send_to_all(|| Message::Stop);
    hub.threads.tasks.close();
    timeout(GRACE, hub.threads.tasks.wait()).await.ok();
    closing.cancel();
    timeout(GRACE, async { tokio::join!(connections.join_all(), hub.agents.codex.stop()) }).await.ok();
    hub.store.settle().await.unwrap_or_else(|error| tracing::warn!("cannot empty the store's log: {error}"));
    Ok(())
}
