//! A message for the model, as `turn/start` and `turn/steer` carry it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tieline_agents::Prompt;
use tieline_protocol::{Fields, Item, ItemBody, ItemId, Json, UserInput};
use tieline_transcripts::as_data;

use crate::Result;

#[derive(Clone)]
pub struct Asked {
    /// The item that shows it. "Carry on" has none.
    pub item: Option<Item>,
    /// The item that shows its `toolOutput`, which a native agent makes itself.
    pub tool_item: Option<Item>,
    pub prompt: Prompt,
    pub output_schema: Option<Value>,
    /// The same in the terms of `turn/start`.
    pub params: Fields,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AskedParams {
    input: Vec<UserInput>,
    client_user_message_id: Option<String>,
    additional_context: Option<BTreeMap<String, ContextEntry>>,
    output_schema: Option<Value>,
    tool_output: Option<Fields>,
}

#[derive(Deserialize)]
struct ContextEntry {
    kind: String,
    value: String,
}

impl Asked {
    pub fn parse(mut params: Fields) -> Result<Self> {
        let AskedParams { input, client_user_message_id, additional_context, output_schema, tool_output } =
            params.parse()?;
        let body = ItemBody::UserMessage { client_id: client_user_message_id, content: Vec::new() };
        let as_sent = |fields: &mut Fields| fields.set("content", params.get::<Json>("input"));
        let item = (!input.is_empty()).then(|| Item::new(ItemId::generate(), &body).edited(as_sent));
        let entries = additional_context.into_iter().flatten().map(|(name, entry)| match &*entry.kind {
            "application" => entry.value,
            _ => as_data(&name, &entry.value),
        });
        let mut prompt = Prompt { input, context: entries.collect() };
        let tool_item = tool_output.map(|output| super::tool_output::take(output, &mut prompt)).transpose()?;
        params.retain(|name, _| {
            ["input", "clientUserMessageId", "additionalContext", "outputSchema", "toolOutput"].contains(&name)
        });
        Ok(Self { item, tool_item, prompt, output_schema, params })
    }

    pub fn bytes(&self) -> usize {
        UserInput::describe(&self.prompt.input).len() + self.prompt.context.iter().map(String::len).sum::<usize>()
    }
}
