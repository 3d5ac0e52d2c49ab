//! Who paid for each turn, and `tieline usage`.

use testkit::{CODEX_MODEL, Client, Value, World, WorldBuilder, bash, json, say};

use crate::endpoints::{self, endpoint};

/// Each row's key, account, turns, and input and output tokens.
async fn rows(world: &World, args: &[&str]) -> Value {
    let usage = world.run([&["usage", "--json"], args].concat()).await.json();
    let cells = |row: &Value| {
        json!([row["key"], row["account"], row["turns"], row["tokens"]["inputTokens"], row["tokens"]["outputTokens"]])
    };
    usage["rows"].as_array().unwrap().iter().map(cells).collect()
}

#[tokio::test]
async fn usage_adds_up_each_turn_once_through_restarts_forks_and_rewinds() {
    let world = World::new().await;
    let local = endpoint(&world, "", "").await;
    world.openai.script([bash("true").usage(1000, 10), say("One.").usage(2000, 20), say("Four.").usage(4000, 40)]);
    world.anthropic.script([say("Two.").usage(300, 3)]);
    local.script([say("Three.").usage(50, 5)]);
    let policy = json!({"sandbox": "danger-full-access", "approvalPolicy": "never"});
    let thread = world.client().await.start_thread_with(CODEX_MODEL, policy).await;
    thread.run_turn("one").await;
    let second = thread.start_turn_with("two", json!({"model": "sonnet"})).await.completed().await;
    thread.start_turn_with("three", json!({"model": endpoints::MODEL})).await.completed().await;
    let facts = &second.turn["tieline"];
    assert_eq!(
        json!([facts["agent"], facts["account"], facts["tokens"]["outputTokens"]]),
        json!(["claude", "apiKey", 3])
    );

    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    let fork = thread.fork(json!({"model": CODEX_MODEL, "cwd": world.outside})).await;
    fork.run_turn("four").await;
    thread.call("thread/revert", json!({"beforeTurnId": second.id})).await;

    let by_model = json!([
        [CODEX_MODEL, "endpoint", 2, 7000, 70],
        [endpoints::MODEL, "endpoint", 1, 50, 5],
        ["sonnet", "apiKey", 1, 300, 3],
    ]);
    assert_eq!(rows(&world, &["--since", "1h"]).await, by_model);
    assert_eq!(rows(&world, &["--by", "project"]).await[0], json!([world.outside, "endpoint", 1, 4000, 40]));
    assert_eq!(rows(&world, &["--since", "0s"]).await, json!([]));
    let table = world.run(["usage", "--by", "day"]).await.success();
    let total = table.lines().find(|line| line.starts_with("total")).unwrap();
    assert_eq!(Vec::from_iter(total.split_whitespace()), ["total", "4", "7350", "0", "78"]);
}

/// A world whose Codex is signed in to a ChatGPT plan, and the client that signed it in.
pub async fn with_chatgpt_plan(builder: WorldBuilder) -> (World, Client) {
    let config = "cli_auth_credentials_store = \"ephemeral\"\nmodel_providers.scripted.requires_openai_auth = true";
    let world = builder.codex_config(config).build().await;
    let settings = world.codex_home.join("config.toml");
    world.write(&settings, format!("chatgpt_base_url = {:?}\n{}", world.openai.url, world.read(&settings)));
    let window = json!({"used_percent": 42, "limit_window_seconds": 18000, "reset_after_seconds": 60, "reset_at": 2_100_000_000});
    let limit = json!({"allowed": true, "limit_reached": false, "primary_window": window});
    let week = json!({"used_percent": 91, "limit_window_seconds": 604_800, "reset_after_seconds": 60, "reset_at": 2_100_000_000});
    let of_model = json!({"allowed": true, "limit_reached": false, "primary_window": week});
    let plan = json!({
        "plan_type": "pro",
        "rate_limit": limit,
        "additional_rate_limits": [{"limit_name": "Spark", "metered_feature": "codex_spark", "rate_limit": of_model}],
        "credits": {"has_credits": true, "unlimited": false, "balance": "250"},
    });
    world.openai.page("/v1/api/codex/usage", plan);
    // Codex takes only an HTTPS origin here.
    let origin = world.openai.url.replace("http:", "https:").replace("/v1", "");
    let account = json!({"id": "1", "workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT"});
    world.openai.page("/v1/api/codex/accounts/check", json!({"accounts": [account]}));
    let client = world.client().await;
    // A made-up token, whose claims are {"email":"a@example.test"}.
    let token = "e30.eyJlbWFpbCI6ImFAZXhhbXBsZS50ZXN0In0.x";
    let login =
        json!({"type": "chatgptAuthTokens", "accessToken": token, "chatgptAccountId": "1", "chatgptPlanType": "pro"});
    client.call("account/login/start", login).await;
    (world, client)
}

#[tokio::test]
async fn a_chatgpt_plan_pays_as_a_subscription_and_shows_its_limits() {
    let (world, client) = with_chatgpt_plan(World::builder().without("claude")).await;
    world.openai.script([say("Paid for.")]);
    client.start_thread(CODEX_MODEL).await.run_turn("go").await;

    let table = world.run(["usage"]).await.success();

    assert!(
        table.contains("subscription") && table.contains("codex: 42% of the 5h limit used, resets 2036-07"),
        "{table}"
    );
    assert!(table.contains("codex (Spark): 91% of the 7d limit") && table.contains("codex credits: 250"), "{table}");
}
