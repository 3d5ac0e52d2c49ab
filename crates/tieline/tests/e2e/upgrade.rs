//! Fronts and hubs of different versions. The other version is a stand-in.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixListener,
    sync::mpsc,
};

use testkit::{Value, World, json};

/// Plays a hub of this version until it is stopped. Returns the methods that it is asked.
fn other_hub(world: &World, version: &'static str, turns: u32) -> mpsc::Receiver<String> {
    let lock = File::open(world.write(world.tieline_home.join("hub.lock"), std::process::id().to_string())).unwrap();
    lock.lock().unwrap();
    let listener = UnixListener::bind(world.tieline_home.join("hub.sock")).unwrap();
    let (asked, methods) = mpsc::channel();
    std::thread::spawn(move || {
        let (_lock, stream) = (lock, listener.accept().unwrap().0);
        let status = json!({"version": version, "pid": std::process::id(), "clients": 1, "threads": 1, "turns": turns});
        for line in BufReader::new(&stream).lines().map_while(Result::ok) {
            let request: Value = serde_json::from_str(&line).unwrap();
            let (id, method) = (&request["id"], request["method"].as_str().unwrap());
            asked.send(method.to_owned()).unwrap();
            let stops = method == "tieline/hub/stop";
            if stops && turns > 0 && request["params"]["onlyIfIdle"] == true {
                writeln!(&stream, "{}", json!({"id": id, "error": {"code": -32600, "message": "busy"}})).unwrap();
                continue;
            }
            writeln!(&stream, "{}", json!({"id": id, "result": status})).unwrap();
            if stops {
                return;
            }
        }
    });
    methods
}

#[tokio::test]
async fn a_newer_front_replaces_an_idle_hub() {
    let world = World::new().await;
    let asked = other_hub(&world, "0.0.9", 0);

    let _client = world.client().await;

    assert_eq!(Vec::from_iter(asked), ["tieline/hello", "tieline/hub/stop"]);
    assert_eq!(world.hub_status().await.version.as_deref(), Some(env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn a_busy_or_newer_hub_is_used_as_it_is() {
    for (version, turns, methods) in
        [("0.0.9", 1, &["tieline/hello", "tieline/hub/stop", "ask"][..]), ("0.1000.0", 0, &["tieline/hello", "ask"])]
    {
        let world = World::new().await;
        let asked = other_hub(&world, version, turns);
        let client = world.connect(&mut world.tieline(["app-server"]));
        client.allow("ask");

        assert_eq!(client.call("ask", json!({})).await["version"], version);
        assert_eq!(Vec::from_iter(asked.try_iter()), methods);
    }
}

#[tokio::test]
async fn an_older_front_starts_the_newer_executable_while_it_exists() {
    let script = r#"echo started >> "$HOME/newer"; exec "$HOME/../bin/tieline" "$@""#;
    let world = World::builder().stub("newer", script).build().await;
    let record = json!({"version": "1000.0.0", "path": world.bin.join("newer")}).to_string();
    let start_and_stop = async || {
        world.write(world.tieline_home.join("newest.json"), &record);
        world.client().await.close().await;
        world.stop_hub().await;
    };

    start_and_stop().await;
    fs::remove_file(world.bin.join("newer")).unwrap();
    start_and_stop().await;

    assert_eq!(world.read(world.home.join("newer")), "started\n");
}

#[tokio::test]
async fn a_hub_that_dies_at_once_is_reported_with_its_log() {
    let world = World::builder().stub("broken", "echo cannot start >&2; exit 1").build().await;
    let record = json!({"version": "1000.0.0", "path": world.bin.join("broken")});
    world.write(world.tieline_home.join("newest.json"), record.to_string());

    let error = world.run(["threads", "list"]).await.failure();

    assert!(error.contains("stops as soon as it starts") && error.contains("hub.log"), "{error}");
    assert!(world.hub_log().contains("cannot start"));
}
