//! `tieline mcp`, as an MCP client sees it.

use std::process::Stdio;

use testkit::{Value, World, json, within_deadline};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

#[tokio::test]
async fn tools_come_from_the_hub_and_outlast_it() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    let mut command = world.tieline(["mcp", "--thread", &thread.id]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut id = 0;
    let mut call = async |method: &str, params: Value| {
        id += 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        let line = within_deadline(method, output.next_line()).await.unwrap().unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    };

    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    assert_eq!(call("initialize", hello).await["serverInfo"]["name"], "tieline");
    let tools = call("tools/list", json!({})).await;
    assert_eq!(tools["tools"][0]["inputSchema"]["type"], "object", "{tools}");

    world.kill_hub().await;
    let failed = call("tools/call", json!({"name": "no_such_tool"})).await;
    assert!(failed["isError"] == true && failed["content"][0]["text"].to_string().contains("no_such_tool"), "{failed}");

    drop(input);
    assert!(within_deadline("the server to exit", server.wait()).await.unwrap().success());
}
