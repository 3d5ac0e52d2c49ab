//! The real `codex app-server --listen ws://…` as a gateway.

use std::sync::{Arc, Mutex};

use testkit::{Background, CODEX_MODEL, Gate, Ran, Status, World, json, say, stream};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

pub const MODEL: &str = "team/gpt-test";
pub const TOKEN: &str = "the-teams-token";

/// Codex in a world of its own, behind a proxy that notes each handshake.
pub struct Gateway {
    pub world: World,
    pub port: u16,
    state: Arc<Mutex<(Vec<String>, JoinSet<()>)>>,
}

impl Gateway {
    pub async fn start() -> Self {
        let world = World::new().await;
        let listen = ["app-server", "--listen", "ws://127.0.0.1:0", "--ws-auth", "capability-token", "--ws-token-file"];
        let codex = Background::spawn(world.codex(listen).arg(world.write(world.home.join("token"), TOKEN)));
        let behind = codex.ws_url().await.replace("ws://", "");
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let gateway = Self { world, port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = gateway.state.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (mut client, mut head) = (BufReader::new(client), String::new());
                while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.is_ok_and(|count| count > 0) {}
                let mut codex = TcpStream::connect(&behind).await.unwrap();
                [client.get_ref(), &codex].iter().for_each(|socket| drop(socket.set_nodelay(true)));
                codex.write_all(head.as_bytes()).await.unwrap();
                let (heads, connections) = &mut *state.lock().unwrap();
                heads.push(head);
                connections.spawn(async move { drop(copy_bidirectional(&mut client, &mut codex).await) });
            }
        });
        gateway
    }

    /// A world that has its token.
    pub fn user() -> testkit::WorldBuilder {
        World::builder().env("TEAM_TOKEN", TOKEN)
    }

    /// Its table in `config.toml`, to which more keys can be added.
    pub fn table(&self) -> String {
        format!("[gateways.team]\nurl = \"ws://127.0.0.1:{}\"\ntoken_env = \"TEAM_TOKEN\"\n", self.port)
    }

    /// This header in each handshake so far.
    pub fn headers(&self, name: &str) -> Vec<Option<String>> {
        let value = |head: &String| Some(head.lines().find_map(|line| line.strip_prefix(name))?[2..].to_owned());
        self.state.lock().unwrap().0.iter().map(value).collect()
    }

    fn cut(&self) {
        self.state.lock().unwrap().1.abort_all();
    }
}

