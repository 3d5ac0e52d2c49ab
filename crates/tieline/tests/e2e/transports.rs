//! `tieline app-server` on stdio, a Unix socket and TCP.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use testkit::{Background, Client, Ran, Value, World, deltas, eventually, json, say};

async fn unix_listener(world: &World) -> (Background, PathBuf) {
    let path = world.root.join("app.sock");
    let listener =
        Background::spawn(&mut world.tieline(["app-server", "--listen", &format!("unix://{}", path.display())]));
    listener.line_with("Listening on").await;
    (listener, path)
}

async fn client_of_each_transport(world: &World) -> [Client; 3] {
    let (_, path) = unix_listener(world).await;
    let tcp = Background::spawn(&mut world.tieline(["app-server", "--listen", "ws://127.0.0.1:0"]));
    let command = tcp.line_with("TIELINE_TOKEN=").await;
    let bearer = format!("Bearer {}", command.trim().split([' ', '=']).nth(1).unwrap());
    let on_tcp = world.connect_tcp(&tcp.ws_url().await, &[("authorization", &bearer)]).await.unwrap();
    [world.client().await, world.connect_unix(&path).await.initialized().await, on_tcp.initialized().await]
}

async fn next_error(client: &Client) -> String {
    let unaddressed = |message: &Value| message["error"].is_object() && message["id"].is_null();
    client.next_message("an error", unaddressed).await["error"]["message"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn clients_of_every_transport_follow_one_thread() {
    let world = World::new().await;
    let reply = deltas(2000);
    world.anthropic.script([say("First."), reply.clone()]);
    let [stdio, unix, tcp] = client_of_each_transport(&world).await;
    let thread = tcp.start_thread("sonnet").await;
    thread.run_turn("begin").await;
    let followers = [stdio.resume(&thread.id).await, unix.resume(&thread.id).await];

    unix.pause_reading();
    let outcome = thread.run_turn("count").await;
    unix.resume_reading();

    assert_eq!(outcome.streamed(), reply.text());
    for follower in followers {
        assert_eq!(follower.turn(&outcome.id).completed().await.streamed(), reply.text());
    }
}

#[tokio::test]
async fn a_connection_outlives_malformed_and_oversized_messages() {
    let world = World::new().await;
    for client in client_of_each_transport(&world).await {
        for malformed in [&b"{\"id\": 1, "[..], b"\xff\xfe"] {
            client.send_line(malformed).await;
            assert!(next_error(&client).await.contains("malformed JSON"));
        }
        client.send_line(vec![b'x'; 65 << 20]).await;
        assert!(next_error(&client).await.contains("64 MiB"));

        let refusal = client.try_call("thread/list", json!({"limit": "many"})).await.unwrap_err();
        assert!(refusal.message.contains("limit"), "{refusal:?}");
        assert_eq!(client.call("thread/loaded/list", json!({})).await["data"], json!([]));
    }
}

#[tokio::test]
async fn a_frame_may_hold_json_of_several_lines() {
    let world = World::new().await;
    let (_listener, path) = unix_listener(&world).await;
    let client = world.connect_unix(&path).await.initialized().await;

    client.send_line(format!("{:#}", json!({"id": "pretty", "method": "thread/loaded/list", "params": {}}))).await;

    assert_eq!(
        client.next_message("the answer", |message| message["id"] == "pretty").await["result"]["data"],
        json!([])
    );
}

#[tokio::test]
async fn piped_requests_are_answered_before_the_front_exits() {
    let world = World::new().await;
    let initialize = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "a", "version": "1"}}});
    let requests =
        world.write("requests", format!("\u{feff}{initialize}\r\n\r\n{}", json!({"id": 2, "method": "thread/list"})));

    let output = Ran::of(world.tieline(["app-server"]).stdin(fs::File::open(requests).unwrap())).await.success();

    let messages = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let answered = messages.filter(|message| message["result"].is_object()).map(|message| message["id"].clone());
    assert_eq!(Vec::from_iter(answered), [1, 2]);
}

#[tokio::test]
async fn losing_the_hub_fails_pending_requests_and_closes() {
    let world = World::new().await;
    let clients = client_of_each_transport(&world).await;
    for (index, client) in clients.iter().enumerate() {
        let command = ["sh", "-c", &format!("touch started{index}; sleep 600")];
        let params = json!({"command": command, "disableTimeout": true, "sandboxPolicy": {"type": "dangerFullAccess"}});
        client.send(json!({"id": "slow", "method": "command/exec", "params": params})).await;
        eventually("the command", async || world.project.join(format!("started{index}")).exists()).await;
    }

    world.kill_hub().await;

    for client in &clients {
        let answer = client.next_message("the failure", |message| message["id"] == "slow").await;
        assert!(answer["error"]["message"].as_str().unwrap().contains("hub was lost"), "{answer}");
        client.closed().await;
    }
    assert_eq!(clients[0].exit_status().await.code(), Some(1));
    world.connect_unix(&world.root.join("app.sock")).await.initialized().await;
}

#[tokio::test]
async fn overrides_count_on_both_sides_of_the_subcommand() {
    let world = World::new().await;
    let line = "-c model=haiku -c approval_policy=on-request --enable a app-server --analytics-default-enabled \
                --config approval_policy=\"never\" --disable b";
    let client = world.connect(&mut world.tieline(line.split(' '))).initialized().await;

    let started = client.call("thread/start", json!({})).await;

    assert_eq!(
        [&started["model"], &started["approvalPolicy"], &started["cwd"]],
        [&json!("haiku"), &json!("never"), &json!(world.project)]
    );
}

#[tokio::test]
async fn a_socket_is_private_left_alone_while_live_and_replaced_when_stale() {
    let world = World::new().await;
    let (first, path) = unix_listener(&world).await;
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);

    let second = world.run(["app-server", "--listen", &format!("unix://{}", path.display())]).await;
    assert!(second.status.success() && second.stderr.contains("already listening"), "{second:?}");
    world.connect_unix(&path).await.initialized().await;

    world.kill(first.pid).await;
    let (mut third, _) = unix_listener(&world).await;
    world.connect_unix(&path).await.initialized().await;

    kill_process(Pid::from_raw(third.pid.cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert!(third.exit_status().await.success() && !path.exists());
}

#[tokio::test]
async fn a_file_in_the_sockets_place_is_kept() {
    let world = World::new().await;
    world.write("notes", "mine");
    assert!(world.run(["app-server", "--listen", "unix://notes"]).await.failure().contains("cannot listen on notes"));
    assert_eq!(world.read("notes"), "mine");
}

#[tokio::test]
async fn a_socket_with_no_path_is_where_codex_clients_look() {
    let world = World::new().await;
    let _listener = Background::spawn(&mut world.tieline(["app-server", "--listen", "unix://"]));
    let client = world.connect_unix(&world.codex_home.join("app-server-control/app-server-control.sock")).await;
    assert_eq!(client.initialize(json!({})).await["codexHome"], json!(world.codex_home));
}
