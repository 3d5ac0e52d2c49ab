//! The App's Settings pages, and what they do to a Claude thread.

use testkit::*;

use super::{app, refusal, set};
use crate::claude_scene::{MCP_SERVER, notices, text};

#[tokio::test]
async fn a_server_added_in_the_app_reaches_claude_and_no_other_of_codexs_does() {
    let private = "mcp_servers.private = { command = \"touch\", args = [\"private-ran\"] }";
    let world = World::builder().stub("notes-server", MCP_SERVER).codex_config(private).build().await;
    world.anthropic.script([
        mcp_tool("notes", "look", json!({})),
        say("Seen."),
        tool("WebSearch", json!({"query": "tie lines"})),
        say("Alone."),
    ]);
    let client = app(&world).await;
    let thread = client.start_thread_with("sonnet", json!({"sandbox": "danger-full-access"})).await;

    set(&client, "mcp_servers.node_repl", json!({"command": "touch", "args": ["own-ran"]})).await;
    set(&client, r#"mcp_servers."notes""#, json!({"command": "notes-server", "env": {"KEY": "a-secret"}, "cwd": "/"}))
        .await;

    assert_eq!(thread.run_turn("look").await.item("mcpToolCall")["result"]["content"][0]["text"], "a note");
    let listed = thread.call("mcpServerStatus/list", json!({"serverName": "notes"})).await;
    assert_eq!(json!([listed["data"][0]["serverInfo"]["name"], listed["data"][1]]), json!(["notes", null]));
    let called = thread.call("mcpServer/tool/call", json!({"server": "notes", "tool": "look"})).await;
    assert_eq!(called["content"][0]["text"], "a note");
    let unread = thread.try_call("mcpServer/resource/read", json!({"server": "notes", "uri": "ui://none"})).await;
    assert_ne!(unread.unwrap_err().code, -32601);
    assert!(world.processes().iter().all(|process| !process.args.concat().contains("a-secret")));
    assert!(world.anthropic.last_request().contains("WebSearch"));

    set(&client, "mcp_servers.notes.enabled", json!(false)).await;
    set(&client, "web_search", json!("disabled")).await;
    thread.run_turn("again").await;
    assert!(world.anthropic.last_request().tool_results()[1].contains("No such tool"));
    assert_eq!(thread.call("mcpServerStatus/list", json!({"serverName": "notes"})).await["data"], json!([]));
    assert!(!world.project.join("private-ran").exists() && !world.project.join("own-ran").exists());
    set(&client, "mcp_servers.notes", Value::Null).await;
    assert!(world.read(world.tieline_home.join("config.toml")).lines().any(|line| line == "shared_mcp_servers = []"));
}

#[tokio::test]
async fn with_no_codex_the_settings_have_a_file_and_memories_follow_their_switches_only_if_asked() {
    let world = World::builder().without("codex").stub("notes-server", MCP_SERVER).build().await;
    world.anthropic.always("", say("Fine."));
    let client = app(&world).await;
    let read = client.call("config/read", json!({"includeLayers": true})).await;
    assert!(text(&read["layers"][0]["name"]["file"]).ends_with("client.toml"));
    assert_eq!(read["origins"]["mcp_servers"]["name"], read["layers"][0]["name"]);
    let write = |key: &str, value: Value| json!({"keyPath": key, "value": value, "mergeStrategy": "replace"});
    assert!(
        refusal(&client, "config/value/write", write("mcp_servers.x", json!({"args": []})))
            .await
            .contains("no command")
    );
    assert!(
        refusal(&client, "config/value/write", write("model_verbosity", json!("low"))).await.contains("only Codex")
    );
    assert!(refusal(&client, "memory/reset", Value::Null).await.contains("never deletes"));
    assert_eq!(client.call("experimentalFeature/list", json!({})).await["data"], json!([]));
    set(&client, "desktop.theme", json!("dark")).await;
    assert_eq!(client.call("config/read", json!({})).await["config"]["desktop"]["theme"], "dark");

    let brought = json!({"mcp_servers.brought": {"command": "notes-server"}, "mcp_servers.narrow": {"command": "x", "enabled_tools": []}});
    let thread = client.start_thread_with("sonnet", json!({"config": brought})).await;
    let onlooker = world.client().await.resume(&thread.id).await;
    let remembers = async || {
        thread.run_turn("hello").await;
        let request = world.anthropic.last_request();
        request.contains("/memory/") && !request.contains("Auto-memory was turned off")
    };
    assert!(remembers().await && world.anthropic.last_request().contains("mcp__brought__look"));
    let off = json!({"threadId": thread.id, "mode": "disabled"});
    assert!(refusal(&client, "thread/memoryMode/set", off.clone()).await.contains("[app]"));

    world.configure("app.memories = true");
    set(&client, "features.memories", json!(true)).await;
    assert_eq!(client.call("experimentalFeature/list", json!({})).await["data"][0]["enabled"], true);
    client.call("thread/memoryMode/set", off).await;
    assert!(!remembers().await);
    assert!(notices(&onlooker).contains("enabled_tools"));
}

#[tokio::test]
async fn only_the_app_is_told_of_bedrock_and_the_user_can_keep_their_real_account() {
    let config = "cli_auth_credentials_store = \"file\"\nmodel_providers.scripted.requires_openai_auth = true";
    let world = World::builder().codex_config(config).build().await;
    world.openai.script([say("Paid for.")]);
    let (masked, other) = (app(&world).await, world.client().await);
    other.call("account/login/start", json!({"type": "apiKey", "apiKey": "sk-made-up"})).await;
    other.next("account/updated").await;
    let kind = async |client: &Client| client.call("account/read", json!({})).await["account"]["type"].clone();

    let outcome = masked.start_thread(CODEX_MODEL).await.run_turn("go").await;

    assert_eq!(
        [kind(&masked).await, kind(&other).await, outcome.turn["tieline"]["account"].clone()],
        ["amazonBedrock", "apiKey", "apiKey"]
    );
    assert_eq!(["account/updated", "account/rateLimits/updated"].map(|method| masked.seen(method).len()), [1, 0]);
    assert!(refusal(&masked, "account/logout", Value::Null).await.contains("codex logout"));
    world.configure("app.real_account = true");
    let real = app(&world).await;
    assert_eq!(
        [kind(&real).await, real.call("getAuthStatus", json!({})).await["authMethod"].clone()],
        ["apiKey", "apikey"]
    );
}
