//! Starting, finding and stopping the hub.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixListener},
};

use futures_util::future::join_all;
use testkit::{Gate, Ran, Status, World, eventually, json, say};

fn hubs(world: &World) -> Vec<u32> {
    world.processes().into_iter().filter(|process| process.args == ["hub", "serve"]).map(|hub| hub.pid).collect()
}

#[tokio::test]
async fn twenty_racing_fronts_share_one_hub() {
    let world = World::new().await;
    let _clients = join_all((0..20).map(|_| world.client())).await;

    let status = world.hub_status().await;
    assert_eq!(status.clients, Some(20));
    assert_eq!(hubs(&world), Vec::from_iter(status.pid));
    assert_eq!(fs::metadata(&world.tieline_home).unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn status_and_stop_never_start_a_hub() {
    let world = World::new().await;
    let none = json!({"running": false, "pid": null, "version": null, "clients": 0, "threads": 0, "turns": 0});
    assert_eq!(world.run(["hub", "status", "--json"]).await.json(), none);
    assert_eq!(world.run(["hub", "stop"]).await.success(), "No hub is running.\n");
    assert!(!world.tieline_home.exists());
}

#[tokio::test]
async fn stop_returns_once_the_hub_and_its_agents_are_gone() {
    let world = World::new().await;
    let gate = Gate::new();
    world.anthropic.script([say("Half").held(&gate)]);
    let thread = world.client().await.start_thread("sonnet").await;
    thread.start_turn("go").await.wait_for_text("Half").await;
    let status = world.hub_status().await;
    assert_eq!((status.clients, status.threads, status.turns), (Some(1), Some(1), Some(1)));

    assert!(world.run(["hub", "stop"]).await.success().contains("Interrupted turns: 1"));

    assert!(hubs(&world).is_empty() && world.processes_named("claude").is_empty());
    assert!(!thread.client.exit_status().await.success());
    assert_eq!(world.client().await.history(&thread.id).await[0].status, Status::Interrupted);
}

#[tokio::test]
async fn an_idle_hub_exits_and_the_next_front_starts_another() {
    let world = World::builder().config("hub_idle = \"1s\"").build().await;
    let client = world.client().await;
    let first = world.hub_pid().await;
    client.close().await;
    world.gone(first).await;

    let _client = world.client().await;
    assert_ne!(world.hub_pid().await, first);
}

#[tokio::test]
async fn fronts_that_meet_an_exiting_hub_start_the_next() {
    let world = World::new().await;
    for _ in 0..10 {
        world.client().await.close().await;
        let fronts = join_all((0..3).map(|_| world.run(["app-server"])));
        let (stopped, fronts) = tokio::join!(world.run(["hub", "stop"]), fronts);
        stopped.success();
        // One that was already connected is told so. None fails to find or start a hub.
        assert!(fronts.iter().all(|ran| ran.status.success() || ran.stderr.contains("was lost")), "{fronts:?}");
    }
}

#[tokio::test]
async fn the_socket_of_a_killed_hub_is_replaced() {
    let world = World::new().await;
    let _client = world.client().await;
    world.kill_hub().await;
    assert!(!world.hub_status().await.running);

    world.run(["threads", "list"]).await.success();
    assert!(world.hub_status().await.running);
}

#[tokio::test]
async fn a_front_waits_for_whoever_holds_the_lock() {
    let world = World::new().await;
    let lock = fs::File::open(world.write(world.tieline_home.join("hub.lock"), "")).unwrap();
    lock.lock().unwrap();
    let listener = UnixListener::bind(world.tieline_home.join("hub.sock")).unwrap();
    let client = world.connect(&mut world.tieline(["app-server"]));

    // Each hang-up is a hub on its way out, and the front coming back shows that it started none.
    tokio::task::spawn_blocking(move || listener.incoming().take(3).count()).await.unwrap();
    assert!(hubs(&world).is_empty());
    drop(lock);

    let _client = client.initialized().await;
    assert_eq!(hubs(&world).len(), 1);
}

#[tokio::test]
async fn a_home_too_long_for_a_socket_address_works() {
    let world = World::new().await;
    let home = world.root.join("long".repeat(40));
    let run = async |args: &[&str]| Ran::of(world.tieline(args).env("TIELINE_HOME", &home)).await;

    assert_eq!(run(&["threads", "list", "--json"]).await.json(), json!([]));
    assert_eq!(run(&["hub", "status", "--json"]).await.json()["running"], true);
    assert!(home.join("hub.sock").exists());
    assert!(run(&["hub", "stop"]).await.success().contains("has stopped"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_hub_keeps_nothing_of_the_front_that_started_it() {
    let world = World::new().await;
    world.anthropic.script([say("Hello.")]);
    Ran::of(&mut world.command("sh", ["-c", "tieline threads list 7>inherited"])).await.success();
    let thread = world.client().await.start_thread("sonnet").await;
    thread.run_turn("hi").await;
    let open_files = |pid: u32| {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        std::collections::BTreeSet::from_iter(
            descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok()),
        )
    };

    let hub = world.hub_pid().await;
    assert!(!open_files(hub).contains(&world.project.join("inherited")));
    assert_eq!(fs::read_link(format!("/proc/{hub}/cwd")).unwrap().to_str(), Some("/"));
    assert!(!fs::read_to_string(format!("/proc/{hub}/environ")).unwrap().contains("ANTHROPIC_API_KEY"));
    let session = |pid: u32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.rsplit(')').next().unwrap().split_whitespace().nth(3).unwrap().to_owned()
    };
    assert_ne!(session(hub), session(std::process::id()));

    let lock = world.tieline_home.join("hub.lock");
    let holders =
        || world.processes().into_iter().map(|process| process.pid).filter(|pid| open_files(*pid).contains(&lock));
    // A child that is being started has it for a moment, but Claude, which stays, must not.
    eventually("the hub alone to hold its lock", async || holders().eq([hub])).await;
    assert!(!world.processes_named("claude").is_empty());
}

#[tokio::test]
async fn a_sandboxed_caller_is_told_so_and_starts_no_hub() {
    let world = World::new().await;
    let sandboxed = async || Ran::of(&mut world.codex(["sandbox", "--", "tieline", "threads", "list"])).await.failure();

    let without_hub = sandboxed().await;
    assert!(without_hub.contains("inside a sandbox"), "{without_hub}");
    assert!(hubs(&world).is_empty());

    let _client = world.client().await;
    let with_hub = sandboxed().await;
    assert!(with_hub.contains("inside a sandbox"), "{with_hub}");
    assert_eq!(hubs(&world).len(), 1);
}

#[tokio::test]
async fn a_store_that_cannot_be_opened_is_reported_and_left_alone() {
    let world = World::new().await;
    let content = "not a database ".repeat(100);
    let store = world.write(world.tieline_home.join("store.sqlite"), &content);

    let error = world.run(["app-server"]).await.failure();

    assert!(error.starts_with("error: ") && error.contains("store.sqlite"), "{error}");
    eventually("the hub to exit", async || hubs(&world).is_empty()).await;
    assert_eq!(world.read(store), content);
}

#[tokio::test]
async fn a_full_log_is_set_aside() {
    let world = World::builder().env("TIELINE_LOG", "tieline=loudly").build().await;
    let old = "an old line\n".repeat(500_000);
    world.write(world.tieline_home.join("hub.log"), &old);

    let _client = world.client().await;

    assert!(world.hub_log().contains("TIELINE_LOG is not a filter") && !world.hub_log().contains("an old line"));
    assert_eq!(world.read(world.tieline_home.join("hub.log.1")).len(), old.len());
}
