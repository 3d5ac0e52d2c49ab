use std::{cell::RefCell, process::Stdio};

use testkit::{Claude, Ran, Reply, Value, World, bash, http_error, json, say};

use super::{decisions, doctor::complaints, set_up};
use crate::jobs::sh;

#[tokio::test]
async fn the_review_gate_blocks_once_for_findings_and_never_for_a_failed_review() {
    let world = World::new().await;
    sh(&world, "git init -q; touch code older; git add .; git commit -qm first; echo mine >older").await;
    // Its patch fills all the room that a diff has.
    world.write("big.csv", "1,2,3,4\n".repeat(600_000));
    set_up(&world).await;
    let mut claude = Claude::start(&world, &[]).await;
    // The turn's answer, and all that Claude Code showed on the way.
    let mut turn = async |replies: &[Reply]| {
        world.anthropic.script(replies.to_vec());
        claude.prompt("go on").await;
        let shown = RefCell::new(String::new());
        let result = claude.until("its result", |message| {
            shown.borrow_mut().push_str(&message.to_string());
            message["type"] == "result"
        });
        (result.await["result"].clone(), shown.into_inner())
    };

    turn(&[bash("echo 1 >>code"), say("It is off.")]).await;
    world.configure("review_gate = true");
    turn(&[say("Only talk.")]).await;
    assert!(world.openai.requests().is_empty());

    let finding = json!({"file": "code", "line": 2, "severity": "high", "title": "Off by one", "body": "Why."});
    world.openai.always("+second", http_error(429, "slow down"));
    world.openai.always("", say(json!({"summary": "Bad.", "findings": [finding]}).to_string()));
    let (answer, _) = turn(&[bash("echo first >>code"), say("Edited."), bash("echo fix >>code"), say("Fixed.")]).await;
    assert_eq!((answer, world.openai.requests().len()), (json!("Fixed."), 1));
    assert!(world.openai.last_request().contains("closely at: code. Report nothing about other files"));
    assert!(world.anthropic.last_request().contains("code:2: high: Off by one"));

    let commit = "echo second >>code; git -c user.name=t -c user.email=t@t commit -qam second";
    let (answer, shown) = turn(&[bash(commit), say("Committed.")]).await;
    assert_eq!((answer, world.openai.requests().len()), (json!("Committed."), 2));
    assert!(shown.contains("Codex could not review this turn") && shown.contains("429"), "{:#?}", decisions(&world));
}

#[tokio::test]
async fn claude_reviews_a_turn_of_codex_once_the_user_trusts_the_hooks_and_a_first_commit_counts() {
    let world = World::builder().config("review_gate = true").build().await;
    let theirs =
        json!({"description": "Mine.", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    let (hooks, config) =
        (world.write(world.codex_home.join("hooks.json"), theirs.to_string()), world.codex_home.join("config.toml"));
    set_up(&world).await;
    assert_eq!(
        complaints(&world).await.1,
        ["fail: Codex's settings: type /hooks in Codex, and trust tieline's two hooks"]
    );
    let listed = world.client().await.call("hooks/list", json!({})).await;
    for hook in listed["data"][0]["hooks"].as_array().unwrap() {
        let trust = format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
        world.write(&config, world.read(&config) + &trust);
    }

    let finding = json!({"file": "code", "line": 1, "severity": "high", "title": "Off by one", "body": "Why."});
    world.anthropic.script([testkit::tool("StructuredOutput", json!({"summary": "Bad.", "findings": [finding]}))]);
    let commit = "git init -q; echo 1 >code; git add .; git -c user.name=t -c user.email=t@t commit -qm first";
    world.openai.script([bash(commit), say("Committed."), say("Fixed.")]);
    let mut codex = world.codex(["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "go"]);
    assert_eq!(Ran::of(codex.stdin(Stdio::null())).await.success(), "Fixed.\n", "{:#?}", decisions(&world));
    assert!(world.anthropic.request(0).await.contains("first commit"));
    assert!(world.openai.last_request().contains("code:1: high: Off by one"));

    world.stop_hub().await;
    world.openai.script([bash("echo 2 >code"), say("Edited.")]);
    assert_eq!(world.run(["run", "-a", "codex", "-s", "workspace-write", "edit"]).await.success(), "Edited.\n");
    assert_eq!(decisions(&world).len(), 1, "a job is not reviewed");

    world.run(["setup", "--uninstall", "--yes"]).await.success();
    assert_eq!(serde_json::from_str::<Value>(&world.read(hooks)).unwrap(), theirs);
}
