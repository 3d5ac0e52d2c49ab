//! The same sessions against `codex app-server` itself and through tieline. Clients must not be able to tell.

use std::collections::HashMap;

use testkit::{
    CODEX_MODEL, Client, Gate, Thread, Value, World, bash, deltas, edit, http_error, json, say, stream, think,
};

/// Plays `session` on both sides, and compares all that the client received after `initialize`.
async fn compare(session: impl AsyncFn(&World, Thread)) {
    let play = async |world: &World, client: Client| {
        session(world, client.start_thread(CODEX_MODEL).await).await;
        // Its answer follows all that the session caused.
        client.call("configRequirements/read", json!({})).await;
        transcript(world, client.received().split_off(1))
    };
    let (direct, through) = (World::new().await, World::new().await);
    let expected = play(&direct, direct.codex_client().await).await;
    let found = play(&through, through.client().await).await;

    if let Some(at) = (0..expected.len().max(found.len())).find(|&at| expected.get(at) != found.get(at)) {
        let from_there = |lines: &[String]| Vec::from_iter(lines.iter().skip(at).take(4).cloned()).join("\n");
        panic!("message {at} differs\nCodex:\n{}\ntieline:\n{}", from_there(&expected), from_there(&found));
    }
}

/// The messages without what differs between any two runs, and with each run of deltas as one.
fn transcript(world: &World, mut received: Vec<Value>) -> Vec<String> {
    // Codex streams no output for a command that is quick enough. The item has all of it.
    received.retain(|message| message["method"] != "item/commandExecution/outputDelta");
    received.sort_by_cached_key(|message| lane(message).to_owned());
    let mut messages: Vec<Value> = Vec::new();
    let mut scrubber = Scrubber { root: world.root.display().to_string(), ids: HashMap::new() };
    for mut message in received {
        scrubber.scrub("", &mut message);
        let text = |message: &Value| message["params"]["delta"].as_str().map(str::to_owned);
        let stream = |message: &Value| (message["method"].clone(), message["params"]["itemId"].clone());
        match (messages.last_mut().filter(|last| stream(last) == stream(&message)), text(&message)) {
            (Some(last), Some(more)) => last["params"]["delta"] = (text(last).unwrap() + &more).into(),
            _ => messages.push(message),
        }
    }
    messages.iter().map(Value::to_string).collect()
}

/// Codex sends from several tasks, so its order holds only among answers, among a turn's events, and within a method.
fn lane(message: &Value) -> &str {
    match message["method"].as_str().unwrap_or_default() {
        method if method.starts_with("item/") || ["turn/started", "turn/completed", "error"].contains(&method) => {
            "turn"
        }
        method => method,
    }
}

struct Scrubber {
    root: String,
    /// Ids are numbered as they first appear, so that a message which names the wrong one still differs.
    ids: HashMap<String, usize>,
}

