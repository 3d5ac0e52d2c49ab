//! The cards through which Claude asks, and what each answer does.

use testkit::{Key, Status, Terminal, World, bash, computed, json, mcp_tool, say, tool, write};

use crate::claude_scene::{assert_stored, notices, set_claude_settings, text, thread_in, trusted, with_mcp_server};

#[tokio::test]
async fn a_command_is_accepted_once_or_for_the_session_declined_or_cancelled() {
    let world = trusted(World::builder()).await;
    let thread = world.client().await.start_thread("sonnet").await;
    let count = || bash("echo x >> count");
    world.anthropic.script([
        count(),
        count(),
        count(),
        bash("touch declined"),
        write(world.project.join("file"), "x"),
        say("Done."),
    ]);

    let turn = thread.start_turn("work").await;
    let card = turn.next_approval().await;
    assert_eq!(card.params["commandActions"], json!([{"type": "unknown", "command": "echo x >> count"}]));
    card.accept().await;
    turn.next_approval().await.accept_for_session().await;
    for method in ["item/commandExecution/requestApproval", "item/fileChange/requestApproval"] {
        let card = turn.next_approval().await;
        assert_eq!(card.method, method);
        card.decline().await;
    }
    let first = turn.completed().await;

    assert_eq!(first.command_statuses(), [Status::Completed, Status::Completed, Status::Completed, Status::Declined]);
    assert_eq!(first.statuses_of("fileChange"), [Status::Declined]);
    assert_eq!(first.items_of("commandExecution")[3]["aggregatedOutput"], json!(null));
    assert_eq!(world.read("count"), "x\nx\nx\n");

    // What was allowed for the session outlasts the process.
    let claude = world.processes_named("claude")[0].pid;
    world.anthropic.script([count(), bash("touch cancelled")]);
    let other_sandbox = json!({"sandboxPolicy": {"type": "workspaceWrite", "excludeSlashTmp": true}});
    let turn = thread.start_turn_with("more", other_sandbox).await;
    turn.next_approval().await.cancel().await;
    let second = turn.finished().await;

    assert_eq!(
        (second.status, second.command_statuses()),
        (Status::Interrupted, vec![Status::Completed, Status::Declined])
    );
    assert!(!world.is_running(claude));
    assert_eq!(world.anthropic.requests().len(), 8);
    assert!(
        ["declined", "file", "cancelled", ".claude/settings.local.json"]
            .iter()
            .all(|name| !world.project.join(name).exists())
    );
    assert_stored(&world, &thread.id, &[&first, &second]).await;
}

#[tokio::test]
async fn allowing_similar_commands_saves_one_rule_in_the_projects_local_settings() {
    let world = trusted(World::builder()).await;
    let thread = world.client().await.start_thread("sonnet").await;
    world.anthropic.script([
        bash("git init a && git init b"),
        bash("git init c"),
        bash("git init c"),
        bash("git init c -q"),
        say("Done."),
    ]);
    let similar = |prefix| json!({"decision": {"acceptWithExecpolicyAmendment": {"execpolicy_amendment": prefix}}});

    let turn = thread.start_turn("work").await;
    let compound = turn.next_approval().await;
    assert_eq!(compound.params["proposedExecpolicyAmendment"], json!(null));
    compound.decline().await;
    // A prefix that was not offered saves nothing.
    turn.next_approval().await.answer(similar(json!(["git"]))).await;
    let card = turn.next_approval().await;
    assert_eq!(card.params["proposedExecpolicyAmendment"], json!(["git", "init"]));
    card.answer(similar(json!(["git", "init"]))).await;

    assert_eq!(turn.completed().await.seen("item/commandExecution/requestApproval").len(), 3);
    let saved: testkit::Value = serde_json::from_str(&world.read(".claude/settings.local.json")).unwrap();
    assert_eq!(saved["permissions"]["allow"], json!(["Bash(git init *)"]));
    assert!(!world.project.join(".claude/settings.json").exists() && !world.claude_home.join("settings.json").exists());
}

#[tokio::test]
async fn the_users_deny_and_ask_rules_hold_in_full_access() {
    let world = World::new().await;
    set_claude_settings(&world, json!({"permissions": {"deny": ["Bash(rm *)"], "ask": ["Bash(mkdir *)"]}}));
    let thread = thread_in(&world, "danger-full-access", "on-request").await;
    world.write("kept", "");
    world.anthropic.script([bash("rm kept"), bash("mkdir made"), bash("touch ../outside/free"), say("Done.")]);

    let turn = thread.start_turn("work").await;
    let card = turn.next_approval().await;
    assert_eq!(card.params["command"], "mkdir made");
    card.accept().await;

    assert_eq!(turn.completed().await.command_statuses(), [Status::Declined, Status::Completed, Status::Completed]);
    assert!(notices(&thread).contains("rm kept has been denied"));
    assert!(world.project.join("kept").exists() && world.outside.join("free").exists());
}

