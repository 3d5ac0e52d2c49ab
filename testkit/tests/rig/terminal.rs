use testkit::*;

#[tokio::test]
async fn the_codex_terminal_ui_can_be_driven_through_an_approval() {
    let world = World::builder().codex_config(r#"approval_policy = "on-request""#).build().await;
    let escalated = json!({"cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "May I?"});
    world.openai.answer_titles("Making a file");
    world.openai.script([tool("exec_command", escalated), say("The file is there.")]);
    let url = Background::spawn(&mut world.codex(["app-server", "--listen", "ws://127.0.0.1:0"])).ws_url().await;
    let terminal = Terminal::open(&world.codex(["--remote", &url]));

    terminal.wait_for_text(CODEX_MODEL).await;
    terminal.submit("make a file").await;
    terminal.answer("run the following command?", Key::Enter).await;
    terminal.wait_for_text("The file is there.").await;
    terminal.wait_for_text("Making a file").await;
    terminal.wait_until("the turn's end", |screen| !screen.contains("to interrupt")).await;
    terminal.submit("/quit").await;

    assert!(terminal.exit_status().await.success());
    assert!(world.project.join("made").exists());
}
