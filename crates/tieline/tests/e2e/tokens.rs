//! Who may connect over TCP.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use sha2::{Digest, Sha256};
use testkit::{Background, Ran, Terminal, Value, World, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

const SECRET: &str = "0123456789abcdef0123456789abcdef";

fn listen(flags: &str) -> impl Iterator<Item = &str> {
    ["app-server", "--listen", "ws://127.0.0.1:0"].into_iter().chain(flags.split_whitespace())
}

/// The HTTP status of a refusal.
async fn try_token(world: &World, url: &str, token: &str) -> Result<(), u16> {
    world.connect_tcp(url, &[("authorization", &format!("Bearer {token}"))]).await?.initialized().await;
    Ok(())
}

/// The status line of the answer to a plain `GET`.
async fn probe(url: &str, path: &str) -> String {
    let (mut socket, mut status) = (TcpStream::connect(url.trim_start_matches("ws://")).await.unwrap(), String::new());
    socket.write_all(format!("GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n").as_bytes()).await.unwrap();
    BufReader::new(socket).read_line(&mut status).await.unwrap();
    status
}

#[tokio::test]
async fn with_no_flags_the_printed_command_is_the_only_way_in() {
    let world = World::new().await;
    let listener = Background::spawn(&mut world.tieline(listen("")));
    let url = listener.ws_url().await;

    assert_eq!(world.connect_tcp(&url, &[]).await.err(), Some(401));
    assert_eq!(try_token(&world, &url, "guess").await, Err(401));
    assert_eq!(probe(&url, "/readyz").await, "HTTP/1.1 200 OK\r\n");

    let command = listener.line_with("TIELINE_TOKEN=").await + " -m sonnet";
    Terminal::open(&world.command("sh", ["-c", &command]))
        .wait_until("the model", |screen| screen.to_lowercase().contains("sonnet"))
        .await;
}

#[tokio::test]
async fn a_capability_token_comes_from_a_file_as_saved_or_from_its_digest() {
    let world = World::new().await;
    world.write("token", "\u{feff}open-sesame\r\n\r\n");
    for source in [
        "--ws-token-file token".to_owned(),
        format!("--ws-token-sha256 {}", hex::encode(Sha256::digest("open-sesame"))),
    ] {
        let listener = Background::spawn(&mut world.tieline(listen(&format!("--ws-auth capability-token {source}"))));
        let url = listener.ws_url().await;

        assert_eq!(try_token(&world, &url, "open-sesame").await, Ok(()));
        assert_eq!(try_token(&world, &url, "open-sesam").await, Err(401));
        assert_eq!(try_token(&world, &url, "").await, Err(401));
        let from_page = [("authorization", "Bearer open-sesame"), ("origin", "http://127.0.0.1")];
        assert_eq!(world.connect_tcp(&url, &from_page).await.err(), Some(403));
        assert!(!listener.output().contains("open-sesame"));
    }
}

#[tokio::test]
async fn signed_tokens_are_judged_as_codex_judges_them() {
    let world = World::new().await;
    let secret = world.write("secret", format!("{SECRET}\n"));
    let flags = format!(
        "--ws-auth signed-bearer-token --ws-shared-secret-file {} --ws-issuer us --ws-audience hub --ws-max-clock-skew-seconds 600",
        secret.display()
    );
    let now = jsonwebtoken::get_current_timestamp();
    let token = |algorithm, secret: &str, changes: Value| {
        let mut claims = json!({"exp": now + 3600, "iss": "us", "aud": "hub"}).as_object().unwrap().clone();
        claims.extend(changes.as_object().unwrap().clone());
        claims.retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&Header::new(algorithm), &claims, &EncodingKey::from_secret(secret.as_bytes()).unwrap())
            .unwrap()
    };
    let with = |changes| token(Algorithm::HS256, SECRET, changes);
    let good =
        [json!({}), json!({"exp": now - 60}), json!({"nbf": now + 60}), json!({"aud": ["other", "hub"]})].map(with);
    let late_or_early = [json!({"exp": now - 3600}), json!({"exp": null}), json!({"nbf": now + 3600})].map(with);
    let for_others =
        [json!({"iss": "them"}), json!({"iss": null}), json!({"aud": "other"}), json!({"aud": null})].map(with);
    let forged =
        [token(Algorithm::HS256, &SECRET.to_uppercase(), json!({})), token(Algorithm::HS512, SECRET, json!({}))];

    for mut server in [world.tieline(listen(&flags)), world.codex(listen(&flags))] {
        let url = Background::spawn(&mut server).ws_url().await;
        for token in &good {
            assert_eq!(try_token(&world, &url, token).await, Ok(()), "{token}");
        }
        for token in late_or_early.iter().chain(&for_others).chain(&forged) {
            assert_eq!(try_token(&world, &url, token).await, Err(401), "{token}");
        }
    }
}

#[tokio::test]
async fn flags_that_would_leave_the_door_open_are_refused() {
    let world = World::new().await;
    world.write("blank", "\r\n");
    world.write("short", "secret");
    for (flags, status, cause) in [
        ("--ws-auth capability-token", 2, "--ws-token-file"),
        ("--ws-token-file short", 2, "--ws-auth"),
        ("--ws-auth capability-token --ws-token-sha256 abc", 2, "64 hexadecimal"),
        ("--ws-auth capability-token --ws-token-file blank", 1, "blank is empty"),
        ("--ws-auth capability-token --ws-token-file missing", 1, "cannot read missing"),
        ("--ws-auth signed-bearer-token --ws-shared-secret-file short", 1, "under 32 bytes"),
    ] {
        let Ran { status: exit, stderr, .. } = world.run(listen(flags)).await;
        assert!(exit.code() == Some(status) && stderr.contains(cause), "{flags}: {exit}: {stderr}");
    }
}
