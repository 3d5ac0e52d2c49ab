//! `tieline ui` as a command and as an HTTP server.

use testkit::{Background, Value, World, json, say};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

/// The whole response to a request with these headers. Its `Host` is the server's own, unless one is given.
/// A body follows `line`, on a line of its own.
async fn fetch(address: &str, line: &str, headers: &[&str]) -> String {
    let own_host = format!("Host: {address}");
    let host = headers.iter().all(|header| !header.starts_with("Host")).then_some(own_host.as_str());
    let headers = String::from_iter(headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")));
    let (line, body) = line.split_once('\n').unwrap_or((line, ""));
    let request =
        format!("{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len());
    let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = Vec::new();
    stream.read_until(b'\n', &mut response).await.unwrap();
    if !response.starts_with(b"HTTP/1.1 101") {
        stream.read_to_end(&mut response).await.unwrap();
    }
    String::from_utf8_lossy(&response).into_owned()
}

fn address_and_token(url: &str) -> (&str, &str) {
    url.trim_start_matches("http://")
        .split_once("/?")
        .and_then(|(address, query)| Some((address, query.split_once('=')?.1)))
        .unwrap()
}

#[tokio::test]
async fn every_route_needs_the_token_and_the_pages_own_host_and_origin() {
    let world = World::new().await;
    let ui = world.ui(".").await;
    let (address, token) = address_and_token(&ui.url);
    let status = async |line: &str, headers: &[&str]| fetch(address, line, headers).await[9..12].to_owned();
    assert!(address.starts_with("127.0.0.1:"));

    let page = fetch(address, &format!("GET /?token={token}"), &[]).await;
    assert!(page.contains("default-src 'none'; script-src 'self';") && page.contains("HttpOnly; SameSite=Lax"));
    let cookie = page.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next()).unwrap();
    assert!(!cookie.contains(token));
    let (cookie, bearer) = (&*format!("Cookie: {cookie}"), &*format!("Authorization: Bearer {token}"));

    for line in ["GET /", "GET /?token=wrong", "GET /?ticket=", "POST /token", "GET /assets/none.js", "GET /proof?a"] {
        assert_eq!(status(line, &[]).await, "401", "{line}");
    }
    assert_eq!([status("GET /", &[cookie]).await, status("GET /../Cargo.toml", &[cookie]).await], ["200", "404"]);
    // Other local servers are sent the cookie too, so it opens nothing but the page's files.
    for line in ["GET /?token=wrong", "GET /workspace", "GET /socket", "POST /export", "POST /import"] {
        assert_eq!(status(line, &[cookie]).await, "401", "{line}");
    }

    let offer = format!("Sec-WebSocket-Protocol: tieline, {token}");
    let key = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==";
    let upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", key, &offer];
    assert_eq!(status("GET /socket", &upgrade).await, "101");
    for foreign in ["Origin: http://example.test", "Origin: null", "Origin: http://127.0.0.1:1", "Host: example.test"] {
        assert_eq!(status("GET /socket", &[&upgrade[..], &[foreign]].concat()).await, "403", "{foreign}");
        assert_eq!(status("GET /workspace", &[bearer, foreign]).await, "403", "{foreign}");
    }
}

#[tokio::test]
async fn a_workspace_file_names_the_roots_and_the_browser_is_given_a_url_that_works_once() {
    let world =
        World::builder().stub("xdg-open", "echo opened $1 >&2").stub("open", "echo opened $1 >&2").build().await;
    world.write("api/file", "");
    let folders = r#"[{"path": "api", "name": "Server"}, {"path": "gone"}, {"uri": "ssh://far"}, {"path": "/"}, {"path": "."}, {"path": "../outside"},]"#;
    world.write("Shop.code-workspace", format!("\u{feff}{{\r\n// Ours\r\n\"folders\": {folders},\r\n}}"));

    let ui = Background::spawn(&mut world.tieline(["ui", "Shop.code-workspace", "--port", "0"]));

    let opened = ui.line_with("opened ").await;
    let (address, ticket) = address_and_token(opened.trim_start_matches("opened "));
    let lines = [format!("GET /?ticket={ticket}"), format!("POST /token\n{ticket}")];
    assert!(fetch(address, &lines[0], &[]).await.starts_with("HTTP/1.1 200"));
    let traded = fetch(address, &lines[1], &[]).await;
    let token = traded.lines().last().unwrap();
    for line in lines {
        assert!(fetch(address, &line, &[]).await.starts_with("HTTP/1.1 401"), "{line}");
    }
    let response = fetch(address, "GET /workspace", &[&format!("Authorization: Bearer {token}")]).await;
    let project = world.project.canonicalize().unwrap();
    let name = project.file_name().unwrap().to_str();
    let outside = json!({"name": "outside", "path": world.outside});
    let roots = json!([{"name": "Server", "path": project.join("api")}, {"name": name, "path": project}, outside]);
    let workspace: Value = serde_json::from_str(response.lines().last().unwrap()).unwrap();
    assert_eq!(workspace, json!({"name": "Shop", "roots": roots}));
    ui.line_with("gone is not a folder").await;
    ui.line_with("/ holds all of your files").await;
    ui.line_with("/outside is outside the workspace file's folder").await;

    let port = address.split_once(':').unwrap().1;
    assert!(world.run(["ui", "--port", port]).await.failure().contains("hint: --port 0 takes any free port"));
    world.write("broken.code-workspace", "{");
    for unusable in ["missing", "api/file", "broken.code-workspace"] {
        assert!(world.run(["ui", unusable]).await.failure().contains("hint: name a folder or a .code-workspace file"));
    }
}

#[tokio::test]
async fn the_viewer_is_given_no_login_and_an_image_link_no_text() {
    let world = World::new().await;
    let client = world.client().await;
    let login = world.write(world.claude_home.join(".credentials.json"), "{}");
    std::os::unix::fs::symlink(login, world.project.join("logo.png")).unwrap();
    world.write("notes.txt", "\u{feff}hello");
    let read = async |path: &str, image_only: bool| {
        client.try_call("tieline/file/read", json!({"path": path, "imageOnly": image_only})).await
    };

    assert_eq!(read("notes.txt", false).await.unwrap(), json!({"type": "text", "text": "hello"}));
    for (path, image_only, reason) in
        [("notes.txt", true, "not an image"), ("logo.png", false, "login"), (".", false, "not a file")]
    {
        assert!(read(path, image_only).await.unwrap_err().message.contains(reason), "{path}");
    }
}

#[tokio::test]
async fn claude_waits_for_a_page_that_reloads_but_serves_no_other_environment() {
    let world = World::new().await;
    let page = world.connect(&mut world.tieline(["app-server"]));
    page.initialize(json!({"clientInfo": {"name": "tieline-web", "version": "1"}})).await;
    world.anthropic.script([say("Hello.")]);
    let thread = page.start_thread("sonnet").await;
    thread.run_turn("hello").await;
    let named = json!({"threadId": thread.id});

    page.call("thread/unsubscribe", named.clone()).await;

    assert_eq!(page.call("thread/read", named.clone()).await["thread"]["status"]["type"], "idle");
    let waiting = world.processes_named("claude");
    assert!(!waiting.is_empty());
    let other = world.connect(world.tieline(["app-server"]).env("ANTHROPIC_API_KEY", "another")).initialized().await;
    other.resume(&thread.id).await;
    for process in waiting {
        world.gone(process.pid).await;
    }
}
