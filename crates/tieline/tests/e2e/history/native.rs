//! Sessions that the real programs recorded, and that they resume.

use std::{fs, path::Path};

use testkit::{CODEX_MODEL, Gate, ScriptedApi, Value, World, bash, json, say, tool, write};

use super::{SESSION, Session, exchanges, in_claude, in_codex, listed, messages, threads, turns};
use crate::threads::{memory, talk};

fn types(items: &[Value]) -> Vec<&str> {
    items.iter().map(|item| item["type"].as_str().unwrap()).collect()
}

async fn hand_off(world: &World, thread: &str, to: &str) -> String {
    let written = threads(world, &["handoff", thread, "--to", to]).await;
    let session = written["sessionId"].as_str().unwrap();
    assert_eq!(written["command"], format!("{to} {} {session}", if to == "claude" { "--resume" } else { "resume" }));
    session.to_owned()
}

async fn sync_adds(world: &World, thread: &str, turns: usize) {
    let synced = threads(world, &["sync"]).await;
    let changes = Vec::from_iter(
        synced["threads"].as_array().unwrap().iter().map(|one| (one["threadId"].clone(), one["turns"].clone())),
    );
    assert_eq!(changes, [(json!(thread), json!(turns))], "{synced}");
}

#[tokio::test]
async fn a_claude_session_goes_to_codex_and_back() {
    let world = World::new().await;
    world.anthropic.script([bash("echo $((6 * 7))").and(write(world.project.join("a.txt"), "x\n")), say("said-one")]);
    in_claude(&world, &["--session-id", SESSION, "--allowedTools=Bash", "ask-one"]).await;
    sync_adds(&world, SESSION, 1).await;
    assert_eq!(
        types(&turns(&world, SESSION).await[0]),
        ["userMessage", "commandExecution", "fileChange", "agentMessage"]
    );

    let in_rollout = hand_off(&world, SESSION, "codex").await;
    assert_eq!(threads(&world, &["sync"]).await["threads"], json!([]), "a session of our own is not new");
    world.openai.script([say("said-two")]);
    in_codex(&world, &["resume", &in_rollout, "ask-two"]).await;
    let request = world.openai.last_request();
    assert_eq!((memory(&request, ["one"]), request.count("\n42")), ([(1, 1)], 1));
    sync_adds(&world, SESSION, 1).await;

    let back = hand_off(&world, &in_rollout, "claude").await;
    world.anthropic.script([say("said-three")]);
    in_claude(&world, &["--resume", &back, "ask-three"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "two"]), [(1, 1); 2]);
    sync_adds(&world, SESSION, 1).await;

    assert_eq!(messages(&world, SESSION).await, exchanges(&["one", "two", "three"]));
    assert_eq!(listed(&world).await.len(), 1);
    talk(&world, &world.client().await.resume(SESSION).await, &["four"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "two", "three"]), [(1, 1); 3]);
}

