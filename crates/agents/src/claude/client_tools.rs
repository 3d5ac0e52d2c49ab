//! The tools that a client runs itself (`dynamicTools`), as MCP servers that live in the hub: one for each namespace.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_config::AppTools;
use tieline_protocol::{Error, Json, VERSION, parse_params};
use tieline_transcripts::claude_tools::{NO_NAMESPACE, normalized};

use super::wire::McpMessage;
use crate::{McpServer, Open};

/// The API's limit on a tool's name.
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct ClientTools {
    /// Each in the form of an MCP `Tool`.
    servers: BTreeMap<String, Vec<Value>>,
    pub asks_first: bool,
    /// The tools whose names Claude could not be given.
    pub left_out: Vec<String>,
}

/// A tool, or a namespace of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    name: String,
    description: String,
    input_schema: Option<Value>,
    defer_loading: bool,
    tools: Option<Vec<Spec>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    content_items: Vec<Part>,
    success: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    text: Option<String>,
    image_url: Option<String>,
}

impl ClientTools {
    pub fn of(open: &Open) -> Self {
        let mut all = Self { asks_first: open.extras.client_tools == AppTools::Ask, ..Self::default() };
        let is_offered = !open.bare && open.extras.client_tools != AppTools::Off;
        for mut spec in open.params.get::<Vec<Spec>>("dynamicTools").filter(|_| is_offered).unwrap_or_default() {
            match spec.tools.take() {
                Some(tools) => tools.into_iter().for_each(|tool| all.add(&spec.name, tool)),
                None => all.add(NO_NAMESPACE, spec),
            }
        }
        all
    }

    fn add(&mut self, server: &str, tool: Spec) {
        let name = format!("mcp__{server}__{}", tool.name);
        if name.len() > MAX_NAME_BYTES || normalized(&name) != name || server == McpServer::NAME {
            return self.left_out.push(format!("{server}.{}", tool.name));
        }
        self.servers.entry(server.to_owned()).or_default().push(json!({
            "name": tool.name, "description": tool.description,
            "inputSchema": tool.input_schema.unwrap_or_else(|| json!({"type": "object"})),
            "_meta": {"anthropic/alwaysLoad": !tool.defer_loading},
        }));
    }

    pub fn servers(&self) -> Vec<&String> {
        self.servers.keys().collect()
    }

    pub fn has(&self, server: &str, tool: &str) -> bool {
        self.servers.get(server).is_some_and(|tools| tools.iter().any(|known| known["name"] == tool))
    }

    /// The reply to any message but a call of a tool.
    pub fn describe(&self, server: &str, message: &McpMessage) -> Option<Value> {
        let result = match &*message.method {
            "tools/call" => return None,
            "initialize" => json!({
                "protocolVersion": message.params.protocol_version, "capabilities": {"tools": {}},
                "serverInfo": {"name": server, "version": VERSION},
            }),
            "tools/list" => json!({"tools": self.servers.get(server)}),
            _ => json!({}),
        };
        Some(reply(&message.id, result))
    }
}

/// Claude Code waits for a reply to a notification too.
fn reply(id: &Value, result: Value) -> Value {
    json!({"mcp_response": {"jsonrpc": "2.0", "id": if id.is_null() { json!(0) } else { id.clone() }, "result": result}})
}

/// The reply to a call, from the client's answer to `item/tool/call`.
pub fn outcome(id: &Value, answer: Result<Json, Error>) -> Value {
    let Outcome { content_items, success } = answer.and_then(|answer| parse_params(&answer)).unwrap_or_else(|error| {
        Outcome { content_items: vec![Part { text: Some(error.message), image_url: None }], success: false }
    });
    reply(id, json!({"content": Vec::from_iter(content_items.iter().map(Part::block)), "isError": !success}))
}

impl Part {
    fn block(&self) -> Value {
        let inline = self.image_url.as_ref().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
        match inline.filter(|(kind, _)| ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(kind)) {
            Some((kind, data)) => json!({"type": "image", "mimeType": kind, "data": data}),
            None => {
                json!({"type": "text", "text": self.text.as_deref().unwrap_or("[An attachment that you cannot take]")})
            }
        }
    }
}
