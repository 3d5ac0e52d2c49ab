use testkit::{Ran, Value, World};

use super::set_up;

/// The exit status, and a line for each check that is not ok.
pub async fn complaints(world: &World) -> (Option<i32>, Vec<String>) {
    let ran = world.run(["doctor", "--json"]).await;
    let checks: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap();
    let line = |check: &Value| ["status", "check", "fix"].map(|key| check[key].as_str().unwrap()).join(": ");
    (ran.status.code(), checks.iter().filter(|check| check["status"] != "ok").map(line).collect())
}

#[tokio::test]
async fn a_sound_installation_passes_until_it_is_turned_off_and_costs_no_tokens() {
    let world = World::new().await;
    set_up(&world).await;
    assert_eq!(complaints(&world).await, (Some(0), Vec::new()));

    Ran::of(&mut world.claude(["plugin", "disable", "tieline@skills-dir"])).await.success();
    let config = world.codex_home.join("config.toml");
    world.write(&config, world.read(&config) + "enabled = false\n");
    let expected = [
        "fail: Claude Code's settings: run `claude plugin enable tieline@skills-dir`",
        "fail: Codex's settings: remove `enabled = false` from its entry",
    ];
    assert_eq!(complaints(&world).await, (Some(1), expected.map(String::from).into()));
    world.write(world.claude_home.join("settings.json"), r#"{"disableAllHooks": true}"#);
    assert_eq!(complaints(&world).await.1[0], "fail: Claude Code's settings: remove `disableAllHooks` from it");
    assert!(world.anthropic.requests().is_empty() && world.openai.requests().is_empty());
}

#[tokio::test]
async fn each_fault_comes_with_its_fix() {
    let old_codex = "case $1 in --version) echo codex-cli 0.1.0;; *) echo no >&2; exit 1;; esac";
    let world = World::builder().env_remove("ANTHROPIC_API_KEY").without("socat").stub("codex", old_codex);
    let world = world.config("reviewgate = true").build().await;
    world.write(world.codex_home.join("config.toml"), "");
    world.write(world.tieline_home.join("store.sqlite"), "This is no database, though it is long enough to be one.");
    let (code, complaints) = complaints(&world).await;
    let expected = [
        "fail: Claude Code's sign-in: run `claude auth login`",
        "fail: Claude Code's sandbox: on Linux, install bubblewrap and socat",
        "fail: Codex: run `codex update` to get 0.",
        "fail: Codex's sign-in: run `codex login`",
        "fail: Codex's sandbox: on Linux",
        "warn: Claude Code's plugin: run `tieline setup`",
        "warn: Claude Code's MCP server: run `tieline setup`",
        "warn: Codex's skill: run `tieline setup`",
        "warn: Codex's MCP server: run `tieline setup`",
        "fail: Settings: the nearest valid key is `review_gate`",
        "fail: Store: ",
    ];
    let is_right = complaints.iter().zip(expected).all(|(line, start)| line.starts_with(start));
    assert!(code == Some(1) && complaints.len() == expected.len() && is_right, "{complaints:#?}");

    // A hub that cannot open its store stays for a moment, to tell each client why.
    testkit::eventually("that hub to end", async || world.processes_named("tieline").is_empty()).await;
    std::fs::remove_file(world.tieline_home.join("store.sqlite")).unwrap();
    let (_, later) = self::complaints(&world).await;
    assert!(later.last().unwrap().starts_with("fail: Settings: "), "one fault is named once: {later:#?}");
}
