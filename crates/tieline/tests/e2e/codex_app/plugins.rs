//! The plugins that the App brings: inline visualizations, and the Pull Requests panel.

use std::path::PathBuf;

use testkit::*;

use super::{app, refusal};
use crate::claude_scene::text;

/// It answers a call with the call, its folder and its environment, and ends at the tool `quit`.
const PANEL_SERVER: &str = r#"
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (params?.name === "quit") process.exit();
  const result = {
    initialize: { serverInfo: { name: "code-review", version: "1" } },
    "tools/list": !params?.cursor ? { tools: [], nextCursor: "2" }
      : { tools: [{ name: "pull_requests.list", inputSchema: {}, _meta: { ui: { resourceUri: "ui://pull-requests/app" } } }] },
    "resources/list": { resources: [] },
    "resources/read": { contents: [{ uri: params?.uri, text: "<p>" }] },
    "tools/call": { content: [], structuredContent: { params, cwd: process.cwd(), env: process.env } },
  }[method];
  if (id) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
"#;

async fn install(world: &World, client: &Client, name: &str) -> PathBuf {
    let listed =
        json!({"plugins": [{"name": name, "source": {"source": "local", "path": format!("./plugins/{name}")}}]});
    let marketplace = world.write(world.outside.join(".agents/plugins/marketplace.json"), listed.to_string());
    let folder = world.outside.join("plugins").join(name);
    world.write(folder.join(".codex-plugin/plugin.json"), "{}");
    client.call("plugin/install", json!({"pluginName": name, "marketplacePath": marketplace})).await;
    folder
}

#[tokio::test]
async fn claude_is_told_of_the_skill_and_its_folder_and_only_the_app_gets_the_panels_server() {
    let world = World::builder().without("codex").env("GH_TOKEN", "a-secret").env("GH_HOST", "hub").build().await;
    world.anthropic.script([say("Fine.")]);
    let client = app(&world).await;
    assert!(refusal(&client, "plugin/install", json!({"pluginName": "far"})).await.contains("`far`"));
    let skill = world.write(world.codex_home.join("plugins/cache/bundled/visualize/1.0/skills/visualize/SKILL.md"), "");
    let folder = install(&world, &client, "code-review").await;
    world.write(folder.join("server.js"), PANEL_SERVER);
    let server = json!({"command": pinned::node(), "args": ["./server.js"], "env_vars": ["GH_TOKEN", "GH_HOST"]});
    world.write(folder.join(".mcp.json"), json!({"mcpServers": {"code-review": server}}).to_string());
    let thread = client.start_thread("sonnet").await;
    thread.run_turn("hello").await;

    let made =
        jiff::Timestamp::from_millisecond(i64::from_str_radix(&thread.id.replace('-', "")[..12], 16).unwrap()).unwrap();
    let own_folder = world.codex_home.join(format!("visualizations/{}/{}", made.strftime("%Y/%m/%d"), thread.id));
    assert!([skill, own_folder].iter().all(|path| world.anthropic.last_request().contains(path.to_str().unwrap())));

    let call = |tool: &str| json!({"threadId": thread.id, "server": "code-review", "tool": tool, "_meta": {"own": 1}});
    client.try_call("mcpServer/tool/call", call("pull_requests.list")).await.expect_err("it is off by default");
    world.configure("app.plugin_servers = [\"code-review\"]");
    let listed = thread.call("mcpServerStatus/list", json!({})).await["data"].take();
    assert_eq!([&listed[0]["serverInfo"]["name"], &listed[1]["name"]], ["code-review", "tieline"]);
    assert_eq!(listed[0]["tools"]["pull_requests.list"]["_meta"]["ui"]["resourceUri"], "ui://pull-requests/app");
    let read = json!({"server": "code-review", "uri": "ui://pull-requests/app"});
    assert_eq!(client.call("mcpServer/resource/read", read).await["contents"][0]["text"], "<p>");
    assert!(client.try_call("mcpServer/tool/call", call("quit")).await.unwrap_err().message.contains("has ended"));

    let seen = client.call("mcpServer/tool/call", call("pull_requests.list")).await["structuredContent"].take();
    assert_eq!(seen["params"], json!({"name": "pull_requests.list", "_meta": {"own": 1, "threadId": thread.id}}));
    assert_eq!(text(&seen["cwd"]), folder.to_str().unwrap());
    assert_eq!(
        json!([seen["env"]["GH_HOST"], seen["env"]["GH_TOKEN"], seen["env"]["ANTHROPIC_BASE_URL"]]),
        json!(["hub", null, null])
    );
    world
        .client()
        .await
        .try_call("mcpServer/tool/call", call("pull_requests.list"))
        .await
        .expect_err("it is the App's");
}

#[tokio::test]
async fn the_web_ui_draws_a_visualization_in_a_frame_that_reaches_nothing() {
    let world = World::builder().without("codex").build().await;
    let fragment = format!(
        r#"<button onclick="this.textContent = 'Pressed'">Press</button><p id="said"></p><script>
        const outcome = async (attempt) => {{ try {{ await attempt(); return "reached"; }} catch {{ return "refused"; }} }};
        Promise.all([() => parent.document.title, () => localStorage.length, () => fetch("{}/page", {{ mode: "no-cors" }})].map(outcome))
          .then((all) => {{ said.textContent = all.join(" "); }});</script>"#,
        world.anthropic.url
    );
    let line_for = |path: PathBuf| format!("::codex-inline-vis{{path=\"{}\"}}", path.display());
    let line = line_for(world.write(world.codex_home.join("visualizations/thread/sales-chart.html"), fragment));
    let other = line_for(world.write("other.html", "From the project"));
    world.anthropic.answer_titles("Chart");
    world.anthropic.script([say(format!("Here:\n{line}\n{other}\n\n```\n{line}\n```\nThat is all."))]);

    world.browse(&world.ui(".").await, "visualization", &[]).finished().await;

    assert!(world.anthropic.request_with("draw the sales").await.contains("::codex-inline-vis"));
}
