//! The bridges, against stand-ins of their documented contracts.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use testkit::{Status, Thread, Value, World, eventually, json};
use tokio::net::TcpListener;

use crate::threads::unconfined;

use super::closed_port;

const CLAUDE_P: &str = r#"cd "$TESTKIT_WORLD"; echo "$@" > arguments
while [ "$1" != --input-file ]; do shift; done; cp "$2" input
case "$(tail -n 1 input)" in
  hang) exec sleep 600 ;;
  slow) sleep 1; echo '{"result":"At last."}' ;;
  fail) echo '{"result":"Not logged in","is_error":true}' ;;
  time-out) echo StopTimeout >&2; exit 124 ;;
  *) echo '{"result":"An answer.","is_error":false,"subtype":"success","usage":{"input_tokens":5,"output_tokens":2}}' ;;
esac"#;

async fn failure(thread: &Thread, prompt: &str) -> String {
    thread.start_turn(prompt).await.finished().await.error.unwrap()
}

#[tokio::test]
async fn claude_p_answers_in_text_and_refuses_what_it_cannot_do() {
    let config = "[bridges.tty]\nkind = \"claude-p\"\nmodels = [\"opus\"]";
    let world =
        World::builder().stub("claude-p", CLAUDE_P).without("claude").without("codex").config(config).build().await;
    let refused = world.run(["run", "-a", "tty", "go"]).await;
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("cannot keep to a sandbox"), "{refused:?}");
    assert!(failure(&unconfined(&world, "tty/opus").await, "go").await.contains("tieline trust"));
    assert!(!world.root.join("arguments").exists());

    world.run(["trust"]).await.success();
    let slow = world.run(["run", "-a", "tty", "-s", "danger-full-access", "--stall-timeout", "1ms", "slow"]).await;
    assert_eq!(slow.success(), "At last.\n", "its silence is no stall");
    let thread = unconfined(&world, "tty/opus").await;
    let agents = thread.client.call("tieline/agent/list", json!({})).await;
    assert_eq!(
        agents["agents"][2]["lacks"],
        json!(["sandbox", "approvals", "steering", "images", "compaction", "progress"])
    );
    assert_eq!(thread.run_turn("--first \"prompt\"").await.answer(), "An answer.");
    assert_eq!(world.read(world.root.join("input")), "--first \"prompt\"");
    let arguments = world.read(world.root.join("arguments"));
    assert!(arguments.starts_with(&format!("--output-format json --cwd {} --input-file ", world.project.display())));
    assert!(arguments.ends_with(" --model opus --dangerously-skip-permissions --timeout 1800\n"), "{arguments}");
    assert_eq!(thread.history().await[0].turn["tieline"]["tokens"]["totalTokens"], 7);

    assert!(failure(&thread, "fail").await.ends_with("failed: Not logged in"));
    assert!(world.read(world.root.join("input")).contains("<past-assistant>An answer."));
    assert!(failure(&thread, "time-out").await.ends_with("StopTimeout"));

    let (turn, text) = (thread.start_turn("hang").await, json!([{"type": "text", "text": "more"}]));
    let refusal = async |method, params| thread.try_call(method, params).await.unwrap_err().message;
    eventually("the process", async || !world.processes_named("sleep").is_empty()).await;
    assert!(
        refusal("turn/steer", json!({"expectedTurnId": turn.id, "input": text})).await.contains("cannot be steered")
    );
    turn.interrupt().await;
    assert_eq!(turn.finished().await.status, Status::Interrupted);
    eventually("the process to end", async || world.processes_named("sleep").is_empty()).await;

    let image = json!([{"type": "image", "url": "data:image/png;base64,"}]);
    assert!(refusal("turn/start", json!({"input": image})).await.contains("cannot take an image"));
    assert!(refusal("thread/compact/start", json!({})).await.contains("cannot compact"));
    assert!(refusal("turn/start", json!({"input": text, "approvalPolicy": "untrusted"})).await.contains("cannot ask"));
    let confined = json!({"input": text, "approvalPolicy": "never", "permissions": ":workspace"});
    assert!(refusal("turn/start", confined).await.contains("cannot keep to a sandbox"));
}

#[derive(Default)]
struct Chat {
    is_agentapi: bool,
    /// Each with whether it is the user's.
    messages: Vec<(bool, String)>,
    /// How many more times it reads as running.
    busy: usize,
    keys: String,
}

type Shared = State<Arc<Mutex<Chat>>>;

