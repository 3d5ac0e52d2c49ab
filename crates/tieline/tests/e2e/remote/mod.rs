//! Agents that run somewhere else. Every machine, gateway and bridge here is the test's own, on loopback.

mod bridges;
mod fleet;
mod gateway;
mod hosts;
mod local_workspace;
mod sync;

use testkit::{Sshd, World};

/// Another world, which `here` reaches as `host`, and which has the folder `~/app`.
async fn machine(host: &str, here: &World) -> (World, Sshd) {
    let there = World::new().await;
    there.write(there.home.join("app/notes.txt"), format!("notes on {host}\n"));
    let sshd = Sshd::start(host, &there).await;
    sshd.make_known_to(here);
    (there, sshd)
}

/// Has `here`'s `ssh` look for `host` on a port of loopback.
fn name_port(here: &World, host: &str, port: u16) {
    let config = here.home.join(".ssh/config");
    here.write(&config, here.read(&config) + &format!("Host {host}\n  HostName 127.0.0.1\n  Port {port}\n"));
}

/// A port that refuses connections, and that no other program can take meanwhile.
fn closed_port() -> (tokio::net::TcpSocket, u16) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}
