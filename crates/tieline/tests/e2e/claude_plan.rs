//! Plan mode in a Claude thread.

use testkit::{Ran, Request, Status, Value, World, bash, computed, json, say, tool, write};

use crate::claude_scene::{assert_stored, full_access, set_claude_settings, thread_in};

fn mode(mode: &str) -> Value {
    json!({"collaborationMode": {"mode": mode, "settings": {"model": "sonnet", "reasoning_effort": null, "developer_instructions": null}}})
}

/// Writes the plan to the file that Claude Code has named for it.
fn draft(plan: &'static str) -> testkit::Reply {
    computed(move |request: &Request| {
        let conversation = request.conversation();
        let file = conversation
            .split_whitespace()
            .rfind(|word| word.contains("/.claude/plans/"))
            .expect("Claude is in plan mode");
        write(&file[file.find('/').unwrap()..file.rfind(".md").unwrap() + 3], plan)
    })
}

#[tokio::test]
async fn claude_asks_plans_and_changes_nothing_until_the_mode_does() {
    let world = World::new().await;
    set_claude_settings(&world, json!({"permissions": {"allow": ["Write", "Bash(mkdir *)"]}}));
    let thread = thread_in(&world, "workspace-write", "on-request").await;
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}]);
    let question = json!({"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": options});
    world.anthropic.script([bash("ls"), bash("touch early"), bash("mkdir early")]);
    world.anthropic.script([write(world.project.join("early"), "x")]);
    world.anthropic.script([
        tool("AskUserQuestion", json!({"questions": [question]})),
        draft("# Paint it blue"),
        tool("ExitPlanMode", json!({})),
        say("Ready."),
    ]);

    let turn = thread.start_turn_with("plan it", mode("plan")).await;
    let card = turn.next_approval().await;
    let asked = &card.params["questions"][0];
    assert_eq!(
        json!([card.method, asked["question"], asked["options"]]),
        json!(["item/tool/requestUserInput", "Which colour?", options])
    );
    card.answer(json!({"answers": {asked["id"].as_str().unwrap(): {"answers": ["Blue"]}}})).await;
    let planned = turn.completed().await;

    assert_eq!(planned.item("plan")["text"], "# Paint it blue");
    assert_eq!(planned.command_statuses(), [Status::Completed, Status::Declined, Status::Failed]);
    assert_eq!(planned.statuses_of("fileChange"), [Status::Declined]);
    assert!(planned.seen("turn/diff/updated").is_empty());
    assert!(world.anthropic.last_request().contains(r#""Which colour?"="Blue""#));
    assert_stored(&world, &thread.id, &[&planned]).await;

    let thread = world.client().await.resume(&thread.id).await;
    world.anthropic.script([bash("mkdir early"), say("Still planning."), bash("touch painted"), say("Done.")]);
    assert_eq!(thread.run_turn("darker").await.command_statuses(), [Status::Failed]);
    thread.start_turn_with("Implement the plan.", mode("default")).await.completed().await;
    assert!(world.project.join("painted").exists() && !world.project.join("early").exists());
}

#[tokio::test]
async fn with_no_sandbox_an_allow_rule_lets_only_reading_run_in_plan_mode() {
    let world = World::new().await;
    set_claude_settings(&world, json!({"permissions": {"allow": ["Bash(git *)"]}}));
    Ran::of(&mut world.command("git", ["init", "--quiet"])).await.success();
    let thread = full_access(&world).await;
    world.anthropic.script([bash("git status | head"), bash("git init early"), say("Planned.")]);

    let planned = thread.start_turn_with("plan it", mode("plan")).await.completed().await;

    assert_eq!(planned.command_statuses(), [Status::Completed, Status::Declined]);
    assert!(!world.project.join("early").exists());
}