/// Answers each message with its number, after one poll. It works on `hang` until it gets a key.
async fn stand_in(world: &World, kind: &str) -> Arc<Mutex<Chat>> {
    let chat = Arc::new(Mutex::new(Chat { is_agentapi: kind == "agentapi", ..Chat::default() }));
    let status = async |State(chat): Shared| {
        let chat = &mut *chat.lock().unwrap();
        if chat.busy == 1 {
            let text = format!("Answer {}.", chat.messages.len().div_ceil(2));
            let screen = format!("\x1b[97m●\x1b[39m {text}      \n\n✻ Worked for 1s");
            chat.messages.push((false, if chat.is_agentapi { screen } else { text }));
        }
        let status = if chat.busy == 0 { "stable" } else { "running" };
        chat.busy = chat.busy.saturating_sub(1);
        Json(json!({"status": status}))
    };
    let messages = async |State(chat): Shared| {
        let chat = chat.lock().unwrap();
        let listed = Vec::from_iter(chat.messages.iter().enumerate().map(|(id, (is_user, content))| match chat.is_agentapi {
            true => json!({"id": id, "role": if *is_user { "user" } else { "agent" }, "content": content, "time": "now"}),
            false => json!({"role": if *is_user { "user" } else { "assistant" }, "content": content, "timestamp": "now"}),
        }));
        Json(if chat.is_agentapi { json!({"messages": listed}) } else { json!(listed) })
    };
    let message = async |State(chat): Shared, Json(posted): Json<Value>| {
        let (chat, content) = (&mut *chat.lock().unwrap(), posted["content"].as_str().unwrap().to_owned());
        let ok = posted["type"] == "raw" || chat.busy == 0;
        if posted["type"] == "raw" {
            (chat.keys, chat.busy) = (content, 0);
        } else if ok {
            chat.busy = if content.ends_with("hang") { usize::MAX } else { 1 };
            chat.messages.push((true, content));
        }
        Json(json!({"ok": ok}))
    };
    let routes =
        Router::new().route("/status", get(status)).route("/messages", get(messages)).route("/message", post(message));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    configure(world, kind, listener.local_addr().unwrap().port());
    tokio::spawn(axum::serve(listener, routes.with_state(chat.clone())).into_future());
    chat
}

fn configure(world: &World, kind: &str, port: u16) {
    let folder = &world.project;
    world.configure(&format!(
        "[bridges.desk]\nkind = \"{kind}\"\nurl = \"http://127.0.0.1:{port}\"\nfolder = {folder:?}"
    ));
}

#[tokio::test]
async fn threads_take_turns_on_an_http_bridge_and_each_is_retold_when_another_has_spoken() {
    let world = World::new().await;
    for kind in ["agentapi", "agent-http"] {
        let chat = stand_in(&world, kind).await;
        let last_prompt = || chat.lock().unwrap().messages.iter().rfind(|(is_user, _)| *is_user).unwrap().1.clone();
        let (one, other) = (unconfined(&world, "desk").await, unconfined(&world, "desk").await);
        assert_eq!(one.run_turn("first").await.answer(), "Answer 1.");
        assert_eq!((one.run_turn("second").await.answer(), &*last_prompt()), ("Answer 2.", "second"));

        let (a, b) = tokio::join!(one.run_turn("at once"), other.run_turn("at once"));
        assert!([(a.answer(), b.answer()), (b.answer(), a.answer())].contains(&("Answer 3.", "Answer 4.")));
        other.run_turn("in between").await;
        let turn = one.start_turn("\x1b[201~hang").await;
        eventually("the message", async || last_prompt().ends_with("hang")).await;
        assert!(last_prompt().contains("<past-assistant>Answer 2.") && !last_prompt().contains("in between"));
        assert_eq!(last_prompt().contains('\x1b'), kind == "agent-http");
        turn.interrupt().await;
        assert_eq!(turn.finished().await.status, Status::Interrupted);
        let is_warned =
            one.client.seen("warning").iter().any(|warning| warning.to_string().contains("still be working"));
        let expected = if kind == "agentapi" { ("\u{3}", false) } else { ("", true) };
        assert_eq!((&*chat.lock().unwrap().keys, is_warned), expected);
    }
}

#[tokio::test]
async fn an_http_bridge_that_is_down_elsewhere_or_asking_for_trust_gets_no_message() {
    let world = World::new().await;
    let (_closed, port) = closed_port();
    configure(&world, "agentapi", port);
    assert!(failure(&unconfined(&world, "desk").await, "go").await.contains("`desk` cannot be reached"));

    let chat = stand_in(&world, "agentapi").await;
    let elsewhere = world.run(["run", "-a", "desk", "-s", "danger-full-access", "-C", "../outside", "go"]).await;
    assert!(elsewhere.failure().contains("works only in"));
    chat.lock().unwrap().messages.push((false, "Quick safety check\n❯ 1. Yes, I trust this folder".to_owned()));
    assert!(failure(&unconfined(&world, "desk").await, "go").await.contains("whether to trust its folder"));
    assert_eq!(chat.lock().unwrap().messages.len(), 1);
}