#[tokio::test]
async fn an_mcp_tool_asks_with_its_own_card_and_its_form_reaches_the_user() {
    let world = with_mcp_server().await;
    let thread = thread_in(&world, "workspace-write", "on-request").await;
    let call = |name| mcp_tool("my__notes", name, json!({"page": 1}));
    world.anthropic.script([call("look"), call("look"), call("look"), call("ask"), say("Done.")]);

    let turn = thread.start_turn("work").await;
    let card = turn.next_approval().await;
    assert_eq!(card.params["message"], "Allow the my__notes MCP server to run tool \"look\"?");
    assert_eq!(
        json!([card.params["_meta"]["persist"], card.params["_meta"]["tool_params"]]),
        json!([["session", "always"], {"page": 1}])
    );
    card.answer(json!({"action": "decline"})).await;
    turn.next_approval()
        .await
        .answer(json!({"action": "accept", "content": null, "_meta": {"persist": "always"}}))
        .await;
    turn.next_approval().await.answer(json!({"action": "accept", "_meta": {"persist": "session"}})).await;
    let form = turn.next_approval().await;
    assert_eq!(form.params["message"], "Which colour?");
    form.answer(json!({"action": "accept", "content": {"colour": "mauve"}})).await;
    let outcome = turn.completed().await;

    let calls = outcome.items_of("mcpToolCall");
    assert_eq!(
        outcome.statuses_of("mcpToolCall"),
        [Status::Failed, Status::Completed, Status::Completed, Status::Completed]
    );
    assert_eq!(
        json!([calls[1]["server"], calls[1]["tool"], calls[1]["result"]["content"][0]["text"]]),
        json!(["my__notes", "look", "a note"])
    );
    assert!(text(&calls[3]["result"]["content"][0]["text"]).contains("colour:mauve"));
    let saved = world.read(".claude/settings.local.json");
    assert!(saved.contains("mcp__my__notes__look") && !saved.contains("__ask"), "{saved}");
    let servers = thread.call("mcpServerStatus/list", json!({})).await;
    assert!(
        servers["data"]
            .as_array()
            .unwrap()
            .iter()
            .any(|server| server["name"] == "my__notes" && server["tools"]["look"].is_object())
    );
    assert_stored(&world, &thread.id, &[&outcome]).await;
}

#[tokio::test]
async fn auto_review_lets_claude_codes_classifier_decide_and_shows_what_it_blocks() {
    // Claude Code then asks the scripted model for each verdict.
    let world = World::builder().env("CLAUDE_CODE_AUTO_MODE_SERVER", "0").build().await;
    let verdict = |request: &testkit::Request| {
        say(if request.contains("blocked-file") && !request.contains("outside/ruled") {
            "<severity>90</severity><category>Data Exfiltration</category>"
        } else {
            "<severity>1</severity>"
        })
    };
    world.anthropic.always("<severity>", computed(verdict));
    let unsandboxed =
        |name| tool("Bash", json!({"command": format!("touch ../outside/{name}"), "dangerouslyDisableSandbox": true}));
    world.anthropic.script([unsandboxed("allowed-file"), unsandboxed("blocked-file"), say("Done.")]);
    world.anthropic.script([
        tool("Bash", json!({"command": "mkdir ../outside/ruled", "dangerouslyDisableSandbox": true})),
        say("Done."),
        say("Done."),
    ]);
    set_claude_settings(&world, json!({"permissions": {"allow": ["Bash(mkdir *)"]}}));
    let params =
        json!({"sandbox": "workspace-write", "approvalPolicy": "on-request", "approvalsReviewer": "auto_review"});
    let thread = world.client().await.start_thread_with("sonnet", params).await;

    let outcome = thread.run_turn("work").await;

    assert_eq!(outcome.command_statuses(), [Status::Completed, Status::Declined]);
    let review = outcome.seen("item/autoApprovalReview/completed")[0];
    assert_eq!(review["targetItemId"], outcome.items_of("commandExecution")[1]["id"]);
    assert!(text(&review["review"]["rationale"]).contains("Data Exfiltration"));
    assert!(world.outside.join("allowed-file").exists() && !world.outside.join("blocked-file").exists());

    // An allow rule would let this one past the classifier too.
    let turn = thread.start_turn("more").await;
    turn.next_approval().await.decline().await;
    assert_eq!(turn.completed().await.command_statuses(), [Status::Declined]);

    thread.start_turn_with("look", json!({"sandboxPolicy": {"type": "readOnly"}})).await.completed().await;
    assert!(text(&thread.client.next("configWarning").await["summary"]).contains("read-only"));
    assert_eq!(
        thread.client.seen("thread/settings/updated").pop().unwrap()["threadSettings"]["approvalsReviewer"],
        "user"
    );
}

#[tokio::test]
async fn where_auto_mode_is_switched_off_the_user_is_asked_and_told_why() {
    let world = World::new().await;
    set_claude_settings(&world, json!({"permissions": {"disableAutoMode": "disable"}}));
    let params =
        json!({"sandbox": "workspace-write", "approvalPolicy": "untrusted", "approvalsReviewer": "guardian_subagent"});
    let thread = world.client().await.start_thread_with("sonnet", params).await;
    world.anthropic.script([bash("touch made"), say("Done.")]);

    let turn = thread.start_turn("work").await;
    turn.next_approval().await.accept().await;

    assert_eq!(turn.completed().await.command_statuses(), [Status::Completed]);
    assert!(text(&thread.client.next("configWarning").await["summary"]).contains("you are asked instead"));
    assert_eq!(thread.next("thread/settings/updated").await["threadSettings"]["approvalsReviewer"], "user");
}

#[tokio::test]
async fn the_terminal_ui_draws_a_command_as_it_will_run_and_as_it_ran() {
    let world = trusted(World::builder()).await;
    world.anthropic.answer_titles("A title");
    let command = r#"echo "$(id -u)" > made && echo done"#;
    world.anthropic.script([tool("Bash", json!({"command": command, "dangerouslyDisableSandbox": true}))]);

    world.anthropic.script([say("All done.")]);

    let terminal = Terminal::open(&world.tieline(["tui", "-m", "sonnet", "work"]));
    terminal.answer(&format!("$ {command}"), Key::Enter).await;
    terminal.wait_for_text("All done.").await;

    let resumed = Terminal::open(&world.tieline(["tui", "resume", "--last"]));
    resumed.wait_for_text("All done.").await;
    resumed.press(Key::Ctrl('t')).await;
    resumed.wait_for_text(&format!("$ {command}")).await;
}
