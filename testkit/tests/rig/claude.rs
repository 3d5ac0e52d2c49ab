use testkit::*;

#[tokio::test]
async fn claude_plays_a_script_of_thinking_commands_and_edits() {
    let world = World::new().await;
    let notes = world.project.join("notes.txt");
    world.anthropic.script([
        think("A file is wanted.").and(bash("touch made; echo $((6 * 7))").in_pieces(5)),
        write(&notes, "one\n"),
        edit(&notes, "one", "two"),
        computed(|request| say(format!("It printed {}.", request.tool_results()[0]))),
    ]);
    let mut claude = Claude::start(&world, &["--model", "sonnet"]).await;

    claude.prompt("make FILES").await;

    assert_eq!(claude.result().await["result"], "It printed 42.");
    assert!(world.project.join("made").exists());
    assert_eq!(world.read(notes), "two\n");
    let request = world.anthropic.last_request();
    assert_eq!((request.count("make FILES"), request.count("A file is wanted.")), (1, 1));
    assert_eq!(request.header("x-api-key"), Some("sk-ant-scripted"));
    assert!(request.model().contains("sonnet") && request.tool_names().contains(&"Bash".to_owned()));
}

#[tokio::test]
async fn claude_reports_a_scripted_error_or_an_empty_script_at_once() {
    let world = World::new().await;
    world.anthropic.script([http_error(429, "slow down").header("retry-after", "30")]);
    let mut claude = Claude::start(&world, &[]).await;

    claude.prompt("one").await;
    assert_eq!(claude.result().await["api_error_status"], 429);
    assert_eq!(world.anthropic.requests().len(), 1);

    claude.prompt("two").await;
    assert_eq!(claude.result().await["api_error_status"], 400);
}