impl Scrubber {
    fn scrub(&mut self, name: &str, value: &mut Value) {
        let is_id = name == "id" || name == "revision" || name.ends_with("Id") || name.ends_with("Cursor");
        match value {
            Value::Object(fields) => {
                fields.retain(|name, _| name != "tieline");
                fields.sort_keys();
                fields.iter_mut().for_each(|(name, value)| self.scrub(name, value));
            }
            Value::Array(values) => values.iter_mut().for_each(|value| self.scrub(name, value)),
            Value::Number(_) if name.ends_with("At") || name.ends_with("Ms") => *value = "TIME".into(),
            Value::Number(_) | Value::String(_) if is_id => {
                let next = self.ids.len();
                *value = format!("ID{}", self.ids.entry(value.to_string()).or_insert(next)).into();
            }
            // A rollout's name holds a time and an id.
            Value::String(text) if text.contains("/rollout-") => *value = "ROLLOUT".into(),
            Value::String(text) => *text = text.replace(&self.root, "ROOT"),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_command_and_a_patch_read_the_same() {
    compare(async |world, thread| {
        let notes = world.write("notes.txt", "one\n");
        world.openai.script([think("Look first.").and(bash("cat notes.txt")), edit(&notes, "one", "two"), deltas(200)]);
        let turn = thread.start_turn_with("change the notes", json!({"approvalPolicy": "never"})).await;
        turn.completed().await;
        assert_eq!(world.read(&notes), "two\n");
    })
    .await;
}

#[tokio::test]
async fn approvals_read_the_same() {
    compare(async |world, thread| {
        world.openai.script([bash("touch made"), bash("touch refused"), say("One of two.")]);
        let turn = thread.start_turn("make two files").await;
        turn.next_approval().await.accept().await;
        turn.next_approval().await.decline().await;
        turn.completed().await;
        assert!(world.project.join("made").exists() && !world.project.join("refused").exists());
    })
    .await;
}

#[tokio::test]
async fn a_steer_and_an_interrupt_read_the_same() {
    compare(async |world, thread| {
        let (steered, never) = (Gate::new(), Gate::new());
        world.openai.script([
            stream(["Half", " way."]).held_after(1, &steered),
            say("Turned."),
            say("Endless").held(&never),
            say("Back."),
        ]);
        let turn = thread.start_turn("go").await;
        turn.wait_for_text("Half").await;
        turn.steer("turn left").await;
        steered.release();
        turn.completed().await;

        let turn = thread.start_turn("go on for ever").await;
        turn.wait_for_text("Endless").await;
        turn.interrupt().await;
        turn.finished().await;
        thread.run_turn("come back").await;
    })
    .await;
}

#[tokio::test]
async fn a_fork_reads_the_same() {
    compare(async |world, thread| {
        world.openai.script([say("One."), say("Two."), say("Another two.")]);
        let first = thread.run_turn("first").await;
        thread.run_turn("second").await;
        // Left unnamed, the sandbox is the source's here and the default in Codex.
        let fork =
            thread.fork(json!({"lastTurnId": first.id, "excludeTurns": true, "sandbox": "workspace-write"})).await;
        fork.client.next_where("thread/started", |params| params["thread"]["id"] == fork.id).await;
        fork.run_turn("another second").await;
        fork.call("thread/items/list", json!({})).await;
        let request = world.openai.last_request();
        assert_eq!((request.count("One."), request.count("Two.")), (1, 0));
    })
    .await;
}

#[tokio::test]
async fn errors_read_the_same() {
    compare(async |world, thread| {
        world.openai.script([say("Hal").failed("server_error", "it broke"), http_error(400, "no"), say("Better.")]);
        for prompt in ["break half way", "be refused"] {
            thread.start_turn(prompt).await.finished().await;
        }
        let late = json!({"expectedTurnId": "none", "input": [{"type": "text", "text": "late"}]});
        thread.try_call("turn/steer", late).await.unwrap_err();
        thread.run_turn("try again").await;
    })
    .await;
}

#[tokio::test]
async fn a_turn_that_is_stopped_at_an_approval_reads_the_same() {
    compare(async |world, thread| {
        world.openai.script([bash("touch one"), bash("touch two"), say("Back.")]);
        let turn = thread.start_turn("make a file").await;
        turn.next_approval().await.cancel().await;
        turn.finished().await;

        let turn = thread.start_turn("make another").await;
        let approval = turn.next_approval().await;
        turn.interrupt().await;
        approval.resolved().await;
        thread.run_turn("come back").await;
    })
    .await;
}

#[tokio::test]
async fn settings_and_a_name_read_the_same() {
    compare(async |world, thread| {
        world.openai.script([say("One.")]);
        thread.run_turn("first").await;
        thread.call("thread/settings/update", json!({"model": "gpt-other", "effort": "low"})).await;
        thread.next("thread/settings/updated").await;
        thread.call("thread/name/set", json!({"name": "Named"})).await;
        thread.next("thread/name/updated").await;
        thread.call("thread/read", json!({})).await;
    })
    .await;
}
