use std::cell::RefCell;

use testkit::{Claude, Reply, World, bash, http_error, json, say};

use super::{decisions, set_up};
use crate::jobs::sh;

#[tokio::test]
async fn the_review_gate_blocks_once_for_findings_and_never_for_a_failed_review() {
    let world = World::new().await;
    sh(&world, "git init -q; touch code older; git add .; git commit -qm first; echo mine >older").await;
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
