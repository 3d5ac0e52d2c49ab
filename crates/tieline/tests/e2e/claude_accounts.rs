//! Who pays for a Claude thread, and profiles for other accounts and providers.

use std::os::unix::fs::PermissionsExt;

use testkit::{ScriptedApi, World, http_error, json, say};

use crate::claude_scene::{full_access, notices, stand_in, trusted};

#[tokio::test]
async fn a_key_that_pays_in_place_of_a_subscription_is_named_and_a_projects_env_file_is_not_read() {
    let subscribed = || World::builder().env("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat-scripted");
    let world = subscribed().build().await;
    world.anthropic.script([say("Hello.")]);
    let thread = full_access(&world).await;
    assert_eq!(thread.run_turn("hello").await.turn["tieline"]["account"], "apiKey");
    assert!(notices(&thread).contains("The API key in ANTHROPIC_API_KEY pays"), "{}", notices(&thread));

    let world = trusted(subscribed().env_remove("ANTHROPIC_API_KEY")).await;
    world.write(".env", "ANTHROPIC_API_KEY=sk-ant-of-the-project\n");
    world.anthropic.script([say("Hello.")]);
    let thread = full_access(&world).await;
    assert_eq!(thread.run_turn("hello").await.turn["tieline"]["account"], "subscription");
    assert_eq!(world.anthropic.last_request().header("x-api-key"), None);
    assert_eq!(notices(&thread), "");
}

#[tokio::test]
async fn a_spent_subscription_fails_the_turn_with_its_reset_time() {
    let world = World::builder()
        .env("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat-scripted")
        .env_remove("ANTHROPIC_API_KEY")
        .build()
        .await;
    let headers = [("status", "rejected"), ("reset", "2100000000"), ("representative-claim", "five_hour")];
    let limit = headers.iter().fold(http_error(429, "spent"), |reply, (name, value)| {
        reply.header(&format!("anthropic-ratelimit-unified-{name}"), value)
    });
    world.anthropic.always("", limit);

    let error = full_access(&world).await.start_turn("hello").await.finished().await.turn["error"].to_string();

    assert!(error.contains("rateLimitExceeded") && error.contains("resets at 2036-07-18 13:20 UTC"), "{error}");
}

/// The real `claude` asks only Anthropic's own host for these.
#[tokio::test]
async fn usage_shows_the_limits_that_claude_code_reports() {
    let five_hour = json!({"utilization": 42, "resets_at": "2036-07-18T13:20:00.000+00:00"});
    let limits = json!({
        "five_hour": five_hour,
        "seven_day": null,
        "seven_day_opus": {"utilization": 7},
        "seven_day_sonnet": {"utilization": 8},
        "model_scoped": [{"display_name": "Opus", "utilization": 7, "resets_at": null}],
        "extra_usage": {"is_enabled": true, "utilization": 9},
    });
    let world = stand_in(json!({"rate_limits": limits}), "").without("codex").build().await;

    let table = world.run(["usage"]).await.success();

    let limits = Vec::from_iter(table.lines().filter(|line| line.starts_with("claude")));
    assert!(limits[0].starts_with("claude: 42% of the 5h limit used, resets 2036-07-18"), "{table}");
    assert_eq!(
        limits[1..],
        [
            "claude (Opus): 7% of the 7d limit used",
            "claude (Sonnet): 8% of the 7d limit used",
            "claude (Extra usage): 9% used"
        ]
    );
}

#[tokio::test]
async fn a_profile_is_a_model_with_its_own_executable_provider_and_secrets() {
    let wrapper = format!("touch \"$TESTKIT_WORLD/wrapped\"; exec '{}' \"$@\"", testkit::pinned::claude().display());
    let world = World::builder().stub("work-claude", &wrapper).env("WORK_KEY", "sk-of-work").build().await;
    let provider = ScriptedApi::anthropic().await;
    let file =
        world.write(world.home.join("work.env"), format!("\u{feff}export ANTHROPIC_BASE_URL={}\r\n", provider.url));
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    world.configure(
        r#"[profiles.work]
        executable = "work-claude"
        model = "opus"
        env = { ANTHROPIC_API_KEY = "${WORK_KEY}" }
        env_file = "~/work.env""#,
    );
    let client = world.client().await;
    assert!(client.list_all("model/list", json!({})).await.iter().any(|model| model["id"] == "work"));
    world.anthropic.script([say("at-home")]);
    provider.script([say("At work.")]);
    let thread = client.start_thread("sonnet").await;
    thread.run_turn("hello").await;

    let outcome = thread.start_turn_with("and you?", json!({"model": "work"})).await.completed().await;

    assert_eq!((outcome.answer(), &outcome.turn["tieline"]["agent"]), ("At work.", &json!("work")));
    let request = provider.last_request();
    assert!(request.model().contains("opus") && request.count("at-home") == 1);
    assert_eq!(request.header("x-api-key"), Some("sk-of-work"));
    assert!(world.root.join("wrapped").exists());
    world.stop_hub().await;
    let found =
        testkit::Ran::of(&mut world.command("grep", ["-r", "sk-of-work", world.tieline_home.to_str().unwrap()])).await;
    assert_eq!(found.stdout, "");
}

#[tokio::test]
async fn a_profile_that_cannot_start_says_what_to_change() {
    let world = World::new().await;
    let shared = world.write(world.home.join("shared.env"), "A=1\n");
    std::fs::set_permissions(shared, PermissionsExt::from_mode(0o644)).unwrap();
    world.configure(
        r#"profiles.inline.env = { ANTHROPIC_API_KEY = "sk-in-plain-sight" }
        profiles.unset.env = { ANTHROPIC_API_KEY = "${NOT_SET}" }
        profiles.shared.env_file = "~/shared.env"
        profiles.absent.executable = "no-such-claude""#,
    );
    let client = world.client().await;

    for (profile, remedy) in
        [("inline", "is a secret"), ("unset", "$NOT_SET"), ("shared", "chmod 600"), ("absent", "whole path")]
    {
        let error = client.start_thread(profile).await.start_turn("hello").await.finished().await.error.unwrap();
        assert!(
            error.contains(&format!("profiles.{profile}")) && error.contains(remedy) && !error.contains("sk-in"),
            "{error}"
        );
    }
}