#[tokio::test]
async fn a_listed_codex_session_is_filled_and_goes_to_claude_and_back() {
    let world = World::new().await;
    world.openai.script([bash("echo $((6 * 7))"), say("said-one")]);
    in_codex(&world, &["ask-one"]).await;
    let id = listed(&world).await[0]["id"].as_str().unwrap().to_owned();
    sync_adds(&world, &id, 1).await;
    assert_eq!(types(&turns(&world, &id).await[0]), ["userMessage", "commandExecution", "agentMessage"]);

    let in_transcript = hand_off(&world, &id, "claude").await;
    world.anthropic.script([say("said-two")]);
    in_claude(&world, &["--resume", &in_transcript, "ask-two"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one"]), [(1, 1)]);
    sync_adds(&world, &id, 1).await;

    let back = hand_off(&world, &id, "codex").await;
    world.openai.script([say("said-three"), say("said-four")]);
    in_codex(&world, &["resume", &back, "ask-three"]).await;
    assert_eq!(memory(&world.openai.last_request(), ["one", "two"]), [(1, 1); 2]);
    sync_adds(&world, &id, 1).await;

    world.client().await.resume(&id).await.run_turn("ask-four").await;
    assert_eq!(memory(&world.openai.last_request(), ["one", "two", "three"]), [(1, 1); 3]);
    assert_eq!(threads(&world, &["sync"]).await["threads"], json!([]));
    assert_eq!(messages(&world, &id).await, exchanges(&["one", "two", "three", "four"]));
    assert_eq!(listed(&world).await.len(), 1);
}

#[tokio::test]
async fn a_session_in_a_profiles_own_folder_is_synced_and_goes_on_with_that_profile() {
    let (world, provider) = (World::new().await, ScriptedApi::anthropic().await);
    let folder = world.home.join(".claude-work");
    world.configure(&format!(
        "[profiles.work.env]\nCLAUDE_CONFIG_DIR = {}\nANTHROPIC_BASE_URL = {}",
        json!(folder),
        json!(provider.url)
    ));
    let mut session = Session::new(SESSION, &world.project);
    let usual = session.talk(&["one"]).save(&world);
    let own = world.write(folder.join(usual.strip_prefix(&world.claude_home).unwrap()), session.text());
    fs::remove_file(usual).unwrap();
    sync_adds(&world, SESSION, 1).await;
    world.write(own, session.talk(&["two"]).text());
    sync_adds(&world, SESSION, 1).await;

    provider.script([say("said-three")]);
    world.client().await.resume(SESSION).await.run_turn("ask-three").await;

    let request = provider.last_request();
    assert_eq!((memory(&request, ["one", "two"]), request.count("earlier-conversation")), ([(1, 1); 2], 0));
    assert!(world.anthropic.requests().is_empty());
    assert_eq!(threads(&world, &["sync"]).await["threads"], json!([]));
    assert_eq!(threads(&world, &["search", "said-one", "--agent", "work"]).await[0]["threadId"], SESSION);
}

fn only_file(folder: &Path) -> std::path::PathBuf {
    let entry = fs::read_dir(folder)
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .find(|path| path.is_dir() || path.extension().is_some_and(|kind| kind == "jsonl"));
    entry.map(|path| if path.is_dir() { only_file(&path) } else { path }).unwrap()
}

#[tokio::test]
async fn naming_a_claude_session_imports_it_and_turns_from_both_sides_are_kept() {
    let world = World::new().await;
    world.anthropic.when("the-subjob", [say("the-subresult")]);
    let job = json!({"description": "Look around", "prompt": "the-subjob", "subagent_type": "general-purpose", "run_in_background": false});
    world.anthropic.script([tool("Agent", job), bash("echo found-it"), say("said-one")]);
    in_claude(&world, &["--session-id", SESSION, "ask-one"]).await;
    let project = fs::read_dir(world.claude_home.join("projects")).unwrap().flatten().next().unwrap().path();
    let (file, recorded) =
        (project.join(format!("{SESSION}.jsonl")), world.read(project.join(format!("{SESSION}.jsonl"))));

    let thread = world.client().await.resume(SESSION).await;
    let child =
        thread.history().await[0].item("collabAgentToolCall")["receiverThreadIds"][0].as_str().unwrap().to_owned();
    assert_eq!(messages(&world, &child).await, ["the-subjob", "the-subresult"]);
    assert_eq!(world.run(["threads", "export", SESSION, "--format", "native"]).await.success(), recorded);

    talk(&world, &thread, &["here"]).await;
    let request = world.anthropic.last_request();
    assert_eq!(memory(&request, ["one"]), [(1, 1)]);
    assert_eq!(request.tool_results().last().unwrap(), "found-it", "it has the calls themselves, not a retelling");
    assert_eq!(world.read(&file), recorded);

    world.anthropic.script([say("said-there")]);
    in_claude(&world, &["--resume", SESSION, "ask-there"]).await;
    sync_adds(&world, SESSION, 1).await;
    talk(&world, &thread, &["last"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "here", "there"]), [(1, 1); 3]);
    assert_eq!(messages(&world, SESSION).await, exchanges(&["one", "here", "there", "last"]));
    assert_eq!(listed(&world).await.len(), 1);
}

#[tokio::test]
async fn a_compressed_rollout_from_elsewhere_reads_as_codex_shows_it() {
    let (there, here) = (World::new().await, World::new().await);
    there.openai.script([bash("echo hello"), testkit::apply_patch("*** Add File: a.txt\n+x"), say("said-one")]);
    let native = there
        .codex_client()
        .await
        .start_thread_with(CODEX_MODEL, json!({"sandbox": "danger-full-access", "approvalPolicy": "never"}))
        .await;
    let live = native.run_turn("ask-one").await;
    native.client.close().await;
    native.client.exit_status().await;
    let packed = zstd::encode_all(&*fs::read(only_file(&there.codex_home.join("sessions"))).unwrap(), 0).unwrap();

    let cut = here.write("cut.zst", &packed[..packed.len() - 9]);
    here.run(["threads", "import", cut.to_str().unwrap()]).await.failure();
    assert_eq!(listed(&here).await, [Value::Null; 0]);
    let imported = super::import(&here, &here.write("session.bin", &packed)).await;

    assert_eq!(
        (&imported["threadId"], &imported["turns"], &imported["skippedLines"]),
        (&json!(native.id), &json!(1), &json!(0))
    );
    let thread = here.client().await.resume(&native.id).await;
    let copy = thread.history().await.remove(0);
    assert_eq!(copy.item_types(), live.item_types());
    for (kind, field) in
        [("commandExecution", "command"), ("commandExecution", "aggregatedOutput"), ("fileChange", "changes")]
    {
        assert_eq!(copy.item(kind)[field], live.item(kind)[field]);
    }
    assert_eq!(thread.opened["cwd"], json!(here.project), "a file from elsewhere chooses no folder");
    assert_ne!(thread.opened["sandbox"]["type"], "dangerFullAccess");
    here.openai.script([say("said-two")]);
    thread.run_turn("ask-two").await;
    assert_eq!(memory(&here.openai.last_request(), ["one"]), [(1, 1)]);
    threads(&here, &["export", &native.id, "--format", "jsonl", "-o", "out.jsonl"]).await;
}

#[tokio::test]
async fn sync_repeats_nothing_of_our_own_and_brings_back_nothing_that_was_removed() {
    let (world, gate) = (World::new().await, Gate::new());
    let client = world.client().await;
    let (claude, codex) = (client.start_thread("sonnet").await, client.start_thread(CODEX_MODEL).await);
    let spoken = talk(&world, &claude, &["one", "two"]).await;
    world.anthropic.script([say("never").held(&gate)]);
    let cut_off = claude.start_turn("ask-cut").await;
    gate.reached().await;
    assert_eq!(threads(&world, &["sync"]).await["threads"], json!([]));
    cut_off.interrupt().await;
    cut_off.ended().await;
    claude.call("thread/revert", json!({"beforeTurnId": spoken[1].id})).await;
    world.openai.script([say("said-three")]);
    codex.run_turn("ask-three").await;

    assert_eq!(threads(&world, &["sync", "--all"]).await["threads"], json!([]));
    assert_eq!(messages(&world, &claude.id).await, exchanges(&["one"]));
    assert_eq!(listed(&world).await.len(), 2);
}

#[tokio::test]
async fn what_is_typed_into_our_own_session_in_the_stock_program_joins_the_thread() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    talk(&world, &thread, &["one"]).await;
    world.stop_hub().await;
    let exported = world.run(["threads", "export", &thread.id, "--format", "native"]).await.success();
    let session = exported
        .lines()
        .find_map(|line| serde_json::from_str::<Value>(line).ok()?["sessionId"].as_str().map(str::to_owned));
    world.anthropic.script([say("said-two")]);
    in_claude(&world, &["--resume", &session.unwrap(), "ask-two"]).await;

    sync_adds(&world, &thread.id, 1).await;

    talk(&world, &world.client().await.resume(&thread.id).await, &["three"]).await;
    let request = world.anthropic.last_request();
    assert_eq!((memory(&request, ["one", "two"]), request.count("<past-")), ([(1, 1); 2], 0));

    world.stop_hub().await;
    let warning = async || world.run(["threads", "export", &thread.id, "--format", "native"]).await.stderr;
    assert_eq!(warning().await, "");
    threads(&world, &["rewind", &thread.id, "--to", "2", "--yes"]).await;
    assert!(warning().await.contains("the native session and the thread differ"));
}

#[tokio::test]
async fn the_command_of_a_handoff_runs_in_the_threads_folder() {
    let world = World::builder().stub("claude", r#"echo "ran $1 in $PWD""#).build().await;
    let folder = world.write("it's $HOME/file", "").parent().unwrap().to_owned();
    super::Session::new(SESSION, &folder).talk(&["one"]).save(&world);
    let expected = format!("ran --resume in {}\n", folder.display());

    let command = world.run(["threads", "handoff", SESSION, "--to", "claude"]).await.success();
    assert_eq!(testkit::Ran::of(&mut world.command("sh", ["-c", &command])).await.success(), expected);
    assert!(
        world.run(["threads", "handoff", SESSION, "--to", "claude", "--open"]).await.success().ends_with(&expected)
    );
}