/// Gives the port on which `socat` speaks TLS for the gateway, with a certificate that `ca.pem` vouches for.
async fn behind_tls(gateway: &Gateway) -> u16 {
    let script = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem
        openssl req -x509 $key -subj /CN=gateway -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth";
    Ran::of(&mut gateway.world.command("sh", ["-ec", script])).await.success();
    let listen = "OPENSSL-LISTEN:0,bind=127.0.0.1,fork,cert=own.pem,key=own.key,verify=0,nodelay";
    let behind = format!("TCP:127.0.0.1:{},nodelay", gateway.port);
    let socat = Background::spawn(&mut gateway.world.command("socat", ["-d", "-d", listen, &behind]));
    socat.line_with("listening on").await.rsplit(':').next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_thread_runs_on_a_gateway_over_tls_and_goes_on_after_a_cut() {
    let (gateway, here) = (Gateway::start().await, Gateway::user().without("codex").build().await);
    let table = format!(
        "[gateways.team]\nurl = \"wss://127.0.0.1:{}\"\ntoken_env = \"TEAM_TOKEN\"\n",
        behind_tls(&gateway).await
    );
    here.configure(&table);
    let client = here.client().await;
    let refusal = client.try_call("thread/start", json!({"model": MODEL})).await.unwrap_err().message;
    assert!(refusal.contains("certificate") && gateway.headers("authorization").is_empty(), "{refusal}");

    here.configure(&format!("{table}ca_file = {:?}", gateway.world.project.join("ca.pem")));
    let menu = client.list_all("model/list", json!({})).await;
    assert!(menu.iter().any(|model| model["model"].as_str().unwrap().starts_with("team/gpt")), "{menu:?}");
    let (never, api) = (Gate::new(), &gateway.world.openai);
    api.script([say("First answer."), stream(["Cut ", "short."]).held_after(1, &never), say("Third answer.")]);
    let thread = client.start_thread(MODEL).await;
    assert_eq!((&thread.opened["cwd"], &thread.opened["model"]), (&json!(here.project), &json!(MODEL)));
    let picture = here.write("dot.png", DOT);
    let input = json!([{"type": "text", "text": "first prompt"}, {"type": "localImage", "path": picture}]);
    assert_eq!(thread.start_turn_with("", json!({"input": input})).await.completed().await.answer(), "First answer.");
    let asked = api.last_request();
    assert!(
        asked.model() == CODEX_MODEL
            && asked.contains("data:image/png")
            && !asked.contains(here.root.to_str().unwrap())
    );

    let turn = thread.start_turn("second prompt").await;
    turn.wait_for_text("Cut ").await;
    gateway.cut();
    let cut = turn.finished().await;
    assert!(cut.status == Status::Failed && cut.error.as_ref().unwrap().contains("`team` was lost"), "{:?}", cut.error);
    assert_eq!(thread.run_turn("third prompt").await.answer(), "Third answer.");
    let asked = api.last_request();
    assert_eq!(["First answer.", "second prompt", "third prompt"].map(|text| asked.count(text)), [1; 3]);
    assert!(asked.contains("local_workspace"));

    // A project keeps its scope, and another one has another.
    client.start_thread_with(MODEL, json!({"cwd": here.outside})).await;
    let scopes = Vec::from_iter(gateway.headers("x-codex-project-scope").into_iter().map(Option::unwrap));
    assert!(
        matches!(&scopes[..], [one, again, other] if one == again && one != other && one.len() == 64),
        "{scopes:?}"
    );
    assert_eq!(gateway.headers("x-codex-workspace-id"), [None, None, None]);
    assert!(!here.hub_log().contains(TOKEN));

    let mut kept = gateway.world.command("grep", ["-rl", "third prompt"]);
    kept.arg(gateway.world.codex_home.join("sessions"));
    assert_ne!(Ran::of(&mut kept).await.stdout, "");
    thread.call("thread/delete", json!({})).await;
    assert_eq!(Ran::of(&mut kept).await.stdout, "");
}

#[tokio::test]
async fn a_token_is_checked_by_the_gateway_and_never_sent_in_clear_text_beyond_loopback() {
    let (gateway, here) = (Gateway::start().await, World::builder().env("TEAM_TOKEN", "a wrong one").build().await);
    let refusal = async || here.run(["run", "-m", MODEL, "--max-recoveries", "0", "go"]).await.failure();
    // This address is not a loopback one by name, though it could only lead to the gateway's own listener.
    here.configure(&gateway.table().replace("127.0.0.1", "0.0.0.0"));
    assert!(refusal().await.contains("ws:// would carry the token in clear text"));
    assert!(gateway.headers("authorization").is_empty());

    here.configure(&gateway.table());
    let refused = refusal().await;
    assert!(refused.contains("401") && !refused.contains("a wrong one"), "{refused}");

    let file = here.write(here.home.join("token"), format!("\u{feff}{TOKEN}\r\n"));
    here.configure(&gateway.table().replace("token_env = \"TEAM_TOKEN\"", &format!("token_file = {file:?}")));
    // A job takes a lost connection in its stride.
    let never = Gate::new();
    gateway.world.openai.script([say("Cut.").held(&never), say("Done there.")]);
    let cut = async {
        never.reached().await;
        gateway.cut();
    };
    assert_eq!(tokio::join!(here.run(["run", "-a", "team", "go"]), cut).0.success(), "Done there.\n");
}

/// A PNG of one pixel.
const DOT: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\0\0\0\rIDATx\xdacd\xf8\xcfP\x0f\0\x03\x86\x01\x80Z4}k\0\0\0\0IEND\xaeB`\x82";
