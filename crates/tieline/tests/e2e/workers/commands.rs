//! The plugin's slash commands, in the real `claude`.

use std::cell::RefCell;

use testkit::{Claude, Gate, Value, World, hold, json, mcp_tool, say};

use super::set_up;
use crate::{authority::tool_result, jobs::sh};

#[tokio::test]
async fn each_command_reaches_its_tool_and_only_delegating_asks_first() {
    let (world, never) = (World::new().await, Gate::new());
    sh(&world, "git init -q; seq 3 >code; git add .").await;
    set_up(&world).await;
    world.openai.when("<slow>", [hold(&never).and(say("Late."))]);
    world.openai.script([say(json!({"summary": "Sound.", "findings": []}).to_string())]);
    let (mut claude, asked) = (Claude::start(&world, &[]).await, RefCell::new(Vec::new()));
    let mut command = async |typed: &str, expanded: &str, tool: &str, input: Value| {
        world.anthropic.script([mcp_tool("tieline", tool, input), say("Done.")]);
        claude.prompt(typed).await;
        let ended = claude.until("its result", |message| {
            asked.borrow_mut().extend(message["request"]["tool_name"].as_str().map(str::to_owned));
            message["type"] == "result"
        });
        ended.await;
        let request = world.anthropic.last_request();
        assert!(request.contains(expanded) && request.contains(&format!("`{tool}`")), "{}", request.conversation());
        tool_result(&request, request.tool_results().len() - 1)
    };

    let task = json!({"agent": "codex", "prompt": "<slow>", "sandboxMode": "workspace-write", "background": true});
    let job = command("/tieline:delegate port it", "`: port it", "run", task).await["threadId"].take();
    let target = json!({"agent": "codex", "staged": true});
    let review = command("/tieline:review staged", "The user typed: staged", "review", target).await;
    assert_eq!(review["jobs"][0]["content"], "Sound.", "{review}");
    let listed = command("/tieline:status", "a short table", "list", json!({})).await;
    assert_eq!(listed["jobs"].as_array().unwrap().len(), 2);
    let cancelled = command("/tieline:cancel it", "The user typed: it", "cancel", json!({"threadId": job})).await;
    assert_eq!(cancelled["status"], "interrupted");
    assert_eq!(asked.into_inner(), ["mcp__tieline__run"]);
}
