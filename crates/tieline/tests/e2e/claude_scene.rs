//! What the tests of Claude threads share.

use testkit::{Outcome, Reply, Thread, Value, World, WorldBuilder, json, tool};

/// An MCP server with the tools `look` and `ask`, which puts a form to the user, and the prompt `greet`.
pub const MCP_SERVER: &str = r#"
answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{}},"serverInfo":{"name":"notes","version":"1"}}' ;;
    *'"tools/list"'*) answer '{"tools":[{"name":"look","inputSchema":{"type":"object"}},{"name":"ask","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
    *'"prompts/list"'*) answer '{"prompts":[{"name":"greet","description":"Greets"}]}' ;;
    *'"prompts/get"'*) answer '{"messages":[{"role":"user","content":{"type":"text","text":"greeting-from-mcp"}}]}' ;;
    *'"name":"look"'*) answer '{"content":[{"type":"text","text":"a note"}]}' ;;
    *'"name":"ask"'*)
      echo '{"jsonrpc":"2.0","id":"form","method":"elicitation/create","params":{"message":"Which colour?","requestedSchema":{"type":"object","properties":{"colour":{"type":"string"}}}}}'
      read -r filled
      answer "{\"content\":[{\"type\":\"text\",\"text\":\"$(printf %s "$filled" | tr -d '"')\"}]}" ;;
    *) [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"unknown"}}\n' "$id" ;;
  esac
done
"#;

/// A one-pixel image.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\0\0\0\rIDATx\xdac\xfc\xcf\xc0P\x0f\0\x04\x85\x01\x80\x84\xa9\x8c!\0\0\0\0IEND\xaeB`\x82";

pub async fn trusted(builder: WorldBuilder) -> World {
    let world = builder.build().await;
    world.run(["trust"]).await.success();
    world
}

/// A trusted project whose `.mcp.json` names a server `my__notes`, a name that its tools' names do not give away.
pub async fn with_mcp_server() -> World {
    let world = trusted(World::builder().stub("notes-server", MCP_SERVER)).await;
    world.write(".mcp.json", json!({"mcpServers": {"my__notes": {"command": "notes-server"}}}).to_string());
    world
}

/// A `claude` that answers each request with `answer`, and each prompt with `lines`.
pub fn stand_in(answer: Value, lines: &str) -> WorldBuilder {
    eager_stand_in(answer, "", lines)
}

/// A [`stand_in`] that also says `unasked` as soon as it has started.
pub fn eager_stand_in(mut answer: Value, unasked: &str, lines: &str) -> WorldBuilder {
    answer.as_object_mut().unwrap().entry("claude_code_version").or_insert("9.0.0".into());
    let script = format!(
        r#"while read -r line; do
  case $line in
    *'"control_request"'*)
      id=$(printf %s "$line" | sed 's/.*"request_id":"\([^"]*\)".*/\1/')
      case $line in *get_context_usage*) unasked='{unasked}' ;; *) unasked= ;; esac
      printf '%s\n%s\n' '{{"type":"control_response","response":{{"request_id":"'$id'","response":{answer}}}}}' "$unasked" ;;
    *'"type":"user"'*) cat <<'END'
{lines}
END
  esac
done"#
    );
    World::builder().stub("claude", &script)
}

pub fn set_claude_settings(world: &World, settings: Value) {
    world.write(world.claude_home.join("settings.json"), settings.to_string());
}

pub async fn thread_in(world: &World, sandbox: &str, approvals: &str) -> Thread {
    world.client().await.start_thread_with("sonnet", json!({"sandbox": sandbox, "approvalPolicy": approvals})).await
}

pub async fn full_access(world: &World) -> Thread {
    crate::threads::unconfined(world, "sonnet").await
}

pub fn in_background(command: &str) -> Reply {
    tool("Bash", json!({"command": command, "run_in_background": true}))
}

/// A shell command that ends once the test has written the project's file `name`.
pub fn wait_for_file(name: &str) -> String {
    format!("until [ -e {name} ]; do sleep 0.05; done")
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// The thread's notices so far, one a line.
pub fn notices(thread: &Thread) -> String {
    thread.client.seen("warning").iter().map(|params| format!("{}\n", text(&params["message"]))).collect()
}

/// Restarts the hub, and checks that the thread's turns read as they did live.
pub async fn assert_stored(world: &World, thread: &str, live: &[&Outcome]) {
    let content = |turn: &Outcome| {
        let mut items = turn.items.clone();
        items
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|item| item.retain(|name, _| !name.ends_with("AtMs")));
        // Items are stored in the order in which they start.
        items.sort_by_key(|item| item["id"].to_string());
        (turn.id.clone(), turn.status, turn.error.clone(), items)
    };
    if world.hub_status().await.running {
        world.stop_hub().await;
    }
    let stored = world.client().await.history(thread).await;
    assert_eq!(Vec::from_iter(stored.iter().map(content)), Vec::from_iter(live.iter().copied().map(content)));
}
